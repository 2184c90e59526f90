//! `cargo garraia serve`, over real connections.

#[path = "../support/mod.rs"]
mod support;

mod access;
mod api;
mod client;
mod install;
mod lifecycle;
mod limits;
mod mcp;
mod served;
