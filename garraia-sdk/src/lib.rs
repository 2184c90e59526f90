//! Write GarraIA plugins as plain Rust functions.
//!
//! This is a whole `src/main.rs`:
//!
//! ```no_run
//! use schemars::JsonSchema;
//! use serde::Deserialize;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Input<'a> {
//!     /// The text to measure.
//!     text: &'a str,
//! }
//!
//! /// Counts the words of a text.
//! #[garraia::plugin]
//! fn count_words(input: Input) -> usize {
//!     input.text.split_whitespace().count()
//! }
//! # // The macro writes fn main().
//! ```
//!
//! A plugin reaches the world through [`http`], [`fs`], [`state`], [`config`], [`mod@log`] and
//! [`message`], as far as its `plugin.toml` allows. Its module imports only the host functions
//! that it calls. In a native `cargo test`, the same calls go to a [`testing::MockHost`].

#![warn(missing_docs)]

pub mod config;
#[allow(missing_docs, reason = "only the macros use it")]
mod entry;
mod error;
pub mod fs;
mod host;
pub mod http;
pub mod log;
pub mod message;
#[cfg(feature = "source")]
#[doc(hidden)]
pub mod source;
pub mod state;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod wire;

pub use error::{Context, Error, Result};
pub use garraia_sdk_macros::{init, plugin, tool};
pub use wire::{ErrorKind, HostError};

/// What the macros' output refers to. Not a stable interface.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "describe")]
    pub use crate::entry::describe::{NoInput, describe, print_description};
    pub use crate::entry::init::*;
    pub use crate::entry::returned::{Fallible, Infallible};
    pub use crate::entry::{Tool, read_input, section_bytes, serve_many, serve_one, start, write_output};
}
