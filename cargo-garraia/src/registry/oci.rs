//! An OCI registry. A plugin is a repository, a version a tag, its listing the config and its package the layer.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use docker_credential::DockerCredential;
use futures_util::TryStreamExt;
use garraia_host::manifest::Name;
use garraia_host::text::{self, Source};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use semver::Version;

use super::download::{self, STALL, TOTAL};
use super::{Offer, Published};
use crate::exit::Exit;
use crate::package::signature::PublicKey;
use crate::package::{self, Claims, Listing, Package, Release};
use crate::ui;

const LISTING_TYPE: &str = "application/vnd.garraia.plugin.config.v1+json";
const PACKAGE_TYPE: &str = "application/vnd.garraia.plugin.v1.tar+gzip";
const PAGE: usize = 100;
const MAX_PAGES: usize = 1000;

/// `HOST[:PORT][/PREFIX]`
#[derive(Clone)]
pub struct Repositories {
    host: String,
    /// Empty, or ends in a slash.
    prefix: String,
    is_local: bool,
}

impl FromStr for Repositories {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (host, prefix) = text.split_once('/').unwrap_or((text, ""));
        let url = url::Url::parse(&format!("http://{host}")).ok().filter(|_| !host.contains(['@', '?', '#']));
        let is_plain =
            prefix.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-/".contains(&byte))
                && !prefix.contains("..");
        let url = url.filter(|_| is_plain).ok_or_else(|| {
            Exit::Usage.because(
                "an OCI registry is written oci://HOST/PATH, in lower case, such as oci://ghcr.io/my-team/plugins",
            )
        })?;
        let prefix = prefix.split('/').filter(|part| !part.is_empty()).map(|part| format!("{part}/")).collect();
        Ok(Self { host: host.into(), prefix, is_local: download::is_loopback(&url) })
    }
}

impl fmt::Display for Repositories {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", format!("{}/{}", self.host, self.prefix).trim_end_matches('/'))
    }
}

impl Repositories {
    pub async fn versions(&self, name: &Name) -> Result<Vec<Version>> {
        let (session, reference) = (&self.connect(STALL)?, &self.reference(name, None));
        let tags = all_pages(|last| async move {
            Ok(session.client.list_tags(reference, &session.auth, Some(PAGE), last.as_deref()).await?.tags)
        })
        .await;
        Ok(self
            .if_present(tags)?
            .unwrap_or_default()
            .iter()
            .filter_map(|tag| tag.replace('_', "+").parse().ok())
            .collect())
    }

    /// By name alone. Where the registry keeps its catalogue to itself, only the exact name is found.
    pub async fn search(&self, words: &[String]) -> Result<Vec<Offer>> {
        let (session, reference) = (&self.connect(STALL)?, &self.reference(&Name::closest_to(&words.join("-")), None));
        let catalogue = all_pages(|last| async move {
            Ok(session.client.catalog(reference, &session.auth, Some(PAGE), last.as_deref()).await?.repositories)
        })
        .await;
        let repositories = match catalogue {
            Ok(repositories) => repositories,
            Err(error @ OciDistributionError::RequestError(_)) => return Err(self.explain(error)),
            Err(error) if words.is_empty() => {
                return Err(self
                    .explain(error)
                    .context(format!("{self} shows no catalogue: search for an exact name")));
            }
            Err(_) => vec![reference.repository().into()],
        };
        let names =
            repositories.iter().filter_map(|repository| repository.strip_prefix(&self.prefix)?.parse::<Name>().ok());
        let mut offers = Vec::new();
        for name in names.filter(|name| words.iter().all(|word| name.contains(word))) {
            let Some(version) = self.versions(&name).await?.into_iter().max() else { continue };
            // Other repositories hold container images.
            if let Ok(Some((Listing { name, description, .. }, _))) =
                self.listing(session, &self.reference(&name, Some(&version))).await
            {
                offers.push(Offer { name, version, description });
            }
        }
        Ok(offers)
    }

    pub async fn pull(&self, name: &Name, version: &Version, key: Option<&PublicKey>) -> Result<Package> {
        let (session, reference) = (self.connect(STALL)?, self.reference(name, Some(version)));
        let (listing, layer) =
            self.listing(&session, &reference).await?.with_context(|| format!("{self} has no {name} {version}"))?;
        let archive = self.blob(&session, &reference, &layer, package::MAX_BYTES).await?;
        Package::verify(archive, Claims { listing: Some(listing), ..Claims::default() }, key)
    }

    pub async fn push(&self, release: &Release) -> Result<Published> {
        let reference = self.reference(&release.listing.name, Some(&release.listing.version));
        if let Some((published, _)) = self.listing(&self.connect(STALL)?, &reference).await? {
            return super::compare_with_published(release, &published);
        }
        // A server is silent for as long as an upload takes.
        let (session, _progress) = (self.connect(TOTAL)?, ui::spinner(format_args!("Uploading to {self}")));
        let layers = [ImageLayer::new(release.archive.clone(), PACKAGE_TYPE.into(), None)];
        let config = Config::new(release.listing.to_json()?, LISTING_TYPE.into(), None);
        let mut manifest = OciImageManifest::build(&layers, &config, None);
        manifest.media_type = Some(oci_client::manifest::OCI_IMAGE_MEDIA_TYPE.into());
        session
            .client
            .push(&reference, &layers, config, &session.auth, Some(manifest))
            .await
            .map_err(|error| self.explain(error))?;
        Ok(Published::Now)
    }

