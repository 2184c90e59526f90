//! Runs cargo for the WASI target, and takes the module's path from its messages.

use std::io::{BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message};

use super::toolchain::{TARGET, Toolchain};
use super::{Crate, Profile, culprits, sdk_copy};
use crate::exit::Exit;
use crate::ui;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The module to use, with the code that describes its tools if the profile is the quick one.
    Module,
    /// A module whose only job is to print its schemas. Its warnings have been shown already.
    Description,
}

pub struct Compiler<'a> {
    project: &'a Crate,
    profile: &'a Profile,
    pub toolchain: Toolchain,
    rustflags: Option<String>,
}

pub struct Compiled {
    pub path: PathBuf,
    pub has_debug_info: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(project: &'a Crate, profile: &'a Profile) -> Result<Self> {
        let toolchain = Toolchain::at(&project.root)?;
        let rustflags = (*profile != Profile::Quick).then(|| shipping_flags(project, &toolchain)).transpose()?;
        Ok(Self { project, profile, toolchain, rustflags })
    }

    pub fn compile(&self, purpose: Purpose) -> Result<Compiled> {
        let mut cargo =
            self.command(purpose)?.spawn().context("cargo cannot be started: install Rust from https://rustup.rs")?;
        let (messages, progress) = cargo.stdout.take().zip(cargo.stderr.take()).context("cargo has no output")?;
        let (artifact, complaints) = std::thread::scope(|scope| {
            let complaints = scope.spawn(|| relay_progress(BufReader::new(progress), purpose));
            (self.read_messages(BufReader::new(messages), purpose), complaints.join().unwrap_or_default())
        });
        if !cargo.wait()?.success() {
            if self.toolchain.ensure_target()? {
                return self.compile(purpose);
            }
            let advice = culprits::explain_failure(self.project, &complaints)
                .map(|advice| format!(": {advice}"))
                .unwrap_or_default();
            return Err(Exit::Build.because(format_args!("the build failed{advice}{}", sdk_copy::hint(&complaints))));
        }
        let artifact = artifact?.context("cargo built no module")?;
        let path = artifact
            .filenames
            .into_iter()
            .find(|file| file.extension() == Some("wasm"))
            .context("cargo built no .wasm file")?;
        Ok(Compiled {
            path: path.into(),
            has_debug_info: artifact.profile.debuginfo != cargo_metadata::ArtifactDebuginfo::None,
        })
    }

    fn command(&self, purpose: Purpose) -> Result<Command> {
        let (project, mut cargo) = (self.project, self.toolchain.cargo());
        cargo.args(["rustc", "--target", TARGET, "--message-format=json-diagnostic-rendered-ansi"]);
        cargo.args(self.profile.cargo_arguments(&project.workspace_root, &project.root));
        cargo.arg("--package").arg(&project.package.id.repr);
        match project.entry_target()? {
            program if program.is_bin() => cargo.args(["--bin", &program.name]),
            // As a library, the guide's `fn main` would be dropped as unused.
            _ => cargo.args(["--lib", "--crate-type", "bin"]),
        };
        if let Some(sdk) = project.sdk().filter(|_| purpose == Purpose::Description || *self.profile == Profile::Quick)
        {
            cargo.arg(format!("--features={}/describe", sdk.rename.as_ref().unwrap_or(&sdk.name)));
        }
        if std::io::stderr().is_terminal() && std::env::var_os("CARGO_TERM_COLOR").is_none() {
            cargo.arg("--color=always");
        }
        let folders: Vec<_> = project.manifest.permissions.folders().into_keys().map(ToString::to_string).collect();
        cargo.env(garraia::wire::FOLDERS_VARIABLE, folders.join("\n"));
        cargo.envs(self.rustflags.iter().map(|flags| ("CARGO_ENCODED_RUSTFLAGS", flags)));
        if self.rustflags.is_some() {
            // For this crate alone, so that projects which share a target folder share their dependencies too.
            cargo.arg("--").args(remap_flags(vec![
                (project.workspace_root.clone(), ".".into()),
                (project.target_dir.clone(), "/target".into()),
            ]));
        }
        cargo.stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(cargo)
    }

    fn read_messages(&self, messages: impl BufRead, purpose: Purpose) -> Result<Option<Artifact>> {
        let mut module = None;
        for message in Message::parse_stream(messages) {
            match message? {
                Message::CompilerArtifact(artifact)
                    if artifact.package_id == self.project.package.id
                        && artifact.filenames.iter().any(|file| file.extension() == Some("wasm")) =>
                {
                    module = Some(artifact);
                }
                // These crates fail with pages of errors that the author can do nothing about.
                Message::CompilerMessage(message)
                    if message.package_id != self.project.package.id && culprits::is_known(&message.target.name) => {}
                Message::CompilerMessage(message)
                    if purpose == Purpose::Module || message.message.level == DiagnosticLevel::Error =>
                {
                    ui::styled_aside(message.message.rendered.unwrap_or_default());
                }
                _ => {}
            }
        }
        Ok(module)
    }
}

/// Passes cargo's stderr on, less its closing line, so that a build with nothing to do is silent.
fn relay_progress(progress: impl BufRead, purpose: Purpose) -> String {
    let (mut all, mut failing, mut explained) = (String::new(), false, false);
    for line in progress.split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        let plain = anstream::adapter::strip_str(&line).to_string();
        failing |= plain.starts_with("error");
        // Such a crate's build script goes on for a page, with advice that cannot work for WASI.
        explained |= culprits::failed_crate(&plain).is_some_and(culprits::is_known);
        if !explained && (failing || purpose == Purpose::Module && !plain.trim_start().starts_with("Finished ")) {
            ui::styled_aside(format_args!("{line}\n"));
        }
        all += &(plain + "\n");
    }
    all
}

/// The user's flags, then ours, which keep the builder's paths out of the module.
fn shipping_flags(project: &Crate, toolchain: &Toolchain) -> Result<String> {
    let mut flags = toolchain.config.rustflags(TARGET)?.unwrap_or_default();
    let mut remaps = vec![(project.target_dir.clone(), "/target".to_owned())];
    remaps.extend(toolchain.config.cargo_home().map(|home| (home.into(), "/cargo".into())));
    // With rust-src installed, the compiler names the standard library's files by their local paths.
    let library = toolchain.sysroot()?.join(Path::new("lib/rustlib/src/rust"));
    if library.exists() {
        let version = toolchain.ask_rustc(&["-vV"])?;
        let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or("unknown");
        remaps.push((library, format!("/rustc/{commit}")));
    }
    remap_flags(remaps).for_each(|flag| flags.push(flag));
    Ok(flags.encode()?)
}

/// The last match wins, so the innermost folder goes last.
fn remap_flags(mut remaps: Vec<(PathBuf, String)>) -> impl Iterator<Item = String> {
    remaps.sort_by_key(|(from, _)| from.as_os_str().len());
    remaps.into_iter().map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()))
}
