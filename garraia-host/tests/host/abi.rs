//! The host functions' calling convention, with no SDK in between.

use std::sync::LazyLock;

use garraia_host::{Call, Environment, MessageSink, Outcome, Plugin, State};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{load, module, mutated, run, seeded};

const FUNCTIONS: [(&str, &str); 7] = [
    ("send_message", r#"{"target":"a","content":"b","metadata":{"c":[1]}}"#),
    ("read_file", r#"{"path":"data/../a","max_bytes":10}"#),
    (
        "http_request",
        r#"{"method":"GET","url":"https://a.example/","headers":{"a":"b"},"body_base64":"AA==","timeout_secs":1}"#,
    ),
    ("log", r#"{"level":2,"message":"a","fields":{"b":1}}"#),
    ("get_config", r#"{"key":"a","default":[1]}"#),
    ("set_state", r#"{"key":"a","value":{"b":1},"expected":null}"#),
    ("get_state", r#"{"key":"a"}"#),
];

fn import(name: &str) -> String {
    format!(
        r#"(import "garraia_host" "{name}" (func $function (param i32 i32 i32 i32) (result i32)))
           (import "garraia_host" "take_reply" (func $take_reply (param i32 i32) (result i32)))"#
    )
}

/// Sends stdin as the request, and prints the reply. The manifest has no `network`, so nothing goes out.
fn relay(name: &str, manifest: &str) -> Plugin {
    load(
        module(
            &import(name),
            "",
            "(call $say (i32.const 40000) (call $function (i32.const 100) (call $listen (i32.const 100)) (i32.const 40000) (i32.const 90000)))",
        ),
        manifest,
    )
}

fn ask(plugin: &Plugin, request: impl Into<Vec<u8>>) -> Value {
    let report = plugin.call(Call::new(request.into()));
    assert_eq!(report.outcome, Outcome::Ok, "{:?}", report.error);
    serde_json::from_slice(&report.stdout).unwrap()
}

fn with_state(plugin: &Plugin, state: &State) -> Plugin {
    let mut environment = Environment::default();
    environment.state = Some(state.clone());
    plugin.with_environment(environment)
}

#[test]
fn a_reply_that_does_not_fit_is_kept_and_the_action_is_done_once() {
    let start = "(local $length i32)
        (local.set $length (call $function (i32.const 100) (call $listen (i32.const 100)) (i32.const 40000) (i32.const 3)))
        (if (i32.load (i32.const 40000)) (then unreachable))
        (if (i32.ne (call $take_reply (i32.const 40000) (i32.const 3)) (local.get $length)) (then unreachable))
        (call $say (i32.const 40000) (call $take_reply (i32.const 40000) (local.get $length)))";
    let mut environment = Environment::default();
    environment.messages = Some(MessageSink::new(|_| async { Ok(()) }));
    let report = load(module(&import("send_message"), "", start), "")
        .with_environment(environment)
        .call(Call::new(FUNCTIONS[0].1));
    assert_eq!((&*report.stdout, report.messages.len()), (&br#"{"ok":null}"#[..], 1));
}

#[test]
fn wild_pointers_and_bad_json_are_invalid_or_a_trap() {
    for (name, _) in FUNCTIONS {
        for (request, length) in [(-4, 100), (100, -1)] {
            let start = format!(
                "(call $say (i32.const 40000) (call $function (i32.const {request}) (i32.const {length}) (i32.const 40000) (i32.const 1000)))"
            );
            assert_eq!(ask(&load(module(&import(name), "", &start), ""), "")["error"]["kind"], "invalid");
        }
        let start = "(drop (call $function (i32.const 100) (i32.const 2) (i32.const 131000) (i32.const -1)))";
        assert_eq!(run(module(&import(name), "", start), "").outcome, Outcome::Trap);
        let plugin = relay(name, "");
        for request in [&b""[..], b"{", b"\xff", b"{}", b"null", "[".repeat(500).as_bytes()] {
            assert_eq!(ask(&plugin, request)["error"]["kind"], "invalid", "{name}");
        }
    }
}

#[test]
fn a_huge_request_is_refused_unread() {
    for (name, _) in FUNCTIONS.into_iter().filter(|(name, _)| *name != "log") {
        let start = "(drop (memory.grow (i32.const 1100))) (call $say (i32.const 100) (call $function (i32.const 0) (i32.const 70000000) (i32.const 100) (i32.const 1000)))";
        assert_eq!(
            ask(&load(module(&import(name), "", start), "[limits]\nmax_memory_mb = 128"), "")["error"]["kind"],
            "too_large",
            "{name}"
        );
    }
}

#[test]
fn config_comes_from_the_operator_then_the_manifest_then_the_request() {
    let mut environment = Environment::default();
    environment.config.insert("a".into(), json!("operator"));
    let plugin = relay("get_config", "[config]\na = { default = 1 }\nb = { default = 1979-05-27 }\nc = {}")
        .with_environment(environment);
    let value = |key| ask(&plugin, json!({ "key": key, "default": "request" }).to_string())["ok"].clone();
    assert_eq!(["a", "b", "c"].map(value), ["operator", "1979-05-27", "request"]);
    assert_eq!(ask(&plugin, r#"{"key":"c"}"#), json!({ "ok": null }));
}

#[test]
fn compare_and_set_compares_json_not_text() {
    let state = State::in_memory();
    let set = with_state(&relay("set_state", ""), &state);
    let kind = |request| ask(&set, request)["error"]["kind"].clone();
    assert_eq!(kind(r#"{"key":"k","value":{"a":1,"b":2},"expected":null}"#), Value::Null);
    assert_eq!(kind(r#"{"key":"k","value":0,"expected":null}"#), "conflict");
    assert_eq!(kind(r#"{"key":"k","value":18446744073709551616,"expected":{ "b": 2, "a": 1 }}"#), Value::Null);
    assert_eq!(state.entries("test").unwrap()["k"], "18446744073709551616");
    assert!(state.entries("other").unwrap().is_empty());
    assert_eq!(kind(r#"{"key":"k","value":null}"#), Value::Null);
    assert!(state.entries("test").unwrap().is_empty());
    assert_eq!(kind(&json!({ "key": "k".repeat(1025), "value": 1 }).to_string()), "too_large");
}

#[test]
fn state_stops_at_its_quota_and_a_deletion_makes_room() {
    let set = with_state(&relay("set_state", "[limits]\nmax_state_mb = 1"), &State::in_memory());
    let store = |key: usize, value: Value| {
        ask(&set, json!({ "key": key.to_string(), "value": value }).to_string())["error"]["kind"].clone()
    };
    let large = || json!("x".repeat(25_000));
    assert_eq!((0..100).position(|key| store(key, large()) == "too_large"), Some(41));
    assert_eq!([store(0, large()), store(1, Value::Null), store(41, large())], [Value::Null, Value::Null, Value::Null]);
}

#[test]
fn a_file_that_is_not_our_state_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (text, foreign) = (folder.path().join("notes.txt"), folder.path().join("other.db"));
    std::fs::write(&text, "my notes\n".repeat(100)).unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE accounts (id)").unwrap();
    for path in [text, foreign] {
        let before = std::fs::read(&path).unwrap();
        assert_eq!(
            ask(&with_state(&relay("set_state", ""), &State::at(&path)), FUNCTIONS[5].1)["error"]["kind"],
            "unavailable"
        );
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
}

#[test]
fn a_locked_database_does_not_outlast_the_timeout() {
    let folder = tempfile::tempdir().unwrap();
    let (path, set) = (folder.path().join("state.db"), relay("set_state", "[limits]\ntimeout_secs = 1"));
    State::at(&path).set("test", "a", &json!(1)).unwrap();
    let other = rusqlite::Connection::open(&path).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(with_state(&set, &State::at(&path)).call(Call::new(FUNCTIONS[5].1)).outcome, Outcome::Timeout);
}

#[test]
fn a_message_with_nowhere_to_go_is_unavailable() {
    assert_eq!(ask(&relay("send_message", ""), FUNCTIONS[0].1)["error"]["kind"], "unavailable");
}

#[test]
fn logs_reach_tracing_with_their_fields_and_no_control_characters() {
    use std::sync::{Arc, Mutex};
    use tracing::{Event, Id, Metadata, span};

    struct Collect(Arc<Mutex<Vec<String>>>);
    impl tracing::Subscriber for Collect {
        fn enabled(&self, what: &Metadata) -> bool {
            what.target() == "garraia::plugin"
        }
        fn event(&self, event: &Event) {
            let level = event.metadata().level();
            event.record(&mut |field: &tracing::field::Field, value: &dyn std::fmt::Debug| {
                self.0.lock().unwrap().push(format!("{level} {field}={value:?}"))
            });
        }
        fn new_span(&self, _: &span::Attributes) -> Id {
            Id::from_u64(1)
        }
        fn record(&self, _: &Id, _: &span::Record) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }
    let seen = Arc::default();
    tracing::subscriber::set_global_default(Collect(Arc::clone(&seen))).unwrap();
    ask(&relay("log", ""), r#"{"level":4,"message":"a\u001b[2J\n","fields":{"traced":1}}"#);
    let seen = seen.lock().unwrap();
    for field in [r"ERROR message=a\u{1b}[2J\n", r#"ERROR plugin="test""#, r#"ERROR fields="{\"traced\":1}""#] {
        assert!(seen.iter().any(|line| line == field), "{field}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_request_gets_a_reply((index, request) in (0..7usize).prop_flat_map(|index| (Just(index), mutated(FUNCTIONS[index].1.into())))) {
        static PLUGINS: LazyLock<[Plugin; 7]> = LazyLock::new(|| FUNCTIONS.map(|(name, _)| with_state(&relay(name, ""), &State::in_memory())));
        let report = PLUGINS[index].call(Call::new(request));
        prop_assert_eq!(report.outcome, Outcome::Ok);
        prop_assert!(serde_json::from_slice::<garraia::wire::Reply<serde::de::IgnoredAny>>(&report.stdout).is_ok());
    }
}

#[test]
fn what_the_host_keeps_has_few_values_but_any_text() {
    let log = relay("log", "");
    let kind = |data: Value| {
        ask(&log, json!({ "level": 2, "message": "", "fields": { "data": data } }).to_string())["error"]["kind"].clone()
    };
    assert_eq!(
        [kind(json!(vec![0; 990])), kind(json!("\\\",[{".repeat(2000))), kind(json!(vec![0; 1001]))],
        [Value::Null, Value::Null, json!("too_large")]
    );
    let message = json!({ "target": "a", "content": "", "metadata": vec![[0]; 501] }).to_string();
    assert_eq!(ask(&relay("send_message", ""), message)["error"]["kind"], "too_large");
}

/// Sends `request` with `PAD` replaced to make it `length` bytes long, and prints the start of the reply.
fn send_padded(name: &str, request: &str, length: usize, manifest: &str) -> garraia_host::Report {
    let start = "(drop (memory.grow (i32.const 1100)))
        (i32.store (i32.const 0) (i32.const 10000)) (i32.store (i32.const 4) (i32.const 70000000))
        (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
        (call $say (i32.const 100) (call $function (i32.const 10000) (i32.load (i32.const 8)) (i32.const 100) (i32.const 9000)))";
    let plugin = load(module(&import(name), "", start), &format!("[limits]\nmax_memory_mb = 128\n{manifest}"));
    plugin.call(Call::new(request.replace("PAD", &" ".repeat(length + 3 - request.len()))))
}

#[test]
fn each_request_is_taken_at_its_limit_and_refused_a_byte_past_it() {
    let requests = [
        ("http_request", r#"{"method":"POST","url":"https://a.example/","body":"PAD"}"#, 64 << 20, "denied"),
        ("read_file", r#"{"path":"a"PAD}"#, 16 << 10, "denied"),
        ("get_config", r#"{"key":"PAD"}"#, 1 << 20, "ok"),
        ("send_message", r#"{"target":"a","content":"PAD"}"#, 256 << 10, "unavailable"),
    ];
    for (name, request, limit, within) in requests {
        let reply = |length| serde_json::from_slice::<Value>(&send_padded(name, request, length, "").stdout).unwrap();
        assert_eq!(reply(limit)["error"]["kind"].as_str().unwrap_or("ok"), within);
        let error = reply(limit + 1)["error"].take();
        assert!(error["kind"] == "too_large" && error["message"].as_str().unwrap().contains(" bytes"), "{error}");
    }
}

#[test]
fn a_log_entry_that_no_setting_would_fit_says_so() {
    let logs = |length| send_padded("log", r#"{"level":0,"message":"PAD"}"#, length, "max_log_bytes = 9000000").logs;
    assert!(logs(4 << 20)[0].message.trim().is_empty());
    assert!(logs((4 << 20) + 1)[0].message.contains("an entry of more than 4 MiB"));
}

#[test]
fn a_report_lists_20_denials() {
    let start = "(local $n i32) (loop $next
        (i32.store8 (i32.const 109) (i32.add (i32.const 97) (local.get $n)))
        (drop (call $function (i32.const 100) (i32.const 12) (i32.const 200) (i32.const 999)))
        (br_if $next (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 21))))";
    let request = r#"(data (i32.const 100) "{\"path\":\"a\"}")"#;
    assert_eq!(run(module(&import("read_file"), request, start), "").denials.len(), 20);
}

#[test]
fn a_very_large_expected_value_is_compared_as_text() {
    for (values, reply) in [(50_000, r#"{"ok":null}"#), (50_001, "conflict")] {
        let state = State::in_memory();
        state.set("test", "k", &json!(vec![0; values])).unwrap();
        let request = format!(r#"{{"key":"k","value":1,"expected":[ {}0]}}"#, "0,".repeat(values - 1));
        let start = format!(
            "(call $say (i32.const 100) (call $function (i32.const 2000) (i32.const {}) (i32.const 100) (i32.const 999)))",
            request.len()
        );
        let set = load(module(&import("set_state"), &format!("(data (i32.const 2000) {request:?})"), &start), "");
        assert!(String::from_utf8(with_state(&set, &state).call(Call::default()).stdout).unwrap().contains(reply));
    }
}
