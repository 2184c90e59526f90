//! Runs one case, step by step.

use std::collections::HashMap;
use std::path::Path;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use garraia_host::{Environment, Host, Level, Outcome, files};

use super::expect::{Edit, Observed, judge};
use super::format::{Case, Step};
use super::http::{Mock, Unmocked};
use super::world::{Subject, World};
use super::{Test, recording};
use crate::plugin::{Definition, Invocation, MAX_INPUT_BYTES, Operator, shown};
use crate::ui;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Network {
    Replay,
    Record,
}

/// A plugin that is compiled once, for any number of cases.
pub struct Bench<'a> {
    pub definition: &'a Definition,
    subject: Subject<'a>,
    operator: &'a Operator,
    pub network: Network,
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
    /// Where the case is written.
    pub place: String,
    /// The real exchanges, under `--record`.
    pub(super) recorded: Option<Vec<Mock>>,
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.stale.is_empty() && self.faults.is_empty()
    }

    pub(super) fn of_error(error: anyhow::Error) -> Self {
        Self { faults: vec![format!("{error:#}")], ..Self::default() }
    }
}

impl<'a> Bench<'a> {
    pub fn new(definition: &'a Definition, host: &Host, operator: &'a Operator, network: Network) -> Result<Self> {
        let _progress = ui::spinner("Compiling the module for this machine");
        let subject = match definition {
            Definition::Wasm(bundle) => Subject::Wasm(bundle, host.load_bundle(bundle, Environment::default())?),
            Definition::Process(process) => Subject::Process(process),
        };
        let output_schemas = definition.tools().iter().map(|tool| (&*tool.name, OnceLock::new())).collect();
        Ok(Self { definition, subject, operator, network, output_schemas })
    }

    pub fn run(&self, test: &Test) -> Verdict {
        let started = Instant::now();
        let folder = files::parent(&test.file.path);
        let attempt = || match self.network {
            Network::Replay => {
                let unmocked = Unmocked::Fails { except: self.operator.allow_private.clone() };
                self.run_case(&test.case, folder, &recording::load(test)?, unmocked)
            }
            Network::Record => self.record(&test.case, folder),
        };
        let verdict = attempt().unwrap_or_else(Verdict::of_error);
        Verdict { time: started.elapsed(), place: format!("{}:{}", test.file.path.display(), test.line), ..verdict }
    }

    /// Judges a replay, not the live run: that proves the recording, and keeps real credentials out of `--bless`.
    fn record(&self, case: &Case, folder: &Path) -> Result<Verdict> {
        let live = self.run_case(case, folder, &[], Unmocked::IsRecorded)?;
        let Some(recorded) = live.recorded else { return Ok(live) };
        let replay = self.run_case(case, folder, &recorded, Unmocked::Fails { except: Vec::new() })?;
        Ok(Verdict { recorded: Some(recorded), ..replay })
    }

    pub(super) fn run_case(
        &self,
        case: &Case,
        folder: &Path,
        replayed: &[Mock],
        unmocked: Unmocked,
    ) -> Result<Verdict> {
        let is_live = matches!(unmocked, Unmocked::IsRecorded);
        let world = World::new(&self.subject, self.operator, case, replayed, unmocked)?;
        let (mut verdict, mut network_failed) = (Verdict::default(), false);
        for (index, step) in case.steps.iter().enumerate() {
            let tool = self.definition.choose_tool(step.tool.as_deref())?;
            let report = world.call(
                index,
                Invocation {
                    tool: tool.map(|tool| tool.name.clone()),
                    input: self.input(step, folder)?.into(),
                    arguments: step.args.clone(),
                },
            );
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
                state: step
                    .expect
                    .reads_state()
                    .then(|| world.state(self.definition.name()))
                    .transpose()?
                    .unwrap_or_default(),
                write_root: world.write_root(),
                output_schema: tool.and_then(validator),
            };
            let mut findings = judge(&step.expect, &step.budget, &observed);
            if !traffic.faults.is_empty() {
                // Whatever else differs follows from the request that got no answer.
                (findings.faults, network_failed) = (std::mem::take(&mut traffic.faults), true);
                findings.stale.clear();
            }

            let in_step =
                |message: String| if case.has_step_tables { format!("step {}: {message}", index + 1) } else { message };
            verdict.faults.extend(findings.faults.into_iter().map(in_step));
            verdict.stale.extend(findings.stale.into_iter().map(in_step));
            verdict.edits.extend(findings.edits.into_iter().map(|edit| (index, edit)));
            verdict.chatter.extend(shown::side_effects(&report, Level::Trace));
            verdict.outcome = report.outcome;
            if !verdict.faults.is_empty() {
                break;
            }
        }
        let mut traffic = world.tap.traffic.lock();
        // A case that broke off never got to its mocks, unless one of them was meant for the request that failed.
        if verdict.faults.is_empty() || network_failed {
            verdict.faults.extend(traffic.unused());
        }
        verdict.recorded = (is_live && !network_failed).then(|| std::mem::take(&mut traffic.recorded));
        Ok(verdict)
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
        let read = || self.definition.input_from(files::read_limited(&path, MAX_INPUT_BYTES)?);
        read().with_context(|| format!("cannot read the input file {}", path.display()))
    }
}
