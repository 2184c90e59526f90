//! Schemas as every model provider and client takes them.

use serde_json::{Map, Value, json};

/// The property that holds an input which is not an object, since MCP arguments always are.
pub const WRAPPER: &str = "input";
/// How often a `$ref` is followed on one path, and in all. A recursive type has no end.
const MAX_NESTED_REFERENCES: usize = 3;
const MAX_REFERENCES: usize = 500;
const STANDARD_FORMATS: &str = "date date-time time duration email hostname ipv4 ipv6 uri uuid";

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Input,
    /// Clients validate against it, so `null` must stay wherever it can occur.
    Output,
}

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
pub fn is_wrapped(schema: &Value) -> bool {
    let has_choices = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some());
    match (&schema["type"], schema.get("properties")) {
        (Value::String(kind), properties) => kind != "object" || has_choices && properties.is_none(),
        // An optional struct, or any JSON at all: an object will do for either.
        (Value::Array(kinds), _) => !kinds.contains(&json!("object")),
        _ => has_choices,
    }
}

pub fn input(schema: &Value) -> Map<String, Value> {
    let portable = Porter::new(schema, Side::Input).port(schema, 0);
    let mut root = if is_wrapped(schema) {
        object(json!({ "properties": { WRAPPER: portable }, "required": [WRAPPER] }))
    } else {
        portable
    };
    root.insert("type".into(), json!("object"));
    // Providers refuse choices at the root, so their properties are offered side by side.
    let choices: Vec<_> = ["oneOf", "anyOf", "allOf"].iter().filter_map(|key| root.remove(*key)).collect();
    let mut properties = root.remove("properties").map(object).unwrap_or_default();
    for (name, schema) in choices
        .iter()
        .flat_map(|list| list.as_array().into_iter().flatten())
        .flat_map(|choice| choice["properties"].as_object().into_iter().flatten())
    {
        match properties.get_mut(name) {
            Some(known) if known == schema => {}
            Some(known) if known.get("anyOf").is_some() => {
                known["anyOf"].as_array_mut().into_iter().for_each(|all| all.push(schema.clone()))
            }
            Some(known) => *known = json!({ "anyOf": [known.take(), schema] }),
            None => _ = properties.insert(name.clone(), schema.clone()),
        }
    }
    root.insert("properties".into(), properties.into());
    root
}

/// Only for an output that is always an object, as older clients require.
pub fn output(schema: &Value) -> Option<Map<String, Value>> {
    (schema["type"] == "object").then(|| Porter::new(schema, Side::Output).port(schema, 0))
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(entries) = value { entries } else { Map::new() }
}

struct Porter<'a> {
    root: &'a Value,
    side: Side,
    references: usize,
}

impl<'a> Porter<'a> {
    fn new(root: &'a Value, side: Side) -> Self {
        Self { root, side, references: 0 }
    }

    fn port(&mut self, schema: &Value, nested: usize) -> Map<String, Value> {
        let Value::Object(keywords) = schema else { return self.anything() };
        let mut ported = Map::new();
        if let Some(reference) = keywords.get("$ref").and_then(Value::as_str) {
            self.references += 1;
            ported = match reference.strip_prefix('#').and_then(|path| self.root.pointer(path)) {
                Some(target) if nested < MAX_NESTED_REFERENCES && self.references < MAX_REFERENCES => {
                    self.port(target, nested + 1)
                }
                Some(target) if target["type"].is_string() => object(json!({ "type": target["type"] })),
                _ => self.anything(),
            };
        }
        for (key, value) in keywords {
            let value = match (&**key, value) {
                ("$ref" | "$schema" | "$id" | "$defs" | "definitions", _) => continue,
                ("format", _) if !STANDARD_FORMATS.split(' ').any(|format| value == format) => continue,
                ("default", Value::Null) | ("additionalProperties", Value::Bool(true)) => continue,
                ("additionalProperties" | "unevaluatedProperties" | "items", Value::Bool(false)) => value.clone(),
                ("properties" | "patternProperties", Value::Object(all)) => {
                    all.iter().map(|(name, schema)| (name, Value::from(self.port(schema, nested)))).collect()
                }
                ("oneOf" | "anyOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                    all.iter().map(|schema| Value::from(self.port(schema, nested))).collect()
                }
                ("items" | "additionalProperties" | "not", _) => self.port(value, nested).into(),
                _ => value.clone(),
            };
            // A branch that was cut short may match more than it did.
            ported.insert(if key == "oneOf" { "anyOf".into() } else { key.clone() }, value);
        }
        self.single_type(&mut ported);
        if !["type", "anyOf", "allOf", "enum", "const", "not"].iter().any(|key| ported.contains_key(*key)) {
            ported.extend(self.anything());
        }
        ported
    }

    /// A caller leaves an optional input out, so its `null` goes; elsewhere a list of types becomes choices.
    fn single_type(&self, schema: &mut Map<String, Value>) {
        if self.side == Side::Input {
            for (key, null) in [("type", json!("null")), ("enum", Value::Null), ("anyOf", json!({ "type": "null" }))] {
                if let Some(list) = schema.get_mut(key).and_then(Value::as_array_mut).filter(|list| list.len() > 1) {
                    list.retain(|item| *item != null);
                }
            }
            if let Some([only]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice) {
                let only = object(only.clone());
                schema.remove("anyOf");
                only.into_iter().for_each(|(key, value)| _ = schema.entry(key).or_insert(value));
            }
        }
        match schema.get("type").and_then(Value::as_array).cloned().as_deref() {
            None => {}
            Some([only]) => schema["type"] = only.clone(),
            Some(kinds) => {
                schema.remove("type");
                let choices: Value = kinds.iter().map(|kind| json!({ "type": kind })).collect();
                schema.entry("anyOf").or_insert(choices);
            }
        }
        if schema.get("type").is_some_and(|kind| kind == "array") && !schema.contains_key("items") {
            schema.insert("items".into(), self.anything().into());
        }
    }

    /// What a bare `true` says, spelled out.
    fn anything(&self) -> Map<String, Value> {
        let array = if self.side == Side::Input {
            json!({ "type": "array", "items": { "type": "string" } })
        } else {
            json!({ "type": "array" })
        };
        let kinds = ["string", "number", "boolean", "object", "null"].map(|kind| json!({ "type": kind }));
        object(json!({ "anyOf": kinds.into_iter().chain([array]).collect::<Value>() }))
    }
}
