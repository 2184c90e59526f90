//! What every request passes before it is routed: `Host`, `Origin` and the token.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, ensure};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use garraia_host::files::{self, Readers};
use garraia_host::text::Source;
use subtle::ConstantTimeEq;

use super::reply::ApiError;
use crate::home::Home;

const TOKEN_VARIABLE: &str = "GARRAIA_API_TOKEN";
const SCHEME: &[u8] = b"Bearer ";

pub struct Access {
    token: String,
    pub token_source: String,
    /// For the printed link, so that the lasting token is never in a log. It dies with the server.
    session: String,
    address: SocketAddr,
    hosts: Vec<String>,
}

/// Who a request that passed may be from.
pub enum Caller {
    /// The route is public.
    Anyone,
    /// It has the token.
    Operator,
}

impl Access {
    pub fn new(home: &Home, address: SocketAddr, hosts: Vec<String>) -> Result<Self> {
        let (token, token_source) = match std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty()) {
            Some(token) => (token, format!("${TOKEN_VARIABLE}")),
            None => stored_token(home)
                .with_context(|| format!("cannot keep a token in {}; set {TOKEN_VARIABLE}", home.path().display()))?,
        };
        Ok(Self { token: token.trim().into(), token_source, session: random_token()?, address, hosts })
    }

    /// A fragment is never sent to a server.
    pub fn login_link(&self) -> String {
        let ip = if self.address.ip().is_unspecified() { IpAddr::from([127, 0, 0, 1]) } else { self.address.ip() };
        format!("http://{}/#token={}", SocketAddr::new(ip, self.address.port()), self.session)
    }

    pub fn check(&self, head: &Parts) -> Result<Caller, ApiError> {
        self.check_host(&head.headers)?;
        if head.uri.path() == "/healthz" || super::page::serves(head.uri.path()) {
            return Ok(Caller::Anyone);
        }
        self.check_token(&head.headers).map(|()| Caller::Operator)
    }

    /// A page on another site can point its own name at this machine, but cannot hide that name.
    fn check_host(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        if !host.parse::<Authority>().is_ok_and(|authority| !host.contains('@') && self.is_own(authority.host())) {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "the Host header names another server; to accept a name, start this one with --allow-host",
            ));
        }
        let is_same = |origin: &str| matches!(origin.split_once("://"), Some(("http" | "https", rest)) if rest.eq_ignore_ascii_case(host));
        if !headers.get_all(header::ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_same)) {
            return Err(ApiError::new(StatusCode::FORBIDDEN, "requests from other sites' pages are refused"));
        }
        Ok(())
    }

    fn is_own(&self, name: &str) -> bool {
        let is_own_address =
            |ip: IpAddr| ip.is_loopback() || ip == self.address.ip() || self.address.ip().is_unspecified();
        name.trim_matches(['[', ']']).parse().is_ok_and(is_own_address)
            || self.hosts.iter().map(String::as_str).chain(["localhost"]).any(|own| own.eq_ignore_ascii_case(name))
    }

    fn check_token(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let credentials =
            headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(SCHEME.len()));
        let given = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(SCHEME))
            .map_or(&[][..], |(_, token)| token.trim_ascii());
        if (given.ct_eq(self.token.as_bytes()) | given.ct_eq(self.session.as_bytes())).into() {
            return Ok(());
        }
        Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "send the server's token as `Authorization: Bearer TOKEN`; its start-up lines say where that is",
        ))
    }
}

fn stored_token(home: &Home) -> Result<(String, String)> {
    let path = home.path().join("api-token");
    if !path.exists() {
        // Two servers that start together must agree on it.
        let _lock = crate::store::lock(&home.path().join("api-token.lock"))?;
        if !path.exists() {
            files::write_atomic(&path, format!("{}\n", random_token()?).as_bytes(), Readers::Owner)?;
        }
    }
    let token = Source::read(&path, 4096)?.text;
    ensure!(!token.trim().is_empty(), "{} is empty: delete it to get a new token", path.display());
    Ok((token, path.display().to_string()))
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(anyhow::Error::msg)?;
    Ok(hex::encode(bytes))
}
