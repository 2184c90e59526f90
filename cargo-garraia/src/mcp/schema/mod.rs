//! Schemas as every model provider and client takes them.
//!
//! What cannot be said portably is left out, so a ported schema takes more values rather than fewer.
//! The plugin checks its own input in any case.

mod porter;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Result, bail};
use bytes::Bytes;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use porter::{Side, port};

type Keywords = Map<String, Value>;

/// The property that holds an input which is not an object, since MCP arguments always are.
const WRAPPER: &str = "input";

/// For the SDK's schemas, in which only a recursive type leaves a `$ref`.
pub fn is_recursive(schema: &Value) -> bool {
    match schema {
        Value::Object(entries) => {
            entries.get("$ref").is_some_and(Value::is_string) || entries.values().any(is_recursive)
        }
        Value::Array(items) => items.iter().any(is_recursive),
        _ => false,
    }
}

/// Whether a tool's input travels inside [`WRAPPER`].
fn is_wrapped(schema: &Value) -> bool {
    let has_choices = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    match (&schema["type"], schema.get("properties")) {
        (Value::String(kind), properties) => kind != "object" || has_choices && properties.is_none(),
        // An optional struct, or any JSON at all: an object will do for either.
        (Value::Array(kinds), _) => !kinds.contains(&json!("object")),
        _ => has_choices,
    }
}

/// For a WASM tool, whose input may be any type.
pub fn input(schema: &Value) -> Keywords {
    if !is_wrapped(schema) {
        return arguments(schema);
    }
    let mut wrapper = object(json!({ "type": "object", "properties": { WRAPPER: port(schema, Side::Input) } }));
    wrapper.extend((!is_optional(schema)).then(|| ("required".into(), json!([WRAPPER]))));
    wrapper
}

/// The plugin's input, out of a call's arguments.
pub fn unwrap(schema: &Value, arguments: Bytes) -> Result<Bytes> {
    if !is_wrapped(schema) {
        return Ok(arguments);
    }
    let fields: HashMap<String, &RawValue> = serde_json::from_slice(&arguments)?;
    match fields.get(WRAPPER) {
        Some(input) => Ok(arguments.slice_ref(input.get().as_bytes())),
        None if is_optional(schema) => Ok("null".into()),
        None => bail!("invalid input: missing field `{WRAPPER}`"),
    }
}

/// A client is not shown the `null` that such an input takes, so it must be able to leave the input out.
fn is_optional(schema: &Value) -> bool {
    let items = |key| schema[key].as_array().into_iter().flatten();
    schema["type"] == "null"
        || items("type").any(|kind| kind == "null")
        || items("anyOf").chain(items("oneOf")).any(is_optional)
}

/// For an input that is the object of MCP's arguments itself.
pub fn arguments(schema: &Value) -> Keywords {
    let mut root = port(schema, Side::Input);
    let mut properties = root.shift_remove("properties").map(object).unwrap_or_default();
    // Providers refuse choices at the root, so their properties are offered side by side.
    let mut offered = Vec::new();
    take_choices(&mut root, &mut offered);
    for (name, schema) in &offered {
        let mut all = Vec::new();
        for (_, other) in offered.iter().filter(|(other, _)| other == name) {
            all.extend((!all.contains(&other)).then_some(other));
        }
        properties.entry(name).or_insert(if all.len() == 1 { schema.clone() } else { json!({ "anyOf": all }) });
    }
    root.retain(|key, _| key != "enum" && key != "const");
    root.extend(object(json!({ "type": "object", "properties": properties })));
    root
}

fn take_choices(schema: &mut Keywords, properties: &mut Vec<(String, Value)>) {
    for key in ["anyOf", "allOf"] {
        let Some(Value::Array(choices)) = schema.shift_remove(key) else { continue };
        for mut choice in choices.into_iter().map(object) {
            properties.extend(choice.shift_remove("properties").map(object).unwrap_or_default());
            take_choices(&mut choice, properties);
        }
    }
}

/// Only for an output that is always an object, as older clients require.
pub fn output(schema: &Value) -> Option<Keywords> {
    (schema["type"] == "object").then(|| port(schema, Side::Output))
}

fn object(value: Value) -> Keywords {
    if let Value::Object(entries) = value { entries } else { Map::new() }
}
