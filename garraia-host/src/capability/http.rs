//! `http_request`

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use garraia::http::{Request, Response};
use garraia::wire::{HttpRequest, HttpResponse, join_bytes, split_bytes};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use crate::engine::reactor;
use crate::net::{self, Cargo, Hop, NetError};
use crate::sandbox::{Grants, Guest};
use crate::{Denial, ErrorKind, HostError};

const MAX_REQUEST_BYTES: usize = 64 << 20;
const MAX_HEAD_BYTES: usize = 64 << 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn request(guest: &mut Guest, request: &[u8]) -> Result<HttpResponse, HostError> {
    let grants = guest.grants.clone();
    let mut request = read_request(request)?;
    let hop = first_hop(&request)?;
    check_name(&grants, &hop.url).map_err(|denial| guest.deny(denial))?;

    let tap = grants.environment.http_tap.as_deref();
    if tap.is_some() {
        // A mocked request needs its secrets as a real one does, and shows where they would go.
        let mut sent = hop.clone();
        grants.secrets.add_to(&mut sent)?;
        let added = sent.headers.iter().filter(|(_, value)| value.is_sensitive());
        request
            .headers
            .extend(added.map(|(name, value)| (name.to_string(), grants.secrets.mask_text(value.as_bytes()))));
    }
    let response = match tap.and_then(|tap| tap.intercept(&request)) {
        Some(canned) => canned.map(|response| grants.secrets.mask_response(response)),
        None => {
            let timeout = request.timeout.unwrap_or(DEFAULT_TIMEOUT).min(grants.manifest().limits.timeout());
            let reply = match reactor::until(guest.deadline.min(Instant::now() + timeout), exchange(&grants, hop)).await
            {
                Some(Ok(response)) => Ok(response),
                Some(Err(NetError::Denied(denial))) => {
                    let mask = |text| grants.secrets.mask_text(text);
                    Err(guest.deny(Denial { attempt: mask(denial.attempt), fix: denial.fix.map(mask) }))
                }
                Some(Err(NetError::Failed(error))) => Err(error.kind.because(grants.secrets.mask_text(error.message))),
                None => {
                    Err(ErrorKind::Timeout
                        .because(format_args!("the request took longer than its timeout of {timeout:?}")))
                }
            };
            tap.inspect(|tap| tap.observe(&request, &reply));
            reply
        }
    }?;
    let (body, body_base64) = split_bytes(response.body);
    Ok(HttpResponse { status: response.status, headers: response.headers, body, body_base64 })
}

fn invalid(message: impl std::fmt::Display) -> HostError {
    ErrorKind::Invalid.because(message)
}

fn read_request(json: &[u8]) -> Result<Request, HostError> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        method: &'a RawValue,
        url: &'a RawValue,
        headers: Option<&'a RawValue>,
    }
    if json.len() > MAX_HEAD_BYTES {
        let Head { method, url, headers } = super::parse(json, MAX_REQUEST_BYTES)?;
        if [method, url].into_iter().chain(headers).map(|part| part.get().len()).sum::<usize>() > MAX_HEAD_BYTES {
            return Err(ErrorKind::TooLarge.because("the URL and the headers together have at most 64 KiB"));
        }
    }
    let HttpRequest { method, url, headers, body, body_base64, timeout_secs } = super::parse(json, MAX_REQUEST_BYTES)?;
    let mut request = garraia::http::request(&method, url).body(join_bytes(body, body_base64)?);
    if let Some(seconds) = timeout_secs {
        let timeout = Duration::try_from_secs_f64(seconds.min(1e9)).ok().filter(|timeout| !timeout.is_zero());
        request = request.timeout(timeout.ok_or_else(|| invalid("`timeout_secs` must be more than 0"))?);
    }
    Ok(headers.into_iter().flatten().fold(request, |request, (name, value)| request.header(&name, value)))
}

fn first_hop(request: &Request) -> Result<Hop, HostError> {
    let url = Url::parse(&request.url).map_err(|error| {
        invalid(format_args!("{:?} is not a URL such as https://api.example.com/path: {error}", request.url))
    })?;
    let method = Method::try_from(&*request.method).ok().filter(|method| *method != Method::CONNECT);
    let method =
        method.ok_or_else(|| invalid(format_args!("{:?} is not a method that a plugin can use", request.method)))?;
    let mut headers = HeaderMap::new();
    for (name, value) in &request.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_bytes(value.as_bytes()).ok());
        let (name, value) = header
            .ok_or_else(|| invalid(format_args!("the header {name:?} has a character that HTTP does not allow")))?;
        if !net::is_host_header(&name) {
            headers.insert(name, value);
        }
    }
    Ok(Hop { method, url, headers, body: request.body.clone().into() })
}

/// The first gate. The second, on addresses, is the guard's.
fn check_name(grants: &Grants, url: &Url) -> Result<(), Denial> {
    let network = &grants.manifest().permissions.network;
    match url.host_str().filter(|_| ["http", "https"].contains(&url.scheme())) {
        None => Err(Denial::without_fix(format!(
            "a request to a `{}:` URL was denied: only http and https are allowed",
            url.scheme()
        ))),
        Some(_) if network.iter().any(|pattern| pattern.matches(url)) => Ok(()),
        Some(host) => Err(Denial::needs_entry(
            format!("a request to {host} was denied: it is not in `network`"),
            "",
            "network",
            network,
            host,
        )),
    }
}

async fn exchange(grants: &Grants, first: Hop) -> Result<Response, NetError> {
    let mut reply = net::follow(first, |mut hop| async move {
        check_name(grants, &hop.url)?;
        let cargo = if grants.secrets.add_to(&mut hop)? { Cargo::Secret } else { Cargo::Plain };
        let mut reply = grants.guard.send(hop, cargo).await?;
        // A redirect that repeats a secret must not carry it to the next host.
        if let Some(location) = reply.headers_mut().get_mut(LOCATION) {
            *location = HeaderValue::try_from(grants.secrets.mask(location.as_bytes().into())).map_err(invalid)?;
        }
        Ok(reply)
    })
    .await?;

    let mut headers = BTreeMap::<String, String>::new();
    for (name, value) in reply.headers() {
        let joined = headers.entry(name.to_string()).or_default();
        *joined += if joined.is_empty() { "" } else { ", " };
        *joined += &String::from_utf8_lossy(value.as_bytes());
    }
    let (limit, mut body) = (grants.manifest().limits.max_response_mb, Vec::new());
    while let Some(chunk) = reply.chunk().await? {
        if (body.len() + chunk.len()) as u64 > limit.mebibytes() {
            return Err(ErrorKind::TooLarge
                .because(format_args!(
                    "the reply is larger than `max_response_mb = {limit}`: raise it under [limits] in plugin.toml"
                ))
                .into());
        }
        body.extend_from_slice(&chunk);
    }
    let mut response = Response::new(reply.status().as_u16(), body);
    response.headers = headers;
    Ok(grants.secrets.mask_response(response))
}
