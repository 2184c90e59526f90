//! HTTP and HTTPS, to the hosts under `network` in `plugin.toml`.
//!
//! Any status is a normal [`Response`]. The host follows redirects, decompresses replies and adds
//! the secrets that the manifest declares.
//!
//! ```
//! # use garraia::http::Response;
//! # let _host = garraia::testing::MockHost::new()
//! #     .http("GET", "https://api.example.com/cities?q=S%C3%A3o+Paulo", Response::new(200, "[3448439]"));
//! let ids: Vec<u64> = garraia::http::get("https://api.example.com/cities")
//!     .query("q", "São Paulo")
//!     .send()?
//!     .error_for_status()?
//!     .json()?;
//! # assert_eq!(ids, [3448439]);
//! # Ok::<(), garraia::Error>(())
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::host;
use crate::wire::{ErrorKind, HostError, HttpRequest, HttpResponse, join_bytes, split_bytes};

/// Starts a GET request.
pub fn get(url: impl Into<String>) -> Request {
    request("GET", url)
}

/// Starts a POST request.
pub fn post(url: impl Into<String>) -> Request {
    request("POST", url)
}

/// Starts a request with any method.
pub fn request(method: &str, url: impl Into<String>) -> Request {
    Request {
        method: method.to_ascii_uppercase(),
        url: url.into(),
        headers: BTreeMap::new(),
        body: Vec::new(),
        timeout: None,
    }
}

/// A request, ready to [`send`](Self::send).
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "nothing happens until `send` is called"]
#[non_exhaustive]
pub struct Request {
    /// In upper case.
    pub method: String,
    /// With its query.
    pub url: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    /// Empty if there is none.
    pub body: Vec<u8>,
    /// 30 seconds if unset, and never more than the call has left.
    pub timeout: Option<Duration>,
}

impl Request {
    /// Sets a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), value.into());
        self
    }

    /// Adds a parameter to the URL, escaped.
    pub fn query(mut self, name: &str, value: impl ToString) -> Self {
        // A fragment is never sent, and would swallow the query.
        self.url.truncate(self.url.find('#').unwrap_or(self.url.len()));
        self.url.push(if self.url.contains('?') { '&' } else { '?' });
        self.url += &encode([(name, value.to_string().as_str())]);
        self
    }

    /// Sends these bytes as they are.
    pub fn body(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.body = bytes.into();
        self
    }

    /// Sends plain text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.typed_body("text/plain; charset=utf-8", text.into().into())
    }

    /// Sends the fields of an HTML form.
    pub fn form<'a>(self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.typed_body("application/x-www-form-urlencoded", encode(fields).into())
    }

    /// Sends a value as JSON.
    pub fn json(self, value: &impl Serialize) -> Result<Self, HostError> {
        Ok(self.typed_body("application/json", serde_json::to_vec(value).map_err(host::unwritable)?))
    }

    /// Limits the whole exchange, from connecting to the end of the body.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sends the request and waits for the whole reply.
    pub fn send(self) -> Result<Response, HostError> {
        let (body, body_base64) = if self.body.is_empty() { (None, None) } else { split_bytes(self.body) };
        let timeout_secs = self.timeout.map(|timeout| timeout.as_secs_f64());
        let request = HttpRequest {
            method: self.method,
            url: self.url,
            headers: Some(self.headers),
            body,
            body_base64,
            timeout_secs,
        };
        let reply: HttpResponse = host::http_request(&request)?.value()?;
        Ok(Response { status: reply.status, headers: reply.headers, body: join_bytes(reply.body, reply.body_base64)? })
    }

    fn typed_body(mut self, content_type: &str, bytes: Vec<u8>) -> Self {
        self.headers.entry("content-type".into()).or_insert_with(|| content_type.into());
        self.body(bytes)
    }
}

fn encode<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A server's reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Response {
    /// Such as 200 or 404.
    pub status: u16,
    /// Names are in lower case. A repeated header's values are joined with `, `.
    pub headers: BTreeMap<String, String>,
    /// Decompressed.
    pub body: Vec<u8>,
}

impl Response {
    /// A reply for a mock to give.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: BTreeMap::new(), body: body.into() }
    }

    /// Adds a header to a mock's reply.
    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_ascii_lowercase(), value.into());
        self
    }

    /// A header, by its name in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    /// Whether the status is 200 to 299.
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Turns any other status into an `Unavailable` error that quotes the start of the body.
    pub fn error_for_status(self) -> Result<Self, HostError> {
        if self.is_success() {
            return Ok(self);
        }
        Err(ErrorKind::Unavailable.because(format_args!(
            "the server answered {}: {:.300}",
            self.status,
            self.text().trim()
        )))
    }

    /// The body as UTF-8, with `�` for any bytes that are not.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.unmarked_body())
    }

    /// The body, parsed as JSON.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, HostError> {
        serde_json::from_slice(self.unmarked_body()).map_err(|error| {
            ErrorKind::Invalid
                .because(format_args!("the reply (status {}) is not the expected JSON: {error}", self.status))
        })
    }

    fn unmarked_body(&self) -> &[u8] {
        self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body)
    }
}
