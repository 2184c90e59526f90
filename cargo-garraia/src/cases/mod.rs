//! The test cases in `tests/*.toml`.

mod bless;
mod compare;
mod expect;
mod format;
pub mod generate;
mod http;
mod json;
mod recording;
pub mod report;
mod run;
mod world;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use garraia_host::text::Source;
use rayon::prelude::*;

pub use bless::bless;
use format::Case;
pub use run::{Bench, Network, Verdict};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// One case, and where it is written.
pub struct Test {
    /// `file::case`
    pub name: String,
    pub file: Arc<Source>,
    pub index: usize,
    pub line: usize,
    pub case: Case,
}

/// Every case in the folder. One file that does not parse fails them all.
pub fn load(folder: &Path) -> Result<Vec<Test>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let entries = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    // Editors and macOS leave hidden files beside the real ones.
    files.retain(|path| {
        path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("toml")) && !stem(path).starts_with('.')
    });
    files.sort();
    let mut tests = Vec::new();
    for path in files {
        let file = Arc::new(Source::read(&path, MAX_FILE_BYTES)?);
        for (index, (line, case)) in format::parse(&file)?.into_iter().enumerate() {
            tests.push(Test { name: format!("{}::{}", stem(&path), case.name), file: file.clone(), index, line, case });
        }
    }
    Ok(tests)
}

/// A host for these cases, on a module of this profile.
pub fn host(profile: &crate::project::Profile, tests: &[Test]) -> Result<garraia_host::Host> {
    let host = profile.host().concurrency(rayon::current_num_threads() as u32);
    Ok(if tests.iter().any(|test| test.case.counts_fuel()) { host.metered() } else { host }.build()?)
}

/// Runs them in parallel, and gives the verdicts in the same order.
pub fn run_all(bench: &Bench, tests: &[Test]) -> Vec<Verdict> {
    let progress = crate::ui::counter("Running cases", tests.len());
    let run = |test| {
        let verdict = bench.run(test);
        progress.inc(1);
        verdict
    };
    tests.par_iter().map(run).collect()
}

/// Saves what `--record` found. A reply that made a case fail, such as a 401, must not replace a good recording.
pub fn save_recordings(tests: &[Test], verdicts: &mut [Verdict]) -> Result<usize> {
    let mut saved = 0;
    for (test, verdict) in tests.iter().zip(verdicts) {
        let ended_as_expected = verdict.passed() || !verdict.edits.iter().any(|(_, edit)| edit.key == "outcome");
        if let Some(recorded) = verdict.recorded.take().filter(|_| verdict.faults.is_empty() && ended_as_expected) {
            saved += recorded.len();
            recording::save(test, recorded)?;
        }
    }
    Ok(saved)
}

/// A file that was written past the limit would stop every later run.
fn ensure_readable(text: &str, advice: &str) -> Result<()> {
    let limit = garraia_host::text::size(MAX_FILE_BYTES);
    ensure!(text.len() as u64 <= MAX_FILE_BYTES, "it would be larger than the limit of {limit}: {advice}");
    Ok(())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
