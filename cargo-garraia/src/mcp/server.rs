//! The catalog's plugins as MCP tools and prompts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use garraia_host::ToolDescription;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};

use super::results::{self, Dialect, SHORT_LINE_BYTES};
use super::{Naming, schema};
use crate::plugin::catalog::{Catalog, Entry, Summary};
use crate::plugin::{Audience, Invocation, Runner, shown};
use crate::process::Supervisor;
use crate::server::Calls;
use crate::ui;

/// What GAIA's client sends as its protocol version.
const GAIA_VERSION: &str = "0.1.0";
const FIRST_STRUCTURED_VERSION: &str = "2025-06-18";
/// One process that hangs must not keep the other plugins' tools from being listed.
const LISTING_PATIENCE: Duration = Duration::from_secs(10);
const CHANGE_POLL: Duration = Duration::from_secs(1);

pub struct Server {
    catalog: Arc<Catalog>,
    naming: Naming,
    /// Over HTTP, calls count towards the server's limits and metrics.
    calls: Option<Arc<Calls>>,
    is_gaia: AtomicBool,
}

impl Server {
    pub fn new(catalog: Arc<Catalog>, naming: Naming, calls: Option<Arc<Calls>>) -> Self {
        Self { catalog, naming, calls, is_gaia: AtomicBool::new(false) }
    }

    pub(super) fn for_new_client(&self) -> Self {
        Self::new(self.catalog.clone(), self.naming, self.calls.clone())
    }

    fn dialect(&self, context: &RequestContext<RoleServer>) -> Dialect {
        match context.protocol_version() {
            _ if self.is_gaia.load(Ordering::Relaxed) => Dialect::ShortLines,
            Some(version) if version.as_str() < FIRST_STRUCTURED_VERSION => Dialect::TextOnly,
            _ => Dialect::Structured,
        }
    }

    fn usable(&self) -> Vec<Arc<Entry>> {
        usable(&self.catalog)
    }

    /// The entry and the index of the tool that a name stands for; no index for a plain program.
    fn find_tool(&self, name: &str) -> Option<(Arc<Entry>, Option<usize>)> {
        let search = |entry: Arc<Entry>| {
            let summary = entry.summary.as_ref().ok().filter(|_| entry.enabled)?;
            let (index, _) = tools_of(summary)
                .find(|(_, tool)| self.naming.name(&entry.name, tool.map(|tool| &*tool.name)) == name)?;
            Some((entry.clone(), index))
        };
        self.catalog
            .get(Naming::likely_plugin(name))
            .and_then(search)
            .or_else(|| self.usable().into_iter().find_map(search))
    }

    async fn supervisor(&self, entry: &Arc<Entry>) -> anyhow::Result<Arc<Supervisor>> {
        match self.catalog.runner(entry, Audience::Nobody).await? {
            Runner::Process(supervisor) => Ok(supervisor.clone()),
            Runner::Wasm(_) => anyhow::bail!("{} is not a process plugin", entry.name),
        }
    }

    /// Asks a process what it offers. A fault is the operator's to see, and costs only that plugin's part.
    async fn offered(&self, entry: &Arc<Entry>, what: &'static str) -> Option<Vec<Value>> {
        let ask = async { self.supervisor(entry).await?.declared(what).await };
        let answer = tokio::time::timeout(LISTING_PATIENCE, ask)
            .await
            .unwrap_or_else(|_| Err(anyhow::anyhow!("it did not answer in time")));
        answer.inspect_err(|error| ui::warning(format_args!("{} cannot list its {what}: {error:#}", entry.name))).ok()
    }

