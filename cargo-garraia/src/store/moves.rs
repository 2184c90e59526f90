//! Every change to a store is a rename, so a kill at any point leaves a whole plugin in place.
//!
//! A folder named `plugin-staging/NAME` is whole but not in use: a new version about to be swapped in,
//! or the old one that was swapped out. Either way `settle` does the same with it, so it needs no journal.
//! A new version carries its record, so that the one swap changes both the code and whose it is.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use garraia_host::files;
use tempfile::TempDir;

use super::{Installed, Kind, Record, Store, shipped, written};
use crate::ui;

/// The record of a version, inside it until it is in place.
pub(super) const CARRIED_RECORD: &str = ".origin.json";
/// Endings of a staged folder's name.
const DISABLED: &str = " (disabled)";
const ASIDE: &str = " (replaced)";
const IN_USE_PATIENCE: Duration = Duration::from_secs(5);

/// A folder to fill before the store's lock is taken, on the same disk as the plugins.
pub struct Scratch {
    pub folder: TempDir,
    _in_use: File,
}

/// Waits for an exclusive lock, which the system releases if the process dies.
pub fn lock(path: &Path) -> Result<File> {
    let acquire = || {
        fs::create_dir_all(files::parent(path))?;
        let file = open_lock(path)?;
        if file.try_lock().is_err() {
            let _progress = ui::spinner(format_args!("Waiting for another command to release {}", path.display()));
            file.lock()?;
        }
        io::Result::Ok(file)
    };
    acquire().with_context(|| format!("cannot write to {}", files::parent(path).display()))
}

/// Puts `new` at `place`. What was there, if anything, is then at `new`.
pub fn swap_in(new: &Path, place: &Path) -> io::Result<()> {
    if place.symlink_metadata().is_err() {
        return move_folder(new, place);
    }
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    match rustix::fs::renameat_with(rustix::fs::CWD, new, rustix::fs::CWD, place, rustix::fs::RenameFlags::EXCHANGE) {
        Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOSYS | rustix::io::Errno::NOTSUP) => {}
        result => return Ok(result?),
    }
    // Without an exchange there is a moment with nothing in place, which `settle` repairs.
    let aside = crate::package::with_suffix(new, ASIDE);
    move_folder(place, &aside)?;
    move_folder(new, place).inspect_err(|_| _ = move_folder(&aside, place))?;
    move_folder(&aside, new)
}

