//! What a module says about itself, read without compiling or running it.

use garraia::wire::{ABI_VERSION, Description, HOST_MODULE, SECTION};
use serde::{Deserialize, Serialize};
use wasmparser::{Encoding, ExternalKind, Parser, Payload};

use crate::capability;
use crate::wasi;

/// The largest module that is loaded.
pub const MAX_BYTES: u64 = 256 << 20;
const MAX_DESCRIPTION_BYTES: usize = 4 << 20;
const REBUILD: &str = "build it again with `cargo garraia build`, or for the target wasm32-wasip1";

/// A module's imports and tools.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ModuleInfo {
    /// Sorted, and each named once.
    pub imports: Vec<Import>,
    /// Present in an SDK plugin.
    pub description: Option<Description>,
    /// The module's length without a description at its end, which makes no difference to its code.
    pub(crate) code_length: usize,
}

/// A function that a module needs from its host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Import {
    /// Such as `garraia_host`.
    pub module: String,
    /// Such as `http_request`.
    pub name: String,
}

/// Why a module cannot be a plugin.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum ModuleError {
    #[error("this is not a WebAssembly module: {REBUILD}")]
    NotWasm,
    #[error(
        "this is a WebAssembly component, but a plugin is a core module: build it for wasm32-wasip1, not wasm32-wasip2"
    )]
    Component,
    #[error("the module is cut short or damaged ({0}): copy it again, or {REBUILD}")]
    Damaged(String),
    #[error("the tools' docs and schemas take more than 4 MiB: shorten them, or split the plugin")]
    LargeDescription,
    #[error(
        "the module has no `_start`, so it is a library and not a command: give it a `fn main` and build it with `cargo garraia build`"
    )]
    NoStart,
    #[error("the module exports no `memory`, which WASI needs: {REBUILD}")]
    NoMemory,
    #[error("the module imports {}, which this host lacks: a plugin may import only WASI preview 1 and the `{HOST_MODULE}` functions; remove the code or the dependency that needs it", list(.0))]
    UnknownImports(Vec<Import>),
    #[error("the module was built for plugin ABI {0}, but this host has ABI {ABI_VERSION}: {fix}", fix = if *.0 > ABI_VERSION { "upgrade the host" } else { "run `cargo garraia sdk update` in the plugin and build it again" })]
    Abi(u32),
}

impl From<wasmparser::BinaryReaderError> for ModuleError {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl ModuleInfo {
    /// Reads a module, and checks that it is a command that this host can link.
    pub fn read(wasm: &[u8]) -> Result<Self, ModuleError> {
        if !wasm.starts_with(b"\0asm") {
            return Err(ModuleError::NotWasm);
        }
        let (mut imports, mut exports, mut description) = (Vec::new(), Vec::new(), None);
        let mut code_length = wasm.len();
        for payload in Parser::new(0).parse_all(wasm) {
            let payload = payload?;
            let is_description = matches!(&payload, Payload::CustomSection(section) if section.name() == SECTION);
            if let Some((_, range)) = payload.as_section().filter(|_| !is_description) {
                code_length = range.end;
            }
            match payload {
                Payload::Version { encoding: Encoding::Component, .. } => return Err(ModuleError::Component),
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        imports.push(Import { module: import.module.into(), name: import.name.into() });
                    }
                }
                Payload::ExportSection(section) => exports = section.into_iter().collect::<Result<_, _>>()?,
                Payload::CustomSection(section) if is_description => {
                    description = Some(read_description(section.data())?)
                }
                _ => {}
            }
        }
        imports.sort();
        imports.dedup();

        let exports = |name, kind| exports.iter().any(|export| export.name == name && export.kind == kind);
        let unknown: Vec<_> = imports.iter().filter(|import| !import.is_provided()).cloned().collect();
        if !exports("_start", ExternalKind::Func) {
            Err(ModuleError::NoStart)
        } else if !unknown.is_empty() {
            Err(ModuleError::UnknownImports(unknown))
        } else if !imports.is_empty() && !exports("memory", ExternalKind::Memory) {
            Err(ModuleError::NoMemory)
        } else {
            Ok(Self { imports, description, code_length })
        }
    }

    /// The names of the `garraia_host` functions that it imports.
    pub fn host_functions(&self) -> impl Iterator<Item = &str> {
        self.imports.iter().filter(|import| import.module == HOST_MODULE).map(|import| &*import.name)
    }
}

impl Import {
    fn is_provided(&self) -> bool {
        match &*self.module {
            HOST_MODULE => capability::is_function(&self.name),
            wasi::MODULE => wasi::is_function(&self.name),
            _ => false,
        }
    }
}

fn read_description(json: &[u8]) -> Result<Description, ModuleError> {
    #[derive(Deserialize)]
    struct Version {
        abi: u32,
    }
    let damaged = |problem: &dyn std::fmt::Display| ModuleError::Damaged(format!("in its list of tools: {problem}"));
    if json.len() > MAX_DESCRIPTION_BYTES {
        return Err(ModuleError::LargeDescription);
    }
    // The rest may have another shape in another version.
    let Version { abi } = serde_json::from_slice(json).map_err(|error| damaged(&error))?;
    if abi != ABI_VERSION {
        return Err(ModuleError::Abi(abi));
    }
    let description: Description = serde_json::from_slice(json).map_err(|error| damaged(&error))?;
    let mut names = std::collections::BTreeSet::new();
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    match description.tools.iter().find(|tool| !is_name(&tool.name) || !names.insert(&tool.name)) {
        Some(tool) => Err(damaged(&format_args!("{:?} is no name, or is there twice", tool.name))),
        None if description.tools.is_empty() => Err(damaged(&"it is empty")),
        None => Ok(description),
    }
}

fn list(imports: &[Import]) -> String {
    const SHOWN: usize = 5;
    let names: Vec<_> =
        imports.iter().take(SHOWN).map(|import| format!("`{}::{}`", import.module, import.name)).collect();
    match imports.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
