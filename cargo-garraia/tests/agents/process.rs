//! Process plugins under each command.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::client::{Client, text};
use crate::support::{Ran, World};
use crate::unruly::{self, TOOLS};

#[test]
fn nothing_starts_without_trust() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    world.write("source/tests/cases.toml", "[[case]]\nname = \"a\"\ntool = \"echo\"\ninput = {}");
    for command in ["run ./source -t echo", "test ./source", "mcp ./source", "plugin install ./source --gaia --yes"] {
        world.run(&command.split(' ').collect::<Vec<_>>()).exits(1).says("--trust");
    }
    world.run(&["mcp", "./source", "--print-config", "claude"]).exits(1).says("--trust");
    world.run(&["check", "./source"]).succeeds().says("not started");
    assert!(!world.path("source/farewell").exists());
    world.run(&["test", "./source", "--trust"]).succeeds();
}

#[test]
fn bench_makes_few_calls_since_they_are_real() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    let timed = world.run(&["bench", "./source", "--trust", "-t", "echo", "-i", "{}", "--json"]).says("real files");
    assert_eq!(timed.json()["calls"], 5);
}

#[test]
fn every_way_of_greeting_works() {
    for mode in ["legacy", "modern", "silent", "fragile"] {
        let Some(world) = unruly::world(mode, json!({})) else { return };
        assert_eq!(world.call("./source", "echo", json!({ "text": "é" }), &["--trust"]), json!({ "text": "é" }));
    }
}

#[test]
fn a_result_that_asks_for_another_round_is_not_the_tools_output() {
    let Some(world) = unruly::world("modern", json!({})) else { return };
    assert_eq!(world.call("./source", "echo", json!({ "rounds": 2 }), &["--trust"]), json!({ "rounds": 2 }));
    let asking = json!({ "rounds": 1, "ask": { "where": { "method": "roots/list" } } }).to_string();
    world.run(&["run", "./source", "--trust", "-t", "echo", "-i", &asking]).exits(1).says("`input_required`");
    world.run(&["run", "./source", "--trust", "-t", "echo", "-i", r#"{"rounds":100}"#]).exits(1).says("100 rounds");
}

#[test]
fn a_list_with_no_last_page_is_an_error() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    world.write("source/unruly.py", world.read("source/unruly.py").replace("else None}", "else \"0\"}"));
    world.run(&["check", "./source", "--trust"]).says("more than 100 pages").exits(1);
}

#[test]
fn what_it_wrote_outlives_an_upgrade() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    unruly::install(&world);
    let pid = world.call("unruly", "about", json!({}), &[])["pid"].clone();
    world.write("source/unruly.py", world.read("source/unruly.py") + "# The next version.\n");
    unruly::install(&world);
    assert_eq!(world.read(&format!("{}/farewell", unruly::INSTALLED)), pid.to_string());
    assert_eq!(world.read(&format!("{}/unruly.py", unruly::INSTALLED)), world.read("source/unruly.py"));
}

#[test]
fn gaia_commands_manage_it() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    unruly::install(&world);
    world.write("user/.gaia/plugins/bad/plugin.json", "{");
    let list = || world.run(&["plugin", "list", "--gaia", "--json"]).succeeds().json();
    let listed = list();
    assert_eq!((&listed[0]["status"], &listed[1]["status"]), (&json!("broken"), &json!("enabled")));
    assert_eq!((&listed[1]["version"], &listed[1]["tools"]), (&json!("1.2.3"), &json!(TOOLS)));
    world.run(&["plugin", "list", "--gaia"]).succeeds().prints("critic, silent_partner");

    world.run(&["plugin", "disable", "unruly", "--gaia"]).succeeds();
    assert_eq!(list()[1]["status"], "disabled");
    world.run(&["run", "unruly", "-t", "echo"]).exits(1).says("plugin enable unruly --gaia");
    world.run(&["check", "unruly"]).succeeds().says("not started");
    world.run(&["plugin", "enable", "unruly", "--gaia"]).succeeds();
    assert_eq!(world.call("unruly", "echo", json!({}), &[]), json!({}));
    ["unruly", "bad"].iter().for_each(|name| _ = world.run(&["plugin", "remove", name, "--gaia"]).succeeds());
    assert_eq!(list(), json!([]));
}

