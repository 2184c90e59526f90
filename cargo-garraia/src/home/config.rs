//! `plugins.toml`, the operator's config. It can hold secrets, so it is written for its owner alone.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use garraia_host::files::Readers;
use garraia_host::net::Endpoint;
use garraia_host::text::{Source, SourceError};
use serde::{Deserialize, Deserializer};
use toml_edit::{Item, Table, TableLike};
use url::Url;

use super::Home;
use crate::package::Format;
use crate::toml_file;

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(rename = "format")]
    _format: u32,
    pub registries: BTreeMap<String, String>,
    pub messages: Messages,
    pub plugins: BTreeMap<String, PluginConfig>,
    /// Apart, so that a plugin in one home never gets what was set for its namesake in the other.
    pub gaia: BTreeMap<String, ProcessConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Messages {
    #[serde(deserialize_with = "webhook")]
    pub webhook: Option<Url>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PluginConfig {
    pub config: toml::Table,
    pub secrets: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub allow_private: Vec<Endpoint>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProcessConfig {
    pub env: BTreeMap<String, String>,
    pub timeout_secs: Option<garraia_host::manifest::Within<86_400>>,
    pub max_output_bytes: Option<garraia_host::manifest::Within<{ 1 << 30 }>>,
}

impl Home {
    pub fn config_path(&self) -> PathBuf {
        self.0.join("plugins.toml")
    }

    pub fn config(&self) -> Result<Config> {
        parse(&self.config_source()?)
    }

    /// Changes the table at `keys`, and keeps the file's comments and layout.
    pub fn edit_config(&self, keys: &[&str], edit: impl FnOnce(&mut dyn TableLike)) -> Result<()> {
        let _lock = crate::store::lock(&self.0.join("plugins.toml.lock"))?;
        let source = self.config_source()?;
        parse(&source)?;
        let mut document = toml_file::parse(&source)?;
        document.entry("format").or_insert(toml_edit::value(i64::from(FORMAT)));
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for key in keys {
            if !table.contains_key(key) {
                let mut implicit = Table::new();
                implicit.set_implicit(true);
                table.insert(key, Item::Table(implicit));
            }
            table = table
                .get_mut(key)
                .and_then(Item::as_table_like_mut)
                .with_context(|| format!("`{key}` is not a table"))?;
        }
        edit(table);
        let source = toml_file::changed(&source, &document);
        parse(&source)?;
        toml_file::write(&source, Readers::Owner)
    }

    fn config_source(&self) -> Result<Source> {
        let path = self.config_path();
        if !path.exists() {
            return Ok(Source { path, text: String::new() });
        }
        Ok(Source::read(&path, MAX_BYTES)?)
    }
}

fn parse(source: &Source) -> Result<Config> {
    // The line at fault may hold a secret, so the error gives its place but not its text.
    let discreet = |error: SourceError| anyhow::anyhow!(error.without_quotes());
    source.parse_toml::<Format>().map_err(discreet)?.check(FORMAT, source)?;
    source.parse_toml().map_err(discreet)
}

/// `Url`'s own error would quote it, and a webhook's URL is a credential.
fn webhook<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Url>, D::Error> {
    let url = Url::parse(&String::deserialize(value)?).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    url.map(Some).ok_or_else(|| serde::de::Error::custom("`webhook` is not a URL: start it with https://"))
}
