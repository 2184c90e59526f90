//! One HTTP exchange, with redirects, retries and limits on size and time.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use garraia_host::net::{self, AddressGuard, Cargo, Hop, NetError};
use garraia_host::{Denial, text};
use indicatif::ProgressBar;
use reqwest::header::RETRY_AFTER;
use reqwest::{Client, Method, Response};
use tokio::time::timeout;
use url::{Host, Url};

use crate::exit::Exit;
use crate::ui;

/// How long a server may stay silent.
const STALL: Duration = Duration::from_secs(20);
const TOTAL: Duration = Duration::from_secs(900);
/// The waits before each retry, where a busy server names none.
const BACKOFF: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub enum Downloader {
    /// For a URL that the user typed: any https or loopback address.
    Typed,
    /// For one that arrived over the API: https, to addresses that the guard passes.
    Guarded(Arc<AddressGuard>),
}

impl Downloader {
    /// `source` is the URL that led to this request. Only a local one may lead to plain http.
    pub(super) async fn request(&self, source: &Url, hop: Hop) -> Result<Response> {
        // A server is silent for as long as an upload takes.
        let (patience, mut backoff) = (if hop.method == Method::PUT { TOTAL } else { STALL }, BACKOFF.into_iter());
        loop {
            let reply = timeout(patience, net::follow(hop.clone(), |hop| self.send(source, hop)))
                .await
                .map_err(|_| silence(patience))??;
            let asked = reply.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            let wait = backoff.next().map(|usual| asked.map_or(usual, Duration::from_secs));
            match wait.filter(|wait| *wait <= STALL && matches!(reply.status().as_u16(), 429 | 502..=504)) {
                Some(wait) => {
                    let _progress = ui::spinner(format_args!("The server answered {}; trying again", reply.status()));
                    tokio::time::sleep(wait).await;
                }
                None => return Ok(reply),
            }
        }
    }

    async fn send(&self, source: &Url, hop: Hop) -> Result<Response, NetError> {
        let is_local = is_loopback(source) && is_loopback(&hop.url);
        let is_allowed = match (self, hop.url.scheme()) {
            (_, "https") => true,
            (Self::Typed, "http") => is_local,
            (Self::Guarded(guard), "http") => guard.has_exception_for(&hop.url),
            _ => false,
        };
        if !is_allowed {
            let fix = if matches!(self, Self::Typed) {
                "use https, or an address on this machine"
            } else {
                "use https, or start the server with `--allow-private HOST:PORT`"
            };
            return Err(Denial {
                attempt: format!(
                    "{} is not an https URL, so anyone on the way could change the package",
                    shown(&hop.url)
                ),
                fix: Some(fix.into()),
            }
            .into());
        }
        match self {
            Self::Guarded(guard) => guard.send(hop, Cargo::Plain).await,
            Self::Typed => hop.send_with(client(is_local)?).await,
        }
    }
}

/// Kept, so that the system's certificates are read once and connections are reused.
fn client(is_local: bool) -> Result<&'static Client, NetError> {
    static CLIENTS: [OnceLock<Client>; 2] = [const { OnceLock::new() }; 2];
    let slot = &CLIENTS[usize::from(is_local)];
    if let Some(client) = slot.get() {
        return Ok(client);
    }
    // Some servers label a .tar.gz as gzip-encoded, and its checksum is of the packed bytes.
    let builder = || net::client_builder().no_gzip().no_deflate().connect_timeout(STALL);
    let client = if is_local {
        // A proxy must not see a plain-text login; and plain http needs no root certificates.
        builder().no_proxy().build().or_else(|_| builder().no_proxy().tls_certs_only([]).build())
    } else {
        builder().build()
    }?;
    Ok(slot.get_or_init(|| client))
}

/// The body, which is refused as soon as it passes `limit`.
pub(super) async fn read(mut reply: Response, limit: u64, progress: ProgressBar) -> Result<Vec<u8>> {
    check_size(reply.content_length().unwrap_or(0), limit)?;
    let fetch = async {
        let mut body = Vec::new();
        while let Some(chunk) = timeout(STALL, reply.chunk())
            .await
            .map_err(|_| silence(STALL))?
            .map_err(NetError::from)
            .context("it was cut short")?
        {
            check_size((body.len() + chunk.len()) as u64, limit)?;
            body.extend_from_slice(&chunk);
            progress.inc(chunk.len() as u64);
        }
        Ok(body)
    };
    timeout(TOTAL, fetch).await.unwrap_or_else(|_| bail!("it took more than {} minutes", TOTAL.as_secs() / 60))
}

pub(super) fn check_size(bytes: u64, limit: u64) -> Result<()> {
    ensure!(
        bytes <= limit,
        Exit::Invalid.because(format_args!("it is larger than the limit of {}", text::size(limit)))
    );
    Ok(())
}

fn silence(patience: Duration) -> anyhow::Error {
    anyhow!("it timed out, with nothing from the server for {} seconds", patience.as_secs())
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Without the parts that may be credentials.
pub(super) fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_password(None), url.set_username(""), url.set_query(None));
    url.into()
}
