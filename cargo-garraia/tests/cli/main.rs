//! Creating, building and running plugins through the real command.

mod building;
mod docs;
mod files;
mod host_functions;
mod http;
mod limits;
mod running;
mod snapshots;
#[path = "../support/mod.rs"]
mod support;
