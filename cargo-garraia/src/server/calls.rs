//! The calls in progress: how many are let in, and what is counted of them.

use std::collections::HashMap;

use garraia_host::{Outcome, Report};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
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
    latency: Family<Labels, Histogram>,
}

#[derive(Clone, Copy, Default)]
struct Load {
    calls: u64,
    memory_mb: u64,
}

#[derive(Default)]
struct State {
    total: Load,
    plugins: HashMap<String, PluginState>,
}

/// The handles are kept, since finding them by their labels costs more than a small call.
struct PluginState {
    calls: u64,
    outcomes: HashMap<Outcome, Counter>,
    latency: Histogram,
}

#[derive(Debug, thiserror::Error)]
#[error("{0} at its limit of calls or memory: try again shortly")]
pub struct Busy(&'static str);

/// A call's place, which is given back when this is dropped.
pub struct Ticket<'a> {
    calls: &'a Calls,
    plugin: &'a str,
    memory_mb: u64,
}

impl Calls {
    pub fn new(calls: u32, memory_mb: u32) -> Self {
        let (mut registry, outcomes, refusals) =
            (Registry::with_prefix("garraia"), Family::default(), Family::default());
        let latency =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(1e-5, 4.0, 12)));
        registry.register("plugin_calls", "Calls by plugin and outcome", outcomes.clone());
        registry.register("plugin_refused_calls", "Calls refused at the server's limits", refusals.clone());
        registry.register("plugin_call_duration_seconds", "The time of a call, without compiling", latency.clone());
        Self {
            most: Load { calls: calls.into(), memory_mb: memory_mb.into() },
            state: Mutex::default(),
            registry,
            outcomes,
            refusals,
            latency,
        }
    }

    /// One plugin gets at most half of everything, so that it cannot starve the others.
    pub fn admit<'a>(&'a self, entry: &'a Entry) -> Result<Ticket<'a>, Busy> {
        let manifest = entry.summary.as_ref().ok().and_then(|summary| summary.manifest.as_ref());
        let (memory_mb, most) = (manifest.map_or(0, |manifest| manifest.limits.max_memory_mb.get()), self.most);
        let State { total, plugins } = &mut *self.state.lock();
        let own = match plugins.get_mut(&entry.name) {
            Some(own) => own,
            None => plugins.entry(entry.name.clone()).or_insert(PluginState {
                calls: 0,
                outcomes: HashMap::new(),
                latency: self.latency.get_or_create(&labels(&entry.name)).clone(),
            }),
        };
        let busy = if total.calls >= most.calls || total.memory_mb + memory_mb > most.memory_mb {
            Busy("the server is")
        } else if own.calls > 0 && (own.calls >= most.calls / 2 || (own.calls + 1) * memory_mb > most.memory_mb / 2) {
            Busy("this plugin is")
        } else {
            (own.calls, total.calls, total.memory_mb) = (own.calls + 1, total.calls + 1, total.memory_mb + memory_mb);
            return Ok(Ticket { calls: self, plugin: &entry.name, memory_mb });
        };
        self.refusals.get_or_create(&labels(&entry.name)).inc();
        Err(busy)
    }

    pub fn metrics(&self) -> String {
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
        (total.calls, total.memory_mb) = (total.calls - 1, total.memory_mb - self.memory_mb);
        plugins.get_mut(self.plugin).into_iter().for_each(|own| own.calls -= 1);
    }
}
