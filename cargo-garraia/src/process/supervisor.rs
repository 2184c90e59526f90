//! Keeps one process for a plugin: started at first use, reused, and started again after a fault.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use garraia_host::manifest::Limits;
use garraia_host::{Outcome, Report};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::ProcessPlugin;
use super::child::{Child, Fault};
use super::connection::{self, Era};
use crate::home::config::ProcessConfig;
use crate::plugin::Invocation;

/// A reply holds its result twice, as text and as structure, and escapes both.
const DEFAULT_OUTPUT_BYTES: u64 = 8 << 20;

pub struct Supervisor {
    plugin: ProcessPlugin,
    settings: ProcessConfig,
    running: Mutex<Option<(Arc<Child>, Era)>>,
    /// The last one started, whose stderr explains a fault even in its greeting.
    latest: parking_lot::Mutex<Option<Arc<Child>>>,
}

impl Supervisor {
    pub fn new(plugin: ProcessPlugin, settings: ProcessConfig) -> Self {
        Self { plugin, settings, running: Mutex::default(), latest: parking_lot::Mutex::default() }
    }

    pub async fn call(&self, invocation: Invocation) -> Report {
        self.call_tool(invocation).await.0
    }

    /// Also gives the result as the plugin sent it, which may hold more than text.
    pub async fn call_tool(&self, invocation: Invocation) -> (Report, Option<Value>) {
        let started = Instant::now();
        let result = match self.call_params(&invocation) {
            Ok(params) => self.with(async |child, era| era.request(child, "tools/call", params).await).await,
            Err(problem) => Err(Fault::Refused(problem)),
        };
        let mut report = Report { stderr: self.take_stderr(), wall: started.elapsed(), ..Report::default() };
        (report.outcome, report.exit_code, report.error) = match &result {
            Ok(result) if result["isError"] == true => (Outcome::Failed, Some(1), Some(text_of(result))),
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
    pub async fn declared(&self, what: &'static str) -> Result<Vec<Value>> {
        let declared = if what == "tools" { &self.plugin.manifest.tools } else { &self.plugin.manifest.subagents };
        let mut items = match self.with(async |child, era| era.list(child, what).await).await {
            // A server without prompts does not know the method.
            Err(Fault::Refused(_)) if what == "prompts" => Vec::new(),
            result => result.map_err(|fault| self.explain(fault))?,
        };
        items.retain(|item| declared.iter().any(|name| item["name"] == **name));
        Ok(items)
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
        let seconds = self.settings.timeout_secs.unwrap_or(Limits::default().timeout_secs);
        let mut used = None;
        let attempt = async {
            let (child, era) = self.connect(&mut used).await?;
            work(&child, era).await
        };
        tokio::time::timeout(Duration::from_secs(seconds.get()), attempt).await.unwrap_or_else(|_| {
            let fault = Fault::ended(Outcome::Timeout, format!("the plugin did not answer within its limit, `timeout_secs = {seconds}`, and was stopped: raise it under [gaia.NAME] in plugins.toml"));
            used.inspect(|child| child.stop(fault.clone()));
            Err(fault)
        })
    }

    async fn connect(&self, used: &mut Option<Arc<Child>>) -> Result<(Arc<Child>, Era), Fault> {
        let mut running = self.running.lock().await;
        if let Some((child, era)) = running.as_ref().filter(|(child, _)| child.is_running()) {
            return Ok((used.insert(child.clone()).clone(), *era));
        }
        let mut start = || {
            let limit = self.settings.max_output_bytes.map_or(DEFAULT_OUTPUT_BYTES, |limit| limit.get());
            let child = Arc::new(Child::start(&self.plugin, &self.settings.env, limit as usize)?);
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

fn text_of(result: &Value) -> String {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks
        .map(|block| block["text"].as_str().map_or_else(|| block.to_string(), Into::into))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The text, which every server sends; the structure only where there is none.
fn output_of(result: &Value) -> String {
    match (text_of(result), result.get("structuredContent")) {
        (text, Some(structure)) if text.is_empty() => structure.to_string(),
        (text, None) if text.is_empty() && result.get("content").is_none() => result.to_string(),
        (text, _) => text,
    }
}
