use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn property(schema: Value) -> Value {
    input(&json!({ "type": "object", "properties": { "p": schema } }))["properties"]["p"].clone()
}

#[test]
fn integers_keep_their_bounds_and_lose_their_format() {
    let count = json!({ "type": ["integer", "null"], "format": "uint32", "minimum": 0, "default": null });
    assert_eq!(property(count), json!({ "type": "integer", "minimum": 0 }));
    assert_eq!(property(json!({ "type": "string", "format": "uuid" }))["format"], "uuid");
}

#[test]
fn null_stays_where_leaving_the_value_out_is_no_choice() {
    let nullable = json!({ "type": ["string", "null"] });
    let either = json!({ "anyOf": [{ "type": "string" }, { "type": "null" }] });
    assert_eq!(property(json!({ "type": "array", "items": nullable }))["items"], either);
    let required = json!({ "type": "object", "properties": { "p": nullable }, "required": ["p"] });
    assert_eq!(input(&required)["properties"]["p"], either);
    let optional = json!({ "type": "object", "properties": { "p": nullable } });
    assert_eq!(output(&optional).unwrap()["properties"]["p"], either);
}

#[test]
fn an_optional_choice_becomes_that_choice() {
    let optional =
        json!({ "description": "Mine", "anyOf": [{ "type": "string", "description": "Its" }, { "type": "null" }] });
    assert_eq!(property(optional), json!({ "description": "Mine", "type": "string" }));
}

#[test]
fn properties_may_have_the_names_of_keywords() {
    let text = json!({ "type": "string" });
    let schema =
        json!({ "type": "object", "properties": { "format": text, "$ref": text, "not": text, "items": text } });
    assert_eq!(Value::from(input(&schema)), schema);
    assert!(!is_recursive(&schema));
}

#[test]
fn deep_references_are_inlined_in_full() {
    let link = |to: usize| json!({ "type": "object", "properties": { "next": { "$ref": format!("#/$defs/{to}") } } });
    let mut schema = link(0);
    schema["$defs"] = (0..6).map(|index| (index.to_string(), link(index + 1))).collect();
    schema["$defs"]["6"] = json!({ "const": "end" });
    assert_eq!(Value::from(input(&schema)).pointer(&"/properties/next".repeat(7)), Some(&json!({ "const": "end" })));
}

#[test]
fn a_recursive_type_shows_three_levels() {
    let schema = json!({ "type": "object", "properties": { "next": { "$ref": "#" } } });
    assert!(is_recursive(&schema));
    let ported = Value::from(input(&schema));
    assert_eq!(ported.pointer(&"/properties/next".repeat(3)), Some(&json!({ "type": "object" })));
}

