//! One call: a fresh instance, run under the manifest's limits.

mod ending;
mod grants;
mod limiter;
pub mod memory;
pub mod mounts;

use std::sync::Arc;
use std::time::Instant;

use wasmtime::{Instance, Memory, ModuleExport, Store, StoreContextMut, UpdateDeadline};

pub use ending::Stop;
pub use grants::Grants;
pub use limiter::{MAX_TABLE_ELEMENTS, MAX_TABLES};

use crate::capability::log::Logs;
use crate::wasi::{Clock, Files, Stdio};
use crate::{Call, Denial, Message, Report};
use limiter::Limiter;

/// Enough to show the author what is missing, and few enough that a loop cannot fill the host.
const MAX_DENIALS: usize = 20;

/// The host's side of one instance. Nothing in it outlives the call.
pub struct Guest {
    pub grants: Arc<Grants>,
    pub deadline: Instant,
    pub arguments: Vec<String>,
    pub stdio: Stdio,
    pub clock: Clock,
    /// Set up by the first WASI call that needs more than the standard streams.
    pub files: Option<Box<Files>>,
    pub memory: Option<Memory>,
    /// A reply that did not fit the guest's buffer.
    pub held_reply: Vec<u8>,
    pub logs: Logs,
    pub messages: Vec<Message>,
    denials: Vec<Denial>,
    limiter: Limiter,
    #[cfg(feature = "authoring")]
    pub profiler: Option<Box<wasmtime::GuestProfiler>>,
}

impl Guest {
    pub fn deny(&mut self, denial: Denial) -> crate::HostError {
        let error = crate::ErrorKind::Denied.because(&denial);
        if self.denials.len() < MAX_DENIALS && !self.denials.contains(&denial) {
            self.denials.push(denial);
        }
        error
    }

    pub fn check_deadline(&self) -> Result<(), Stop> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Stop::Timeout) }
    }
}

/// Who polls the call, which decides whether a busy guest has anyone to yield to.
#[derive(Clone, Copy)]
pub enum Driver {
    Blocking,
    Async,
}

/// Safe inside a Tokio task too, whose budget would otherwise wait for a scheduler that we block.
pub fn block_on<F: Future>(future: F) -> F::Output {
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

pub async fn run(grants: &Arc<Grants>, call: Call, driver: Driver) -> Report {
    let _slot = grants.plugin.host.slot().await;
    let mut sandbox = Sandbox::new(grants, call, driver);
    let result = sandbox.enter(grants, &grants.plugin.start).await;
    sandbox.finish(result.err())
}

pub struct Sandbox {
    pub store: Store<Guest>,
    started: Instant,
}

impl Sandbox {
    pub fn new(grants: &Arc<Grants>, call: Call, driver: Driver) -> Self {
        let (plugin, started) = (&*grants.plugin, Instant::now());
        let limits = &plugin.manifest.limits;
        let guest = Guest {
            grants: grants.clone(),
            deadline: started + limits.timeout(),
            arguments: call.arguments,
            stdio: Stdio::new(call.input, limits.max_output_bytes.get() as usize),
            clock: Clock::new(grants.environment.time, started),
            files: None,
            memory: None,
            held_reply: Vec::new(),
            logs: Logs::default(),
            messages: Vec::new(),
            denials: Vec::new(),
            limiter: Limiter::new(limits.max_memory_mb.mebibytes()),
            #[cfg(feature = "authoring")]
            profiler: None,
        };
        let mut store = Store::new(plugin.host.linker().engine(), guest);
        store.limiter(|guest| &mut guest.limiter);
        if plugin.host.is_metered() {
            store.set_fuel(u64::MAX).expect("the engine counts fuel");
        }
        store.set_epoch_deadline(1);
        match driver {
            Driver::Blocking => {
                store.epoch_deadline_callback(|store| on_tick(store).map(|()| UpdateDeadline::Continue(1)))
            }
            // Tokio's own yield lets its sockets and timers run first; elsewhere it is a plain one.
            Driver::Async => store.epoch_deadline_callback(|store| {
                on_tick(store).map(|()| UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
            }),
        }
        Self { store, started }
    }

    /// Creates the instance and runs one of its exports.
    pub async fn enter(&mut self, grants: &Grants, export: &ModuleExport) -> wasmtime::Result<Instance> {
        let store = &mut self.store;
        let instance = grants.plugin.linked.instantiate_async(&mut *store).await?;
        let function = instance.get_module_export(&mut *store, export).and_then(|export| export.into_func());
        let function = function.ok_or_else(|| wasmtime::format_err!("the entry point is not a function"))?;
        function.typed::<(), ()>(&*store)?.call_async(&mut *store, ()).await?;
        Ok(instance)
    }

    pub fn finish(self, error: Option<wasmtime::Error>) -> Report {
        let metered = self.store.data().grants.plugin.host.is_metered();
        let fuel = metered.then(|| u64::MAX - self.store.get_fuel().unwrap_or(0));
        let guest = self.store.into_data();
        let error =
            if guest.files.as_ref().is_some_and(|files| files.expired) { Some(Stop::Timeout.into()) } else { error };
        let mut report = Report {
            stdout: guest.stdio.stdout,
            stderr: guest.stdio.stderr,
            logs: guest.logs.entries,
            messages: guest.messages,
            denials: guest.denials,
            peak_memory_bytes: guest.limiter.peak,
            fuel,
            exit_code: Some(0),
            wall: self.started.elapsed(),
            ..Report::default()
        };
        if let Some(error) = error {
            ending::explain(&mut report, &error, guest.limiter.refused, &guest.grants.plugin.manifest.limits);
        }
        report
    }
}

/// Each call judges its own deadline by the clock, so no call's timer ends another.
fn on_tick(#[allow(unused_mut)] mut store: StoreContextMut<Guest>) -> wasmtime::Result<()> {
    #[cfg(feature = "authoring")]
    if let Some(mut profiler) = store.data_mut().profiler.take() {
        profiler.sample(&store, std::time::Duration::ZERO);
        store.data_mut().profiler = Some(profiler);
    }

    Ok(store.data().check_deadline()?)
}
