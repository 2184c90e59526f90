//! Calls each tool with inputs made from its schema, to find those that crash it.

mod inputs;
mod shrink;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use garraia_host::{Outcome, ToolDescription};
use rayon::prelude::*;
use serde_json::Value;

use super::format::{Case, Step};
use super::http::Unmocked;
use super::json::to_toml;
use super::report::Entry;
use super::{Bench, Verdict};
use crate::exit::{Exit, OrExit};
use crate::ui;

/// One entry for each tool. A tool may refuse an input; it may not panic, trap or meet a limit.
pub fn run(bench: &Bench, count: u32, seed: u64) -> Result<Vec<Entry>> {
    let tools: Vec<_> =
        bench.definition.tools().iter().filter_map(|tool| Some((tool, tool.input_schema.as_ref()?))).collect();
    if tools.is_empty() {
        return Err(Exit::Usage.because("--generate needs the schemas of an SDK plugin, and this plugin has none"));
    }
    tools.into_iter().map(|(tool, schema)| probe(bench, tool, schema, count, seed)).collect()
}

fn probe(bench: &Bench, tool: &ToolDescription, schema: &Value, count: u32, seed: u64) -> Result<Entry> {
    let (started, progress) =
        (Instant::now(), ui::counter(format_args!("Trying inputs on {}", tool.name), count as usize));
    let validator = jsonschema::validator_for(schema)
        .with_context(|| format!("the schema of `{}` is invalid", tool.name))
        .or_exit(Exit::Invalid)?;
    let crash = |input: &Value| {
        let case = Case::single(Step::calling(&tool.name, input.clone()));
        let verdict =
            bench.run_case(&case, Path::new("."), &[], Unmocked::IsUnavailable).unwrap_or_else(Verdict::of_error);
        Some(verdict).filter(|verdict| verdict.outcome != Outcome::Failed && !verdict.faults.is_empty())
    };
    let found = (0..count).into_par_iter().find_map_first(|round| {
        progress.inc(1);
        let mut random = fastrand::Rng::with_seed(seed.rotate_left(32) ^ u64::from(round));
        // Keywords such as `pattern` are met by chance or not at all; the tool must then refuse cleanly.
        let mut candidates: Vec<_> = (0..8).map(|_| inputs::make(schema, &mut random)).collect();
        let input = candidates.swap_remove(candidates.iter().position(|input| validator.is_valid(input)).unwrap_or(0));
        crash(&input).map(|verdict| (input, verdict))
    });
    let failure = found.map(|(input, verdict)| {
        // An input that meets the time limit is slow to try again.
        let patience = Duration::from_secs(if verdict.outcome == Outcome::Timeout { 10 } else { 120 });
        let crashes_alike = |smaller: &Value| crash(smaller).is_some_and(|again| again.outcome == verdict.outcome);
        let input = shrink::shrink(input, patience, |smaller| validator.is_valid(smaller) && crashes_alike(smaller));
        let faults = crash(&input).unwrap_or(verdict).faults.join("\n");
        format!(
            "{}\n\nPaste this into a file in tests/, and say what should happen:\n\n[[case]]\nname = \"{1} copes with generated input\"\ntool = \"{1}\"\ninput = {2}\n",
            faults.trim_end(),
            tool.name,
            to_toml(&input)
        )
    });
    Ok(Entry {
        name: format!("generated::{} ({count} inputs, seed {seed})", tool.name),
        failure,
        time: started.elapsed(),
    })
}