    async fn describe(&self, entry: &Arc<Entry>, dialect: Dialect) -> Vec<Tool> {
        let Ok(summary) = &entry.summary else { return Vec::new() };
        let offered = if summary.manifest.is_none() && !summary.tools.is_empty() {
            self.offered(entry, "tools").await
        } else {
            None
        };
        let describe = |(_, declared): (_, Option<&ToolDescription>)| {
            let name = self.naming.name(&entry.name, declared.map(|tool| &*tool.name));
            let (description, input, output) = match (declared, &offered) {
                (Some(tool), Some(offered)) => {
                    let live = offered.iter().find(|live| live["name"] == *tool.name)?;
                    (
                        live["description"].as_str().unwrap_or_default(),
                        live.get("inputSchema"),
                        live.get("outputSchema"),
                    )
                }
                (Some(tool), None) => (&*tool.description, tool.input_schema.as_ref(), tool.output_schema.as_ref()),
                (None, _) => ("", None, None),
            };
            let description = if description.is_empty() { &summary.description } else { description };
            let mut tool =
                Tool::new(name, description.to_owned(), schema::input(input.unwrap_or(&json!({ "type": "object" }))));
            tool.output_schema =
                output.filter(|_| dialect == Dialect::Structured).and_then(schema::output).map(Arc::new);
            Some(tool)
        };
        tools_of(summary).filter_map(describe).collect()
    }

    async fn call(
        &self,
        entry: &Arc<Entry>,
        index: Option<usize>,
        mut arguments: JsonObject,
        dialect: Dialect,
    ) -> anyhow::Result<CallToolResult> {
        let tool = index.zip(entry.summary.as_ref().ok()).map(|(index, summary)| &summary.tools[index]);
        let input = match tool.and_then(|tool| tool.input_schema.as_ref()) {
            Some(input) if schema::is_wrapped(input) => arguments.remove(schema::WRAPPER).unwrap_or_default(),
            _ => arguments.into(),
        };
        let invocation = Invocation {
            tool: tool.map(|tool| tool.name.clone()),
            input: serde_json::to_vec(&input)?.into(),
            arguments: Vec::new(),
        };
        let ticket = self.calls.as_ref().map(|calls| calls.admit(entry)).transpose()?;
        let (report, sent) = match self.catalog.runner(entry, Audience::Nobody).await? {
            Runner::Process(supervisor) => supervisor.call_tool(invocation).await,
            wasm => (wasm.call_async(invocation).await, None),
        };
        ticket.inspect(|ticket| ticket.count(&report));
        shown::log_for_operator(&entry.name, &report);
        Ok(match sent {
            Some(_) => results::from_process(report, sent, dialect),
            None => results::from_report(
                report,
                tool.and_then(|tool| tool.output_schema.as_ref()).is_some_and(|output| output["type"] == "object"),
                dialect,
            ),
        })
    }
}

fn usable(catalog: &Catalog) -> Vec<Arc<Entry>> {
    catalog.all().into_iter().filter(|entry| entry.enabled && entry.summary.is_ok()).collect()
}

