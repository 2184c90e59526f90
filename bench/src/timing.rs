//! Times several things in turns, so that a busy moment of the machine falls on all of them.

use std::time::{Duration, Instant};

use anyhow::Result;

const ROUNDS: usize = 21;
const TURN: Duration = Duration::from_millis(15);

pub type Work<'a> = &'a mut dyn FnMut() -> Result<()>;

/// The seconds that each takes: the median over the rounds of the mean in a turn.
pub fn in_turns<const N: usize>(mut contenders: [Work; N]) -> Result<[f64; N]> {
    let mut turns = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for (work, turns) in contenders.iter_mut().zip(&mut turns) {
            // The others have had the caches since its last turn.
            work()?;
            let (started, mut count) = (Instant::now(), 0);
            while count == 0 || started.elapsed() < TURN {
                work()?;
                count += 1;
            }
            turns.push(started.elapsed().as_secs_f64() / f64::from(count));
        }
    }
    Ok(turns.map(median))
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn once(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64())
}

pub fn show(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.0} ns", seconds * 1e9),
        ..1e-4 => format!("{:.1} µs", seconds * 1e6),
        ..1e-3 => format!("{:.0} µs", seconds * 1e6),
        ..1.0 => format!("{:.2} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

/// Starts a Markdown table.
pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

/// A row of ours, the peer's and their ratio.
pub fn versus(name: &str, ours: f64, peer: f64) {
    println!("| {name} | {} | {} | {:.2} × |", show(ours), show(peer), ours / peer);
}
