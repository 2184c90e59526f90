//! The stored samples, which every later release must open, and the examples in the docs.

use std::fs;

use serde_json::json;

use crate::support::{World, repository};

fn samples() -> World {
    let world = World::new();
    world.copy_in(repository().join("cargo-garraia/tests/distribution/format-1"), ".");
    world
}

#[test]
fn a_package_listing_signature_and_index_of_format_1_open() {
    let world = samples();
    assert_eq!(world.ok("plugin search --json").json()[0]["version"], "1.0.0");
    for source in ["cat", "registry/cat/cat-1.0.0.json", "registry/cat/cat-1.0.0.tar.gz"] {
        world.ok(&format!("plugin install {source} --yes --key publisher.pub"));
        assert_eq!(world.piped("run cat", "hi").succeeds().stdout, "hi");
    }
    world.release("1.1.0", "", "--registry main");
    world.ok("plugin install cat@1.0.0");
}

#[test]
fn a_record_config_and_state_of_format_1_open() {
    let world = samples();
    world.cat("1.1.0", "");
    world.cli("plugin install 1.1.0 --yes").exits(3).says("pinned");
    assert_eq!(world.piped("run cat", "hi").succeeds().stdout, "hi");
    world.ok("plugin config list cat").prints("\"blue\"");
    world.ok("plugin secret list cat").prints("stored");
    assert_eq!(world.ok("plugin state export cat").json(), json!({ "visits": 3 }));
}

#[test]
fn a_newer_format_says_which_side_to_upgrade() {
    let world = samples();
    for (file, command) in [("registry/index.json", "plugin search"), ("home/plugin-data/cat/origin.json", "run cat")] {
        world.write(file, r#"{"format": 2}"#);
        world.cli(command).exits(1).says("upgrade cargo-garraia");
    }
}

#[test]
fn each_toml_example_in_the_docs_is_a_valid_config() {
    let world = samples();
    for page in ["publishing", "operating"] {
        let text = fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        assert!(text.contains("```toml"));
        for example in text.split("```toml").skip(1) {
            world.write("home/plugins.toml", example.split("```").next().unwrap());
            world.ok("plugin config list cat");
        }
    }
}
