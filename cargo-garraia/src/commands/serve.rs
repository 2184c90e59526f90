use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::exit::Exit;
use crate::home::{self, Home};
use crate::plugin::catalog::Catalog;
use crate::plugin::{Located, Operator, block_on, locate};
use crate::project::Profile;
use crate::project::watcher::Watcher;
use crate::server::{self, Settings};
use crate::store::Kind;
use crate::ui;

/// Serve the REST API, MCP over HTTP, and a page to try plugins
#[derive(clap::Args)]
#[command(after_help = super::examples(&["serve", "serve ./greeter --listen 127.0.0.1:8080"]))]
pub struct Serve {
    /// Serve these besides the installed plugins; a crate is rebuilt at each save
    #[arg(value_name = "PLUGIN")]
    plugins: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    operator: Operator,
}

impl Serve {
    pub fn run(self) -> Result<Exit> {
        let (home, listener) = (Home::find()?, server::listen(self.settings.listen)?);
        let host = home::host().concurrency(self.settings.max_calls).build()?;
        let catalog = Arc::new(Catalog::new(host, self.operator.clone(), home.stores(), None));
        let mut names = BTreeSet::new();
        for plugin in &self.plugins {
            let located = locate(Some(plugin))?;
            let watcher = match &located {
                Located::Installed(_) => continue,
                Located::Crate(root) => Some((root.clone(), Watcher::start(root, Vec::new())?)),
                _ => None,
            };
            let resolved = located.resolve(&Profile::Release)?;
            resolved.admit(&self.operator)?;
            let (name, catalog) = (resolved.definition.name().to_owned(), catalog.clone());
            if !names.insert(name.clone()) {
                return Err(Exit::Usage
                    .because(format_args!("two of the plugins are named {name}: leave one out, or rename it")));
            }
            catalog.offer(resolved);
            if let Some((root, watcher)) = watcher {
                std::thread::spawn(move || rebuild_on_save(&catalog, name, root, watcher));
            }
        }
        block_on(server::serve(
            listener,
            catalog,
            home.store(Kind::Garraia)?,
            self.settings,
            self.operator.allow_private,
        ))
        .map(|()| Exit::Success)
    }
}

fn rebuild_on_save(catalog: &Catalog, mut name: String, root: PathBuf, mut watcher: Watcher) {
    while watcher.wait().inspect_err(|error| ui::error(format_args!("{name} is no longer rebuilt: {error:#}"))).is_ok()
    {
        match Located::Crate(root.clone()).resolve(&Profile::Release) {
            Ok(resolved) => {
                let old_name = std::mem::replace(&mut name, resolved.definition.name().into());
                catalog.offer(resolved);
                if old_name != name {
                    catalog.forget(&old_name);
                }
                ui::status("Rebuilt", &name);
            }
            Err(error) => {
                ui::error(format_args!("{error:#}"));
                catalog.withdraw(&name, format!("{error:#}; the server's terminal has the details"));
            }
        }
    }
}
