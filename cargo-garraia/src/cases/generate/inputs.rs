//! Values that fit a schema, leaning towards the edges where code breaks.

use fastrand::Rng;
use serde_json::{Map, Value, json};

const MAX_DEPTH: u32 = 6;
const PIECES: [&str; 26] = [
    "",
    " ",
    "a",
    "Z",
    "word",
    "0",
    "-1",
    "42",
    "99999999999999999999",
    "٣",
    ".",
    ". ",
    ",",
    "\n",
    "\r\n",
    "\t",
    "\"",
    "\\",
    "/",
    "{",
    "<b>",
    "é",
    "ß",
    "日本語",
    "👩‍👩‍👧",
    "\0",
];

pub fn make(schema: &Value, random: &mut Rng) -> Value {
    Maker { root: schema, random }.value(schema, 0)
}

struct Maker<'a> {
    root: &'a Value,
    random: &'a mut Rng,
}

impl Maker<'_> {
    fn value(&mut self, schema: &Value, depth: u32) -> Value {
        if depth > 2 * MAX_DEPTH {
            return Value::Null;
        }
        if let Some(target) = schema["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?)) {
            return self.value(target, depth + 1);
        }
        if let Some(fixed) = schema.get("const").or_else(|| self.pick(&schema["enum"])) {
            return fixed.clone();
        }
        let mut parts: Vec<_> = ["oneOf", "anyOf"].iter().filter_map(|key| self.pick(&schema[key])).collect();
        parts.extend(schema["allOf"].as_array().into_iter().flatten());
        let kind = schema["type"].as_str().or_else(|| self.pick(&schema["type"])?.as_str());
        let own = (kind.is_some() || parts.is_empty()).then(|| self.of_kind(kind, schema, depth));
        let values: Vec<_> = parts.into_iter().map(|part| self.value(part, depth + 1)).collect();
        let merge = |all, part| match (all, part) {
            (Value::Object(all), Value::Object(part)) => all.into_iter().chain(part).collect(),
            (_, part) => part,
        };
        own.into_iter().chain(values).reduce(merge).unwrap_or_default()
    }

    fn pick<'v>(&mut self, list: &'v Value) -> Option<&'v Value> {
        self.random.choice(list.as_array()?)
    }

    fn of_kind(&mut self, kind: Option<&str>, schema: &Value, depth: u32) -> Value {
        match kind.or_else(|| self.random.choice(["null", "boolean", "integer", "string", "array", "object"])) {
            Some("boolean") => self.random.bool().into(),
            Some("integer") => self.integer(schema),
            Some("number") => {
                let ordinary = self.random.f64() * 200.0 - 100.0;
                let number = self
                    .random
                    .choice([0.0, 1.0, -1.0, 0.5, 1e-30, 1e30, -1e30, ordinary, ordinary])
                    .unwrap_or_default();
                number
                    .max(schema["minimum"].as_f64().unwrap_or(f64::MIN))
                    .min(schema["maximum"].as_f64().unwrap_or(f64::MAX))
                    .into()
            }
            Some("string") => self.text(schema).into(),
            Some("array") => {
                let fixed = schema["prefixItems"].as_array().map_or(&[][..], Vec::as_slice);
                let length = self.length(schema, "Items", if depth < MAX_DEPTH { 5 } else { 0 }).max(fixed.len());
                (0..length).map(|index| self.value(fixed.get(index).unwrap_or(&schema["items"]), depth + 1)).collect()
            }
            Some("object") => self.object(schema, depth).into(),
            _ => Value::Null,
        }
    }

    fn integer(&mut self, schema: &Value) -> Value {
        let format = schema["format"].as_str().unwrap_or("int32");
        // `usize` has no width in its format, and 32 bits in a plugin.
        let bits = format.trim_start_matches(char::is_alphabetic).parse().unwrap_or(32u32).clamp(8, 64);
        let (least, most) = if format.starts_with('u') {
            (0, (1i128 << bits) - 1)
        } else {
            (-(1i128 << (bits - 1)), (1i128 << (bits - 1)) - 1)
        };
        let bound = |key: &str| schema[key].as_f64().map(|bound| bound as i128);
        let (least, most) = (bound("minimum").unwrap_or(least).max(least), bound("maximum").unwrap_or(most).min(most));
        let small = self.random.i128(-20..200);
        let number = self
            .random
            .choice([least, most, 0, 1, -1, 2, small, small, small])
            .unwrap_or_default()
            .max(least)
            .min(most);
        serde_json::Number::from_i128(number).map_or(json!(0), Value::Number)
    }

    fn text(&mut self, schema: &Value) -> String {
        let longest = if self.random.u8(..10) == 0 { 400 } else { 8 };
        let pieces = self.random.usize(..=longest);
        let text: String = (0..pieces).filter_map(|_| self.random.choice(PIECES)).collect();
        let bound = |key: &str| schema[key].as_u64().map(|bound| bound.min(1 << 20) as usize);
        let length =
            text.chars().count().max(bound("minLength").unwrap_or(0)).min(bound("maxLength").unwrap_or(usize::MAX));
        text.chars().chain(std::iter::repeat('a')).take(length).collect()
    }

    fn object(&mut self, schema: &Value, depth: u32) -> Map<String, Value> {
        let mut object = Map::new();
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            let required =
                schema["required"].as_array().is_some_and(|required| required.iter().any(|name| name == key));
            if required || depth < MAX_DEPTH && self.random.bool() {
                object.insert(key.clone(), self.value(property, depth + 1));
            }
        }
        if let Some(others) =
            schema.get("additionalProperties").filter(|others| **others != json!(false) && depth < MAX_DEPTH)
        {
            for _ in 0..self.length(schema, "Properties", 3) {
                object.insert(self.text(&Value::Null), self.value(others, depth + 1));
            }
        }
        object
    }

    fn length(&mut self, schema: &Value, of: &str, spread: usize) -> usize {
        let bound = |side: &str| schema[format!("{side}{of}")].as_u64().map(|bound| bound.min(1000) as usize);
        (bound("min").unwrap_or(0) + self.random.usize(..=spread)).min(bound("max").unwrap_or(usize::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_input_fits_its_schema() {
        let schema = json!({
            "type": "object",
            "required": ["size", "pair", "shape"],
            "additionalProperties": false,
            "properties": {
                "size": { "type": "integer", "format": "uint64", "minimum": 1 },
                "ratio": { "type": ["number", "null"], "minimum": 0, "maximum": 1 },
                "letter": { "type": "string", "minLength": 1, "maxLength": 1 },
                "pair": { "type": "array", "prefixItems": [{ "type": "boolean" }, { "const": 2 }], "minItems": 2, "maxItems": 2 },
                "shape": { "oneOf": [{ "enum": ["dot", "line"] }, { "type": "object", "additionalProperties": { "type": "string" } }] },
                "children": { "type": "array", "items": { "$ref": "#" }, "maxItems": 2 }
            }
        });
        let validator = jsonschema::validator_for(&schema).unwrap();
        for seed in 0..500 {
            let input = make(&schema, &mut Rng::with_seed(seed));
            assert!(validator.is_valid(&input), "{input}");
        }
    }
}
