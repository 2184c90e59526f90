//! `get_state` and `set_state`

mod database;

use std::time::{Duration, Instant};

use garraia::wire::{GetState, SetState};
use serde_json::value::RawValue;

use database::Failure;
pub use database::State;

use crate::engine::reactor;
use crate::sandbox::Guest;
use crate::{ErrorKind, HostError, text};

const MAX_KEY_BYTES: usize = 1024;
const MAX_VALUE_BYTES: usize = 4 << 20;
/// A value, the expected one, and a key in which every byte is escaped.
const MAX_REQUEST_BYTES: usize = 2 * MAX_VALUE_BYTES + 8 * MAX_KEY_BYTES;

pub async fn get(guest: &mut Guest, request: &[u8]) -> Result<Option<Box<RawValue>>, HostError> {
    let GetState { key } = super::parse(request, MAX_REQUEST_BYTES)?;
    check_size("key", &key, MAX_KEY_BYTES)?;
    let stored = patiently(guest, |state, plugin| state.read(plugin, &key)).await?;
    stored
        .map(RawValue::from_string)
        .transpose()
        .map_err(|error| ErrorKind::Unavailable.because(format_args!("the state `{key}` is damaged: {error}")))
}

pub async fn set(guest: &mut Guest, request: &[u8]) -> Result<(), HostError> {
    let SetState { key, value, expected } = super::parse(request, MAX_REQUEST_BYTES)?;
    check_size("key", &key, MAX_KEY_BYTES)?;
    check_size("value", value.get(), MAX_VALUE_BYTES)?;
    let quota = guest.grants.manifest().limits.max_state_mb.mebibytes();
    patiently(guest, |state, plugin| state.write(plugin, &key, value.get(), expected.map(RawValue::get), quota)).await
}

fn check_size(what: &str, text: &str, limit: usize) -> Result<(), HostError> {
    if text.len() <= limit {
        return Ok(());
    }
    Err(ErrorKind::TooLarge.because(format_args!(
        "a state {what} has at most {}, and this one has {} bytes",
        text::size(limit as u64),
        text.len()
    )))
}

/// Waits for another process's lock here, where the deadline and cancellation apply, not in SQLite.
async fn patiently<T>(guest: &mut Guest, attempt: impl Fn(&State, &str) -> Result<T, Failure>) -> Result<T, HostError> {
    let grants = &guest.grants;
    let Some(state) = &grants.environment.state else {
        return Err(ErrorKind::Unavailable
            .because("this plugin has nowhere to keep state: run it from a plugin folder, or pass `--state FILE`"));
    };
    loop {
        match attempt(state, &grants.manifest().plugin.name) {
            Err(Failure::Busy) if Instant::now() < guest.deadline => {
                reactor::sleep_until(Instant::now() + Duration::from_millis(1)).await
            }
            result => return result.map_err(|failure| state.explain(failure)),
        }
    }
}
