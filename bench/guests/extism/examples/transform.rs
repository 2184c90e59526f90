use extism_pdk::{FnResult, Json, plugin_fn};

#[plugin_fn]
pub fn run(Json(input): Json<logic::Orders>) -> FnResult<Json<logic::Accounts>> {
    Ok(Json(logic::by_customer(input)))
}
