//! Installed plugins, in GarraIA's home or GAIA's.
//!
//! ```text
//! plugins/NAME/            enabled, with its write folders; all that a stock host sees
//! plugins-disabled/NAME/
//! plugin-data/NAME/        its origin, its state, and what a removed plugin wrote
//! plugin-staging/          folders on their way in or out
//! ```

mod install;
mod moves;
mod record;
mod shipped;
pub mod source;
mod written;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use garraia_host::{Bundle, Manifest};

pub use install::Plan;
pub use moves::{lock, swap_in};
pub use record::{Origin, Record};

use crate::exit::Exit;
use crate::home::Home;
use crate::plugin::Definition;
use crate::ui;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// WASM plugins.
    Garraia,
    /// Process plugins.
    Gaia,
}

#[derive(Clone)]
pub struct Store {
    pub home: Home,
    root: PathBuf,
    pub kind: Kind,
}

#[derive(Clone)]
pub struct Installed {
    pub store: Store,
    /// Its folder's name.
    pub name: String,
    pub enabled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Data {
    Keep,
    Purge,
}

impl Store {
    /// Finishes any change that a killed command left half done.
    pub fn open(home: Home, root: PathBuf, kind: Kind) -> Self {
        let store = Self { home, root, kind };
        if store.unsettled().next().is_some()
            && let Err(error) = store.change(|| Ok(()))
        {
            ui::warning(format_args!("an interrupted install cannot be finished: {error:#}"));
        }
        store
    }

    /// What selects this store on the command line.
    pub fn flag(&self) -> &'static str {
        if self.kind == Kind::Gaia { " --gaia" } else { "" }
    }

    pub fn manifest_file(&self) -> &'static str {
        if self.kind == Kind::Gaia { crate::process::MANIFEST } else { Manifest::FILE }
    }

    /// Held for each change, and its modification time says when the last one was.
    pub fn lock_path(&self) -> PathBuf {
        self.root.join("plugins.lock")
    }

    pub fn state_path(&self, name: &str) -> PathBuf {
        self.data_dir(name).join("state.db")
    }

    pub fn config_section(&self) -> &'static str {
        if self.kind == Kind::Gaia { "gaia" } else { "plugins" }
    }

    pub fn list(&self) -> Result<Vec<Installed>> {
        let mut all = Vec::new();
        for enabled in [true, false] {
            let shelf = self.shelf(enabled);
            let entries = match shelf.read_dir() {
                Err(error)
                    if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) =>
                {
                    continue;
                }
                entries => entries.with_context(|| format!("cannot read {}", shelf.display()))?,
            };
            let names = entries
                .flatten()
                .filter(|entry| entry.path().is_dir())
                .filter_map(|entry| entry.file_name().into_string().ok());
            all.extend(names.filter(|name| is_folder_name(name)).map(|name| Installed {
                store: self.clone(),
                name,
                enabled,
            }));
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all.dedup_by(|later, earlier| later.name == earlier.name);
        Ok(all)
    }

    pub fn find(&self, name: &str) -> Option<Installed> {
        self.find_now(name).or_else(|| {
            let _still = self.is_set_aside(name).then(|| self.hold_still());
            self.find_now(name)
        })
    }

    /// Waits for a change to end, and holds off the next.
    fn hold_still(&self) -> std::io::Result<fs::File> {
        fs::File::open(self.lock_path()).and_then(|lock| lock.lock_shared().map(|()| lock))
    }

    fn find_now(&self, name: &str) -> Option<Installed> {
        let enabled = [true, false]
            .into_iter()
            .find(|enabled| is_folder_name(name) && self.shelf(*enabled).join(name).is_dir())?;
        Some(Installed { store: self.clone(), name: name.into(), enabled })
    }

    pub fn get(&self, name: &str) -> Result<Installed> {
        self.find(name).with_context(|| {
            let others = self.list().unwrap_or_default();
            format!(
                "no plugin `{name}` is installed{}: see `cargo garraia plugin list{}`",
                ui::suggestion(name, others.iter().map(|other| &*other.name)),
                self.flag()
            )
        })
    }

    pub fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        self.get(name)?;
        self.change(|| {
            let (installed, shelf) = (self.get(name)?, self.shelf(enabled));
            if installed.enabled != enabled {
                ensure!(
                    !shelf.join(name).exists(),
                    "{} holds another copy of {name}: move one of the two away",
                    shelf.display()
                );
                fs::create_dir_all(&shelf)
                    .and_then(|()| moves::move_folder(&installed.folder(), &shelf.join(name)))
                    .with_context(|| format!("cannot move {name} to {}", shelf.display()))?;
            }
            Ok(())
        })
    }

    /// Tells whether any data is kept. With `Purge`, it also takes the data of a plugin that is gone.
    pub fn remove(&self, name: &str, data: Data) -> Result<bool> {
        if data == Data::Keep || !is_folder_name(name) || !self.has_data(name)? {
            self.get(name)?;
        }
        self.change(|| {
            match data {
                Data::Keep if self.has_data(name)? => self.claim(name)?,
                Data::Purge if self.is_configured(name)? => {
                    self.home.edit_config(&[self.config_section()], |plugins| _ = plugins.remove(name))?
                }
                _ => {}
            }
            // Twice, where a folder was copied in beside a disabled one.
            while let Some(installed) = self.find(name) {
                match data {
                    Data::Keep => self.retire(&installed),
                    Data::Purge => self.discard(&installed.folder()),
                }?;
            }
            // Last, so that nothing is ever left without the record that says whose it is.
            let is_kept = data == Data::Keep && self.has_data(name)?;
            if !is_kept && self.data_dir(name).exists() {
                self.discard(&self.data_dir(name))?;
            }
            Ok(is_kept)
        })
    }

    /// Whether a plugin of this name would find state, files, settings or secrets waiting.
    fn has_data(&self, name: &str) -> Result<bool> {
        let written = self.find(name).is_some_and(|installed| !written::present(&installed.folder()).is_empty());
        let stored = [self.state_path(name), self.kept_files(name), self.replaced_files(name)];
        Ok(written || stored.iter().any(|path| path.exists()) || self.is_configured(name)?)
    }

    fn is_configured(&self, name: &str) -> Result<bool> {
        let config = self.home.config()?;
        Ok(if self.kind == Kind::Gaia { config.gaia.contains_key(name) } else { config.plugins.contains_key(name) })
    }

    fn shelf(&self, enabled: bool) -> PathBuf {
        self.root.join(if enabled { "plugins" } else { "plugins-disabled" })
    }

    fn data_dir(&self, name: &str) -> PathBuf {
        self.root.join("plugin-data").join(name)
    }

    fn kept_files(&self, name: &str) -> PathBuf {
        self.data_dir(name).join("files")
    }

    /// A process plugin's files whose names a new version took.
    fn replaced_files(&self, name: &str) -> PathBuf {
        self.data_dir(name).join("replaced")
    }
}

