use std::fs;

use serde_json::json;

use crate::helpers::WRITES_OUT;
use crate::support::web::Server;
use crate::support::{CAT, World};

#[test]
fn every_kind_of_source_installs() {
    let world = World::new();
    world.release("1.0.0", "", "--registry ./registry");
    let server = Server::files(world.path("dist"));
    let (package, listing) = (server.url("/cat-1.0.0.tar.gz"), server.url("/cat-1.0.0.json"));
    let paths = ["1.0.0", "1.0.0/plugin.toml", "dist/cat-1.0.0.tar.gz", "dist/cat-1.0.0.json"];
    for source in paths.into_iter().chain([&package, &listing, "cat --registry ./registry"]) {
        world.ok(&format!("plugin install {source} --yes"));
        assert_eq!(world.files("home/plugins/cat"), world.files("1.0.0"), "{source}");
        world.ok("plugin remove cat").never_shows("kept");
        assert!(world.files("home/plugin-data").is_empty());
    }
}

#[test]
fn data_outlives_upgrade_disable_and_remove_until_it_is_purged() {
    let world = World::new();
    ["1.0.0", "2.0.0"].into_iter().for_each(|version| world.cat(version, WRITES_OUT));
    world.ok("plugin install 1.0.0 --yes");
    world.write("home/plugins/cat/out/note", "mine");
    world.store_state();
    world.ok("plugin config set cat colour red");

    world.ok("plugin disable cat");
    assert!(world.files("home/plugins").is_empty());
    world.cli("run cat").exits(1).says("plugin enable cat");
    world.ok("plugin install 2.0.0").says("stays disabled");
    assert_eq!(world.listed("cat")["status"], "disabled");
    world.ok("plugin enable cat");
    assert_eq!(world.read("home/plugins/cat/out/note"), "mine");

    world.ok("plugin remove cat").says("--purge");
    assert_eq!(world.ok("plugin state export cat").json(), json!({ "visits": 3 }));
    world.ok("plugin install 1.0.0 --yes");
    assert_eq!(world.read("home/plugins/cat/out/note"), "mine");

    world.ok("plugin remove cat");
    world.ok("plugin remove cat --purge");
    world.cli("plugin remove cat --purge").exits(1).says("no plugin");
    assert!(world.files("home").keys().all(|path| !path.contains("cat")));
    assert!(!world.read("home/plugins.toml").contains("cat"));
}

#[test]
fn a_copied_folder_runs_and_broken_ones_disturb_no_other() {
    let world = World::new();
    world.plugin("home/plugins/good", "good", "1.0.0", &CAT, "");
    world.plugin("home/plugins/cut", "cut", "1.0.0", b"\0as", "");
    world.plugin("home/plugins/typo", "typo", "1.0.0", &CAT, "[limit]");
    world.plugin("home/plugins/old copy", "good", "1.0.0", &CAT, "");
    world.write("home/plugins/.DS_Store", "");
    let all = world.ok("plugin list --json").json();
    let statuses: Vec<_> = all.as_array().unwrap().iter().map(|plugin| &plugin["status"]).collect();
    assert_eq!(statuses, ["broken", "enabled", "broken", "broken"]);
    world.ok("plugin list").says("typo is broken").says("did you mean `limits`");
    assert_eq!(world.piped("run good", "hi").succeeds().stdout, "hi");
    world.run(&["plugin", "remove", "old copy"]).succeeds();
    world.ok("plugin disable cut");
    world.plugin("home/plugins/cut", "cut", "1.0.0", &CAT, "");
    world.cli("plugin disable cut").exits(1).says("another copy");
    world.ok("plugin remove cut");
    assert!(world.listed("cut").is_null());
}

#[test]
fn listing_compiles_nothing() {
    let world = World::new();
    world.plugin("fresh/plugins/cat", "cat", "1.0.0", &CAT, "");
    let before = world.files("fresh");
    let mut list = world.command(&["plugin", "list"]);
    crate::support::Ran::from(list.env("GARRAIA_CONFIG_DIR", world.path("fresh"))).succeeds().prints("enabled");
    assert!(world.files("fresh") == before);
}

