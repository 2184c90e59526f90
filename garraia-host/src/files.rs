//! Reading and writing the host's own files.

use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::Path;

/// Reads a file, and refuses one of more than `limit` bytes without reading it all.
pub fn read_limited(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > limit {
        return Err(too_large(limit));
    }
    read_stream(file, size, limit)
}

/// Reads to the end, and refuses more than `limit` bytes. `expected` only sizes the buffer.
pub fn read_stream(stream: impl Read, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected.min(limit) as usize + 1);
    stream.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {}", crate::text::size(limit)))
}

/// Creates a folder, and any missing above it, for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Who may read a new file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    /// This user alone.
    Owner,
    /// Whoever the umask allows.
    Anyone,
}

/// Replaces a file by a rename, so a crash leaves the old content or the new, whole.
pub fn write_atomic(path: &Path, content: &[u8], readers: Readers) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if readers == Readers::Owner {
        0o600
    } else {
        0o666
    }));
    #[cfg(not(unix))]
    let _ = readers;
    let mut file = builder.prefix(".partial").tempfile_in(parent(path))?;
    file.as_file_mut().write_all(content)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

/// Whether Windows takes this for the name of a file. It drops a last dot or space, so that `". "` is the folder
/// itself, and it has a device for names such as `NUL.txt` in every folder.
pub fn is_portable_name(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or(stem.strip_prefix("LPT"));
    let is_device = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"].contains(&&*stem)
        || port.and_then(|number| number.parse().ok()).is_some_and(|digit: char| "123456789¹²³".contains(digit));
    !is_device && !name.ends_with(['.', ' ']) && !name.contains(|c: char| c < ' ' || r#"<>:"/\|?*"#.contains(c))
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
