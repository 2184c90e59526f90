//! The one thread that makes running guests look at the clock.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// How many ticks pass between looks at whether any call is left, so that a stream of short calls seldom wakes it.
const ROUND: u32 = 50;

/// Advances the engine's epoch while there are calls, and sleeps while there are none.
pub struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    calls: AtomicUsize,
    resting: AtomicBool,
    stopped: AtomicBool,
}

/// Keeps the ticker going until it is dropped.
pub struct Ticking<'a>(&'a Shared);

impl Ticker {
    pub fn start(engine: &Engine, tick: Duration) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let (engine, state) = (engine.weak(), shared.clone());
        let run = move || {
            while !state.stopped.load(SeqCst) {
                // Said before looking, so that a call which starts in between sees it.
                state.resting.store(true, SeqCst);
                if state.calls.load(SeqCst) == 0 {
                    thread::park();
                }
                state.resting.store(false, SeqCst);
                for _ in 0..ROUND {
                    thread::sleep(tick);
                    let Some(engine) = engine.upgrade() else { return };
                    engine.increment_epoch();
                }
            }
        };
        let thread = thread::Builder::new().name("garraia-ticker".into()).stack_size(128 << 10).spawn(run)?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    pub fn for_call(&self) -> Ticking<'_> {
        self.shared.calls.fetch_add(1, SeqCst);
        if self.shared.resting.load(SeqCst) {
            self.thread.unpark();
        }
        Ticking(&self.shared)
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.thread.unpark();
    }
}
