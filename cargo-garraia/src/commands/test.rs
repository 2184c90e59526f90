use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::PluginArgument;
use crate::cases::report::{self, Entry, Skipped};
use crate::cases::{self, Bench, Network, Verdict};
use crate::exit::Exit;
use crate::plugin::{Located, Operator, Place};
use crate::project::Profile;
use crate::project::unit_tests;
use crate::ui;

/// Run the cases in tests/*.toml in the sandbox, and the crate's #[test]s
#[derive(clap::Args)]
#[command(after_help = super::examples(&["test", "test --filter empty --bless", "test --generate 1000", "test --junit results.xml"]))]
pub struct Test {
    #[command(flatten)]
    pub options: Options,
    /// Write the actual results into the cases
    #[arg(long)]
    bless: bool,
    /// Make the real HTTP requests, and save the replies for later runs
    #[arg(long)]
    record: bool,
}

/// What `test` and `watch` share.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub(super) plugin: PluginArgument,
    /// Run only the tests whose name has this text; may be repeated
    #[arg(long, short, value_name = "TEXT")]
    filter: Vec<String>,
    /// More filters, as with `cargo test`
    #[arg(last = true, value_name = "FILTER")]
    more_filters: Vec<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also try each tool on N inputs made from its schema, and report any crash
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    generate: Option<u32>,
    /// Chooses the generated inputs
    #[arg(long, default_value_t = 0, requires = "generate")]
    seed: u64,
    /// Test the build that ships, as is done anyway when a case has a budget or expects a limit
    #[arg(long)]
    release: bool,
    /// The folder of the cases [default: the plugin's tests, or ./tests for a package or a module]
    #[arg(long, value_name = "DIR")]
    pub(super) cases: Option<PathBuf>,
    #[command(flatten)]
    operator: Operator,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Expectations {
    Compare,
    Bless,
}

impl Test {
    pub fn run(self) -> Result<Exit> {
        let expectations = if self.bless { Expectations::Bless } else { Expectations::Compare };
        self.options.run(expectations, if self.record { Network::Record } else { Network::Replay })
    }
}

impl Options {
    /// The files that a run writes.
    pub fn outputs(&self) -> Vec<PathBuf> {
        self.junit.iter().filter_map(|path| std::path::absolute(path).ok()).collect()
    }

    pub fn run(&self, expectations: Expectations, network: Network) -> Result<Exit> {
        let (plugin, entries) = self.run_all(expectations, network).inspect_err(|error| {
            // Or CI would find no report, or the last run's.
            let entry = Entry { name: "set-up".into(), failure: Some(format!("{error:#}")), time: Duration::ZERO };
            self.write_junit("cargo garraia test", &[entry]).unwrap_or_else(ui::warning);
        })?;
        self.write_junit(&plugin, &entries)?;
        Ok(if entries.iter().all(|entry| entry.failure.is_none()) { Exit::Success } else { Exit::Failure })
    }

    fn write_junit(&self, suite: &str, entries: &[Entry]) -> Result<()> {
        self.junit.as_ref().map_or(Ok(()), |path| report::write_junit(path, suite, entries))
    }

