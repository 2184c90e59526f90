//! `NAME-VERSION.json`: what GarraIA's install endpoint reads, and where the package is.

use anyhow::{Context, Result, ensure};
use garraia_host::manifest::Name;
use garraia_host::text::Source;
use garraia_host::{Bundle, Manifest, ToolDescription};
use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Format;
use crate::exit::{Exit, OrExit};

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    #[serde(default)]
    format: u32,
    pub name: Name,
    pub version: Version,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    author: Option<String>,
    #[serde(default)]
    tools_provided: Vec<String>,
    #[serde(default)]
    config_schema: Value,
    /// The package's URL, relative to this file's.
    pub package: String,
    pub sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

impl Listing {
    /// The most that a stock host reads.
    pub const MAX_BYTES: u64 = 64 << 10;

    pub fn new(bundle: &Bundle, archive: &[u8]) -> Self {
        let plugin = &bundle.manifest.plugin;
        Self {
            format: FORMAT,
            name: plugin.name.clone(),
            version: plugin.version.clone(),
            description: plugin.description.clone(),
            author: Some(plugin.author.clone().unwrap_or_default()),
            tools_provided: tools_provided(&plugin.name, bundle.tools()),
            config_schema: config_schema(&bundle.manifest),
            package: format!("{}-{}.tar.gz", plugin.name, plugin.version),
            sha256: super::sha256(archive),
            signature: None,
        }
    }

    pub fn parse(source: &Source) -> Result<Self> {
        Format::parse_json(source, FORMAT)
            .with_context(|| format!("{} cannot be read as a plugin's NAME-VERSION.json", source.path.display()))
            .or_exit(Exit::Invalid)
    }

    pub fn to_json(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(self)? + "\n";
        ensure!(
            json.len() as u64 <= Self::MAX_BYTES,
            "the listing is past the 64 KiB that hosts read: shorten the descriptions in plugin.toml"
        );
        Ok(json)
    }

    /// Made from checked parts, since `package` is a stranger's text.
    pub fn file_name(&self) -> String {
        format!("{}-{}.tar.gz", self.name, self.version)
    }

    pub fn own_name(name: &Name, version: &Version) -> String {
        format!("{name}-{version}.json")
    }
}

/// A plain program is one tool, with its plugin's name.
pub fn tools_provided(plugin: &str, tools: &[ToolDescription]) -> Vec<String> {
    if tools.is_empty() { vec![plugin.into()] } else { tools.iter().map(|tool| tool.name.clone()).collect() }
}

pub fn config_schema(manifest: &Manifest) -> Value {
    let settings = manifest.config.iter().map(|(key, setting)| {
        let mut schema = json!({ "description": setting.description });
        if let Some(default) = &setting.default {
            schema["default"] = default.clone();
        }
        (key, schema)
    });
    json!({ "type": "object", "properties": settings.collect::<Value>() })
}
