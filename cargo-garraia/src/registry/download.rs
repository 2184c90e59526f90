//! A package or an index from a web server.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use garraia_host::net::Hop;
use garraia_host::text::Source;
use reqwest::StatusCode;
use url::Url;

pub use super::transfer::Downloader;
use super::transfer::{self, is_loopback, shown};
use crate::exit::Exit;
use crate::package::signature::PublicKey;
use crate::package::{self, Claims, Listing, Package};
use crate::ui;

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
        let fetch = async {
            let reply = self.request(url, Hop::get(url.clone())).await?;
            match reply.status() {
                StatusCode::OK => {}
                absent @ (StatusCode::NOT_FOUND | StatusCode::FORBIDDEN | StatusCode::GONE) => return Ok(Err(absent)),
                other => bail!("the server answered {other}"),
            }
            let name = url.path().rsplit('/').next().unwrap_or_default();
            let progress = ui::transfer(format_args!("Downloading {name}"), reply.content_length());
            transfer::read(reply, limit, progress).await.map(Ok)
        };
        fetch.await.with_context(|| format!("cannot download {}", shown(url)))
    }
}
