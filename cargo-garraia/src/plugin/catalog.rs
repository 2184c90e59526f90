//! The plugins that a server offers. It follows the stores as they change, and compiles at first use.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use garraia_host::{Host, Manifest, ToolDescription};
use parking_lot::{Mutex, RwLock};
use tokio::sync::OnceCell;

use super::stamp::{self, Mark, Stamp};
use super::{Audience, Definition, Operator, Place, Resolved, Runner, consent};
use crate::store::{Installed, Store};

/// Our own commands are seen at once. This is how soon an edit by hand is.
const RECHECK: Duration = Duration::from_millis(100);
/// How soon a process is stopped once its plugin is disabled, removed or replaced.
const PROCESS_RECHECK: Duration = Duration::from_secs(1);

pub struct Catalog {
    host: Host,
    operator: Operator,
    stores: Vec<Store>,
    /// The stores' lock files, whose times change with every command.
    marks: Vec<Mark>,
    /// If set, the only installed plugins on offer.
    only: Option<Vec<String>>,
    named: RwLock<BTreeMap<String, Arc<Entry>>>,
    installed: RwLock<HashMap<String, Cached>>,
    /// Held while a plugin is read, so that a burst of calls shares one entry and one compilation.
    reading: Mutex<()>,
}

struct Cached {
    entry: Arc<Entry>,
    files: Stamp,
    /// Of its own store and of those before it, which could come to have a plugin of its name.
    marks: Stamp,
    checked: Instant,
}

pub struct Entry {
    pub name: String,
    pub enabled: bool,
    /// Why it is broken, if it is.
    pub summary: Result<Summary, String>,
    source: Source,
    /// By audience.
    runners: [OnceCell<Runner>; 2],
}

enum Source {
    Named(Box<Resolved>),
    Installed(Installed),
    Broken,
}

/// What is kept of a plugin that may never be called.
pub struct Summary {
    pub version: String,
    pub description: String,
    pub tools: Vec<ToolDescription>,
    pub subagents: Vec<String>,
    /// Absent in a process plugin.
    pub manifest: Option<Manifest>,
    pub grants: Vec<String>,
}

impl Summary {
    pub fn of(definition: &Definition) -> Self {
        let (manifest, grants, subagents) = match definition {
            Definition::Wasm(bundle) => (Some(bundle.manifest.clone()), consent::grants(bundle, None), Vec::new()),
            Definition::Process(plugin) => {
                (None, vec!["do whatever you can, since it has no sandbox".into()], plugin.manifest.subagents.clone())
            }
        };
        Self {
            version: definition.version().to_string(),
            description: definition.description().into(),
            tools: definition.tools().into(),
            subagents,
            manifest,
            grants,
        }
    }

    pub fn tools_provided(&self, plugin: &str) -> Vec<String> {
        if self.manifest.is_none() && self.tools.is_empty() {
            Vec::new()
        } else {
            crate::package::tools_provided(plugin, &self.tools)
        }
    }
}

impl Entry {
    pub fn of_installed(installed: Installed) -> Self {
        let summary =
            installed.definition().map(|definition| Summary::of(&definition)).map_err(|error| format!("{error:#}"));
        Self {
            name: installed.name.clone(),
            enabled: installed.enabled,
            summary,
            source: Source::Installed(installed),
            runners: Default::default(),
        }
    }

    pub fn installed(&self) -> Option<&Installed> {
        if let Source::Installed(installed) = &self.source { Some(installed) } else { None }
    }
}

impl Catalog {
    pub fn new(host: Host, operator: Operator, stores: Vec<Store>, only: Option<Vec<String>>) -> Self {
        let marks = stores.iter().map(Store::lock_path).map(Mark::new).collect();
        Self {
            host,
            operator,
            stores,
            marks,
            only,
            named: RwLock::default(),
            installed: RwLock::default(),
            reading: Mutex::default(),
        }
    }

    /// Offers a plugin that the user named, in place of any other of its name.
    pub fn offer(&self, resolved: Resolved) {
        let (name, summary) = (resolved.definition.name().to_owned(), Ok(Summary::of(&resolved.definition)));
        let entry = Entry {
            name: name.clone(),
            enabled: true,
            summary,
            source: Source::Named(Box::new(resolved)),
            runners: Default::default(),
        };
        self.named.write().insert(name, Arc::new(entry));
    }

    /// For a crate whose rebuild failed: its old module must not pass for the new code.
    pub fn withdraw(&self, name: &str, problem: String) {
        let entry = Entry {
            name: name.into(),
            enabled: true,
            summary: Err(problem),
            source: Source::Broken,
            runners: Default::default(),
        };
        self.named.write().insert(name.into(), Arc::new(entry));
    }

