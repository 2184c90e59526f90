//! Where the declared folders are on the host.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Grants, Stop};
use crate::Denial;
use crate::engine::reactor;
use crate::manifest::{Access, Folder, Permissions};

/// The folder's path, which must lead from `root` through real folders alone.
pub fn resolve(root: &Path, folder: &Folder) -> io::Result<PathBuf> {
    let path = folder.under(root);
    for step in path.ancestors().take_while(|step| *step != root) {
        match step.symlink_metadata() {
            Ok(found) if found.is_dir() => {}
            Ok(found) if found.is_symlink() => return Err(io::Error::other("it is reached through a link")),
            Ok(_) => return Err(io::Error::other("it is a file")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(io::Error::new(error.kind(), "it does not exist"));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(path)
}

/// Keep this while the read folders are mounted: an upgrade does not delete them until it is dropped.
pub fn mark_in_use(grants: &Grants) -> Option<std::fs::File> {
    let is_replaceable = grants.environment.replacement_lock.is_some()
        && !grants.manifest().permissions.filesystem_read_paths.is_empty();
    let folder = is_replaceable.then(|| std::fs::File::open(&grants.read_root))?.ok()?;
    folder.try_lock_shared().ok().map(|()| folder)
}

/// Keep this while opening folders: an upgrade does not move them until it is dropped.
pub async fn hold_still(grants: &Grants, deadline: Instant) -> Result<Option<std::fs::File>, Stop> {
    let path = grants.environment.replacement_lock.as_ref().filter(|_| grants.manifest().permissions.filesystem);
    let Some(lock) = path.and_then(|path| std::fs::File::open(path).ok()) else { return Ok(None) };
    // Waiting in the system would hold a server's thread, and know no deadline.
    while let Err(std::fs::TryLockError::WouldBlock) = lock.try_lock_shared() {
        if Instant::now() >= deadline {
            return Err(Stop::Timeout);
        }
        reactor::sleep_until(Instant::now() + Duration::from_millis(2)).await;
    }
    Ok(Some(lock))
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
    found.map_err(|error| {
        let is_gone = grants.environment.replacement_lock.is_some() && !grants.read_root.exists();
        let cause =
            if is_gone { "the plugin was disabled or removed during the call".into() } else { error.to_string() };
        io::Error::new(error.kind(), format!("the folder \"{folder}\" cannot be opened: {cause}"))
    })
}

/// Where a guest's path leads.
pub struct Located<'a> {
    /// The folder's place among the declared ones, which is the N of `mntN`.
    pub index: usize,
    pub folder: &'a Folder,
    pub access: Access,
    /// The end of the path, inside the folder.
    pub rest: &'a str,
}

/// Finds the innermost declared folder that a relative path starts with, by its name or as `mntN`.
pub fn locate<'a>(permissions: &'a Permissions, path: &'a str) -> Option<Located<'a>> {
    let path = Some(path).filter(|path| !path.starts_with('/'))?;
    permissions.folders().into_iter().enumerate().rev().find_map(|(index, (folder, access))| {
        let rest = folder.names().try_fold(path, after).or_else(|| after(path, &format!("mnt{index}")))?;
        Some(Located { index, folder, access, rest })
    })
}

/// What follows `name`, if that is the path's first name.
fn after<'a>(mut path: &'a str, name: &str) -> Option<&'a str> {
    loop {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        path = rest.trim_start_matches('/');
        if first != "." {
            return (first == name).then_some(path);
        }
    }
}

/// The refusal of a path that [`locate`] does not find.
pub fn outside(permissions: &Permissions, path: &str, access: Access) -> Denial {
    let verb = if access == Access::Read { "reading" } else { "writing" };
    let attempt = format!("{verb} {path:?} was denied: it is outside the declared folders");
    denial(permissions, attempt, path.rsplit_once('/').and_then(|(folder, _)| folder.parse().ok()), access)
}

/// The refusal of any path, to a plugin that declares no folder.
pub fn no_folders() -> Denial {
    Denial {
        attempt: "looking for a file was denied: the plugin has no folders".into(),
        fix: Some(
            "to allow it, put filesystem = true under [permissions] in plugin.toml, and the folder in filesystem_read_paths or filesystem_write_paths".into(),
        ),
    }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn names(path: &str) -> Vec<&str> {
        path.split('/').filter(|name| !["", "."].contains(name)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_path_leads_to_the_innermost_folder_that_it_starts_with(path in r"((data|out|database|mnt0|mnt2|é|\.|\.\.|)/){0,4}(data|out|a\.txt|\.|)") {
            let permissions = Permissions {
                filesystem_read_paths: vec!["data".parse().unwrap()],
                filesystem_write_paths: vec!["data/out".parse().unwrap()],
                ..Permissions::default()
            };
            let expected = match &*names(&path) {
                _ if path.starts_with('/') => None,
                ["data", "out", rest @ ..] => Some((1, rest.to_vec())),
                ["data" | "mnt0", rest @ ..] => Some((0, rest.to_vec())),
                _ => None,
            };
            let found = locate(&permissions, &path);
            // The rest is handed to WASI by its offset, and must not read as an absolute path.
            prop_assert!(found.iter().all(|found| path.ends_with(found.rest) && !found.rest.starts_with('/')));
            prop_assert_eq!(found.map(|found| (found.index, names(found.rest))), expected);
        }
    }
}
