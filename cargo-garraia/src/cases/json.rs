//! JSON written as TOML. What TOML cannot spell is written `{ "$json" = "null" }`.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub const ESCAPE: &str = "$json";

#[derive(Clone, Debug, PartialEq)]
pub struct Json(pub Value);

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        from_toml(toml::Value::deserialize(value)?).map(Self).map_err(serde::de::Error::custom)
    }
}

fn from_toml(value: toml::Value) -> Result<Value, String> {
    match value {
        toml::Value::Table(table) if table.contains_key(ESCAPE) => match table[ESCAPE]
            .as_str()
            .filter(|_| table.len() == 1)
        {
            Some(json) => serde_json::from_str(json).map_err(|error| format!("`{ESCAPE}` does not hold JSON: {error}")),
            None => Err(format!(r#"`{ESCAPE}` stands alone and holds text, as in {{ "{ESCAPE}" = "null" }}"#)),
        },
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| Ok((key, from_toml(value)?))).collect(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Float(number) if !number.is_finite() => Err(format!("JSON has no {number}")),
        scalar => Ok(garraia_host::manifest::toml_to_json(scalar)),
    }
}

/// What a piece of a case file means, if it is valid.
pub fn of_item(item: &toml_edit::Item) -> Option<Value> {
    let value = item.clone().into_value().ok()?;
    Json::deserialize(serde::de::IntoDeserializer::into_deserializer(value)).ok().map(|json| json.0)
}

pub fn to_toml(value: &Value) -> toml_edit::Value {
    let escaped = || toml_edit::Value::from_iter([(ESCAPE, value.to_string())]);
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => text.into(),
        Value::Number(number) => number
            .as_i64()
            .map(Into::into)
            .or_else(|| number.as_f64().filter(|_| number.is_f64()).map(Into::into))
            .unwrap_or_else(escaped),
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(entries) if !entries.contains_key(ESCAPE) => {
            entries.iter().map(|(key, value)| (key, to_toml(value))).collect()
        }
        Value::Object(_) | Value::Null => escaped(),
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    pub fn seeded() -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
    }

    pub fn any_json() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            r"(?s)(.|\r|\n){0,8}".prop_map(Value::from)
        ];
        scalar.prop_recursive(3, 20, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((r"\$json|a|b|(?s).{0,4}", inner), 0..4).prop_map(Value::from_iter)
            ]
        })
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn whatever_is_blessed_reads_back_the_same(value in any_json()) {
            let saved = format!("key = {}", to_toml(&value));
            // An editor's line ends would change it.
            prop_assert!(!saved.contains('\r'));
            let mut read: std::collections::BTreeMap<String, Json> = toml::from_str(&saved).unwrap();
            prop_assert_eq!(read.remove("key"), Some(Json(value)));
        }
    }
}
