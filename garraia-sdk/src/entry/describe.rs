//! The export that prints the tools' docs and schemas. A published module does not have it.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::wire::{ABI_VERSION, Description, ToolDescription};

#[doc(hidden)]
#[macro_export]
macro_rules! __describe {
    ($($tool:expr),*) => {
        #[unsafe(no_mangle)]
        extern "C" fn __garraia_describe() {
            $crate::__private::print_description(::std::vec![$($tool),*]);
        }
    };
}

/// Stands for the input of a tool that takes none.
pub struct NoInput;

impl JsonSchema for NoInput {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "NoInput".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "object", "properties": {} })
    }
}

pub fn describe<I: JsonSchema, O: JsonSchema>(
    name: &str,
    docs: &[&str],
    _: impl FnOnce(I) -> crate::Result<O>,
) -> ToolDescription {
    let lines: Vec<_> = docs.iter().flat_map(|doc| lines_of(doc)).collect();
    ToolDescription {
        name: name.to_owned(),
        description: lines.join("\n").trim().to_owned(),
        input_schema: Some(schema::<I>(SchemaSettings::draft2020_12().for_deserialize())),
        output_schema: Some(schema::<O>(SchemaSettings::draft2020_12().for_serialize())),
    }
}

/// Without the space after `///`, or the column of stars in a `/** … */`.
fn lines_of(doc: &str) -> impl Iterator<Item = &str> {
    let is_starred = doc.lines().skip(1).all(|line| line.trim().is_empty() || line.trim_start().starts_with('*'));
    doc.split('\n').enumerate().map(move |(index, line)| {
        let is_margin = is_starred && index > 0 && line.starts_with([' ', '\t']);
        let line = line.trim_start().strip_prefix('*').filter(|_| is_margin).unwrap_or(line);
        line.strip_prefix(' ').unwrap_or(line).trim_end()
    })
}

/// Only a recursive type is left with a `$ref`.
fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The title is the Rust type's name, which means nothing to a caller.
    schema.remove("title");
    schema.to_value()
}

pub fn print_description(tools: Vec<ToolDescription>) {
    let description = Description { abi: ABI_VERSION, tools };
    super::stdio::write_stdout(&serde_json::to_vec(&description).expect("a description is plain JSON"));
}
