//! Installs, upgrades and the like, under a server that keeps running.

use serde_json::json;

use crate::client::{Client, MODERN};
use crate::support::{CAT, PROBE, World};

const CHANGED: &str = "notifications/tools/list_changed";

fn install(world: &World, name: &str, version: &str, module: &[u8]) {
    world.plugin("source", name, version, module, "");
    world.run(&["plugin", "install", "./source", "--yes"]).succeeds();
}

#[test]
fn each_change_takes_effect_at_once() {
    let world = World::new();
    let mut client = Client::connect(&world, &[]);
    assert!(client.names().is_empty());

    install(&world, "thing", "1.0.0", &CAT);
    assert_eq!(client.output("thing", json!({ "a": 1 })), json!({ "a": 1 }));
    client.wait_for("method", CHANGED);

    install(&world, "thing", "2.0.0", &PROBE);
    assert_eq!(client.output("thing_length", json!({ "input": "ab" })), 2);
    assert!(!client.names().contains(&"thing".into()));

    for (action, is_served) in [("disable", false), ("enable", true), ("remove", false)] {
        world.run(&["plugin", action, "thing"]).succeeds();
        let reply = client.ask("tools/call", json!({ "name": "thing_length", "arguments": { "input": "" } }));
        assert_eq!((reply.get("result").is_some(), !client.names().is_empty()), (is_served, is_served), "{action}");
    }
}

#[test]
fn a_modern_client_hears_of_changes_by_subscribing() {
    let world = World::new();
    let mut client = Client::start(&mut world.command(&["mcp"])).greet(MODERN);
    let id = client.send("subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }));
    client.wait_for("method", "notifications/subscriptions/acknowledged");
    assert!(client.names().is_empty());
    install(&world, "thing", "1.0.0", &CAT);
    assert_eq!(client.wait_for("method", CHANGED)["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
    assert!(client.finish().success(), "a subscription does not keep the server");
}

#[test]
fn naming_plugins_keeps_later_installs_out() {
    let world = World::new();
    install(&world, "first", "1.0.0", &CAT);
    let mut client = Client::connect(&world, &["first"]);
    install(&world, "second", "1.0.0", &CAT);
    assert_eq!(client.names(), ["first"]);
    assert_eq!(client.ask("tools/call", json!({ "name": "second" }))["error"]["code"], -32602);
}
