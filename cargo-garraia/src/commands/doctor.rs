use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use garraia_host::text::printable;
use garraia_host::{Host, Manifest};

use super::PluginArgument;
use crate::exit::Exit;
use crate::home::{self, Home};
use crate::plugin::Located;
use crate::project::sdk_copy::{self, Freshness};
use crate::project::toolchain::{TARGET, Toolchain};
use crate::project::workspace;
use crate::ui::{self, BAD, GOOD};

/// Check the toolchain, the WASI target, the home and the project's SDK copy, and print each fix
#[derive(clap::Args)]
#[command(after_help = super::examples(&["doctor"]))]
pub struct Doctor {
    #[command(flatten)]
    plugin: PluginArgument,
}

impl Doctor {
    pub fn run(self) -> Result<Exit> {
        let project = match self.plugin.locate() {
            Ok(Located::Crate(folder)) => Some(dunce::canonicalize(folder)?),
            Err(error) if self.plugin.plugin.is_some() => return Err(error),
            _ => None,
        };
        let here = project.clone().map_or_else(std::env::current_dir, Ok)?;
        let mut findings =
            vec![("toolchain", toolchain(&here)), ("target", target(&here)), ("sandbox", sandbox()), ("home", home())];
        if let Some(project) = &project {
            findings.extend([("manifest", manifest(project)), ("sdk", sdk(project))]);
        }
        for (subject, finding) in &findings {
            let (style, mark, text) = match finding {
                Ok(text) => (GOOD, "ok", text.clone()),
                Err(error) => (BAD, "FAIL", format!("{error:#}")),
            };
            ui::styled_line(format_args!("{style}{mark:>4}{style:#}  {subject:<9}  {}", printable(&text)))?;
        }
        Ok(if findings.iter().all(|(_, finding)| finding.is_ok()) { Exit::Success } else { Exit::Failure })
    }
}

fn toolchain(folder: &Path) -> Result<String> {
    let toolchain = Toolchain::at(folder)?;
    toolchain
        .cargo()
        .arg("--version")
        .output()
        .context("cargo cannot be started: install Rust from https://rustup.rs")?;
    let (version, needed) = (toolchain.ask_rustc(&["--version"])?, env!("CARGO_PKG_RUST_VERSION"));
    let numbers =
        |text: &str| text.split(['.', '-']).map_while(|number| number.parse::<u32>().ok()).collect::<Vec<_>>();
    ensure!(
        numbers(version.split(' ').nth(1).unwrap_or_default()) >= numbers(needed),
        "{version} is older than the {needed} that the SDK needs: run `rustup update`"
    );
    Ok(version)
}

fn target(folder: &Path) -> Result<String> {
    let sysroot = Toolchain::at(folder)?.sysroot()?;
    ensure!(
        Toolchain::has_target(&sysroot),
        "{} lacks {TARGET}: run `rustup target add {TARGET}`, or install it with your package manager",
        sysroot.display()
    );
    Ok(format!("{TARGET} in {}", sysroot.display()))
}

fn sandbox() -> Result<String> {
    Host::new()?;
    Ok("Wasmtime starts".into())
}

fn home() -> Result<String> {
    let home = Home::find()?;
    let nearest = home.path().ancestors().find(|folder| folder.exists()).unwrap_or(home.path());
    tempfile::tempfile_in(nearest).with_context(|| {
        format!(
            "{} cannot be written, so nothing can be installed or cached: fix its permissions, or set {}",
            home.path().display(),
            home::VARIABLE
        )
    })?;
    let config = home.config()?;
    #[cfg(unix)]
    if config.plugins.values().any(|plugin| !plugin.secrets.is_empty()) {
        let mode = std::os::unix::fs::MetadataExt::mode(&home.config_path().metadata()?);
        ensure!(
            mode & 0o077 == 0,
            "{0} holds secrets, and other users can read it: run `chmod 600 {0}`",
            home.config_path().display()
        );
    }
    let installed: Vec<_> = home.stores().iter().map(|store| store.list()).collect::<Result<Vec<_>>>()?.concat();
    if let Some(broken) = installed.iter().find(|plugin| plugin.definition().is_err()) {
        bail!("the plugin {} is broken: `cargo garraia plugin list{}` says why", broken.name, broken.store.flag());
    }
    Ok(format!(
        "{}, with {} and {}",
        home.path().display(),
        ui::count(installed.len(), "plugin"),
        ui::count(config.registries.len(), "registry location")
    ))
}

fn manifest(project: &Path) -> Result<String> {
    let plugin = Manifest::read(&project.join(Manifest::FILE))?.plugin;
    Ok(format!("{} {}", plugin.name, plugin.version))
}

fn sdk(project: &Path) -> Result<String> {
    let workspace = workspace::root_of(project).unwrap_or_else(|| project.into());
    let mentions = |text| {
        [project, &workspace]
            .iter()
            .any(|folder| workspace::read_manifest(folder).is_ok_and(|manifest| manifest.to_string().contains(text)))
    };
    match sdk_copy::freshness(&workspace)? {
        Freshness::Current => Ok(format!("the copy in {} is this tool's", sdk_copy::FOLDER)),
        Freshness::Different => {
            bail!("the copy in {} is old or was edited: run `cargo garraia sdk update`", sdk_copy::FOLDER)
        }
        Freshness::Missing if mentions(sdk_copy::FOLDER) => {
            bail!("the project has no copy of the SDK: run `cargo garraia sdk update`")
        }
        Freshness::Missing if mentions(sdk_copy::PACKAGE) => {
            Ok("it comes from the project's own dependency, not from a copy".into())
        }
        Freshness::Missing => Ok("not used: this is a plain program".into()),
    }
}
