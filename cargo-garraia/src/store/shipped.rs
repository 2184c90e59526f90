//! Tells what a process plugin wrote from what it came with. It declares no write folders, so an install
//! lists its files, and whatever later differs from that list is the plugin's own.
//!
//! Each step can be repeated after a kill. A folder with no list is kept whole.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::written;
use crate::package::Format;

const FILE: &str = ".garraia-shipped.json";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;
const FOLDER: &str = "folder";
/// Python fills it with the code of the version that ran.
const BYTECODE: &str = "__pycache__";

#[derive(Default, Serialize, Deserialize)]
struct Shipped {
    format: u32,
    /// Fingerprints, by path.
    files: BTreeMap<String, String>,
}

impl Shipped {
    fn read(folder: &Path) -> Self {
        let source = Source::read(&folder.join(FILE), MAX_BYTES).ok();
        source.and_then(|source| Format::parse_json(&source, FORMAT).ok()).unwrap_or_default()
    }

    /// Whether what is at `inside` under `root` is what was shipped there.
    fn matches(&self, root: &Path, inside: &Path) -> bool {
        self.files.get(&key(inside)).is_some_and(|was| fingerprint(&root.join(inside)).is_ok_and(|is| is == *was))
    }
}

/// Lists a version that has not run yet.
pub fn list(plugin: &Path) -> Result<()> {
    let mut shipped = Shipped { format: FORMAT, ..Shipped::default() };
    for entry in WalkDir::new(plugin).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != FILE) {
        let path = entry?.into_path();
        shipped.files.insert(key(path.strip_prefix(plugin)?), fingerprint(&path)?);
    }
    Ok(files::write_atomic(&plugin.join(FILE), &serde_json::to_vec_pretty(&shipped)?, Readers::Anyone)?)
}

/// Deletes what an old version came with, and tells whether anything is left.
pub fn strip(old: &Path) -> Result<bool> {
    strip_folder(old, Path::new(""), &Shipped::read(old))?;
    Ok(names(old)?.iter().any(|name| name != FILE))
}

fn strip_folder(root: &Path, folder: &Path, shipped: &Shipped) -> io::Result<()> {
    for name in names(&root.join(folder))? {
        let (inside, path) = (folder.join(&name), root.join(folder).join(&name));
        // What cannot be deleted is only kept.
        let _ = match path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            true if name == *BYTECODE => fs::remove_dir_all(path),
            true if shipped.matches(root, &inside) => {
                strip_folder(root, &inside, shipped).and_then(|()| fs::remove_dir(path))
            }
            false if shipped.matches(root, &inside) => fs::remove_file(path),
            _ => Ok(()),
        };
    }
    Ok(())
}

/// Moves what [`strip`] left, with the list, which [`restore`] needs.
pub fn keep(old: &Path, kept: &Path) -> Result<()> {
    fs::create_dir_all(kept)?;
    if old.join(FILE).exists() {
        fs::rename(old.join(FILE), kept.join(FILE))?;
    }
    Ok(names(old)?.iter().try_for_each(|name| written::carry_entry(name, old, kept))?)
}

/// Moves kept files into a new version. Where that has other contents of its own under a name, the kept
/// file goes to `replaced`. Gives the paths of those.
pub fn restore(kept: &Path, plugin: &Path, replaced: &Path) -> Result<Vec<PathBuf>> {
    let (earlier, mut displaced) = (Shipped::read(kept), Vec::new());
    let mut pending: Vec<_> = names(kept)?.into_iter().filter(|name| name != FILE).collect();
    while let Some(inside) = pending.pop() {
        let (ours, theirs) = (kept.join(&inside), plugin.join(&inside));
        if theirs.symlink_metadata().is_err() {
            written::carry_entry(&inside, kept, plugin)?;
            continue;
        }
        let (was, is) = (fingerprint(&ours).ok(), fingerprint(&theirs)?);
        match was {
            Some(was) if was == FOLDER && is == FOLDER => {
                pending.extend(names(&ours)?.into_iter().map(|name| inside.join(name)));
            }
            Some(was) if was == is => {}
            // Only the plugin changed it, as it would a database that it came with. The manifest is never data.
            Some(was)
                if ![&*was, &*is].contains(&FOLDER)
                    && earlier.files.get(&key(&inside)) == Some(&is)
                    && inside != Path::new(crate::process::MANIFEST) =>
            {
                fs::rename(ours, theirs)?
            }
            _ => {
                written::carry_entry(&inside, kept, replaced)?;
                displaced.push(inside);
            }
        }
    }
    displaced.sort();
    Ok(displaced)
}

fn fingerprint(path: &Path) -> io::Result<String> {
    match path.symlink_metadata()?.file_type() {
        kind if kind.is_dir() => Ok(FOLDER.into()),
        kind if kind.is_symlink() => Ok(format!("link:{}", fs::read_link(path)?.display())),
        kind if kind.is_file() => {
            Ok(blake3::Hasher::new().update_reader(fs::File::open(path)?)?.finalize().to_string())
        }
        // Reading a pipe would wait for ever.
        _ => Ok("special".into()),
    }
}

fn key(inside: &Path) -> String {
    inside.iter().map(|name| name.to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn names(folder: &Path) -> io::Result<Vec<PathBuf>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().into())).collect()
}
