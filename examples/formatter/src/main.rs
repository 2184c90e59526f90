mod rust;

use garraia::{Context, Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The source text.
    code: String,
    language: Language,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Language {
    Json,
    Toml,
    Rust,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    formatted: String,
    /// False if the code was formatted already.
    changed: bool,
}

/// Formats JSON, TOML or Rust. It refuses code that it cannot format without losing something.
#[garraia::plugin]
fn format(input: Input) -> Result<Output> {
    let code = input.code.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let formatted = match input.language {
        Language::Json => json(&code),
        Language::Toml => toml(&code),
        Language::Rust => rust::format(&code),
    }?;
    let formatted = if input.code.contains("\r\n") { formatted.replace('\n', "\r\n") } else { formatted };
    Ok(Output { changed: formatted != input.code, formatted })
}

/// Only the space between tokens changes, so no number passes through a float.
fn json(code: &str) -> Result<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(code).context("this is not JSON")?;
    Ok(jsonformat::format(code, jsonformat::Indentation::TwoSpace))
}

fn toml(code: &str) -> Result<String> {
    let parsed = oxc_toml::parse(code);
    if let Some(error) = parsed.errors.first() {
        bail!("this is not TOML: {} at line {}", error.message, line_at(code, error.range.start as usize));
    }
    let formatted = oxc_toml::format(&parsed, oxc_toml::Options::default());
    let is_content = |(_, character): &(usize, char)| !character.is_whitespace() && *character != ',';
    let mut kept = formatted.char_indices().filter(is_content).map(|(_, character)| character);
    if let Some((at, _)) = code.char_indices().filter(is_content).find(|(_, character)| kept.next() != Some(*character))
    {
        bail!(
            "formatting would lose or move something at line {}: put any comment there above its key",
            line_at(code, at)
        );
    }
    Ok(formatted)
}

fn line_at(code: &str, offset: usize) -> usize {
    1 + code.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
