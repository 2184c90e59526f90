#[garraia::plugin]
mod notes {
    use garraia::{Context, Result, bail, config, log, message, state};
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};

    /// All under one key, so that the limit and the next id change together with the notes.
    const KEY: &str = "notebook";

    #[derive(Default, Deserialize, Serialize)]
    struct Notebook {
        last_id: u64,
        notes: Vec<Note>,
    }

    #[derive(Deserialize, Serialize, JsonSchema)]
    struct Note {
        id: u64,
        text: String,
        tags: Vec<String>,
    }

    #[derive(Deserialize, JsonSchema)]
    struct Draft {
        text: String,
        /// Words to find the note by.
        #[serde(default)]
        tags: Vec<String>,
    }

    #[derive(Deserialize, JsonSchema)]
    struct Query {
        /// Only notes with this in their text, in any letter case.
        search: Option<String>,
        /// Only notes with this tag.
        tag: Option<String>,
    }

    #[derive(Deserialize, JsonSchema)]
    struct Choice {
        /// The note's id, from `add` or `list`.
        id: u64,
    }

    #[derive(Serialize, JsonSchema)]
    struct Found {
        notes: Vec<Note>,
    }

    #[derive(Serialize, JsonSchema)]
    struct Remaining {
        remaining: usize,
    }

    #[derive(Serialize, JsonSchema)]
    struct Posted {
        channel: String,
    }

    impl Notebook {
        fn read() -> Result<Self> {
            Ok(state::get(KEY)?.unwrap_or_default())
        }

        /// Loses nothing when calls run at once: `edit` runs again if another wrote first.
        fn change(edit: impl Fn(&mut Self) -> Result<()>) -> Result<Self> {
            state::try_update(KEY, |old: Option<Self>| {
                let mut notebook = old.unwrap_or_default();
                edit(&mut notebook).map(|()| notebook)
            })
        }

        fn take(&mut self, id: u64) -> Result<Note> {
            let position = self.notes.iter().position(|note| note.id == id);
            Ok(self.notes.remove(position.context(format!("there is no note {id}: `list` gives the ids"))?))
        }
    }

    /// Stores a note.
    #[garraia::tool]
    fn add(draft: Draft) -> Result<Note> {
        if draft.text.trim().is_empty() {
            bail!("`text` is empty");
        }
        let most: usize = config::require("max_notes")?;
        let mut notebook = Notebook::change(|notebook| {
            if notebook.notes.len() >= most {
                bail!("the notebook is full at {most}: remove a note, or raise the setting `max_notes`");
            }
            notebook.last_id += 1;
            notebook.notes.push(Note { id: notebook.last_id, text: draft.text.clone(), tags: draft.tags.clone() });
            Ok(())
        })?;
        log::debug!(id = notebook.last_id; "added a note");
        notebook.take(notebook.last_id)
    }

    /// Gives the notes, oldest first.
    #[garraia::tool]
    fn list(query: Query) -> Result<Found> {
        let (mut notes, search) = (Notebook::read()?.notes, query.search.unwrap_or_default().to_lowercase());
        notes.retain(|note| note.text.to_lowercase().contains(&search));
        notes.retain(|note| query.tag.as_ref().is_none_or(|tag| note.tags.contains(tag)));
        Ok(Found { notes })
    }

    /// Deletes a note.
    #[garraia::tool]
    fn remove(choice: Choice) -> Result<Remaining> {
        let notebook = Notebook::change(|notebook| notebook.take(choice.id).map(drop))?;
        Ok(Remaining { remaining: notebook.notes.len() })
    }

    /// Posts a note to the configured channel.
    #[garraia::tool]
    fn share(choice: Choice) -> Result<Posted> {
        let channel: String = config::require("channel")?;
        message::send(&channel, &Notebook::read()?.take(choice.id)?.text)?;
        Ok(Posted { channel })
    }
}
