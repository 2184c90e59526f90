//! Makes sure that no plugin's process, or any that it started, outlives us.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Once};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio_util::sync::CancellationToken;

/// How long a process that is no longer needed gets to end by itself, once its stdin is closed.
pub const GRACE: Duration = Duration::from_millis(500);

static RUNNING: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static ONE_ENDED: Condvar = Condvar::new();
static CLOSING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);
static SIGNALS: Once = Once::new();

/// A child that leads its own process group. Dropping this kills the group.
pub struct Group {
    leader: u32,
    /// Cancelled when the process should close its books and go.
    pub dismissal: CancellationToken,
    _guard: Option<tokio::process::Child>,
}

impl Group {
    /// Call this inside the runtime. A group of its own does not hear the terminal's Ctrl-C, so we pass it on.
    pub fn of(leader: u32) -> Self {
        SIGNALS.call_once(|| {
            let signal = termination();
            tokio::spawn(async {
                let code = signal.await;
                // Held to the end, so that no call reports the kill as its plugin's crash.
                let running = RUNNING.lock();
                running.iter().copied().for_each(kill);
                std::process::exit(code);
            });
        });
        RUNNING.lock().insert(leader);
        Self { leader, dismissal: CLOSING.child_token(), _guard: guard(leader) }
    }

    pub fn kill(&self) {
        let mut running = RUNNING.lock();
        if running.remove(&self.leader) {
            kill(self.leader);
            ONE_ENDED.notify_all();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Dismisses every process, and kills those that are still there after [`GRACE`].
pub fn kill_all() {
    CLOSING.cancel();
    let mut running = RUNNING.lock();
    ONE_ENDED.wait_while_for(&mut running, |running| !running.is_empty(), GRACE);
    std::mem::take(&mut *running).into_iter().for_each(kill);
}

/// A client may end us with SIGKILL, which runs none of our code. So a shell waits inside the group
/// for the end of a pipe that only we hold, and then kills the group.
#[cfg(unix)]
fn guard(leader: u32) -> Option<tokio::process::Child> {
    use std::process::Stdio;
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", "read line; kill -s KILL 0"]).env_clear().current_dir("/");
    shell.process_group(leader.try_into().ok()?);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
}

#[cfg(not(unix))]
fn guard(_: u32) -> Option<tokio::process::Child> {
    None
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

#[cfg(windows)]
fn termination() -> impl Future<Output = i32> {
    let listener = tokio::signal::windows::ctrl_c();
    async {
        match listener {
            Ok(mut listener) => listener.recv().await,
            Err(_) => std::future::pending().await,
        };
        130
    }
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
