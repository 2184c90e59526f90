//! The requests of the OCI distribution API.
//!
//! They share the downloader's limits and retries. The `oci-client` crate reads replies of any size, and hides why
//! a login failed.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use docker_credential::DockerCredential;
use garraia_host::net::Hop;
use garraia_host::text;
use indicatif::ProgressBar;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, LINK, LOCATION};
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use url::Url;

use super::Repositories;
use super::login::{self, Challenge};
use super::manifest::{self, Descriptor, Manifest};
use crate::exit::Exit;
use crate::registry::transfer::{self, Downloader};
use crate::{package, ui};

/// What the specification asks every registry to take.
const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// For all pages together.
const MAX_LIST_BYTES: u64 = 16 << 20;
const MAX_ERROR_BYTES: u64 = 64 << 10;
const PAGE: &str = "100";
const MAX_PAGES: usize = 1000;

pub struct Session<'a> {
    registry: &'a Repositories,
    /// Ends in `/v2/`.
    base: Url,
    /// `pull`, or `pull,push`. Before a first push, some registries refuse a token that can only pull.
    actions: &'static str,
    challenge: Option<Challenge>,
    /// Looked up when the registry first asks, since a helper may prompt.
    login: Option<Result<Option<DockerCredential>>>,
    /// By scope.
    authorizations: HashMap<String, Option<HeaderValue>>,
}

#[derive(Deserialize)]
struct Page {
    #[serde(alias = "repositories")]
    tags: Option<Vec<String>>,
}

impl<'a> Session<'a> {
    pub async fn open(registry: &'a Repositories, actions: &'static str) -> Result<Self> {
        let host = if registry.host == "docker.io" { "registry-1.docker.io" } else { &registry.host };
        let [plain, secure] = ["http", "https"].map(|scheme| Url::parse(&format!("{scheme}://{host}/v2/")));
        let greet = async |base: Url| {
            let reply = Downloader::Typed.request(&base, Hop::get(base.clone())).await?;
            anyhow::Ok((base, reply))
        };
        // A server that wants TLS answers plain http with 400, or hangs up.
        let local = if registry.is_local { greet(plain?).await.ok() } else { None };
        let (base, reply) = match local.filter(|(_, reply)| reply.status() != StatusCode::BAD_REQUEST) {
            Some(greeted) => greeted,
            None => greet(secure?).await.with_context(|| format!("cannot reach {registry}"))?,
        };
        let challenge = Challenge::of(&reply);
        Ok(Self { registry, base, actions, challenge, login: None, authorizations: HashMap::new() })
    }

    /// Empty if there is no such repository.
    pub async fn tags(&mut self, repository: &str) -> Result<BTreeSet<String>> {
        let (scope, url) = self.locate(repository, "tags/list")?;
        Ok(self.list(&scope, url).await?.unwrap_or_default())
    }

    pub async fn catalogue(&mut self) -> Result<BTreeSet<String>> {
        let found = self.list("registry:catalog:*", self.base.join("_catalog")?).await?;
        found.context("the server answered 404 Not Found")
    }

    pub async fn manifest(&mut self, repository: &str, tag: &str) -> Result<Option<Vec<u8>>> {
        let (scope, url) = self.locate(repository, &format!("manifests/{tag}"))?;
        let mut hop = Hop::get(url);
        hop.headers.insert(ACCEPT, manifest::ALL_MEDIA_TYPES.join(", ").try_into()?);
        let Some(reply) = self.if_present(&scope, hop).await? else { return Ok(None) };
        let manifest = transfer::read(reply, MAX_MANIFEST_BYTES, ProgressBar::hidden()).await;
        manifest.map(Some).with_context(|| format!("cannot read the manifest of {repository}:{tag}"))
    }

    /// By digest alone: a descriptor's `urls` could send the request anywhere.
    pub async fn blob(&mut self, repository: &str, blob: &Descriptor, limit: u64) -> Result<Vec<u8>> {
        let sha256 = blob.digest.strip_prefix("sha256:").filter(|sum| hex::decode(sum).is_ok());
        let sha256 = sha256.ok_or_else(|| Exit::Invalid.because("its manifest gives no SHA-256 digest"))?;
        transfer::check_size(blob.size, limit)?;
        let (scope, url) = self.locate(repository, &format!("blobs/{}", blob.digest))?;
        let reply = self.required(&scope, Hop::get(url)).await?;
        let progress = ui::transfer(format_args!("Downloading {repository}"), Some(blob.size));
        let bytes = transfer::read(reply, limit, progress).await?;
        ensure!(package::sha256(&bytes) == sha256, "it is damaged: try again, or tell the registry's owner");
        Ok(bytes)
    }

    pub async fn put_blob(&mut self, repository: &str, media_type: &str, bytes: Bytes) -> Result<Descriptor> {
        let (digest, size) = (format!("sha256:{}", package::sha256(&bytes)), bytes.len() as u64);
        let (scope, url) = self.locate(repository, "blobs/uploads/")?;
        let begun = self.required(&scope, Hop { method: Method::POST, ..Hop::get(url) }).await?;
        let place = begun.headers().get(LOCATION).and_then(|place| begun.url().join(place.to_str().ok()?).ok());
        let mut place = place.with_context(|| format!("{} named no place for the upload", self.registry))?;
        place.query_pairs_mut().append_pair("digest", &digest);
        self.put(&scope, place, "application/octet-stream", bytes).await?;
        Ok(Descriptor { media_type: media_type.into(), digest, size })
    }

    pub async fn put_manifest(&mut self, repository: &str, tag: &str, content: &Manifest) -> Result<()> {
        let (scope, url) = self.locate(repository, &format!("manifests/{tag}"))?;
        self.put(&scope, url, manifest::MEDIA_TYPE, serde_json::to_vec(content)?.into()).await
    }

