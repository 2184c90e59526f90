//! MCP over HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, any_service};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::server::{RawArguments, Server};

/// Without sessions, so a client leaves nothing behind. The caller checks `Host`, `Origin` and the body's size.
pub fn route<S: Clone + Send + Sync + 'static>(server: Server, max_body_bytes: usize) -> MethodRouter<S> {
    let mut config = StreamableHttpServerConfig::default();
    config.legacy_session_mode = false;
    config.json_response = true;
    config.sse_keep_alive = Some(Duration::from_secs(15));
    config.allowed_hosts = Vec::new();
    config.max_request_body_bytes = max_body_bytes;
    let sessions = Arc::<NeverSessionManager>::default();
    any_service(StreamableHttpService::new(move || Ok(server.for_new_client()), sessions, config))
        .layer(axum::middleware::map_request(spare_arguments))
}

/// Carries a call's arguments past rmcp, whose trees of them can take eighty times their size.
async fn spare_arguments(request: Request) -> Result<Request, StatusCode> {
    #[derive(Deserialize)]
    struct Call<'a> {
        method: &'a str,
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    struct Params<'a> {
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.map_err(|_| StatusCode::BAD_REQUEST)?;
    let arguments = match serde_json::from_slice(&body) {
        Ok(Call { method: "tools/call", params }) if params.arguments.get().starts_with(['{', 'n']) => {
            body.slice_ref(params.arguments.get().as_bytes())
        }
        _ => return Ok(Request::from_parts(head, body.into())),
    };
    let start = arguments.as_ptr().addr() - body.as_ptr().addr();
    let rest = [&body[..start], b"{}", &body[start + arguments.len()..]].concat();
    // Some clients send `null` for no arguments, which rmcp refuses.
    if arguments != "null" {
        head.extensions.insert(RawArguments(arguments));
    }
    Ok(Request::from_parts(head, rest.into()))
}
