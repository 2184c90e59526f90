//! Where the declared folders are on the host.

use std::io;
use std::path::{Path, PathBuf};

use super::Grants;
use crate::Denial;
use crate::manifest::{Access, Folder, Permissions};

/// The folder's real path, which must be under `root` even when links are followed.
pub fn resolve(root: &Path, folder: &Folder) -> io::Result<PathBuf> {
    let path = folder.under(root).canonicalize().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "it does not exist"),
        _ => error,
    })?;
    if path != folder.under(&root.canonicalize()?) && !is_same_ignoring_case(&path, root, folder)? {
        return Err(io::Error::other("it is reached through a link"));
    }
    if !path.is_dir() {
        return Err(io::Error::other("it is a file"));
    }
    Ok(path)
}

/// On macOS and Windows the real path may differ in letter case alone.
fn is_same_ignoring_case(path: &Path, root: &Path, folder: &Folder) -> io::Result<bool> {
    Ok(!cfg!(target_os = "linux") && path.as_os_str().eq_ignore_ascii_case(folder.under(&root.canonicalize()?)))
}

/// Keep this while opening folders: an upgrade does not move them until it is dropped.
pub fn hold_still(grants: &Grants) -> Option<std::fs::File> {
    let lock = std::fs::File::open(grants.environment.replacement_lock.as_ref()?).ok()?;
    lock.lock_shared().ok().map(|()| lock)
}

/// As [`resolve`], and creates a write folder that is not there yet.
pub fn open(grants: &Grants, folder: &Folder, access: Access) -> io::Result<PathBuf> {
    let found = match access {
        Access::Read => resolve(&grants.read_root, folder),
        Access::Write => resolve(grants.write_root(), folder).or_else(|_| {
            let root = cap_std::fs::Dir::open_ambient_dir(grants.write_root(), cap_std::ambient_authority())?;
            root.create_dir_all(folder.to_string())?;
            resolve(grants.write_root(), folder)
        }),
    };
    found.map_err(|error| io::Error::new(error.kind(), format!("the folder \"{folder}\" cannot be opened: {error}")))
}

/// A refusal, with the line that would give `access` to `folder` where there is one.
pub fn denial(permissions: &Permissions, attempt: String, folder: Option<Folder>, access: Access) -> Denial {
    let Some(folder) = folder else { return Denial::without_fix(attempt) };
    let (key, present) = match access {
        Access::Read => ("filesystem_read_paths", &permissions.filesystem_read_paths),
        Access::Write => ("filesystem_write_paths", &permissions.filesystem_write_paths),
    };
    let before = if permissions.filesystem { "" } else { "filesystem = true and " };
    Denial::needs_entry(attempt, before, key, present, &folder.to_string())
}
