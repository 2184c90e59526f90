//! A package: a plugin's folder as a reproducible `.tar.gz`, with its checksum and signature beside it.

mod contents;
mod format;
#[cfg(test)]
mod fuzz;
mod listing;
pub mod signature;
mod unpack;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use garraia_host::{Bundle, text};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub use contents::Contents;
pub use format::Format;
pub use listing::{Listing, config_schema, tools_provided};
use signature::PublicKey;

use crate::exit::{Exit, OrExit};

pub const MAX_BYTES: u64 = 256 << 20;
pub const MAX_UNPACKED_BYTES: u64 = 512 << 20;
pub const MAX_ENTRIES: usize = 20_000;
/// The gzip header's comment. An archive without one, as `tar` makes, is read the same way.
const FORMAT_MARK: &str = "garraia-package ";
const FORMAT: u32 = 1;
/// Starts the name of whatever is still being written.
pub const PARTIAL: &str = ".partial";

/// An archive that matches everything that was said about it.
pub struct Package {
    pub archive: Vec<u8>,
    /// Set if it is signed, and the signature holds.
    pub key: Option<PublicKey>,
    listing: Option<Listing>,
}

/// What came with an archive.
#[derive(Default)]
pub struct Claims {
    /// The text of a `.sha256` file.
    pub checksum: Option<Vec<u8>>,
    /// The text of a `.minisig` file.
    pub signature: Option<Vec<u8>>,
    pub listing: Option<Listing>,
}

impl Package {
    /// Reads a package, or its `NAME-VERSION.json`, with the files beside it.
    pub fn read(path: &Path, key: Option<&PublicKey>) -> Result<Self> {
        let read = |path: &Path, limit| {
            files::read_limited(path, limit)
                .with_context(|| format!("cannot read {}", path.display()))
                .or_exit(Exit::Invalid)
        };
        if path.extension().is_some_and(|kind| kind == "json") {
            let listing = Listing::parse(&Source::read(path, Listing::MAX_BYTES).or_exit(Exit::Invalid)?)?;
            return Self::verify(
                read(&path.with_file_name(listing.file_name()), MAX_BYTES)?,
                Claims { listing: Some(listing), ..Claims::default() },
                key,
            );
        }
        let beside = |suffix| {
            Some(with_suffix(path, suffix))
                .filter(|path| path.exists())
                .map(|path| read(&path, Listing::MAX_BYTES))
                .transpose()
        };
        Self::verify(
            read(path, MAX_BYTES)?,
            Claims { checksum: beside(".sha256")?, signature: beside(".minisig")?, listing: None },
            key,
        )
    }

    /// With `key`, the package must be signed by it.
    pub fn verify(archive: Vec<u8>, claims: Claims, key: Option<&PublicKey>) -> Result<Self> {
        let as_text = |bytes: Vec<u8>| text::decode(&bytes).map(|text| text.into_owned()).or_exit(Exit::Invalid);
        let (actual, listed) = (sha256(&archive), claims.listing.as_ref());
        for stated in claims.checksum.map(as_text).transpose()?.iter().chain(listed.map(|listing| &listing.sha256)) {
            if !stated.to_lowercase().split(|c: char| !c.is_ascii_hexdigit()).any(|word| word == actual) {
                return Err(Exit::Invalid.because(format_args!(
                    "the package does not match its checksum: its SHA-256 is {actual}, not {:.64}. It was cut short or changed; fetch it again, or tell its publisher",
                    stated.trim()
                )));
            }
        }
        let signature = claims.signature.map(as_text).transpose()?.or_else(|| listed?.signature.clone());
        let key = signature::verify(&archive, signature.as_deref(), key).or_exit(Exit::Invalid)?;
        Ok(Self { archive, key, listing: claims.listing })
    }

    /// The plugin, in a folder that lasts as long as the `TempDir`.
    pub fn unpack(&self) -> Result<(Bundle, TempDir)> {
        let files = tempfile::tempdir().context("cannot make a temporary folder")?;
        let root = unpack::unpack(&self.archive, files.path())?;
        // The user never saw the temporary folder.
        let inside = |error: garraia_host::LoadError| {
            error.to_string().replace(&format!("{}{}", files.path().display(), std::path::MAIN_SEPARATOR), "")
        };
        let bundle = Bundle::open(&root)
            .map_err(|error| Exit::Invalid.because(format_args!("in the package, {}", inside(error))))?;
        let plugin = &bundle.manifest.plugin;
        match &self.listing {
            Some(listing) if (&listing.name, &listing.version) != (&plugin.name, &plugin.version) => Err(Exit::Invalid
                .because(format_args!(
                    "the package is listed as {} {}, but holds {} {}: tell its publisher",
                    listing.name, listing.version, plugin.name, plugin.version
                ))),
            _ => Ok((bundle, files)),
        }
    }
}

/// A package that is ready to be written or uploaded.
pub struct Release {
    pub archive: Vec<u8>,
    pub listing: Listing,
}

impl Release {
    /// As a host would get it.
    pub fn as_package(&self) -> Package {
        Package { archive: self.archive.clone(), key: None, listing: Some(self.listing.clone()) }
    }

    /// Writes the listing last, so that a reader who finds it finds the rest. Gives the paths.
    pub fn write_to(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let archive = folder.join(self.listing.file_name());
        let (checksum, listing) =
            (format!("{}  {}\n", self.listing.sha256, self.listing.file_name()), self.listing.to_json()?);
        let files = [
            (archive.clone(), Some(&self.archive[..])),
            (with_suffix(&archive, ".sha256"), Some(checksum.as_bytes())),
            (with_suffix(&archive, ".minisig"), self.listing.signature.as_deref().map(str::as_bytes)),
            (folder.join(Listing::own_name(&self.listing.name, &self.listing.version)), Some(listing.as_bytes())),
        ];
        // All are written before any is put in place, so a full disk leaves an earlier set whole.
        let write = || {
            std::fs::create_dir_all(folder)?;
            let staging = tempfile::Builder::new().prefix(PARTIAL).tempdir_in(folder)?;
            let staged = |path: &Path| staging.path().join(path.file_name().unwrap_or_default());
            files.iter().try_for_each(|(path, content)| {
                content.map_or(Ok(()), |content| files::write_atomic(&staged(path), content, Readers::Anyone))
            })?;
            files.iter().try_for_each(|(path, content)| match content {
                Some(_) => std::fs::rename(staged(path), path),
                None if path.exists() => std::fs::remove_file(path),
                None => Ok(()),
            })
        };
        write().with_context(|| format!("cannot write the package to {}", folder.display()))?;
        Ok(files.into_iter().filter_map(|(path, content)| content.map(|_| path)).collect())
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}
