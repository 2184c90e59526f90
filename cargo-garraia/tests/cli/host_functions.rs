//! State, config, variables, logs and messages.

use std::io::BufRead;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::web::{Server, reply};
use crate::support::{Ran, World};

#[test]
fn eight_processes_that_each_add_fifty_reach_400() {
    let world = World::new();
    world.probe("");
    std::thread::scope(|scope| {
        (0..8).for_each(|_| _ = scope.spawn(|| world.call("probe", "count", json!({ "key": "n", "n": 50 }), &[])))
    });
    assert_eq!(world.call("probe", "get", json!({ "key": "n" }), &[]), json!({ "ok": 400 }));
}

#[test]
fn an_acknowledged_write_survives_a_kill() {
    let world = World::new();
    world.probe("");
    let request = |id, method: &str, params: Value| {
        format!("{}\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    };
    let call =
        |id, name: &str, arguments: Value| request(id, "tools/call", json!({ "name": name, "arguments": arguments }));
    for round in 1..=5 {
        let mut server = world.command(&["mcp", "probe"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        // One call keeps writing, so the kill comes in the middle of a transaction.
        let requests = [
            request(1, "initialize", json!({ "protocolVersion": "2025-03-26" })),
            call(2, "probe_count", json!({ "key": "noise", "n": 100_000_000 })),
            call(3, "probe_count", json!({ "key": "kept", "n": 7 })),
        ];
        std::io::Write::write_all(server.stdin.as_mut().unwrap(), requests.concat().as_bytes()).unwrap();
        let answer = std::io::BufReader::new(server.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
        server.kill().and_then(|()| server.wait()).unwrap();
        assert!(answer.contains(&format!("\"{}\"", 7 * round)), "{answer}");
        assert_eq!(world.call("probe", "get", json!({ "key": "kept" }), &[]), json!({ "ok": 7 * round }));
    }
}

#[test]
fn a_project_and_its_installed_copy_share_nothing() {
    let world = World::new();
    world.probe("[config]\ncolour = { default = \"red\" }\nsize = { default = 1 }");
    std::fs::rename(world.path("probe"), world.path("project")).unwrap();
    world.call("project", "set", json!({ "key": "k", "value": "project" }), &[]);
    world.run(&["plugin", "install", "project", "--yes"]).succeeds();
    world.write("home/plugins.toml", "[plugins.probe.config]\ncolour = \"blue\"");
    let (get, setting) = (
        |plugin, flags| world.call(plugin, "get", json!({ "key": "k" }), flags),
        |plugin, key, flags| world.call(plugin, "setting", json!({ "key": key }), flags),
    );
    assert_eq!(
        [get("project", &[]), get("probe", &[]), get("project", &["--state", "other.db"])],
        [json!({ "ok": "project" }), json!({ "ok": null }), json!({ "ok": null })]
    );
    assert_eq!(
        [
            setting("project", "colour", &[]),
            setting("probe", "colour", &[]),
            setting("probe", "colour", &["--config", "colour=007"])
        ],
        ["red", "blue", "007"]
    );
    assert_eq!(
        [setting("probe", "size", &["--config", "size=2"]), setting("probe", "unset", &[])],
        [json!(2), Value::Null]
    );
    assert_eq!(get("project/probe.wasm", &[])["error"]["kind"], "unavailable");
}

#[test]
fn only_declared_variables_are_visible() {
    let world = World::new();
    world.probe("[permissions]\nenv_vars = [\"SHOWN\"]");
    let seen =
        Ran::from(world.command(&["run", "probe", "--tool", "surroundings"]).envs([("SHOWN", "a"), ("HIDDEN", "b")]))
            .succeeds()
            .json();
    assert_eq!(seen["env"], json!({ "SHOWN": "a" }));
}

#[test]
fn prints_and_logs_stay_out_of_the_result_and_cannot_drive_the_terminal() {
    let world = World::new();
    world.probe("");
    let arguments = ["run", "probe", "--tool", "chatter", "--input", r#"{"text":"a\u001b[2J\rb","n":1,"value":[1]}"#];
    assert_eq!(
        world
            .run(&arguments)
            .succeeds()
            .says(r"[info] a\u{1b}[2J\rb round=0")
            .never_shows("\u{1b}")
            .never_shows("\r")
            .stdout,
        "true\n"
    );
    let report = world.run(&[&arguments[..], &["--json"]].concat()).succeeds().json();
    assert_eq!(report["stderr"], "a\u{1b}[2J\rb");
    assert_eq!(report["logs"][1], json!({ "level": 3, "message": "a\u{1b}[2J\rb", "fields": { "value": [1] } }));
}

#[test]
fn a_local_run_shows_every_log_entry_whole() {
    let world = World::new();
    world.probe("");
    for (length, n) in [(10, 5000), (50_000, 3)] {
        let text = "é".repeat(length);
        world.write("input.json", json!({ "text": text, "n": n }).to_string());
        let ran = world.run(&["run", "probe", "-t", "chatter", "--input-file", "input.json"]).succeeds();
        assert_eq!(ran.stderr.matches(&format!("[info] {text} round=")).count(), n);
    }
}

#[test]
fn a_flood_of_logs_is_cut_with_a_mark_and_the_call_goes_on() {
    let world = World::new();
    world.probe("[limits]\nmax_log_bytes = 1000\nmax_output_bytes = 1000");
    let report = world.call("probe", "chatter", json!({ "text": "again", "n": 5000 }), &["--json"]);
    let logs = report["logs"].as_array().unwrap();
    assert!(logs.len() < 30 && logs.last().unwrap()["message"].as_str().unwrap().contains("`max_log_bytes = 1000`"));
}

#[test]
fn messages_are_printed_capped_and_posted_to_the_webhook() {
    let world = World::new();
    world.probe("[limits]\nmax_messages = 2");
    world
        .run(&["run", "probe", "-t", "send", "-i", r#"{"key":"room","text":"hi","n":3}"#])
        .succeeds()
        .says("message to room: hi")
        .prints("max_messages = 2");
    world.write("large.json", json!({ "key": "room", "text": "x".repeat(300_000) }).to_string());
    world.run(&["run", "probe", "-t", "send", "--input-file", "large.json"]).prints("too_large");

    let webhook = Server::start(|request| {
        reply(if request.body.ends_with(b"null}") && request.path == "/up" { 204 } else { 500 }, &[], "")
    });
    let send = |path| {
        world.write("home/plugins.toml", format!("[messages]\nwebhook = \"{}\"", webhook.url(path)));
        world.call("probe", "send", json!({ "key": "room", "text": "hi" }), &[])
    };
    assert_eq!(send("/up"), json!({ "ok": null }));
    assert_eq!(
        serde_json::from_slice::<Value>(&webhook.requests()[0].body).unwrap(),
        json!({ "plugin": "probe", "target": "room", "content": "hi", "metadata": null })
    );
    assert_eq!(
        send("/down")["error"],
        json!({ "kind": "unavailable", "message": "the operator's webhook answered 500 Internal Server Error" })
    );
}

#[test]
fn a_float_passes_through_unchanged() {
    let world = World::new();
    world.probe("");
    world.call("probe", "set", json!({ "key": "k", "value": 0.9999999999999999 }), &[]);
    assert_eq!(world.call("probe", "get", json!({ "key": "k" }), &[]), json!({ "ok": 0.9999999999999999 }));
}
