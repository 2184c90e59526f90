//! Comparing JSON, and showing how it differs.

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
pub fn narrowed(expected: &Value, actual: &Value) -> Value {
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            expected.iter().filter_map(|(key, part)| Some((key, narrowed(part, actual.get(key)?)))).collect()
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
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        format!("{sorted:#}\n")
    });
    text_diff(&expected, &actual)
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
