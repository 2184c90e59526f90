//! Changing a TOML file that a person wrote. Its comments, layout and line ends stay, and so does a link to it.

use anyhow::{Context, Result};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use toml_edit::DocumentMut;

pub fn parse(file: &Source) -> Result<DocumentMut> {
    file.text.replace("\r\n", "\n").parse().with_context(|| format!("cannot read {}", file.path.display()))
}

/// What `file` becomes with this content.
pub fn changed(file: &Source, document: &DocumentMut) -> Source {
    let text = document.to_string();
    Source { path: file.path.clone(), text: if file.text.contains("\r\n") { text.replace('\n', "\r\n") } else { text } }
}

pub fn write(file: &Source, readers: Readers) -> Result<()> {
    let target = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
    files::write_atomic(&target, file.text.as_bytes(), readers)
        .with_context(|| format!("cannot write {}", file.path.display()))
}
