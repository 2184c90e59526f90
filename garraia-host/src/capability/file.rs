//! `read_file`

use std::io::{self, Read};
use std::path::Path;

use cap_std::fs::Dir;
use garraia::wire::{DEFAULT_READ_BYTES, FileContent, ReadFile};

use crate::manifest::Access;
use crate::sandbox::Guest;
use crate::sandbox::mounts::{self, Located};
use crate::{Denial, ErrorKind, HostError};

const MAX_REQUEST_BYTES: usize = 16 << 10;

pub async fn read(guest: &mut Guest, request: &[u8]) -> Result<FileContent, HostError> {
    let ReadFile { path, max_bytes } = super::parse(request, MAX_REQUEST_BYTES)?;
    let grants = guest.grants.clone();
    let manifest = grants.manifest();
    let Some(Located { folder, access, rest, .. }) = mounts::locate(&manifest.permissions, &path) else {
        return Err(guest.deny(mounts::outside(&manifest.permissions, &path, Access::Read)));
    };

    let memory = manifest.limits.max_memory_mb.mebibytes();
    let _still = mounts::hold_still(&grants, guest.deadline)
        .await
        .map_err(|_| ErrorKind::Timeout.because("the plugin is being replaced"))?;
    let content = mounts::open(&grants, folder, access)
        .and_then(|folder| read_start(&folder, rest, max_bytes.unwrap_or(DEFAULT_READ_BYTES), memory));
    content.map_err(|error| {
        let kind = match error.kind() {
            // cap-std's own refusal carries no system error.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
                return guest
                    .deny(Denial::without_fix(format!("reading {path:?} was denied: it leads out of its folder")));
            }
            io::ErrorKind::PermissionDenied => ErrorKind::Unavailable,
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::FileTooLarge => ErrorKind::TooLarge,
            _ => ErrorKind::Invalid,
        };
        kind.because(format_args!("cannot read {path:?}: {error}"))
    })
}

/// cap-std keeps `..` and links inside `folder`.
fn read_start(folder: &Path, path: &str, max_bytes: u64, memory: u64) -> io::Result<FileContent> {
    let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    let file = folder.metadata(if path.is_empty() { "." } else { path })?;
    if !file.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let length = max_bytes.min(file.len());
    if length > memory {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            "it would not fit in `max_memory_mb`: ask for fewer bytes",
        ));
    }
    let mut start = Vec::with_capacity(length as usize);
    folder.open(path)?.take(length).read_to_end(&mut start)?;
    Ok(FileContent::new(start, file.len()))
}
