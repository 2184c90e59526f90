//! The source of both SDK crates, which cargo-garraia copies into projects.

use include_dir::{Dir, include_dir};

/// This crate's manifest.
pub const MANIFEST: &str = include_str!("../Cargo.toml");
/// This crate's `src` folder.
pub static SRC: Dir = include_dir!("$CARGO_MANIFEST_DIR/src");
/// The macro crate's files, as path and text.
pub const MACRO_FILES: &[(&str, &str)] = &garraia_sdk_macros::source_files!();
