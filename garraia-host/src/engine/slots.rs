//! The places for running calls, and the one thread that makes those calls look at the clock.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, fence};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::Engine;

/// How many ticks pass between looks at whether any call is left, so that a stream of short calls seldom wakes it.
const ROUND: u32 = 50;

/// Advances the engine's epoch while a slot is taken, and sleeps while none is.
pub struct Slots {
    shared: Arc<Shared>,
    ticker: Thread,
}

/// On a cache line of its own, the only one here that calls on different cores all write.
#[repr(align(128))]
struct Shared {
    free: Semaphore,
    resting: AtomicBool,
    stopped: AtomicBool,
}

impl Slots {
    pub fn new(count: usize, engine: &Engine, tick: Duration) -> std::io::Result<Self> {
        let shared = Arc::new(Shared { free: Semaphore::new(count), resting: false.into(), stopped: false.into() });
        let (engine, state) = (engine.weak(), shared.clone());
        let run = move || {
            while !state.stopped.load(SeqCst) {
                // Said before looking, so that a call which starts in between sees it.
                state.resting.store(true, SeqCst);
                fence(SeqCst);
                if state.free.available_permits() == count {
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
        Ok(Self { shared, ticker: thread.thread().clone() })
    }

    pub async fn take(&self) -> SemaphorePermit<'_> {
        let slot = self.shared.free.acquire().await.expect("the semaphore is never closed");
        fence(SeqCst);
        if self.shared.resting.load(SeqCst) {
            self.ticker.unpark();
        }
        slot
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        self.ticker.unpark();
    }
}