    /// For a crate whose plugin was renamed.
    pub fn forget(&self, name: &str) {
        self.named.write().remove(name);
    }

    pub fn all(&self) -> Vec<Arc<Entry>> {
        let mut names: Vec<_> = self.named.read().keys().cloned().collect();
        names.extend(
            self.stores.iter().flat_map(|store| store.list().unwrap_or_default()).map(|installed| installed.name),
        );
        names.sort();
        names.dedup();
        self.installed.write().retain(|name, _| names.binary_search(name).is_ok());
        names.iter().filter_map(|name| self.get(name)).collect()
    }

    pub fn get(&self, name: &str) -> Option<Arc<Entry>> {
        if let Some(entry) = self.named.read().get(name) {
            return Some(entry.clone());
        }
        if self.only.as_ref().is_some_and(|only| !only.iter().any(|wanted| wanted == name)) {
            return None;
        }
        let is_current = |cached: &&Cached| {
            cached.checked.elapsed() < RECHECK
                && self.marks.iter().zip(&cached.marks).all(|(mark, seen)| mark.look() == *seen)
        };
        let current = self.installed.read().get(name).filter(is_current).map(|cached| cached.entry.clone());
        current.or_else(|| self.look_up(name))
    }

    fn look_up(&self, name: &str) -> Option<Arc<Entry>> {
        // Taken first, so that a change during the look-up is noticed by the next one.
        let mut marks: Stamp = self.marks.iter().map(Mark::look_afresh).collect();
        let Some((place, installed)) =
            self.stores.iter().enumerate().find_map(|(place, store)| Some((place, store.find(name)?)))
        else {
            self.installed.write().remove(name);
            return None;
        };
        marks.truncate(place + 1);
        let (folder, store) = (installed.folder(), &installed.store);
        let files = stamp::of(&[
            folder.join(store.manifest_file()),
            folder.join(format!("{name}.wasm")),
            folder.join("plugin.wasm"),
            store.record_path(name),
            store.home.config_path(),
        ]);
        let unchanged = || {
            let mut all = self.installed.write();
            let cached = all.get_mut(name).filter(|cached| {
                cached.files == files && cached.entry.enabled == installed.enabled && cached.entry.summary.is_ok()
            })?;
            (cached.marks, cached.checked) = (marks.clone(), Instant::now());
            Some(cached.entry.clone())
        };
        let read = || {
            let entry = Arc::new(Entry::of_installed(installed.clone()));
            let cached =
                Cached { entry: entry.clone(), files: files.clone(), marks: marks.clone(), checked: Instant::now() };
            self.installed.write().insert(name.into(), cached);
            entry
        };
        // Reading waits for any command that is changing the store, which must not stop other requests.
        Some(unchanged().unwrap_or_else(|| {
            tokio::task::block_in_place(|| {
                let _turn = self.reading.lock();
                unchanged().unwrap_or_else(read)
            })
        }))
    }

    pub async fn runner<'a>(self: &Arc<Self>, entry: &'a Arc<Entry>, audience: Audience) -> Result<&'a Runner> {
        // A process has no messages, and is started once for everyone.
        let audience = if entry.summary.as_ref().is_ok_and(|summary| summary.manifest.is_none()) {
            Audience::Nobody
        } else {
            audience
        };
        let load = async || {
            let watched = (Arc::downgrade(self), Arc::downgrade(entry));
            let (entry, host, operator) = (entry.clone(), self.host.clone(), self.operator.clone());
            let work = move || match &entry.source {
                Source::Named(resolved) => resolved.runner(&host, &operator, audience, |_| ()),
                Source::Installed(installed) => Resolved {
                    definition: installed.definition()?,
                    place: Place::Installed(Box::new(installed.clone())),
                }
                .runner(&host, &operator, audience, |_| ()),
                Source::Broken => anyhow::bail!("it does not build"),
            };
            let runner = tokio::task::spawn_blocking(work).await??;
            if let Runner::Process(_) = runner {
                tokio::spawn(recheck_while_kept(watched));
            }
            anyhow::Ok(runner)
        };
        entry.runners[audience as usize]
            .get_or_try_init(load)
            .await
            .with_context(|| format!("{} cannot be loaded", entry.name))
    }
}

/// A look-up drops a stale entry, and its process with it. That must not wait for a request that may never come.
async fn recheck_while_kept((catalog, entry): (Weak<Catalog>, Weak<Entry>)) {
    loop {
        tokio::time::sleep(PROCESS_RECHECK).await;
        let Some((catalog, entry)) = catalog.upgrade().zip(entry.upgrade()) else { return };
        catalog.get(&entry.name);
    }
}
