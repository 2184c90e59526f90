//! Makes sure that no plugin's process, or any that it started, outlives us.

use std::collections::BTreeSet;
use std::sync::Once;

use parking_lot::Mutex;

static RUNNING: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static SIGNALS: Once = Once::new();

/// A child that leads its own process group. Dropping this kills the group.
pub struct Group(u32);

impl Group {
    /// Call this inside the runtime. A group of its own does not hear the terminal's Ctrl-C, so we pass it on.
    pub fn of(leader: u32) -> Self {
        SIGNALS.call_once(|| {
            let signal = termination();
            tokio::spawn(async {
                let code = signal.await;
                kill_all();
                std::process::exit(code);
            });
        });
        RUNNING.lock().insert(leader);
        Self(leader)
    }

    pub fn kill(&self) {
        if RUNNING.lock().remove(&self.0) {
            kill(self.0);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn kill_all() {
    std::mem::take(&mut *RUNNING.lock()).into_iter().for_each(kill);
}

/// For a command that ends in its own time when told to. Resolves at the signal.
pub fn take_over_signals() -> impl Future<Output = i32> {
    SIGNALS.call_once(|| ());
    termination()
}

/// Listens from this call on, and gives the exit code that a shell would.
#[cfg(unix)]
fn termination() -> impl Future<Output = i32> {
    use tokio::signal::unix::{SignalKind, signal};
    let listen = |kind: SignalKind| {
        let listener = signal(kind);
        Box::pin(async move {
            match listener {
                Ok(mut listener) => listener.recv().await,
                Err(_) => std::future::pending().await,
            };
            128 + kind.as_raw_value()
        })
    };
    let any = futures_util::future::select_all([SignalKind::interrupt(), SignalKind::terminate()].map(listen));
    async { any.await.0 }
}

#[cfg(not(unix))]
async fn termination() -> i32 {
    let _ = tokio::signal::ctrl_c().await;
    130
}

#[cfg(unix)]
fn kill(leader: u32) {
    if let Some(group) = i32::try_from(leader).ok().and_then(rustix::process::Pid::from_raw) {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

#[cfg(not(unix))]
fn kill(leader: u32) {
    let _ = std::process::Command::new("taskkill").args(["/T", "/F", "/PID", &leader.to_string()]).output();
}
