//! A call's report as a result that a model can act on.

use garraia_host::{Outcome, Report};
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::Value;

/// What one client can take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Structured,
    /// From before `structuredContent`, which would only double the reply.
    TextOnly,
    /// GAIA's client, which gives up on a line of more than 64 KiB.
    ShortLines,
}

pub const SHORT_LINE_BYTES: usize = 60 << 10;

pub fn failure(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn from_report(report: Report, has_output_schema: bool, dialect: Dialect) -> CallToolResult {
    if report.outcome != Outcome::Ok {
        return fit(failure(explain(&report)), dialect);
    }
    let mut text = String::from_utf8(report.stdout)
        .unwrap_or_else(|binary| String::from_utf8_lossy(binary.as_bytes()).into_owned());
    text.truncate(text.strip_suffix('\n').map_or(text.len(), str::len));
    let structure = (has_output_schema && dialect == Dialect::Structured)
        .then(|| serde_json::from_str(&text).ok().filter(Value::is_object));
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = structure.flatten();
    fit(result, dialect)
}

/// A process plugin's own result, held to the same rules.
pub fn from_process(report: Report, sent: Option<Value>, dialect: Dialect) -> CallToolResult {
    let Some(mut result) = sent
        .filter(|_| report.outcome == Outcome::Ok)
        .and_then(|sent| serde_json::from_value::<CallToolResult>(sent).ok())
    else {
        return from_report(report, false, dialect);
    };
    let mut clean = CallToolResult::success(std::mem::take(&mut result.content));
    if !clean.content.iter().any(|block| block.as_text().is_some()) {
        clean.content.insert(
            0,
            ContentBlock::text(
                result.structured_content.as_ref().map_or("The result is not text.".into(), Value::to_string),
            ),
        );
    }
    // Before 2026-07-28 it had to be an object, and clients check that.
    clean.structured_content =
        result.structured_content.filter(|structure| dialect == Dialect::Structured && structure.is_object());
    fit(clean, dialect)
}

fn explain(report: &Report) -> String {
    let mut text = report.error.clone().unwrap_or_default();
    // The plugin's own message may or may not repeat what it was denied.
    let unsaid: Vec<_> = report.denials.iter().filter(|denial| !text.contains(&denial.attempt)).collect();
    text.extend(unsaid.iter().map(|denial| format!("\n{denial}")));
    let is_sdk_error = report.stdout.starts_with(br#"{"success":false"#);
    for (name, bytes) in [("stdout", &report.stdout), ("stderr", &report.stderr)].into_iter().filter(|_| {
        !is_sdk_error && matches!(report.outcome, Outcome::Failed | Outcome::Timeout | Outcome::OutputLimit)
    }) {
        let end = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2000)..]);
        if !text.contains(end.trim()) {
            text += &format!("\n{name}:\n{}", end.trim_end());
        }
    }
    text
}

fn fit(result: CallToolResult, dialect: Dialect) -> CallToolResult {
    match (dialect == Dialect::ShortLines).then(|| serde_json::to_vec(&result).map_or(0, |json| json.len())) {
        Some(size) if size > SHORT_LINE_BYTES => failure(format!(
            "the tool ran, but its result is {size} bytes, and this client reads at most 64 KiB: ask for less"
        )),
        _ => result,
    }
}
