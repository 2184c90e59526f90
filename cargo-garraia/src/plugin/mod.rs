//! The one way to find a plugin, give it its environment and call it. Every command is a front on this.

pub mod catalog;
pub mod check;
pub mod consent;
mod messages;
mod resolve;
mod runner;
pub mod shown;
mod stamp;
mod turns;

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use garraia_host::{Bundle, Manifest, ToolDescription};

pub use messages::Audience;
pub use resolve::{Located, Place, Resolved, locate};
pub use runner::{Invocation, Operator, Runner, block_on, setting_value};

use crate::exit::Exit;
use crate::process::{self, ProcessPlugin};
use crate::ui;

pub const MAX_INPUT_BYTES: u64 = 1 << 30;

/// A plugin's files, read and checked.
#[derive(Clone)]
pub enum Definition {
    Wasm(Box<Bundle>),
    Process(Box<ProcessPlugin>),
}

impl Definition {
    /// A folder with both manifests runs in the sandbox.
    pub fn open(folder: &Path) -> Result<Self> {
        if !folder.join(Manifest::FILE).exists() && folder.join(process::MANIFEST).exists() {
            return Self::open_process(folder);
        }
        Ok(Bundle::open(folder)?.into())
    }

    pub fn open_process(folder: &Path) -> Result<Self> {
        Ok(Self::Process(Box::new(ProcessPlugin::open(folder)?)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Wasm(bundle) => &bundle.manifest.plugin.name,
            Self::Process(plugin) => &plugin.manifest.name,
        }
    }

    pub fn version(&self) -> &semver::Version {
        match self {
            Self::Wasm(bundle) => &bundle.manifest.plugin.version,
            Self::Process(plugin) => &plugin.manifest.version,
        }
    }

    pub fn description(&self) -> &str {
        match self {
            Self::Wasm(bundle) => &bundle.manifest.plugin.description,
            Self::Process(plugin) => &plugin.manifest.description,
        }
    }

    pub fn root(&self) -> &Path {
        match self {
            Self::Wasm(bundle) => &bundle.root,
            Self::Process(plugin) => &plugin.root,
        }
    }

    /// Empty for a plain program.
    pub fn tools(&self) -> &[ToolDescription] {
        match self {
            Self::Wasm(bundle) => bundle.tools(),
            Self::Process(plugin) => &plugin.tools,
        }
    }

    fn is_plain_program(&self) -> bool {
        matches!(self, Self::Wasm(bundle) if bundle.tools().is_empty())
    }

    /// A plain program gets the user's bytes as they are; any other plugin gets them as UTF-8.
    pub fn input_from(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        if self.is_plain_program() {
            return Ok(bytes);
        }
        Ok(match garraia_host::text::decode(&bytes)? {
            Cow::Borrowed(text) if text.len() == bytes.len() => bytes,
            text => text.into_owned().into(),
        })
    }

    /// For a command that only a WASM plugin can take.
    pub fn bundle(&self) -> Result<&Bundle> {
        match self {
            Self::Wasm(bundle) => Ok(bundle),
            Self::Process(_) => Err(Exit::Usage
                .because(format_args!("{} is a process plugin, and this works on WASM plugins only", self.name()))),
        }
    }

    pub fn choose_tool(&self, wanted: Option<&str>) -> Result<Option<&ToolDescription>> {
        choose_tool(self.name(), self.tools(), wanted)
    }
}

impl From<Bundle> for Definition {
    fn from(bundle: Bundle) -> Self {
        Self::Wasm(Box::new(bundle))
    }
}

/// The tool that a call means. A plain program has none, and answers to its plugin's name.
pub fn choose_tool<'a>(
    plugin: &str,
    tools: &'a [ToolDescription],
    wanted: Option<&str>,
) -> Result<Option<&'a ToolDescription>> {
    let names = || tools.iter().map(|tool| &*tool.name);
    let problem = match (tools, wanted) {
        ([], None) => return Ok(None),
        ([], Some(name)) if name == plugin => return Ok(None),
        ([only], None) => return Ok(Some(only)),
        ([], Some(name)) => format!("{plugin} has no named tools, so none is `{name}`: leave the tool out"),
        (_, None) => format!("{plugin} has several tools, so name one: {}", ui::list(names())),
        (_, Some(name)) => match tools.iter().find(|tool| tool.name == name) {
            Some(tool) => return Ok(Some(tool)),
            None => {
                format!("{plugin} has no tool `{name}`{}; it has: {}", ui::suggestion(name, names()), ui::list(names()))
            }
        },
    };
    Err(Exit::Usage.because(problem))
}
