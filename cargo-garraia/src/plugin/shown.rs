//! A call's report, as JSON and for a terminal.

use std::borrow::Cow;

use garraia_host::text::printable_line;
use garraia_host::{Denial, Level, Log, Message, Outcome, Report};
use serde::Serialize;

use crate::ui;

/// The object of `run --json` and of the invoke endpoint.
#[derive(Serialize, utoipa::ToSchema)]
pub struct CallReport<'a> {
    /// `ok`, `failed`, `panic`, `timeout`, `memory_limit`, `output_limit` or `trap`.
    #[schema(value_type = String)]
    outcome: Outcome,
    /// Null unless the plugin exited by itself.
    exit_code: Option<i32>,
    stdout: Cow<'a, str>,
    /// The exact bytes, only where they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout_base64: Option<String>,
    stderr: Cow<'a, str>,
    /// What went wrong; null if the outcome is `ok`.
    error: Option<&'a str>,
    #[schema(value_type = Vec<Object>)]
    logs: &'a [Log],
    #[schema(value_type = Vec<Object>)]
    messages: &'a [Message],
    #[schema(value_type = Vec<Object>)]
    denials: &'a [Denial],
    /// The call alone, without compiling.
    wall_ms: f64,
    peak_memory_bytes: u64,
}

impl<'a> From<&'a Report> for CallReport<'a> {
    fn from(report: &'a Report) -> Self {
        let (stdout, stdout_base64) = match std::str::from_utf8(&report.stdout) {
            Ok(text) => (text.into(), None),
            Err(_) => (String::from_utf8_lossy(&report.stdout), garraia::wire::split_bytes(report.stdout.clone()).1),
        };
        Self {
            outcome: report.outcome,
            exit_code: report.exit_code,
            stdout,
            stdout_base64,
            stderr: String::from_utf8_lossy(&report.stderr),
            error: report.error.as_deref(),
            logs: &report.logs,
            messages: &report.messages,
            denials: &report.denials,
            wall_ms: report.wall.as_nanos() as f64 / 1e6,
            peak_memory_bytes: report.peak_memory_bytes,
        }
    }
}

/// Everything but the result and the error: stderr, logs from `least` up, messages and denials.
pub fn side_effects(report: &Report, least: Level) -> Vec<String> {
    let stderr = String::from_utf8_lossy(&report.stderr);
    // The error repeats a panic, without the advice that does not apply in a sandbox.
    let own_end = match report.outcome {
        Outcome::Panic => stderr.rfind("\nthread '"),
        Outcome::MemoryLimit => stderr.rfind("note: run with `RUST_BACKTRACE"),
        _ => None,
    };
    let own_text = &stderr[..own_end.unwrap_or(stderr.len())];
    let mut lines: Vec<String> =
        Some(own_text.trim_end()).filter(|text| !text.is_empty()).map(Into::into).into_iter().collect();
    lines.extend(report.logs.iter().filter(|log| log.level >= least).map(|log| {
        let fields: String = log.fields.iter().flatten().map(|(key, value)| format!(" {key}={value}")).collect();
        printable_line(&format!("[{}] {}{fields}", log.level.name(), log.message)).into_owned()
    }));
    lines.extend(report.messages.iter().map(|message| {
        format!("message to {}: {}", printable_line(&message.target), message.content.replace('\n', "\n  "))
    }));
    lines.extend(report.denials.iter().map(|denial| format!("denied: {}", printable_line(&denial.to_string()))));
    lines
}

pub fn error(report: &Report) -> Option<String> {
    let backtrace = report.backtrace.as_ref().map(|frames| format!("\nbacktrace:\n{frames}")).unwrap_or_default();
    report.error.as_ref().map(|error| format!("{error}{backtrace}"))
}

/// For a server's own log: what an operator would want to know of a call.
pub fn log_for_operator(plugin: &str, report: &Report) {
    const LINES: usize = 200;
    const WIDTH: usize = 2000;
    for text in side_effects(report, Level::Info) {
        text.lines().take(LINES).for_each(|line| ui::aside(format_args!("{plugin}: {line:.WIDTH$}")));
        if text.lines().enumerate().any(|(index, line)| index == LINES || line.chars().nth(WIDTH).is_some()) {
            ui::aside(format_args!("{plugin}: that was cut short; `cargo garraia run` shows all of it"));
        }
    }
}
