//! Every change to a store is a rename, so a kill at any point leaves a whole plugin in place.
//!
//! A folder named `plugin-staging/NAME` is whole but not in use: a new version about to be swapped in,
//! or the old one that was swapped out. Either way `settle` does the same with it, so it needs no journal.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use garraia_host::{Manifest, files};
use tempfile::TempDir;

use super::{Installed, Store};

/// A scratch folder this old belongs to a command that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);
/// Where a plugin that runs from its own folder keeps its state.
const FOLDER_STATE: &str = ".garraia";

/// Waits for an exclusive lock, which the system releases if the process dies.
pub fn lock(path: &Path) -> Result<File> {
    let acquire = || {
        fs::create_dir_all(files::parent(path))?;
        let file = File::options().create(true).write(true).truncate(false).open(path)?;
        if file.try_lock().is_err() {
            let _progress =
                crate::ui::spinner(format_args!("Waiting for another command to release {}", path.display()));
            file.lock()?;
        }
        io::Result::Ok(file)
    };
    acquire().with_context(|| format!("cannot write to {}", files::parent(path).display()))
}

/// Puts `new` at `place`. What was there, if anything, is then at `new`.
pub fn swap_in(new: &Path, place: &Path) -> io::Result<()> {
    if place.symlink_metadata().is_err() {
        return fs::rename(new, place);
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    match rustix::fs::renameat_with(rustix::fs::CWD, new, rustix::fs::CWD, place, rustix::fs::RenameFlags::EXCHANGE) {
        Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOSYS | rustix::io::Errno::NOTSUP) => {}
        result => return Ok(result?),
    }
    // Without an exchange there is a moment with nothing in place, which `settle` repairs.
    let aside = crate::package::with_suffix(new, ASIDE);
    fs::rename(place, &aside)?;
    fs::rename(new, place).inspect_err(|_| _ = fs::rename(&aside, place))?;
    fs::rename(aside, new)
}

const ASIDE: &str = " (replaced)";

/// The subfolders that hold what the plugin wrote. If its manifest is broken, that may be any of them.
pub fn own_folders(plugin: &Path) -> Vec<PathBuf> {
    let declared = match Manifest::read(&plugin.join(Manifest::FILE)) {
        Ok(manifest) => {
            manifest.permissions.filesystem_write_paths.iter().map(|folder| folder.under(Path::new(""))).collect()
        }
        Err(_) if plugin.join(crate::process::MANIFEST).exists() => Vec::new(),
        Err(_) => plugin
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.file_name().into())
            .collect(),
    };
    [declared, vec![FOLDER_STATE.into()]].concat()
}

impl Store {
    /// Runs `change` under the store's lock, with everything settled before and after.
    pub fn change<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let lock = lock(&self.lock_path())?;
        let result = self.settle().and_then(|()| change());
        let settled = self.settle();
        let _ = lock.set_modified(SystemTime::now());
        result.and_then(|value| settled.map(|()| value))
    }

    /// A folder to fill before the lock is taken, on the same disk as the plugins.
    pub(super) fn scratch(&self) -> Result<TempDir> {
        let staging = self.staging();
        fs::create_dir_all(&staging)
            .and_then(|()| tempfile::tempdir_in(&staging))
            .with_context(|| format!("cannot write to {}", staging.display()))
    }

    pub(super) fn put_in_place(&self, whole: &Path, name: &str, enabled: bool) -> Result<()> {
        let (staged, shelf) = (self.staging().join(name), self.shelf(enabled));
        fs::create_dir_all(&shelf)?;
        fs::rename(whole, &staged)?;
        if !shelf.join(name).exists() {
            // With no old version to settle afterwards, the files of an earlier install go in now.
            self.restore(name, &staged)?;
        }
        Ok(swap_in(&staged, &shelf.join(name))?)
    }

    pub(super) fn retire(&self, installed: &Installed) -> Result<()> {
        fs::create_dir_all(self.staging())?;
        fs::rename(installed.folder(), self.staging().join(&installed.name))
            .with_context(|| format!("cannot remove {}", installed.folder().display()))
    }

    pub(super) fn has_unsettled_moves(&self) -> bool {
        self.staged().any(|name| !name.starts_with('.'))
    }

    /// Hands the write folders of each staged folder to the version in use, or keeps them, and deletes the rest.
    pub(super) fn settle(&self) -> Result<()> {
        for name in self
            .staged()
            .filter_map(|entry| entry.strip_suffix(ASIDE).map(String::from))
            .filter(|name| self.find(name).is_none())
        {
            fs::rename(self.staging().join(format!("{name}{ASIDE}")), self.shelf(true).join(name))?;
        }
        for entry in self.staged() {
            let (folder, name) = (self.staging().join(&entry), entry.trim_end_matches(ASIDE));
            if entry.starts_with('.') {
                if folder
                    .metadata()
                    .and_then(|folder| folder.modified())
                    .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED))
                {
                    let _ = fs::remove_dir_all(folder);
                }
                continue;
            }
            // A linked plugin's files are its owner's, and stay where they are.
            for own in own_folders(&folder).into_iter().filter(|own| is_real_folder(&folder, own)) {
                files::create_private_dir(&self.data_dir(name))?;
                merge(&folder.join(&own), &self.kept_files(name).join(own))
                    .with_context(|| format!("cannot keep the files of {name}"))?;
            }
            if let Some(installed) = self.find(name) {
                self.restore(name, &installed.folder())?;
            }
            self.discard(&folder)?;
        }
        Ok(())
    }

    fn restore(&self, name: &str, plugin: &Path) -> Result<()> {
        let kept = self.kept_files(name);
        for own in own_folders(plugin).into_iter().filter(|own| is_real_folder(&kept, own)) {
            merge(&kept.join(&own), &plugin.join(&own))
                .with_context(|| format!("cannot give {name} its files back"))?;
            own.ancestors().skip(1).for_each(|emptied| _ = fs::remove_dir(kept.join(emptied)));
        }
        Ok(())
    }

    /// Renames first, so that a half-deleted folder is never taken for a whole one.
    pub(super) fn discard(&self, folder: &Path) -> Result<()> {
        let bin = self.scratch()?;
        fs::rename(folder, bin.path().join("old")).with_context(|| format!("cannot remove {}", folder.display()))
    }

    fn staging(&self) -> PathBuf {
        self.root.join("plugin-staging")
    }

    fn staged(&self) -> impl Iterator<Item = String> + use<> {
        let entries: Vec<_> = self.staging().read_dir().into_iter().flatten().flatten().collect();
        entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok())
    }
}

/// With no link on the way, since a guest can make those.
fn is_real_folder(root: &Path, inside: &Path) -> bool {
    inside
        .ancestors()
        .all(|part| root.join(part).components().as_path().symlink_metadata().is_ok_and(|found| found.is_dir()))
}

/// Moves `from` to `to`. Where both have an entry of one name, the one in `to` is set aside, never lost.
fn merge(from: &Path, to: &Path) -> io::Result<()> {
    match to.symlink_metadata() {
        Ok(there) if there.is_dir() && from.symlink_metadata()?.is_dir() => {
            for entry in from.read_dir()?.collect::<io::Result<Vec<_>>>()? {
                merge(&entry.path(), &to.join(entry.file_name()))?;
            }
            return fs::remove_dir(from);
        }
        Ok(_) => {
            let mut names = (1..).map(|number| crate::package::with_suffix(to, &format!(".{number}")));
            fs::rename(to, names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default())?;
        }
        Err(_) => fs::create_dir_all(files::parent(to))?,
    }
    fs::rename(from, to)
}
