//! Rewrites one schema, keyword by keyword.

use serde_json::{Value, json};

use super::{Keywords, object};

/// How often one `$ref` is followed on a path, since a recursive type has no end.
const MAX_REPEATS: usize = 2;
/// These two bound the size and the depth of a schema whose types share others.
const MAX_REFERENCES: usize = 500;
const MAX_NESTED_REFERENCES: usize = 16;
const STANDARD_FORMATS: &str = "date date-time time duration email hostname ipv4 ipv6 uri uuid";
/// Keywords that hold schemas, and that providers refuse or ignore.
const UNPORTABLE: &str = "definitions not if then else contains minContains maxContains propertyNames dependencies \
                          dependentSchemas unevaluatedProperties unevaluatedItems contentSchema discriminator";

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Input,
    /// Clients validate against it, so `null` must stay wherever it can occur.
    Output,
}

pub fn port(schema: &Value, side: Side) -> Keywords {
    Porter { root: schema, side, path: Vec::new(), references: 0 }.port(schema, Null::Needless)
}

/// A caller can leave an optional input out, which says the same as `null`.
#[derive(Clone, Copy, PartialEq)]
enum Null {
    Needless,
    Needed,
}

struct Porter<'a> {
    root: &'a Value,
    side: Side,
    /// The references that led here.
    path: Vec<&'a str>,
    references: usize,
}

impl<'a> Porter<'a> {
    fn port(&mut self, schema: &'a Value, null: Null) -> Keywords {
        let Value::Object(keywords) = schema else { return self.anything() };
        let mut ported = schema["$ref"].as_str().map(|reference| self.follow(reference, null)).unwrap_or_default();
        for (key, value) in keywords {
            let Some(value) = self.keyword(schema, key, value) else { continue };
            // A branch that was cut short may match more than it did.
            let key = if key == "oneOf" { "anyOf" } else { key };
            // Keywords beside a `$ref` add to its own.
            match (key, ported.get_mut(key), value) {
                ("properties" | "patternProperties", Some(Value::Object(known)), Value::Object(more)) => {
                    known.extend(more);
                }
                ("required", Some(Value::Array(known)), Value::Array(mut more)) => {
                    more.retain(|name| !known.contains(name));
                    known.extend(more);
                }
                (_, _, value) => _ = ported.insert(key.into(), value),
            }
        }
        self.items(schema, &mut ported);
        if self.side == Side::Input && null == Null::Needless {
            drop_null(&mut ported);
        }
        self.single_type(&mut ported);
        if !["type", "anyOf", "allOf", "enum", "const"].iter().any(|key| ported.contains_key(*key)) {
            ported.extend(self.anything());
        }
        ported
    }

    fn follow(&mut self, reference: &'a str, null: Null) -> Keywords {
        let Some(target) = reference.strip_prefix('#').and_then(|path| self.root.pointer(path)) else {
            return Keywords::new();
        };
        self.references += 1;
        let repeats = self.path.iter().filter(|earlier| **earlier == reference).count();
        if repeats >= MAX_REPEATS || self.path.len() >= MAX_NESTED_REFERENCES || self.references > MAX_REFERENCES {
            return target.get("type").map(|kind| object(json!({ "type": kind }))).unwrap_or_default();
        }
        self.path.push(reference);
        let ported = self.port(target, null);
        self.path.pop();
        ported
    }

    fn keyword(&mut self, schema: &Value, key: &str, value: &'a Value) -> Option<Value> {
        Some(match (key, value) {
            _ if key.starts_with('$') || UNPORTABLE.split(' ').any(|unportable| unportable == key) => return None,
            ("items" | "prefixItems" | "additionalItems", _) => return None,
            ("format", _) if !STANDARD_FORMATS.split(' ').any(|format| value == format) => return None,
            ("default", Value::Null) | ("additionalProperties", Value::Bool(true)) => return None,
            ("additionalProperties", Value::Object(_)) => self.port(value, Null::Needed).into(),
            ("properties" | "patternProperties", Value::Object(all)) => {
                let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
                let null = |name: &str| match key == "properties" && !required.iter().any(|other| other == name) {
                    true => Null::Needless,
                    false => Null::Needed,
                };
                all.iter().map(|(name, schema)| (name, Value::from(self.port(schema, null(name))))).collect()
            }
            ("oneOf" | "anyOf" | "allOf", Value::Array(all)) => self.port_each(all).into(),
            _ => value.clone(),
        })
    }

