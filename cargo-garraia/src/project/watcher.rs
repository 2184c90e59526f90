//! Waits for a plugin's files to be saved.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};

use super::Crate;

/// An editor's save is several events, and a formatter may follow it.
const QUIET: Duration = Duration::from_millis(60);

type Files = BTreeMap<PathBuf, (SystemTime, u64)>;

pub struct Watcher {
    root: PathBuf,
    folders: Vec<PathBuf>,
    /// The files that the watching command writes itself.
    outputs: Vec<PathBuf>,
    ignored: Vec<PathBuf>,
    /// Folders outside the crate that count too.
    extra: Vec<PathBuf>,
    seen: Files,
    /// What changed while the last run was under way.
    changed_in_run: BTreeSet<PathBuf>,
    watcher: RecommendedWatcher,
    watched: BTreeSet<PathBuf>,
    events: Receiver<()>,
}

impl Watcher {
    /// Start it before the first build, so that a save during that build is not missed.
    pub fn start(root: &Path, outputs: Vec<PathBuf>) -> Result<Self> {
        let (sender, events) = mpsc::channel();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                let _ = sender.send(());
            }
        })?;
        let root = dunce::canonicalize(root)?;
        let mut this = Self {
            folders: vec![root.clone()],
            ignored: outputs.clone(),
            outputs,
            extra: Vec::new(),
            seen: Files::new(),
            changed_in_run: BTreeSet::new(),
            root,
            watcher,
            watched: BTreeSet::new(),
            events,
        };
        this.read_layout();
        this.seen = this.scan()?;
        Ok(this)
    }

    pub fn also_watch(&mut self, folder: &Path) -> Result<()> {
        self.extra.push(dunce::canonicalize(folder).with_context(|| format!("cannot watch {}", folder.display()))?);
        self.seen = self.scan()?;
        Ok(())
    }

    /// Returns once for each edit.
    pub fn wait(&mut self) -> Result<()> {
        self.forget_own_writes()?;
        loop {
            self.events.recv()?;
            while self.events.recv_timeout(QUIET).is_ok() {}
            let mut now = self.scan()?;
            if now.iter().any(|(path, facts)| {
                path.extension().is_some_and(|kind| kind == "toml") && self.seen.get(path) != Some(facts)
            }) {
                self.read_layout();
                now = self.scan()?;
            }
            if std::mem::replace(&mut self.seen, now) != self.seen {
                return Ok(());
            }
        }
    }

    /// A file that changes during two runs in a row is the run's own, such as a test's output. It must not start a third.
    fn forget_own_writes(&mut self) -> Result<()> {
        let (now, earlier) = (self.scan()?, std::mem::take(&mut self.changed_in_run));
        for (path, facts) in now {
            let is_source = path.extension().is_some_and(|kind| kind == "rs" || kind == "toml");
            if !is_source && self.seen.get(&path) != Some(&facts) {
                if earlier.contains(&path) {
                    self.seen.insert(path.clone(), facts);
                }
                self.changed_in_run.insert(path);
            }
        }
        Ok(())
    }

    /// A manifest that is broken for the moment leaves the last layout in force.
    fn read_layout(&mut self) {
        let Ok(project) = Crate::open(&self.root) else { return };
        self.folders = project.source_folders();
        self.ignored =
            project.manifest.permissions.filesystem_write_paths.iter().map(|folder| folder.under(&self.root)).collect();
        self.ignored.extend(self.outputs.iter().cloned());
        self.ignored.push(dunce::canonicalize(&project.target_dir).unwrap_or(project.target_dir));
    }

    /// Watches each folder by itself, since a recursive watch would cover the target folder too.
    fn scan(&mut self) -> Result<Files> {
        let mut files = Files::new();
        for folder in self.folders.iter().chain(&self.extra) {
            let entries = walkdir::WalkDir::new(folder)
                .into_iter()
                .filter_entry(|entry| entry.depth() == 0 || !is_output(entry.path(), &self.ignored));
            for (path, facts) in entries
                .flatten()
                .filter_map(|entry| Some((entry.path().to_owned(), std::fs::metadata(entry.path()).ok()?)))
            {
                if !facts.is_dir() {
                    files.insert(path, (facts.modified()?, facts.len()));
                    continue;
                }
                // macOS watches a path, and loses events each time that one is added. The others watch a
                // folder, which may have been replaced.
                if (self.watched.insert(path.clone()) || !cfg!(target_os = "macos"))
                    && let Err(error) = self.watcher.watch(&path, RecursiveMode::NonRecursive)
                    && path.exists()
                {
                    return Err(error).with_context(|| format!("cannot watch {}", path.display()));
                }
            }
        }
        Ok(files)
    }
}

/// What builds, tests, editors and redirected output leave behind.
fn is_output(path: &Path, ignored: &[PathBuf]) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_package = |stem: &str| path.with_file_name(format!("{stem}.tar.gz")).exists();
    ignored.iter().any(|folder| folder == path)
        || name.starts_with(['.', '#'])
        || ["~", ".swp", ".swx", ".tmp", ".log", ".out", ".tar.gz", ".sha256", ".minisig"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || ["Cargo.lock", "target", "node_modules", "__pycache__", "4913"].contains(&&*name)
        || name.strip_suffix(".json").is_some_and(is_package)
}
