//! `cargo garraia plugin …`

mod install;
mod list;
mod search;
mod settings;
mod state;

use anyhow::Result;

use super::examples;
use crate::exit::Exit;
use crate::home::Home;
use crate::store::{Data, Kind, Store};
use crate::ui;

/// Install and manage plugins
#[derive(clap::Args)]
#[command(after_help = examples(&["plugin install greeter-0.1.0.tar.gz", "plugin list"]))]
pub struct Plugin {
    #[command(subcommand)]
    action: Action,
    /// Use GAIA's folder of process plugins
    #[arg(long, global = true)]
    gaia: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    List(list::List),
    Install(install::Install),
    Update(install::Update),
    Search(search::Search),
    /// Put a disabled plugin back in use
    #[command(after_help = examples(&["plugin enable greeter"]))]
    Enable {
        name: String,
    },
    /// Take a plugin out of every host's sight, and keep its data
    #[command(after_help = examples(&["plugin disable greeter"]))]
    Disable {
        name: String,
    },
    /// Uninstall a plugin
    #[command(after_help = examples(&["plugin remove greeter", "plugin remove greeter --purge"]))]
    Remove {
        name: String,
        /// Also delete its state, write folders, settings and secrets
        #[arg(long)]
        purge: bool,
    },
    Config(settings::Config),
    Secret(settings::Secret),
    State(state::State),
    Publish(super::publish::Publish),
}

/// The store that `--gaia` chose, if it chose one.
#[derive(Clone, Copy)]
struct Choice(Option<Kind>);

impl Choice {
    /// Without the flag, GarraIA's.
    fn store(self) -> Result<Store> {
        Home::find()?.store(self.0.unwrap_or(Kind::Garraia))
    }

    /// Without the flag, a name is looked up in both homes, and then among their removed plugins.
    fn store_of(self, name: &str) -> Result<Store> {
        let home = Home::find()?;
        let holder = || {
            let stores = home.stores();
            let installed = stores.iter().find(|store| store.find(name).is_some());
            installed.or_else(|| stores.iter().find(|store| store.record_path(name).exists())).map(|store| store.kind)
        };
        home.store(self.0.or_else(holder).unwrap_or(Kind::Garraia))
    }
}

impl Plugin {
    pub fn run(self) -> Result<Exit> {
        let choice = Choice(self.gaia.then_some(Kind::Gaia));
        match self.action {
            Action::List(command) => command.run(choice),
            Action::Install(command) => command.run(choice),
            Action::Update(command) => command.run(choice),
            Action::Search(command) => command.run(),
            Action::Enable { name } => {
                choice.store_of(&name)?.set_enabled(&name, true).map(|()| ui::status("Enabled", name))
            }
            Action::Disable { name } => {
                choice.store_of(&name)?.set_enabled(&name, false).map(|()| ui::status("Disabled", name))
            }
            Action::Remove { name, purge } => {
                remove(&choice.store_of(&name)?, &name, if purge { Data::Purge } else { Data::Keep })
            }
            Action::Config(command) => command.run(choice),
            Action::Secret(command) => command.run(choice),
            Action::State(command) => command.run(choice),
            Action::Publish(command) => return command.run(),
        }?;
        Ok(Exit::Success)
    }
}

fn remove(store: &Store, name: &str, data: Data) -> Result<()> {
    let is_kept = store.remove(name, data)?;
    let what = if store.kind == Kind::Gaia {
        "files, variables and limits"
    } else {
        "state, write folders, settings and secrets"
    };
    ui::status("Removed", if data == Data::Purge { format!("{name}, with its {what}") } else { name.into() });
    if is_kept {
        let flag = store.flag();
        ui::note(format_args!("its {what} are kept: `cargo garraia plugin remove {name} --purge{flag}` deletes them"));
    }
    Ok(())
}
