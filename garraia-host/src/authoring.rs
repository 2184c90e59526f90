//! What a build tool needs of the sandbox: a quick compiler, other entry points, snapshots and profiles.

use std::time::Duration;

use wasmtime::{GuestProfiler, Instance, Store, Strategy, Val};
use wasmtime_wizer::{InstanceState, SnapshotVal, ValType, Wizer};

use crate::sandbox::{Driver, Guest, Sandbox, block_on};
use crate::{Bundle, Call, Environment, Host, HostBuilder, LoadError, Plugin, Report, Time};

const SAMPLE_INTERVAL: Duration = Duration::from_micros(200);

impl HostBuilder {
    /// Compiles several times faster, to slower code: for a module that is run only a few times.
    pub fn quick_compiler(mut self) -> Self {
        if cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            self.strategy = Strategy::Winch;
        }
        self
    }

    /// Interrupts guests often enough for [`Plugin::profile`].
    pub fn profiling(mut self) -> Self {
        self.tick = SAMPLE_INTERVAL;
        self
    }
}

impl Plugin {
    /// Runs an export other than `_start`, if the module has it.
    pub fn call_export(&self, name: &str) -> Option<Report> {
        let export = self.grants.plugin.linked.module().get_export_index(name)?;
        let (report, _) =
            self.with_sandbox(Call::default(), async |sandbox| sandbox.enter(&self.grants, &export).await.map(drop));
        Some(report)
    }

    /// Runs a call, and also gives its profile in the Firefox Profiler's format.
    pub fn profile(&self, call: Call) -> Result<(Report, Vec<u8>), LoadError> {
        let (plugin, mut json) = (&self.grants.plugin, Vec::new());
        let (name, module) = (plugin.manifest.plugin.name.to_string(), plugin.linked.module());
        let profiler = GuestProfiler::new(module.engine(), &name, SAMPLE_INTERVAL, [(name.clone(), module.clone())])
            .map_err(LoadError::engine)?;
        let mut sampled = None;
        let (report, _) = self.with_sandbox(call, async |sandbox| {
            sandbox.store.data_mut().profiler = Some(Box::new(profiler));
            let result = sandbox.enter(&self.grants, &plugin.start).await;
            sampled = sandbox.store.data_mut().profiler.take();
            result
        });
        sampled.map_or(Ok(()), |profiler| profiler.finish(&mut json)).map_err(LoadError::engine)?;
        Ok((report, json))
    }

    fn with_sandbox<T>(
        &self,
        call: Call,
        work: impl AsyncFnOnce(&mut Sandbox) -> wasmtime::Result<T>,
    ) -> (Report, Option<T>) {
        block_on(async {
            let _slot = self.grants.plugin.host.slot().await;
            let mut sandbox = Sandbox::new(&self.grants, call, Driver::Blocking);
            match work(&mut sandbox).await {
                Ok(value) => (sandbox.finish(None), Some(value)),
                Err(error) => (sandbox.finish(Some(error)), None),
            }
        })
    }
}

impl Host {
    /// Loads a module as it runs at build time: under its limits, but with no permissions, settings,
    /// secrets or state, and with fixed clocks and randomness.
    pub fn load_sealed(&self, mut bundle: Bundle) -> Result<Plugin, LoadError> {
        let limits = bundle.manifest.limits;
        bundle.manifest = crate::Manifest::bare(bundle.manifest.plugin.name);
        bundle.manifest.limits = limits;
        self.load_bundle(&bundle, Environment { time: Time::Fixed { seed: 0 }, ..Environment::default() })
    }

    /// Runs `export` sealed. If it returns, also gives a module that starts with the memory it left.
    pub fn snapshot(&self, bundle: &Bundle, export: &str) -> Result<(Report, Option<Vec<u8>>), LoadError> {
        let unfit = |error: wasmtime::Error| {
            LoadError::content(&bundle.module_path, format!("the module cannot be snapshotted: {error:#}"))
        };
        let mut wizer = Wizer::new();
        let (context, wasm) = wizer.init_func(export).instrument(&bundle.wasm).map_err(unfit)?;
        let plugin = self.load_sealed(bundle.with_module(wasm)?)?;
        let export = plugin
            .grants
            .plugin
            .linked
            .module()
            .get_export_index(export)
            .ok_or_else(|| unfit(wasmtime::format_err!("it has no `{export}`")))?;
        Ok(plugin.with_sandbox(Call::default(), async |sandbox| {
            let instance = sandbox.enter(&plugin.grants, &export).await?;
            wizer.snapshot(&context, &mut Initialised { store: &mut sandbox.store, instance }).await
        }))
    }
}

/// Wizer asks only for exports that it added itself.
struct Initialised<'a> {
    store: &'a mut Store<Guest>,
    instance: Instance,
}

impl InstanceState for Initialised<'_> {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        match self.instance.get_global(&mut *self.store, name).expect("Wizer exported it").get(&mut *self.store) {
            Val::I32(value) => SnapshotVal::I32(value),
            Val::I64(value) => SnapshotVal::I64(value),
            Val::F32(bits) => SnapshotVal::F32(bits),
            Val::F64(bits) => SnapshotVal::F64(bits),
            Val::V128(value) => SnapshotVal::V128(value.as_u128()),
            _ => unreachable!("Wizer refuses modules with mutable reference globals"),
        }
    }

    async fn memory_contents(&mut self, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        contents(self.instance.get_memory(&mut *self.store, name).expect("Wizer exported it").data(&*self.store));
    }
}
