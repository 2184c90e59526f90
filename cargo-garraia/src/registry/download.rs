//! Fetching over HTTP, with limits on size and time.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use garraia_host::Denial;
use garraia_host::net::{self, AddressGuard, Cargo, Hop, NetError};
use garraia_host::text::{self, Source};
use reqwest::StatusCode;
use tokio::time::timeout;
use url::{Host, Url};

use crate::exit::Exit;
use crate::package::signature::PublicKey;
use crate::package::{self, Claims, Listing, Package};
use crate::ui;

/// How long a server may stay silent.
pub const STALL: Duration = Duration::from_secs(20);
pub const TOTAL: Duration = Duration::from_secs(900);

pub enum Downloader {
    /// For a URL that the user typed: any https or loopback address.
    Typed,
    /// For one that arrived over the API: https, to addresses that the guard passes.
    Guarded(Arc<AddressGuard>),
}

impl Downloader {
    /// From the URL of a package or of its listing.
    pub async fn package(&self, url: &Url, key: Option<&PublicKey>) -> Result<Package> {
        if url.path().ends_with(".json") {
            let listing = Listing::parse(&self.text(url, Listing::MAX_BYTES).await?)?;
            let location = url.join(&listing.package).context("the listing's `package` is not a URL")?;
            ensure!(
                is_loopback(url) || !is_loopback(&location),
                "the listing points at this machine, which a remote one may not"
            );
            return Package::verify(
                self.required(&location, package::MAX_BYTES).await?,
                Claims { listing: Some(listing), ..Claims::default() },
                key,
            );
        }
        let beside = async |suffix: &str| {
            let mut sibling = url.clone();
            sibling.set_path(&format!("{}{suffix}", url.path()));
            anyhow::Ok(self.get(&sibling, Listing::MAX_BYTES).await?.ok())
        };
        let archive = self.required(url, package::MAX_BYTES).await?;
        let claims = Claims { checksum: beside(".sha256").await?, signature: beside(".minisig").await?, listing: None };
        match (self, &claims.checksum) {
            (Self::Guarded(_), None) => {
                return Err(Exit::Invalid
                    .because("the package has no .sha256 beside it: give the URL of its NAME-VERSION.json"));
            }
            (Self::Typed, None) => {
                ui::warning("the package has no .sha256 beside it, so only gzip's own checksum is checked")
            }
            (_, Some(_)) => {}
        }
        Package::verify(archive, claims, key)
    }

    pub async fn text(&self, url: &Url, limit: u64) -> Result<Source> {
        Ok(Source::from_bytes(Path::new(&shown(url)), &self.required(url, limit).await?)?)
    }

    async fn required(&self, url: &Url, limit: u64) -> Result<Vec<u8>> {
        self.get(url, limit)
            .await?
            .map_err(|status| anyhow!("cannot download {}: the server answered {status}; check the URL", shown(url)))
    }

    /// The inner error is a status that says the file is not there. Object stores say it with 403.
    async fn get(&self, url: &Url, limit: u64) -> Result<Result<Vec<u8>, StatusCode>> {
        let silent = |_| anyhow!("it timed out, with nothing from the server for {} seconds", STALL.as_secs());
        let fetch = async {
            let mut reply = timeout(STALL, net::follow(Hop::get(url.clone()), |hop| self.send(url, hop)))
                .await
                .map_err(silent)??;
            match reply.status() {
                StatusCode::OK => {}
                absent @ (StatusCode::NOT_FOUND | StatusCode::FORBIDDEN | StatusCode::GONE) => return Ok(Err(absent)),
                other => bail!("the server answered {other}"),
            }
            let too_large =
                || Exit::Invalid.because(format_args!("it is larger than the limit of {}", text::size(limit)));
            ensure!(reply.content_length().is_none_or(|length| length <= limit), too_large());
            let progress = ui::transfer(
                format_args!("Downloading {}", url.path().rsplit('/').next().unwrap_or_default()),
                reply.content_length(),
            );
            let mut body = Vec::new();
            while let Some(chunk) = timeout(STALL, reply.chunk())
                .await
                .map_err(silent)?
                .map_err(NetError::from)
                .context("it was cut short")?
            {
                ensure!((body.len() + chunk.len()) as u64 <= limit, too_large());
                body.extend_from_slice(&chunk);
                progress.inc(chunk.len() as u64);
            }
            Ok(Ok(body))
        };
        let result =
            timeout(TOTAL, fetch).await.unwrap_or_else(|_| bail!("it took more than {} minutes", TOTAL.as_secs() / 60));
        result.with_context(|| format!("cannot download {}", shown(url)))
    }

    async fn send(&self, first: &Url, hop: Hop) -> Result<reqwest::Response, NetError> {
        let local = is_loopback(first) && is_loopback(&hop.url);
        let is_allowed = match (self, hop.url.scheme()) {
            (_, "https") => true,
            (Self::Typed, "http") => local,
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
            Self::Typed => {
                // Some servers label a .tar.gz as gzip-encoded, and its checksum is of the packed bytes.
                let client = net::client_builder().no_gzip().no_deflate();
                hop.send_with(&if local { client.no_proxy() } else { client }.build()?).await
            }
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Without the parts that may be credentials.
pub fn shown(url: &Url) -> String {
    let mut url = url.clone();
    let _ = (url.set_password(None), url.set_username(""), url.set_query(None));
    url.into()
}
