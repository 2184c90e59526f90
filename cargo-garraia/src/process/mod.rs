//! GAIA's process plugins: any program that speaks MCP on stdio. They have no sandbox.

mod child;
mod connection;
pub mod groups;
mod limits;
mod supervisor;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use garraia_host::manifest::Within;
use garraia_host::text::{Source, nearest};
use garraia_host::{Manifest, ToolDescription};
use serde::{Deserialize, Deserializer, Serialize};

pub use limits::ProcessLimits;
pub use supervisor::{Offer, Supervisor};

use crate::exit::{Exit, OrExit};

pub const MANIFEST: &str = "plugin.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct ProcessManifest {
    pub name: String,
    pub version: semver::Version,
    pub description: String,
    pub command: String,
    #[serde(default, deserialize_with = "list_or_null")]
    pub args: Vec<String>,
    #[serde(default, deserialize_with = "list_or_null")]
    pub tools: Vec<String>,
    #[serde(default, deserialize_with = "list_or_null")]
    pub subagents: Vec<String>,
    /// This and the next are ours; GAIA ignores them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<Within<86_400>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_bytes: Option<Within<{ 1 << 30 }>>,
    /// Notes for people and editors, which GAIA ignores and so do we.
    #[serde(flatten, skip_serializing)]
    pub others: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
}

impl ProcessManifest {
    /// The list that an unknown key was meant to be. Keys such as `tags` and `author` are let be.
    fn meant_by(&self, key: &str) -> Option<&'static str> {
        let key = key.to_lowercase();
        let lists = [("args", &self.args), ("tools", &self.tools), ("subagents", &self.subagents)];
        let empty = lists.into_iter().filter(|(_, list)| list.is_empty()).map(|(name, _)| name);
        let alike = empty.filter(|name| key.starts_with(&name[..1]) || name.ends_with(&key));
        nearest(if key == "arguments" { "args" } else { &key }, alike)
    }
}

#[derive(Clone)]
pub struct ProcessPlugin {
    pub manifest: ProcessManifest,
    pub root: PathBuf,
    /// Names alone: the rest is known only to the running program.
    pub tools: Vec<ToolDescription>,
}

impl ProcessPlugin {
    pub fn open(folder: &Path) -> Result<Self> {
        Self::read(folder).or_exit(Exit::Invalid)
    }

    fn read(folder: &Path) -> Result<Self> {
        let source = Source::read(&folder.join(MANIFEST), Manifest::MAX_BYTES)?;
        let manifest: ProcessManifest = source.parse_json()?;
        let (name, path) = (&manifest.name, source.path.display());
        // GAIA ignores any other key, but a slip in one of its own must not pass for a default.
        for key in manifest.others.keys() {
            let meant = manifest.meant_by(key);
            ensure!(meant.is_none(), "{path}: unknown key `{key}`: did you mean `{}`?", meant.unwrap_or_default());
        }
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.len() <= 64
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        ensure!(
            is_plain,
            "{path}: {name:?} is not a plugin name: use up to 64 ASCII letters, digits, hyphens, underscores and dots"
        );
        ensure!(!manifest.command.trim().is_empty(), "{path}: `command` is empty: name the program to run");
        let mut tools = manifest.tools.clone();
        tools.sort();
        ensure!(
            !tools.iter().any(String::is_empty) && tools.windows(2).all(|pair| pair[0] != pair[1]),
            "{path}: a name in `tools` is empty or is there twice"
        );
        let describe = |name: &String| ToolDescription {
            name: name.clone(),
            description: String::new(),
            input_schema: None,
            output_schema: None,
        };
        let plugin =
            Self { tools: manifest.tools.iter().map(describe).collect(), root: dunce::canonicalize(folder)?, manifest };
        ensure!(
            plugin.program().is_absolute().then(|| plugin.program().is_file()) != Some(false),
            "{path}: `command` is {:?}, but there is no such file; arguments go in `args`",
            plugin.manifest.command
        );
        Ok(plugin)
    }

    /// A path is taken from the plugin's folder. A bare name is a file there, else a program on PATH.
    fn program(&self) -> PathBuf {
        let (command, inside) = (&self.manifest.command, self.root.join(&self.manifest.command));
        match spellings(inside.clone()).find(|file| file.is_file()) {
            Some(file) => file,
            None if command.contains(['/', '\\']) => inside,
            // Windows itself looks only for an .exe, and `npx` is a .cmd.
            None if cfg!(windows) => on_path(command.as_ref()).next().unwrap_or_else(|| command.into()),
            None => command.into(),
        }
    }

    /// Fails where the program cannot be found or run, without starting it.
    pub fn check_program(&self) -> Result<()> {
        let (command, files) = (&self.manifest.command, Vec::from_iter(on_path(&self.program())));
        let problem = match &*files {
            [] => "is not on PATH: install it, or correct `command` in plugin.json; arguments go in `args`",
            files if !files.iter().any(|file| is_executable(file)) => {
                "cannot be run: make it executable with `chmod +x`"
            }
            _ => return Ok(()),
        };
        Err(Exit::Invalid.because(format_args!("`{command}` {problem}")))
    }
}

/// The files that a program's name may mean, in the order that they are tried.
fn on_path(program: &Path) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    folders.into_iter().flat_map(move |folder| spellings(folder.join(program))).filter(|file| file.is_file())
}

/// The bare name comes last, since on Windows that is often a script for another shell.
fn spellings(program: PathBuf) -> impl Iterator<Item = PathBuf> {
    let endings: &[_] = if cfg!(windows) { &["exe", "cmd", "bat", ""] } else { &[""] };
    endings.iter().map(move |ending| program.with_added_extension(ending))
}

#[cfg(unix)]
fn is_executable(file: &Path) -> bool {
    rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok()
}

#[cfg(not(unix))]
fn is_executable(_: &Path) -> bool {
    true
}

/// Go writes an empty list as `null`.
fn list_or_null<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(list)?.unwrap_or_default())
}
