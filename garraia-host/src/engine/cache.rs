//! Compiled code on disk. It is native code, so it is taken only from a folder of this user's alone.
//!
//! An entry is Wasmtime's artifact followed by its BLAKE3 hash. Whatever is wrong with one is a miss.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wasmtime::{Engine, Module};

use crate::files;

const MAX_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 2000;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        // A subfolder of our own, named for the format, since old entries get deleted from it.
        Self { folder: folder.join("compiled-1") }
    }

    pub fn load_or_compile(&self, engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Module> {
        if files::create_private_dir(&self.folder).is_err()
            || !fs::metadata(&self.folder).is_ok_and(|folder| is_private(&folder))
        {
            return Module::from_binary(engine, wasm);
        }
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let path = self.folder.join(format!("{}-{:016x}", blake3::hash(wasm), settings.finish()));
        if let Ok(module) = load(engine, &path) {
            return Ok(module);
        }
        let module = Module::from_binary(engine, wasm)?;
        if let Err(error) = self.store(&module, &path) {
            tracing::debug!("compiled code was not cached: {error:#}");
        }
        Ok(module)
    }

    fn store(&self, module: &Module, path: &Path) -> wasmtime::Result<()> {
        // Private from the start. It is not synced, since the hash shows up a torn write.
        let (artifact, mut entry) = (module.serialize()?, tempfile::NamedTempFile::new_in(&self.folder)?);
        entry.write_all(&artifact)?;
        entry.write_all(blake3::hash(&artifact).as_bytes())?;
        entry.persist(path)?;
        Ok(self.forget_oldest()?)
    }

    fn forget_oldest(&self) -> io::Result<()> {
        let facts = |entry: fs::DirEntry| {
            let file = entry.metadata().ok()?;
            Some((file.accessed().unwrap_or(SystemTime::UNIX_EPOCH), file.len(), entry.path()))
        };
        let mut entries: Vec<_> = fs::read_dir(&self.folder)?.flatten().filter_map(facts).collect();
        entries.sort();
        let mut total = 0;
        for (newer, (_, size, path)) in entries.iter().rev().enumerate() {
            total += size;
            if total > MAX_BYTES || newer >= MAX_ENTRIES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

fn load(engine: &Engine, path: &Path) -> wasmtime::Result<Module> {
    let mut file = File::open(path)?;
    let facts = file.metadata()?;
    let (mut hasher, mut stored) = (blake3::Hasher::new(), [0; blake3::OUT_LEN]);
    hasher.update_reader((&file).take(facts.len().saturating_sub(stored.len() as u64)))?;
    file.read_exact(&mut stored)?;
    wasmtime::ensure!(is_private(&facts) && hasher.finalize() == stored, "the entry is damaged or not ours");
    // SAFETY: this user wrote the file, it is whole, and entries are replaced but never changed.
    unsafe { Module::deserialize_open_file(engine, file) }
}

#[cfg(unix)]
fn is_private(file: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o022 == 0
}

/// On Windows a profile's folders are their user's by inheritance.
#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}
