use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::Choice;
use crate::plugin::catalog::Entry;
use crate::store::{Kind, Store};
use crate::ui;

/// List the installed plugins
#[derive(clap::Args)]
#[command(after_help = super::examples(&["plugin list", "plugin list --gaia --json"]))]
pub struct List {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl List {
    pub(super) fn run(self, choice: Choice) -> Result<()> {
        let store = choice.store()?;
        let entries: Vec<_> = store.list()?.into_par_iter().map(Entry::of_installed).collect();
        if self.json {
            return ui::json(&entries.iter().map(to_json).collect::<Value>());
        }
        if entries.is_empty() {
            let has_some = |other: &Store| other.list().is_ok_and(|plugins| !plugins.is_empty());
            ui::note(match store.home.stores().into_iter().find(has_some) {
                Some(other) => {
                    format!("only the other home has plugins: see `cargo garraia plugin list{}`", other.flag())
                }
                None => format!(
                    "no plugins are installed: add one with `cargo garraia plugin install SOURCE{}`",
                    store.flag()
                ),
            });
            return Ok(());
        }
        let row = |entry: &Entry| match &entry.summary {
            Ok(summary) => {
                let last =
                    if store.kind == Kind::Gaia { ui::list(&summary.subagents) } else { summary.description.clone() };
                [
                    entry.name.clone(),
                    summary.version.clone(),
                    status(entry).into(),
                    ui::list(summary.tools_provided(&entry.name)),
                    last,
                ]
            }
            Err(_) => [entry.name.clone(), "?".into(), status(entry).into(), String::new(), String::new()],
        };
        ui::table(
            ["NAME", "VERSION", "STATUS", "TOOLS", if store.kind == Kind::Gaia { "SUBAGENTS" } else { "DESCRIPTION" }],
            entries.iter().map(row),
        )?;
        for entry in &entries {
            entry
                .summary
                .as_ref()
                .err()
                .inspect(|problem| ui::warning(format_args!("{} is broken: {problem}", entry.name)));
        }
        Ok(())
    }
}

fn status(entry: &Entry) -> &'static str {
    match (&entry.summary, entry.enabled) {
        (Err(_), _) => "broken",
        (_, true) => "enabled",
        (_, false) => "disabled",
    }
}

fn to_json(entry: &Entry) -> Value {
    let summary = entry.summary.as_ref().ok();
    json!({
        "name": entry.name,
        "version": summary.map(|summary| &summary.version),
        "description": summary.map(|summary| &summary.description),
        "status": status(entry),
        "enabled": entry.enabled,
        "tools": summary.map(|summary| summary.tools_provided(&entry.name)).unwrap_or_default(),
        "subagents": summary.map_or(&[][..], |summary| &summary.subagents),
        "permissions": summary.map_or(&[][..], |summary| &summary.grants),
        "error": entry.summary.as_ref().err(),
    })
}
