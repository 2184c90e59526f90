//! One call against what its step expects.

use std::path::Path;

use garraia_host::{Outcome, Report, text};
use serde_json::{Value, json};

use super::compare::{includes, json_diff, narrowed, same, text_diff};
use super::format::{Budget, Expect};
use super::json::Json;
use crate::plugin::shown;

/// Everything that a call did.
pub struct Observed<'a> {
    pub report: &'a Report,
    pub requests: Value,
    /// Null unless the step asks about it.
    pub state: Value,
    pub write_root: Option<&'a Path>,
    pub output_schema: Option<&'a jsonschema::Validator>,
}

/// A change to `expect` that `--bless` would make. No value removes the key.
pub struct Edit {
    pub key: &'static str,
    pub value: Option<Value>,
}

#[derive(Default)]
pub struct Findings {
    /// What `--bless` can put right.
    pub stale: Vec<String>,
    /// What it cannot.
    pub faults: Vec<String>,
    pub edits: Vec<Edit>,
}

pub fn judge(expect: &Expect, budget: &Budget, observed: &Observed) -> Findings {
    let (mut findings, report) = (Findings::default(), observed.report);
    let expected = expect.outcome.unwrap_or(if expect.error.is_some() { Outcome::Failed } else { Outcome::Ok });
    if report.outcome != expected {
        let message = format!(
            "expected the outcome `{expected}`, but it was `{}`{}",
            report.outcome,
            shown::error(report).map(|error| format!(": {error}")).unwrap_or_default()
        );
        match report.outcome {
            Outcome::Ok => findings.stale("outcome", None, message),
            Outcome::Failed if report.denials.is_empty() => findings.stale("outcome", Some(json!("failed")), message),
            // A crash or a denial is never the right answer by default, so it is never blessed.
            _ => {
                findings.faults.push(message);
                return findings;
            }
        }
    }
    let outcome_messages = findings.stale.len();
    findings.judge_ending(expect, report);
    findings.judge_output(expect, observed);
    findings.judge_effects(expect, observed);
    findings.judge_budget(budget, report);
    if outcome_messages > 0 {
        // The other differences follow from this one.
        findings.stale.truncate(outcome_messages);
    }
    findings
}

impl Findings {
    fn stale(&mut self, key: &'static str, value: Option<Value>, message: String) {
        self.edits.push(Edit { key, value });
        self.stale.push(message);
    }

    fn exactly(&mut self, key: &'static str, expected: &Value, actual: &Value) {
        if !same(expected, actual) {
            self.stale(key, Some(actual.clone()), format!("`expect.{key}` differs:\n{}", json_diff(expected, actual)));
        }
    }

    fn partly(&mut self, key: &'static str, expected: &Value, actual: &Value) {
        if !includes(expected, actual) {
            let compared = narrowed(expected, actual);
            let message = format!("`expect.{key}` differs:\n{}", json_diff(expected, &compared));
            // An empty part is not allowed, since anything has it.
            self.stale(key, Some(compared).filter(|part| *part != json!({})), message);
        }
    }

    fn judge_ending(&mut self, expect: &Expect, report: &Report) {
        match (&expect.error, &report.error) {
            (Some(part), Some(error)) if error.contains(part) => {}
            (Some(part), error) => self.stale(
                "error",
                error.clone().map(Value::from),
                format!("expected an error with {part:?}, but it was: {}", error.as_deref().unwrap_or("none")),
            ),
            (None, Some(error)) if expect.outcome.is_none() && !error.is_empty() => {
                self.edits.push(Edit { key: "error", value: Some(json!(error)) })
            }
            (None, _) => {}
        }
        if let Some(code) = expect.exit_code.filter(|code| Some(*code) != report.exit_code) {
            self.stale(
                "exit_code",
                report.exit_code.map(Value::from),
                format!("expected the exit code {code}, but it was {}", json!(report.exit_code)),
            );
        }
    }

