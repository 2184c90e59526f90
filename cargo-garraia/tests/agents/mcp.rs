//! `mcp` with WASM plugins.

#[cfg(unix)]
use std::{io::Write, process::Stdio};

use serde_json::{Value, json};

use crate::client::{Client, MODERN, eventually, hello, request, text};
use crate::support::{CAT, Ran, World};

const PATIENT: &str = "[limits]\ntimeout_secs = 600";

fn probe(rest: &str) -> (World, Client) {
    let world = World::new();
    world.probe(rest);
    let client = Client::connect(&world, &["probe"]);
    (world, client)
}

#[test]
fn both_eras_list_and_call_tools() {
    let world = World::new();
    world.probe("");
    for version in ["2025-06-18", "2025-11-25", MODERN] {
        let mut client = Client::start(&mut world.command(&["mcp", "probe"])).greet(version);
        let echo = client.tool("probe_echo");
        assert_eq!(echo["description"], "Gives its input back.");
        assert_eq!(echo["inputSchema"]["properties"]["text"], json!({ "description": "Any text.", "type": "string" }));
        assert_eq!(echo["inputSchema"]["properties"]["count"]["type"], "integer");

        let result = client.call("probe_echo", json!({ "text": "olá 🦀" }));
        assert_eq!(result["structuredContent"], json!({ "text": "olá 🦀", "count": null }));
        assert_eq!(text(&result), r#"{"text":"olá 🦀","count":null}"#);
        assert!(jsonschema::is_valid(&echo["outputSchema"], &result["structuredContent"]));
        assert_eq!(result.get("resultType").is_some(), version == MODERN);
        assert!(client.finish().success());
    }
}

#[test]
fn every_schema_is_portable() {
    for tool in probe("").1.tools() {
        let schema = &tool["inputSchema"];
        assert!(schema["type"] == "object" && schema["properties"].is_object(), "{schema}");
        for unportable in ["$ref", "$schema", "\"format\"", "\"type\":[", ":true"] {
            assert!(!tool.to_string().contains(unportable), "{unportable} in {tool}");
        }
    }
}

#[test]
fn an_input_that_is_no_object_travels_in_one() {
    let (_world, mut client) = probe("");
    assert_eq!(client.tool("probe_length")["inputSchema"]["required"], json!(["input"]));
    assert_eq!(client.output("probe_length", json!({ "input": "four" })), 4);
    client.fails("probe_length", json!({ "text": "four" }), &["missing field `input`"]);
}

#[test]
fn a_plain_program_is_one_tool() {
    let world = World::new();
    world.plugin("cat", "cat", "1.0.0", &CAT, "");
    let mut client = Client::connect(&world, &["cat"]);
    let schema = json!({ "type": "object", "properties": {} });
    assert_eq!(client.tools(), [json!({ "name": "cat", "description": "A test plugin", "inputSchema": schema })]);
    assert_eq!(client.output("cat", json!({ "a": [1] })), json!({ "a": [1] }));
}

#[test]
fn failures_and_limits_are_tool_errors() {
    let (_world, mut client) = probe("[limits]\ntimeout_secs = 2\nmax_memory_mb = 8\nmax_output_bytes = 1000");
    client.fails("probe_fail", json!({ "text": "no such city" }), &["no such city"]);
    client.fails("probe_echo", json!({ "text": 5 }), &["text", "string"]);
    client.fails("probe_panic", json!({ "text": "oh dear" }), &["oh dear", "main.rs"]);
    client.fails("probe_hog", json!({ "n": 64 }), &["max_memory_mb"]);
    client.fails("probe_flood", json!({ "n": 5000 }), &["max_output_bytes"]);
    client.fails("probe_sleep", json!({ "n": 600_000 }), &["timeout_secs"]);
    assert_eq!(client.output("probe_length", json!({ "input": "" })), 0);
}

#[test]
fn a_denial_is_named_even_if_the_plugin_fails_in_silence() {
    let module = r#"(module
        (import "garraia_host" "read_file" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
        (memory (export "memory") 1)
        (data (i32.const 0) "{\"path\":\"data/a.txt\"}")
        (func (export "_start")
            (drop (call $read (i32.const 0) (i32.const 21) (i32.const 100) (i32.const 1000)))
            (call $exit (i32.const 1))))"#;
    let world = World::new();
    world.plugin("reader", "reader", "1.0.0", &wat::parse_str(module).unwrap(), "");
    Client::connect(&world, &["reader"]).fails("reader", json!({}), &["data/a.txt", "filesystem_read_paths"]);
}

#[test]
fn what_a_plugin_prints_or_logs_goes_to_stderr() {
    let (_world, mut client) = probe("");
    assert_eq!(client.output("probe_chatter", json!({ "text": "stray words\n", "n": 1 })), true);
    assert!(client.finish().success() && client.unread.is_empty());
    assert!(client.stderr().contains("probe: stray words") && !client.stderr().contains("cut short"));
}

#[test]
fn the_servers_log_marks_what_it_cuts() {
    for text in ["a\n".repeat(201), "a".repeat(2001)] {
        let (_world, mut client) = probe("");
        client.output("probe_chatter", json!({ "text": text }));
        assert!(client.finish().success() && client.stderr().contains("probe: that was cut short"));
    }
}

#[test]
fn bad_messages_get_errors_and_the_server_goes_on() {
    let (_world, mut client) = probe("");
    for (line, code) in [("{oops", -32700), ("[]", -32600), ("{}", -32600)] {
        client.write(line);
        assert_eq!(client.wait_for("id", Value::Null)["error"]["code"], code, "{line}");
    }
    assert_eq!(client.ask("no/such", json!({}))["error"]["code"], -32601);
    assert_eq!(client.ask("tools/call", json!({ "name": "nope" }))["error"]["code"], -32602);
    assert_eq!(client.ask("tools/call", json!({ "name": "probe_echo", "arguments": 5 }))["error"]["code"], -32602);
    assert_eq!(client.ask("tools/list", json!({ "cursor": "x" }))["error"]["code"], -32602);
    client.write("\n\u{feff}{\"jsonrpc\":\"2.0\",\"id\":\"crlf\",\"method\":\"ping\"}\r");
    assert_eq!(client.wait_for("id", "crlf")["result"], json!({}));
}

#[test]
fn a_line_has_at_most_64_mib() {
    let (_world, mut client) = probe("");
    let ping = request(7, "ping", json!({})).to_string();
    let padded = |length: usize| format!("{ping}{}", " ".repeat(length - ping.len()));
    client.write(padded((64 << 20) + 1));
    assert_eq!(client.wait_for("id", Value::Null)["error"]["message"], "a message has at most 64 MiB");
    client.write(padded(64 << 20));
    assert_eq!(client.wait_for("id", 7)["result"], json!({}));
}

#[test]
fn calls_run_side_by_side_and_a_cancelled_one_stops() {
    let (_world, mut client) = probe(PATIENT);
    let counting = client.send_call("probe_count", json!({ "key": "n", "n": u32::MAX }));
    let spinning = client.send_call("probe_spin", json!({}));
    let count = |client: &mut Client| client.output("probe_get", json!({ "key": "n" }))["ok"].as_u64();
    eventually("the guest counts", || count(&mut client));
    client.cancel(counting);
    client.cancel(spinning);
    eventually("the count stands still", || {
        let before = count(&mut client);
        client.output("probe_sleep", json!({ "n": 500 }));
        (count(&mut client) == before).then_some(())
    });
    assert!(client.finish().success());
    assert_eq!(client.unread, [] as [Value; 0], "a cancelled call gets no reply");
}

#[test]
fn piped_requests_are_all_answered_after_the_input_ends() {
    let world = World::new();
    world.probe("");
    let call = |id, name, arguments| request(id, "tools/call", json!({ "name": name, "arguments": arguments }));
    // Longer than rmcp waits by itself.
    let mut requests =
        vec![request(0, "initialize", hello("2025-11-25")), call(1, "probe_sleep", json!({ "n": 5500 }))];
    requests.extend((2..200).map(|id| call(id, "probe_length", json!({ "input": "x".repeat(id as usize) }))));
    let input = requests.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
    let ran = Ran::with_stdin(&mut world.command(&["mcp", "probe"]), input.as_bytes()).succeeds();

    let mut replies: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    assert_eq!(replies.len(), 200);
    assert_eq!(text(&replies[1]["result"]), "null");
    (2..200).for_each(|id| assert_eq!(text(&replies[id]["result"]), id.to_string()));
    world.run(&["mcp"]).succeeds();
}

#[test]
#[cfg(unix)]
fn the_server_leaves_with_a_client_that_is_gone() {
    use std::io::{BufRead, BufReader};
    let world = World::new();
    world.probe(PATIENT);
    let mut server = world.command(&["mcp", "probe"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let sleep = request(2, "tools/call", json!({ "name": "probe_sleep", "arguments": { "n": 500_000 } }));
    writeln!(server.stdin.take().unwrap(), "{}\n{sleep}", request(1, "initialize", hello("2025-11-25"))).unwrap();
    BufReader::new(server.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    eventually("the server ends", || server.try_wait().unwrap());
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_hundred_plugins_are_listed_without_compiling_any() {
    let world = World::new();
    (0..100).for_each(|n| world.plugin(&format!("many/plugins/p{n}"), &format!("p{n}"), "1.0.0", &CAT, ""));
    world.write("many/plugins/broken/plugin.toml", "[plugin");
    let compiled = || world.path("many/plugin-cache").read_dir().map_or(0, Iterator::count);
    let mut client = Client::start(world.command(&["mcp"]).env("GARRAIA_CONFIG_DIR", world.path("many"))).greet(MODERN);
    assert_eq!((client.names().len(), compiled()), (100, 0));
    assert_eq!(client.output("p57", json!({ "n": 57 })), json!({ "n": 57 }));
    eventually("the module is cached", || (compiled() > 0).then_some(()));
    assert!(client.finish().success() && client.stderr().contains("broken is broken"));
}

#[test]
fn wrong_plugins_are_refused_before_serving() {
    let world = World::new();
    ["a", "b"].iter().for_each(|folder| world.plugin(folder, "cat", "1.0.0", &CAT, ""));
    world.run(&["mcp", "a", "b"]).exits(2).says("two of the plugins are named cat");
    world.run(&["mcp", "missing"]).exits(3);
    world.run(&["mcp", "--own-names"]).exits(2);
}
