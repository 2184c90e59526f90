//! Shares the processor out by plugin, however many long calls each has.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use futures_util::{pending, poll};
use garraia_host::{Call, Plugin, Report};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// A quick call may be split in two by the clock's tick, and must not queue behind slow ones for that.
const FREE_SLICES: usize = 2;

/// Makes a call whose later slices take turns with the plugin's other calls, one on each core.
/// Otherwise dozens of spinning calls, each on its thread, would leave nothing for anyone else.
pub async fn call(plugin: Plugin, call: Call) -> Report {
    let mut call = pin!(plugin.call_async(call));
    for _ in 0..FREE_SLICES {
        if let Poll::Ready(report) = poll!(&mut call) {
            return report;
        }
        pending!();
    }
    let queue = queue_of(&plugin);
    loop {
        let turn = queue.acquire().await;
        if let Poll::Ready(report) = poll!(&mut call) {
            return report;
        }
        // A call that sleeps or waits for the network holds no turn meanwhile.
        drop(turn);
        pending!();
    }
}

fn queue_of(plugin: &Plugin) -> Arc<Semaphore> {
    static QUEUES: Mutex<BTreeMap<String, Arc<Semaphore>>> = Mutex::new(BTreeMap::new());
    let new = || Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)));
    QUEUES.lock().entry(plugin.manifest().plugin.name.to_string()).or_insert_with(new).clone()
}