    /// Prints the results, and gives them with the plugin's name.
    fn run_all(&self, expectations: Expectations, network: Network) -> Result<(String, Vec<Entry>)> {
        if let Some(folder) = &self.cases {
            ensure!(
                folder.is_dir(),
                "{} is not a folder: --cases takes the folder that holds the files",
                folder.display()
            );
        }
        let located = self.plugin.locate().map_err(|error| match &self.plugin.plugin {
            Some(word) if !word.exists() => {
                Exit::of(&error).because(format_args!("{error:#}; to choose tests by name, use --filter"))
            }
            _ => error,
        })?;
        let folder = self.cases.clone().unwrap_or_else(|| match &located {
            Located::Crate(root) | Located::Folder(root) => root.join("tests"),
            Located::Installed(installed) => installed.folder().join("tests"),
            Located::Package(_) | Located::Module(_) => "tests".into(),
        });
        let filters = [&self.filter[..], &self.more_filters].concat();
        let (tests, skipped): (Vec<_>, Vec<_>) = cases::load(&folder)?
            .into_iter()
            .partition(|test| filters.is_empty() || filters.iter().any(|filter| test.name.contains(filter)));

        // By every case, so that a filter never changes what the others run on.
        let ships = self.release || tests.iter().chain(&skipped).any(|test| test.case.needs_shipping_build());
        let profile = if ships { Profile::Release } else { Profile::Quick };
        let resolved = located.resolve(&profile)?;
        resolved.admit(&self.operator)?;
        let project = if let Place::Crate(project) = &resolved.place { Some(&**project) } else { None };
        let host = cases::host(if project.is_some() { &profile } else { &Profile::Release }, &tests)?;

        let started = Instant::now();
        let (sandboxed, native) = std::thread::scope(|scope| {
            let native = scope.spawn(|| {
                project
                    .filter(|project| unit_tests::exist(project))
                    .map(|project| unit_tests::run(project, &filters))
                    .transpose()
            });
            let sandboxed = Bench::new(&resolved.definition, &host, &self.operator, network)
                .and_then(|bench| self.run_sandboxed(&bench, &tests, expectations, &profile));
            let _progress = ui::spinner("Running the crate's #[test]s");
            (sandboxed, native.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let mut entries = sandboxed?;
        let native = native?.unwrap_or_default();
        entries.extend(native.results.into_iter().map(|(name, failure)| Entry { name, failure, time: Duration::ZERO }));

        if entries.is_empty() && filters.is_empty() {
            bail!("there is nothing to test: add a [[case]] to {}", folder.join("cases.toml").display());
        }
        // With a failure, the tests that a filter is meant for may not have compiled.
        let is_idle =
            |filter: &&String| entries.iter().all(|entry| entry.failure.is_none() && !entry.name.contains(*filter));
        if let Some(idle) = filters.iter().find(is_idle) {
            bail!(
                "no test has `{idle}` in its name{}",
                ui::suggestion(idle, skipped.iter().map(|test| &*test.case.name))
            );
        }
        let skipped = Skipped { ignored: native.ignored, filtered_out: skipped.len() + native.filtered_out };
        report::print(&entries, skipped, started.elapsed())?;
        Ok((resolved.definition.name().into(), entries))
    }

    fn run_sandboxed(
        &self,
        bench: &Bench,
        tests: &[cases::Test],
        expectations: Expectations,
        profile: &Profile,
    ) -> Result<Vec<Entry>> {
        let mut verdicts = cases::run_all(bench, tests);
        if expectations == Expectations::Bless {
            ui::status(
                "Blessed",
                ui::count(cases::bless(tests, &mut verdicts).context("cannot bless the cases")?, "case"),
            );
        }
        if bench.network == Network::Record {
            ui::status("Recorded", ui::count(cases::save_recordings(tests, &mut verdicts)?, "request"));
        }
        for verdict in verdicts.iter_mut().filter(|verdict| !verdict.passed()) {
            advise(verdict, profile);
        }
        let mut entries: Vec<_> =
            tests.iter().zip(&verdicts).map(|(test, verdict)| Entry::new(test.name.clone(), verdict)).collect();
        if let Some(count) = self.generate {
            entries.extend(cases::generate::run(bench, count, self.seed)?);
        }
        Ok(entries)
    }
}

fn advise(verdict: &mut Verdict, profile: &Profile) {
    if verdict.faults.is_empty() {
        verdict.stale.push("if the new result is right, run `cargo garraia test --bless`".into());
    } else if verdict.outcome.was_stopped() && *profile == Profile::Quick {
        verdict
            .faults
            .push("this was the unoptimised build: `cargo garraia test --release` tests the one that ships".into());
    }
}