/// A plain program has one tool, with no index and no description.
fn tools_of(summary: &Summary) -> impl Iterator<Item = (Option<usize>, Option<&ToolDescription>)> {
    let plain = (summary.tools.is_empty() && summary.manifest.is_some()).then_some((None, None));
    summary.tools.iter().enumerate().map(|(index, tool)| (Some(index), Some(tool))).chain(plain)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_prompts().build());
        info.server_info = Implementation::new("garraia", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        self.is_gaia.store(request.protocol_version.as_str() == GAIA_VERSION, Ordering::Relaxed);
        context.peer.set_peer_info(request.clone());
        let mut result = self.negotiate_initialize(&request)?;
        // Only stdio has a lasting connection to tell of changes on.
        if let Some(tools) = result.capabilities.tools.as_mut().filter(|_| self.calls.is_none()) {
            tools.list_changed = Some(true);
        }
        Ok(result)
    }

    /// GAIA never sends this, and takes whatever line comes next for its reply, so it is told of no change.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if self.calls.is_some() || self.is_gaia.load(Ordering::Relaxed) {
            return;
        }
        let catalog = self.catalog.clone();
        tokio::spawn(async move {
            let mut known = usable(&catalog);
            loop {
                tokio::time::sleep(CHANGE_POLL).await;
                let now = usable(&catalog);
                let is_same = now.len() == known.len() && now.iter().zip(&known).all(|(a, b)| Arc::ptr_eq(a, b));
                if !is_same && context.peer.notify_tool_list_changed().await.is_err() {
                    return;
                }
                known = now;
            }
        });
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (entries, dialect) = (self.catalog.all(), self.dialect(&context));
        for (entry, problem) in entries
            .iter()
            .filter(|entry| entry.enabled)
            .filter_map(|entry| Some((entry, entry.summary.as_ref().err()?)))
        {
            ui::warning(format_args!("{} is broken, and is left out: {problem}", entry.name));
        }
        let tools = join_all(entries.iter().filter(|entry| entry.enabled).map(|entry| self.describe(entry, dialect)))
            .await
            .concat();
        let start = request
            .and_then(|request| request.cursor)
            .map_or(Ok(0), |cursor| cursor.parse())
            .map_err(|_| ErrorData::invalid_params("unknown cursor", None))?;
        let (total, mut size) = (tools.len(), 0);
        let fits = |tool: &Tool| {
            let is_first = size == 0;
            size += if dialect == Dialect::ShortLines {
                serde_json::to_vec(tool).map_or(0, |json| json.len() + 1)
            } else {
                0
            };
            is_first || size <= SHORT_LINE_BYTES
        };
        let mut page = ListToolsResult::with_all_items(tools.into_iter().skip(start).take_while(fits).collect());
        page.next_cursor = Some(start + page.tools.len()).filter(|next| *next < total).map(|next| next.to_string());
        Ok(page)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((entry, index)) = self.find_tool(&request.name) else {
            return Err(ErrorData::invalid_params(
                format!(
                    "there is no tool `{}`: it may have been disabled or removed, so list the tools again",
                    request.name
                ),
                None,
            ));
        };
        let call = self.call(&entry, index, request.arguments.unwrap_or_default(), self.dialect(&context));
        let result = context
            .ct
            .run_until_cancelled(call)
            .await
            .unwrap_or_else(|| Ok(results::failure("the call was cancelled")));
        Ok(result.unwrap_or_else(|error| results::failure(format!("{error:#}"))).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        let mut prompts = Vec::new();
        for entry in self
            .usable()
            .iter()
            .filter(|entry| entry.summary.as_ref().is_ok_and(|summary| !summary.subagents.is_empty()))
        {
            let offered = self.offered(entry, "prompts").await.unwrap_or_default();
            for mut prompt in offered.into_iter().filter_map(|prompt| serde_json::from_value::<Prompt>(prompt).ok()) {
                prompt.name = self.naming.name(&entry.name, Some(&prompt.name));
                prompts.push(prompt);
            }
        }
        Ok(ListPromptsResult::with_all_items(prompts))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let search = |entry: Arc<Entry>| {
            let subagent = entry
                .summary
                .as_ref()
                .ok()?
                .subagents
                .iter()
                .find(|subagent| self.naming.name(&entry.name, Some(subagent)) == request.name)?
                .clone();
            Some((entry, subagent))
        };
        let (entry, subagent) = self
            .usable()
            .into_iter()
            .find_map(search)
            .ok_or_else(|| ErrorData::invalid_params(format!("there is no prompt `{}`", request.name), None))?;
        let fetch = async {
            let mut sent =
                self.supervisor(&entry).await?.prompt(&subagent, request.arguments.unwrap_or_default().into()).await?;
            let mut result = GetPromptResult::new(serde_json::from_value(
                sent.get_mut("messages").map(Value::take).unwrap_or_default(),
            )?);
            result.description = sent["description"].as_str().map(Into::into);
            anyhow::Ok(result)
        };
        fetch.await.map(Into::into).map_err(|error| ErrorData::internal_error(format!("{error:#}"), None))
    }
}
