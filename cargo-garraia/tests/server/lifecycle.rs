//! Starting, upgrading, rebuilding and stopping.

use serde_json::json;

use crate::served::{Served, eventually, install, serve_command};
use crate::support::{CAT, PROBE, Ran, World};

#[test]
fn a_start_that_cannot_work_says_why() {
    let world = World::new();
    let server = Served::start(&world, &[]);
    world
        .run(&["serve", "--listen", &server.address.to_string()])
        .exits(1)
        .says("choose another address with --listen");
    world.run(&["serve", "--listen", "3888"]).exits(2).says("such as 127.0.0.1:3888");
    ["a", "b"].iter().for_each(|folder| world.plugin(folder, "cat", "1.0.0", &CAT, ""));
    Ran::from(&mut serve_command(&world, &["a", "b"])).exits(2).says("two of the plugins are named cat");
}

#[test]
fn an_upgrade_under_load_fails_no_call_and_loses_no_write() {
    let world = World::new();
    let upgrade = |minor: u32| {
        let rest = format!(
            "[permissions]\nfilesystem = true\nfilesystem_write_paths = [\"out\"]\n\
             [config]\nminor = {{ description = \"Of the version\", default = {minor} }}"
        );
        world.plugin("source", "probe", &format!("1.{minor}.0"), &PROBE, &rest);
        install(&world, "source");
    };
    upgrade(0);
    let server = &Served::start(&world, &[]);
    server.invoke("probe", "length", json!("")).output();
    let rounds: usize = std::thread::scope(|scope| {
        let upgrader = std::sync::Arc::new(scope.spawn(|| {
            for minor in 1..=6 {
                upgrade(minor);
                assert_eq!(server.invoke("probe", "setting", json!({ "key": "minor" })).output(), minor);
            }
        }));
        let callers = [0, 1, 2].map(|caller| {
            let upgrader = upgrader.clone();
            scope.spawn(move || {
                let round = |round| {
                    let file = json!({ "path": format!("out/{caller}-{round}"), "text": "a" });
                    assert_eq!(server.invoke("probe", "write", file).output(), json!({ "ok": null }));
                    server.invoke("probe", "count", json!({ "key": "rounds", "n": 1 })).output();
                };
                (0..).take_while(|_| !upgrader.is_finished()).map(round).count()
            })
        });
        callers.map(|caller| caller.join().unwrap()).iter().sum()
    });
    assert_eq!(world.path("home/plugins/probe/out").read_dir().unwrap().count(), rounds);
    assert_eq!(server.invoke("probe", "get", json!({ "key": "rounds" })).output(), json!({ "ok": rounds }));
}

#[test]
fn a_crate_is_rebuilt_at_each_save() {
    let world = World::new();
    let save = |body: &str| world.write("crate/src/main.rs", format!("fn main() {{ {body} }}"));
    let name = |name: &str| {
        world.write(
            "crate/plugin.toml",
            format!("[plugin]\nname = \"{name}\"\nversion = \"0.1.0\"\ndescription = \"A\""),
        );
    };
    world.write("crate/Cargo.toml", "[package]\nname = \"served-crate\"\nversion = \"0.1.0\"\nedition = \"2024\"");
    name("served-crate");
    save("print!(\"1\")");
    let server = Served::start(&world, &["crate"]);
    let call = |plugin: &str| server.invoke(plugin, plugin, json!({}));
    assert_eq!(call("served-crate").output(), 1);

    save("nonsense");
    eventually("the failed build", || Some(call("served-crate")).filter(|reply| reply.status != 200))
        .refuses(409, "the build failed");
    assert!(server.log().contains("cannot find value `nonsense`"));

    save("print!(\"2\")");
    name("served-anew");
    assert_eq!(
        eventually("the new build", || Some(call("served-anew")).filter(|reply| reply.status == 200)).output(),
        2
    );
    eventually("the old name to go", || (call("served-crate").status == 404).then_some(()));
}

#[cfg(unix)]
mod signals {
    use std::sync::{Arc, Barrier};

    use rustix::process::{Pid, Signal, kill_process};

    use super::*;
    use crate::client::Connection;
    use crate::support::web;

    fn terminate(server: &Served) {
        kill_process(Pid::from_child(&server.process.0), Signal::TERM).unwrap();
        eventually("the server to hear it", || server.log().contains("Stopping").then_some(()));
    }

    #[test]
    fn running_calls_finish_after_sigterm() {
        let (world, gate) = (World::new(), Arc::new(Barrier::new(2)));
        let site = web::Server::start({
            let gate = gate.clone();
            move |_| {
                gate.wait();
                web::reply(200, &[], "late")
            }
        });
        world.probe("[permissions]\nnetwork = [\"127.0.0.1\"]");
        let mut server = Served::start(&world, &["probe", "--allow-private", &site.endpoint()]);
        let _idle = Connection::to(server.address);
        let mut call = server.begin("probe", "fetch", json!({ "url": site.url("/") }));
        eventually("the plugin's request", || site.requests().pop());
        terminate(&server);
        gate.wait();
        assert_eq!(call.reply().output()["ok"]["text"], "late");
        assert_eq!(eventually("the exit", || server.process.0.try_wait().unwrap()).code(), Some(0));
    }

    #[test]
    fn a_second_signal_stops_at_once() {
        let world = World::new();
        world.probe("[limits]\ntimeout_secs = 3600");
        let mut server = Served::start(&world, &["probe"]);
        let call = server.begin("probe", "sleep", json!({ "n": 3_600_000 }));
        server.wait_for_calls("probe", 1);
        terminate(&server);
        terminate(&server);
        assert_eq!(eventually("the exit", || server.process.0.try_wait().unwrap()).code(), Some(1));
        assert_eq!(call.rest(), "");
    }
}

#[cfg(unix)]
#[test]
fn a_running_call_keeps_its_read_folders_through_an_upgrade() {
    let world = World::new();
    let upgrade = |version: &str| {
        world.plugin(
            "source",
            "probe",
            version,
            &PROBE,
            "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]",
        );
        world.write("source/data/version", version);
        install(&world, "source");
    };
    upgrade("1.0.0");
    let server = Served::start(&world, &[]);
    let reread = || server.invoke("probe", "reread", json!({ "path": "data/version", "key": "go" })).output();
    std::thread::scope(|scope| {
        let running = scope.spawn(reread);
        eventually("the first read", || {
            server.invoke("probe", "get", json!({ "key": "has read" })).output()["ok"].as_bool()
        });
        upgrade("2.0.0");
        server.invoke("probe", "set", json!({ "key": "go", "value": true })).output();
        assert_eq!(running.join().unwrap(), json!(["1.0.0", "1.0.0"]));
    });
    assert_eq!(reread(), json!(["2.0.0", "2.0.0"]));
    upgrade("3.0.0");
    assert_eq!(world.path("home/plugin-staging").read_dir().unwrap().count(), 0);
}
