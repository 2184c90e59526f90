//! A static registry: `index.json`, and a folder of packages for each plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use garraia_host::files::{self, Readers};
use garraia_host::manifest::Name;
use garraia_host::text::{self, Source};
use semver::Version;
use serde::{Deserialize, Serialize};

use super::Published;
use crate::package::{Format, Listing, PARTIAL, Release};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Index {
    format: u32,
    pub plugins: BTreeMap<Name, Entry>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entry {
    /// The newest version's.
    pub description: String,
    pub versions: BTreeSet<Version>,
}

impl Index {
    pub const FILE: &str = "index.json";
    pub const MAX_BYTES: u64 = 64 << 20;

    pub fn parse(source: &Source) -> Result<Self> {
        Format::parse_json(source, FORMAT)
    }
}

/// The index is written last, so it never lists what is not there. Publishing again completes a cut-off run.
pub fn publish(folder: &Path, release: &Release) -> Result<Published> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    let _lock = crate::store::lock(&folder.join(".lock"))?;
    let (path, Listing { name, version, description, .. }) = (folder.join(Index::FILE), &release.listing);
    let mut index = if path.exists() {
        Index::parse(&Source::read(&path, Index::MAX_BYTES)?)?
    } else {
        Index { format: FORMAT, plugins: BTreeMap::new() }
    };
    if let Some(twin) = index.plugins.keys().find(|other| *other != name && other.eq_ignore_ascii_case(name)) {
        anyhow::bail!(
            "the registry has a plugin `{twin}`, which differs from `{name}` only in letter case: use that name, or another"
        );
    }
    [folder, &folder.join(&**name)].into_iter().for_each(sweep);
    let entry = index.plugins.entry(name.clone()).or_default();
    // Versions that differ only in build metadata are one version.
    let same = entry.versions.iter().find(|other| other.cmp_precedence(version).is_eq()).unwrap_or(version);
    let listing = folder.join(&**name).join(Listing::own_name(name, same));
    let is_new = entry.versions.insert(version.clone());
    if entry.versions.last() == Some(version) {
        entry.description.clone_from(description);
    }
    let json = serde_json::to_string_pretty(&index)? + "\n";
    ensure!(
        !is_new || json.len() as u64 <= Index::MAX_BYTES,
        "{} would be larger than the limit of {}: publish to another registry",
        path.display(),
        text::size(Index::MAX_BYTES)
    );
    let published = if listing.exists() {
        super::compare_with_published(release, &Listing::parse(&Source::read(&listing, Listing::MAX_BYTES)?)?)?
    } else {
        release.write_to(&folder.join(&**name))?;
        Published::Now
    };
    if is_new {
        files::write_atomic(&path, json.as_bytes(), Readers::Anyone)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(published)
}

/// What a killed publish left would be served for ever.
fn sweep(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PARTIAL) {
            let _ = std::fs::remove_dir_all(entry.path()).or_else(|_| std::fs::remove_file(entry.path()));
        }
    }
}
