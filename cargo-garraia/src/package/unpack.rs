//! Unpacks a stranger's archive. All of it is checked before any of it is written.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use garraia_host::{Manifest, text};
use tar::{Archive, EntryType};

use super::{FORMAT, FORMAT_MARK, MAX_ENTRIES, MAX_UNPACKED_BYTES};
use crate::exit::{Exit, OrExit};

/// Past `ANY_RATIO_BYTES`, real data does not shrink this much.
const MAX_RATIO: u64 = 200;
const ANY_RATIO_BYTES: u64 = 64 << 20;
/// Bounds the long names and other headers that the tar reader keeps in memory.
const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Gives the plugin's folder, which is `destination` or the archive's one folder inside it.
pub fn unpack(archive: &[u8], destination: &Path) -> Result<PathBuf> {
    let root = survey(archive).map_err(|error| format!("the package is refused: {error:#}")).or_exit(Exit::Invalid)?;
    let mut tar = Archive::new(MultiGzDecoder::new(archive));
    for entry in tar.entries()? {
        let mut entry = entry?;
        let Some((path, kind)) = classify(&entry)? else { continue };
        let path = destination.join(path);
        match kind {
            Kind::Folder => fs::create_dir_all(&path),
            Kind::File => fs::create_dir_all(garraia_host::files::parent(&path))
                .and_then(|()| io::copy(&mut entry, &mut fs::File::create_new(&path)?).map(drop)),
        }
        .with_context(|| format!("cannot unpack to {}", path.display()))?;
    }
    Ok(destination.join(root))
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    File,
    Folder,
}

fn survey(archive: &[u8]) -> Result<String> {
    ensure!(archive.starts_with(&[0x1f, 0x8b]), "it is not a .tar.gz file; make one with `cargo garraia publish`");
    let gzip = || MultiGzDecoder::new(archive);
    let comment = gzip().header().and_then(|header| Some(String::from_utf8_lossy(header.comment()?).into_owned()));
    let format = comment.and_then(|comment| comment.strip_prefix(FORMAT_MARK)?.parse().ok()).unwrap_or(FORMAT);
    ensure!(format <= FORMAT, "it has format {format}, from a newer release: upgrade cargo-garraia");

    let limit = (archive.len() as u64 * MAX_RATIO).clamp(ANY_RATIO_BYTES, MAX_UNPACKED_BYTES);
    let too_large = || {
        let rule = if limit < MAX_UNPACKED_BYTES {
            format!(", and to more than {MAX_RATIO} times its own size")
        } else {
            String::new()
        };
        format!("it unpacks to more than {}{rule}: its publisher must pack less data", text::size(limit))
    };
    let damaged = |error: io::Error| anyhow::anyhow!("it is cut short or damaged ({error}); fetch it again");

    // The raw pass sees extension headers as entries, before the reader would load one whole.
    let (mut tar, mut total) = (Archive::new(gzip()), 0u64);
    for (count, entry) in tar.entries()?.raw(true).enumerate() {
        let entry = entry.map_err(damaged)?;
        total = total.saturating_add(entry.size());
        ensure!(total <= limit, too_large());
        ensure!(count < 3 * MAX_ENTRIES, "it has more than {MAX_ENTRIES} files");
        ensure!(
            entry.header().entry_type().is_file() || entry.size() <= MAX_HEADER_BYTES,
            "it has a header of {}",
            text::size(entry.size())
        );
    }
    // Reading to the end checks gzip's own checksum.
    ensure!(io::copy(&mut tar.into_inner().take(limit), &mut io::sink()).map_err(damaged)? < limit, too_large());

    let (mut tar, mut seen, mut roots) = (Archive::new(gzip()), BTreeMap::new(), Vec::new());
    for entry in tar.entries()? {
        let entry = entry.map_err(damaged)?;
        // A pax header can override the size, and this pass would then see entries that the first did not.
        ensure!(entry.header().entry_size().is_ok_and(|size| size == entry.size()), "it gives a file two sizes");
        let Some((path, kind)) = classify(&entry)? else { continue };
        // Letter case counts for nothing on macOS and Windows.
        let key = path.to_lowercase();
        for (at, _) in key.match_indices('/') {
            ensure!(
                *seen.entry(key[..at].to_owned()).or_insert(Kind::Folder) == Kind::Folder,
                "{path:?} is inside a file"
            );
        }
        ensure!(
            seen.insert(key, kind).is_none_or(|earlier| (earlier, kind) == (Kind::Folder, Kind::Folder)),
            "it has {path:?} twice"
        );
        ensure!(seen.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} files");
        match path.split('/').collect::<Vec<_>>()[..] {
            [Manifest::FILE] => roots.insert(0, String::new()),
            [folder, Manifest::FILE] => roots.push(folder.into()),
            _ => {}
        }
    }
    match &roots[..] {
        [] => bail!("it has no plugin.toml, so it is no WASM plugin; a process plugin is installed from its folder"),
        [root, others @ ..] if others.is_empty() || root.is_empty() => Ok(root.clone()),
        _ => bail!("it holds more than one plugin"),
    }
}

/// `None` for an entry that stands for no file.
fn classify(entry: &tar::Entry<impl Read>) -> Result<Option<(String, Kind)>> {
    let bytes = entry.path_bytes();
    let path = std::str::from_utf8(&bytes)
        .ok()
        .filter(|path| path.len() <= MAX_PATH_BYTES && path.split('/').all(|name| name.len() <= MAX_NAME_BYTES))
        .with_context(|| {
            format!(
                "the path that starts {:?} is too long or not UTF-8: a path has at most {MAX_PATH_BYTES} bytes, and a name in it {MAX_NAME_BYTES}",
                String::from_utf8_lossy(&bytes[..bytes.len().min(100)])
            )
        })?;
    let kind = match entry.header().entry_type() {
        EntryType::Regular => Kind::File,
        EntryType::Directory => Kind::Folder,
        EntryType::XGlobalHeader => return Ok(None),
        EntryType::Symlink | EntryType::Link => {
            bail!("{path:?} is a link, which could lead outside the plugin's folder")
        }
        _ => bail!("{path:?} is a device or another special file"),
    };
    let names: Vec<_> = path.split('/').filter(|name| !["", "."].contains(name)).collect();
    ensure!(
        !path.starts_with('/') && !names.contains(&"..") && !path.contains(['\\', ':']),
        "{path:?} leads outside the plugin's folder"
    );
    ensure!(!path.contains(char::is_control), "{path:?} has a control character in its name");
    ensure!(
        !cfg!(windows) || names.iter().all(|name| garraia_host::files::is_portable_name(name)),
        "{path:?} has a name that Windows cannot store; ask its publisher to rename it"
    );
    // State is the host's to write; and macOS's tar adds a `._` twin of each file.
    let is_skipped =
        names.is_empty() || names.iter().any(|name| name.eq_ignore_ascii_case(".garraia") || name.starts_with("._"));
    Ok((!is_skipped).then(|| (names.join("/"), kind)))
}
