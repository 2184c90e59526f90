//! The folders that a guest finds open when it starts.

use std::collections::BTreeMap;

use wasmtime::Result;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::manifest::Access;
use crate::sandbox::{Grants, mounts};

const FIRST: i32 = 3;

/// What each such descriptor stands for. A guest may close or move them.
#[derive(Default)]
pub struct Preopens(BTreeMap<i32, Preopen>);

#[derive(Clone, Copy, PartialEq)]
pub enum Preopen {
    /// By its place among the declared folders.
    Folder(usize),
    /// `.`, where the C library sends each path that starts with no folder's name: `./data/a`, and undeclared ones.
    Root,
}

impl Preopens {
    /// Every folder as `mntN` first, so that each has the descriptor that a stock host gives it.
    pub fn open(builder: &mut WasiCtxBuilder, grants: &Grants) -> Result<Self> {
        let (mut folders, mut preopens) = (Vec::new(), Vec::new());
        for (folder, access) in grants.manifest().permissions.folders() {
            let permissions = if access == Access::Write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            folders.push((mounts::open(grants, folder, access)?, folder, permissions));
        }
        // Go's runtime finds a folder only under an absolute name.
        for start in [None, Some(""), Some("/")] {
            for (index, (path, folder, permissions)) in folders.iter().enumerate() {
                let name = start.map_or_else(|| format!("mnt{index}"), |start| format!("{start}{folder}"));
                builder.preopened_dir(path, name, *permissions)?;
                preopens.push(Preopen::Folder(index));
            }
        }
        // The plugin's own folder is never opened. A declared one holds its descriptor, and no path is looked up there.
        if let Some((path, ..)) = folders.first() {
            builder.preopened_dir(path, ".", FsPerms::ReadOnly)?;
            preopens.push(Preopen::Root);
        }
        Ok(Self((FIRST..).zip(preopens).collect()))
    }

    pub fn get(&self, fd: i32) -> Option<Preopen> {
        self.0.get(&fd).copied()
    }

    pub fn descriptor_of(&self, folder: usize) -> Option<i32> {
        self.0.iter().find(|(_, preopen)| **preopen == Preopen::Folder(folder)).map(|(fd, _)| *fd)
    }

    pub fn moved(&mut self, from: i32, to: Option<i32>) {
        let preopen = self.0.remove(&from);
        self.0.extend(to.zip(preopen));
    }
}
