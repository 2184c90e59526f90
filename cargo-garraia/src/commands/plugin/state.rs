use std::collections::BTreeMap;

use anyhow::{Result, bail};
use garraia_host::text;
use serde_json::value::RawValue;

use super::{Choice, examples};
use crate::store::Kind;
use crate::ui;

/// List, export or clear an installed plugin's state
#[derive(clap::Args)]
#[command(after_help = examples(&["plugin state list notes", "plugin state export notes > notes.json"]))]
pub struct State {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each key with its size
    #[command(after_help = examples(&["plugin state list notes"]))]
    List { name: String },
    /// Print all of it as one JSON object
    #[command(after_help = examples(&["plugin state export notes > notes.json"]))]
    Export { name: String },
    /// Delete all of it
    #[command(after_help = examples(&["plugin state clear notes"]))]
    Clear { name: String },
}

impl State {
    pub(super) fn run(self, choice: Choice) -> Result<()> {
        let (Action::List { name } | Action::Export { name } | Action::Clear { name }) = &self.action;
        let store = choice.store()?;
        // A removed plugin's state can still be had.
        let path = name
            .parse::<garraia_host::manifest::Name>()
            .ok()
            .map(|name| store.state_path(&name))
            .filter(|path| path.exists());
        let state = match path {
            Some(path) => garraia_host::State::at(path),
            None => match choice.store_of(name)?.get(name)? {
                plugin if plugin.store.kind == Kind::Gaia => {
                    bail!("{name} is a process plugin, which keeps its own files: see {}", plugin.folder().display())
                }
                _ => garraia_host::State::in_memory(),
            },
        };
        let entries = state.entries(name)?;
        match self.action {
            Action::List { .. } => {
                ui::table(["KEY", "SIZE"], entries.into_iter().map(|(key, json)| [key, text::size(json.len() as u64)]))
            }
            Action::Export { .. } => ui::json(
                &entries
                    .into_iter()
                    .map(|(key, json)| Ok((key, RawValue::from_string(json)?)))
                    .collect::<Result<BTreeMap<_, _>>>()?,
            ),
            Action::Clear { ref name } => Ok(state
                .clear(name)
                .map(|()| ui::status("Cleared", format_args!("{} of {name}", ui::count(entries.len(), "key"))))?),
        }
    }
}
