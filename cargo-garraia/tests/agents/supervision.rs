//! A process plugin that goes wrong is explained, started again, and leaves nothing behind.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::client::{Client, eventually};
use crate::unruly::{self, INSTALLED, assert_gone, note};

fn pid(client: &mut Client) -> Value {
    client.output("unruly_about", json!({}))["pid"].clone()
}

#[test]
fn one_process_serves_every_call_until_it_goes_wrong() {
    let Some(world) = unruly::world("legacy", json!({ "max_output_bytes": 100_000 })) else { return };
    unruly::install(&world);
    let mut client = Client::connect(&world, &[]);
    let burst: Vec<_> = (0..8).map(|_| client.send_call("unruly_about", json!({}))).collect();
    let replies: Vec<_> = burst.into_iter().map(|id| client.wait_for("id", id)["result"].clone()).collect();
    assert!(replies.iter().all(|reply| *reply == replies[0] && reply["isError"] == false));

    let mut current = pid(&mut client);
    client.fails("unruly_fail", json!({ "why": "no such city" }), &["no such city"]);
    assert_eq!(pid(&mut client), current, "a tool's own error is no fault");
    for (tool, words) in [
        ("unruly_crash", ["exit status: 7", "inside crash"]),
        ("unruly_rubbish", ["Loading model...", "inside rubbish"]),
        ("unruly_flood", ["max_output_bytes = 100000", "inside flood"]),
    ] {
        client.fails(tool, json!({}), &words);
        assert_gone(&current);
        current = pid(&mut client);
    }
    assert_gone(&note(&world, &format!("{INSTALLED}/hanging")));
    assert!(client.finish().success());
    assert_gone(&current);
}

#[test]
fn a_hang_ends_at_the_operators_limit() {
    let Some(world) = unruly::world("legacy", json!({ "timeout_secs": 600 })) else { return };
    unruly::install(&world);
    world.write("home/plugins.toml", "[gaia.unruly]\ntimeout_secs = 4");
    let mut client = Client::connect(&world, &[]);
    eventually("it has started", || (client.call("unruly_echo", json!({}))["isError"] == false).then_some(()));
    client.fails("unruly_hang", json!({}), &["timeout_secs = 4", "[gaia.unruly]", "inside hang"]);
    assert_gone(&note(&world, &format!("{INSTALLED}/hanging")));
    eventually("it is back", || (client.call("unruly_echo", json!({}))["isError"] == false).then_some(()));
}

#[test]
fn run_gives_each_fault_its_outcome_and_exit_code() {
    for (mode, limits, tool, code, outcome, stderr) in [
        ("legacy", json!({}), "echo", 0, "ok", "inside echo"),
        ("legacy", json!({}), "crash", 1, "failed", "inside crash"),
        ("legacy", json!({ "max_output_bytes": 9000 }), "flood", 5, "output_limit", "inside flood"),
        ("legacy", json!({ "timeout_secs": 1 }), "hang", 5, "timeout", ""),
        ("stillborn", json!({}), "echo", 1, "failed", "no module named telemetry"),
    ] {
        let Some(world) = unruly::world(mode, limits) else { return };
        let report = world.run(&["run", "./source", "--trust", "-t", tool, "--json"]).exits(code).json();
        assert!(report["outcome"] == outcome && report["stderr"].as_str().unwrap().contains(stderr), "{report}");
    }
}

#[test]
fn a_plugin_that_cannot_start_costs_the_others_nothing() {
    let Some(world) = unruly::world("stillborn", json!({ "tools": ["echo"] })) else { return };
    unruly::install(&world);
    world.plugin("home/plugins/cat", "cat", "1.0.0", &crate::support::CAT, "");
    let mut client = Client::connect(&world, &[]);
    assert_eq!(client.names(), ["cat", "unruly_echo"]);
    client.fails("unruly_echo", json!({}), &["no module named telemetry"]);
}

#[test]
fn a_process_that_ignores_a_cancellation_is_replaced() {
    let Some(world) = unruly::world("legacy", json!({ "timeout_secs": 600 })) else { return };
    let mut client = Client::connect(&world, &["./source", "--trust"]);
    let tools = client.tools();
    let id = client.send_call("unruly_hang", json!({}));
    let hanging = note(&world, "source/hanging");
    assert_eq!(client.tools(), tools, "a busy process is still listed in full");
    client.cancel(id);
    assert_gone(&hanging);
    assert_ne!(pid(&mut client), hanging[0]);
}

#[test]
fn an_upgrade_or_a_disable_ends_the_old_process() {
    let Some(world) = unruly::world("clingy", json!({})) else { return };
    let mut client = Client::connect(&world, &[]);
    assert!(client.names().is_empty());
    unruly::install(&world);
    client.wait_for("method", "notifications/prompts/list_changed");
    let first = pid(&mut client);
    unruly::install(&world);
    let second = pid(&mut client);
    assert_ne!(first, second);
    world.run(&["plugin", "disable", "unruly"]).succeeds();
    assert_gone(&json!([first, second]));
}

#[test]
fn a_call_waits_out_an_upgrade_that_cannot_exchange_folders() {
    let Some(world) = unruly::world("legacy", json!({})) else { return };
    unruly::install(&world);
    let mut client = Client::connect(&world, &[]);
    let lock = std::fs::File::open(world.path("user/.gaia/plugins.lock")).unwrap();
    let (place, aside) = (world.path(INSTALLED), world.path("user/.gaia/plugin-staging/unruly (replaced)"));
    lock.lock().unwrap();
    std::fs::rename(&place, &aside).unwrap();
    let id = client.send_call("unruly_echo", json!({}));
    // Time for the server to miss the plugin, if it would.
    std::thread::sleep(std::time::Duration::from_millis(300));
    std::fs::rename(aside, place).unwrap();
    drop(lock);
    assert_eq!(client.wait_for("id", id)["result"]["isError"], false);
}

#[test]
fn a_process_may_finish_its_work_but_not_stay() {
    let Some(world) = unruly::world("clingy", json!({})) else { return };
    world.call("./source", "echo", json!({}), &["--trust"]);
    assert_gone(&note(&world, "source/farewell"));
}

#[test]
fn no_signal_leaves_a_process_behind() {
    let Some(world) = unruly::world("legacy", json!({ "timeout_secs": 600 })) else { return };
    for (signal, code) in [(Signal::INT, Some(130)), (Signal::TERM, Some(143)), (Signal::KILL, None)] {
        let mut client = Client::connect(&world, &["./source", "--trust"]);
        client.send_call("unruly_hang", json!({}));
        let served = note(&world, "source/hanging");
        let mut run =
            world.command(&["run", "./source", "--trust", "-t", "hang"]).stdout(Stdio::null()).spawn().unwrap();
        let ran = note(&world, "source/hanging");
        for (parent, children) in [(&mut client.server, served), (&mut run, ran)] {
            kill_process(unruly::id(parent.id().into()), signal).unwrap();
            assert_eq!(parent.wait().unwrap().code(), code);
            assert_gone(&children);
        }
    }
}
