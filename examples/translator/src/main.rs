use garraia::{Context, Result, bail, config, http, log, state};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The text to translate.
    text: String,
    /// The language to translate into, such as `de` or `pt-br`.
    target_lang: String,
    /// The text's language; detected if left out.
    source_lang: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    text: String,
    source_lang: String,
    /// Whether it was answered without a request.
    cached: bool,
}

#[derive(Serialize)]
struct Request {
    text: [String; 1],
    target_lang: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source_lang: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    translations: Vec<Translation>,
}

#[derive(Deserialize, Serialize)]
struct Translation {
    text: String,
    detected_source_language: String,
}

#[derive(Deserialize, Serialize)]
struct Cached {
    digest: String,
    translation: Translation,
}

/// Translates a text into another language.
#[garraia::plugin]
fn translate(input: Input) -> Result<Output> {
    if input.text.trim().is_empty() {
        bail!("`text` is empty");
    }
    let url = format!("{}/v2/translate", config::require::<String>("api_url")?.trim_end_matches('/'));
    let request = Request {
        text: [input.text],
        target_lang: input.target_lang.to_uppercase(),
        source_lang: input.source_lang.map(|code| code.to_uppercase()),
    };
    let digest = Sha256::digest(serde_json::to_vec(&(&url, &request))?);
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    // One of 4,096 slots, each holding its latest translation, so the cache needs no eviction.
    let slot = format!("cache/{}", &digest[..3]);

    if let Some(hit) = state::get::<Cached>(&slot)?.filter(|entry| entry.digest == digest) {
        let Translation { text, detected_source_language } = hit.translation;
        return Ok(Output { text, source_lang: detected_source_language, cached: true });
    }
    let entry = Cached { digest, translation: fetch(&url, &request)? };
    if let Err(error) = state::set(&slot, &entry) {
        log::warn!("the translation was not cached: {error}");
    }
    Ok(Output { text: entry.translation.text, source_lang: entry.translation.detected_source_language, cached: false })
}

fn fetch(url: &str, request: &Request) -> Result<Translation> {
    let response = http::post(url).json(request)?.send()?;
    match response.status {
        401 | 403 => bail!("the key was refused: check DEEPL_API_KEY, and that `api_url` is the one for its plan"),
        429 => bail!("too many requests: try again shortly"),
        456 => bail!("the plan's quota is used up"),
        _ => response.error_for_status()?.json::<Reply>()?.translations.pop().context("the reply has no translation"),
    }
}