/// Windows moves no folder in which anything is open. A call or a virus scanner soon lets go; a process does not.
pub(super) fn move_folder(from: &Path, to: &Path) -> io::Result<()> {
    // ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION.
    let is_in_use = |error: &io::Error| cfg!(windows) && matches!(error.raw_os_error(), Some(5 | 32));
    let started = Instant::now();
    loop {
        match fs::rename(from, to) {
            Err(error) if is_in_use(&error) && started.elapsed() < IN_USE_PATIENCE => {
                std::thread::sleep(Duration::from_millis(50));
            }
            Err(error) if is_in_use(&error) => {
                let advice = "if a server or another program is using the plugin, stop it and try again";
                return Err(io::Error::new(error.kind(), format!("{error}: {advice}")));
            }
            result => return result,
        }
    }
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

    pub(super) fn scratch(&self) -> Result<Scratch> {
        self.sweep();
        let make = || {
            fs::create_dir_all(self.staging())?;
            let in_use = self.scratch_lock()?;
            in_use.lock_shared()?;
            io::Result::Ok(Scratch { folder: tempfile::tempdir_in(self.staging())?, _in_use: in_use })
        };
        make().with_context(|| format!("cannot write to {}", self.staging().display()))
    }

    /// A disabled plugin stays disabled.
    pub(super) fn put_in_place(&self, whole: &Path, name: &str, record: &Record) -> Result<()> {
        let old = self.find(name);
        let enabled = old.as_ref().is_none_or(|old| old.enabled);
        let staged = self.staging().join(format!("{name}{}", if enabled { "" } else { DISABLED }));
        fs::create_dir_all(self.shelf(enabled))?;
        if old.is_some() {
            files::create_private_dir(&self.data_dir(name))?;
            record.write(&whole.join(CARRIED_RECORD))?;
            move_folder(whole, &staged)?;
        } else {
            // With no old version to settle afterwards, the record and any kept files go first.
            self.write_record(name, record)?;
            move_folder(whole, &staged)?;
            self.restore(name, &staged)?;
        }
        Ok(swap_in(&staged, &self.shelf(enabled).join(name))?)
    }

    pub(super) fn retire(&self, installed: &Installed) -> Result<()> {
        fs::create_dir_all(self.staging())
            .and_then(|()| move_folder(&installed.folder(), &self.staging().join(&installed.name)))
            .with_context(|| format!("cannot remove {}", installed.folder().display()))?;
        self.settle()
    }

    /// The names of the plugins that a killed command left between two renames.
    pub(super) fn unsettled(&self) -> impl Iterator<Item = String> {
        self.staged().filter(|entry| !entry.starts_with('.')).map(|entry| plugin_of(&entry).into())
    }

    /// Whether an upgrade is between its two renames, on a system that cannot exchange folders.
    pub(super) fn is_set_aside(&self, name: &str) -> bool {
        self.staged().any(|entry| entry.ends_with(ASIDE) && plugin_of(&entry) == name)
    }

    /// Hands the write folders of each staged folder to the version in use, or keeps them, and deletes the rest.
    fn settle(&self) -> Result<()> {
        for entry in self.staged() {
            let name = plugin_of(&entry);
            if let Some(staged_as) = entry.strip_suffix(ASIDE).filter(|_| self.find_now(name).is_none()) {
                fs::rename(self.staging().join(&entry), self.shelf(!staged_as.ends_with(DISABLED)).join(name))?;
            }
        }
        for entry in self.staged().filter(|entry| !entry.starts_with('.')) {
            let name = plugin_of(&entry);
            self.settle_one(name, &self.staging().join(&entry)).with_context(|| {
                format!("cannot move the files of {name}, which are safe in {}", self.root.display())
            })?;
        }
        self.sweep();
        Ok(())
    }

    fn settle_one(&self, name: &str, staged: &Path) -> Result<()> {
        let in_use =
            self.find_now(name).filter(|installed| written::is_real_folder(&installed.folder(), Path::new("")));
        let carried = in_use.as_ref().map(|installed| installed.folder().join(CARRIED_RECORD));
        if let Some(record) = carried.filter(|record| record.is_file() && !staged.join(CARRIED_RECORD).is_file()) {
            fs::rename(record, self.record_path(name))?;
        }
        self.keep(name, staged)?;
        // Someone may have copied another plugin in since the kill.
        if let Some(installed) = in_use.filter(Installed::owns_its_data) {
            self.restore(name, &installed.folder())?;
        }
        self.discard(staged)
    }

    fn keep(&self, name: &str, staged: &Path) -> Result<()> {
        if self.kind == Kind::Garraia {
            for folder in written::present(staged) {
                files::create_private_dir(&self.data_dir(name))?;
                written::carry(&folder, staged, &self.kept_files(name))?;
            }
            return Ok(());
        }
        // A version that still carries its record never ran.
        let is_used = written::is_real_folder(staged, Path::new("")) && !staged.join(CARRIED_RECORD).exists();
        if is_used && shipped::strip(staged)? {
            files::create_private_dir(&self.data_dir(name))?;
            shipped::keep(staged, &self.kept_files(name))?;
        }
        Ok(())
    }

    fn restore(&self, name: &str, plugin: &Path) -> Result<()> {
        let kept = self.kept_files(name);
        if self.kind == Kind::Gaia && kept.exists() {
            let replaced = self.replaced_files(name);
            let displaced = shipped::restore(&kept, plugin, &replaced)?;
            if !displaced.is_empty() {
                let more = if displaced.len() > 5 { ", …" } else { "" };
                ui::warning(format_args!(
                    "this version of {name} has its own {}{more}: what was there is now in {}",
                    ui::list(displaced.iter().take(5).map(|path| path.display())),
                    replaced.display()
                ));
            }
            return self.discard(&kept);
        }
        for folder in written::declared(plugin).into_iter().filter(|folder| written::is_real_folder(&kept, folder)) {
            written::carry(&folder, &kept, plugin)?;
            folder.ancestors().skip(1).for_each(|emptied| _ = fs::remove_dir(kept.join(emptied)));
        }
        Ok(())
    }

    /// Renames first, so that a half-deleted folder is never taken for a whole one. It needs no free space.
    pub(super) fn discard(&self, folder: &Path) -> Result<()> {
        let bin = self.staging().join(format!(".old{}", fastrand::u64(..)));
        fs::create_dir_all(self.staging())
            .and_then(|()| move_folder(folder, &bin))
            .with_context(|| format!("cannot remove {}", folder.display()))?;
        delete_unless_in_use(&bin);
        Ok(())
    }

    /// Deletes the scratch folders of killed commands, when no living one has any.
    fn sweep(&self) {
        if let Some(_alone) = self.scratch_lock().ok().filter(|lock| lock.try_lock().is_ok()) {
            for entry in self.staged().filter(|entry| entry.starts_with('.')) {
                delete_unless_in_use(&self.staging().join(entry));
            }
        }
    }

    fn scratch_lock(&self) -> io::Result<File> {
        open_lock(&self.root.join("plugin-staging.lock"))
    }

    fn staging(&self) -> PathBuf {
        self.root.join("plugin-staging")
    }

    fn staged(&self) -> impl Iterator<Item = String> + use<> {
        let entries: Vec<_> = self.staging().read_dir().into_iter().flatten().flatten().collect();
        entries.into_iter().filter_map(|entry| entry.file_name().into_string().ok())
    }
}

/// A running call may be reading an old version's data. The sweep of a later change deletes that.
fn delete_unless_in_use(folder: &Path) {
    if !File::open(folder).is_ok_and(|folder| matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock))) {
        let _ = fs::remove_dir_all(folder);
    }
}

fn plugin_of(staged: &str) -> &str {
    staged.trim_end_matches(ASIDE).trim_end_matches(DISABLED)
}

fn open_lock(path: &Path) -> io::Result<File> {
    File::options().create(true).read(true).write(true).truncate(false).open(path)
}
