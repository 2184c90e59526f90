//! Tells whether files have changed, by their times and sizes.

use std::fs::{File, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use parking_lot::RwLock;

type Facts = Option<(SystemTime, u64)>;
pub type Stamp = Vec<Facts>;

pub fn of(paths: &[PathBuf]) -> Stamp {
    paths.iter().map(|path| facts(path.metadata())).collect()
}

/// A file that is looked at for every call. It is kept open, since finding its path shows in a small one.
pub struct Mark {
    path: PathBuf,
    file: RwLock<Option<File>>,
}

impl Mark {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: RwLock::default() }
    }

    pub fn look(&self) -> Facts {
        facts(self.file.read().as_ref().map_or_else(|| self.path.metadata(), File::metadata))
    }

    /// Also notices a file that was deleted and made again.
    pub fn look_afresh(&self) -> Facts {
        *self.file.write() = File::open(&self.path).ok();
        self.look()
    }
}

fn facts(file: io::Result<Metadata>) -> Facts {
    file.ok().and_then(|file| Some((file.modified().ok()?, file.len())))
}
