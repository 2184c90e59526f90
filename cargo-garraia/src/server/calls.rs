//! The calls in progress: how many are let in, and what is counted of them.

use std::collections::HashMap;

use garraia_host::{Outcome, Report};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::plugin::catalog::Entry;

type Labels = Vec<(&'static str, String)>;

pub struct Calls {
    most: Load,
    state: Mutex<State>,
    registry: Registry,
    outcomes: Family<Labels, Counter>,
    refusals: Family<Labels, Counter>,
    running: Family<Labels, Gauge>,
    latency: Family<Labels, Histogram>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    calls: u64,
    memory_mb: u64,
}

impl Load {
    fn plus(self, other: Self) -> Self {
        Self { calls: self.calls + other.calls, memory_mb: self.memory_mb + other.memory_mb }
    }

    fn minus(self, other: Self) -> Self {
        Self { calls: self.calls - other.calls, memory_mb: self.memory_mb - other.memory_mb }
    }

    fn fits(self, room: Self) -> bool {
        self.calls <= room.calls && self.memory_mb <= room.memory_mb
    }
}

#[derive(Default)]
struct State {
    total: Load,
    plugins: HashMap<String, PluginState>,
}

/// The handles are kept, since finding them by their labels costs more than a small call.
struct PluginState {
    load: Load,
    outcomes: HashMap<Outcome, Counter>,
    latency: Histogram,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the server is at its limit of calls or memory: try again shortly")]
    ServerBusy,
    #[error("this plugin is using its whole share of the server's calls or memory: try again shortly")]
    PluginBusy,
    #[error("this plugin's max_memory_mb is {0}, more than the server has for all calls: raise --max-memory-mb")]
    NeverFits(u64),
}

/// A call's place, which is given back when this is dropped.
pub struct Ticket<'a> {
    calls: &'a Calls,
    plugin: &'a str,
    load: Load,
}

impl Calls {
    pub fn new(calls: u32, memory_mb: u32) -> Self {
        let mut registry = Registry::with_prefix("garraia");
        let (outcomes, refusals, running) = (Family::default(), Family::default(), Family::default());
        let latency =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(1e-5, 4.0, 12)));
        registry.register("plugin_calls", "Calls by plugin and outcome", outcomes.clone());
        registry.register("plugin_refused_calls", "Calls refused at the server's limits", refusals.clone());
        registry.register("plugin_running_calls", "Calls in progress", running.clone());
        registry.register("plugin_call_duration_seconds", "The time of a call, without compiling", latency.clone());
        Self {
            most: Load { calls: calls.into(), memory_mb: memory_mb.into() },
            state: Mutex::default(),
            registry,
            outcomes,
            refusals,
            running,
            latency,
        }
    }

    /// Past its first call, a plugin never holds more than it leaves free. So one gets at most
    /// half of the server, and even several greedy ones leave room for the others.
    pub fn admit<'a>(&'a self, entry: &'a Entry) -> Result<Ticket<'a>, Refusal> {
        let manifest = entry.summary.as_ref().ok().and_then(|summary| summary.manifest.as_ref());
        let load = Load { calls: 1, memory_mb: manifest.map_or(0, |manifest| manifest.limits.max_memory_mb.get()) };
        let State { total, plugins } = &mut *self.state.lock();
        let own = match plugins.get_mut(&entry.name) {
            Some(own) => own,
            None => plugins.entry(entry.name.clone()).or_insert(PluginState {
                load: Load::default(),
                outcomes: HashMap::new(),
                latency: self.latency.get_or_create(&labels(&entry.name)).clone(),
            }),
        };
        let (new_total, new_own) = (total.plus(load), own.load.plus(load));
        let refusal = if !load.fits(self.most) {
            Refusal::NeverFits(load.memory_mb)
        } else if !new_total.fits(self.most) {
            Refusal::ServerBusy
        } else if own.load.calls > 0 && !new_own.fits(self.most.minus(new_total)) {
            Refusal::PluginBusy
        } else {
            (*total, own.load) = (new_total, new_own);
            return Ok(Ticket { calls: self, plugin: &entry.name, load });
        };
        self.refusals.get_or_create(&labels(&entry.name)).inc();
        Err(refusal)
    }

    pub fn metrics(&self) -> String {
        for (name, own) in &self.state.lock().plugins {
            self.running.get_or_create(&labels(name)).set(own.load.calls as i64);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        text
    }
}

/// Only a valid plugin is called, so its name needs no escaping.
fn labels(plugin: &str) -> Labels {
    vec![("plugin", plugin.into())]
}

impl Ticket<'_> {
    pub fn count(&self, report: &Report) {
        if let Some(own) = self.calls.state.lock().plugins.get_mut(self.plugin) {
            let counter = || {
                self.calls
                    .outcomes
                    .get_or_create(&[labels(self.plugin), vec![("outcome", report.outcome.to_string())]].concat())
                    .clone()
            };
            own.outcomes.entry(report.outcome).or_insert_with(counter).inc();
            own.latency.observe(report.wall.as_secs_f64());
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let State { total, plugins } = &mut *self.calls.state.lock();
        *total = total.minus(self.load);
        plugins.get_mut(self.plugin).into_iter().for_each(|own| own.load = own.load.minus(self.load));
    }
}
