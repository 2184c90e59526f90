//! Calls across threads, and memory across calls and plugins.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use garraia_host::{Call, Host};

use crate::inputs::{self, Kind};
use crate::setup::{Setup, memory_of};
use crate::timing;

const IDLE_PLUGINS: usize = 100;

pub fn threads(setup: &Setup) -> Result<()> {
    let plugin = Host::new()?.load(setup.ours("summarizer")?)?;
    timing::heading(&["two threads against one", "calls"]);
    for (label, bytes) in [("200 B", 200), ("64 KB", 64_000), ("1 MB", 1_000_000)] {
        let input = &*inputs::make(Kind::Prose, bytes).leak();
        println!("| summarizer, {label} | {:.2} × |", speed_up(|| plugin.call(Call::new(input)).into_result().is_ok()));
    }
    let input = inputs::make(Kind::Orders, 2000);
    println!(
        "| native JSON parsing: what this machine gives | {:.2} × |",
        speed_up(|| black_box(serde_json::from_str::<serde_json::Value>(&input)).is_ok())
    );
    Ok(())
}

fn speed_up(work: impl Fn() -> bool + Sync) -> f64 {
    let count = |threads: usize| {
        let until = Instant::now() + Duration::from_millis(150);
        let worker = || std::iter::repeat_with(|| assert!(work())).take_while(|()| Instant::now() < until).count();
        std::thread::scope(|scope| {
            (0..threads)
                .map(|_| scope.spawn(worker))
                .collect::<Vec<_>>()
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .sum::<usize>()
        }) as f64
    };
    timing::median((0..11).map(|_| count(2) / count(1)).collect())
}

pub fn memory(setup: &Setup) -> Result<()> {
    let (folder, input) = (setup.ours("summarizer")?, &*inputs::make(Kind::Prose, 200).leak());
    let (host, resident) =
        (Host::builder().cache_dir(setup.path("cache")).build()?, || memory_of(std::process::id(), "VmRSS"));
    let plugin = host.load(&folder)?;
    let calls = |count| (0..count).try_for_each(|_| plugin.call(Call::new(input)).into_result().map(drop));
    calls(10_000)?;
    let before = resident()?;
    calls(1_000_000)?;
    let after = resident()?;
    let mut idle = Vec::new();
    for _ in 0..IDLE_PLUGINS {
        let plugin = host.load(&folder)?;
        plugin.call(Call::new(input)).into_result()?;
        idle.push(plugin);
    }
    timing::heading(&["resident memory", "growth"]);
    println!("| over a million calls | {:.2} MiB |", after - before);
    println!(
        "| for each of {IDLE_PLUGINS} idle plugins, each called once | {:.2} MiB |",
        (resident()? - after) / idle.len() as f64
    );
    Ok(())
}
