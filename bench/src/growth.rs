//! Whole commands at one size and at ten times that.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use garraia_host::State;

use crate::inputs::{self, Kind};
use crate::setup::{Setup, succeed};
use crate::timing::{self, show};

const RUNS: usize = 5;

/// A home of its own, and a copy of the summarizer with a `data` folder.
struct Place<'a> {
    setup: &'a Setup,
    root: PathBuf,
}

/// Fills a place to a size, and gives the commands to time there.
type Scene = fn(&Place, usize) -> Result<Vec<&'static str>>;

pub fn measure(setup: &Setup) -> Result<()> {
    let scenes: [(&str, usize, Scene); 5] = [
        ("1 MB of input", 1_000_000, input),
        ("1,000 cases", 1000, cases),
        ("10,000 state keys", 10_000, state),
        ("2 MB of data", 2_000_000, |place, bytes| package(place, 1, bytes)),
        ("1,000 files", 1000, |place, files| package(place, files, 200)),
    ];
    timing::heading(&["command", "with", "time", "with ten times that", "ratio"]);
    for (label, size, scene) in scenes {
        let [usual, tenfold] = [Place::new(setup, label, size)?, Place::new(setup, label, 10 * size)?];
        scene(&tenfold, 10 * size)?;
        for line in scene(&usual, size)? {
            let time = |place: &Place| timing::once(|| succeed(&mut place.command(line)).map(drop));
            let turns =
                (0..RUNS).map(|_| Ok((time(&usual)?, time(&tenfold)?))).collect::<Result<(Vec<_>, Vec<_>)>>()?;
            let [usual, tenfold] = <[_; 2]>::from(turns).map(timing::median);
            let name = line.split(" summarizer").next().unwrap_or(line).split(" dist/").next().unwrap_or(line);
            println!("| `{name}` | {label} | {} | {} | {:.1} × |", show(usual), show(tenfold), tenfold / usual);
        }
    }
    Ok(())
}

impl<'a> Place<'a> {
    fn new(setup: &'a Setup, label: &str, size: usize) -> Result<Self> {
        let (place, built) = (Self { setup, root: setup.path(&format!("{label} {size}")) }, setup.ours("summarizer")?);
        let permissions = "\n[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]\n";
        place.write("summarizer/plugin.toml", fs::read_to_string(built.join("plugin.toml"))? + permissions)?;
        place.write("summarizer/summarizer.wasm", fs::read(built.join("summarizer.wasm"))?)?;
        place.write("summarizer/data/0.txt", "")?;
        Ok(place)
    }

    fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.root.join(name);
        fs::create_dir_all(garraia_host::files::parent(&path))?;
        Ok(fs::write(path, content)?)
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.setup.cli();
        command.args(line.split(' ')).current_dir(&self.root).env("GARRAIA_CONFIG_DIR", self.root.join("home"));
        command
    }
}

fn input(place: &Place, bytes: usize) -> Result<Vec<&'static str>> {
    place.write("input.json", inputs::make(Kind::Prose, bytes))?;
    Ok(vec!["run summarizer --input-file input.json"])
}

fn cases(place: &Place, count: usize) -> Result<Vec<&'static str>> {
    let case = |index| {
        format!(
            "[[case]]\nname = \"{index}\"\ninput = {{ text = \"A{index}. B\", max_sentences = 1 }}\nexpect.output_includes = {{ summary = \"A{index}\" }}\n"
        )
    };
    place.write("summarizer/tests/many.toml", (0..count).map(case).collect::<String>())?;
    let line = "test summarizer";
    anyhow::ensure!(succeed(&mut place.command(line))?.contains(&format!("{count} passed")), "not every case ran");
    Ok(vec![line])
}

fn state(place: &Place, keys: usize) -> Result<Vec<&'static str>> {
    succeed(&mut place.command("plugin install ./summarizer --yes"))?;
    let state = State::at(place.root.join("home/plugin-data/summarizer/state.db"));
    (0..keys).try_for_each(|key| state.set("summarizer", &format!("key-{key}"), &"v".repeat(100).into()))?;
    let line = "plugin state export summarizer";
    anyhow::ensure!(succeed(&mut place.command(line))?.matches("key-").count() == keys, "not every key was exported");
    Ok(vec![line])
}

fn package(place: &Place, files: usize, bytes: usize) -> Result<Vec<&'static str>> {
    for index in 0..files {
        place.write(format!("summarizer/data/{index}.txt"), inputs::make(Kind::Prose, bytes + index % 100))?;
    }
    Ok(vec!["publish summarizer --out-dir dist", "plugin install dist/summarizer-0.1.0.tar.gz --yes"])
}
