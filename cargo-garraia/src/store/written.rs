//! Carries what a plugin wrote from one folder to another. A guest can make links, so none is followed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use garraia_host::Manifest;
use garraia_host::manifest::Access;

use crate::package::with_suffix;

/// Where a plugin that runs from its own folder keeps its state.
const FOLDER_STATE: &str = ".garraia";

/// The subfolders that its manifest lets a plugin write to.
pub fn declared(plugin: &Path) -> Vec<PathBuf> {
    let written = Manifest::read(&plugin.join(Manifest::FILE))
        .map(|manifest| manifest.permissions.filesystem_write_paths)
        .unwrap_or_default();
    written.iter().map(|folder| folder.under(Path::new(""))).chain([FOLDER_STATE.into()]).collect()
}

/// The subfolders that may hold what it wrote. Any without shipped data counts, since the manifest
/// may be broken, or may have been replaced by hand.
pub fn present(plugin: &Path) -> Vec<PathBuf> {
    let mut folders = declared(plugin);
    if !plugin.join(crate::process::MANIFEST).exists() {
        let permissions =
            Manifest::read(&plugin.join(Manifest::FILE)).map(|manifest| manifest.permissions).unwrap_or_default();
        let shipped = permissions.folders().into_iter().filter(|(_, access)| *access == Access::Read);
        let shipped: Vec<_> = shipped.map(|(folder, _)| folder.under(Path::new(""))).collect();
        let names = plugin.read_dir().into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
        folders.extend(names.filter(|name| !shipped.iter().any(|folder| folder.starts_with(name))));
    }
    folders.retain(|folder| is_real_folder(plugin, folder));
    folders
}

/// Moves the subfolder `inside` from one root to the other, if it is there.
pub fn carry(inside: &Path, from: &Path, to: &Path) -> io::Result<()> {
    if !is_real_folder(from, inside) {
        return Ok(());
    }
    let mut parent = to.to_owned();
    fs::create_dir_all(to)?;
    for name in inside.parent().into_iter().flatten() {
        parent.push(name);
        if !is_folder(&parent) {
            set_aside(&parent)?;
            fs::create_dir(&parent)?;
        }
    }
    merge(&from.join(inside), &to.join(inside))
}

/// With no link on the way, `root` itself included: a linked plugin's files are its owner's.
pub fn is_real_folder(root: &Path, inside: &Path) -> bool {
    inside.ancestors().all(|part| is_folder(root.join(part).components().as_path()))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

fn merge(from: &Path, to: &Path) -> io::Result<()> {
    if !is_folder(from) || !is_folder(to) {
        set_aside(to)?;
        return fs::rename(from, to);
    }
    for entry in from.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        merge(&entry.path(), &to.join(entry.file_name()))?;
    }
    fs::remove_dir(from)
}

/// What is in the way gets a numbered name, and is never lost.
fn set_aside(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    // A name may be as long as the system allows already.
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = path.with_file_name(&name[..name.floor_char_boundary(240)]);
    let mut names = (1..).map(|number| with_suffix(&stem, &format!(".{number}")));
    fs::rename(path, names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default())
}
