//! Where an installed plugin came from, which decides whose its data is.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use semver::VersionReq;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::package::Format;
use crate::package::signature::PublicKey;
use crate::plugin::Definition;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// Any path on this machine.
    Local,
    /// A URL's scheme, host and port.
    Site(String),
    Registry(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub origin: Origin,
    /// Pinned by the first signed install.
    pub key: Option<PublicKey>,
    /// What `plugin update` may move to.
    pub requirement: Option<VersionReq>,
    /// Tells the module that came from there from one that was copied in by hand. Absent for a folder.
    module_blake3: Option<String>,
}

impl Record {
    pub fn of_package(origin: Origin, key: Option<PublicKey>, module: &[u8]) -> Self {
        Self { origin, key, module_blake3: Some(blake3::hash(module).to_string()), ..Self::local() }
    }

    /// A folder that was copied in by hand has no record, and counts as this.
    pub fn local() -> Self {
        Self { format: FORMAT, origin: Origin::Local, key: None, requirement: None, module_blake3: None }
    }

    /// Whether these files are from its publisher. The manifest is the operator's to edit.
    pub fn covers(&self, found: &Definition) -> bool {
        self.is_like(&Self::local())
            || found.bundle().is_ok_and(|bundle| self.module_blake3 == Some(blake3::hash(bundle.wasm()).to_string()))
    }

    pub(super) fn write(&self, path: &Path) -> std::io::Result<()> {
        files::write_atomic(path, &serde_json::to_vec_pretty(self)?, Readers::Owner)
    }

    /// Whether `newer` has the same publisher. A key says more than the place that it was fetched from.
    pub fn is_like(&self, newer: &Self) -> bool {
        if self.key.is_some() { self.key == newer.key } else { self.origin == newer.origin }
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Local => f.write_str("a local path"),
            Origin::Site(place) | Origin::Registry(place) => f.write_str(place),
        }?;
        self.key.as_ref().map_or(Ok(()), |key| write!(f, ", signed by {key}"))
    }
}

impl Store {
    pub fn record_path(&self, name: &str) -> PathBuf {
        self.data_dir(name).join("origin.json")
    }

    pub fn record(&self, name: &str) -> Result<Option<Record>> {
        let path = self.record_path(name);
        if !path.exists() {
            return Ok(None);
        }
        Format::parse_json(&Source::read(&path, 1 << 20)?, FORMAT).map(Some)
    }

    /// The publishers' keys that installs have pinned.
    pub fn pinned_keys(&self) -> impl Iterator<Item = PublicKey> {
        self.list().unwrap_or_default().into_iter().filter_map(|plugin| self.record(&plugin.name).ok()??.key)
    }

    /// Says whose the data of a hand-copied plugin is, before its folder can be gone.
    pub fn claim(&self, name: &str) -> Result<()> {
        if self.record_path(name).exists() { Ok(()) } else { self.write_record(name, &Record::local()) }
    }

    pub(super) fn write_record(&self, name: &str, record: &Record) -> Result<()> {
        let folder = self.data_dir(name);
        files::create_private_dir(&folder)
            .and_then(|()| record.write(&self.record_path(name)))
            .with_context(|| format!("cannot write to {}", folder.display()))
    }
}
