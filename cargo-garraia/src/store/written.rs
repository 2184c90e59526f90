//! Carries what a plugin wrote from one folder to another. A guest can make links, so none is followed.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cap_std::fs::Dir;
use garraia_host::Manifest;
use garraia_host::manifest::Access;

/// Where a plugin that runs from its own folder keeps its state.
const FOLDER_STATE: &str = ".garraia";
/// Each level holds two folders open, and a guest chooses how deep they go.
const MAX_MERGE_DEPTH: usize = 32;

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
///
/// A call that is still running could swap a folder for a link meanwhile. So each step starts
/// from an open folder, which no link can lead out of.
pub fn carry(inside: &Path, from: &Path, to: &Path) -> io::Result<()> {
    if is_real_folder(from, inside) { carry_entry(inside, from, to) } else { Ok(()) }
}

/// As [`carry`], for a file or a link too.
pub fn carry_entry(inside: &Path, from: &Path, to: &Path) -> io::Result<()> {
    let Some(last) = inside.file_name() else { return Ok(()) };
    fs::create_dir_all(to)?;
    let open = |root| Dir::open_ambient_dir(root, cap_std::ambient_authority());
    let (mut from, mut to) = (open(from)?, open(to)?);
    for name in inside.parent().into_iter().flatten() {
        if !has_folder(&to, name) {
            set_aside(&to, name)?;
            to.create_dir(name)?;
        }
        (from, to) = (from.open_dir(name)?, to.open_dir(name)?);
    }
    merge(&from, &to, last, 0)
}

/// With no link on the way, `root` itself included: a linked plugin's files are its owner's.
pub fn is_real_folder(root: &Path, inside: &Path) -> bool {
    let is_folder = |path: PathBuf| path.components().as_path().symlink_metadata().is_ok_and(|found| found.is_dir());
    inside.ancestors().all(|part| is_folder(root.join(part)))
}

fn has_folder(parent: &Dir, name: &OsStr) -> bool {
    parent.symlink_metadata(name).is_ok_and(|found| found.is_dir())
}

fn merge(from: &Dir, to: &Dir, name: &OsStr, depth: usize) -> io::Result<()> {
    if !has_folder(from, name) || !has_folder(to, name) || depth == MAX_MERGE_DEPTH {
        set_aside(to, name)?;
        // Unix moves no read-only folder to another parent.
        #[cfg(unix)]
        if let Some(found) = from.symlink_metadata(name).ok().filter(|found| found.is_dir()) {
            use cap_std::fs::{Permissions, PermissionsExt};
            let mode = found.permissions().mode();
            if mode & 0o200 == 0 {
                let _ = from.set_permissions(name, Permissions::from_mode(mode | 0o200));
            }
        }
        return from.rename(name, to, name);
    }
    let (inner, target) = (from.open_dir(name)?, to.open_dir(name)?);
    let names: io::Result<Vec<_>> = inner.entries()?.map(|entry| Ok(entry?.file_name())).collect();
    names?.iter().try_for_each(|name| merge(&inner, &target, name, depth + 1))?;
    // Windows removes no folder that is open.
    drop(inner);
    from.remove_dir(name)
}

/// What is in the way gets a numbered name, and is never lost.
fn set_aside(parent: &Dir, name: &OsStr) -> io::Result<()> {
    if parent.symlink_metadata(name).is_err() {
        return Ok(());
    }
    // A name may be as long as the system allows already.
    let stem = name.to_string_lossy();
    let mut names = (1..).map(|number| format!("{}.{number}", &stem[..stem.floor_char_boundary(240)]));
    parent.rename(name, parent, names.find(|name| parent.symlink_metadata(name).is_err()).unwrap_or_default())
}
