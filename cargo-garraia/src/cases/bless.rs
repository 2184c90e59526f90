//! Writes actual results into the cases, and keeps comments and layout.

use anyhow::{Context, Result, ensure};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use toml_edit::{DocumentMut, Item, Table};

use super::expect::Edit;
use super::json::to_toml;
use super::{Test, Verdict};

/// Gives the number of cases that changed. One with a fault is left as it is, and still fails.
pub fn bless(tests: &[Test], verdicts: &mut [Verdict]) -> Result<usize> {
    let mut changed: Vec<_> = tests
        .iter()
        .zip(verdicts)
        .filter(|(_, verdict)| verdict.faults.is_empty() && !verdict.edits.is_empty())
        .collect();
    for cases in changed.chunk_by_mut(|a, b| a.0.file.path == b.0.file.path) {
        let file = cases[0].0.file.clone();
        let path = file.path.display();
        ensure!(
            Source::read(&file.path, super::MAX_FILE_BYTES)?.text == file.text,
            "{path} changed while its cases ran: bless again"
        );
        let mut document: DocumentMut = file.text.replace("\r\n", "\n").parse()?;
        for (test, verdict) in &*cases {
            for (step, edit) in &verdict.edits {
                let case = &mut document["case"][test.index];
                apply(if test.case.has_step_tables { &mut case["step"][*step] } else { case }, edit)
                    .context("`expect` is not a table")?;
            }
        }
        let text =
            if file.text.contains("\r\n") { document.to_string().replace('\n', "\r\n") } else { document.to_string() };
        files::write_atomic(&file.path.canonicalize()?, text.as_bytes(), Readers::Anyone)
            .with_context(|| format!("cannot write {path}"))?;
        cases.iter_mut().for_each(|(_, verdict)| verdict.stale.clear());
    }
    Ok(changed.len())
}

fn apply(step: &mut Item, edit: &Edit) -> Option<()> {
    let step = step.as_table_like_mut()?;
    if !step.contains_key("expect") {
        let mut dotted = Table::new();
        dotted.set_dotted(true);
        step.insert("expect", Item::Table(dotted));
    }
    let expect = step.get_mut("expect")?.as_table_like_mut()?;
    match (expect.get_mut(edit.key), edit.value.as_ref().map(to_toml)) {
        (Some(old), Some(new)) => replace(old, new),
        (None, Some(new)) => _ = expect.insert(edit.key, Item::Value(new)),
        (_, None) => _ = expect.remove(edit.key),
    }
    Some(())
}

/// A table is changed key by key, so that the comments on the other keys stay.
fn replace(old: &mut Item, mut new: toml_edit::Value) {
    if let (Some(table), Some(entries)) =
        (old.as_table_like_mut(), new.as_inline_table().filter(|entries| !entries.is_empty()))
    {
        let gone: Vec<_> =
            table.iter().map(|(key, _)| key.to_owned()).filter(|key| !entries.contains_key(key)).collect();
        gone.iter().for_each(|key| _ = table.remove(key));
        let reshaped = !gone.is_empty() || table.len() != entries.len();
        for (key, value) in entries {
            match table.get_mut(key) {
                Some(old) => replace(old, value.clone()),
                None => _ = table.insert(key, Item::Value(value.clone())),
            }
        }
        if let Some(inline) =
            old.as_inline_table_mut().filter(|inline| reshaped && !inline.to_string().trim().contains('\n'))
        {
            inline.fmt();
        }
        return;
    }
    if let Some(value) = old.as_value() {
        if value.as_str().is_some() && value.as_str() == new.as_str() {
            return;
        }
        *new.decor_mut() = value.decor().clone();
    }
    *old = Item::Value(new);
}
