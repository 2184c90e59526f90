//! Sets up `unruly.py`, and watches its processes.

use serde_json::{Value, json};

use crate::client::eventually;
use crate::support::{World, has_program};

pub const TOOLS: [&str; 9] = ["echo", "about", "fail", "hang", "crash", "rubbish", "flood", "chatty", "picture"];
pub const INSTALLED: &str = "user/.gaia/plugins/unruly";

/// A world with the plugin in `source`. `changes` go into its manifest.
pub fn world(mode: &str, changes: Value) -> Option<World> {
    let world = has_program("python3").then(World::new)?;
    let mut manifest = json!({
        "name": "unruly",
        "version": "1.2.3",
        "description": "Misbehaves",
        "command": "python3",
        "args": ["unruly.py", mode, "two words"],
        "tools": TOOLS,
        "subagents": ["critic", "silent_partner"],
    });
    manifest.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    world.write("source/plugin.json", manifest.to_string());
    world.write("source/unruly.py", include_str!("unruly.py"));
    Some(world)
}

pub fn install(world: &World) {
    world.run(&["plugin", "install", "./source", "--gaia", "--trust"]).succeeds();
}

/// Waits for a file that the plugin writes, and takes it away.
pub fn note(world: &World, path: &str) -> Value {
    let text = eventually(path, || std::fs::read_to_string(world.path(path)).ok());
    std::fs::remove_file(world.path(path)).unwrap();
    serde_json::from_str(&text).unwrap()
}

/// Waits for the end of one process or a list of them. One that nobody has reaped has ended too.
#[track_caller]
pub fn assert_gone(pids: &Value) {
    for pid in pids.as_array().map_or(std::slice::from_ref(pids), Vec::as_slice) {
        let is_gone = || match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
            Ok(stat) => stat.contains(") Z "),
            Err(_) => rustix::process::test_kill_process(id(pid.as_u64().unwrap())).is_err(),
        };
        eventually("the process is gone", || is_gone().then_some(()));
    }
}

pub fn id(pid: u64) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(pid.try_into().unwrap()).unwrap()
}
