//! `POST /api/plugins/{id}/invoke`

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Shared;
use super::calls::Refusal;
use super::reply::{ApiError, Id, JsonBody};
use crate::plugin::shown::CallReport;
use crate::plugin::{Audience, Invocation, choose_tool};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InvokeRequest<'a> {
    /// Needed where the plugin has several.
    tool: Option<String>,
    /// Any JSON; its text is the plugin's stdin. Left out, it is `{}`.
    #[serde(borrow, default, deserialize_with = "garraia::wire::present")]
    #[schema(value_type = Option<Value>)]
    input: Option<&'a RawValue>,
}

/// Calls a tool in a fresh sandbox. However the call ends, the answer is 200 with its outcome.
#[utoipa::path(post, path = "/api/plugins/{id}/invoke", params(("id" = String, Path, description = "The plugin's name")), request_body = InvokeRequest, responses(
    (status = 200, description = "The call's report", body = CallReport),
    (status = 400, description = "The body or the tool's name is wrong", body = ApiError),
    (status = 404, description = "There is no such plugin", body = ApiError),
    (status = 409, description = "The plugin is disabled, broken, or too large for this server", body = ApiError),
    (status = 429, description = "Too many calls are running", body = ApiError),
))]
pub async fn invoke(State(app): Shared, Id(id): Id, body: JsonBody) -> Result<Response, ApiError> {
    let entry = app.catalog.get(&id).ok_or_else(|| ApiError::unknown_plugin(&id))?;
    let summary = match &entry.summary {
        Ok(summary) if entry.enabled => summary,
        Ok(_) => {
            return Err(ApiError::new(
                StatusCode::CONFLICT,
                format_args!("{id} is disabled: enable it with POST /api/plugins/{id}/toggle"),
            ));
        }
        Err(problem) => return Err(ApiError::new(StatusCode::CONFLICT, format_args!("{id} is broken: {problem}"))),
    };
    let request: InvokeRequest = body.parse()?;
    let tool = choose_tool(&id, &summary.tools, request.tool.as_deref()).map_err(ApiError::bad_request)?;
    let input = request.input.map_or("{}".into(), |input| body.0.slice_ref(input.get().as_bytes()));
    let invocation = Invocation { tool: tool.map(|tool| tool.name.clone()), input, arguments: Vec::new() };

    // Compiling comes first, so that a burst at a new version does not use up the places by waiting.
    let runner = app
        .catalog
        .runner(&entry, Audience::Caller)
        .await
        .map_err(|error| ApiError::new(StatusCode::CONFLICT, error))?;
    let ticket = app.calls.admit(&entry).map_err(|refusal| match refusal {
        Refusal::NeverFits(_) => ApiError::new(StatusCode::CONFLICT, refusal),
        Refusal::ServerBusy | Refusal::PluginBusy => ApiError::new(StatusCode::TOO_MANY_REQUESTS, refusal),
    })?;
    let report = runner.call_async(invocation).await;
    ticket.count(&report);
    // Sized up front: `axum::Json` grows its buffer step by step, which shows in a small call.
    let mut json = Vec::with_capacity(report.stdout.len() + report.stdout.len() / 8 + 512);
    serde_json::to_writer(&mut json, &CallReport::from(&report)).map_err(ApiError::internal)?;
    Ok(([(CONTENT_TYPE, HeaderValue::from_static("application/json"))], json).into_response())
}
