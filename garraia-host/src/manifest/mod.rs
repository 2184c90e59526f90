//! `plugin.toml`: who a plugin is, what it may do and how much of it.

mod folder;
mod host_pattern;
mod limits;
mod name;
mod rules;
mod secret;

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize};

pub use folder::{Access, Folder};
pub use host_pattern::HostPattern;
pub use limits::{Limits, Within};
pub use name::{Name, VariableName};
pub use secret::{Placement, Secret};

use crate::text::{Source, SourceError};

/// A checked `plugin.toml`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Manifest {
    /// `[plugin]`
    pub plugin: Identity,
    /// `[permissions]`
    #[serde(default)]
    pub permissions: Permissions,
    /// `[limits]`
    #[serde(default)]
    pub limits: Limits,
    /// `[config]`
    #[serde(default)]
    pub config: BTreeMap<String, Setting>,
    /// `[secrets]`
    #[serde(default)]
    pub secrets: BTreeMap<VariableName, Secret>,
}

/// Who a plugin is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity {
    /// Also the name of its folder and module.
    pub name: Name,
    /// As Semantic Versioning has it.
    #[serde(deserialize_with = "version")]
    pub version: semver::Version,
    /// What it does.
    pub description: String,
    /// Who publishes it.
    pub author: Option<String>,
}

/// What a plugin may reach. By default, nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Permissions {
    /// Set exactly when a folder is declared.
    pub filesystem: bool,
    /// Folders that it may read.
    pub filesystem_read_paths: Vec<Folder>,
    /// Folders that it may read and write.
    pub filesystem_write_paths: Vec<Folder>,
    /// Hosts that it may send requests to.
    pub network: Vec<HostPattern>,
    /// Variables that it may read.
    pub env_vars: Vec<VariableName>,
}

/// A setting that the plugin reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { description = "…", default = "red" }"#)]
#[non_exhaustive]
pub struct Setting {
    /// For the operator.
    #[serde(default)]
    pub description: String,
    /// Its value where the operator gives none.
    #[serde(default, deserialize_with = "default_value")]
    pub default: Option<serde_json::Value>,
}

impl Manifest {
    /// The file's name in a plugin's folder.
    pub const FILE: &str = "plugin.toml";
    /// The largest file that is read.
    pub const MAX_BYTES: u64 = 1 << 20;

    /// Reads and checks a file.
    pub fn read(path: &Path) -> Result<Self, SourceError> {
        Self::parse(&Source::read(path, Self::MAX_BYTES)?)
    }

    /// Checks a text.
    pub fn parse(source: &Source) -> Result<Self, SourceError> {
        let manifest = source.parse_toml()?;
        rules::check(&manifest, source)?;
        Ok(manifest)
    }

    /// For a module that has no manifest: no permissions, and the default limits.
    pub fn bare(name: Name) -> Self {
        Self {
            plugin: Identity { name, version: semver::Version::new(0, 0, 0), description: String::new(), author: None },
            permissions: Permissions::default(),
            limits: Limits::default(),
            config: BTreeMap::new(),
            secrets: BTreeMap::new(),
        }
    }
}

impl Permissions {
    /// Every declared folder, in the order in which a stock host numbers them `mnt0`, `mnt1`…
    pub fn folders(&self) -> BTreeMap<&Folder, Access> {
        let read = self.filesystem_read_paths.iter().map(|folder| (folder, Access::Read));
        read.chain(self.filesystem_write_paths.iter().map(|folder| (folder, Access::Write))).collect()
    }
}

/// A TOML value as JSON. A date becomes its text.
pub fn toml_to_json(value: toml::Value) -> serde_json::Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(moment) => moment.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(toml_to_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, toml_to_json(value))).collect(),
    }
}

fn default_value<'de, D: Deserializer<'de>>(value: D) -> Result<Option<serde_json::Value>, D::Error> {
    toml::Value::deserialize(value).map(toml_to_json).map(Some)
}

fn version<'de, D: Deserializer<'de>>(value: D) -> Result<semver::Version, D::Error> {
    let text = String::deserialize(value)?;
    text.parse().map_err(|_| {
        serde::de::Error::custom(format!(r#""{text}" is not a version: write three numbers, such as "1.0.0""#))
    })
}

/// Gives a checked string its conversions, from its `FromStr` and `Display`.
macro_rules! string_conversions {
    ($($type:ty),*) => {$(
        impl TryFrom<String> for $type {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    )*};
}
string_conversions!(Name, VariableName, Folder, HostPattern, crate::net::Endpoint);
