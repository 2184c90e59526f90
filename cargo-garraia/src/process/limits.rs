//! The time and output that a process plugin may use, and what to say when it wants more.

use std::time::Duration;

use garraia_host::Outcome;
use garraia_host::manifest::Limits;

use super::ProcessManifest;
use super::child::Fault;
use crate::home::config::ProcessConfig;

#[derive(Clone)]
pub struct ProcessLimits {
    plugin: String,
    pub timeout: Duration,
    /// For one line of stdout.
    pub max_output_bytes: u64,
}

impl ProcessLimits {
    /// A reply may hold its result twice, as text and as structure, and escapes the text.
    pub const OUTPUT_FACTOR: u64 = 8;

    /// The operator's word counts first, then the manifest's.
    pub fn of(manifest: &ProcessManifest, settings: &ProcessConfig) -> Self {
        let usual = Limits::default();
        let seconds = settings.timeout_secs.or(manifest.timeout_secs).unwrap_or(usual.timeout_secs);
        let output = settings.max_output_bytes.or(manifest.max_output_bytes);
        Self {
            plugin: manifest.name.clone(),
            timeout: Duration::from_secs(seconds.get()),
            max_output_bytes: output.map_or(usual.max_output_bytes.get() * Self::OUTPUT_FACTOR, |bytes| bytes.get()),
        }
    }

    pub(super) fn too_slow(&self) -> Fault {
        let limit = format!("timeout_secs = {}", self.timeout.as_secs());
        self.passed(Outcome::Timeout, "the plugin did not answer within", &limit)
    }

    pub(super) fn too_long(&self) -> Fault {
        let limit = format!("max_output_bytes = {}", self.max_output_bytes);
        self.passed(Outcome::OutputLimit, "the plugin's reply is longer than", &limit)
    }

    fn passed(&self, outcome: Outcome, what: &str, limit: &str) -> Fault {
        let table = if self.plugin.contains('.') { format!("{:?}", self.plugin) } else { self.plugin.clone() };
        let fix = format!("raise it in plugin.json or, once installed, under [gaia.{table}] in plugins.toml");
        Fault::ended(outcome, format!("{what} its limit, `{limit}`, so its process was stopped: {fix}"))
    }
}
