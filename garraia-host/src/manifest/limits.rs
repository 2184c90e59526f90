//! `[limits]`

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How much a plugin may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The wall-clock time of a call.
    pub timeout_secs: Within<86_400>,
    /// The memory of a call, in MiB.
    pub max_memory_mb: Within<4096>,
    /// What a call writes to stdout, and again to stderr.
    pub max_output_bytes: Within<{ 1 << 30 }>,
    /// What a call logs.
    pub max_log_bytes: Within<{ 1 << 28 }>,
    /// How many messages a call sends.
    pub max_messages: Within<10_000>,
    /// One HTTP reply after decompression, in MiB.
    pub max_response_mb: Within<1024>,
    /// All stored state, in MiB.
    pub max_state_mb: Within<{ 1 << 20 }>,
    /// All write folders together, in MiB.
    pub max_disk_mb: Within<{ 1 << 20 }>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout_secs: Within(30),
            max_memory_mb: Within(64),
            max_output_bytes: Within(1 << 20),
            max_log_bytes: Within(1 << 20),
            max_messages: Within(100),
            max_response_mb: Within(16),
            max_state_mb: Within(64),
            max_disk_mb: Within(256),
        }
    }
}

impl Limits {
    /// `timeout_secs` as a duration.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_secs.get())
    }
}

/// A whole number from 1 to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Within<const MAX: u64>(u64);

impl<const MAX: u64> Within<MAX> {
    /// The nearest number that is in range.
    pub fn clamped(number: u64) -> Self {
        Self(number.clamp(1, MAX))
    }

    /// The number.
    pub fn get(self) -> u64 {
        self.0
    }

    /// That many MiB, in bytes.
    pub fn mebibytes(self) -> u64 {
        self.0 << 20
    }
}

impl<'de, const MAX: u64> Deserialize<'de> for Within<MAX> {
    fn deserialize<D: serde::Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let number = u64::deserialize(value).ok().filter(|number| (1..=MAX).contains(number));
        number.map(Self).ok_or_else(|| {
            serde::de::Error::custom(format!("this takes a whole number, with no quotes or unit: use 1 to {MAX}"))
        })
    }
}

impl<const MAX: u64> fmt::Display for Within<MAX> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
