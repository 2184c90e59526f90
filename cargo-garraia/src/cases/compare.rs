//! Comparing JSON, and showing how it differs.

use std::collections::BTreeMap;

use serde_json::Value;

/// Exactly, except that `1` and `1.0` are the same number, as in JSON.
pub fn same(expected: &Value, actual: &Value) -> bool {
    includes(expected, actual) && includes(actual, expected)
}

/// A table may have more keys than expected, at any depth. A list has exactly the expected items.
pub fn includes(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            expected.iter().all(|(key, part)| actual.get(key).is_some_and(|whole| includes(part, whole)))
        }
        (Value::Array(expected), Value::Array(actual)) => {
            expected.len() == actual.len() && expected.iter().zip(actual).all(|(part, whole)| includes(part, whole))
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() => {
            a.as_f64() == b.as_f64() && a.as_f64().is_some_and(|number| number.abs() < 2f64.powi(53))
        }
        _ => expected == actual,
    }
}

/// `actual` with only the keys that `expected` names, so that a diff shows what was compared.
/// A table that lacks one of them stays whole, since the key may be mistyped or renamed.
pub fn narrowed(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            let parts = expected.iter().map(|(key, part)| Some((key, narrowed(part, actual.get(key)?))));
            parts.collect::<Option<_>>().unwrap_or_else(|| actual.clone().into())
        }
        (Value::Array(expected), Value::Array(actual)) => actual
            .iter()
            .enumerate()
            .map(|(index, whole)| expected.get(index).map_or_else(|| whole.clone(), |part| narrowed(part, whole)))
            .collect(),
        _ => actual.clone(),
    }
}

pub fn json_diff(expected: &Value, actual: &Value) -> String {
    let [expected, actual] = [expected, actual].map(|value| {
        // A line of a string gets a line of the diff. Splitting at `\\` first leaves a real backslash alone.
        let text = format!("{:#}\n", canonical(value));
        text.split(r"\\").map(|part| part.replace(r"\n", "\\n\n")).collect::<Vec<_>>().join(r"\\")
    });
    text_diff(&expected, &actual)
}

/// Without the differences that do not count: the order of keys, and `1.0` for `1`.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Object(entries) => {
            let sorted: BTreeMap<_, _> = entries.iter().map(|(key, value)| (key, canonical(value))).collect();
            sorted.into_iter().collect()
        }
        Value::Array(items) => items.iter().map(canonical).collect(),
        _ => value
            .as_f64()
            .map(|number| Value::from(number as i64))
            .filter(|whole| same(whole, value))
            .unwrap_or_else(|| value.clone()),
    }
}

pub fn text_diff(expected: &str, actual: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(expected, actual);
    let text = diff.unified_diff().context_radius(3).header("expected", "actual").to_string();
    let mut lines: Vec<_> =
        text.lines().filter(|line| !line.starts_with("@@")).map(|line| format!("{line:.2000}")).collect();
    if lines.len() > 200 {
        lines.splice(200.., [format!("… and {} more lines", lines.len() - 200)]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::cases::json::tests::{any_json, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_diff_is_empty_only_for_the_same_value(a in any_json(), b in any_json()) {
            prop_assert!(same(&a, &a) && same(&a, &canonical(&a)));
            prop_assert_eq!(json_diff(&a, &b).is_empty(), same(&a, &b));
        }

        #[test]
        fn a_narrowed_value_is_a_part_and_changes_only_if_it_differed(part in any_json(), whole in any_json()) {
            let compared = narrowed(&part, &whole);
            prop_assert!(includes(&compared, &whole));
            prop_assert_eq!(same(&compared, &part), includes(&part, &whole));
        }
    }
}