    fn judge_output(&mut self, expect: &Expect, observed: &Observed) {
        let succeeded = observed.report.outcome == Outcome::Ok;
        let Ok(stdout) = std::str::from_utf8(&observed.report.stdout) else {
            let texts = expect.stdout.is_some() || expect.stdout_contains.is_some();
            if texts || expect.output.is_some() || expect.output_includes.is_some() {
                self.faults.push("the output is not UTF-8, so it cannot be compared as text or JSON".into());
            }
            return;
        };
        let output = serde_json::from_str::<Value>(stdout);
        if let Some(expected) = expect.stdout.as_ref().filter(|expected| **expected != stdout) {
            self.stale(
                "stdout",
                Some(json!(stdout)),
                format!("`expect.stdout` differs:\n{}", text_diff(expected, stdout)),
            );
        }
        if let Some(part) = expect.stdout_contains.as_ref().filter(|part| !stdout.contains(*part)) {
            self.faults.push(format!("expected {part:?} in stdout, but it was:\n{stdout:.2000}"));
        }
        match (&output, &expect.output, &expect.output_includes) {
            (_, None, None) if succeeded && expect.stdout.is_none() && expect.stdout_contains.is_none() => {
                self.edits.push(match &output {
                    Ok(output) => Edit { key: "output", value: Some(output.clone()) },
                    Err(_) => Edit { key: "stdout", value: Some(json!(stdout)) },
                })
            }
            (_, None, None) => {}
            (Err(error), ..) => self
                .faults
                .push(format!("the output is not JSON ({error}); for text, use `expect.stdout`:\n{stdout:.2000}")),
            (Ok(output), whole, part) => {
                whole.iter().for_each(|Json(whole)| self.exactly("output", whole, output));
                part.iter().for_each(|Json(part)| self.partly("output_includes", part, output));
            }
        }
        if let (true, Ok(output), Some(schema)) = (succeeded, &output, observed.output_schema)
            && let Err(error) = schema.validate(output)
        {
            self.faults.push(format!(
                "the output does not fit the tool's own schema, at `{}`: {:.500}",
                error.instance_path(),
                error.to_string()
            ));
        }
    }

    fn judge_effects(&mut self, expect: &Expect, observed: &Observed) {
        let list = |items: &[Json]| items.iter().map(|item| item.0.clone()).collect::<Value>();
        expect
            .messages
            .iter()
            .for_each(|messages| self.partly("messages", &list(messages), &json!(observed.report.messages)));
        expect.requests.iter().for_each(|requests| self.partly("requests", &list(requests), &observed.requests));
        expect.state.iter().for_each(|Json(state)| self.exactly("state", state, &observed.state));
        if let Some(Json(part)) = &expect.state_includes {
            // A key that is not there reads as null, as it does for the plugin.
            let mut state = observed.state.clone();
            part.as_object().into_iter().flatten().for_each(|(key, _)| _ = &mut state[key]);
            self.partly("state_includes", part, &state);
        }
        if let Some(expected) = &expect.logs {
            let logs = observed.report.logs.iter().map(|log| json!({ "level": log.level.name(), "message": log.message, "fields": log.fields.clone().unwrap_or_default() }));
            let logs: Vec<_> = logs.collect();
            let mut remaining = logs.iter();
            if !expected.iter().all(|Json(part)| remaining.any(|log| includes(part, log)))
                || expected.is_empty() && !logs.is_empty()
            {
                self.partly("logs", &list(expected), &json!(logs));
            }
        }
        for (path, expected) in &expect.files {
            match observed.write_root.map(|root| read_inside(root, path)) {
                Some(Ok(actual)) if actual == *expected => {}
                Some(Ok(actual)) => {
                    self.faults.push(format!("the file `{path}` differs:\n{}", text_diff(expected, &actual)))
                }
                _ => self.faults.push(format!("the plugin did not write the text file `{path}`")),
            }
        }
    }

    fn judge_budget(&mut self, budget: &Budget, report: &Report) {
        match (budget.fuel, report.fuel) {
            (Some(allowed), Some(used)) if used > allowed => {
                self.faults.push(format!("it used {used} fuel, over `budget.fuel = {allowed}`"))
            }
            (Some(_), None) => self.faults.push("fuel is counted only in a WASM plugin".into()),
            _ => {}
        }
        match budget.memory_mb {
            Some(allowed) if report.peak_memory_bytes as f64 > allowed * f64::from(1 << 20) => {
                self.faults.push(format!(
                    "it used {} of memory, over `budget.memory_mb = {allowed}`",
                    text::size(report.peak_memory_bytes)
                ));
            }
            Some(_) if report.peak_memory_bytes == 0 => {
                self.faults.push("memory is measured only in a WASM plugin".into())
            }
            _ => {}
        }
    }
}

/// The plugin may have left a link there.
fn read_inside(root: &Path, path: &str) -> std::io::Result<String> {
    let file = root.join(path).canonicalize()?;
    if !file.starts_with(root.canonicalize()?) {
        return Err(std::io::ErrorKind::PermissionDenied.into());
    }
    std::fs::read_to_string(file)
}
