//! Files in the folders that `plugin.toml` declares, by paths such as `data/words.txt`.
//!
//! `std::fs` works too, but a stock host mounts the folders under other names. [`read`],
//! [`read_to_string`] and [`write()`] find them on either host.
//!
//! ```
//! # let _host = garraia::testing::MockHost::new().file("data/name.txt", "Ada");
//! let name = garraia::fs::read_to_string("data/name.txt")?;
//! garraia::fs::write("output/greeting.txt", format!("Hello, {name}"))?;
//! assert_eq!(garraia::fs::read_start("output/greeting.txt", 5)?.bytes, b"Hello");
//! # Ok::<(), garraia::Error>(())
//! ```

use std::cell::Cell;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::entry::stdio;
use crate::host;
#[cfg(not(target_family = "wasm"))]
use crate::testing::files as backend;
use crate::wire::{ErrorKind, FileContent, HostError, ReadFile, join_bytes};

#[cfg(target_family = "wasm")]
mod backend {
    pub use std::fs::read;
    use std::fs::{remove_file, rename};
    use std::hash::{BuildHasher, RandomState};

    /// Beside it and then renamed, so that a failure leaves the old file and no call reads half of the new.
    pub fn write(path: std::path::PathBuf, content: &[u8]) -> std::io::Result<()> {
        // In no folder, the host must be asked for the file itself, or its denial would name the partial one.
        if !path.parent().is_some_and(std::path::Path::is_dir) {
            return std::fs::write(path, content);
        }
        let now = std::time::SystemTime::now();
        let partial = path.with_file_name(format!(
            "{}{:x}",
            crate::wire::PARTIAL_PREFIX,
            RandomState::new().hash_one((now, &path))
        ));
        std::fs::write(&partial, content)
            .and_then(|()| rename(&partial, path))
            .inspect_err(|_| _ = remove_file(&partial))
    }
}

thread_local! {
    /// The declared folders, one a line. Unknown after a plain `cargo build`.
    static FOLDERS: Cell<Option<&'static str>> = const { Cell::new(None) };
}

#[inline(always)]
pub(crate) fn declare_folders(folders: Option<&'static str>) {
    FOLDERS.set(folders);
}

/// A whole file.
pub fn read(path: &str) -> Result<Vec<u8>, HostError> {
    backend::read(locate(path)).map_err(|error| explain(&error, path, "read"))
}

/// A whole UTF-8 file, without its byte order mark if it has one.
pub fn read_to_string(path: &str) -> Result<String, HostError> {
    let text = String::from_utf8(read(path)?)
        .map_err(|_| ErrorKind::Invalid.because(format_args!("`{path}` is not UTF-8 text")))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Creates or replaces a file in a write folder. If it fails, the old file is as it was.
pub fn write(path: &str, content: impl AsRef<[u8]>) -> Result<(), HostError> {
    backend::write(locate(path), content.as_ref()).map_err(|error| explain(&error, path, "write"))
}

/// The start of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileStart {
    /// What was read. In a text file, it ends at a whole character.
    pub bytes: Vec<u8>,
    /// The size of the whole file.
    pub size: u64,
    /// Whether the file goes on.
    pub truncated: bool,
}

/// At most `max_bytes` of a file, through the `read_file` host function, which a stock host lacks.
pub fn read_start(path: &str, max_bytes: u64) -> Result<FileStart, HostError> {
    let file: FileContent = host::read_file(&ReadFile { path: path.into(), max_bytes: Some(max_bytes) })?.value()?;
    Ok(FileStart { bytes: join_bytes(file.content, file.content_base64)?, size: file.size, truncated: file.truncated })
}

/// Where this host has `path`, for use with `std::fs` or a library.
pub fn locate(path: &str) -> PathBuf {
    // Where folders have names, one that lacks its own has left the manifest, and its number is now another's.
    let is_named = |folder| Path::new(folder).is_dir();
    let has_numbers_only = || !stdio::is_our_host() && !FOLDERS.get().unwrap_or_default().lines().any(is_named);
    match folder_of(path) {
        Some((index, rest)) if has_numbers_only() => Path::new(&format!("mnt{index}")).join(rest),
        // The C library finds no folder behind `./`, and takes what follows `data//` for an absolute path.
        _ => Path::new(path).components().filter(|part| *part != Component::CurDir).collect(),
    }
}

/// The innermost declared folder that holds `path`: its position and the rest of the path.
fn folder_of(path: &str) -> Option<(usize, &Path)> {
    let path = Path::new(path.trim_start_matches("./"));
    let folders = FOLDERS.get()?.lines().enumerate();
    folders.filter_map(|(index, folder)| Some((index, path.strip_prefix(folder).ok()?))).last()
}

fn explain(error: &io::Error, path: &str, verb: &str) -> HostError {
    // WASI calls reading one a bad descriptor.
    if cfg!(target_family = "wasm") && locate(path).is_dir() {
        return ErrorKind::Invalid.because(format_args!("cannot {verb} `{path}`: it is a folder"));
    }
    // WASI reports a path outside every mounted folder as missing. Inside one, some folder above it exists.
    let undeclared = cfg!(target_family = "wasm") && !locate(path).ancestors().any(Path::is_dir);
    let kind = match error.kind() {
        _ if undeclared => ErrorKind::Denied,
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => ErrorKind::Denied,
        io::ErrorKind::NotFound => ErrorKind::NotFound,
        io::ErrorKind::QuotaExceeded | io::ErrorKind::StorageFull => ErrorKind::TooLarge,
        _ => ErrorKind::Invalid,
    };
    if kind != ErrorKind::Denied {
        return kind.because(format_args!("cannot {verb} `{path}`: {error}"));
    }
    let inside = !path.starts_with('/') && !path.split('/').any(|part| part == "..");
    match path.trim_start_matches("./").rsplit_once('/') {
        Some((folder, _)) if inside && (undeclared || verb == "write") => kind.because(format_args!(
            "cannot {verb} `{path}`: plugin.toml needs `filesystem = true` under [permissions], and \"{folder}\" in `filesystem_{verb}_paths`"
        )),
        _ => kind.because(format_args!("cannot {verb} `{path}`: a plugin reaches only the subfolders that plugin.toml declares")),
    }
}
