//! Settings: from `--config`, else the operator's config, else the default under `[config]`.
//!
//! ```
//! # let _host = garraia::testing::MockHost::new().config("colour", "blue");
//! let colour: String = garraia::config::require("colour")?;
//! let retries: u32 = garraia::config::get("retries")?.unwrap_or(3);
//! assert_eq!((colour.as_str(), retries), ("blue", 3));
//! # Ok::<(), garraia::Error>(())
//! ```

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::host;
use crate::wire::{ErrorKind, GetConfig, HostError};

/// The setting, or `None` if it is unset.
pub fn get<T: DeserializeOwned>(key: &str) -> Result<Option<T>, HostError> {
    let answer = host::get_config(&GetConfig { key: key.into(), default: None })?;
    let json = answer.value::<&RawValue>()?.get();
    serde_json::from_str(json).or_else(|error| {
        // `--config room=101` arrives as a number, though the plugin may want text.
        let as_text = (!json.starts_with(['"', '[', '{'])).then(|| serde_json::from_str(&format!("\"{json}\"")).ok());
        as_text
            .flatten()
            .ok_or_else(|| ErrorKind::Invalid.because(format_args!("the setting `{key}` has the wrong type: {error}")))
    })
}

/// The setting, or a `NotFound` error that says how to set it.
pub fn require<T: DeserializeOwned>(key: &str) -> Result<T, HostError> {
    get(key)?.ok_or_else(|| {
        ErrorKind::NotFound.because(format_args!(
            "the setting `{key}` is unset: pass `--config {key}=VALUE`, or give it a default under [config] in plugin.toml"
        ))
    })
}
