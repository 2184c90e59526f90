//! Where an installed plugin came from, which decides whose its data is.

use std::fmt;

use anyhow::{Context, Result, ensure};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use semver::VersionReq;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::package::signature::PublicKey;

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
    pub format: u32,
    pub origin: Origin,
    /// Pinned by the first signed install.
    pub key: Option<PublicKey>,
    /// What `plugin update` may move to.
    pub requirement: Option<VersionReq>,
    /// False once it is removed and only its data is left.
    pub installed: bool,
}

impl Record {
    pub fn new(origin: Origin, key: Option<PublicKey>) -> Self {
        Self { format: FORMAT, origin, key, requirement: None, installed: true }
    }

    /// A folder that was copied in by hand has no record, and counts as this.
    pub fn local() -> Self {
        Self::new(Origin::Local, None)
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
    pub fn record_path(&self, name: &str) -> std::path::PathBuf {
        self.data_dir(name).join("origin.json")
    }

    pub fn record(&self, name: &str) -> Result<Option<Record>> {
        let path = self.record_path(name);
        if !path.exists() {
            return Ok(None);
        }
        let record: Record = Source::read(&path, 1 << 20)?.parse_json()?;
        ensure!(record.format <= FORMAT, "{} is from a newer release: upgrade cargo-garraia", path.display());
        Ok(Some(record))
    }

    pub(super) fn write_record(&self, name: &str, record: &Record) -> Result<()> {
        let (folder, json) = (self.data_dir(name), serde_json::to_vec_pretty(record)?);
        let written = files::create_private_dir(&folder)
            .and_then(|()| files::write_atomic(&self.record_path(name), &json, Readers::Owner));
        written.with_context(|| format!("cannot write to {}", folder.display()))
    }
}
