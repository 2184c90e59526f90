//! The requests of MCP, in both of its eras.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;

use super::changes::{Changed, Changes};
use super::offers::Offers;
use super::results::{self, Dialect, SHORT_LINE_BYTES};
use super::{Naming, schema};
use crate::plugin::catalog::{Catalog, Entry};
use crate::plugin::{Audience, Invocation, Runner, shown};
use crate::server::Calls;
use crate::ui;

/// What GAIA's client sends as its protocol version.
const GAIA_VERSION: &str = "0.1.0";
const FIRST_STRUCTURED_VERSION: &str = "2025-06-18";

/// A call's arguments as the client wrote them, in place of the parsed ones.
#[derive(Clone)]
pub struct RawArguments(pub Bytes);

pub struct Server {
    offers: Offers,
    /// Over HTTP, calls count towards the server's limits and metrics.
    calls: Option<Arc<Calls>>,
    is_gaia: AtomicBool,
}

impl Server {
    pub fn new(catalog: Arc<Catalog>, naming: Naming, calls: Option<Arc<Calls>>) -> Self {
        Self { offers: Offers { catalog, naming }, calls, is_gaia: AtomicBool::new(false) }
    }

    pub(super) fn for_new_client(&self) -> Self {
        Self { offers: self.offers.clone(), calls: self.calls.clone(), is_gaia: AtomicBool::new(false) }
    }

    /// Only stdio has a lasting connection to tell of changes on.
    fn tells_of_changes(&self) -> bool {
        self.calls.is_none()
    }

    fn dialect(&self, context: &RequestContext<RoleServer>) -> Dialect {
        match context.protocol_version() {
            _ if self.is_gaia.load(Ordering::Relaxed) => Dialect::ShortLines,
            Some(version) if version.as_str() < FIRST_STRUCTURED_VERSION => Dialect::TextOnly,
            _ => Dialect::Structured,
        }
    }

    async fn call(
        &self,
        entry: &Arc<Entry>,
        index: Option<usize>,
        arguments: Bytes,
        dialect: Dialect,
    ) -> anyhow::Result<CallToolResult> {
        let tool = index.zip(entry.summary.as_ref().ok()).map(|(index, summary)| &summary.tools[index]);
        let input = match tool.and_then(|tool| tool.input_schema.as_ref()) {
            Some(input) => schema::unwrap(input, arguments)?,
            None => arguments,
        };
        let invocation = Invocation { tool: tool.map(|tool| tool.name.clone()), input, arguments: Vec::new() };
        // Compiling comes first, so that a burst at a new version does not use up the places by waiting.
        let runner = self.offers.catalog.runner(entry, Audience::Nobody).await?;
        let ticket = self.calls.as_ref().map(|calls| calls.admit(entry)).transpose()?;
        let (report, sent) = match runner {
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

/// As many tools from `start` on as the client can read in one line.
fn page(tools: Vec<Tool>, start: usize, dialect: Dialect) -> ListToolsResult {
    let (total, mut size) = (tools.len(), 0);
    let fits = |tool: &Tool| {
        let is_first = size == 0;
        if dialect == Dialect::ShortLines {
            size += serde_json::to_vec(tool).map_or(0, |json| json.len() + 1);
        }
        is_first || size <= SHORT_LINE_BYTES
    };
    let mut page = ListToolsResult::with_all_items(tools.into_iter().skip(start).take_while(fits).collect());
    let next = start.saturating_add(page.tools.len());
    if next < total {
        page.next_cursor = Some(next.to_string());
        if start == 0 {
            ui::warning(format_args!(
                "only {next} of {total} tools fit in a line that this client can read: \
                 if it misses the rest, name the plugins that it needs after `mcp`"
            ));
        }
    }
    page
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let mut offered = ServerCapabilities::builder().enable_tools().enable_prompts();
        if self.tells_of_changes() {
            offered = offered.enable_tool_list_changed().enable_prompts_list_changed();
        }
        let mut info = ServerConfig::new(offered.build());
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
        self.negotiate_initialize(&request)
    }

    /// GAIA never sends this, and takes whatever line comes next for its reply, so it is told of no change.
    async fn on_initialized(&self, NotificationContext { peer, .. }: NotificationContext<RoleServer>) {
        if !self.tells_of_changes() || self.is_gaia.load(Ordering::Relaxed) {
            return;
        }
        let mut changes = Changes::from_now(self.offers.catalog.clone());
        tokio::spawn(async move {
            loop {
                if changes.next().await == Changed::ToolsAndPrompts {
                    let _ = peer.notify_prompt_list_changed().await;
                }
                if peer.notify_tool_list_changed().await.is_err() {
                    return;
                }
            }
        });
    }

    /// rmcp narrows this to what `get_info` offers.
    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        self.tells_of_changes().then(|| requested.clone())
    }

    /// Without `initialize`, a client hears of changes only if it asks to.
    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = Changes::from_now(self.offers.catalog.clone());
        loop {
            let changed = tokio::select! {
                changed = changes.next() => changed,
                () = subscription.cancelled() => return Ok(()),
            };
            // The sink refuses a kind that was not asked for.
            if changed == Changed::ToolsAndPrompts {
                let _ = subscription.sink().notify_prompt_list_changed().await;
            }
            let _ = subscription.sink().notify_tool_list_changed().await;
        }
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let start = request
            .and_then(|request| request.cursor)
            .map_or(Ok(0), |cursor| cursor.parse())
            .map_err(|_| ErrorData::invalid_params("unknown cursor", None))?;
        let dialect = self.dialect(&context);
        Ok(page(self.offers.tools(dialect).await, start, dialect))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some((entry, index)) = self.offers.find_tool(&request.name) else {
            return Err(ErrorData::invalid_params(
                format!(
                    "there is no tool `{}`: it may have been disabled or removed, so list the tools again",
                    request.name
                ),
                None,
            ));
        };
        let over_http = || context.extensions.get::<axum::http::request::Parts>()?.extensions.get();
        let arguments = match context.extensions.get().or_else(over_http) {
            Some(RawArguments(json)) => json.clone(),
            None => Value::Object(request.arguments.unwrap_or_default()).to_string().into(),
        };
        let call = self.call(&entry, index, arguments, self.dialect(&context));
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
        Ok(ListPromptsResult::with_all_items(self.offers.prompts().await))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        match self.offers.prompt(&request.name, request.arguments.unwrap_or_default()).await {
            Ok(Some(prompt)) => Ok(prompt.into()),
            Ok(None) => Err(ErrorData::invalid_params(format!("there is no prompt `{}`", request.name), None)),
            Err(error) => Err(ErrorData::internal_error(format!("{error:#}"), None)),
        }
    }
}
