//! A plugin's files, read and checked but not yet compiled.

use std::path::{Path, PathBuf};

use crate::manifest::{Access, Name};
use crate::module::{self, ModuleInfo};
use crate::{LoadError, Manifest, ToolDescription, files};

/// A manifest, a module and the folder of their data.
#[derive(Clone)]
#[non_exhaustive]
pub struct Bundle {
    /// What the plugin may do.
    pub manifest: Manifest,
    /// The folder that holds its read folders.
    pub root: PathBuf,
    /// Where its module was read from.
    pub module_path: PathBuf,
    /// The module.
    pub(crate) wasm: Vec<u8>,
    /// The module's imports and tools.
    pub info: ModuleInfo,
}

impl Bundle {
    /// Reads a plugin's folder, or a bare module, which gets no permissions.
    pub fn open(path: &Path) -> Result<Self, LoadError> {
        if !path.is_dir() {
            let name = Name::closest_to(&path.file_stem().unwrap_or_default().to_string_lossy());
            return Self::assemble(Manifest::bare(name), path, files::parent(path));
        }
        let manifest = Manifest::read(&path.join(Manifest::FILE))?;
        let module = Self::find_module(path, &manifest.plugin.name)?;
        Self::assemble(manifest, &module, path)
    }

    /// The module in a plugin's folder: `NAME.wasm`, else `plugin.wasm`.
    fn find_module(folder: &Path, name: &Name) -> Result<PathBuf, LoadError> {
        let mut candidates = [format!("{name}.wasm"), "plugin.wasm".into()].into_iter().map(|file| folder.join(file));
        candidates.find(|path| path.is_file()).ok_or_else(|| {
            LoadError::content(folder, format!("there is no {name}.wasm or plugin.wasm: copy the module here, or make the folder with `cargo garraia build`"))
        })
    }

    /// Joins a manifest, a module and a data folder that are in different places.
    fn assemble(manifest: Manifest, module: &Path, root: &Path) -> Result<Self, LoadError> {
        let wasm = files::read_limited(module, module::MAX_BYTES)
            .map_err(|error| LoadError::content(module, format!("cannot read the module: {error}")))?;
        Self::from_parts(manifest, wasm, module, root)
    }

    /// Joins a manifest, a module in memory and a data folder. `module` names it in errors.
    pub fn from_parts(manifest: Manifest, wasm: Vec<u8>, module: &Path, root: &Path) -> Result<Self, LoadError> {
        let info = ModuleInfo::read(&wasm).map_err(|error| LoadError::content(module, error))?;
        for (folder, _) in manifest.permissions.folders().into_iter().filter(|(_, access)| *access == Access::Read) {
            crate::sandbox::mounts::resolve(root, folder).map_err(|error| {
                LoadError::content(&folder.under(root), format!("plugin.toml declares this folder, but {error}: make it a real folder, or remove it from `filesystem_read_paths`"))
            })?;
        }
        Ok(Self { manifest, root: root.into(), module_path: module.into(), wasm, info })
    }

    /// The same plugin with another module.
    pub fn with_module(&self, wasm: Vec<u8>) -> Result<Self, LoadError> {
        Self::from_parts(self.manifest.clone(), wasm, &self.module_path, &self.root)
    }

    /// The module.
    pub fn wasm(&self) -> &[u8] {
        &self.wasm
    }

    /// The tools of an SDK plugin. A plain program has none.
    pub fn tools(&self) -> &[ToolDescription] {
        self.info.description.as_ref().map_or(&[], |description| &description.tools)
    }
}
