//! The MCP server. Everything that touches `rmcp` is in this module.

mod changes;
mod http;
mod names;
mod offers;
mod results;
pub mod schema;
mod server;
mod stdio;

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

pub use http::route;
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
