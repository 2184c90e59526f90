//! The user's GarraIA folder.

pub mod config;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use garraia_host::{Host, HostBuilder};

use crate::store::{Kind, Store};

pub const VARIABLE: &str = "GARRAIA_CONFIG_DIR";

#[derive(Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn find() -> Result<Self> {
        if let Some(chosen) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
            return Ok(Self(std::path::absolute(chosen)?));
        }
        let user = std::env::home_dir().with_context(|| format!("this user has no home folder: set {VARIABLE}"))?;
        let standard = user.join(".config").join("garraia");
        Ok(Self(if standard.is_dir() { standard } else { user.join(".garraia") }))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn store(&self, kind: Kind) -> Result<Store> {
        let root = match kind {
            Kind::Garraia => self.0.clone(),
            Kind::Gaia => std::env::home_dir()
                .context("this user has no home folder, where GAIA keeps its plugins")?
                .join(".gaia"),
        };
        Ok(Store::open(self.clone(), root, kind))
    }

    /// GarraIA's first, which wins where both have a plugin of one name.
    pub fn stores(&self) -> Vec<Store> {
        [Kind::Garraia, Kind::Gaia].into_iter().filter_map(|kind| self.store(kind).ok()).collect()
    }
}

/// A host that caches compiled code in the home, if there is one.
pub fn host() -> HostBuilder {
    match Home::find() {
        Ok(home) => Host::builder().cache_dir(home.0.join("plugin-cache")),
        Err(_) => Host::builder(),
    }
}
