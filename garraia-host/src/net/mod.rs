//! HTTP for requests that someone else chose: a plugin's, or a URL that arrived over an API.

mod address;
mod guard;
mod redirect;

use std::error::Error;

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName};
use url::Url;

pub use address::Endpoint;
pub use guard::{AddressGuard, Cargo};
pub use redirect::follow;

use crate::{Denial, ErrorKind, HostError};

/// One request of a chain of redirects.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Hop {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Hop {
    /// A GET with no headers.
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: Bytes::new() }
    }

    /// Sends it, and nothing more: no gate is checked here.
    pub async fn send_with(self, client: &reqwest::Client) -> Result<reqwest::Response, NetError> {
        let sends_body = !self.body.is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(&self.method);
        let mut request = client.request(self.method, self.url).headers(self.headers);
        if sends_body {
            request = request.header(reqwest::header::CONTENT_LENGTH, self.body.len()).body(self.body);
        }
        Ok(request.send().await?)
    }
}

/// Why a request gave no reply.
#[derive(Debug, thiserror::Error)]
pub enum NetError {
    /// A gate refused it.
    #[error(transparent)]
    Denied(#[from] Denial),
    /// It was allowed, and failed.
    #[error(transparent)]
    Failed(#[from] HostError),
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
        let kind = if error.is_timeout() { ErrorKind::Timeout } else { ErrorKind::Unavailable };
        // The URL may hold a secret.
        let error = error.without_url();
        let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), |cause| (*cause).source());
        match causes().find_map(|cause| cause.downcast_ref::<Denial>()) {
            Some(denial) => Self::Denied(denial.clone()),
            None => {
                kind.because(format_args!("the request to {host} failed: {}", causes().last().unwrap_or(&error))).into()
            }
        }
    }
}

/// A client that follows no redirect by itself, with TLS set up.
pub fn client_builder() -> reqwest::ClientBuilder {
    use_ring_for_tls();
    reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("garraia/", env!("CARGO_PKG_VERSION")))
}

/// Must come before any client is built. A provider that the embedder has chosen stays.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds everywhere in seconds")]
pub fn use_ring_for_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Headers that route or frame a request, or choose an encoding that masking could not see through.
pub(crate) fn is_host_header(name: &HeaderName) -> bool {
    let ours = [
        "host",
        "content-length",
        "transfer-encoding",
        "connection",
        "keep-alive",
        "upgrade",
        "te",
        "trailer",
        "expect",
        "accept-encoding",
    ];
    ours.contains(&name.as_str()) || name.as_str().starts_with("proxy-")
}
