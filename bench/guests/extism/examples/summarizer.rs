use extism_pdk::{FnResult, Json, plugin_fn};

#[plugin_fn]
pub fn run(Json(input): Json<logic::Text>) -> FnResult<Json<logic::Summary>> {
    Ok(Json(logic::summarize(input)))
}
