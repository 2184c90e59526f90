//! A plugin's settings and secrets, in the operator's config.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use garraia_host::manifest::toml_to_json;
use garraia_host::{files, text};
use serde_json::Value;
use toml_edit::Item;

use super::{Choice, examples};
use crate::exit::Exit;
use crate::plugin::{Definition, setting_value};
use crate::store::{Kind, Store};
use crate::ui;

const MAX_SECRET_BYTES: u64 = 64 << 10;

/// Show or change an installed plugin's settings; for a process plugin, its variables
#[derive(clap::Args)]
#[command(after_help = examples(&["plugin config list notes", "plugin config set notes channel ops"]))]
pub struct Config {
    #[command(subcommand)]
    action: ConfigAction,
}

#[derive(clap::Subcommand)]
enum ConfigAction {
    /// Show each setting with its value
    #[command(after_help = examples(&["plugin config list notes"]))]
    List { name: String },
    /// Give a setting a value
    #[command(after_help = examples(&["plugin config set notes max_notes 500"]))]
    Set {
        name: String,
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Go back to a setting's default
    #[command(after_help = examples(&["plugin config unset notes channel"]))]
    Unset { name: String, key: String },
}

/// Store an installed plugin's secrets, for this user alone
#[derive(clap::Args)]
#[command(after_help = examples(&["plugin secret set translator DEEPL_API_KEY"]))]
pub struct Secret {
    #[command(subcommand)]
    action: SecretAction,
}

#[derive(clap::Subcommand)]
enum SecretAction {
    /// Show which secrets are set, never their values
    #[command(after_help = examples(&["plugin secret list translator"]))]
    List { name: String },
    /// Ask for the value without echoing it, or read it from stdin
    #[command(after_help = examples(&["plugin secret set translator DEEPL_API_KEY < key.txt"]))]
    Set { name: String, key: String },
    /// Delete a stored secret
    #[command(after_help = examples(&["plugin secret unset translator DEEPL_API_KEY"]))]
    Unset { name: String, key: String },
}

impl Config {
    pub(super) fn run(self, choice: Choice) -> Result<()> {
        let (ConfigAction::List { name } | ConfigAction::Set { name, .. } | ConfigAction::Unset { name, .. }) =
            &self.action;
        let store = choice.store_of(name)?;
        match (&self.action, store.get(name)?.definition()?) {
            (ConfigAction::List { .. }, Definition::Process(_)) => list_variables(&store, name),
            (ConfigAction::List { .. }, Definition::Wasm(bundle)) => {
                let (declared, set) =
                    (&bundle.manifest.config, store.home.config()?.plugins.remove(name).unwrap_or_default().config);
                let keys: BTreeSet<_> = declared.keys().chain(set.keys()).collect();
                let row = |key: &String| {
                    let (setting, own) = (declared.get(key), set.get(key).cloned().map(toml_to_json));
                    let value = own
                        .map(|value| value.to_string())
                        .or_else(|| Some(format!("{} (default)", setting?.default.as_ref()?)));
                    [
                        key.clone(),
                        value.unwrap_or_else(|| "(unset)".into()),
                        setting.map(|setting| setting.description.clone()).unwrap_or_default(),
                    ]
                };
                ui::table(["KEY", "VALUE", "DESCRIPTION"], keys.into_iter().map(row))
            }
            (ConfigAction::Set { key, value, .. }, definition) => {
                let value = definition
                    .bundle()
                    .map_or_else(|_| Value::from(&**value), |bundle| setting_value(&bundle.manifest, key, value));
                let value = serde::Serialize::serialize(&value, toml_edit::ser::ValueSerializer::new())
                    .context("TOML cannot hold this value: to clear a setting, use `unset`")?;
                write(&store, name, "config", key, Some(value))
            }
            (ConfigAction::Unset { key, .. }, _) => write(&store, name, "config", key, None),
        }
    }
}

impl Secret {
    pub(super) fn run(self, choice: Choice) -> Result<()> {
        let (SecretAction::List { name } | SecretAction::Set { name, .. } | SecretAction::Unset { name, .. }) =
            &self.action;
        let store = choice.store_of(name)?;
        match (&self.action, store.get(name)?.definition()?) {
            (SecretAction::List { .. }, Definition::Process(_)) => list_variables(&store, name),
            (SecretAction::List { .. }, Definition::Wasm(bundle)) => {
                let (manifest, set) = (&bundle.manifest, store.home.config()?.plugins.remove(name).unwrap_or_default());
                let row = |key: &str, stored: &BTreeMap<_, _>, reader| {
                    let source = match (stored.contains_key(key), std::env::var_os(key)) {
                        (true, _) => "stored",
                        (false, Some(_)) => "from the variable",
                        (false, None) => "unset",
                    };
                    [key.into(), source.into(), reader]
                };
                let secrets =
                    manifest.secrets.iter().map(|(key, secret)| row(key, &set.secrets, ui::list(&secret.hosts)));
                let variables =
                    manifest.permissions.env_vars.iter().map(|key| row(key, &set.env, "the plugin itself".into()));
                ui::table(["SECRET", "VALUE", "SENT TO"], secrets.chain(variables))
            }
            (SecretAction::Set { key, .. }, definition) => {
                let mut table = "secrets";
                if let Some(manifest) = definition
                    .bundle()
                    .ok()
                    .map(|bundle| &bundle.manifest)
                    .filter(|manifest| !manifest.secrets.contains_key(&**key))
                {
                    // The guide's plugins take their keys as variables, which a client may not pass on.
                    let known: Vec<_> =
                        manifest.secrets.keys().chain(&manifest.permissions.env_vars).map(|name| &**name).collect();
                    // Not echoed, since it may be the value, typed in the wrong place.
                    ensure!(
                        known.contains(&&**key),
                        Exit::Usage.because(format_args!(
                            "{name} declares no such secret or variable; it has: {}",
                            ui::list(known)
                        ))
                    );
                    table = "env";
                }
                write(&store, name, table, key, Some(read_secret(key)?.into()))
            }
            (SecretAction::Unset { key, .. }, _) => {
                // By where it is stored, since the version in use may no longer declare it.
                let is_variable = store.home.config()?.plugins.get(name).is_some_and(|set| set.env.contains_key(key));
                write(&store, name, if is_variable { "env" } else { "secrets" }, key, None)
            }
        }
    }
}

fn read_secret(key: &str) -> Result<String> {
    let value = if std::io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Value of {}: ", text::printable_line(key)))?
    } else {
        text::decode(&files::read_stream(std::io::stdin(), 0, MAX_SECRET_BYTES).context("cannot read the secret")?)
            .context("cannot read the secret")?
            .into_owned()
    };
    ensure!(!value.trim().is_empty(), "the secret is empty, so nothing was stored: type it, or pipe it to stdin");
    Ok(value.trim().into())
}

