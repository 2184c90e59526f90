//! The one thread that makes running guests look at the clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// How many ticks pass between looks at whether any guest still runs.
const ROUND: u32 = 50;

/// Advances the engine's epoch while there are calls, and sleeps while there are none.
pub struct Ticker {
    wanted: Arc<AtomicBool>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: &Engine, tick: Duration) -> std::io::Result<Self> {
        let wanted = Arc::new(AtomicBool::new(false));
        let (engine, flag) = (engine.weak(), Arc::downgrade(&wanted));
        let run = move || {
            while let Some(wanted) = flag.upgrade().map(|flag| flag.swap(false, Ordering::SeqCst)) {
                if !wanted {
                    thread::park();
                    continue;
                }
                // A whole round follows every request, so a guest always meets a tick and asks again.
                for _ in 0..ROUND {
                    thread::sleep(tick);
                    let Some(engine) = engine.upgrade() else { return };
                    engine.increment_epoch();
                }
            }
        };
        let thread = thread::Builder::new().name("garraia-ticker".into()).stack_size(128 << 10).spawn(run)?;
        Ok(Self { wanted, thread: thread.thread().clone() })
    }

    /// Call this after setting an epoch deadline.
    pub fn keep_going(&self) {
        if !self.wanted.load(Ordering::SeqCst) {
            self.wanted.store(true, Ordering::SeqCst);
            self.thread.unpark();
        }
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        // Let go of the flag first, so that the thread wakes to find it gone.
        self.wanted = Arc::default();
        self.thread.unpark();
    }
}
