//! Text that people write, and text that people will read.

mod source;

use std::borrow::Cow;

pub use source::{Source, SourceError};

/// Reads UTF-8, with or without a byte order mark, or UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
    if damaged { Err(NotText) } else { Ok(text) }
}

/// The bytes are in no encoding that [`decode`] reads.
#[derive(Debug, thiserror::Error)]
#[error("it is not UTF-8 or UTF-16 text: save it as UTF-8")]
pub struct NotText;

/// Spells out the characters that would drive a terminal. Line breaks and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains("\r\n") {
        return escape(&text.replace("\r\n", "\n"), &['\n', '\t']).into_owned().into();
    }
    escape(text, &['\n', '\t'])
}

/// As [`printable`], on one line, so that the text cannot pose as a line of ours.
pub fn printable_line(text: &str) -> Cow<'_, str> {
    escape(text, &[])
}

fn escape<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_unsafe = |c: char| (c.is_control() || reorders(c)) && !kept.contains(&c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let part = word.len() > 2 && (candidate.contains(&word) || word.contains(&candidate));
        strsim::normalized_damerau_levenshtein(&word, &candidate) + if part { 0.3 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}

/// A number of bytes, as people read it.
pub fn size(bytes: u64) -> String {
    match [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) if bytes.trailing_zeros() >= shift => format!("{} {unit}", bytes >> shift),
        Some((shift, unit)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} B"),
    }
}
