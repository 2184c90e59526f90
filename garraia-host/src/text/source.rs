//! A file that a person wrote, and errors that show the line at fault.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::de::DeTable;

use super::{decode, nearest};

/// A file's path and text.
#[derive(Clone, Debug)]
pub struct Source {
    /// Where it came from, for messages.
    pub path: PathBuf,
    /// Decoded, with its line ends as they were.
    pub text: String,
}

/// A fault in a [`Source`], ready to print.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SourceError(String);

impl SourceError {
    /// The message and the place alone, for a file whose text may hold a secret.
    pub fn without_quotes(&self) -> String {
        let mut lines = self.0.lines();
        // Serde quotes the value that it could not use.
        let message = lines.next().unwrap_or_default();
        let message = message
            .rsplit_once(", expected ")
            .filter(|_| message.starts_with("invalid "))
            .map_or(message.into(), |(_, kind)| format!("expected {kind}"));
        lines.find(|line| line.contains("-->")).map_or(message.clone(), |place| format!("{message}\n{place}"))
    }

    fn whole_file(path: &Path, problem: impl fmt::Display) -> Self {
        Self(format!("cannot read {}: {problem}", path.display()))
    }
}

impl Source {
    /// Reads a file of at most `limit` bytes.
    pub fn read(path: &Path, limit: u64) -> Result<Self, SourceError> {
        let bytes = crate::files::read_limited(path, limit).map_err(|error| SourceError::whole_file(path, error))?;
        Self::from_bytes(path, &bytes)
    }

    /// Decodes what was read from `path`.
    pub fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self, SourceError> {
        let text = decode(bytes).map_err(|error| SourceError::whole_file(path, error))?;
        Ok(Self { path: path.into(), text: text.into_owned() })
    }

    /// Parses the text as TOML. An unknown key gets the nearest known one suggested.
    pub fn parse_toml<T: DeserializeOwned>(&self) -> Result<T, SourceError> {
        // Or a multi-line string would depend on the editor that saved it.
        let unix = Self { path: self.path.clone(), text: self.text.replace("\r\n", "\n") };
        toml::from_str(&unix.text)
            .map_err(|error| unix.error(error.span().unwrap_or_default(), suggest(error.message())))
    }

    /// Parses the text as JSON, with the same suggestions.
    pub fn parse_json<T: DeserializeOwned>(&self) -> Result<T, SourceError> {
        serde_json::from_str(&self.text).map_err(|error| {
            let line: usize = self.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
            let at = line + error.column().saturating_sub(1);
            let message = error.to_string();
            self.error(at..at, suggest(message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause)))
        })
    }

    /// An error at a TOML key, or at the nearest table above it that is written.
    pub fn error_at_key(&self, keys: &[&str], message: impl fmt::Display) -> SourceError {
        let document = DeTable::parse(&self.text).ok();
        let (mut table, mut span) = (document.as_ref().map(|document| document.get_ref()), 0..0);
        for key in keys {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(*key)) else { break };
            (table, span) = (value.get_ref().as_table(), key.span());
        }
        self.error(span, message)
    }

    /// An error at a range of bytes.
    pub fn error(&self, span: Range<usize>, message: impl fmt::Display) -> SourceError {
        let span = self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end);
        let path = self.path.to_string_lossy();
        let snippet = Snippet::source(&self.text).path(&*path).annotation(AnnotationKind::Primary.span(span));
        let title = Level::ERROR.no_name().primary_title(message.to_string());
        SourceError(Renderer::plain().render(&[Group::with_title(title).element(snippet)]))
    }
}

/// Serde lists the known names in its message, which saves keeping a second list.
fn suggest(message: &str) -> String {
    let Some((unknown, known)) = message.split_once("`, expected ").filter(|_| message.starts_with("unknown ")) else {
        return message.replacen("missing field", "missing key", 1);
    };
    let (kind, word) = unknown.split_once('`').unwrap_or_default();
    let kind = if kind.contains("field") { "key" } else { "value" };
    match nearest(word, known.split('`').skip(1).step_by(2)) {
        Some(nearest) => format!("unknown {kind} `{word}`: did you mean `{nearest}`?"),
        None => format!("unknown {kind} `{word}`: here, use {known}"),
    }
}
