//! A compiled plugin, and a call to it.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::{InstancePre, ModuleExport};

use crate::sandbox::{self, Driver, Grants, Guest};
use crate::{Bundle, Description, Environment, Host, LoadError, Manifest, Report, ToolDescription};

/// A plugin that is ready to call. A clone is cheap, and shares the compiled code.
#[derive(Clone)]
pub struct Plugin {
    pub(crate) grants: Arc<Grants>,
}

/// The part of a plugin that is the same in every environment.
pub(crate) struct Compiled {
    pub host: Host,
    pub manifest: Manifest,
    pub root: PathBuf,
    pub description: Option<Description>,
    pub linked: InstancePre<Guest>,
    pub start: ModuleExport,
    pub memory: Option<ModuleExport>,
}

/// The input and arguments of one call.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub(crate) input: Bytes,
    pub(crate) arguments: Vec<String>,
}

impl Call {
    /// A call with this on stdin: for an SDK plugin, the input as JSON.
    pub fn new(input: impl Into<Bytes>) -> Self {
        Self { input: input.into(), arguments: Vec::new() }
    }

    /// Chooses among an SDK plugin's tools.
    pub fn tool(mut self, name: impl Into<String>) -> Self {
        self.arguments.insert(0, name.into());
        self
    }

    /// Gives a plain program its `argv[1..]`.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }
}

impl Plugin {
    pub(crate) fn new(host: &Host, bundle: &Bundle, environment: Environment) -> Result<Self, LoadError> {
        let unfit = |problem: String| LoadError::content(&bundle.module_path, problem);
        let module = host.compile(&bundle.wasm[..bundle.info.code_length]).map_err(|error| {
            unfit(format!("the module is invalid, or needs a WebAssembly feature that is off here ({error:#}): build it again for wasm32-wasip1"))
        })?;
        let linked = host.linker().instantiate_pre(&module).map_err(|error| {
            unfit(format!("an import does not match this host's ({error:#}): correct its signature, or build the module with the SDK"))
        })?;
        let is_command = module
            .get_export("_start")
            .is_some_and(|start| start.func().is_some_and(|start| start.params().len() + start.results().len() == 0));
        let start = module.get_export_index("_start").filter(|_| is_command);
        let compiled = Compiled {
            host: host.clone(),
            manifest: bundle.manifest.clone(),
            root: std::path::absolute(&bundle.root).map_err(|error| LoadError::content(&bundle.root, error))?,
            description: bundle.info.description.clone(),
            start: start.ok_or_else(|| {
                unfit("`_start` must take and return nothing: build the module as a WASI command".into())
            })?,
            memory: module.get_export_index("memory"),
            linked,
        };
        Ok(Self { grants: Arc::new(Grants::new(Arc::new(compiled), environment)) })
    }

    /// The same code with other settings, state or folders. Nothing is compiled again.
    pub fn with_environment(&self, environment: Environment) -> Self {
        Self { grants: Arc::new(Grants::new(self.grants.plugin.clone(), environment)) }
    }

    /// As [`with_environment`](Self::with_environment), with the read folders under `root`.
    #[cfg(feature = "authoring")]
    pub fn with_root(&self, root: PathBuf, environment: Environment) -> Self {
        let mut grants = Grants::new(self.grants.plugin.clone(), environment);
        grants.read_root = root;
        Self { grants: Arc::new(grants) }
    }

    /// What it may do.
    pub fn manifest(&self) -> &Manifest {
        &self.grants.plugin.manifest
    }

    /// The tools of an SDK plugin. A plain program has none.
    pub fn tools(&self) -> &[ToolDescription] {
        self.grants.plugin.description.as_ref().map_or(&[], |description| &description.tools)
    }

    /// Runs a call in a fresh sandbox, on this thread. If every sandbox is in use, it waits for one.
    pub fn call(&self, call: Call) -> Report {
        sandbox::block_on(sandbox::run(&self.grants, call, Driver::Blocking))
    }

    /// As [`call`](Self::call), on any executor. A busy guest yields every 10 ms, and dropping
    /// the future stops it.
    pub async fn call_async(&self, call: Call) -> Report {
        sandbox::run(&self.grants, call, Driver::Async).await
    }
}
