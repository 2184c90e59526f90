//! From what the user typed as PLUGIN to a plugin's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use garraia_host::{Bundle, Manifest};
use tempfile::TempDir;

use super::Definition;
use crate::exit::Exit;
use crate::home::Home;
use crate::package::Package;
use crate::project::{Crate, Profile};
use crate::store::Installed;
use crate::{process, ui};

/// What PLUGIN names, before anything is built or unpacked.
pub enum Located {
    Crate(PathBuf),
    Folder(PathBuf),
    Package(PathBuf),
    Module(PathBuf),
    Installed(Box<Installed>),
}

/// Where a plugin is, which decides how far it is trusted and whose data it gets.
#[derive(Clone)]
pub enum Place {
    Crate(Arc<Crate>),
    Folder,
    /// A stranger's, unpacked for this command alone.
    Package(#[allow(dead_code, reason = "dropping it deletes the files")] Arc<TempDir>),
    Module,
    Installed(Box<Installed>),
}

#[derive(Clone)]
pub struct Resolved {
    pub definition: Definition,
    pub place: Place,
}

pub fn locate(plugin: Option<&Path>) -> Result<Located> {
    let Some(path) = plugin else {
        let here = std::env::current_dir()?;
        return match here.ancestors().find_map(in_folder) {
            Some(found) => Ok(found),
            None => Err(no_manifest(
                here.ancestors().find(|folder| folder.join("Cargo.toml").exists()).unwrap_or(&here),
                Exit::Usage,
            )),
        };
    };
    if let Some(found) = in_folder(path) {
        return Ok(found);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if path.is_file() {
        return match &*name {
            "plugin.toml" | "plugin.json" | "cargo.toml" => locate(Some(garraia_host::files::parent(path))),
            _ if name.ends_with(".gz")
                || name.ends_with(".tgz")
                || name.ends_with(".tar")
                || name.ends_with(".zip") =>
            {
                Ok(Located::Package(path.into()))
            }
            _ => Ok(Located::Module(path.into())),
        };
    }
    let (typed, stores) = (path.to_string_lossy(), Home::find().map(|home| home.stores()).unwrap_or_default());
    if let Some(installed) = stores.iter().find_map(|store| store.find(&typed)) {
        return Ok(Located::Installed(Box::new(installed)));
    }
    if path.is_dir() {
        return Err(no_manifest(path, Exit::Invalid));
    }
    let installed: Vec<_> = stores.iter().flat_map(|store| store.list().unwrap_or_default()).collect();
    let hint = ui::suggestion(&typed, installed.iter().map(|plugin| &*plugin.name));
    Err(Exit::Invalid.because(format_args!(
        "`{typed}` is no file, folder or installed plugin{hint}: check the path, or see `cargo garraia plugin list`"
    )))
}

fn in_folder(folder: &Path) -> Option<Located> {
    let has = |file| folder.join(file).is_file();
    match (has(Manifest::FILE), has("Cargo.toml"), has(process::MANIFEST)) {
        (true, true, _) => Some(Located::Crate(folder.into())),
        (true, false, _) | (false, _, true) => Some(Located::Folder(folder.into())),
        (false, _, false) => None,
    }
}

fn no_manifest(folder: &Path, otherwise: Exit) -> anyhow::Error {
    let names = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let is_misnamed =
        |name: &String| [Manifest::FILE, process::MANIFEST].iter().any(|right| name.to_lowercase().starts_with(right));
    let shown = folder.display();
    match names.into_iter().find(is_misnamed) {
        Some(name) => Exit::Invalid.because(format_args!(
            "{shown} has `{name}`, but a manifest's name is exactly plugin.toml or plugin.json: rename it"
        )),
        None if folder.join("Cargo.toml").exists() => Exit::Invalid.because(format_args!(
            "{shown} has no plugin.toml. In a workspace, name the plugin's folder. For this crate, add the file:\n\n\
             [plugin]\nname = \"my-plugin\"\nversion = \"0.1.0\"\ndescription = \"What it does\""
        )),
        None => otherwise.because(format_args!(
            "{shown} has no plugin.toml: name a plugin, or start one with `cargo garraia new PATH`"
        )),
    }
}

impl Located {
    /// Builds a crate if it is stale, and unpacks a package. Nothing is run but a crate's own code.
    pub fn resolve(self, profile: &Profile) -> Result<Resolved> {
        let (definition, place) = match self {
            Self::Crate(folder) => {
                let project = Crate::open(&folder)?;
                (project.build(profile)?.into(), Place::Crate(Arc::new(project)))
            }
            Self::Folder(folder) => (Definition::open(&folder)?, Place::Folder),
            Self::Module(file) => (Bundle::open(&file)?.into(), Place::Module),
            Self::Package(file) => {
                let (bundle, files) = Package::read(&file, None)?.unpack()?;
                (bundle.into(), Place::Package(Arc::new(files)))
            }
            Self::Installed(installed) => (installed.definition()?, Place::Installed(installed)),
        };
        Ok(Resolved { definition, place })
    }
}