#[test]
fn the_child_gets_its_arguments_its_folder_and_a_clean_environment() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    unruly::install(&world);
    world.run(&["plugin", "config", "set", "unruly", "REGION", "south"]).succeeds();
    let mut command = world.command(&["run", "unruly", "-t", "about"]);
    let about = Ran::from(command.env("CLOUD_KEY", "private").env("LC_TIME", "C")).succeeds().json();
    assert_eq!(about["argv"], json!(["legacy", "two words"]));
    assert_eq!(about["cwd"], json!(world.path(unruly::INSTALLED).canonicalize().unwrap()));
    let variables = &about["env"];
    assert_eq!((&variables["REGION"], &variables["LC_TIME"]), (&json!("south"), &json!("C")));
    assert_eq!(variables["HOME"], json!(world.path("user")));
    ["CLOUD_KEY", "GARRAIA_CONFIG_DIR", "CARGO_HOME"].iter().for_each(|name| assert_eq!(variables.get(name), None));
}

#[test]
fn only_what_is_declared_is_served() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    let mut client = Client::connect(&world, &["./source", "--trust"]);
    assert_eq!(client.names(), TOOLS.map(|tool| format!("unruly_{tool}")));
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    assert_eq!(
        client.tool("unruly_echo"),
        json!({ "name": "unruly_echo", "description": "Does echo", "inputSchema": schema })
    );
    assert_eq!(client.ask("tools/call", json!({ "name": "unruly_hidden" }))["error"]["code"], -32602);
    world.run(&["run", "./source", "--trust", "-t", "hidden"]).exits(2);

    let prompts = client.result("prompts/list", json!({}));
    assert_eq!(prompts["prompts"], json!([{ "name": "unruly_critic", "arguments": [{ "name": "topic" }] }]));
    let prompt = client.result("prompts/get", json!({ "name": "unruly_critic", "arguments": { "topic": "tides" } }));
    assert_eq!(prompt["messages"][0]["content"]["text"], "tides");
    assert_eq!(client.ask("prompts/get", json!({ "name": "unruly_hidden" }))["error"]["code"], -32602);

    let picture = client.call("unruly_picture", json!({}));
    assert_eq!((text(&picture), &picture["content"][1]["data"]), ("The result is not text.", &json!("AAAA")));
    assert_eq!(client.output("unruly_chatty", json!({})), json!({ "jsonrpc": "2.0", "id": "mine", "result": {} }));
}

#[test]
fn check_compares_the_manifest_with_the_program() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    world.run(&["check", "./source", "--trust"]).succeeds().says("no prompt `silent_partner`");
    world.run(&["check", "./source", "--host", "stock"]).exits(3).says("no process plugins");
    let world = unruly::world("legacy", json!({ "tools": ["echo", "imaginary"] })).unwrap();
    world.run(&["check", "./source", "--trust"]).exits(3).says("does not offer: imaginary");
}

#[test]
fn a_faulty_manifest_is_explained() {
    let world = World::new();
    let check = |rest: &str| {
        world.write("p/plugin.json", format!(r#"{{"name":"p","version":"1.0.0","description":"d"{rest}}}"#));
        world.run(&["check", "p"])
    };
    check("").exits(3).says("command");
    check(r#","command":"./gone""#).exits(3).says("no such file");
    check(r#","command":"sh run.sh""#).exits(3).says("arguments go in `args`");
    check(r#","command":"sh","tool":["a"]"#).exits(3).says("did you mean `tools`");
    check(r#","command":"sh","agents":["a"]"#).exits(3).says("did you mean `subagents`");
    check(r#","command":"sh","tools":["a","a"]"#).exits(3).says("twice");
    check(r#","command":"sh","args":null,"tags":["x"],"author":"A","urls":[],"$schema":"s""#).succeeds();
}

#[test]
fn a_script_keeps_its_executable_bit() {
    let Some(world) = unruly::world("legacy", json!({ "command": "./bin/start", "args": null })) else { return };
    world.write("source/bin/start", "#!/bin/sh\nexec python3 unruly.py legacy\n");
    world.run(&["check", "./source"]).exits(3).says("chmod +x");
    world.run(&["run", "./source", "--trust", "-t", "echo"]).exits(1).says("chmod +x");
    std::fs::set_permissions(world.path("source/bin/start"), PermissionsExt::from_mode(0o755)).unwrap();
    unruly::install(&world);
    assert_eq!(world.call("unruly", "echo", json!({ "a": 1 }), &[]), json!({ "a": 1 }));
}
