use std::sync::LazyLock;

use extism_pdk::{FnResult, Json, plugin_fn};

static PATTERNS: LazyLock<logic::Patterns> = LazyLock::new(logic::Patterns::compile);

#[plugin_fn]
pub fn run(Json(input): Json<logic::Text>) -> FnResult<Json<logic::Redacted>> {
    Ok(Json(PATTERNS.redact(input.text)))
}
