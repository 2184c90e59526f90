use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use semver::Version;

use super::Choice;
use crate::exit::Exit;
use crate::home::Home;
use crate::plugin::{Definition, block_on, consent};
use crate::registry::Registry;
use crate::store::source::{Candidate, SourceOptions};
use crate::store::{Installed, Kind, Origin, Plan, Record, Store};
use crate::ui;

/// Install or upgrade a plugin, after showing what it may do
#[derive(clap::Args)]
#[command(after_help = super::examples(&[
    "plugin install .",
    "plugin install https://example.com/greeter-0.1.0.json",
    "plugin install greeter@0.1",
    "plugin install oci://ghcr.io/my-team/plugins/greeter:0.1.0",
    "plugin install ./telemetry --gaia --trust",
]))]
pub struct Install {
    /// A crate, a plugin folder, a package, the URL of a package or of its JSON, or NAME[@REQUIREMENT]
    source: String,
    #[command(flatten)]
    options: SourceOptions,
    /// Grant what it asks for, without a question
    #[arg(long, short)]
    yes: bool,
    /// Install a process plugin, which has no sandbox
    #[arg(long)]
    trust: bool,
    /// Give it the state, files and secrets of a plugin of the same name from another origin
    #[arg(long)]
    inherit: bool,
}

impl Install {
    pub(super) fn run(self, choice: Choice) -> Result<()> {
        let candidate = Candidate::find(&self.source, &self.options, choice.0)?;
        let kind = match &candidate.definition {
            Definition::Process(plugin) => consent::require_trust(plugin, self.trust).map(|()| Kind::Gaia)?,
            Definition::Wasm(_) if choice.0 == Some(Kind::Gaia) => {
                return Err(Exit::Usage.because("GAIA takes process plugins: make one from this with `cargo garraia build --host gaia`, and install that folder"));
            }
            Definition::Wasm(_) => Kind::Garraia,
        };
        let store = Home::find()?.store(kind)?;
        let plan = store.plan(&candidate)?;
        if !self.inherit {
            ask_to_inherit(&candidate, &plan)?;
        }
        install(&store, &candidate, &plan, self.yes)
    }
}

/// `--yes` is no answer to this, since scripts pass it without a thought for other plugins' secrets.
fn ask_to_inherit(candidate: &Candidate, plan: &Plan) -> Result<()> {
    let (Some(earlier), name) = (&plan.inherits_from, candidate.definition.name()) else { return Ok(()) };
    let facts = format!(
        "the state, files and secrets of `{name}` belong to the plugin from {earlier}, and this one is from {}",
        candidate.record
    );
    ensure!(
        ui::confirm(&format!("Careful: {facts}. Give them to it?"))? == Some(true),
        "{facts}. To start afresh, run `cargo garraia plugin remove {name} --purge` first; to hand them over, pass --inherit"
    );
    Ok(())
}

fn install(store: &Store, candidate: &Candidate, plan: &Plan, yes: bool) -> Result<()> {
    let (name, version, origin) = (candidate.definition.name(), candidate.definition.version(), &candidate.record);
    match (store.kind, plan.is_upgrade) {
        (Kind::Garraia, false) => {
            consent::ask(&format!("{name} {version}, from {origin}, asks to:"), &plan.grants, yes)?
        }
        (Kind::Garraia, true) if !plan.grants.is_empty() => {
            consent::ask(&format!("{name} {version} also asks to:"), &plan.grants, yes)?
        }
        _ => {}
    }
    store.install(candidate, plan)?;
    let replaced = plan.replaces.as_ref().map(|old| format!(", in place of {old}")).unwrap_or_default();
    let installed = store.get(name)?;
    ui::status("Installed", format_args!("{name} {version} in {}{replaced}", installed.folder().display()));
    if !installed.enabled {
        ui::note(format_args!("it stays disabled until `cargo garraia plugin enable {name}{}`", store.flag()));
    }
    let set = store.home.config()?.plugins.remove(name).unwrap_or_default().secrets;
    for secret in candidate
        .definition
        .bundle()
        .iter()
        .flat_map(|bundle| bundle.manifest.secrets.keys())
        .filter(|secret| !set.contains_key(&***secret))
    {
        ui::note(format_args!(
            "give it its secret with `cargo garraia plugin secret set {name} {secret}`, or the variable of that name"
        ));
    }
    Ok(())
}

/// Upgrade plugins from the registries that they came from
#[derive(clap::Args)]
#[command(after_help = super::examples(&["plugin update", "plugin update greeter --yes"]))]
pub struct Update {
    /// [default: every plugin that came from a registry]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Grant whatever more a new version asks for
    #[arg(long, short)]
    yes: bool,
}

impl Update {
    /// One failure does not hold back the other plugins.
    pub(super) fn run(self, choice: Choice) -> Result<()> {
        let plugins = if self.names.is_empty() {
            choice.store()?.list()?
        } else {
            self.names.iter().map(|name| choice.store_of(name)?.get(name)).collect::<Result<_>>()?
        };
        let (mut failed, mut looked_at) = (Vec::new(), 0);
        for plugin in &plugins {
            // Before the record is read, since this notices a module that was replaced by hand.
            let current = plugin.definition().ok().map(|definition| definition.version().clone());
            let result = plugin.store.record(&plugin.name).and_then(|record| match record {
                Some(ref record @ Record { origin: Origin::Registry(ref location), .. }) => {
                    looked_at += 1;
                    self.update(plugin, current, &Registry::recorded(location)?, record)
                }
                _ if self.names.is_empty() => Ok(()),
                _ => bail!("it did not come from a registry: install the new version from its source"),
            });
            if let Err(error) = result {
                ui::error(format_args!("{}: {error:#}", plugin.name));
                failed.push(&plugin.name);
            }
        }
        ensure!(failed.is_empty(), "not updated: {}", ui::list(failed));
        if looked_at == 0 {
            ui::note("no installed plugin came from a registry");
        }
        Ok(())
    }

    fn update(&self, plugin: &Installed, current: Option<Version>, registry: &Registry, record: &Record) -> Result<()> {
        let name = plugin.name.parse().map_err(anyhow::Error::msg)?;
        let (versions, wanted) = (block_on(registry.versions(&name))?, record.requirement.clone().unwrap_or_default());
        let newest = versions
            .iter()
            .rfind(|version| wanted.matches(version))
            .with_context(|| format!("{registry} no longer has a version that matches `{wanted}`"))?;
        if let Some(current) = current.filter(|current| current >= newest) {
            let beyond = versions
                .last()
                .filter(|last| **last > current)
                .map(|last| format!("; {last} is outside `{wanted}`, so install {name}@{last} to get it"));
            ui::status("Unchanged", format_args!("{name} {current}{}", beyond.unwrap_or_default()));
            return Ok(());
        }
        let candidate =
            Candidate::from_registry(registry, &name, newest, record.requirement.clone(), record.key.as_ref())?;
        let plan = plugin.store.plan(&candidate)?;
        ask_to_inherit(&candidate, &plan)?;
        install(&plugin.store, &candidate, &plan, self.yes)
    }
}

impl Registry {
    /// A record holds no password, so the configured spelling of its location is used where there is one.
    fn recorded(location: &str) -> Result<Self> {
        let configured =
            Self::chosen(None).unwrap_or_default().into_iter().find(|registry| registry.to_string() == location);
        configured.map_or_else(|| Self::at(location, Path::new(".")), Ok)
    }
}
