//! Errors in the API's one shape, and the extractors that give them.

use std::fmt::Display;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

#[derive(Serialize, utoipa::ToSchema)]
pub struct ApiError {
    #[serde(skip)]
    code: StatusCode,
    /// Always `error`.
    status: &'static str,
    message: String,
    /// What a refused install asks for. Send it back as `grant` to allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions: Option<Vec<String>>,
}

impl ApiError {
    pub fn new(code: StatusCode, message: impl Display) -> Self {
        Self { code, status: "error", message: format!("{message:#}"), permissions: None }
    }

    pub fn internal(error: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }

    pub fn bad_request(error: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub fn unknown_plugin(id: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format_args!("there is no plugin `{id}`: GET /api/plugins lists them"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.code, Json(&self)).into_response();
        let extra = match self.code {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "1")),
            StatusCode::PAYLOAD_TOO_LARGE | StatusCode::REQUEST_TIMEOUT => Some((header::CONNECTION, "close")),
            _ => None,
        };
        response.headers_mut().extend(extra.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// The plugin's name in the path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Path::from_request_parts(parts, state).await.map(|Path(id)| Self(id)).map_err(ApiError::bad_request)
    }
}

/// A body as UTF-8, whatever its `Content-Type` says: `curl -d` calls JSON a form.
pub struct JsonBody(pub Bytes);

impl<S: Sync> FromRequest<S> for JsonBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        // Its size was checked on the way in.
        let bytes = axum::body::to_bytes(request.into_body(), usize::MAX).await.map_err(ApiError::bad_request)?;
        match garraia_host::text::decode(&bytes)
            .map_err(|error| ApiError::bad_request(format_args!("the body cannot be read: {error}")))?
        {
            std::borrow::Cow::Borrowed(text) => Ok(Self(bytes.slice_ref(text.as_bytes()))),
            std::borrow::Cow::Owned(text) => Ok(Self(text.into())),
        }
    }
}

impl JsonBody {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        let invalid = |problem: &dyn Display| {
            ApiError::bad_request(format_args!("the body is not the JSON that this route takes: {problem}"))
        };
        // Serde would read an array as the fields in order.
        if !self.0.trim_ascii_start().starts_with(b"{") {
            return Err(invalid(&"it must be an object"));
        }
        serde_json::from_slice(&self.0).map_err(|error| invalid(&error))
    }
}
