//! The cargo-generate templates that `cargo garraia new` carries.

use include_dir::{Dir, include_dir};

/// One tool, with no permissions.
pub static BASIC: Dir = include_dir!("$CARGO_MANIFEST_DIR/basic");
/// Calls a web API with a secret that the host adds.
pub static HTTP: Dir = include_dir!("$CARGO_MANIFEST_DIR/http");
/// Several tools that share state and settings.
pub static STATEFUL: Dir = include_dir!("$CARGO_MANIFEST_DIR/stateful");
/// A GAIA process plugin in Python.
pub static PYTHON: Dir = include_dir!("$CARGO_MANIFEST_DIR/python");
