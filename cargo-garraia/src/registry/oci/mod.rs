//! An OCI registry. A plugin is a repository, a version a tag, its listing the config and its package the layer.

mod login;
mod manifest;
mod session;

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use garraia_host::manifest::Name;
use garraia_host::text::Source;
use semver::Version;

use super::{Offer, Published, transfer};
use crate::exit::Exit;
use crate::package::signature::PublicKey;
use crate::package::{self, Claims, Listing, Package, Release};
use crate::ui;
use manifest::{Descriptor, Manifest};
use session::Session;

const LISTING_TYPE: &str = "application/vnd.garraia.plugin.config.v1+json";
const PACKAGE_TYPE: &str = "application/vnd.garraia.plugin.v1.tar+gzip";
const MAX_TAG_LENGTH: usize = 128;
/// The least and the most time for a rival's push to land, before ours is read back.
const SETTLING: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(5)];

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
        Ok(Self { host: host.into(), prefix, is_local: transfer::is_loopback(&url) })
    }
}

impl fmt::Display for Repositories {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", format!("{}/{}", self.host, self.prefix).trim_end_matches('/'))
    }
}

impl Repositories {
    pub async fn versions(&self, name: &Name) -> Result<Vec<Version>> {
        self.versions_in(&mut Session::open(self, "pull").await?, name).await
    }

    /// By name alone. Where the registry keeps its catalogue to itself, only the exact name is found.
    pub async fn search(&self, words: &[String]) -> Result<Vec<Offer>> {
        let session = &mut Session::open(self, "pull").await?;
        let repositories = match session.catalogue().await {
            Ok(repositories) => repositories,
            Err(error) if words.is_empty() => {
                return Err(error.context(format!("{self} shows no catalogue: search for an exact name")));
            }
            Err(_) => [self.repository(&Name::closest_to(&words.join("-")))].into(),
        };
        let names =
            repositories.iter().filter_map(|repository| repository.strip_prefix(&self.prefix)?.parse::<Name>().ok());
        let mut offers = Vec::new();
        for name in names.filter(|name| words.iter().all(|word| name.contains(word))) {
            let Some(version) = self.versions_in(session, &name).await?.into_iter().max() else { continue };
            match self.listing(session, &name, &version).await {
                Ok(Some((Listing { name, description, .. }, _))) => offers.push(Offer { name, version, description }),
                Err(error) if Exit::of(&error) != Exit::Invalid => return Err(error),
                // Other repositories hold container images.
                _ => {}
            }
        }
        Ok(offers)
    }

    pub async fn pull(&self, name: &Name, version: &Version, key: Option<&PublicKey>) -> Result<Package> {
        let session = &mut Session::open(self, "pull").await?;
        let (listing, layer) =
            self.listing(session, name, version).await?.with_context(|| format!("{self} has no {name} {version}"))?;
        let archive = session.blob(&self.repository(name), &layer, package::MAX_BYTES).await;
        let archive = archive.with_context(|| format!("cannot download {name} {version} from {self}"))?;
        Package::verify(archive, Claims { listing: Some(listing), ..Claims::default() }, key)
    }

    /// OCI has no conditional push. So the tag is looked at just before it is set, and again after.
    pub async fn push(&self, release: &Release) -> Result<Published> {
        let Listing { name, version, sha256, .. } = &release.listing;
        ensure!(
            !name.ends_with('-') && tag(version).len() <= MAX_TAG_LENGTH,
            "OCI takes no name that ends in a hyphen, or version of more than {MAX_TAG_LENGTH} characters: change it in plugin.toml"
        );
        let (session, repository) = (&mut Session::open(self, "pull,push").await?, &self.repository(name));
        // Versions that differ only in build metadata are one version.
        let versions = self.versions_in(session, name).await?;
        let twin = versions.iter().find(|other| other.cmp_precedence(version).is_eq());
        let same = twin.filter(|_| !versions.contains(version)).unwrap_or(version);
        if let Some((published, _)) = self.listing(session, name, same).await? {
            return super::compare_with_published(release, &published);
        }
        let _progress = ui::spinner(format_args!("Uploading to {self}"));
        let manifest = Manifest::new(
            session.put_blob(repository, PACKAGE_TYPE, release.archive.clone().into()).await?,
            session.put_blob(repository, LISTING_TYPE, release.listing.to_json()?.into()).await?,
        );
        let looked = Instant::now();
        if let Some((published, _)) = self.listing(session, name, version).await? {
            return super::compare_with_published(release, &published);
        }
        session.put_manifest(repository, &tag(version), &manifest).await?;
        // A rival that saw the tag free needs about as long to set it as we did.
        tokio::time::sleep((2 * looked.elapsed()).clamp(SETTLING[0], SETTLING[1])).await;
        let stored = self.listing(session, name, version).await;
        match stored.with_context(|| format!("{name} {version} was uploaded, but cannot be read back"))? {
            Some((stored, _)) if stored.sha256 != *sha256 => bail!(
                "another {name} {version} was published at the same moment, and replaced this one: raise `version` in plugin.toml"
            ),
            Some(_) => {}
            None => ui::warning(format_args!("{self} took {name} {version}, but does not show it yet")),
        }
        Ok(Published::Now)
    }

    async fn versions_in(&self, session: &mut Session<'_>, name: &Name) -> Result<Vec<Version>> {
        let tags = session.tags(&self.repository(name)).await?;
        Ok(tags.iter().filter_map(|tag| tag.replace('_', "+").parse().ok()).collect())
    }

    async fn listing(
        &self,
        session: &mut Session<'_>,
        name: &Name,
        version: &Version,
    ) -> Result<Option<(Listing, Descriptor)>> {
        let (repository, tag) = (self.repository(name), tag(version));
        let Some(manifest) = session.manifest(&repository, &tag).await? else { return Ok(None) };
        let reference = format!("{}/{repository}:{tag}", self.host);
        let parts = serde_json::from_slice(&manifest).ok().and_then(|manifest: Manifest| {
            Some((manifest.config, manifest.layers.into_iter().find(|layer| layer.media_type == PACKAGE_TYPE)?))
        });
        let (config, layer) =
            parts.ok_or_else(|| Exit::Invalid.because(format_args!("{reference} is not a GarraIA plugin")))?;
        let json = session.blob(&repository, &config, Listing::MAX_BYTES).await;
        let json = json.with_context(|| format!("cannot download the listing of {reference}"))?;
        Ok(Some((Listing::parse(&Source::from_bytes(Path::new(&reference), &json)?)?, layer)))
    }

    fn repository(&self, name: &Name) -> String {
        format!("{}{}", self.prefix, name.to_lowercase())
    }
}

/// A tag cannot hold `+`, and a version cannot hold `_`.
fn tag(version: &Version) -> String {
    version.to_string().replace('+', "_")
}
