//! The crate's own `#[test]`s, run natively by cargo.

use anyhow::{Context, Result};

use super::Crate;
use super::toolchain::Toolchain;

#[derive(Default)]
pub struct UnitTests {
    /// Each test that ran, with its output if it failed.
    pub results: Vec<(String, Option<String>)>,
    pub ignored: usize,
    pub filtered_out: usize,
}

/// A crate without tests is not built natively, which takes time and may not even be possible.
pub fn exist(project: &Crate) -> bool {
    let has_any = |entry: walkdir::DirEntry, marks: &[&str]| {
        std::fs::read_to_string(entry.path()).is_ok_and(|code| marks.iter().any(|mark| code.contains(mark)))
    };
    project.package.targets.iter().any(|target| {
        let sources = walkdir::WalkDir::new(target.src_path.parent().unwrap_or(&target.src_path)).into_iter();
        let sources = sources.filter_entry(|entry| entry.path() != project.target_dir).flatten();
        let mut rust = sources.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"));
        let marks = ["test]", "(test)", "(test,", " test)", "```"];
        // Only a library's doc comments are run.
        let marks = if target.doctest { &marks[..] } else { &marks[..4] };
        target.is_test() || (!target.is_custom_build() && rust.any(|file| has_any(file, marks)))
    })
}

pub fn run(project: &Crate, filters: &[String]) -> Result<UnitTests> {
    let toolchain = Toolchain::at(&project.root)?;
    let mut cargo = toolchain.cargo();
    cargo.args(["test", "--no-fail-fast", "--package", &project.package.id.repr]);
    cargo.env_remove("RUST_TEST_NOCAPTURE");
    if toolchain.config.build.target.is_some() {
        cargo.args(["--target", "host-tuple"]);
    }
    let output = cargo.args(["--", "--format=pretty"]).args(filters).output().context("cargo cannot be started")?;
    let [stdout, stderr] = [output.stdout, output.stderr]
        .map(|bytes| anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string());
    let mut tests = read(&stdout);
    // They did not compile, or a test binary died before its summary.
    let died = stderr.contains("process didn't exit successfully")
        || tests.results.iter().all(|(_, failure)| failure.is_none());
    if !output.status.success() && died {
        tests.results.push(("cargo test".into(), Some(format!("{stdout}{stderr}").trim().into())));
    }
    Ok(tests)
}

/// Reads libtest's text, since its JSON needs a nightly compiler.
fn read(stdout: &str) -> UnitTests {
    let (mut tests, mut listing) = (UnitTests::default(), false);
    for line in stdout.lines() {
        if let Some(summary) = line.strip_prefix("test result: ") {
            let count =
                |label| summary.split("; ").find_map(|part| part.strip_suffix(label)?.parse().ok()).unwrap_or(0);
            tests.ignored += count(" ignored");
            tests.filtered_out += count(" filtered out");
        }
        // A failed test's own output follows the list, and may look like it.
        listing = line.starts_with("running ") || listing && line != "failures:";
        let result = line.strip_prefix("test ").and_then(|line| line.rsplit_once(" ... ")).filter(|_| listing);
        if let Some((name, word @ ("ok" | "FAILED"))) = result {
            let name = name.trim_end_matches(" - should panic");
            tests.results.push((name.into(), (word == "FAILED").then(|| output_of(name, stdout).trim().into())));
        }
    }
    tests
}

fn output_of<'a>(name: &str, stdout: &'a str) -> &'a str {
    stdout.split_once(&format!("---- {name} stdout ----\n")).map_or(stdout, |(_, rest)| {
        ["\n---- ", "\nfailures:"].iter().fold(rest, |rest, end| rest.split(end).next().unwrap_or(rest))
    })
}
