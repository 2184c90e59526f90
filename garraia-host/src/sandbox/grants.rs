//! A plugin together with its environment: what every call of it starts from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::capability::secrets::Secrets;
use crate::net::AddressGuard;
use crate::plugin::Compiled;
use crate::wasi::DiskUsage;
use crate::{Environment, Manifest};

/// Aligned so that its `Arc`'s count, which every call writes, shares no cache line with what calls read.
#[repr(align(128))]
pub struct Grants {
    pub plugin: Arc<Compiled>,
    pub environment: Environment,
    pub read_root: PathBuf,
    /// `NAME=value` for each declared variable that is set.
    pub variables: Vec<String>,
    pub secrets: Secrets,
    pub guard: AddressGuard,
    pub disk: DiskUsage,
}

impl Grants {
    pub fn new(plugin: Arc<Compiled>, environment: Environment) -> Self {
        let declared = plugin.manifest.permissions.env_vars.iter();
        Self {
            read_root: plugin.root.clone(),
            variables: declared
                .filter_map(|name| Some(format!("{name}={}", environment.variables.get(&**name)?)))
                .collect(),
            secrets: Secrets::new(&plugin.manifest, &environment.secrets),
            guard: AddressGuard::new(environment.allow_private.clone()),
            disk: DiskUsage::default(),
            plugin,
            environment,
        }
    }

    pub fn manifest(&self) -> &Manifest {
        &self.plugin.manifest
    }

    pub fn write_root(&self) -> &Path {
        self.environment.write_root.as_deref().unwrap_or(&self.read_root)
    }
}
