//! `strace` kills the command, or fails a call as a full disk would, at each of its steps in turn.

use std::fs;

use serde_json::Value;

use crate::helpers::{WRITES_OUT, other_module, words};
use crate::support::{CLI, Ran, World, has_program};

/// Calls and what happens at one of them. `?` passes over a call that this processor lacks.
const FAULTS: [(&str, &str); 7] = [
    ("?rename", "signal=KILL"),
    ("?renameat", "signal=KILL"),
    ("renameat2", "signal=KILL"),
    ("unlinkat", "signal=KILL"),
    ("?rename,?renameat", "error=ENOSPC"),
    ("?mkdir,mkdirat", "error=ENOSPC"),
    ("write", "error=ENOSPC"),
];

fn faulty(world: &World, injections: &[String], line: &str) -> (Ran, bool) {
    let mut command = world.program("strace", &["-o", "trace"]);
    command.args(injections.iter().map(|injection| format!("--inject={injection}")));
    let ran = Ran::from(command.arg(CLI).args(words(line)));
    let trace = world.read("trace");
    (ran, trace.contains("ENOSPC") || trace.contains("killed by SIGKILL"))
}

/// Each run of `line` starts from the files in `folders` as they are now.
fn at_each_step(world: &World, folders: &[&str], also: Option<&str>, line: &str, check: impl Fn(&Ran)) {
    let saved: Vec<_> = folders.iter().map(|folder| (folder, world.files(folder))).collect();
    let mut hits = 0;
    for (calls, fault) in FAULTS.into_iter().filter(|(_, fault)| also.is_none() || fault.contains("KILL")) {
        // A full disk stays full; but stderr is written with `write` too, and is not on it.
        let onwards = if calls.contains("mkdir") { "+" } else { "" };
        for step in (1..).take_while(|step| *step < 40 && !also.is_some_and(|also| also.starts_with(calls))) {
            for (folder, files) in &saved {
                let _ = fs::remove_dir_all(world.path(folder));
                files.iter().for_each(|(name, content)| world.write(&format!("{folder}/{name}"), content));
            }
            let injections: Vec<_> =
                also.map(String::from).into_iter().chain([format!("{calls}:{fault}:when={step}{onwards}")]).collect();
            let (ran, was_hit) = faulty(world, &injections, line);
            println!("{injections:?}{ran}");
            assert_ne!(ran.code, Some(101));
            check(&ran);
            if !was_hit {
                ran.succeeds();
                break;
            }
            hits += 1;
        }
    }
    assert!(hits > 3, "strace injected too few faults");
}

const STORE: [&str; 4] = ["home/plugins", "home/plugins-disabled", "home/plugin-data", "home/plugin-staging"];
const TAKE_OVER: &str = "plugin install dist/cat-2.0.0.json --yes --inherit";

/// 1.0.0 is installed from a registry and has written a file. 2.0.0 is another module, from another origin.
fn in_use() -> World {
    let world = World::new();
    world.release("1.0.0", WRITES_OUT, "--registry ./registry");
    world.plugin("2.0.0", "cat", "2.0.0", &other_module(), WRITES_OUT);
    world.ok("publish 2.0.0 --out-dir dist");
    world.ok("plugin install cat --registry ./registry --yes");
    world.write("home/plugins/cat/out/note", "mine");
    world
}

#[track_caller]
fn assert_whole(world: &World, folder: &str, version: &str) {
    let mut expected = world.files(version);
    expected.insert("out/note".into(), "mine".into());
    assert!(world.files(folder) == expected, "{:?}", world.files("home").keys());
    let record: Value = world.read("home/plugin-data/cat/origin.json").parse().unwrap();
    assert_eq!(record["origin"] == "local", version == "2.0.0");
}

fn check_upgrade(world: &World, ran: &Ran, status: &str, folder: &str) {
    let listed = world.listed("cat");
    assert_eq!(listed["status"], status, "{listed}");
    assert!(ran.code != Some(0) || listed["version"] == "2.0.0");
    assert_whole(world, folder, listed["version"].as_str().unwrap());
}

