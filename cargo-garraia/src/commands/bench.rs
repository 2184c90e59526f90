use std::time::{Duration, Instant};

use anyhow::Result;
use garraia_host::{Outcome, State, text};
use serde_json::json;

use super::PluginArgument;
use super::run::CallOptions;
use crate::exit::Exit;
use crate::plugin::{Audience, Definition, Operator, shown};
use crate::project::Profile;
use crate::ui;

const DURATION: Duration = Duration::from_secs(1);
const FEWEST_CALLS: usize = 5;

/// Time a whole call: a fresh sandbox, the input, the work, the output and the teardown
#[derive(clap::Args)]
#[command(after_help = super::examples(&["bench --input-file large.json", r#"bench --tool greet --input '{"name":"Ada"}' --json"#]))]
pub struct Bench {
    #[command(flatten)]
    plugin: PluginArgument,
    #[command(flatten)]
    call: CallOptions,
    /// How many calls to time [default: as many as fit in a second; five if it may use the network or is a process]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    calls: Option<u32>,
    /// Print p50_us, p99_us and calls as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    operator: Operator,
}

impl Bench {
    pub fn run(self) -> Result<Exit> {
        let resolved = self.plugin.locate()?.resolve(&Profile::Release)?;
        resolved.admit(&self.operator)?;
        // Thousands of calls must not land in the plugin's real state, folders or chat.
        let scratch = tempfile::tempdir()?;
        let runner = resolved.runner(
            &crate::home::host().concurrency(1).build()?,
            &self.operator,
            Audience::Caller,
            |environment| {
                self.call.configure(&resolved, environment);
                environment.state = Some(State::at(scratch.path().join(".garraia").join("state.db")));
                environment.write_root = Some(scratch.path().into());
                environment.messages = Audience::Caller.sink(resolved.definition.name(), None);
            },
        )?;
        let invocation = self.call.invocation(&resolved.definition)?;

        let real_effects = match &resolved.definition {
            Definition::Wasm(bundle) if bundle.manifest.permissions.network.is_empty() => None,
            Definition::Wasm(_) => Some("its requests are real"),
            Definition::Process(_) => Some("a process plugin changes its real files"),
        };
        let calls = self.calls.map(|calls| calls as usize).or_else(|| {
            ui::note(format_args!("{}, so only {FEWEST_CALLS} calls are timed; --calls asks for more", real_effects?));
            Some(FEWEST_CALLS)
        });

        let (progress, mut times, mut memory) = (ui::spinner("Timing calls"), Vec::new(), 0);
        let mut time_one = || {
            let (invocation, started) = (invocation.clone(), Instant::now());
            let report = runner.call(invocation);
            let time = started.elapsed();
            memory = memory.max(report.peak_memory_bytes);
            match report.outcome {
                Outcome::Ok => Ok(time),
                outcome => Err(Exit::from(outcome).because(format_args!(
                    "only a call that works is timed, and this one failed: {}",
                    shown::error(&report).unwrap_or_default()
                ))),
            }
        };
        // The first call maps the code and opens connections.
        time_one()?;
        let started = Instant::now();
        while calls.map_or(times.len() < FEWEST_CALLS || started.elapsed() < DURATION, |calls| times.len() < calls) {
            times.push(time_one()?);
        }
        drop(progress);

        times.sort();
        let [p50, p99] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
        if self.json {
            let [p50_us, p99_us] = [p50, p99].map(|time| time.as_nanos() as f64 / 1e3);
            ui::json(
                &json!({ "p50_us": p50_us, "p99_us": p99_us, "calls": times.len(), "peak_memory_bytes": memory }),
            )?;
        } else {
            ui::line(format_args!(
                "{}: p50 {p50:.1?}, p99 {p99:.1?}, peak memory {}",
                ui::count(times.len(), "call"),
                text::size(memory)
            ))?;
        }
        Ok(Exit::Success)
    }
}