    async fn listing(&self, session: &Session, reference: &Reference) -> Result<Option<(Listing, OciDescriptor)>> {
        let Some((manifest, _)) =
            self.if_present(session.client.pull_image_manifest(reference, &session.auth).await)?
        else {
            return Ok(None);
        };
        let layer = manifest.layers.into_iter().find(|layer| layer.media_type == PACKAGE_TYPE);
        let layer = layer.ok_or_else(|| Exit::Invalid.because(format_args!("{reference} is not a GarraIA plugin")))?;
        let json = self.blob(session, reference, &manifest.config, Listing::MAX_BYTES).await?;
        Ok(Some((Listing::parse(&Source::from_bytes(Path::new(&reference.whole()), &json)?)?, layer)))
    }

    async fn blob(
        &self,
        session: &Session,
        reference: &Reference,
        blob: &OciDescriptor,
        limit: u64,
    ) -> Result<Vec<u8>> {
        let too_large =
            || Exit::Invalid.because(format_args!("{reference} is larger than the limit of {}", text::size(limit)));
        ensure!(blob.size <= limit as i64, too_large());
        let fetch = async {
            // By digest alone: a descriptor's `urls` could send the request anywhere.
            let mut stream = session
                .client
                .pull_blob_stream(reference, blob.digest.as_str())
                .await
                .map_err(|error| self.explain(error))?;
            let (progress, mut bytes) =
                (ui::transfer(format_args!("Downloading {reference}"), blob.size.try_into().ok()), Vec::new());
            while let Some(chunk) = stream
                .try_next()
                .await
                .with_context(|| format!("the download of {reference} was cut short or damaged"))?
            {
                ensure!((bytes.len() + chunk.len()) as u64 <= limit, too_large());
                bytes.extend_from_slice(&chunk);
                progress.inc(chunk.len() as u64);
            }
            Ok(bytes)
        };
        tokio::time::timeout(TOTAL, fetch).await.unwrap_or_else(|_| bail!("the download of {reference} timed out"))
    }

    fn reference(&self, name: &Name, version: Option<&Version>) -> Reference {
        // A tag cannot hold `+`, and a version cannot hold `_`.
        let tag = version.map_or("latest".into(), |version| version.to_string().replace('+', "_"));
        Reference::with_tag(self.host.clone(), format!("{}{}", self.prefix, name.to_lowercase()), tag)
    }

    fn connect(&self, patience: std::time::Duration) -> Result<Session> {
        garraia_host::net::use_ring_for_tls();
        // Docker files its own hub's login under this old name.
        let server = if self.host == "docker.io" { "https://index.docker.io/v1/" } else { &self.host };
        let auth = match docker_credential::get_credential(server) {
            Ok(DockerCredential::UsernamePassword(user, password)) => RegistryAuth::Basic(user, password),
            Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Basic("<token>".into(), token),
            Err(_) => RegistryAuth::Anonymous,
        };
        let protocol = if self.is_local { ClientProtocol::Http } else { ClientProtocol::Https };
        let config = ClientConfig {
            protocol,
            connect_timeout: Some(STALL),
            read_timeout: Some(patience),
            use_monolithic_push: true,
            // The client has no switch for the system's proxy, which must not see a plain-text login.
            // Naming any proxy turns that off, and this one is then never used.
            http_proxy: self.is_local.then(|| format!("http://{}", self.host)),
            no_proxy: self.is_local.then(|| "*,127.0.0.0/8,::1".into()),
            ..ClientConfig::default()
        };
        Ok(Session { client: config.try_into()?, auth })
    }

    fn if_present<T>(&self, result: Result<T, OciDistributionError>) -> Result<Option<T>> {
        use OciErrorCode::{ManifestUnknown, NameUnknown, NotFound};
        match result {
            Ok(value) => Ok(Some(value)),
            Err(
                OciDistributionError::ImageManifestNotFoundError(_)
                | OciDistributionError::ServerError { code: 404, .. },
            ) => Ok(None),
            Err(OciDistributionError::RegistryError { envelope, .. })
                if envelope
                    .errors
                    .iter()
                    .any(|error| matches!(error.code, ManifestUnknown | NameUnknown | NotFound)) =>
            {
                Ok(None)
            }
            Err(error) => Err(self.explain(error)),
        }
    }

    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        let is_refusal = match &error {
            OciDistributionError::AuthenticationFailure(_)
            | OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::ServerError { code: 401 | 403, .. } => true,
            OciDistributionError::RegistryError { envelope, .. } => envelope
                .errors
                .iter()
                .any(|error| matches!(error.code, OciErrorCode::Denied | OciErrorCode::Unauthorized)),
            _ => false,
        };
        match error {
            _ if is_refusal => {
                anyhow!("{self} wants a login, or refused the stored one: run `docker login {}`", self.host)
            }
            OciDistributionError::RequestError(error) => {
                anyhow!(garraia_host::net::NetError::from(error)).context(format!("cannot reach {self}"))
            }
            other => anyhow!("{self} failed: {other}"),
        }
    }
}

struct Session {
    client: Client,
    auth: RegistryAuth,
}

/// Asks until a page brings nothing new, since a registry may give fewer than asked for, or ignore paging.
async fn all_pages<F: Future<Output = Result<Vec<String>, OciDistributionError>>>(
    page: impl Fn(Option<String>) -> F,
) -> Result<Vec<String>, OciDistributionError> {
    let (mut all, mut last) = (std::collections::BTreeSet::new(), None);
    for _ in 0..MAX_PAGES {
        let (items, before) = (page(last).await?, all.len());
        last = items.last().cloned();
        all.extend(items);
        if all.len() == before {
            break;
        }
    }
    Ok(all.into_iter().collect())
}
