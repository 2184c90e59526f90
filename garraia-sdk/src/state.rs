//! Values that outlive the call, private to this plugin.
//!
//! ```
//! # let _host = garraia::testing::MockHost::new();
//! use garraia::state;
//!
//! state::set("owner", "Ada")?;
//! state::update("visits", |old: Option<u64>| old.unwrap_or(0) + 1)?;
//! assert_eq!(state::get::<u64>("visits")?, Some(1));
//! # Ok::<(), garraia::Error>(())
//! ```

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::host;
use crate::wire::{ErrorKind, GetState, HostError, SetState};

/// The stored value, or `None` if there is none.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>, HostError> {
    parse(key, host::get_state(&GetState { key: key.into() })?.value()?)
}

/// Stores a value. Once this returns, the value survives a crash of the host.
///
/// One that JSON writes as `null`, as it does NaN, is refused: that would [`delete`] the key.
pub fn set(key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), HostError> {
    let json = host::to_json(value)?;
    if json.get() == "null" {
        return Err(unstorable(key));
    }
    write(key, &json, None)
}

/// Removes a value, if there is one.
pub fn delete(key: &str) -> Result<(), HostError> {
    write(key, RawValue::NULL, None)
}

/// Stores `value` only if the key holds `expected` (`None`: nothing). Otherwise it is a `Conflict`.
pub fn compare_and_set<T: Serialize + DeserializeOwned>(
    key: &str,
    expected: Option<&T>,
    value: &T,
) -> Result<(), HostError> {
    write(key, &readable_json(key, value)?, Some(&host::to_json(&expected)?))
}

/// Replaces a value with `change(old)` and returns the new one, losing no parallel call's update.
///
/// `change` runs again whenever another call wrote first, so it should have no side effects.
pub fn update<T: Serialize + DeserializeOwned>(
    key: &str,
    mut change: impl FnMut(Option<T>) -> T,
) -> Result<T, HostError> {
    try_update(key, |old| Ok(change(old)))
}

/// As [`update`], but `change` may fail, which leaves the value as it was.
pub fn try_update<T: Serialize + DeserializeOwned, E: From<HostError>>(
    key: &str,
    mut change: impl FnMut(Option<T>) -> Result<T, E>,
) -> Result<T, E> {
    loop {
        let answer = host::get_state(&GetState { key: key.into() })?;
        let old = answer.value()?;
        let new = change(parse(key, old)?)?;
        match write(key, &readable_json(key, &new)?, Some(old)) {
            Ok(()) => return Ok(new),
            Err(error) if error.kind == ErrorKind::Conflict => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// JSON writes NaN and infinity as `null`, which would not read back as a number.
fn readable_json<T: Serialize + DeserializeOwned>(key: &str, value: &T) -> Result<Box<RawValue>, HostError> {
    let json = host::to_json(value)?;
    if json.get().contains("null") && serde_json::from_str::<T>(json.get()).is_err() {
        return Err(unstorable(key));
    }
    Ok(json)
}

fn unstorable(key: &str) -> HostError {
    ErrorKind::Invalid.because(format_args!(
        "the value for `{key}` is null, NaN or infinite, which cannot be stored: to remove a key, use `state::delete`"
    ))
}

fn write(key: &str, value: &RawValue, expected: Option<&RawValue>) -> Result<(), HostError> {
    host::set_state(&SetState { key: key.into(), value, expected })?.value()
}

fn parse<T: DeserializeOwned>(key: &str, stored: &RawValue) -> Result<Option<T>, HostError> {
    serde_json::from_str(stored.get())
        .map_err(|error| ErrorKind::Invalid.because(format_args!("the state `{key}` holds another type: {error}")))
}
