//! From what the user typed as SOURCE to a plugin that is ready to install.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use garraia_host::manifest::Name;
use semver::{Version, VersionReq};
use url::Url;

use super::{Kind, Origin, Record};
use crate::exit::{Exit, OrExit};
use crate::package::Package;
use crate::package::signature::PublicKey;
use crate::plugin::{Definition, Located, block_on, check, locate};
use crate::project::Profile;
use crate::registry::download::Downloader;
use crate::registry::{self, Registry};
use crate::{process, ui};

pub struct Candidate {
    pub definition: Definition,
    pub record: Record,
    _files: Option<tempfile::TempDir>,
}

#[derive(clap::Args)]
pub struct SourceOptions {
    /// Look NAME up in this registry alone: a name from the config, a folder, a URL or oci://HOST/PATH
    #[arg(long, value_name = "R")]
    pub registry: Option<String>,
    /// Accept only a package that is signed by this minisign public key, or the one in this file
    #[arg(long, value_name = "KEY")]
    pub key: Option<PublicKey>,
}

impl Candidate {
    pub fn find(source: &str, options: &SourceOptions, kind: Option<Kind>) -> Result<Self> {
        let (path, key) = (Path::new(source), options.key.as_ref());
        if let Some(rest) = source.strip_prefix("oci://") {
            let (repositories, reference) = rest.trim_end_matches('/').rsplit_once('/').ok_or_else(|| {
                Exit::Usage.because(format_args!("{source} names no plugin: write oci://HOST/PATH/NAME[:VERSION]"))
            })?;
            return Self::look_up(
                &reference.replace(':', "@"),
                &[Registry::at(&format!("oci://{repositories}"), path)?],
                key,
            );
        }
        if source.contains("://") {
            let url = Url::parse(source).with_context(|| format!("`{source}` is not a URL")).or_exit(Exit::Usage)?;
            return Self::from_site(&block_on(Downloader::Typed.package(&url, key))?, &url);
        }
        let is_reference = source.split('@').next().is_some_and(|name| name.parse::<Name>().is_ok());
        if is_reference && (options.registry.is_some() || !path.exists()) {
            return Self::look_up(
                source,
                &Registry::chosen(options.registry.as_deref())
                    .with_context(|| format!("`{source}` is no file or folder"))?,
                key,
            );
        }
        let is_listing = path.extension().is_some_and(|kind| kind == "json") && !path.ends_with(process::MANIFEST);
        let definition = match locate(Some(path))? {
            _ if is_listing => return Self::from_package(&Package::read(path, key)?, Origin::Local),
            Located::Package(file) => return Self::from_package(&Package::read(&file, key)?, Origin::Local),
            Located::Module(_) => {
                return Err(Exit::Invalid.because(format_args!(
                    "{source} is no package and has no manifest: install a .tar.gz, or a folder with a plugin.toml"
                )));
            }
            Located::Installed(_) => {
                return Err(Exit::Invalid.because(format_args!("{source} has no plugin.toml or plugin.json")));
            }
            Located::Folder(folder) if kind == Some(Kind::Gaia) && folder.join(process::MANIFEST).exists() => {
                Definition::open_process(&folder)?
            }
            own_work => own_work.resolve(&Profile::Release)?.definition,
        };
        ensure!(key.is_none(), Exit::Usage.because("--key is for packages, and a folder has no signature"));
        definition.bundle().map_or(Ok(()), check::check)?;
        Ok(Self { definition, record: Record::local(), _files: None })
    }

    pub fn from_site(package: &Package, url: &Url) -> Result<Self> {
        Self::from_package(package, Origin::Site(url.origin().ascii_serialization()))
    }

    pub fn from_registry(
        registry: &Registry,
        name: &Name,
        version: &Version,
        requirement: Option<VersionReq>,
        key: Option<&PublicKey>,
    ) -> Result<Self> {
        let mut candidate =
            Self::from_package(&block_on(registry.fetch(name, version, key))?, Origin::Registry(registry.to_string()))?;
        let found = &candidate.definition;
        if !found.name().eq_ignore_ascii_case(name) || found.version() != version {
            return Err(Exit::Invalid.because(format_args!(
                "{registry} gave {} {} for {name} {version}",
                found.name(),
                found.version()
            )));
        }
        candidate.record.requirement = requirement;
        Ok(candidate)
    }

    fn from_package(package: &Package, origin: Origin) -> Result<Self> {
        let (bundle, files) = package.unpack()?;
        check::runnable(&bundle)?;
        let record = Record::of_package(origin, package.key.clone(), bundle.wasm());
        Ok(Self { definition: bundle.into(), record, _files: Some(files) })
    }

    /// A name that two registries have is refused: either could be posing as the other's plugin.
    fn look_up(reference: &str, registries: &[Registry], key: Option<&PublicKey>) -> Result<Self> {
        let (name, requirement) =
            reference.split_once('@').map_or((reference, None), |(name, requirement)| (name, Some(requirement)));
        let (name, requirement) =
            (name.parse::<Name>().or_exit(Exit::Usage)?, requirement.map(registry::requirement).transpose()?);
        let mut found = Vec::new();
        for registry in registries {
            found.extend(
                Some(block_on(registry.versions(&name))?)
                    .filter(|versions| !versions.is_empty())
                    .map(|versions| (registry, versions)),
            );
        }
        let (registry, versions) = match &found[..] {
            [] => bail!("`{name}` is in no registry ({}): try `cargo garraia plugin search`", ui::list(registries)),
            [only] => only,
            _ => bail!(
                "`{name}` is in several registries ({}): choose one with --registry",
                ui::list(found.iter().map(|(registry, _)| registry))
            ),
        };
        let wanted = requirement.clone().unwrap_or_default();
        let version = versions.iter().rfind(|version| wanted.matches(version));
        let version = version.with_context(|| {
            format!(
                "no version of {name} matches `{wanted}`; {registry} has {}",
                ui::list(versions.iter().rev().take(20))
            )
        })?;
        Self::from_registry(registry, &name, version, requirement, key)
    }
}
