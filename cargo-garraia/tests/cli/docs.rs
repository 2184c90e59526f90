//! The manual's examples, run as they are written.

use std::fs;

use crate::support::{CAT, Ran, World, repository};

/// Each fenced block of a page: what follows the fence, and its text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    text.split("\n```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').map(|(kind, text)| (kind.into(), format!("{text}\n"))).unwrap())
        .collect()
}

fn first(page: &str, kind: &str) -> String {
    blocks(page).into_iter().find(|(found, _)| found == kind).unwrap().1
}

#[cfg(unix)]
#[test]
fn the_tutorial_ends_with_a_tool_that_answers_over_mcp() {
    let (world, mut script) = (World::new(), String::new());
    for (kind, text) in blocks("docs/tutorial.md") {
        script += &match kind.split_once(' ') {
            Some((_, file)) => format!("cat > {file} <<'END'\n{text}END\n"),
            None => text.replace("cd word-length\n", "cd word-length\ncp \"$LOCKFILE\" .\n"),
        };
    }
    let path = format!(
        "{}:{}",
        std::path::Path::new(crate::support::CLI).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    // Cargo looks in its own folder first, unless that is on PATH.
    let mut shell = world.program("sh", &["-ec", &format!("PATH=\"$PATH:$CARGO_HOME/bin\"\n{script}")]);
    let ran = Ran::from(shell.env("PATH", path).env("LOCKFILE", repository().join("Cargo.lock")));
    ran.succeeds()
        .prints(r#"{"greeting":"Hello, Ada!"}"#)
        .prints(r#""structuredContent":{"word":"gateway","letters":7}"#);
    assert!(
        world.read("word-length/tests/cases.toml").contains(r#"expect.output = { word = "sandboxes", letters = 9 }"#)
    );
}

#[test]
fn the_plugins_in_the_pages_work() {
    let world = World::new();
    world.project("pages", "basic");
    fs::remove_dir_all(world.path("pages/tests")).unwrap();
    let run = |arguments: &[&str]| world.run(&[&["run", "pages", "--profile", "dev"], arguments].concat()).succeeds();

    world.write("pages/src/main.rs", first("README.md", "rust"));
    run(&["--input", r#"{"text":"one two"}"#]).prints("2");
    world.write("pages/src/main.rs", first("docs/plugins.md", "rust"));
    run(&["--tool", "knows", "--input", r#""plugin""#]).prints("true");
    world.write("pages/src/main.rs", first("docs/host-functions.md", "rust"));
    world.run(&["test", "pages"]).succeeds().prints("announces_a_change_once ... ok");
}

#[test]
fn the_readmes_first_command_works() {
    let commands = first("README.md", "sh");
    let arguments: Vec<_> = commands.lines().next().unwrap().split_once(" -- ").unwrap().1.split(' ').collect();
    let output = Ran::from(World::new().command(&arguments).current_dir(repository())).succeeds().json();
    assert!(output["summary"].as_str().is_some_and(|summary| summary.ends_with('.')));
}

#[test]
fn the_manifest_in_the_reference_is_valid_and_the_default_limits_are_as_listed() {
    let world = World::new();
    world.write("p/plugin.toml", first("docs/manifest.md", "toml"));
    world.write("p/plugin.wasm", &*CAT);
    world.write("p/data/a", "");
    let page = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    for (key, value) in world.run(&["inspect", "p", "--json"]).succeeds().json()["limits"].as_object().unwrap() {
        assert!(page.lines().any(|row| row.contains(&format!("`{key} = {value}`"))), "{key}");
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    let pages = repository()
        .join("docs")
        .read_dir()
        .unwrap()
        .chain(repository().read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1).filter(|link| !link.starts_with("http")) {
            let target = link.split([')', '#']).next().unwrap();
            assert!(page.parent().unwrap().join(target).exists(), "{} links to {target}", page.display());
        }
    }
}
