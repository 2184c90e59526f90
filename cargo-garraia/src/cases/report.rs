//! Results as `cargo test` prints them, and as JUnit XML.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use garraia_host::text::{printable, printable_line};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Verdict;
use crate::ui::{self, BAD, GOOD};

/// One line of the report, whatever kind of test it is.
pub struct Entry {
    pub name: String,
    pub failure: Option<String>,
    pub time: Duration,
}

impl Entry {
    pub fn new(name: String, verdict: &Verdict) -> Self {
        let mut lines: Vec<_> = verdict.faults.iter().chain(&verdict.stale).cloned().collect();
        if !verdict.chatter.is_empty() {
            lines.push(format!("\nthe plugin's own output:\n{}", verdict.chatter.join("\n")));
        }
        lines.push(format!("the case is at {}", verdict.place));
        Self { name, failure: (!verdict.passed()).then(|| lines.join("\n")), time: verdict.time }
    }
}

pub fn failures(entries: &[Entry]) -> String {
    let failed = entries.iter().filter_map(|entry| {
        Some(format!("---- {} ----\n{}\n\n", printable_line(&entry.name), printable(entry.failure.as_ref()?)))
    });
    failed.collect()
}

/// The tests that did not run.
#[derive(Default)]
pub struct Skipped {
    pub ignored: usize,
    pub filtered_out: usize,
}

pub fn print(entries: &[Entry], Skipped { ignored, filtered_out }: Skipped, time: Duration) -> Result<()> {
    let word = |passed| if passed { format!("{GOOD}ok{GOOD:#}") } else { format!("{BAD}FAILED{BAD:#}") };
    let mut text = format!("\nrunning {}\n", ui::count(entries.len(), "test"));
    for entry in entries {
        writeln!(text, "test {} ... {}", printable_line(&entry.name), word(entry.failure.is_none()))?;
    }
    let failed = entries.iter().filter(|entry| entry.failure.is_some()).count();
    if failed > 0 {
        write!(text, "\nfailures:\n\n{}", failures(entries).trim_end_matches('\n'))?;
        text.push('\n');
    }
    let (passed, seconds) = (entries.len() - failed, time.as_secs_f64());
    ui::styled_line(format_args!(
        "{text}\ntest result: {}. {passed} passed; {failed} failed; {ignored} ignored; {filtered_out} filtered out; finished in {seconds:.2}s\n",
        word(failed == 0)
    ))
}

pub fn write_junit(path: &Path, plugin: &str, entries: &[Entry]) -> Result<()> {
    let mut suite = TestSuite::new(plugin);
    for entry in entries {
        let status = entry.failure.as_ref().map_or_else(TestCaseStatus::success, |failure| {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(failure.lines().next().unwrap_or_default()).set_description(failure);
            status
        });
        let mut case = TestCase::new(&entry.name, status);
        case.set_classname(plugin).set_time(entry.time);
        suite.add_test_case(case);
    }
    let mut report = quick_junit::Report::new(plugin);
    report.add_test_suite(suite);
    let xml = report.to_string()?;
    std::fs::create_dir_all(garraia_host::files::parent(path))
        .and_then(|()| std::fs::write(path, xml))
        .with_context(|| format!("cannot write {}", path.display()))
}
