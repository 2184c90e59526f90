//! The fixed limits of `docs/limits.md` that belong to no other test, each at its value and just past it.

use serde_json::json;

use crate::support::{CAT, World};

#[test]
fn nesting_of_input() {
    let world = World::new();
    world.probe("");
    let nested = |depth| format!(r#"{{"key":"k","value":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    world.run(&["run", "probe", "-t", "set", "-i", &nested(126)]).succeeds().prints("\"ok\"");
    world.run(&["run", "probe", "-t", "set", "-i", &nested(127)]).exits(1).says("recursion limit");
}

#[test]
fn a_state_value_and_a_requests_head() {
    let world = World::new();
    world.probe("");
    let kind = |tool, input: serde_json::Value| {
        world.write("input.json", input.to_string());
        world.run(&["run", "probe", "-t", tool, "--input-file", "input.json"]).succeeds().json()["error"]["kind"].take()
    };
    let store = |bytes: usize| kind("set", json!({ "key": "k", "value": "x".repeat(bytes - 2) }));
    assert_eq!([store(4 << 20), store((4 << 20) + 1)], [json!(null), json!("too_large")]);
    // The manifest has no `network`, so one that is small enough gets as far as being denied.
    let fetch = |bytes| kind("fetch", json!({ "url": "http://localhost/", "headers": { "a": "x".repeat(bytes) } }));
    assert_eq!([fetch(65_000), fetch(64 << 10)], ["denied", "too_large"]);
}

#[test]
fn declared_folders() {
    let world = World::new();
    let declare = |count| {
        let folders: Vec<_> = (0..count).map(|number| format!("out{number}")).collect();
        world.plugin(
            "p",
            "cat",
            "1.0.0",
            &CAT,
            &format!("[permissions]\nfilesystem = true\nfilesystem_write_paths = {folders:?}"),
        );
        world.run(&["check", "p"])
    };
    declare(32).succeeds();
    declare(33).exits(3).says("at most 32 folders");
}

#[test]
fn files_that_a_command_reads() {
    let world = World::new();
    world.plugin("p", "cat", "1.0.0", &CAT, "");
    world.write("p/tests/cases.toml", "");
    let files: [(&str, u64, &[&str], &str); 3] = [
        ("input", 1 << 30, &["run", "p", "--input-file", "input"], "1 GiB"),
        ("p/tests/cases.toml", 64 << 20, &["test", "p"], "64 MiB"),
        ("home/plugins.toml", 16 << 20, &["run", "p"], "16 MiB"),
    ];
    for (file, limit, command, shown) in files {
        std::fs::File::create(world.path(file)).unwrap().set_len(limit + 1).unwrap();
        world.run(command).exits(1).says(&format!("larger than the limit of {shown}"));
    }
}
