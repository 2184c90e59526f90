//! Keeps one process for a plugin: started at first use, reused, and started again after a fault.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use garraia_host::{Outcome, Report};
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use super::child::{Child, Fault};
use super::connection::{self, Era};
use super::{ProcessLimits, ProcessPlugin};
use crate::home::config::ProcessConfig;
use crate::plugin::Invocation;

/// How long a process gets, after a call is cancelled, to show that it can take the next.
const RECOVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Offer {
    Tools,
    /// Which is how subagents are served.
    Prompts,
}

impl Offer {
    pub fn key(self) -> &'static str {
        match self {
            Self::Tools => "tools",
            Self::Prompts => "prompts",
        }
    }
}

/// A process, and the era that it answered in.
type Greeted = (Arc<Child>, Era);

pub struct Supervisor {
    plugin: ProcessPlugin,
    variables: BTreeMap<String, String>,
    limits: ProcessLimits,
    running: Arc<Mutex<Option<Greeted>>>,
    /// The last one started, whose stderr explains a fault even in its greeting.
    latest: parking_lot::Mutex<Option<Arc<Child>>>,
    /// By offer. Kept, since a process that is busy with a call may not answer anything else.
    offers: [OnceCell<Vec<Value>>; 2],
}

impl Supervisor {
    pub fn new(plugin: ProcessPlugin, settings: ProcessConfig) -> Self {
        Self {
            limits: ProcessLimits::of(&plugin.manifest, &settings),
            plugin,
            variables: settings.env,
            running: Arc::default(),
            latest: parking_lot::Mutex::default(),
            offers: Default::default(),
        }
    }

    pub async fn call(&self, invocation: Invocation) -> Report {
        self.call_tool(invocation).await.0
    }

    /// Also gives the result as the plugin sent it, which may hold more than text.
    pub async fn call_tool(&self, invocation: Invocation) -> (Report, Option<Value>) {
        let started = Instant::now();
        let result = match self.call_params(&invocation) {
            Ok(params) => {
                let mut unfinished = Unfinished(Some(self));
                let result = self.with(async |child, era| era.request(child, "tools/call", params).await).await;
                unfinished.0.take();
                result
            }
            Err(problem) => Err(Fault::Refused(problem)),
        };
        let mut report = Report { stderr: self.take_stderr(), wall: started.elapsed(), ..Report::default() };
        (report.outcome, report.exit_code, report.error) = match &result {
            Ok(result) if result["isError"] == true => {
                let text = Some(text_of(result)).filter(|text| !text.is_empty());
                (Outcome::Failed, Some(1), text.or(Some("the tool failed, and gave no reason".into())))
            }
            Ok(result) => {
                report.stdout = (output_of(result) + "\n").into();
                (Outcome::Ok, Some(0), None)
            }
            Err(Fault::Refused(message)) => (Outcome::Failed, Some(1), Some(message.clone())),
            Err(Fault::Ended { outcome, exit_code, message }) => (*outcome, *exit_code, Some(message.clone())),
        };
        (report, result.ok())
    }

    /// The tools or prompts that the process offers and the manifest declares.
    pub async fn declared(&self, offer: Offer) -> Result<Vec<Value>> {
        let declared = match offer {
            Offer::Tools => &self.plugin.manifest.tools,
            Offer::Prompts => &self.plugin.manifest.subagents,
        };
        let list = async |child: &Child, era: Era| match (era.list(child, offer.key()).await, offer) {
            // A server without prompts does not know the method.
            (Err(Fault::Refused(_)), Offer::Prompts) => Ok(Vec::new()),
            (result, _) => result,
        };
        let offered = self.offers[offer as usize].get_or_try_init(|| self.with(list)).await;
        let offered = offered.map_err(|fault| self.explain(fault))?;
        Ok(offered.iter().filter(|item| declared.iter().any(|name| item["name"] == **name)).cloned().collect())
    }

    pub async fn prompt(&self, name: &str, arguments: Value) -> Result<Value> {
        let params = json!({ "name": name, "arguments": arguments });
        self.with(async |child, era| era.request(child, "prompts/get", params).await)
            .await
            .map_err(|fault| self.explain(fault))
    }

