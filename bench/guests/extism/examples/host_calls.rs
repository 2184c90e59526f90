use extism_pdk::{FnResult, Json, config, plugin_fn, var};

#[plugin_fn]
pub fn run(Json(input): Json<logic::Repeat>) -> FnResult<Json<usize>> {
    let mut total = 0;
    for round in 0..input.times {
        total += match &*input.function {
            "get_config" => config::get("colour")?.map_or(0, |colour| colour.len()),
            _ => var::set("round", round).map(|()| 1)?,
        };
    }
    Ok(Json(total))
}
