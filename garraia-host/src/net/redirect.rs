//! Follows redirects one hop at a time, so that the caller checks each.

use bytes::Bytes;
use reqwest::header::{ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, LOCATION, USER_AGENT};
use reqwest::{Method, Response, StatusCode};

use super::{Hop, NetError};
use crate::ErrorKind;

const MAX_REDIRECTS: usize = 10;

/// Calls `send` for the first request and for each redirect, and returns the last reply.
pub async fn follow<F>(mut hop: Hop, send: impl Fn(Hop) -> F) -> Result<Response, NetError>
where
    F: Future<Output = Result<Response, NetError>>,
{
    for _ in 0..=MAX_REDIRECTS {
        let reply = send(hop.clone()).await?;
        let location =
            reply.headers().get(LOCATION).filter(|_| matches!(reply.status().as_u16(), 301..=303 | 307 | 308));
        let Some(location) = location else { return Ok(reply) };
        hop = redirected(hop, reply.status(), &String::from_utf8_lossy(location.as_bytes()))?;
    }
    Err(ErrorKind::Unavailable.because(format_args!("the server redirected more than {MAX_REDIRECTS} times")).into())
}

fn redirected(mut hop: Hop, status: StatusCode, location: &str) -> Result<Hop, NetError> {
    let url = hop.url.join(location).map_err(|error| {
        ErrorKind::Unavailable.because(format_args!("the server redirected to something that is no URL: {error}"))
    })?;
    if url.origin() != hop.url.origin() {
        // Any header may be a credential, so only those known not to be one go along.
        let harmless = [ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, USER_AGENT].into_iter();
        hop.headers = harmless.filter_map(|name| hop.headers.remove(&name).map(|value| (name, value))).collect();
    }
    // As the Fetch standard has it.
    let becomes_get = match status.as_u16() {
        301 | 302 => hop.method == Method::POST,
        303 => hop.method != Method::HEAD,
        _ => false,
    };
    if becomes_get {
        (hop.method, hop.body) = (Method::GET, Bytes::new());
        hop.headers.remove(CONTENT_TYPE);
    }
    Ok(Hop { url, ..hop })
}
