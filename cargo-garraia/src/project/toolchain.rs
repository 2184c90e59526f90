//! The compiler that cargo will use, and its WASI target.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::ui;

pub const TARGET: &str = "wasm32-wasip1";

pub struct Toolchain {
    pub config: cargo_config2::Config,
    folder: PathBuf,
}

impl Toolchain {
    /// As it is in `folder`, whose config files and rustup override count.
    pub fn at(folder: &Path) -> Result<Self> {
        Ok(Self {
            config: cargo_config2::Config::load_with_cwd(folder).context("cannot read cargo's config")?,
            folder: folder.into(),
        })
    }

    pub fn cargo(&self) -> Command {
        let mut cargo = Command::new(self.config.cargo());
        // Under `mcp`, stdin is the protocol's.
        cargo.current_dir(&self.folder).stdin(Stdio::null());
        cargo
    }

    pub fn ask_rustc(&self, arguments: &[&str]) -> Result<String> {
        let output = Command::from(self.config.rustc()).current_dir(&self.folder).args(arguments).output();
        let output = output.context("rustc cannot be started: install Rust from https://rustup.rs")?;
        ensure!(output.status.success(), "rustc failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).trim().into())
    }

    pub fn sysroot(&self) -> Result<PathBuf> {
        self.ask_rustc(&["--print", "sysroot"]).map(PathBuf::from)
    }

    pub fn has_target(sysroot: &Path) -> bool {
        sysroot.join("lib/rustlib").join(TARGET).join("lib").read_dir().is_ok_and(|mut files| files.next().is_some())
    }

    /// Adds the target through rustup if it is missing, and tells whether it was.
    pub fn ensure_target(&self) -> Result<bool> {
        let sysroot = self.sysroot()?;
        if Self::has_target(&sysroot) {
            return Ok(false);
        }
        ui::status("Adding", format_args!("the {TARGET} target, with `rustup target add {TARGET}`"));
        let added = Command::new("rustup")
            .args(["target", "add", TARGET])
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .status();
        let advice = match added {
            _ if Self::has_target(&sysroot) => return Ok(true),
            Err(_) => {
                "there is no rustup to add it: install your package manager's WASI standard library for Rust, or use https://rustup.rs"
            }
            Ok(status) if status.success() => {
                "rustup added it to another toolchain: put rustup's rustc first on PATH, and unset RUSTC"
            }
            Ok(_) => "rustup could not add it: see its message above",
        };
        bail!("the compiler in {} lacks the {TARGET} target, and {advice}", sysroot.display())
    }
}