    fn port_each(&mut self, schemas: &'a [Value]) -> Vec<Value> {
        schemas.iter().map(|schema| self.port(schema, Null::Needed).into()).collect()
    }

    /// Older validators hold every item of a tuple to `items`, so that must cover the places too.
    fn items(&mut self, schema: &'a Value, ported: &mut Keywords) {
        let (places, rest) = match (&schema["prefixItems"], &schema["items"]) {
            (_, Value::Array(places)) => (&places[..], &schema["additionalItems"]),
            (Value::Array(places), rest) => (&places[..], rest),
            (_, Value::Null) => return,
            (_, rest) => (&[][..], rest),
        };
        let places = self.port_each(places);
        let is_closed = *rest == false || schema["maxItems"].as_u64().is_some_and(|most| most <= places.len() as u64);
        let rest = (!is_closed || places.is_empty()).then(|| Value::from(self.port(rest, Null::Needed)));
        let mut kinds = Vec::new();
        for kind in places.iter().chain(&rest) {
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        ported.insert("items".into(), if let [only] = *kinds { only.clone() } else { json!({ "anyOf": kinds }) });
        if kinds.len() > 1 {
            ported.insert("prefixItems".into(), places.into());
        }
    }

    /// A list of types becomes choices.
    fn single_type(&self, schema: &mut Keywords) {
        let typed = |kind: &Value, items: Option<&Value>| match kind.as_str() {
            Some("array") if self.side == Side::Input => {
                json!({ "type": kind, "items": items.cloned().unwrap_or_else(|| self.anything().into()) })
            }
            _ => json!({ "type": kind }),
        };
        let kinds = match schema.get("type") {
            None => return,
            Some(Value::Array(kinds)) => kinds.clone(),
            Some(kind) => vec![kind.clone()],
        };
        if let [only] = &*kinds {
            schema.extend(object(typed(only, schema.get("items"))));
        } else {
            schema.shift_remove("type");
            let choices: Value = kinds.iter().map(|kind| typed(kind, schema.get("items"))).collect();
            schema.entry("anyOf").or_insert(choices);
        }
    }

    /// What a bare `true` says, spelled out. Providers want `items` in an input, which ends the nesting there.
    fn anything(&self) -> Keywords {
        let kinds = ["string", "number", "boolean", "object", "null"].map(|kind| json!({ "type": kind }));
        let array = match self.side {
            Side::Input => json!({ "type": "array", "items": { "anyOf": kinds } }),
            Side::Output => json!({ "type": "array" }),
        };
        object(json!({ "anyOf": kinds.into_iter().chain([array]).collect::<Value>() }))
    }
}

fn drop_null(schema: &mut Keywords) {
    let is_null = |key: &str, item: &Value| match key {
        "type" => item == "null",
        "enum" => item.is_null(),
        _ => item["type"] == "null",
    };
    for key in ["type", "enum", "anyOf"] {
        if let Some(Value::Array(list)) = schema.get_mut(key)
            && !list.iter().all(|item| is_null(key, item))
        {
            list.retain(|item| !is_null(key, item));
        }
    }
    // The one choice that is left takes the place of the list, unless the two say different things.
    let is_note = |key: &str| ["anyOf", "description", "title", "default"].contains(&key);
    if let Some([only]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && schema.keys().all(|key| is_note(key))
    {
        let only = object(only.clone());
        schema.shift_remove("anyOf");
        only.into_iter().for_each(|(key, value)| _ = schema.entry(key).or_insert(value));
    }
}
