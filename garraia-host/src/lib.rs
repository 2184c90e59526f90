//! Runs GarraIA plugins, each call in a fresh WebAssembly sandbox.
//!
//! ```no_run
//! use garraia_host::{Call, Host};
//!
//! let host = Host::new()?;
//! let plugin = host.load("plugins/summarizer")?;
//! let output = plugin.call(Call::new(r#"{"text":"One. Two."}"#)).into_result()?;
//! println!("{}", String::from_utf8_lossy(&output));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Load a [`Plugin`] once, then call it from any number of threads, or with
//! [`Plugin::call_async`] on any executor. Its [`Manifest`] says what it may do, and its
//! [`Environment`] holds what you give it: settings, secrets, state and a way to send messages.

#![warn(missing_docs)]

#[cfg(feature = "authoring")]
pub mod authoring;
mod bundle;
mod capability;
mod engine;
mod environment;
mod error;
pub mod files;
pub mod manifest;
pub mod module;
pub mod net;
mod plugin;
mod report;
mod sandbox;
pub mod text;
mod wasi;

pub use bundle::Bundle;
pub use capability::state::State;
pub use engine::{Host, HostBuilder};
pub use environment::{Environment, HttpTap, MessageSink, Time};
pub use error::LoadError;
pub use garraia::wire::{Description, ErrorKind, HostError, Level, Log, Message, ToolDescription};
pub use manifest::Manifest;
pub use plugin::{Call, Plugin};
pub use report::{CallError, Denial, Outcome, Report};

#[cfg(doctest)]
#[doc = include_str!("../../docs/architecture.md")]
struct ArchitecturePage;
