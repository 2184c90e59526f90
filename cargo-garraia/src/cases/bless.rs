//! Writes actual results into the cases, and keeps comments and layout.

use anyhow::{Context, Result, ensure};
use garraia_host::files::Readers;
use garraia_host::text::Source;
use serde_json::Value;
use toml_edit::{Item, Table, TableLike};

use super::compare::same;
use super::expect::Edit;
use super::json::{ESCAPE, of_item, to_toml};
use super::{Test, Verdict};
use crate::toml_file;

/// Gives the number of cases that changed. One with a fault is left as it is, and still fails.
pub fn bless(tests: &[Test], verdicts: &mut [Verdict]) -> Result<usize> {
    let mut changed: Vec<_> = tests
        .iter()
        .zip(verdicts)
        .filter(|(_, verdict)| verdict.faults.is_empty() && !verdict.edits.is_empty())
        .collect();
    // Every file is checked before any is written.
    let files = changed.chunk_by(|a, b| a.0.file.path == b.0.file.path).map(blessed).collect::<Result<Vec<_>>>()?;
    files.iter().try_for_each(|file| toml_file::write(file, Readers::Anyone))?;
    changed.iter_mut().for_each(|(_, verdict)| verdict.stale.clear());
    Ok(changed.len())
}

/// The file of these cases, with their edits.
fn blessed(cases: &[(&Test, &mut Verdict)]) -> Result<Source> {
    let file = &cases[0].0.file;
    let path = file.path.display();
    ensure!(
        Source::read(&file.path, super::MAX_FILE_BYTES)?.text == file.text,
        "{path} changed while its cases ran: bless again"
    );
    let mut document = toml_file::parse(file)?;
    for (test, verdict) in cases {
        for (step, edit) in &verdict.edits {
            let case = &mut document["case"][test.index];
            apply(if test.case.has_step_tables { &mut case["step"][*step] } else { case }, edit)
                .context("`expect` is not a table")?;
        }
    }
    let blessed = toml_file::changed(file, &document);
    super::ensure_readable(&blessed.text, "expect a part of the result, or split the file")
        .with_context(|| format!("cannot write {path}"))?;
    super::format::parse(&blessed)
        .with_context(|| format!("{path} could not be read again, so write this expectation yourself"))?;
    Ok(blessed)
}

fn apply(step: &mut Item, edit: &Edit) -> Option<()> {
    let step = step.as_table_like_mut()?;
    if !step.contains_key("expect") {
        let mut dotted = Table::new();
        dotted.set_dotted(true);
        step.insert("expect", Item::Table(dotted));
    }
    let expect = step.get_mut("expect")?.as_table_like_mut()?;
    match &edit.value {
        Some(value) => put(expect, edit.key, value),
        None => _ = expect.remove(edit.key),
    }
    Some(())
}

/// Changes the least that it can, so that every other value keeps its spelling and its comments.
fn replace(old: &mut Item, new: &Value) {
    if of_item(old).is_some_and(|old| same(&old, new)) {
        return;
    }
    let mut spelled = to_toml(new);
    let is_plain_table = |table: &toml_edit::InlineTable| !table.is_empty() && !table.contains_key(ESCAPE);
    let is_escaped = old.get(ESCAPE).is_some();
    let fits = new.as_array().is_some_and(|items| fits(old, items));
    match (new, old.as_table_like_mut()) {
        (Value::Object(entries), Some(table))
            if !is_escaped && spelled.as_inline_table().is_some_and(is_plain_table) =>
        {
            let gone: Vec<_> =
                table.iter().map(|(key, _)| key.to_owned()).filter(|key| !entries.contains_key(key)).collect();
            gone.iter().for_each(|key| _ = table.remove(key));
            let reshaped = !gone.is_empty() || table.len() != entries.len();
            for (key, value) in entries {
                put(table, key, value);
            }
            if let Some(inline) =
                old.as_inline_table_mut().filter(|inline| reshaped && !inline.to_string().trim().contains('\n'))
            {
                inline.fmt();
            }
        }
        (Value::Array(items), None) if fits => {
            for (index, item) in items.iter().enumerate() {
                replace(&mut old[index], item);
            }
        }
        _ => {
            if let Some(value) = old.as_value() {
                *spelled.decor_mut() = value.decor().clone();
            }
            *old = Item::Value(spelled);
        }
    }
}

/// Whether a list can take these items one by one. `[[tables]]` can hold only tables with keys.
fn fits(list: &Item, items: &[Value]) -> bool {
    let has_keys = |item: &Value| item.as_object().is_some_and(|keys| !keys.is_empty() && !keys.contains_key(ESCAPE));
    match list {
        Item::ArrayOfTables(tables) => {
            tables.len() == items.len()
                && items.iter().all(has_keys)
                && !tables.iter().any(|table| table.contains_key(ESCAPE))
        }
        _ => list.as_array().is_some_and(|array| array.len() == items.len()),
    }
}

fn put(table: &mut dyn TableLike, key: &str, value: &Value) {
    match table.get_mut(key) {
        Some(old) => replace(old, value),
        None => _ = table.insert(key, Item::Value(to_toml(value))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use toml_edit::DocumentMut;

    use super::*;
    use crate::cases::json::tests::{any_json, seeded};

    const LAYOUTS: [&str; 6] = [
        "",
        "expect.output.a.b = 1\nexpect.output.b = [1, { a = 2 }]",
        "expect = { output.a = [], output.b.a = 1 }",
        "[expect.output]\na = 1\n[expect.output.b]\na = 2",
        "[[expect.output]]\na = 1\n[[expect.output]]\nb = 1",
        "expect.output = { \"$json\" = \"null\" }",
    ];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_layout_takes_any_values_in_turn(values in prop::collection::vec(any_json(), 3)) {
            for layout in LAYOUTS {
                let mut text = format!("name = 'kept' # too\n{layout}\n");
                for value in &values {
                    let mut document: DocumentMut = text.parse().unwrap();
                    apply(document.as_item_mut(), &Edit { key: "output", value: Some(value.clone()) }).unwrap();
                    text = document.to_string();
                    let read = of_item(&text.parse::<DocumentMut>().unwrap()["expect"]["output"]).unwrap();
                    prop_assert!(same(&read, value) && text.contains("name = 'kept' # too\n"), "{text}");
                }
            }
        }
    }
}
