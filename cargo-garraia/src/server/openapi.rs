//! The API's description, made from its handlers and types.

use axum::Json;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

use super::{invoke, manage};

#[derive(OpenApi)]
#[openapi(
    info(title = "GarraIA plugins", description = "Any route may also answer 401 (no token), 403 (a foreign Host or Origin), 408, 413 or 429, with an ApiError. MCP is served at /mcp."),
    paths(manage::list, manage::details, manage::install, manage::toggle, manage::remove, invoke::invoke, super::health, super::metrics),
    security(("token" = [])),
)]
struct Api;

pub async fn document() -> Json<utoipa::openapi::OpenApi> {
    let mut document = Api::openapi();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    Json(document)
}
