//! The files that make up a plugin: the one list that `build`, `publish` and `install` all copy.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, GzBuilder};
use garraia_host::manifest::{Access, Folder};
use garraia_host::text::{self, Source};
use garraia_host::{Bundle, Manifest};
use tar::{EntryType, Header};

use super::{FORMAT, FORMAT_MARK, MAX_BYTES, MAX_ENTRIES, MAX_UNPACKED_BYTES};
use crate::exit::{Exit, OrExit};
use crate::ui;

/// 2020-01-01. Any fixed time will do, but `tar` complains of zero.
const MODIFIED: u64 = 1_577_836_800;
/// No key file is larger.
const MAX_KEY_BYTES: u64 = 32 << 10;

enum Entry<'a> {
    Folder,
    File(PathBuf),
    Bytes(Cow<'a, [u8]>),
}

/// By path, with forward slashes. A folder comes before what it holds.
#[derive(Default)]
pub struct Contents<'a>(BTreeMap<String, Entry<'a>>);

impl<'a> Contents<'a> {
    /// The manifest, the module, the README, the licences and the read folders.
    pub fn of(bundle: &'a Bundle) -> Result<Self> {
        let permissions = &bundle.manifest.permissions;
        for folder in permissions
            .filesystem_read_paths
            .iter()
            .filter(|folder| permissions.filesystem_write_paths.contains(folder))
        {
            if folder.under(&bundle.root).read_dir().is_ok_and(|mut files| files.next().is_some()) {
                return Err(Exit::Invalid.because(format_args!(
                    "\"{folder}\" is both a read folder, whose files are packaged, and a write folder, whose files never are: \
                     take it out of one list in plugin.toml, and give the plugin another folder for that use"
                )));
            }
        }
        let mut contents = Self::data_of(bundle).or_exit(Exit::Invalid)?;
        // A stock host reads UTF-8 alone, and a checkout's line ends must not change the package.
        let manifest = Source::read(&bundle.root.join(Manifest::FILE), Manifest::MAX_BYTES)?.text.replace("\r\n", "\n");
        contents.0.insert(Manifest::FILE.into(), Entry::Bytes(manifest.into_bytes().into()));
        contents.0.insert(format!("{}.wasm", bundle.manifest.plugin.name), Entry::Bytes(bundle.wasm().into()));
        for entry in bundle.root.read_dir()? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
            if is_notice(&name) && path.is_file() && !is_private(&path) {
                contents.0.insert(name, Entry::File(path));
            }
        }
        Ok(contents)
    }

    /// The read folders, without keys, hidden files or the write folders inside them.
    pub fn data_of(bundle: &Bundle) -> Result<Self> {
        let (mut contents, permissions) = (Self::default(), &bundle.manifest.permissions);
        let written: Vec<_> =
            permissions.filesystem_write_paths.iter().map(|folder| folder.under(&bundle.root)).collect();
        for (folder, _) in permissions.folders().into_iter().filter(|(_, access)| *access == Access::Read) {
            let name = folder.to_string();
            contents.0.extend(name.match_indices('/').map(|(at, _)| (name[..at].into(), Entry::Folder)));
            let is_wanted = |entry: &walkdir::DirEntry| {
                let is_left_out = entry.depth() > 0 && is_private(entry.path());
                if is_left_out && ![".gitkeep", ".gitignore", ".DS_Store"].iter().any(|name| entry.file_name() == *name)
                {
                    ui::warning(format_args!(
                        "{} is left out, since it is hidden or looks like a key",
                        entry.path().display()
                    ));
                }
                !is_left_out && !written.iter().any(|folder| folder == entry.path())
            };
            for entry in walkdir::WalkDir::new(folder.under(&bundle.root)).into_iter().filter_entry(is_wanted) {
                let entry = entry?;
                let shown = entry.path().display();
                ensure!(
                    entry.file_type().is_dir() || entry.file_type().is_file(),
                    "{shown} is a link or a special file, which a plugin cannot carry: put the real file there"
                );
                let names: Option<Vec<_>> =
                    entry.path().strip_prefix(&bundle.root)?.iter().map(|name| name.to_str()).collect();
                let path = names.map(|names| names.join("/")).filter(|path| path.parse::<Folder>().is_ok());
                let path =
                    path.with_context(|| format!("{shown} has a name that some systems cannot store: rename it"))?;
                contents.0.insert(
                    path,
                    if entry.file_type().is_dir() { Entry::Folder } else { Entry::File(entry.into_path()) },
                );
            }
        }
        Ok(contents)
    }

    /// Each file, with its size.
    pub fn files(&self) -> impl Iterator<Item = (&str, u64)> {
        self.0.iter().filter_map(|(path, entry)| match entry {
            Entry::Folder => None,
            Entry::File(file) => Some((&**path, file.metadata().map_or(0, |file| file.len()))),
            Entry::Bytes(bytes) => Some((&**path, bytes.len() as u64)),
        })
    }

    pub fn write_to(&self, root: &Path) -> Result<()> {
        fs::create_dir_all(root).with_context(|| format!("cannot create {}", root.display()))?;
        for (path, entry) in &self.0 {
            let path = root.join(path);
            match entry {
                Entry::Folder => fs::create_dir_all(&path),
                // Not `fs::copy`, which would carry over a mode that forbids the next write.
                Entry::File(file) => fs::File::open(file)
                    .and_then(|mut file| std::io::copy(&mut file, &mut fs::File::create(&path)?))
                    .map(drop),
                Entry::Bytes(bytes) => fs::write(&path, bytes),
            }
            .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// The same contents give the same bytes, whoever packs them, where and when.
    pub fn pack(&self, name: &str) -> Result<Vec<u8>> {
        let size: u64 = self.files().map(|(_, size)| size).sum();
        let too_large = |what: String| {
            Exit::Invalid.because(format_args!(
                "the package would have {what}, which no host installs: move data out of the read folders"
            ))
        };
        if size > MAX_UNPACKED_BYTES {
            return Err(too_large(format!("more than {} when unpacked", text::size(MAX_UNPACKED_BYTES))));
        }
        if self.0.len() >= MAX_ENTRIES {
            return Err(too_large(format!("more than {MAX_ENTRIES} files and folders")));
        }
        let is_portable = |path: &str| path.split('/').all(garraia_host::files::is_portable_name);
        if let Some(path) = self.0.keys().find(|path| !is_portable(path)) {
            ui::warning(format_args!(
                "Windows cannot store {path:?}, so the package will not install there: rename it"
            ));
        }
        let progress = ui::transfer("Packing", Some(size));
        let gzip = GzBuilder::new().mtime(0).operating_system(255).comment(format!("{FORMAT_MARK}{FORMAT}"));
        let mut tar = tar::Builder::new(gzip.write(Vec::new(), Compression::default()));
        for (path, entry) in [(&String::new(), &Entry::Folder)].into_iter().chain(&self.0) {
            let (kind, mode, content) = match entry {
                Entry::Folder => (EntryType::Directory, 0o755, Cow::default()),
                Entry::File(file) => (
                    EntryType::Regular,
                    0o644,
                    fs::read(file).with_context(|| format!("cannot read {}", file.display()))?.into(),
                ),
                Entry::Bytes(bytes) => (EntryType::Regular, 0o644, Cow::Borrowed(&**bytes)),
            };
            let mut header = Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_mtime(MODIFIED);
            header.set_uid(0);
            header.set_gid(0);
            header.set_size(content.len() as u64);
            tar.append_data(&mut header, format!("{name}/{path}"), progress.wrap_read(&*content))?;
        }
        let archive = tar.into_inner()?.finish()?;
        if archive.len() as u64 > MAX_BYTES {
            return Err(too_large(format!("more than {} when packed", text::size(MAX_BYTES))));
        }
        Ok(archive)
    }
}

fn is_notice(name: &str) -> bool {
    let name = name.to_lowercase();
    let (stem, kind) =
        name.rsplit_once('.').filter(|(_, kind)| kind.contains(char::is_alphabetic)).unwrap_or((&name, "txt"));
    let is_known = |start: &&str| {
        stem.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '.', '_']))
    };
    ["md", "txt", "rst", "markdown"].contains(&kind)
        && ["readme", "license", "licence", "copying", "notice", "unlicense"].iter().any(is_known)
}

fn is_private(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let holds_key = || {
        let content = garraia_host::files::read_limited(path, MAX_KEY_BYTES).unwrap_or_default();
        let content = String::from_utf8_lossy(&content);
        content.contains("PRIVATE KEY-----")
            || content.contains("PRIVATE KEY BLOCK-----")
            || content.starts_with("untrusted comment:") && content.contains("secret key")
    };
    name.starts_with('.')
        || [".env", ".key", ".p12", ".pfx", ".jks"].iter().any(|ending| name.ends_with(ending))
        || ["id_rsa", "id_ecdsa", "id_ed25519"].contains(&&*name)
        || path.is_file() && holds_key()
}
