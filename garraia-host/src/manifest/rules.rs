//! The checks that concern more than one key.

use super::{Access, Manifest};
use crate::text::{Source, SourceError};

/// Each is opened under three names for a call that uses files.
const MAX_FOLDERS: usize = 32;

pub fn check(manifest: &Manifest, source: &Source) -> Result<(), SourceError> {
    let permissions = &manifest.permissions;
    let in_permissions = |key, message: &str| Err(source.error_at_key(&["permissions", key], message));

    let declared = permissions.filesystem_read_paths.len() + permissions.filesystem_write_paths.len();
    if declared > MAX_FOLDERS {
        return in_permissions(
            "filesystem",
            &format!("a plugin has at most {MAX_FOLDERS} folders: declare one that holds the others"),
        );
    }
    match (permissions.filesystem, declared) {
        (false, 1..) => {
            return in_permissions(
                "filesystem",
                "folders are declared, but file access is off: set `filesystem = true`, or remove the paths",
            );
        }
        (true, 0) => {
            return in_permissions(
                "filesystem",
                r#"file access is on, but no folder is declared: add `filesystem_read_paths = ["./data"]` or `filesystem_write_paths`, or set `filesystem = false`"#,
            );
        }
        _ => {}
    }

    // A guest could swap a folder inside a write folder for a link, and have the host open that.
    let folders = permissions.folders();
    for (outer, _) in folders.iter().filter(|(_, access)| **access == Access::Write) {
        if let Some(inner) = folders.keys().find(|inner| *inner != outer && outer.contains(inner)) {
            let message = format!(
                r#""{inner}" is inside the write folder "{outer}", which already gives access to it: remove "{inner}""#
            );
            return in_permissions("filesystem_write_paths", &message);
        }
    }

    for (name, secret) in &manifest.secrets {
        // Windows reads a variable's name in any case.
        if permissions.env_vars.iter().any(|variable| variable.eq_ignore_ascii_case(name)) {
            return in_permissions(
                "env_vars",
                &format!("`{name}` is a secret, which the plugin must not read: remove it from `env_vars`"),
            );
        }
        if let Some(host) =
            secret.hosts.iter().find(|host| !permissions.network.iter().any(|allowed| allowed.covers(host)))
        {
            let message = format!(
                r#"`{name}` is for "{host}", which the plugin may not reach: add "{host}" to `network` under [permissions]"#
            );
            return Err(source.error_at_key(&["secrets", name], message));
        }
    }
    Ok(())
}