    fn call_params(&self, invocation: &Invocation) -> Result<Value, String> {
        let tool = invocation
            .tool
            .as_ref()
            .filter(|tool| self.plugin.manifest.tools.contains(tool))
            .ok_or("plugin.json declares no such tool: add it to `tools`")?;
        let arguments = if invocation.input.trim_ascii().is_empty() {
            Ok(json!({}))
        } else {
            serde_json::from_slice(&invocation.input)
        };
        match arguments {
            _ if !invocation.arguments.is_empty() => {
                Err("a process plugin takes its arguments from `args` in plugin.json".into())
            }
            Ok(arguments @ Value::Object(_)) => Ok(Value::from_iter([("name", json!(tool)), ("arguments", arguments)])),
            Ok(_) => Err(r#"the input must be a JSON object, such as {"text":"…"}"#.into()),
            Err(error) => Err(format!("the input is not valid JSON: {error}")),
        }
    }

    /// Runs `work` under the timeout, which a start-up counts towards.
    async fn with<T>(&self, work: impl AsyncFnOnce(&Child, Era) -> Result<T, Fault>) -> Result<T, Fault> {
        let mut used = None;
        let attempt = async {
            let (child, era) = self.connect(&mut used).await?;
            work(&child, era).await
        };
        tokio::time::timeout(self.limits.timeout, attempt).await.unwrap_or_else(|_| {
            let bystander = "the plugin's process was stopped, since it did not answer another call: try again";
            used.inspect(|child| child.stop(Fault::ended(Outcome::Failed, bystander.into())));
            Err(self.limits.too_slow())
        })
    }

    async fn connect(&self, used: &mut Option<Arc<Child>>) -> Result<Greeted, Fault> {
        let mut running = self.running.lock().await;
        if let Some((child, era)) = running.as_ref().filter(|(child, _)| child.is_running()) {
            return Ok((used.insert(child.clone()).clone(), *era));
        }
        let mut start = || {
            let child = Arc::new(Child::start(&self.plugin, &self.variables, &self.limits)?);
            *self.latest.lock() = Some(child.clone());
            Ok(used.insert(child).clone())
        };
        let mut child = start()?;
        let era = match connection::greet(&child).await {
            // Some older servers die of a method that they do not know.
            Err(Fault::Ended { outcome: Outcome::Failed, .. }) => {
                child = start()?;
                connection::initialize(&child).await
            }
            greeting => greeting,
        };
        Ok(running.insert((child, era?)).clone())
    }

    fn take_stderr(&self) -> Vec<u8> {
        self.latest.lock().as_ref().map(|child| child.take_stderr()).unwrap_or_default()
    }

    fn explain(&self, fault: Fault) -> anyhow::Error {
        let (Fault::Refused(message) | Fault::Ended { message, .. }) = fault;
        match String::from_utf8_lossy(&self.take_stderr()).trim() {
            "" => anyhow!(message),
            stderr => anyhow!("{message}\nits stderr:\n{stderr}"),
        }
    }
}

/// Dropped with its supervisor still in it, this means that a call was cancelled.
struct Unfinished<'a>(Option<&'a Supervisor>);

impl Drop for Unfinished<'_> {
    /// A process that takes one request at a time is deaf to the cancellation, and would hold up every
    /// later call. So it is stopped unless it answers a ping, or another call still needs it.
    fn drop(&mut self) {
        let Some(running) = self.0.and_then(|supervisor| supervisor.running.clone().try_lock_owned().ok()) else {
            return;
        };
        tokio::spawn(async move {
            if let Some((child, era)) = running.as_ref().filter(|(child, _)| child.is_idle())
                && tokio::time::timeout(RECOVERY, era.request(child, "ping", json!({}))).await.is_err()
            {
                child.stop(Fault::ended(Outcome::Failed, "the plugin's process ignored a cancellation".into()));
            }
        });
    }
}

fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks
        .map(|block| block["text"].as_str().map_or_else(|| block.to_string(), Into::into))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The text, which every server sends; the structure only where there is none.
fn output_of(result: &Value) -> String {
    match (text_of(result), result.get("structuredContent").filter(|structure| !structure.is_null())) {
        (text, Some(structure)) if text.is_empty() => structure.to_string(),
        (text, None) if text.is_empty() && result.get("content").is_none() => result.to_string(),
        (text, _) => text,
    }
}
