//! What a module says about itself, and the names by which the build tool finds its parts.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[doc(hidden)]
#[macro_export]
macro_rules! __abi_version {
    () => {
        1
    };
}

/// The version of the calling convention, the host functions and [`Description`].
pub const ABI_VERSION: u32 = __abi_version!();
/// The custom section that holds a [`Description`] as JSON.
pub const SECTION: &str = "garraia";
/// Prints the [`Description`], in a build with the `describe` feature.
pub const DESCRIBE_EXPORT: &str = "__garraia_describe";
/// Runs the init function.
pub const INIT_EXPORT: &str = "__garraia_init";
/// The one function that may call WASI's `fd_write` in a finished module.
pub const WRITE_EXPORT: &str = "__garraia_write";
/// Takes the place of `fd_write` everywhere else, and sends stdout to stderr.
pub const STRAY_WRITE_EXPORT: &str = "__garraia_write_stray";
/// Set while compiling to the declared folders, one a line, in the order of their `mntN` names.
pub const FOLDERS_VARIABLE: &str = "GARRAIA_FOLDERS";

/// The device number of stdin when the host has found all of it to be UTF-8, which it does many
/// times faster than a guest can.
pub const UTF8_STDIN_DEVICE: u64 = u64::from_le_bytes(*b"is utf-8");

/// The tools of a module.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// The [`ABI_VERSION`] that it was built for.
    pub abi: u32,
    /// The tools, in the order of the source.
    pub tools: Vec<ToolDescription>,
}

/// One tool. A module from a plain `cargo build` has only the names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDescription {
    /// The function's name.
    pub name: String,
    /// Its doc comment.
    #[serde(default)]
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: Option<Value>,
    /// The JSON Schema of its output.
    pub output_schema: Option<Value>,
}
