//! What came of a call.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Log, Message};

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It exited with code 0.
    #[default]
    Ok,
    /// It exited with another code.
    Failed,
    /// Rust code in it panicked.
    Panic,
    /// It reached `timeout_secs`.
    Timeout,
    /// It reached `max_memory_mb`.
    MemoryLimit,
    /// It reached `max_output_bytes`.
    OutputLimit,
    /// It did something that WebAssembly forbids.
    Trap,
}

impl Outcome {
    /// Whether the sandbox ended the call, and not the plugin.
    pub fn was_stopped(self) -> bool {
        !matches!(self, Self::Ok | Self::Failed | Self::Panic)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Everything that a call produced. Its texts are the plugin's: escape them before showing them.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How it ended.
    pub outcome: Outcome,
    /// Absent unless the plugin exited by itself.
    pub exit_code: Option<i32>,
    /// What went wrong, for every outcome but `Ok`.
    pub error: Option<String>,
    /// Where it was when it was stopped, if the module has names for its functions.
    pub backtrace: Option<String>,
    /// The result.
    pub stdout: Vec<u8>,
    /// What it printed beside the result.
    pub stderr: Vec<u8>,
    /// What it logged.
    pub logs: Vec<Log>,
    /// The messages that were delivered.
    pub messages: Vec<Message>,
    /// What it tried and may not do.
    pub denials: Vec<Denial>,
    /// From creating the instance to destroying it.
    pub wall: Duration,
    /// The largest size of its memory.
    pub peak_memory_bytes: u64,
    /// Roughly its count of instructions, on a host that meters them.
    pub fuel: Option<u64>,
}

impl Report {
    /// The result, or what went wrong.
    pub fn into_result(self) -> Result<Vec<u8>, CallError> {
        match self.outcome {
            Outcome::Ok => Ok(self.stdout),
            outcome => Err(CallError { outcome, message: self.error.unwrap_or_default() }),
        }
    }
}

/// A call that gave no result.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    /// How it ended.
    pub outcome: Outcome,
    /// What went wrong.
    pub message: String,
}

/// Something that a plugin tried and may not do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Denial {
    /// What was refused, and why.
    pub attempt: String,
    /// What would allow it, if anything would.
    pub fix: Option<String>,
}

impl Denial {
    pub(crate) fn without_fix(attempt: String) -> Self {
        Self { attempt, fix: None }
    }

    /// The fix is a list of `[permissions]` with one more entry.
    pub(crate) fn needs_entry<T: ToString>(
        attempt: String,
        before: &str,
        key: &str,
        present: &[T],
        entry: &str,
    ) -> Self {
        let entries = present.iter().map(T::to_string).chain([entry.into()]).map(toml::Value::String);
        let line = format!("{key} = {}", toml::Value::Array(entries.collect()));
        Self { attempt, fix: Some(format!("to allow it, put this under [permissions] in plugin.toml: {before}{line}")) }
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.attempt)?;
        self.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Denial {}