    async fn put(&mut self, scope: &str, url: Url, media_type: &'static str, body: Bytes) -> Result<()> {
        let mut hop = Hop { method: Method::PUT, body, ..Hop::get(url) };
        hop.headers.insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        self.required(scope, hop).await.map(drop)
    }

    /// Follows `Link`. Without one, it asks until a page brings nothing new, since a registry may give
    /// fewer than asked for, or ignore paging.
    async fn list(&mut self, scope: &str, mut first: Url) -> Result<Option<BTreeSet<String>>> {
        let (registry, what) = (self.registry, first.path().to_owned());
        let too_long = || {
            let limit = text::size(MAX_LIST_BYTES);
            anyhow!("the list {what} of {registry} is past the limit of {limit} or {MAX_PAGES} pages")
        };
        first.query_pairs_mut().append_pair("n", PAGE);
        let (mut all, mut url, mut room, mut is_linked) = (BTreeSet::new(), first.clone(), MAX_LIST_BYTES, false);
        for number in 0..MAX_PAGES {
            let Some(reply) = self.if_present(scope, Hop::get(url)).await? else {
                return Ok((number > 0).then_some(all));
            };
            let link = next_page(&reply);
            let body = match transfer::read(reply, room, ProgressBar::hidden()).await {
                Err(error) if Exit::of(&error) == Exit::Invalid => return Err(too_long()),
                body => body.with_context(|| format!("cannot read {what} of {registry}"))?,
            };
            room -= body.len() as u64;
            let page: Page = serde_json::from_slice(&body)
                .with_context(|| format!("{registry} gave no list for {what}: check that it is an OCI registry"))?;
            let (names, before) = (page.tags.unwrap_or_default(), all.len());
            let last = names.last().cloned();
            all.extend(names);
            is_linked |= link.is_some();
            url = match (link, last) {
                (Some(link), _) => link,
                (None, Some(last)) if !is_linked && all.len() > before => {
                    let mut next = first.clone();
                    next.query_pairs_mut().append_pair("last", &last);
                    next
                }
                _ => return Ok(Some(all)),
            };
        }
        Err(too_long())
    }

    fn locate(&self, repository: &str, path: &str) -> Result<(String, Url)> {
        Ok((format!("repository:{repository}:{}", self.actions), self.base.join(&format!("{repository}/{path}"))?))
    }

    async fn if_present(&mut self, scope: &str, hop: Hop) -> Result<Option<Response>> {
        let reply = self.send(scope, hop).await?;
        if reply.status() == StatusCode::NOT_FOUND { Ok(None) } else { self.check(reply).await.map(Some) }
    }

    async fn required(&mut self, scope: &str, hop: Hop) -> Result<Response> {
        let reply = self.send(scope, hop).await?;
        self.check(reply).await
    }

    /// Logs in again once if asked to: a token expires, and a registry may let anyone in at first.
    async fn send(&mut self, scope: &str, hop: Hop) -> Result<Response> {
        let is_fresh = self.challenge.is_some() && !self.authorizations.contains_key(scope);
        let reply = self.send_once(scope, hop.clone()).await?;
        let asks = reply.status() == StatusCode::UNAUTHORIZED && reply.url().origin() == self.base.origin();
        let Some(challenge) = Challenge::of(&reply).filter(|_| asks && !is_fresh) else { return Ok(reply) };
        self.challenge = Some(challenge);
        self.authorizations.remove(scope);
        self.send_once(scope, hop).await
    }

    async fn send_once(&mut self, scope: &str, mut hop: Hop) -> Result<Response> {
        let registry = self.registry;
        // An upload or a next page may be on another host, which must not get the login.
        if let Some(challenge) = self.challenge.as_ref().filter(|_| hop.url.origin() == self.base.origin()) {
            if !self.authorizations.contains_key(scope) {
                // A public plugin needs no login, so a broken one is reported only with a refusal.
                let login = self.login.get_or_insert_with(|| login::stored(&registry.host));
                let answer = challenge.answer(&self.base, scope, login.as_ref().ok().and_then(Option::as_ref)).await;
                self.authorizations
                    .insert(scope.into(), answer.with_context(|| format!("cannot log in to {registry}"))?);
            }
            hop.headers.extend(self.authorizations[scope].clone().map(|value| (AUTHORIZATION, value)));
        }
        Downloader::Typed.request(&self.base, hop).await.with_context(|| format!("cannot reach {registry}"))
    }

    async fn check(&self, reply: Response) -> Result<Response> {
        let (registry, status) = (self.registry, reply.status());
        if status.is_success() {
            return Ok(reply);
        }
        let body = transfer::read(reply, MAX_ERROR_BYTES, ProgressBar::hidden()).await.unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let reason = body["errors"][0]["message"].as_str().filter(|reason| !reason.is_empty());
        let answer = reason.map_or_else(|| status.to_string(), |reason| format!("{status}: {reason:.300}"));
        match (status.as_u16(), &self.login) {
            (401 | 403, Some(Err(problem))) => bail!("{registry} wants a login, and {problem:#}"),
            // Many registries give the same answer for a private repository and for none.
            (401 | 403, _) => bail!(
                "{registry} wants a login, or refused the stored one ({answer}): check the name, and run `docker login {}`",
                registry.host
            ),
            (429 | 500.., _) => bail!("{registry} failed ({answer}): try again later"),
            _ => bail!("{registry} failed ({answer})"),
        }
    }
}

fn next_page(reply: &Response) -> Option<Url> {
    let headers = reply.headers().get_all(LINK).into_iter().filter_map(|header| header.to_str().ok());
    let mut links = headers.flat_map(|header| header.split('<')).filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next"))?;
    reply.url().join(target).ok()
}
