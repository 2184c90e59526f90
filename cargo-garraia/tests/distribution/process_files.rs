//! What a process plugin wrote in its own folder, through upgrades and removal.

use std::fs;

use serde_json::json;

use crate::support::World;

pub const INSTALLED: &str = "user/.gaia/plugins/diary";
const REPLACED: &str = "user/.gaia/plugin-data/diary/replaced";

/// A source in a folder named after its version. Each file is `path=content`.
pub fn version(world: &World, version: &str, files: &str) {
    let manifest = json!({ "name": "diary", "version": version, "description": "", "command": "sh" });
    world.write(&format!("{version}/plugin.json"), manifest.to_string());
    write(world, version, files);
}

pub fn write(world: &World, folder: &str, files: &str) {
    for (path, content) in files.split_whitespace().map(|file| file.split_once('=').unwrap()) {
        world.write(&format!("{folder}/{path}"), content);
    }
}

/// As `write` takes them, without the manifest and the tool's own files.
pub fn contents(world: &World, folder: &str) -> String {
    let files = world.files(folder).into_iter().filter(|(path, _)| !path.ends_with(".json"));
    files.map(|(path, content)| format!("{path}={}", String::from_utf8(content).unwrap())).collect::<Vec<_>>().join(" ")
}

/// 1.0.0 is installed and has been used. 2.0.0 is ready.
pub fn in_use() -> World {
    let world = World::new();
    version(&world, "1.0.0", "code=1 lib/gone=1 lib/same=1 old/gone=1 seed=empty");
    version(&world, "2.0.0", "code=2 lib/same=1 seed=empty");
    world.ok("plugin install 1.0.0 --trust");
    write(&world, INSTALLED, "lib/index=mine logs/a/b=mine notes=mine seed=mine lib/__pycache__/gone.pyc=1");
    world
}

pub const UPGRADED: &str = "code=2 lib/index=mine lib/same=1 logs/a/b=mine notes=mine seed=mine";

#[test]
fn an_upgrade_replaces_what_was_shipped_and_keeps_the_rest() {
    let world = in_use();
    for source in ["2.0.0", "2.0.0", INSTALLED, "2.0.0"] {
        world.ok(&format!("plugin install {source} --trust")).never_shows("warning");
        assert_eq!(contents(&world, INSTALLED), UPGRADED, "{source}");
    }
    assert!(!world.exists(&format!("{INSTALLED}/old")));
    assert_eq!(contents(&world, "user/.gaia/plugin-data") + &contents(&world, "user/.gaia/plugin-staging"), "");
}

#[test]
fn a_file_whose_name_the_new_version_takes_is_set_aside() {
    let world = in_use();
    version(&world, "3.0.0", "code=3 logs=3 notes/a=3 seed=3");
    world.ok("plugin install 3.0.0 --trust").says("its own logs, notes, seed").says("replaced");
    assert_eq!(contents(&world, INSTALLED), "code=3 lib/index=mine logs=3 notes/a=3 seed=3");
    write(&world, INSTALLED, "seed=later");
    world.ok("plugin install 2.0.0 --trust");
    world.ok("plugin remove diary");
    assert_eq!(contents(&world, REPLACED), "logs/a/b=mine notes=mine seed=later seed.1=mine");
}

#[test]
fn installing_again_mends_the_manifest() {
    let world = in_use();
    write(&world, INSTALLED, "plugin.json={");
    world.ok("plugin install 1.0.0 --trust").says("its own plugin.json");
    assert_eq!(world.ok("plugin list --gaia --json").json()[0]["status"], "enabled");
}

#[test]
fn the_files_outlive_disable_and_remove_until_they_are_purged() {
    let world = in_use();
    for command in ["disable diary", "install 1.0.0 --trust", "remove diary", "install 2.0.0 --trust"] {
        world.ok(&format!("plugin {command}"));
    }
    assert_eq!(contents(&world, INSTALLED), UPGRADED);
    world.ok("plugin remove diary").says("its files");
    world.ok("plugin remove diary --purge");
    world.ok("plugin install 2.0.0 --trust");
    world.ok("plugin remove diary").never_shows("kept");
    assert!(world.files("user/.gaia").keys().all(|path| path.ends_with(".lock")));
}

#[test]
fn a_folder_with_no_list_of_its_files_loses_none() {
    let world = in_use();
    fs::remove_file(world.path(&format!("{INSTALLED}/.garraia-shipped.json"))).unwrap();
    world.ok("plugin install 2.0.0 --trust").says("its own code, plugin.json, seed");
    let expected = "code=2 lib/__pycache__/gone.pyc=1 lib/gone=1 lib/index=mine lib/same=1 \
                    logs/a/b=mine notes=mine old/gone=1 seed=empty";
    assert_eq!(contents(&world, INSTALLED), expected);
    assert_eq!(contents(&world, REPLACED), "code=1 seed=mine");
}

#[test]
fn a_list_of_format_1_opens() {
    let world = World::new();
    world.copy_in(crate::support::repository().join("cargo-garraia/tests/distribution/format-1"), ".");
    version(&world, "2.0.0", "code=2");
    world.ok("plugin install 2.0.0 --trust").never_shows("warning");
    assert_eq!(contents(&world, INSTALLED), "code=2 notes=mine");
}

#[cfg(unix)]
#[test]
fn links_and_special_files_are_moved_and_never_opened() {
    use std::os::unix::fs::symlink;
    let world = in_use();
    write(&world, "outside", "gone=1");
    let inside = |path| world.path(&format!("{INSTALLED}/{path}"));
    fs::remove_dir_all(inside("old")).unwrap();
    symlink(world.path("outside"), inside("old")).unwrap();
    world.tool("mkfifo", &format!("{INSTALLED}/pipe 2.0.0/pipe")).succeeds();

    let before = world.files("user/.gaia");
    world.cli("plugin install 2.0.0 --trust").exits(1).says("not a file or a folder");
    assert!(world.files("user/.gaia") == before, "a failed upgrade changes nothing");

    fs::remove_file(world.path("2.0.0/pipe")).unwrap();
    world.ok("plugin install 2.0.0 --trust");
    assert!(inside("old").is_symlink() && inside("pipe").exists());
    assert_eq!(contents(&world, "outside"), "gone=1");
}

#[test]
fn state_update_and_list_tell_the_two_homes_apart() {
    let world = in_use();
    world.ok("plugin list").says("plugin list --gaia");
    world.cli("plugin state list diary").exits(1).says("is a process plugin");
    world.cli("plugin update diary").exits(1).says("did not come from a registry");

    world.cat("3.0.0", "");
    world.ok("plugin install 3.0.0 --yes");
    world.store_state();
    world.cli("plugin state clear cat --gaia").exits(1).says("plugin list --gaia");
    assert_eq!(world.ok("plugin state export cat").json(), json!({ "visits": 3 }));
}
