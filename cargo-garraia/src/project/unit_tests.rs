//! The crate's own `#[test]`s, run natively by cargo.

use anyhow::{Context, Result};

use super::Crate;
use super::toolchain::Toolchain;

pub struct UnitTests {
    pub passed: bool,
    /// Each test that ran, and whether it passed. None ran if the tests did not compile.
    pub results: Vec<(String, bool)>,
    pub stdout: String,
    pub stderr: String,
}

/// A crate without tests is not built natively, which takes time and may not even be possible.
pub fn exist(project: &Crate) -> bool {
    let has_tests = |entry: walkdir::DirEntry| {
        std::fs::read_to_string(entry.path())
            .is_ok_and(|code| ["test]", "test)", "test,", "```"].iter().any(|mark| code.contains(mark)))
    };
    project.package.targets.iter().any(|target| {
        let sources = walkdir::WalkDir::new(target.src_path.parent().unwrap_or(&target.src_path)).into_iter();
        let sources = sources.filter_entry(|entry| entry.path() != project.target_dir).flatten();
        let mut rust = sources.filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"));
        target.is_test() || (!target.is_custom_build() && rust.any(has_tests))
    })
}

pub fn run(project: &Crate, filters: &[String]) -> Result<UnitTests> {
    let toolchain = Toolchain::at(&project.root)?;
    let mut cargo = toolchain.cargo();
    cargo.args(["test", "--no-fail-fast", "--package", &project.package.id.repr]);
    if toolchain.config.build.target.is_some() {
        cargo.args(["--target", "host-tuple"]);
    }
    let output = cargo.args(["--", "--format=pretty"]).args(filters).output().context("cargo cannot be started")?;
    let [stdout, stderr] = [output.stdout, output.stderr]
        .map(|bytes| anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string());
    let results = stdout.lines().filter_map(|line| match line.strip_prefix("test ")?.rsplit_once(" ... ")? {
        (name, "ok") => Some((name.into(), true)),
        (name, "FAILED") => Some((name.into(), false)),
        _ => None,
    });
    Ok(UnitTests { passed: output.status.success(), results: results.collect(), stdout, stderr })
}
