//! Builds the tool and the plugins.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// It has no WASI to set up, which is Extism's quickest way.
const EXTISM_TARGET: &str = "wasm32-unknown-unknown";

pub struct Setup {
    pub repository: PathBuf,
    pub scratch: TempDir,
}

impl Setup {
    pub fn new() -> Result<Self> {
        let repository = Path::new(env!("CARGO_MANIFEST_DIR"))
            .parent()
            .context("the benchmark is outside the repository")?
            .to_owned();
        succeed(
            Command::new("cargo")
                .args(["build", "--release", "--locked", "--quiet", "--target-dir", "target"])
                .current_dir(&repository),
        )?;
        Ok(Self { repository, scratch: tempfile::tempdir()? })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    pub fn cli(&self) -> Command {
        let mut cli = Command::new(self.repository.join("target/release/cargo-garraia"));
        cli.env("GARRAIA_CONFIG_DIR", self.path("home"))
            .env("CARGO_TARGET_DIR", self.guest_target())
            .stdin(Stdio::null());
        cli
    }

    /// The plugin's folder, as `cargo garraia build` makes it.
    pub fn ours(&self, name: &str) -> Result<PathBuf> {
        self.build(&format!("bench/guests/ours/{name}"))
    }

    pub fn build(&self, project: &str) -> Result<PathBuf> {
        let folder = self.path(project);
        if !folder.exists() {
            succeed(self.cli().arg("build").arg(self.repository.join(project)).arg("--out-dir").arg(&folder))?;
        }
        Ok(folder)
    }

    /// The module optimised for speed, and for size.
    pub fn extism(&self, name: &str) -> Result<[PathBuf; 2]> {
        // Without rustup the target may be there all the same, and cargo says so if it is not.
        let _ = Command::new("rustup").args(["target", "add", EXTISM_TARGET]).output();
        let build = |profile: &str| {
            let mut cargo = Command::new("cargo");
            cargo.args([
                "build",
                "--locked",
                "--package=extism-guests",
                "--example",
                name,
                "--profile",
                profile,
                "--target",
                EXTISM_TARGET,
            ]);
            succeed(
                cargo.current_dir(self.repository.join("bench/guests")).env("CARGO_TARGET_DIR", self.guest_target()),
            )?;
            anyhow::Ok(self.guest_target().join(format!("{EXTISM_TARGET}/{profile}/examples/{name}.wasm")))
        };
        Ok([build("fast")?, build("small")?])
    }

    fn guest_target(&self) -> PathBuf {
        self.repository.join("bench/target/guests")
    }
}

/// Gives its stdout.
pub fn succeed(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    Ok(stdout)
}

/// A figure of a process in MiB, such as `VmRSS`. Linux only.
pub fn memory_of(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line =
        status.lines().find_map(|line| line.strip_prefix(field)).context("the system does not give this figure")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? / 1024.0)
}

/// A child that does not outlive the benchmark.
pub struct Running(pub std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}