#[test]
fn an_upgrade_leaves_one_version_whole_with_its_own_origin() {
    if !has_program("strace") {
        return;
    }
    let world = in_use();
    at_each_step(&world, &STORE, None, TAKE_OVER, |ran| {
        // A stock host repairs nothing, and must find a whole plugin as things are.
        let seen = ["plugin.toml", "cat.wasm"].map(|file| world.bytes(&format!("home/plugins/cat/{file}")));
        assert_eq!(seen[0] == world.bytes("2.0.0/plugin.toml"), seen[1] == other_module());
        check_upgrade(&world, ran, "enabled", "home/plugins/cat");
    });
}

#[test]
fn so_does_one_on_a_disk_that_cannot_exchange_folders() {
    // Elsewhere a plain rename is the same call as an exchange.
    if !cfg!(target_arch = "x86_64") || !has_program("strace") {
        return;
    }
    let world = in_use();
    world.ok("plugin disable cat");
    at_each_step(&world, &STORE, Some("renameat2:error=EINVAL"), TAKE_OVER, |ran| {
        check_upgrade(&world, ran, "disabled", "home/plugins-disabled/cat")
    });
}

#[test]
fn a_remove_or_a_fresh_install_keeps_the_files() {
    if !has_program("strace") {
        return;
    }
    let (world, install) = (in_use(), "plugin install cat --registry ./registry --yes");
    for line in ["plugin remove cat", install] {
        at_each_step(&world, &STORE, None, line, |_| {
            world.ok(install);
            assert_whole(&world, "home/plugins/cat", "1.0.0");
            assert!(world.files("home/plugin-staging").is_empty());
        });
        world.ok("plugin remove cat");
    }
}

#[test]
fn a_process_plugin_keeps_its_files_at_each_step() {
    use crate::process_files::{INSTALLED, UPGRADED, contents, in_use};
    if !has_program("strace") {
        return;
    }
    let (world, upgrade) = (in_use(), "plugin install 2.0.0 --trust");
    let before = world.files(INSTALLED);
    at_each_step(&world, &["user/.gaia"], None, upgrade, |ran| {
        if world.ok("plugin list --gaia --json").json()[0]["version"] == "1.0.0" {
            assert!(ran.code != Some(0) && world.files(INSTALLED) == before);
            world.ok(upgrade);
        }
        assert_eq!(contents(&world, INSTALLED), UPGRADED);
    });
    for line in ["plugin remove diary", upgrade] {
        at_each_step(&world, &["user/.gaia"], None, line, |_| {
            world.ok(upgrade);
            assert_eq!(contents(&world, INSTALLED), UPGRADED);
        });
        world.ok("plugin remove diary");
    }
}

#[test]
fn a_folder_copied_in_after_a_kill_gets_no_files() {
    if !has_program("strace") {
        return;
    }
    let world = in_use();
    let leaves_it_staged = |step| {
        faulty(&world, &[format!("?mkdir,mkdirat:signal=KILL:when={step}")], "plugin remove cat");
        world.exists("home/plugin-staging/cat/out/note")
    };
    assert!((1..10).any(leaves_it_staged));
    world.copy_in("2.0.0", "home/plugins/cat");
    assert_eq!(world.listed("cat")["status"], "broken");
    assert_eq!(world.read("home/plugin-data/cat/files/out/note"), "mine");
}

#[test]
fn a_registry_never_lists_what_it_lacks() {
    if !has_program("strace") {
        return;
    }
    let (world, publish) = (in_use(), "publish 2.0.0 --registry ./registry");
    at_each_step(&world, &["registry"], None, publish, |ran| {
        let is_listed =
            world.read("registry/index.json").parse::<Value>().unwrap()["plugins"]["cat"]["versions"][1] == "2.0.0";
        assert!(is_listed || ran.code != Some(0));
        if !is_listed {
            world.ok(publish);
            assert!(world.read("registry/index.json").contains("2.0.0"));
            assert!(world.files("registry").keys().all(|name| !name.contains("partial")));
        }
        let published = world.files("registry/cat");
        assert!(world.files("dist").iter().all(|(name, content)| published[name] == *content));
    });
}
