//! Runs one case in a world of its own.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use garraia_host::manifest::{Folder, Manifest};
use garraia_host::{Environment, Host, Level, Outcome, Plugin, State, Time, files, text};
use serde_json::Value;
use tempfile::TempDir;

use super::Test;
use super::expect::{Edit, Observed, judge};
use super::format::{Case, Step};
use super::http::{Mock, Tap, Unmocked};
use super::recording::{self, Scrubber};
use crate::home::config::ProcessConfig;
use crate::plugin::{Audience, Definition, Invocation, Operator, Runner, shown};
use crate::process::Supervisor;
use crate::{package, ui};

const MAX_INPUT_BYTES: u64 = 1 << 30;
/// Stands for a secret or a variable that the case does not give.
const STAND_IN: &str = "test-secret";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Replay,
    Record,
}

/// A plugin that is compiled once, for any number of cases.
pub struct Bench<'a> {
    pub definition: &'a Definition,
    plugin: Option<Plugin>,
    operator: &'a Operator,
    network: Network,
    output_schemas: HashMap<&'a str, OnceLock<Option<jsonschema::Validator>>>,
}

#[derive(Default)]
pub struct Verdict {
    /// Expectations that `--bless` would replace.
    pub stale: Vec<String>,
    pub faults: Vec<String>,
    /// By step.
    pub edits: Vec<(usize, Edit)>,
    /// What the plugin printed and logged.
    pub chatter: Vec<String>,
    /// Of the last step that ran.
    pub outcome: Outcome,
    pub time: Duration,
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.stale.is_empty() && self.faults.is_empty()
    }
}

impl<'a> Bench<'a> {
    pub fn new(definition: &'a Definition, host: &Host, operator: &'a Operator, network: Network) -> Result<Self> {
        let _progress = ui::spinner("Compiling the module for this machine");
        let plugin =
            definition.bundle().ok().map(|bundle| host.load_bundle(bundle, Environment::default())).transpose()?;
        let output_schemas = definition.tools().iter().map(|tool| (&*tool.name, OnceLock::new())).collect();
        Ok(Self { definition, plugin, operator, network, output_schemas })
    }

    pub fn run(&self, test: &Test) -> Verdict {
        let started = Instant::now();
        let attempt = || {
            let (replayed, unmocked) = match self.network {
                Network::Replay => {
                    (recording::load(test)?, Unmocked::Fails { except: self.operator.allow_private.clone() })
                }
                Network::Record => (Vec::new(), Unmocked::IsRecorded),
            };
            let (verdict, recorded) = self.run_case(&test.case, files::parent(&test.file.path), &replayed, unmocked)?;
            if self.network == Network::Record
                && verdict.faults.is_empty()
                && (verdict.outcome == Outcome::Ok || verdict.passed())
            {
                recording::save(test, recorded)?;
            }
            anyhow::Ok(verdict)
        };
        let verdict =
            attempt().unwrap_or_else(|error| Verdict { faults: vec![format!("{error:#}")], ..Verdict::default() });
        Verdict { time: started.elapsed(), ..verdict }
    }

    pub(super) fn run_case(
        &self,
        case: &Case,
        folder: &Path,
        replayed: &[Mock],
        unmocked: Unmocked,
    ) -> Result<(Verdict, Vec<Mock>)> {
        let world = self.world(case, replayed, unmocked)?;
        let read_state = || {
            let entries = world.state.entries(self.definition.name()).unwrap_or_default();
            entries
                .into_iter()
                .map(|(key, json)| (key, serde_json::from_str::<Value>(&json).unwrap_or_default()))
                .collect()
        };
        let mut verdict = Verdict::default();
        for (index, step) in case.steps.iter().enumerate() {
            let tool = self.definition.choose_tool(step.tool.as_deref())?;
            let report = world.runner.call(Invocation {
                tool: tool.map(|tool| tool.name.clone()),
                input: self.input(step, folder)?.into(),
                arguments: step.args.clone(),
            });
            let validator = |tool: &garraia_host::ToolDescription| {
                self.output_schemas[&*tool.name]
                    .get_or_init(|| jsonschema::validator_for(tool.output_schema.as_ref()?).ok())
                    .as_ref()
            };
            let mut traffic = world.tap.traffic.lock();
            let requests = std::mem::take(&mut traffic.requests).into();
            let observed = Observed {
                report: &report,
                requests,
                state: &read_state,
                write_root: world.files.as_ref().map(TempDir::path),
                output_schema: tool.and_then(validator),
            };
            let findings = judge(&step.expect, &step.budget, &observed);

            let in_step =
                |message: String| if case.has_step_tables { format!("step {}: {message}", index + 1) } else { message };
            verdict.faults.extend(traffic.faults.drain(..).chain(findings.faults).map(in_step));
            verdict.stale.extend(findings.stale.into_iter().map(in_step));
            verdict.edits.extend(findings.edits.into_iter().map(|edit| (index, edit)));
            verdict.chatter.extend(shown::side_effects(&report, Level::Trace));
            verdict.outcome = report.outcome;
            if !verdict.faults.is_empty() {
                break;
            }
        }
        let mut traffic = world.tap.traffic.lock();
        verdict.faults.extend(traffic.unused());
        Ok((verdict, std::mem::take(&mut traffic.recorded)))
    }

