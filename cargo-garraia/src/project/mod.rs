//! A plugin's crate: creating it, and building it into a module.

mod cargo;
mod culprits;
mod finish;
mod profile;
mod rewrite;
pub mod scaffold;
pub mod sdk_copy;
mod shared_target;
pub mod sizes;
pub mod toolchain;
pub mod unit_tests;
pub mod watcher;
pub mod workspace;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::{Dependency, MetadataCommand, Package, Target};
use garraia_host::{Bundle, LoadError, Manifest};

pub use profile::Profile;

use crate::exit::{Exit, OrExit};
use crate::ui;

pub struct Crate {
    /// The folder of `Cargo.toml` and `plugin.toml`.
    pub root: PathBuf,
    pub manifest: Manifest,
    pub package: Package,
    pub workspace_root: PathBuf,
    pub target_dir: PathBuf,
    /// The workspace's crates.
    members: Vec<Package>,
}

impl Crate {
    pub fn open(folder: &Path) -> Result<Self> {
        let manifest = Manifest::read(&folder.join(Manifest::FILE)).map_err(LoadError::from)?;
        // Windows would give `\\?\C:\…`, which is equal to none of cargo's paths.
        let root = dunce::canonicalize(folder).with_context(|| format!("cannot open {}", folder.display()))?;
        let metadata = MetadataCommand::new().current_dir(&root).no_deps().exec().map_err(|error| match error {
            cargo_metadata::Error::Io(_) => {
                Exit::Build.because("cargo cannot be started: install Rust from https://rustup.rs")
            }
            cargo_metadata::Error::CargoMetadata { stderr } => {
                Exit::Build.because(format_args!("cargo cannot read the crate:\n{stderr}{}", sdk_copy::hint(&stderr)))
            }
            other => Exit::Build.because(other),
        })?;
        let is_here = |package: &&Package| {
            package
                .manifest_path
                .parent()
                .and_then(|folder| dunce::canonicalize(folder).ok())
                .is_some_and(|folder| folder == root)
        };
        let package = metadata.packages.iter().find(is_here).cloned();
        let package = package
            .context(
                "this Cargo.toml is a workspace with no package: move plugin.toml beside the plugin's own Cargo.toml",
            )
            .or_exit(Exit::Build)?;
        Ok(Self {
            root,
            manifest,
            package,
            workspace_root: metadata.workspace_root.into(),
            target_dir: metadata.target_directory.into(),
            members: metadata.packages,
        })
    }

    /// Builds what is stale, and gives the module with the crate's own folders.
    pub fn build(&self, profile: &Profile) -> Result<Bundle> {
        let (ours, theirs) = (&self.manifest.plugin.version, &self.package.version);
        if ours != theirs {
            ui::warning(format_args!(
                "plugin.toml has version {ours} and Cargo.toml has {theirs}: the plugin is {ours}; make them the same"
            ));
        }
        self.build_again(profile)
    }

    /// As [`build`](Self::build), for a command that has given its warnings already.
    pub fn build_again(&self, profile: &Profile) -> Result<Bundle> {
        finish::build(self, profile)
    }

    /// Where `build` puts plugin folders.
    pub fn output_dir(&self) -> PathBuf {
        self.target_dir.join("garraia")
    }

    /// The folders whose files go into the module: this crate's and its path dependencies'.
    pub fn source_folders(&self) -> Vec<PathBuf> {
        let (mut folders, mut pending) = (vec![self.root.clone()], vec![&self.package]);
        while let Some(package) = pending.pop() {
            for dependency in &package.dependencies {
                let Some(folder) =
                    dependency.path.clone().map(PathBuf::from).filter(|folder| !folders.contains(folder))
                else {
                    continue;
                };
                folders.push(folder);
                pending.extend(self.members.iter().find(|member| *member.name == dependency.name));
            }
        }
        folders
    }

    fn sdk(&self) -> Option<&Dependency> {
        let is_normal = |dependency: &&Dependency| dependency.kind == cargo_metadata::DependencyKind::Normal;
        self.package.dependencies.iter().filter(is_normal).find(|dependency| dependency.name == sdk_copy::PACKAGE)
    }

    /// The program, or failing that the library, which the guide's plugins give a `fn main`.
    fn entry_target(&self) -> Result<&Target> {
        let programs: Vec<_> = self.package.targets.iter().filter(|target| target.is_bin()).collect();
        let preferred =
            [self.package.default_run.as_deref(), Some(&*self.manifest.plugin.name), Some(&*self.package.name)];
        let named =
            preferred.into_iter().flatten().find_map(|name| programs.iter().find(|program| program.name == name));
        let library =
            || self.package.targets.iter().find(|target| target.is_cdylib() || target.is_lib() || target.is_rlib());
        match (named, &programs[..]) {
            (Some(program), _) | (None, [program]) => Ok(program),
            (None, []) => library().context("the crate has no program: add src/main.rs").or_exit(Exit::Build),
            (None, _) => Err(Exit::Build
                .because("the crate has several programs: name the plugin's with `default-run` in Cargo.toml")),
        }
    }
}
