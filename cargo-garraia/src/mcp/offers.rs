//! The catalog's plugins as MCP tools and prompts, under the names that clients know them by.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use futures_util::future::join_all;
use garraia_host::ToolDescription;
use rmcp::model::{GetPromptResult, JsonObject, Prompt, Tool};
use serde_json::{Value, json};

use super::results::Dialect;
use super::{Naming, schema};
use crate::plugin::catalog::{Catalog, Entry, Summary};
use crate::plugin::{Audience, Runner};
use crate::process::{Offer, Supervisor};
use crate::ui;

/// One process that hangs must not keep the other plugins' tools from being listed.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Offers {
    pub catalog: Arc<Catalog>,
    pub naming: Naming,
}

impl Offers {
    pub async fn tools(&self, dialect: Dialect) -> Vec<Tool> {
        let entries = self.catalog.all();
        join_all(entries.iter().filter(|entry| entry.enabled).map(|entry| self.describe(entry, dialect))).await.concat()
    }

    /// The entry and the index of the tool that a name stands for; no index for a plain program.
    pub fn find_tool(&self, name: &str) -> Option<(Arc<Entry>, Option<usize>)> {
        let search = |entry: Arc<Entry>| {
            let summary = entry.summary.as_ref().ok().filter(|_| entry.enabled)?;
            let index = tools_of(summary).position(|tool| self.name(&entry, tool) == name)?;
            Some((entry.clone(), Some(index).filter(|_| !summary.tools.is_empty())))
        };
        let likely = self.catalog.get(Naming::likely_plugin(name));
        likely.and_then(search).or_else(|| usable(&self.catalog).into_iter().find_map(search))
    }

    pub async fn prompts(&self) -> Vec<Prompt> {
        let entries: Vec<_> = usable(&self.catalog).into_iter().filter(|entry| has_subagents(entry)).collect();
        let offered = join_all(entries.iter().map(|entry| self.ask(entry, Offer::Prompts))).await;
        let mut prompts = Vec::new();
        for (entry, offered) in entries.iter().zip(offered) {
            for mut prompt in offered.into_iter().flatten().flat_map(serde_json::from_value::<Prompt>) {
                prompt.name = self.naming.name(&entry.name, Some(&prompt.name));
                prompts.push(prompt);
            }
        }
        prompts
    }

    /// None if no subagent has that name.
    pub async fn prompt(&self, name: &str, arguments: JsonObject) -> Result<Option<GetPromptResult>> {
        for entry in usable(&self.catalog) {
            let subagents = entry.summary.as_ref().map_or(&[][..], |summary| &summary.subagents);
            if let Some(own) = subagents.iter().find(|own| self.naming.name(&entry.name, Some(own)) == name) {
                let sent = self.supervisor(&entry).await?.prompt(own, arguments.into()).await?;
                let mut result = GetPromptResult::new(serde_json::from_value(sent["messages"].clone())?);
                result.description = sent["description"].as_str().map(Into::into);
                return Ok(Some(result));
            }
        }
        Ok(None)
    }

    fn name(&self, entry: &Entry, tool: Option<&ToolDescription>) -> String {
        self.naming.name(&entry.name, tool.map(|tool| &*tool.name))
    }

    async fn describe(&self, entry: &Arc<Entry>, dialect: Dialect) -> Vec<Tool> {
        let summary = match &entry.summary {
            Ok(summary) => summary,
            Err(problem) => {
                ui::warning(format_args!("{} is broken, and is left out: {problem}", entry.name));
                return Vec::new();
            }
        };
        let is_process = summary.manifest.is_none() && !summary.tools.is_empty();
        // A process that cannot say keeps its declared tools, so that a call can tell what is wrong.
        let offered = if is_process { self.ask(entry, Offer::Tools).await } else { None };
        let any_object = json!({ "type": "object" });
        let describe = |declared: Option<&ToolDescription>| {
            let (description, input, output) = match (declared, &offered) {
                (Some(tool), Some(offered)) => {
                    let live = offered.iter().find(|live| live["name"] == *tool.name)?;
                    let description = live["description"].as_str().unwrap_or_default();
                    (description, schema::arguments(&live["inputSchema"]), live.get("outputSchema"))
                }
                (Some(tool), None) => {
                    let input = schema::input(tool.input_schema.as_ref().unwrap_or(&any_object));
                    (&*tool.description, input, tool.output_schema.as_ref())
                }
                (None, _) => ("", schema::arguments(&any_object), None),
            };
            let description = if description.is_empty() { &summary.description } else { description };
            let mut tool = Tool::new(self.name(entry, declared), description.to_owned(), input);
            tool.output_schema =
                output.filter(|_| dialect == Dialect::Structured).and_then(schema::output).map(Arc::new);
            Some(tool)
        };
        tools_of(summary).filter_map(describe).collect()
    }

    /// Asks a process what it offers. A fault is the operator's to see, and costs only that plugin's part.
    async fn ask(&self, entry: &Arc<Entry>, offer: Offer) -> Option<Vec<Value>> {
        let ask = async { self.supervisor(entry).await?.declared(offer).await };
        let answer = tokio::time::timeout(LISTING_PATIENCE, ask).await;
        let answer = answer.unwrap_or_else(|_| Err(anyhow!("it did not answer in {LISTING_PATIENCE:?}")));
        answer
            .inspect_err(|error| ui::warning(format_args!("{} cannot list its {}: {error:#}", entry.name, offer.key())))
            .ok()
    }

    async fn supervisor(&self, entry: &Arc<Entry>) -> Result<Arc<Supervisor>> {
        match self.catalog.runner(entry, Audience::Nobody).await? {
            Runner::Process(supervisor) => Ok(supervisor.clone()),
            Runner::Wasm(_) => bail!("{} is not a process plugin", entry.name),
        }
    }
}

pub fn usable(catalog: &Catalog) -> Vec<Arc<Entry>> {
    catalog.all().into_iter().filter(|entry| entry.enabled && entry.summary.is_ok()).collect()
}

pub fn has_subagents(entry: &Entry) -> bool {
    entry.summary.as_ref().is_ok_and(|summary| !summary.subagents.is_empty())
}

/// A plain program has one tool, with no description.
fn tools_of(summary: &Summary) -> impl Iterator<Item = Option<&ToolDescription>> {
    let plain = (summary.tools.is_empty() && summary.manifest.is_some()).then_some(None);
    summary.tools.iter().map(Some).chain(plain)
}
