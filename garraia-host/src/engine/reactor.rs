//! Timers and sockets for host calls, whichever executor polls the call.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::LazyLock;
use std::time::Instant;

use tokio::runtime::{Builder, Runtime};

/// Started by the first call that waits for something.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(2).thread_name("garraia-io").enable_all().build();
    runtime.expect("the system refused a thread or an event queue")
});

/// Runs `work` here, with Tokio at hand. `None` means that the deadline came first.
pub async fn until<F: Future>(deadline: Instant, work: F) -> Option<F::Output> {
    let mut limited = pin!(async { tokio::time::timeout_at(deadline.into(), work).await.ok() });
    poll_fn(|context| {
        let _entered = RUNTIME.enter();
        limited.as_mut().poll(context)
    })
    .await
}

pub async fn sleep_until(moment: Instant) {
    until(moment, std::future::pending::<()>()).await;
}