/// Any of them may be a secret, so no value is shown.
fn list_variables(store: &Store, name: &str) -> Result<()> {
    ui::table(["VARIABLE"], store.home.config()?.gaia.remove(name).unwrap_or_default().env.into_keys().map(|key| [key]))
}

fn write(store: &Store, name: &str, table: &str, key: &str, value: Option<toml_edit::Value>) -> Result<()> {
    let keys = [store.config_section(), name, if store.kind == Kind::Gaia { "env" } else { table }];
    let (is_setting, mut was_set) = (value.is_some(), false);
    // As a change of the store, so that running servers see it at once.
    store.change(|| {
        store.claim(name)?;
        store.home.edit_config(&keys, |table| match (value, table.get_mut(key).and_then(Item::as_value_mut)) {
            // In place, which keeps the comments around it.
            (Some(mut value), Some(old)) => {
                value.decor_mut().clone_from(old.decor());
                *old = value;
            }
            (Some(value), None) => _ = table.insert(key, Item::Value(value)),
            (None, _) => was_set = table.remove(key).is_some(),
        })
    })?;
    match (is_setting, was_set) {
        (true, _) => ui::status("Set", format_args!("{key} of {name}")),
        (false, true) => ui::status("Unset", format_args!("{key} of {name}")),
        (false, false) => ui::status("Unchanged", format_args!("{name} has nothing stored under that name")),
    }
    Ok(())
}
