use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::helpers::NEEDS_TOKEN;
use crate::signatures::with_keys;
use crate::support::web::{Server, reply};
use crate::support::{CAT, World};

/// What every kind of registry does, given where to publish and where to read. Leaves `cat` installed.
pub fn exercise(world: &World, upload: &str, location: &str) {
    world.write("home/plugins.toml", format!("[registries]\nmain = '{location}'"));
    let publish = |version, rest| world.release(version, rest, &format!("--registry {upload} --key a.key"));
    ["1.0.0", "1.2.0", "2.0.0-rc.1"].into_iter().for_each(|version| publish(version, ""));
    world.ok(&format!("publish 1.0.0 --registry {upload} --key a.key")).says("Unchanged").never_shows("warning");
    world.ok(&format!("publish 1.0.0 --registry {upload} --key b.key")).says("without this key's signature");
    world.write("1.0.0/README.md", "changed");
    world.cli(&format!("publish 1.0.0 --registry {upload}")).exits(1).says("never changes");

    world.cli("plugin install dog --yes").exits(1).says("in no registry");
    world.cli("plugin install cat@3 --yes").exits(1).says("1.2.0, 1.0.0");
    world.cli("plugin install cat@x.y --yes").exits(2);
    world.ok("plugin install cat@1.0.0 --yes --key a.pub").says("Installed cat 1.0.0");
    assert!(!world.exists("home/plugins/cat/README.md"));
    world.ok("plugin update").says("Unchanged cat 1.0.0");
    world.ok("plugin install cat@1").says("Installed cat 1.2.0");

    publish("1.10.0+build.5", NEEDS_TOKEN);
    world.cat("1.10.0+build.6", "");
    world.cli(&format!("publish 1.10.0+build.6 --registry {upload}")).exits(1).says("never changes");
    publish("2.0.0", "");
    world.cli("plugin update").exits(1).says("send requests to api.example.com");
    world.ok("plugin update cat --yes").says("Installed cat 1.10.0+build.5");
    world.release("1.11.0", "", &format!("--registry {upload} --key b.key"));
    world.cli("plugin update --yes").exits(1).says("another key");
    assert_eq!(world.piped("run cat", "hi").succeeds().stdout, "hi");

    let found = world.ok("plugin search CA t --json").json();
    assert_eq!((&found[0]["name"], &found[0]["version"]), (&json!("cat"), &json!("2.0.0")));
    assert_eq!(world.ok("plugin search dog --json").json(), json!([]));
}

#[test]
fn an_index_is_never_written_past_the_size_that_can_be_read() {
    let world = World::new();
    let filler = json!({ "description": "x".repeat((64 << 20) - 100), "versions": ["1.0.0"] });
    let index = json!({ "format": 1, "plugins": { "filler": filler } }).to_string();
    world.write("registry/index.json", &index);
    world.cat("1.0.0", "");
    world.cli("publish 1.0.0 --registry ./registry").exits(1).says("would be larger than the limit of 64 MiB");
    assert!(world.read("registry/index.json") == index && !world.exists("registry/cat"));
}

#[test]
fn a_folder_is_a_registry() {
    exercise(&with_keys(), "main", "../registry");
}

#[test]
fn any_web_server_serves_one() {
    let world = with_keys();
    let server = Server::files(world.path(""));
    let location = format!("http://ana:hunter2@{}/registry", server.endpoint());
    exercise(&world, "./registry", &location);
    assert!(server.requests().iter().all(|request| request.headers["authorization"] == "Basic YW5hOmh1bnRlcjI="));
    assert!(!world.read("home/plugin-data/cat/origin.json").contains("hunter2"));
    world.ok("plugin search test plugin").prints("cat").never_shows("hunter2");
    world.cli("publish 2.0.0 --registry main").exits(2).says("takes no uploads").never_shows("hunter2");
}

#[test]
fn a_busy_server_is_asked_twice_more_unless_it_wants_a_long_wait() {
    let world = World::new();
    for (status, wait, failures, code, requests) in [(429, 0, 2, 0, 3), (503, 0, 3, 1, 3), (429, 21, 1, 1, 1)] {
        let count = AtomicUsize::new(0);
        let server = Server::start(move |_| match count.fetch_add(1, Ordering::SeqCst) < failures {
            true => reply(status, &[&format!("retry-after: {wait}")], ""),
            false => reply(200, &[], r#"{"format": 1, "plugins": {}}"#),
        });
        world.cli(&format!("plugin search --registry {}", server.url(""))).exits(code);
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn publishes_at_once_lose_nothing() {
    let world = &World::new();
    let successes = std::thread::scope(|scope| {
        // Each version is published twice, with different bytes.
        let publishers = [0, 1, 2, 3, 4, 5, 6, 7].map(|n| {
            world.plugin(&format!("p{n}"), "cat", &format!("1.0.{}", n / 2), &CAT, &format!("author = \"{n}\""));
            scope.spawn(move || world.cli(&format!("publish p{n} --registry ./registry")).code == Some(0))
        });
        publishers.map(|publisher| publisher.join().unwrap())
    });
    assert!(successes.chunks(2).all(|pair| pair[0] != pair[1]), "{successes:?}");
    for n in (0..8).filter(|n| successes[*n]) {
        world.ok(&format!("plugin install cat@1.0.{} --registry ./registry --yes", n / 2));
        assert_eq!(world.read("home/plugins/cat/plugin.toml"), world.read(&format!("p{n}/plugin.toml")));
    }
}

#[test]
fn several_registries_are_searched_but_never_guessed_between() {
    let world = World::new();
    world.cli("plugin install cat").exits(1).says("no registry is set up");
    world.write("home/plugins.toml", "[registries]\nteam = '~/team'\npublic = 'public'");
    world.release("1.0.0", "", "--registry team");
    assert!(world.exists("user/team/index.json"));
    world.cli("plugin search").exits(1).prints("1.0.0").says("incomplete");
    world.release("9.0.0", "", "--registry public");
    world.cli("plugin install cat --yes").exits(1).says("several registries");
    world.cli("plugin install cat --yes --registry taem").exits(2).says("did you mean `team`");
    world.ok("plugin install cat --yes --registry team");
    world.ok("plugin update").says("Unchanged cat 1.0.0");
}