impl Installed {
    pub fn folder(&self) -> PathBuf {
        self.store.shelf(self.enabled).join(&self.name)
    }

    /// Reads its files, all from one version even during an upgrade.
    pub fn definition(&self) -> Result<Definition> {
        let (name, store, flag) = (&self.name, &self.store, self.store.flag());
        // A server outlives the command that was killed.
        if store.unsettled().any(|unsettled| unsettled == *name) {
            store.change(|| Ok(()))?;
        }
        let still = store.hold_still();
        let (definition, record) = (self.read()?, store.record(name)?);
        drop(still);
        if definition.name() != name {
            return Err(Exit::Invalid.because(format_args!(
                "the folder {} holds the plugin `{1}`: rename the folder to {1}",
                self.folder().display(),
                definition.name()
            )));
        }
        let Some(owner) = record.filter(|record| !record.covers(&definition)) else { return Ok(definition) };
        if store.has_data(name)? {
            bail!(
                "its module was copied in by hand, but the data of `{name}` belongs to the plugin from {owner}: \
                 run `cargo garraia plugin remove {name}{flag}`, then install it with --inherit; or add --purge to start afresh"
            );
        }
        // There is nothing to inherit, and what it stores from now on is its own.
        store.change(|| if self.owns_its_data() { Ok(()) } else { store.write_record(name, &Record::local()) })?;
        Ok(definition)
    }

    fn owns_its_data(&self) -> bool {
        let covers = |record: Record| self.read().is_ok_and(|found| record.covers(&found));
        self.store.record(&self.name).is_ok_and(|record| record.is_none_or(covers))
    }

    fn read(&self) -> Result<Definition> {
        match self.store.kind {
            Kind::Garraia => Ok(Bundle::open(&self.folder())?.into()),
            Kind::Gaia => Definition::open_process(&self.folder()),
        }
    }
}

/// Any visible folder counts, so that one with an odd name can still be listed and removed.
fn is_folder_name(name: &str) -> bool {
    let is_storable = !cfg!(windows) || garraia_host::files::is_portable_name(name);
    is_storable
        && !name.starts_with('.')
        && !name.contains(['/', '\\', ':', '\0'])
        && Path::new(name).file_name().is_some()
}