#[test]
fn a_process_plugins_variables_are_kept_until_it_is_purged() {
    let world = World::new();
    let manifest = json!({ "name": "shell", "version": "1.0.0", "description": "", "command": "sh" });
    world.write("source/plugin.json", manifest.to_string());
    world.cli("plugin install source --yes").exits(1).says("--trust");
    world.ok("plugin install source --trust");
    world.piped("plugin secret set shell TOKEN", "hunter2").succeeds();
    world.ok("plugin remove shell").says("variables and limits are kept");
    world.ok("plugin remove shell --purge");
    assert!(!world.read("home/plugins.toml").contains("hunter2"));
}

fn writing(folder: &str) -> String {
    WRITES_OUT.replace("\"out\"", &format!("{folder:?}"))
}

#[cfg(unix)]
#[test]
fn no_link_is_followed_out() {
    use std::os::unix::fs::symlink;
    let world = World::new();
    world.write("outside/inner/file", "theirs");
    let before = world.files("outside");
    world.cat("1.0.0", WRITES_OUT);
    world.cat("2.0.0", &writing("out/link/inner"));
    world.ok("plugin install 1.0.0 --yes");
    world.write("home/plugins/cat/out/note", "first");
    symlink(world.path("outside"), world.path("home/plugins/cat/out/link")).unwrap();

    world.ok("plugin install 2.0.0");
    assert!(!world.exists("home/plugins/cat/out"));
    world.write("home/plugins/cat/out/link/inner/file", "second");
    world.ok("plugin install 1.0.0 --yes");
    assert_eq!(world.files("home/plugins/cat/out").into_values().collect::<Vec<_>>(), [&b"second"[..], b"first"]);
    world.ok("plugin remove cat --purge");

    world.write("1.0.0/out/note", "the author's");
    for command in ["remove cat", "remove cat --purge", "install 2.0.0"] {
        symlink(world.path("1.0.0"), world.path("home/plugins/cat")).unwrap();
        world.ok(&format!("plugin {command}"));
        assert_eq!(world.read("1.0.0/out/note"), "the author's");
    }
    assert_eq!(world.files("outside"), before);
}

#[test]
fn no_sequence_of_changes_loses_a_file() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(6));
    let folders = ["out", "out/a", "out/a/b", "logs"];
    folders.iter().enumerate().for_each(|(n, folder)| world.cat(&format!("1.0.{n}"), &writing(folder)));
    let (mut current, mut is_enabled, mut notes) = (None, true, Vec::new());
    for step in 0..60 {
        let (n, root) =
            (random.usize(..folders.len()), if is_enabled { "home/plugins" } else { "home/plugins-disabled" });
        match (random.u8(..8), current) {
            (0, Some(_)) => {
                world.ok("plugin remove cat");
                (current, is_enabled) = (None, true);
            }
            (1, Some(_)) => {
                world.ok(if is_enabled { "plugin disable cat" } else { "plugin enable cat" });
                is_enabled = !is_enabled;
            }
            (2 | 3, _) => {
                world.copy_in(format!("1.0.{n}"), &format!("{root}/cat"));
                current = Some(n);
            }
            _ => {
                world.ok(&format!("plugin install 1.0.{n} --yes"));
                current = Some(n);
            }
        }
        // The same few names, so that files and folders get in each other's way.
        let root = if is_enabled { "home/plugins" } else { "home/plugins-disabled" };
        if let Some(folder) = current.map(|n| world.path(&format!("{root}/cat/{}", folders[n]))) {
            let (file, note) = (folder.join(["a", "b", "c"][random.usize(..3)]), format!("note {step}").into_bytes());
            if !file.exists() && fs::create_dir_all(&folder).is_ok() {
                fs::write(file, &note).unwrap();
                notes.push(note);
            }
        }
        let all: Vec<_> = world.files("home").into_values().collect();
        assert!(notes.iter().all(|note| all.contains(note)), "a file was lost at step {step}");
    }
    assert!(notes.len() > 5);
}
