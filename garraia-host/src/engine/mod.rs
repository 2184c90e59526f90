//! The compiler and the pool of sandboxes that all plugins share.

mod cache;
pub mod reactor;
mod slots;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use wasmtime::{Config, Enabled, Engine, Linker, Module, PoolingAllocationConfig, Strategy, WasmBacktraceDetails};

use crate::sandbox::{Guest, MAX_TABLE_ELEMENTS, MAX_TABLES};
use crate::{Bundle, Environment, LoadError, Plugin};
use cache::Cache;
use slots::Slots;

/// Without a pool, each call maps memory of its own from an address space that is known to be small.
const UNPOOLED_CONCURRENCY: u32 = 8;

/// Loads plugins. Make one and share it: a clone is cheap.
#[derive(Clone)]
pub struct Host(Arc<Shared>);

struct Shared {
    linker: Linker<Guest>,
    cache: Option<Cache>,
    slots: Slots,
    metered: bool,
}

/// The settings of a [`Host`].
#[derive(Clone)]
pub struct HostBuilder {
    cache_dir: Option<PathBuf>,
    concurrency: u32,
    metered: bool,
    pub(crate) strategy: Strategy,
    pub(crate) tick: Duration,
}

impl Host {
    /// A host with the default settings.
    pub fn new() -> Result<Self, LoadError> {
        Self::builder().build()
    }

    /// Starts from the default settings: no cache, and 128 calls at once.
    pub fn builder() -> HostBuilder {
        HostBuilder {
            cache_dir: None,
            concurrency: 128,
            metered: false,
            strategy: Strategy::Cranelift,
            tick: Duration::from_millis(10),
        }
    }

    /// Loads a plugin's folder in [`Environment::for_folder`], or a bare module with no permissions.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Plugin, LoadError> {
        let path = path.as_ref();
        let bundle = Bundle::open(path)?;
        let environment =
            if path.is_dir() { Environment::for_folder(&bundle.manifest, path) } else { Environment::default() };
        self.load_bundle(&bundle, environment)
    }

    /// Compiles a plugin, or takes it from the cache.
    pub fn load_bundle(&self, bundle: &Bundle, environment: Environment) -> Result<Plugin, LoadError> {
        Plugin::new(self, bundle, environment)
    }

    pub(crate) fn compile(&self, wasm: &[u8]) -> wasmtime::Result<Module> {
        let engine = self.linker().engine();
        match &self.0.cache {
            Some(cache) => cache.load_or_compile(engine, wasm),
            None => Module::from_binary(engine, wasm),
        }
    }

    pub(crate) fn linker(&self) -> &Linker<Guest> {
        &self.0.linker
    }

    pub(crate) fn is_metered(&self) -> bool {
        self.0.metered
    }

    /// A place in the pool, and a running clock, for as long as the result is kept.
    pub(crate) async fn slot(&self) -> SemaphorePermit<'_> {
        self.0.slots.take().await
    }
}

impl HostBuilder {
    /// Keeps compiled code in this folder, which must be this user's alone. If it cannot be used,
    /// plugins are simply compiled at each load.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache_dir = Some(folder.into());
        self
    }

    /// How many calls run at once. Further ones wait.
    pub fn concurrency(mut self, calls: u32) -> Self {
        self.concurrency = calls.clamp(1, 10_000);
        self
    }

    /// Counts the instructions of each call, for [`Report::fuel`](crate::Report::fuel). It slows them.
    pub fn metered(mut self) -> Self {
        self.metered = true;
        self
    }

    /// Starts the host.
    pub fn build(self) -> Result<Host, LoadError> {
        let (engine, slots) = match Engine::new(self.config().allocation_strategy(self.pool())) {
            Ok(engine) => (engine, self.concurrency),
            // The pool reserves 4 GiB of addresses for each sandbox, which `ulimit -v` may forbid.
            Err(_) => {
                let mut config = self.config();
                config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
                (Engine::new(&config).map_err(LoadError::engine)?, self.concurrency.min(UNPOOLED_CONCURRENCY))
            }
        };
        let mut linker = Linker::new(&engine);
        crate::wasi::link(&mut linker)
            .and_then(|()| crate::capability::link(&mut linker))
            .map_err(LoadError::engine)?;
        Ok(Host(Arc::new(Shared {
            linker,
            cache: self.cache_dir.map(Cache::new),
            slots: Slots::new(slots as usize, &engine, self.tick).map_err(LoadError::engine)?,
            metered: self.metered,
        })))
    }

    fn config(&self) -> Config {
        let mut config = Config::new();
        config
            .strategy(self.strategy)
            .epoch_interruption(true)
            .consume_fuel(self.metered)
            // A second or a 64-bit memory would get round the memory limit's arithmetic.
            .wasm_multi_memory(false)
            .wasm_memory64(false)
            .max_wasm_stack(1 << 20)
            .wasm_backtrace_details(WasmBacktraceDetails::Enable)
            .wasm_backtrace_max_frames(std::num::NonZero::new(64));
        if cfg!(unix) {
            // Only native debuggers need it, and registering it slows each load.
            config.native_unwind_info(false);
        }
        config
    }

    fn pool(&self) -> PoolingAllocationConfig {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_core_instances(self.concurrency)
            .total_memories(self.concurrency)
            .total_stacks(self.concurrency)
            .total_tables(self.concurrency * MAX_TABLES)
            .max_tables_per_module(MAX_TABLES)
            .table_elements(MAX_TABLE_ELEMENTS)
            .max_core_instance_size(64 << 20)
            // Wiping a page costs far less than giving it back and faulting it in again.
            .linear_memory_keep_resident(8 << 20)
            .table_keep_resident(64 << 10)
            .max_unused_warm_slots(16)
            .pagemap_scan(Enabled::Auto);
        pool
    }
}
