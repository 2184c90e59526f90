//! Makes a failing input as small as it can be.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub fn shrink(mut input: Value, patience: Duration, still_fails: impl Fn(&Value) -> bool) -> Value {
    let started = Instant::now();
    while let Some(smaller) =
        smaller(&input).into_iter().take_while(|_| started.elapsed() < patience).find(&still_fails)
    {
        input = smaller;
    }
    input
}

/// Each is strictly smaller, so shrinking ends.
fn smaller(value: &Value) -> Vec<Value> {
    match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::Bool(true) => vec![json!(false)],
        Value::Number(number) => match number.as_i128() {
            Some(whole) => [0, whole / 2, whole - whole / 8, whole - whole.signum()]
                .into_iter()
                .filter(|smaller| *smaller != whole && (whole.abs() < 1000 || smaller.abs_diff(whole) > 1))
                .filter_map(serde_json::Number::from_i128)
                .map(Value::Number)
                .collect(),
            None => vec![json!(0), json!(1)],
        },
        Value::String(text) => {
            shorter(&text.chars().collect::<Vec<_>>()).map(|characters| String::from_iter(characters).into()).collect()
        }
        Value::Array(items) => {
            let changed = items
                .iter()
                .enumerate()
                .flat_map(|(index, item)| smaller(item).into_iter().map(move |item| with(value, index, item)));
            shorter(items).map(Value::from).chain(changed).collect()
        }
        Value::Object(entries) => {
            let without =
                entries.keys().map(|key| entries.clone().into_iter().filter(|(other, _)| other != key).collect());
            without
                .chain(
                    entries
                        .iter()
                        .flat_map(|(key, entry)| smaller(entry).into_iter().map(move |entry| with(value, key, entry))),
                )
                .collect()
        }
    }
}

/// Without a half, then a quarter, and so on down to one item.
fn shorter<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let sizes = std::iter::successors(Some(items.len()), |size| Some(size / 2)).take_while(|size| *size > 0);
    sizes.flat_map(move |size| {
        (0..items.len())
            .step_by(size)
            .take(32)
            .map(move |at| [&items[..at], &items[items.len().min(at + size)..]].concat())
    })
}

fn with(whole: &Value, index: impl serde_json::value::Index, part: Value) -> Value {
    let mut whole = whole.clone();
    whole[index] = part;
    whole
}
