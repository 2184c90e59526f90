//! Whole commands, from the start of the process to its end.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::inputs::{self, Kind};
use crate::setup::{Setup, succeed};
use crate::timing;

pub fn run(setup: &Setup) -> Result<()> {
    succeed(
        Command::new("cargo")
            .args(["build", "--release", "--locked", "--bin", "extism-run"])
            .current_dir(setup.repository.join("bench")),
    )?;
    let (input, cache) = (inputs::make(Kind::Prose, 200), setup.path("extism-cache.toml"));
    fs::write(&cache, format!("[cache]\ndirectory = {:?}\n", setup.path("extism-cache")))?;
    let (mut ours, mut peer) = (setup.cli(), Command::new(std::env::current_exe()?.with_file_name("extism-run")));
    ours.arg("run").arg(setup.ours("summarizer")?).args(["--input", &input]);
    peer.arg(&setup.extism("summarizer")?[1]).arg(&cache).arg(&input);
    ensure!(succeed(&mut ours)?.trim() == succeed(&mut peer)?, "the two commands' outputs differ");
    let [ours, peer] = timing::in_turns([&mut || succeed(&mut ours).map(drop), &mut || succeed(&mut peer).map(drop)])?;
    timing::heading(&["a whole process, warm cache", "ours", "a minimal Extism host", "ratio"]);
    timing::versus("`run` of the summarizer, 200 B", ours, peer);
    Ok(())
}

pub fn edit_loop(setup: &Setup) -> Result<()> {
    let project = setup.path("edited");
    succeed(setup.cli().arg("new").arg(&project))?;
    let (source, target) = (project.join("src/main.rs"), setup.repository.join("bench/target/edit-loop"));
    let (mut ours, mut peer) = (setup.cli(), Command::new("cargo"));
    ours.arg("test").current_dir(&project).env("CARGO_TARGET_DIR", &target);
    peer.args(["build", "--release", "--target", "wasm32-wasip1"])
        .current_dir(&project)
        .env("CARGO_TARGET_DIR", &target);
    peer.envs([
        ("CARGO_PROFILE_RELEASE_LTO", "true"),
        ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1"),
        ("CARGO_PROFILE_RELEASE_STRIP", "true"),
    ]);

    let (original, mut times) = (fs::read_to_string(&source)?, [Vec::new(), Vec::new()]);
    for edit in 0..8 {
        let edited =
            original.replacen("name.is_empty()", &format!("name.is_empty() || name.len() > {}", 1000 + edit), 1);
        ensure!(edited != original, "the template no longer has the line that is edited");
        fs::write(&source, edited)?;
        for (command, times) in [&mut ours, &mut peer].into_iter().zip(&mut times) {
            let time = timing::once(|| succeed(command).map(drop))?;
            // The first builds the dependencies.
            times.extend((edit > 0).then_some(time));
        }
    }
    let [ours, peer] = times.map(timing::median);
    timing::heading(&[
        "after an edit of a new project",
        "`test`, cases and unit tests",
        "a release build with LTO",
        "ratio",
    ]);
    timing::versus("save to result", ours, peer);
    Ok(())
}

pub fn list(setup: &Setup) -> Result<()> {
    let plugin = setup.ours("summarizer")?;
    let manifest = fs::read_to_string(plugin.join("plugin.toml"))?;
    let install = |count: usize| {
        let (home, mut list) = (setup.path(&format!("home-{count}")), setup.cli());
        for name in (0..count).map(|index| format!("plugin-{index}")) {
            let folder = home.join("plugins").join(&name);
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("plugin.toml"), manifest.replacen("summarizer", &name, 1))?;
            fs::copy(plugin.join("summarizer.wasm"), folder.join("plugin.wasm"))?;
        }
        let listed: Vec<Value> =
            serde_json::from_str(&succeed(list.args(["plugin", "list", "--json"]).env("GARRAIA_CONFIG_DIR", &home))?)?;
        ensure!(
            listed.len() == count && listed.iter().all(|plugin| plugin["status"] == "enabled"),
            "not every plugin was listed"
        );
        ensure!(!home.join("plugin-cache").exists(), "listing compiled something");
        Ok(list)
    };
    let (mut many, mut few) = (install(1000)?, install(100)?);
    let [many, few] = timing::in_turns([&mut || succeed(&mut many).map(drop), &mut || succeed(&mut few).map(drop)])?;
    timing::heading(&["command", "1,000 plugins", "100 plugins", "ratio"]);
    timing::versus("`plugin list`", many, few);
    Ok(())
}