    fn input(&self, step: &Step, folder: &Path) -> Result<Vec<u8>> {
        let Some(file) = &step.input_file else {
            return Ok(step
                .input
                .as_ref()
                .map(|input| input.0.to_string())
                .or(step.input_text.clone())
                .unwrap_or_default()
                .into());
        };
        let path = folder.join(file);
        let read = || {
            let bytes = files::read_limited(&path, MAX_INPUT_BYTES)?;
            anyhow::Ok(if self.definition.is_plain_program() {
                bytes
            } else {
                text::decode(&bytes)?.into_owned().into()
            })
        };
        read().with_context(|| format!("cannot read the input file {}", path.display()))
    }

    fn world(&self, case: &Case, replayed: &[Mock], unmocked: Unmocked) -> Result<World> {
        let (state, mut scrubber) = (State::in_memory(), Scrubber::default());
        let (plugin, bundle) = match (self.definition, &self.plugin) {
            (Definition::Wasm(bundle), Some(plugin)) => (plugin, bundle),
            (Definition::Process(process), _) => {
                let unsupported = !(case.config.is_empty()
                    && case.secrets.is_empty()
                    && case.files.is_empty()
                    && case.state.is_empty());
                ensure!(!unsupported, "a process plugin has no host functions: of a case's set-up it takes only `env`");
                let supervisor = Supervisor::new(
                    (**process).clone(),
                    ProcessConfig { env: case.env.clone(), ..ProcessConfig::default() },
                );
                let tap = Arc::new(Tap::new(&case.http, replayed, unmocked, scrubber));
                return Ok(World { runner: Runner::Process(Arc::new(supervisor)), state, tap, files: None });
            }
            (Definition::Wasm(_), None) => unreachable!("a WASM plugin is compiled when the bench is made"),
        };
        let manifest = &bundle.manifest;
        let mut environment = self.credentials(manifest, case, &mut scrubber)?;
        for (key, value) in &case.config {
            let known = manifest.config.keys().map(String::as_str);
            ensure!(
                manifest.config.is_empty() || manifest.config.contains_key(key),
                "plugin.toml declares no setting `{key}`{}",
                ui::suggestion(key, known)
            );
            environment.config.insert(key.clone(), value.0.clone());
        }
        case.state.iter().try_for_each(|(key, value)| state.set(&manifest.plugin.name, key, &value.0))?;
        let tap = Arc::new(Tap::new(&case.http, replayed, unmocked, scrubber));
        environment.state = Some(state.clone());
        environment.http_tap = Some(tap.clone());
        environment.messages = Audience::Caller.sink(&manifest.plugin.name, None);
        environment.allow_private = self.operator.allow_private.clone();
        environment.time = Time::Fixed { seed: case.seed };

        let files = (manifest.permissions.filesystem || !case.files.is_empty()).then(tempfile::tempdir).transpose()?;
        environment.write_root = files.as_ref().map(|files| files.path().into());
        let root = match &files {
            Some(files) if lay_out_files(bundle, &case.files, files.path())? => files.path(),
            _ => &bundle.root,
        };
        Ok(World { runner: Runner::Wasm(plugin.with_root(root.into(), environment)), state, tap, files })
    }

    /// Nothing of the machine's reaches a case, except real credentials for a recording.
    fn credentials(&self, manifest: &Manifest, case: &Case, scrubber: &mut Scrubber) -> Result<Environment> {
        for name in case.env.keys() {
            ensure!(
                manifest.permissions.env_vars.iter().any(|declared| **declared == **name),
                "the plugin cannot see the variable `{name}`: add it to `env_vars` in plugin.toml"
            );
        }
        for name in case.secrets.keys() {
            ensure!(manifest.secrets.contains_key(&**name), "plugin.toml declares no secret `{name}`");
        }
        let mut environment = Environment::default();
        (environment.variables, environment.secrets) = (case.env.clone(), case.secrets.clone());
        if self.network == Network::Replay {
            manifest
                .secrets
                .keys()
                .for_each(|name| _ = environment.secrets.entry(name.to_string()).or_insert(STAND_IN.into()));
            return Ok(environment);
        }
        let real = Environment::from_process(manifest);
        // A case that leaves one empty or out is about its being unset.
        let is_set = |given: &BTreeMap<String, String>, name: &String| given.get(name).map(|value| !value.is_empty());
        environment
            .secrets
            .extend(real.secrets.into_iter().filter(|(name, _)| is_set(&case.secrets, name) != Some(false)));
        for (name, value) in real.variables.into_iter().filter(|(name, _)| is_set(&case.env, name) == Some(true)) {
            scrubber.stand_ins.push((value.clone(), case.env[&name].clone()));
            environment.variables.insert(name, value);
        }
        Ok(environment)
    }
}

struct World {
    runner: Runner,
    state: State,
    tap: Arc<Tap>,
    files: Option<TempDir>,
}

/// Writes the case's files under `root`. If one is in a read folder, copies those too, and says so.
fn lay_out_files(bundle: &garraia_host::Bundle, given: &BTreeMap<String, String>, root: &Path) -> Result<bool> {
    let (permissions, mut paths) = (&bundle.manifest.permissions, Vec::new());
    for (path, content) in given {
        let inside =
            path.parse::<Folder>().ok().filter(|path| permissions.folders().keys().any(|folder| folder.contains(path)));
        paths.push((
            inside.with_context(|| format!("the file `{path}` is in no folder that plugin.toml declares"))?,
            content,
        ));
    }
    let replaces_data =
        paths.iter().any(|(path, _)| !permissions.filesystem_write_paths.iter().any(|folder| folder.contains(path)));
    if replaces_data {
        package::Contents::data_of(bundle)?.write_to(root)?;
    }
    for (path, content) in paths {
        let path = path.under(root);
        std::fs::create_dir_all(files::parent(&path))?;
        std::fs::write(path, content)?;
    }
    Ok(replaces_data)
}
