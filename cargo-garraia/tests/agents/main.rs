//! Plugins in front of agents: the MCP server, process plugins, and the two stock hosts.

#[path = "../support/mod.rs"]
mod support;

mod changes;
mod client;
mod hosts;
mod mcp;
#[cfg(unix)]
mod process;
mod python;
#[cfg(unix)]
mod supervision;
#[cfg(unix)]
mod unruly;
