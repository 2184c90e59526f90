//! Registries: a folder with an index, the same over HTTP, or OCI.

pub mod download;
mod index;
mod oci;
mod transfer;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use garraia_host::manifest::Name;
use garraia_host::text::Source;
use semver::{Version, VersionReq};
use url::Url;

use crate::exit::Exit;
use crate::home::Home;
use crate::package::signature::{self, PublicKey};
use crate::package::{Listing, Package, Release};
use crate::ui;
use download::Downloader;
use index::Index;

#[derive(Clone)]
pub enum Registry {
    Folder(PathBuf),
    /// Ends in a slash.
    Web(Url),
    Oci(oci::Repositories),
}

pub struct Offer {
    pub name: Name,
    pub version: Version,
    pub description: String,
}

#[derive(PartialEq)]
pub enum Published {
    Now,
    /// These very bytes were there already.
    Before,
}

impl Registry {
    /// A name from the operator's config, or a location.
    pub fn named(text: &str) -> Result<Self> {
        let Ok(home) = Home::find() else { return Self::at(text, Path::new(".")) };
        let configured = home.config()?.registries;
        match configured.get(text) {
            Some(location) => Self::at(location, home.path()),
            None if text.contains(['/', '\\', '.']) || Path::new(text).is_dir() => Self::at(text, Path::new(".")),
            None => Err(Exit::Usage.because(format_args!(
                "there is no registry `{text}`{} under [registries] in {}; for a new folder, write ./{text}",
                ui::suggestion(text, configured.keys().map(String::as_str)),
                home.config_path().display()
            ))),
        }
    }

    /// The one named, or else all that are configured.
    pub fn chosen(name: Option<&str>) -> Result<Vec<Self>> {
        if let Some(name) = name {
            return Ok(vec![Self::named(name)?]);
        }
        let home = Home::find()?;
        let configured = home.config()?.registries;
        if configured.is_empty() {
            bail!(
                "no registry is set up: pass --registry, or add `main = \"https://…\"` under [registries] in {}",
                home.config_path().display()
            );
        }
        configured.values().map(|location| Self::at(location, home.path())).collect()
    }

    pub fn at(location: &str, base: &Path) -> Result<Self> {
        if let Some(rest) = location.strip_prefix("oci://") {
            return Ok(Self::Oci(rest.parse()?));
        }
        if !location.contains("://") {
            // No shell has expanded what comes from the config.
            let at_home = Path::new(location).strip_prefix("~").ok().zip(std::env::home_dir());
            let folder = at_home.map_or_else(|| base.join(location), |(rest, user)| user.join(rest));
            let folder = std::path::absolute(folder)?;
            return Ok(Self::Folder(dunce::canonicalize(&folder).unwrap_or(folder)));
        }
        let url = Url::parse(&format!("{}/", location.trim_end_matches("index.json").trim_end_matches('/')))
            .context("the registry's location is not a URL")?;
        Ok(url.to_file_path().ok().filter(|_| url.scheme() == "file").map_or(Self::Web(url), Self::Folder))
    }

    /// Oldest first. Empty if the registry has no such plugin.
    pub async fn versions(&self, name: &Name) -> Result<Vec<Version>> {
        let mut versions = match self {
            Self::Oci(registry) => registry.versions(name).await?,
            _ => self
                .index()
                .await?
                .plugins
                .remove(name)
                .map(|entry| entry.versions.into_iter().collect())
                .unwrap_or_default(),
        };
        versions.sort();
        Ok(versions)
    }

    pub async fn search(&self, text: &str) -> Result<Vec<Offer>> {
        let words: Vec<_> = text.split_whitespace().map(str::to_lowercase).collect();
        let offers = match self {
            Self::Oci(registry) => return registry.search(&words).await,
            _ => self.index().await?.plugins.into_iter(),
        };
        let offers = offers.filter_map(|(name, entry)| {
            Some(Offer { name, version: entry.versions.last()?.clone(), description: entry.description })
        });
        Ok(offers
            .filter(|offer| {
                words.iter().all(|word| format!("{} {}", offer.name, offer.description).to_lowercase().contains(word))
            })
            .collect())
    }

    pub async fn fetch(&self, name: &Name, version: &Version, key: Option<&PublicKey>) -> Result<Package> {
        let listing = format!("{name}/{}", Listing::own_name(name, version));
        match self {
            Self::Folder(folder) => Package::read(&folder.join(listing), key),
            Self::Web(base) => Downloader::Typed.package(&base.join(&listing)?, key).await,
            Self::Oci(registry) => registry.pull(name, version, key).await,
        }
    }

    pub async fn publish(&self, release: &Release) -> Result<Published> {
        match self {
            Self::Folder(folder) => index::publish(folder, release),
            Self::Web(_) => Err(Exit::Usage.because(format_args!(
                "{self} is served by a web server, which takes no uploads: publish to the folder that it serves"
            ))),
            Self::Oci(registry) => registry.push(release).await,
        }
    }

    async fn index(&self) -> Result<Index> {
        let source = match self {
            Self::Folder(folder) => {
                Source::read(&folder.join(Index::FILE), Index::MAX_BYTES).map_err(anyhow::Error::from)
            }
            Self::Web(base) => Downloader::Typed.text(&base.join(Index::FILE)?, Index::MAX_BYTES).await,
            Self::Oci(_) => unreachable!("an OCI registry has no index"),
        };
        source.and_then(|source| Index::parse(&source)).with_context(|| format!("the registry {self} cannot be read"))
    }
}

/// Its location, without any password in it.
impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Web(url) => transfer::shown(url).fmt(f),
            Self::Oci(registry) => registry.fmt(f),
        }
    }
}

/// A whole version means exactly that one; anything else is read as cargo reads it.
pub fn requirement(text: &str) -> Result<VersionReq> {
    let text = match Version::parse(text) {
        Ok(_) => &format!("={text}"),
        Err(_) if text == "latest" => "*",
        Err(_) => text,
    };
    text.parse().map_err(|_| {
        Exit::Usage.because(format_args!("`{text}` is not a version requirement, such as 1.2.3, 1.2 or \">=1, <3\""))
    })
}

/// A published version never changes.
fn compare_with_published(release: &Release, published: &Listing) -> Result<Published> {
    let Listing { name, version, sha256, .. } = &release.listing;
    if *sha256 != published.sha256 {
        bail!(
            "{name} {version} is published already, with other contents, and a published version never changes: raise `version` in plugin.toml"
        );
    }
    let signer = |listing: &Listing| listing.signature.as_deref().and_then(signature::named_key);
    if signer(&release.listing).is_some_and(|key| Some(key) != signer(published)) {
        ui::warning(format_args!(
            "{name} {version} was published without this key's signature, and stays so: raise `version` to sign it"
        ));
    }
    Ok(Published::Before)
}
