use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result};
use garraia_host::{Environment, Level, State, files};

use super::PluginArgument;
use crate::exit::{Exit, OrExit};
use crate::plugin::shown::{self, CallReport};
use crate::plugin::{Audience, Definition, Invocation, MAX_INPUT_BYTES, Operator, Resolved, Runner, setting_value};
use crate::project::Profile;
use crate::ui;

/// Call a plugin once, in the sandbox
#[derive(clap::Args)]
#[command(after_help = super::examples(&[r#"run --input '{"name":"Ada"}'"#, "run notes --tool list --json", "run tool.wasm --input-file data.bin -- --verbose"]))]
pub struct Run {
    #[command(flatten)]
    plugin: PluginArgument,
    #[command(flatten)]
    call: CallOptions,
    /// Keep state in this file instead of the plugin's own
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Print one JSON object with the outcome, output, logs, messages, time and memory
    #[arg(long)]
    json: bool,
    /// The cargo profile of a crate; with `dev`, a panic shows a backtrace
    #[arg(long, value_name = "P", default_value = "release")]
    profile: Profile,
    /// Write a profile of the call, which https://profiler.firefox.com opens
    #[arg(long, value_name = "FILE")]
    profile_out: Option<PathBuf>,
    #[command(flatten)]
    operator: Operator,
}

/// What `run` and `bench` send to a plugin.
#[derive(clap::Args)]
pub struct CallOptions {
    /// Needed where there are several
    #[arg(long, short, value_name = "T")]
    tool: Option<String>,
    /// The input [default: read from stdin]
    #[arg(long, short, value_name = "JSON", allow_hyphen_values = true)]
    input: Option<String>,
    /// Read the input from this file
    #[arg(long, value_name = "F", conflicts_with = "input")]
    input_file: Option<PathBuf>,
    /// Give a setting; may be repeated
    #[arg(long, value_name = "K=V", value_parser = key_and_value)]
    config: Vec<(String, String)>,
    /// The program's argv[1..]
    #[arg(last = true)]
    args: Vec<String>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("write KEY=VALUE")
}

impl CallOptions {
    pub fn invocation(&self, definition: &Definition) -> Result<Invocation> {
        // An SDK plugin can also take its tool from ARGS, or from GarraIA's envelope.
        let is_open = self.tool.is_none()
            && matches!(definition, Definition::Wasm(_))
            && (definition.tools().len() > 1 || !self.args.is_empty());
        let tool = if is_open { None } else { definition.choose_tool(self.tool.as_deref())? };
        let takes_nothing = tool
            .and_then(|tool| tool.input_schema.as_ref())
            .is_some_and(|schema| *schema == serde_json::json!({ "type": "object", "properties": {} }));
        let on_terminal = std::io::stdin().is_terminal();
        let input = match (&self.input, &self.input_file) {
            (Some(text), _) => text.clone().into_bytes(),
            (_, Some(path)) if path.as_os_str() != "-" => files::read_limited(path, MAX_INPUT_BYTES)
                .with_context(|| format!("cannot read the input file {}", path.display()))?,
            _ if takes_nothing => Vec::new(),
            _ if on_terminal && is_open && self.args.is_empty() => {
                return definition.choose_tool(None).map(|_| Invocation::default());
            }
            _ => {
                if on_terminal {
                    ui::note("type the input and end it with Ctrl-D, or pass --input");
                }
                files::read_stream(std::io::stdin().lock(), 0, MAX_INPUT_BYTES).context("cannot read the input")?
            }
        };
        let input = definition.input_from(input).context("the input is not JSON")?;
        Ok(Invocation { tool: tool.map(|tool| tool.name.clone()), input: input.into(), arguments: self.args.clone() })
    }

    pub fn configure(&self, resolved: &Resolved, environment: &mut Environment) {
        if let Definition::Wasm(bundle) = &resolved.definition {
            environment.config.extend(
                self.config.iter().map(|(key, value)| (key.clone(), setting_value(&bundle.manifest, key, value))),
            );
        }
    }
}

impl Run {
    pub fn run(self) -> Result<Exit> {
        let profile =
            if self.profile_out.is_some() && self.profile == Profile::Release { Profile::Named } else { self.profile };
        let resolved = self.plugin.locate()?.resolve(&profile)?;
        resolved.admit(&self.operator)?;
        if self.profile_out.is_some() || self.state.is_some() || !self.call.config.is_empty() {
            resolved
                .definition
                .bundle()
                .context("--config, --state and --profile-out need the sandbox")
                .or_exit(Exit::Usage)?;
        }
        let host = profile.host().concurrency(1);
        let host = if self.profile_out.is_some() { host.profiling() } else { host }.build()?;
        let runner = resolved.runner(&host, &self.operator, Audience::Caller, |environment| {
            self.call.configure(&resolved, environment);
            environment.state = self.state.map(State::at).or(environment.state.take());
        })?;
        let invocation = self.call.invocation(&resolved.definition)?;

        let progress = ui::spinner(format_args!("Running {}", resolved.definition.name()));
        let report = match (&runner, &self.profile_out) {
            (Runner::Wasm(plugin), Some(path)) => {
                let (report, profile) = plugin.profile(invocation.into())?;
                std::fs::write(path, profile).with_context(|| format!("cannot write {}", path.display()))?;
                report
            }
            _ => runner.call(invocation),
        };
        drop(progress);

        if self.json {
            report.denials.iter().for_each(|denial| ui::labelled(ui::CAUTION, "denied", denial));
            ui::json(&CallReport::from(&report))?;
        } else {
            shown::side_effects(&report, Level::Trace).iter().for_each(ui::aside);
            ui::output(&report.stdout)?;
            shown::error(&report).inspect(|error| ui::error(error));
        }
        Ok(report.outcome.into())
    }
}
