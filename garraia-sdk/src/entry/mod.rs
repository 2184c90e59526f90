//! One call, from stdin to stdout: the `main` that `#[garraia::plugin]` generates.

#[cfg(feature = "describe")]
pub mod describe;
pub mod init;
mod input;
pub mod returned;
pub(crate) mod stdio;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Error, Result};

/// A tool, with its types erased: it reads JSON and appends JSON.
pub struct Tool {
    pub name: &'static str,
    pub run: fn(&str, &mut Vec<u8>) -> Result<()>,
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's input",
    label = "add `#[derive(Deserialize, JsonSchema)]` to this type"
)]
pub trait ToolInput<'a>: Deserialize<'a> {}
#[diagnostic::do_not_recommend]
impl<'a, T: Deserialize<'a> + JsonSchema> ToolInput<'a> for T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's output",
    label = "add `#[derive(Serialize, JsonSchema)]` to this type"
)]
pub trait ToolOutput: Serialize {}
#[diagnostic::do_not_recommend]
impl<T: Serialize + JsonSchema> ToolOutput for T {}

pub fn read_input<'a, T: ToolInput<'a>>(json: &'a str) -> Result<T> {
    input::parse(json)
}

pub fn write_output<T: ToolOutput>(output: T, reply: &mut Vec<u8>) -> Result<()> {
    let written = serde_json::to_writer(reply, &output);
    // The instance is about to be discarded, so freeing a large output is wasted work.
    std::mem::forget(output);
    written.map_err(|error| Error(format!("the output cannot be written as JSON: {error}")))
}

/// Sets up the parts of the SDK that a tool may use. The optimiser drops those that none does.
#[inline(always)]
pub fn start(folders: Option<&'static str>) {
    crate::log::install();
    crate::fs::declare_folders(folders);
}

pub fn serve_one(tools: [Tool; 1]) {
    answer(|json, reply| {
        let name = stdio::tool_name();
        (find(&tools, name.as_deref().unwrap_or(tools[0].name))?.run)(json, reply)
    });
}

pub fn serve_many<const N: usize>(tools: [Tool; N]) {
    answer(|json, reply| match stdio::tool_name() {
        Some(name) => (find(&tools, &name)?.run)(json, reply),
        None => open_envelope(&tools, json, reply),
    });
}

/// A stock host passes no arguments, so the tool's name comes with the input.
fn open_envelope(tools: &[Tool], json: &str, reply: &mut Vec<u8>) -> Result<()> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        action: &'a str,
        #[serde(borrow)]
        params: Option<&'a RawValue>,
    }
    let envelope: Envelope = input::parse(json).map_err(|error| {
        Error(format!(
            r#"{error}; this plugin has several tools ({}): name one, or send {{"action":TOOL,"params":INPUT}}"#,
            names(tools)
        ))
    })?;
    reply.extend_from_slice(br#"{"success":true,"data":"#);
    (find(tools, envelope.action)?.run)(envelope.params.map_or("", RawValue::get), reply)?;
    reply.push(b'}');
    Ok(())
}

fn find<'a>(tools: &'a [Tool], name: &str) -> Result<&'a Tool> {
    let tool = tools.iter().find(|tool| tool.name == name);
    tool.ok_or_else(|| Error(format!("there is no tool `{name}`; this plugin has: {}", names(tools))))
}

fn names(tools: &[Tool]) -> String {
    tools.iter().fold(String::new(), |all, tool| if all.is_empty() { all + tool.name } else { all + ", " + tool.name })
}

fn answer(run: impl FnOnce(&str, &mut Vec<u8>) -> Result<()>) {
    let mut reply = Vec::with_capacity(1024);
    let result = match stdio::read_stdin().map(|json| &*json.leak()) {
        Some(json) => run(json.strip_prefix('\u{feff}').unwrap_or(json), &mut reply),
        None => Err(Error("the input is not UTF-8 text; send JSON in UTF-8".into())),
    };
    if let Err(Error(message)) = &result {
        reply.clear();
        reply.extend_from_slice(br#"{"success":false,"error":"#);
        // Writing a string to memory cannot fail.
        let _ = serde_json::to_writer(&mut reply, message);
        reply.push(b'}');
    }
    reply.push(b'\n');
    stdio::write_stdout(&reply);
    if result.is_err() {
        std::process::exit(1);
    }
}

/// A section holds its bytes by value, so the text must become an array.
pub const fn section_bytes<const N: usize>(text: &str) -> [u8; N] {
    let mut bytes = [0; N];
    bytes.copy_from_slice(text.as_bytes());
    bytes
}

/// Marks the module as an SDK plugin. `cargo garraia build` adds the docs and the schemas.
#[doc(hidden)]
#[macro_export]
macro_rules! __mark_module {
    ($tools:literal) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            const TEXT: &str = ::core::concat!(r#"{"abi":"#, $crate::__abi_version!(), r#","tools":["#, $tools, "]}");
            #[unsafe(link_section = "garraia")]
            static SECTION: [u8; TEXT.len()] = $crate::__private::section_bytes(TEXT);
        };
    };
}

#[cfg(not(feature = "describe"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __describe {
    ($($tool:tt)*) => {};
}
