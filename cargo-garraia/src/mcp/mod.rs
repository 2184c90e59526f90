//! The MCP server. Everything that touches `rmcp` is in this module.

mod changes;
mod names;
mod offers;
mod results;
pub mod schema;
mod server;
mod stdio;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};

pub use names::Naming;
pub use server::Server;

pub async fn serve_stdio(server: Server) -> Result<()> {
    match server.serve(stdio::Stdio::start()).await {
        Ok(running) => running.waiting().await.map(drop).context("the MCP server failed"),
        // The client left without a word.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(error).context("the MCP handshake failed"),
    }
}

/// Without sessions, so a client leaves nothing behind. The caller checks `Host` and `Origin`.
pub fn http_service(server: Server, max_body_bytes: usize) -> StreamableHttpService<Server, NeverSessionManager> {
    let mut config = StreamableHttpServerConfig::default();
    config.legacy_session_mode = false;
    config.json_response = true;
    config.sse_keep_alive = Some(Duration::from_secs(15));
    config.allowed_hosts = Vec::new();
    config.max_request_body_bytes = max_body_bytes;
    StreamableHttpService::new(move || Ok(server.for_new_client()), Arc::default(), config)
}