#[test]
fn keywords_beside_a_reference_add_to_it() {
    let schema = json!({
        "$ref": "#/$defs/base",
        "properties": { "tag": { "const": "a" } },
        "required": ["tag"],
        "$defs": { "base": { "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] } },
    });
    let properties = json!({ "n": { "type": "integer" }, "tag": { "const": "a" } });
    assert_eq!(
        Value::from(input(&schema)),
        json!({ "type": "object", "properties": properties, "required": ["n", "tag"] })
    );
}

#[test]
fn an_input_that_is_no_object_is_wrapped() {
    let text = json!({ "type": "string" });
    assert_eq!(
        Value::from(input(&text)),
        json!({ "type": "object", "properties": { "input": text }, "required": ["input"] })
    );
    assert!(is_wrapped(&json!({ "oneOf": [text, { "type": "object" }] })));
    assert!(!is_wrapped(&json!(true)) && !is_wrapped(&json!({ "type": ["object", "null"] })));
    assert_eq!(output(&text), None);
}

#[test]
fn a_wrapped_input_may_be_left_out_only_if_it_takes_null() {
    let text = json!({ "type": "string" });
    for optional in [json!({ "type": ["string", "null"] }), json!({ "anyOf": [text, { "type": "null" }] })] {
        assert_eq!(input(&optional).get("required"), None);
        assert_eq!(unwrap(&optional, "{}".into()).unwrap(), "null");
    }
    assert!(unwrap(&text, "{}".into()).is_err());
}

#[test]
fn choices_at_the_root_are_offered_side_by_side() {
    let choice = |tag| json!({ "properties": { "tag": { "const": tag }, "id": { "type": "integer" } } });
    let schema = json!({ "type": "object", "allOf": [{ "oneOf": [choice("a"), choice("b")] }] });
    let properties = json!({ "tag": { "anyOf": [{ "const": "a" }, { "const": "b" }] }, "id": { "type": "integer" } });
    assert_eq!(Value::from(arguments(&schema)), json!({ "type": "object", "properties": properties }));
}

#[test]
fn a_tuple_has_items_that_cover_its_places() {
    let (text, flag) = (json!({ "type": "string" }), json!({ "type": "boolean" }));
    let pair = property(json!({ "type": "array", "prefixItems": [text, flag], "maxItems": 2 }));
    assert_eq!(pair["items"], json!({ "anyOf": [text, flag] }));
    assert_eq!(pair["prefixItems"], json!([text, flag]));
}

/// A schema with a value that it takes. `#` is the root, an object with a property `p`.
fn examples() -> impl Strategy<Value = (Value, Value)> {
    let leaves = vec![
        (json!(true), json!([1, "a"])),
        (json!({}), json!(null)),
        (json!({ "type": "integer", "format": "uint8", "minimum": 0 }), json!(7)),
        (json!({ "type": ["string", "null"], "default": null }), json!(null)),
        (json!({ "type": ["array", "boolean"] }), json!([true])),
        (json!({ "type": ["string", "null"], "enum": ["a", null] }), json!("a")),
        (json!({ "not": { "$ref": "#" } }), json!(1.5)),
        (json!({ "anyOf": [{ "$ref": "#" }, { "type": "null" }] }), json!(null)),
        (json!({ "$ref": "#/$defs/tree" }), json!({ "kids": [{ "kids": [{ "kids": [{ "kids": [] }] }] }] })),
    ];
    prop::sample::select(leaves).prop_recursive(4, 24, 2, |inner| {
        (inner.clone(), inner, 0..7).prop_map(|((a, x), (b, y), shape)| match shape {
            0 => (json!({ "type": "array", "items": a }), json!([x, x])),
            1 => (json!({ "type": "array", "prefixItems": [a, b], "items": false }), json!([x, y])),
            2 => (json!({ "type": ["array", "null"], "prefixItems": [a], "items": b }), json!([x, y])),
            3 => (json!({ "type": "object", "additionalProperties": a }), json!({ "key": x })),
            4 => (json!({ "anyOf": [a, b] }), y),
            5 => (json!({ "allOf": [a, a] }), x),
            _ => (
                json!({ "properties": { "a": a, "b": b }, "required": ["a"], "additionalProperties": false }),
                json!({ "a": x }),
            ),
        })
    })
}

fn assert_portable(schema: &Value, side: Side) {
    let keywords = schema.as_object().unwrap_or_else(|| panic!("a bare {schema}"));
    assert!(["type", "anyOf", "allOf", "enum", "const"].iter().any(|key| keywords.contains_key(*key)), "{schema}");
    assert!(side == Side::Output || schema["type"] != "array" || keywords.contains_key("items"), "{schema}");
    for (key, value) in keywords {
        assert!(!key.starts_with('$') && !["format", "not", "oneOf"].contains(&&**key), "{schema}");
        match (&**key, value) {
            ("type", _) => assert!(value.is_string(), "{schema}"),
            ("properties", Value::Object(all)) => all.values().for_each(|inner| assert_portable(inner, side)),
            ("anyOf" | "allOf" | "prefixItems", Value::Array(all)) => {
                all.iter().for_each(|inner| assert_portable(inner, side));
            }
            ("items", _) | ("additionalProperties", Value::Object(_)) => assert_portable(value, side),
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_ported_schema_is_portable_and_takes_what_the_original_took((inner, value) in examples()) {
        let kids = json!({ "type": "array", "items": { "$ref": "#/$defs/tree" } });
        let schema = json!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": { "p": inner },
            "required": ["p"],
            "$defs": { "tree": { "type": "object", "properties": { "kids": kids } } },
        });
        let value = json!({ "p": value });
        prop_assert!(jsonschema::is_valid(&schema, &value));
        for (side, ported) in [(Side::Input, input(&schema)), (Side::Output, output(&schema).unwrap())] {
            let ported = Value::from(ported);
            assert_portable(&ported, side);
            prop_assert!(jsonschema::draft202012::is_valid(&ported, &value), "{}", ported);
            prop_assert!(jsonschema::draft7::is_valid(&ported, &value), "{}", ported);
        }
    }
}
