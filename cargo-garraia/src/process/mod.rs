//! GAIA's process plugins: any program that speaks MCP on stdio. They have no sandbox.

mod child;
mod connection;
pub mod groups;
mod supervisor;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use garraia_host::text::Source;
use garraia_host::{Manifest, ToolDescription};
use serde::{Deserialize, Deserializer, Serialize};

pub use supervisor::Supervisor;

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
    /// Notes for people and editors, which GAIA ignores and so do we.
    #[serde(flatten, skip_serializing)]
    pub others: std::collections::BTreeMap<String, serde::de::IgnoredAny>,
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
            let meant = garraia_host::text::nearest(key, ["args", "tools", "subagents"])
                .or((key == "arguments").then_some("args"));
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
            Self { tools: manifest.tools.iter().map(describe).collect(), root: folder.canonicalize()?, manifest };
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
        if command.contains(['/', '\\']) || inside.is_file() { inside } else { command.into() }
    }

    /// Fails where the program cannot be found, without starting it.
    pub fn check_program(&self) -> Result<()> {
        let (program, path) = (self.program(), std::env::var_os("PATH").unwrap_or_default());
        let mut places = std::env::split_paths(&path).map(|folder| folder.join(&program)).chain([program.clone()]);
        let found =
            places.find(|place| place.is_file() || place.with_extension(std::env::consts::EXE_EXTENSION).is_file());
        found
            .map(drop)
            .with_context(|| {
                format!(
                    "`{}` is not on PATH: install it, or correct `command` in plugin.json; arguments go in `args`",
                    program.display()
                )
            })
            .or_exit(Exit::Invalid)
    }
}

/// Go writes an empty list as `null`.
fn list_or_null<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<String>, D::Error> {
    Ok(Option::deserialize(list)?.unwrap_or_default())
}
