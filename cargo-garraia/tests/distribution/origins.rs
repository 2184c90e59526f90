use std::fs;

use serde_json::json;

use crate::helpers::{NEEDS_TOKEN, WRITES_OUT, other_module};
use crate::signatures::with_keys;
use crate::support::World;
use crate::support::web::Server;

#[test]
fn data_of_any_kind_never_goes_to_another_origin_unasked() {
    let world = with_keys();
    world.release("1.0.0", WRITES_OUT, "--registry ./registry");
    world.release("2.0.0", WRITES_OUT, "--key a.key");
    world.release("3.0.0", WRITES_OUT, "--key b.key");
    let sites = [(); 2].map(|()| Server::files(world.path("dist")));
    let [site, other_site] = sites.each_ref().map(|server| server.url("/cat-1.0.0.json"));
    let pairs = [
        (&*site, &*other_site),
        ("1.0.0", &site),
        ("cat --registry ./registry", "1.0.0"),
        ("dist/cat-2.0.0.json", "dist/cat-3.0.0.json"),
        ("dist/cat-2.0.0.json", "1.0.0"),
    ];
    for (n, (first, second)) in pairs.into_iter().enumerate() {
        world.ok(&format!("plugin install {first} --yes"));
        match n % 3 {
            0 => world.store_state(),
            1 => world.write("home/plugins/cat/out/note", "mine"),
            _ => _ = world.ok("plugin config set cat colour red"),
        }
        world.ok("plugin remove cat");
        world.cli(&format!("plugin install {second} --yes")).exits(1).says("--inherit");
        world.ok(&format!("plugin install {first} --yes"));
        world.ok("plugin remove cat");
        world.ok(&format!("plugin install {second} --yes --inherit"));
        world.ok("plugin remove cat").says("kept");
        world.ok("plugin remove cat --purge");
    }
}

#[test]
fn one_key_is_one_origin_wherever_it_is_served() {
    let world = with_keys();
    world.release("1.0.0", "", "--key a.key --registry ./registry");
    world.ok("plugin install dist/cat-1.0.0.json --yes");
    world.store_state();
    world.ok("plugin install cat --registry ./registry");
    assert_eq!(world.ok("plugin state export cat").json(), json!({ "visits": 3 }));
}

#[test]
fn a_module_copied_in_by_hand_gets_no_strangers_data() {
    let world = World::new();
    world.release("1.0.0", NEEDS_TOKEN, "--registry ./registry");
    world.plugin("stranger", "cat", "1.0.0", &other_module(), NEEDS_TOKEN);
    let install = "plugin install cat --registry ./registry";
    for removes_first in [false, true] {
        world.ok(&format!("{install} --yes"));
        world.piped("plugin secret set cat TOKEN", "hunter2").succeeds();
        if removes_first {
            world.ok("plugin remove cat");
        }
        world.copy_in("stranger", "home/plugins/cat");
        world.cli("run cat").exits(1).says("copied in by hand");
        assert_eq!(world.listed("cat")["status"], "broken");
        // Nobody agreed to the stranger's permissions, so they are no baseline.
        world.cli(install).exits(1).says("send requests to");
    }
    world.ok("plugin remove cat");
    world.cli("plugin install stranger --yes").exits(1).says("--inherit");
}

#[test]
fn with_nothing_to_inherit_a_copied_module_becomes_a_local_plugin() {
    let world = World::new();
    world.release("1.0.0", "", "--registry ./registry");
    world.ok("plugin install cat --registry ./registry --yes");
    world.write("home/plugins/cat/cat.wasm", other_module());
    world.ok("run cat");
    world.store_state();
    world.ok("run cat");
    world.cli("plugin update cat").exits(1).says("did not come from a registry");
}

#[test]
fn secrets_keep_their_owner_when_a_folder_is_deleted_or_a_record_is_damaged() {
    let world = World::new();
    world.release("1.0.0", NEEDS_TOKEN, "--registry ./registry");
    world.copy_in("1.0.0", "home/plugins/cat");
    world.piped("plugin secret set cat TOKEN", "hunter2").succeeds();
    fs::remove_dir_all(world.path("home/plugins/cat")).unwrap();
    world.cli("plugin install cat --registry ./registry --yes").exits(1).says("--inherit");

    world.ok("plugin install cat --registry ./registry --yes --inherit");
    world.write("home/plugin-data/cat/origin.json", "{");
    world.ok("plugin remove cat");
    world.cli("plugin install 1.0.0 --yes").exits(1).says("origin.json");
    world.ok("plugin remove cat --purge");
    world.ok("plugin install 1.0.0 --yes");
}
