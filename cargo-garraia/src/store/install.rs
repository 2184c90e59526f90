//! Installing: what it would mean, and then doing it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use semver::Version;

use super::source::Candidate;
use super::{Record, Store, moves, shipped, written};
use crate::package::Contents;
use crate::plugin::{Definition, consent};

/// What the operator must agree to.
#[derive(PartialEq)]
pub struct Plan {
    /// The version that it replaces.
    pub replaces: Option<Version>,
    /// Whether it follows one from the same publisher, so that `grants` has only what widened.
    pub is_upgrade: bool,
    pub grants: Vec<String>,
    /// Set if it would get the data of a plugin from another origin, which this names.
    pub inherits_from: Option<String>,
}

impl Store {
    pub fn plan(&self, candidate: &Candidate) -> Result<Plan> {
        let name = candidate.definition.name();
        ensure!(super::is_folder_name(name), "this system cannot have a folder called `{name}`: rename the plugin");
        if let Some(twin) =
            self.list()?.iter().find(|other| other.name != name && other.name.eq_ignore_ascii_case(name))
        {
            bail!("`{}` is installed, which differs from `{name}` only in letter case: remove it first", twin.name);
        }
        let (installed, recorded) = (self.find(name), self.record(name)?);
        let earlier = recorded.or_else(|| (installed.is_some() || self.data_dir(name).exists()).then(Record::local));
        let stranger = earlier.filter(|earlier| !earlier.is_like(&candidate.record));
        if let Some(pinned) = stranger.as_ref().filter(|_| installed.is_some()).and_then(|earlier| earlier.key.as_ref())
        {
            let signer = candidate
                .record
                .key
                .as_ref()
                .map_or("is unsigned".into(), |key| format!("is signed by another key, {key}"));
            return Err(crate::exit::Exit::Invalid.because(format_args!(
                "{name} is pinned to the publisher's key {pinned}, but this version {signer}. If you trust the change, run `cargo garraia plugin remove {name}` first"
            )));
        }
        let previous = installed.as_ref().and_then(|installed| installed.read().ok());
        let is_own = stranger.is_none() && installed.is_some_and(|installed| installed.owns_its_data());
        let predecessor = previous.as_ref().filter(|_| is_own);
        Ok(Plan {
            replaces: previous.as_ref().map(|previous| previous.version().clone()),
            is_upgrade: predecessor.is_some(),
            grants: candidate
                .definition
                .bundle()
                .map(|bundle| consent::grants(bundle, predecessor.and_then(|previous| previous.bundle().ok())))
                .unwrap_or_default(),
            inherits_from: if self.has_data(name)? { stranger.map(|earlier| earlier.to_string()) } else { None },
        })
    }

    /// Carries out a plan that the operator agreed to.
    pub fn install(&self, candidate: &Candidate, agreed: &Plan) -> Result<()> {
        let (name, scratch) = (candidate.definition.name(), self.scratch()?);
        let whole = scratch.folder.path().join("new");
        match &candidate.definition {
            Definition::Wasm(bundle) => Contents::of(bundle)?.write_to(&whole)?,
            Definition::Process(plugin) => {
                copy_folder(&plugin.root, &whole).with_context(|| format!("cannot copy {}", plugin.root.display()))?;
                // Installed over itself, it comes with what it wrote, and its list still says which that is.
                let in_use = self.find(name).map(|installed| installed.folder()).filter(|folder| !folder.is_symlink());
                if in_use.and_then(|folder| dunce::canonicalize(folder).ok()).as_ref() != Some(&plugin.root) {
                    shipped::list(&whole).with_context(|| format!("cannot write to {}", whole.display()))?;
                }
            }
        }
        // On disk before the rename, or a power cut could leave empty files in place.
        flush(&whole)?;
        self.change(|| {
            ensure!(self.plan(candidate)? == *agreed, "another command changed {name} meanwhile: try again");
            self.put_in_place(&whole, name, &candidate.record)
                .with_context(|| format!("cannot install {name} in {}", self.root.display()))
        })
    }
}

/// Many at once, since each waits for the disk, and the system writes those that wait together.
fn flush(folder: &Path) -> Result<()> {
    let files: Vec<_> =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()).collect();
    let one = |file: &walkdir::DirEntry| {
        // Windows flushes only a file that is open for writing, which a read-only one cannot be.
        if cfg!(windows) && file.metadata()?.permissions().readonly() {
            return Ok(());
        }
        let opened = fs::File::options().read(true).write(cfg!(windows)).open(file.path());
        opened.and_then(|file| file.sync_data()).with_context(|| format!("cannot write {}", file.path().display()))
    };
    let threads = rayon::ThreadPoolBuilder::new().num_threads(files.len().div_ceil(8).clamp(1, 32));
    threads.build()?.install(|| files.par_iter().try_for_each(one))
}

/// Keeps modes and links, which a script or a virtual environment depends on.
fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    let skipped: Vec<_> = written::declared(from)
        .into_iter()
        .chain([".git", moves::CARRIED_RECORD].map(Into::into))
        .map(|folder| from.join(folder))
        .collect();
    ensure!(
        !dunce::canonicalize(garraia_host::files::parent(to))?.starts_with(from),
        "it holds the folder that it would be installed in"
    );
    for entry in walkdir::WalkDir::new(from)
        .into_iter()
        .filter_entry(|entry| !skipped.iter().any(|folder| folder == entry.path()))
    {
        let entry = entry?;
        let (kind, copy) = (entry.file_type(), to.join(entry.path().strip_prefix(from)?));
        match () {
            () if kind.is_dir() || entry.depth() == 0 => fs::create_dir_all(copy)?,
            #[cfg(unix)]
            () if kind.is_symlink() => std::os::unix::fs::symlink(fs::read_link(entry.path())?, copy)?,
            () if entry.path().is_file() => _ = fs::copy(entry.path(), copy)?,
            () => bail!("{} is not a file or a folder", entry.path().display()),
        }
    }
    Ok(())
}
