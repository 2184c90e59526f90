//! `/mcp`. The official conformance suite is in `.ci/interop/http`.

use serde_json::{Value, json};

use crate::client::{Connection, request};
use crate::served::{HOST, Served, TOKEN, install_cat};
use crate::support::World;

fn begin(server: &Served, version: &str, method: &str, params: Value) -> Connection {
    let routing = [
        format!("mcp-protocol-version: {version}"),
        format!("mcp-method: {method}"),
        format!("mcp-name: {}", params["name"].as_str().unwrap_or_default()),
    ];
    let mut headers =
        vec![HOST, TOKEN, "content-type: application/json", "accept: application/json, text/event-stream"];
    headers.extend(routing.iter().map(String::as_str));
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    server.open(&request("POST /mcp", &headers, &body.to_string()))
}

fn ask(server: &Served, version: &str, method: &str, params: Value) -> Value {
    begin(server, version, method, params).reply().json(200)["result"].take()
}

#[test]
fn clients_of_both_eras_list_and_call_tools() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &[]);
    let (old, new, client) = ("2025-06-18", "2026-07-28", json!({ "name": "test", "version": "1" }));
    let greeting = json!({ "protocolVersion": old, "capabilities": {}, "clientInfo": client });
    assert_eq!(ask(&server, old, "initialize", greeting)["protocolVersion"], old);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": new,
        "io.modelcontextprotocol/clientInfo": client,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let discovered = ask(&server, new, "server/discover", json!({ "_meta": meta }));
    assert!(discovered["supportedVersions"].as_array().unwrap().contains(&new.into()), "{discovered}");

    for (version, meta) in [(old, json!({})), (new, meta)] {
        assert_eq!(ask(&server, version, "tools/list", json!({ "_meta": meta }))["tools"][0]["name"], "cat");
        let result =
            ask(&server, version, "tools/call", json!({ "name": "cat", "arguments": { "a": 1 }, "_meta": meta }));
        assert_eq!(result["content"], json!([{ "type": "text", "text": r#"{"a":1}"# }]));
    }
    assert_eq!(server.metric(r#"calls_total{plugin="cat",outcome="ok"}"#), Some(2.0));
    server.post("/api/plugins/cat/toggle", json!({ "enabled": false })).json(200);
    assert_eq!(ask(&server, old, "tools/list", json!({}))["tools"], json!([]));
}

#[test]
fn calls_share_the_servers_limits_and_end_when_their_client_leaves() {
    let world = World::new();
    world.probe("[limits]\ntimeout_secs = 3600");
    let server = Served::start(&world, &["probe", "--max-calls", "2"]);
    let sleep = json!({ "name": "probe_sleep", "arguments": { "n": 3_600_000 } });
    let held = begin(&server, "2025-06-18", "tools/call", sleep.clone());
    server.wait_for_calls("probe", 1);
    let refusal = ask(&server, "2025-06-18", "tools/call", sleep);
    assert_eq!(refusal["isError"], true);
    assert!(refusal["content"][0]["text"].as_str().unwrap().contains("try again shortly"));
    drop(held);
    server.wait_for_calls("probe", 0);
}

#[test]
fn arguments_reach_the_plugin_as_they_were_written() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &[]);
    let call = |arguments: &str| {
        let body = format!(
            r#"{{"params":{{"arguments": {arguments} ,"name":"cat"}},"jsonrpc":"2.0","id":1,"method":"tools/call"}}"#
        );
        let headers = [HOST, TOKEN, "content-type: application/json", "accept: application/json, text/event-stream"];
        server.open(&request("POST /mcp", &headers, &body)).reply().json(200)["result"]["content"][0]["text"].take()
    };
    // No tree could hold this number, or the spaces.
    let written = r#"{"n": 123456789012345678901234567890, "é": [ ]}"#;
    assert_eq!([call(written), call("null")], [written, "{}"]);
}
