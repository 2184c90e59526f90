//! Time, sleep and randomness: real, or fixed for tests and snapshots.

use std::time::{Duration, Instant, SystemTime};

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::p1::types::{Clockid, Errno, Eventtype};

use super::{MODULE, SUCCESS};
use crate::Time;
use crate::engine::reactor;
use crate::sandbox::memory::{self, GuestMemory};
use crate::sandbox::{Guest, Stop};

/// 2025-01-01T00:00:00Z
const FIXED_START: Duration = Duration::from_secs(1_735_689_600);
/// So that a loop which waits for the fixed clock ends.
const FIXED_STEP: Duration = Duration::from_millis(1);
/// Some runtimes take a monotonic reading of zero for a fault.
const MONOTONIC_START: Duration = Duration::from_secs(1);
const MAX_SUBSCRIPTIONS: u32 = 4096;
const REALTIME: u32 = Clockid::Realtime as u32;
const LAST_CLOCK: u32 = Clockid::ThreadCputimeId as u32;

pub enum Clock {
    Real { started: Instant },
    Fixed { elapsed: Duration, slept: Duration, random: Box<ChaCha8Rng> },
}

impl Clock {
    pub fn new(time: Time, started: Instant) -> Self {
        match time {
            Time::Real => Self::Real { started },
            Time::Fixed { seed } => Self::Fixed {
                elapsed: Duration::ZERO,
                slept: Duration::ZERO,
                random: Box::new(ChaCha8Rng::seed_from_u64(seed)),
            },
        }
    }

    /// The CPU clocks read as the monotonic one, since a guest has its thread to itself.
    fn read(&self, clock: u32) -> Duration {
        match (self, clock) {
            (Self::Real { .. }, REALTIME) => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            (Self::Real { started }, _) => MONOTONIC_START + started.elapsed(),
            (Self::Fixed { elapsed, .. }, REALTIME) => FIXED_START + *elapsed,
            (Self::Fixed { elapsed, .. }, _) => MONOTONIC_START + *elapsed,
        }
    }
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    linker.func_wrap(
        MODULE,
        "clock_time_get",
        |mut caller: Caller<Guest>, clock: u32, _precision: u64, result: u32| {
            let (memory, guest) = memory::split(&mut caller)?;
            let now = guest.clock.read(clock);
            if let Clock::Fixed { elapsed, .. } = &mut guest.clock {
                *elapsed += FIXED_STEP;
            }
            write_time(memory, clock, result, now)
        },
    )?;
    linker.func_wrap(MODULE, "clock_res_get", |mut caller: Caller<Guest>, clock: u32, result: u32| {
        write_time(memory::split(&mut caller)?.0, clock, result, Duration::from_nanos(1))
    })?;
    linker.func_wrap(MODULE, "random_get", |mut caller: Caller<Guest>, buffer: u32, length: u32| -> Result<i32> {
        let (mut memory, guest) = memory::split(&mut caller)?;
        for piece in memory.bytes_mut(buffer, length)?.chunks_mut(1 << 16) {
            guest.check_deadline()?;
            match &mut guest.clock {
                Clock::Real { .. } => getrandom::fill(piece).map_err(wasmtime::Error::msg)?,
                Clock::Fixed { random, .. } => random.fill_bytes(piece),
            }
        }
        Ok(SUCCESS)
    })?;
    linker.func_wrap_async(MODULE, "poll_oneoff", |caller, arguments| Box::new(poll(caller, arguments)))?;
    Ok(())
}

fn write_time(mut memory: GuestMemory, clock: u32, result: u32, time: Duration) -> Result<i32> {
    if clock > LAST_CLOCK {
        return Ok(Errno::Inval as i32);
    }
    memory.write(result, &(time.as_nanos() as u64).to_le_bytes())?;
    Ok(SUCCESS)
}

/// WASI's `subscription`, of 48 bytes.
struct Subscription([u8; 48]);

impl Subscription {
    /// Files and the standard streams are always ready, so only a clock has anything to wait for.
    fn wait(&self, clock: &Clock) -> Duration {
        if self.0[8] != Eventtype::Clock as u8 {
            return Duration::ZERO;
        }
        let word = |at: usize| u64::from_le_bytes(std::array::from_fn(|index| self.0[at + index]));
        let (id, timeout, is_absolute) = (word(16) as u32, Duration::from_nanos(word(24)), self.0[40] & 1 == 1);
        if is_absolute { timeout.saturating_sub(clock.read(id)) } else { timeout }
    }

    /// WASI's `event`: the same user data and type, no error, and a byte to read or write.
    fn event(&self) -> [u8; 32] {
        let mut event = [0; 32];
        event[..8].copy_from_slice(&self.0[..8]);
        (event[10], event[16]) = (self.0[8], 1);
        event
    }
}

async fn poll(
    mut caller: Caller<'_, Guest>,
    (subscriptions, events, count, result): (u32, u32, u32, u32),
) -> Result<i32> {
    let (mut memory, guest) = memory::split(&mut caller)?;
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Ok(Errno::Inval as i32);
    }
    let mut waits = Vec::new();
    for index in 0..count {
        let subscription = Subscription(memory.record(subscriptions, index)?);
        waits.push((subscription.wait(&guest.clock), subscription));
    }
    let shortest = waits.iter().map(|(wait, _)| *wait).min().unwrap_or_default();
    sleep(guest, shortest).await?;
    let ready: Vec<_> =
        waits.iter().filter(|(wait, _)| *wait == shortest).map(|(_, subscription)| subscription.event()).collect();
    memory.write(events, ready.as_flattened())?;
    memory.write_u32(result, ready.len() as u32)?;
    Ok(SUCCESS)
}

async fn sleep(guest: &mut Guest, duration: Duration) -> Result<(), Stop> {
    let limit = guest.grants.manifest().limits.timeout();
    let duration = duration.min(limit);
    match &mut guest.clock {
        _ if duration.is_zero() => {}
        Clock::Real { .. } => reactor::sleep_until(guest.deadline.min(Instant::now() + duration)).await,
        Clock::Fixed { elapsed, slept, .. } => {
            *elapsed += duration;
            *slept += duration;
            if *slept >= limit {
                return Err(Stop::Timeout);
            }
        }
    }
    guest.check_deadline()
}
