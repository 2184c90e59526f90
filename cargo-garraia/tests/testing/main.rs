//! `test`, `watch`, `inspect` and `doctor`, the examples, and docs/testing.md.

mod bless;
mod crates;
mod examples;
mod expectations;
mod generate;
mod mistakes;
mod network;
mod reports;
#[path = "../support/mod.rs"]
mod support;
mod watch;

use support::{Ran, World};

const CASES: &str = "probe/tests/cases.toml";

/// The probe, with this after its `[plugin]` table, and these cases.
fn probe(manifest: &str, cases: &str) -> World {
    let world = World::new();
    world.probe(manifest);
    world.write(CASES, cases);
    world
}

fn test(world: &World, flags: &[&str]) -> Ran {
    world.run(&[&["test", "probe"], flags].concat())
}

/// Runs one case for each row, and checks that each fails with its text.
#[track_caller]
fn each_fails(manifest: &str, rows: &[(&str, &str)]) {
    let cases: String =
        rows.iter().enumerate().map(|(n, (case, _))| format!("[[case]]\nname = '{n}'\n{case}\n")).collect();
    let ran = test(&probe(manifest, &cases), &[]).exits(1).prints(" 0 passed");
    for (n, (_, reason)) in rows.iter().enumerate() {
        let section = ran.stdout.split("\n---- ").find(|section| section.starts_with(&format!("cases::{n} ")));
        assert!(section.unwrap().contains(reason), "case {n} lacks {reason:?}{ran}");
    }
}

/// A crate with no dependencies, which builds in a moment. `rest` ends its Cargo.toml.
fn plain_crate(world: &World, name: &str, code: &str, rest: &str) {
    let identity = format!("name = '{name}'\nversion = '0.1.0'\n");
    world.write(&format!("{name}/Cargo.toml"), format!("[package]\n{identity}edition = '2024'\n{rest}"));
    world.write(&format!("{name}/plugin.toml"), format!("[plugin]\n{identity}description = 'Plain'\n"));
    world.write(&format!("{name}/src/main.rs"), code);
}
