//! Stock GarraIA and stock GAIA: their clients, and the folders made for them.

use std::process::Command;

use serde_json::{Value, json};

use crate::client::{Client, request, text};
use crate::support::{CAT, PROBE, World};

#[test]
fn each_printed_config_works_with_a_cleared_environment() {
    let world = World::new();
    world.plugin("home/plugins/installed", "installed", "1.0.0", &CAT, "");
    world.plugin("my folder", "named", "1.0.0", &CAT, "");
    for (name, plugins, tools) in [
        ("garraia", &[][..], &["installed"][..]),
        ("claude", &["my folder"], &["named"]),
        ("cursor", &["installed", "my folder"], &["installed", "named"]),
    ] {
        let config = world.run(&[&["mcp", "--print-config", name], plugins].concat()).succeeds().json();
        let entry = &config["mcpServers"]["plugins"];
        let mut command = Command::new(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().map(|argument| argument.as_str().unwrap()));
        command.env_clear().current_dir(world.path("user"));
        command.envs(entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
        let mut client = Client::start(&mut command).greet("2025-03-26");
        assert_eq!(client.names(), tools);
        assert_eq!(client.output(tools[0], json!({ "a": 1 })), json!({ "a": 1 }));
    }
}

#[test]
fn garraia_gets_text_alone() {
    let world = World::new();
    world.probe("");
    let mut client = Client::start(&mut world.command(&["mcp", "probe"])).greet("2025-03-26");
    assert_eq!(client.tool("probe_echo").get("outputSchema"), None);
    let content = json!([{ "type": "text", "text": r#"{"text":"a","count":1}"# }]);
    let result = client.call("probe_echo", json!({ "text": "a", "count": 1 }));
    assert_eq!(result, json!({ "content": content, "isError": false }));
}

#[test]
#[cfg(target_os = "linux")]
fn the_server_works_in_a_capped_address_space() {
    let world = World::new();
    world.plugin("cat", "cat", "1.0.0", &CAT, "");
    let script = r#"ulimit -v 1048576 && exec "$0" mcp cat"#;
    let mut client = Client::start(&mut world.program("sh", &["-c", script, crate::support::CLI])).greet("2025-03-26");
    assert_eq!(client.output("cat", json!({ "a": 1 })), json!({ "a": 1 }));
}

/// As GAIA asks: the very next line is the reply, and a long one is fatal.
fn gaia_asks(client: &mut Client, method: &str, params: Value) -> Value {
    client.write(request(7, method, params));
    let line = client.line();
    assert!(line.len() < 64 << 10, "a line of {} bytes", line.len());
    let reply: Value = serde_json::from_str(&line).unwrap();
    assert!(reply["id"] == 7 && reply["result"].is_object(), "{reply}");
    reply["result"].clone()
}

#[test]
fn gaia_gets_one_short_line_for_each_request() {
    let world = World::new();
    (0..8).for_each(|n| world.plugin(&format!("home/plugins/p{n}"), &format!("p{n}"), "1.0.0", &PROBE, ""));
    let mut client = Client::start(&mut world.command(&["mcp"]));
    gaia_asks(&mut client, "initialize", json!({ "protocolVersion": "0.1.0" }));
    let first = gaia_asks(&mut client, "tools/list", Value::Null);
    let second = gaia_asks(&mut client, "tools/list", json!({ "cursor": first["nextCursor"] }));
    let paged = [first, second].map(|page| page["tools"].as_array().unwrap().len());
    assert_eq!(paged[0] + paged[1], Client::connect(&world, &[]).tools().len());

    world.run(&["plugin", "disable", "p7"]).succeeds();
    let mut call =
        |name, arguments| gaia_asks(&mut client, "tools/call", json!({ "name": name, "arguments": arguments }));
    // Long enough for the change to be noticed.
    assert_eq!(text(&call("p0_sleep", json!({ "n": 1500 }))), "null");
    assert_eq!(text(&call("p0_flood", Value::Null)), r#""""#);
    let long = call("p0_flood", json!({ "n": 100_000 }));
    assert!(long["isError"] == true && text(&long).contains("64 KiB"), "{long}");
    assert!(client.finish().success() && client.stderr().contains("tools fit in a line"));
}

#[test]
fn a_build_for_gaia_installs_and_runs_in_the_sandbox() {
    let world = World::new();
    world.probe("[limits]\nmax_memory_mb = 8\ntimeout_secs = 100");
    world.run(&["build", "probe", "--host", "gaia", "--out-dir", "out"]).succeeds();
    let manifest: Value = serde_json::from_str(&world.read("out/plugin.json")).unwrap();
    assert_eq!((&manifest["name"], &manifest["version"]), (&json!("probe"), &json!("1.0.0")));
    assert_eq!((&manifest["tools"][0], &manifest["timeout_secs"]), (&json!("echo"), &json!(110)));

    // The child is not told of the test's home, so it gets the compiled code another way.
    #[cfg(unix)]
    std::os::unix::fs::symlink(world.path("home"), world.path("user/.garraia")).unwrap();
    world.run(&["plugin", "install", "./probe", "--gaia", "--trust"]).exits(2).says("build --host gaia");
    std::fs::remove_dir_all(world.path("probe")).unwrap();
    for expected in [1, 2] {
        world.run(&["plugin", "install", "./out", "--gaia", "--trust"]).succeeds();
        assert_eq!(
            world.call("probe", "count", json!({ "key": "n", "n": 1 }), &[]),
            expected,
            "state outlives an upgrade"
        );
    }
    std::fs::remove_dir_all(world.path("out")).unwrap();
    world.run(&["check", "probe"]).succeeds();

    let mut client = Client::connect(&world, &[]);
    assert_eq!(client.tool("probe_echo")["description"], "Gives its input back.");
    assert_eq!(client.call("probe_echo", json!({ "text": "a" }))["structuredContent"]["text"], "a");
    assert_eq!(client.output("probe_length", json!({ "input": "abc" })), 3);
    client.fails("probe_hog", json!({ "n": 64 }), &["max_memory_mb"]);
}

#[test]
fn check_says_what_stock_garraia_lacks() {
    let world = World::new();
    world.probe("");
    world.run(&["check", "probe"]).succeeds();
    let stock = world.run(&["check", "probe", "--host", "stock"]).exits(3);
    stock.says("`http_request`").says("`get_state`").says(r#"{"action":TOOL"#);

    let rest = "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"./data\"]\n\
                filesystem_write_paths = [\"./cache\"]\n[limits]\nmax_disk_mb = 1";
    world.plugin("cat", "cat", "1.0.0", &CAT, rest);
    world.write("cat/data/a.txt", "a");
    let stock = world.run(&["check", "cat", "--host", "stock"]).succeeds();
    stock.says("cache is mnt0").says("data is mnt1").says("leaves data folders behind").says("is ignored");
}
