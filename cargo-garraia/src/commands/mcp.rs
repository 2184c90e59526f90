use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::exit::Exit;
use crate::home::{self, Home};
use crate::mcp::{self, Naming, Server};
use crate::plugin::catalog::Catalog;
use crate::plugin::{Located, Operator, block_on, locate};
use crate::project::Profile;
use crate::ui;

/// Serve plugins to an agent, as an MCP server on stdio
#[derive(clap::Args)]
#[command(after_help = super::examples(&["mcp", "mcp summarizer ./greeter", "mcp --print-config claude"]))]
pub struct Mcp {
    /// Crates, plugin folders, packages, .wasm files or installed names [default: every enabled plugin]
    #[arg(value_name = "PLUGIN")]
    plugins: Vec<PathBuf>,
    /// Print this client's entry for the server, and exit
    #[arg(long, value_name = "CLIENT")]
    print_config: Option<Client>,
    /// For a single plugin: name its tools TOOL, not PLUGIN_TOOL
    #[arg(long)]
    own_names: bool,
    #[command(flatten)]
    operator: Operator,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Client {
    Garraia,
    Claude,
    Cursor,
}

impl Mcp {
    pub fn run(self) -> Result<Exit> {
        ensure!(
            !self.own_names || self.plugins.len() == 1,
            Exit::Usage.because("--own-names is for exactly one PLUGIN")
        );
        if let Some(client) = self.print_config {
            return self.print_config(client);
        }
        let (mut names, mut named) = (Vec::new(), Vec::new());
        for plugin in &self.plugins {
            let located = locate(Some(plugin))?;
            let is_installed = matches!(located, Located::Installed(_));
            let resolved = located.resolve(&Profile::Release)?;
            resolved.admit(&self.operator)?;
            let name = resolved.definition.name().to_owned();
            ensure!(
                !names.contains(&name),
                Exit::Usage.because(format_args!("two of the plugins are named {name}: leave one out"))
            );
            names.push(name);
            // An installed one is followed through its upgrades.
            named.extend((!is_installed).then_some(resolved));
        }
        let stores =
            if named.len() == self.plugins.len() && !named.is_empty() { Vec::new() } else { Home::find()?.stores() };
        let catalog =
            Catalog::new(home::host().build()?, self.operator, stores, Some(names).filter(|names| !names.is_empty()));
        named.into_iter().for_each(|resolved| catalog.offer(resolved));
        let server = Server::new(Arc::new(catalog), if self.own_names { Naming::Own } else { Naming::Qualified }, None);
        block_on(mcp::serve_stdio(server)).map(|()| Exit::Success)
    }

    /// Everything is spelled out, since a client may start the server anywhere and with no variables.
    fn print_config(&self, client: Client) -> Result<Exit> {
        let home = Home::find()?;
        let mut arguments = vec!["mcp".to_owned()];
        for plugin in &self.plugins {
            let located = locate(Some(plugin))?;
            let is_installed = matches!(located, Located::Installed(_));
            // A missing --trust is better seen here than in a client's log.
            if matches!(located, Located::Folder(_)) {
                located.resolve(&Profile::Release)?.admit(&self.operator)?;
            }
            arguments
                .push(if is_installed { plugin.clone() } else { dunce::canonicalize(plugin)? }.display().to_string());
        }
        let flags = [("--own-names", self.own_names), ("--trust", self.operator.trust), ("--yes", self.operator.yes)];
        arguments.extend(flags.into_iter().filter(|(_, set)| *set).map(|(flag, _)| flag.into()));
        arguments.extend(
            self.operator.allow_private.iter().flat_map(|endpoint| ["--allow-private".into(), endpoint.to_string()]),
        );

        let mut variables = json!({ home::VARIABLE: home.path() });
        // For GAIA's home, for process plugins, and for cargo where PLUGIN is a crate. Windows opens no socket
        // without `SystemRoot`.
        for name in ["HOME", "USERPROFILE", "SystemRoot", "PATH", "CARGO_HOME", "RUSTUP_HOME"] {
            std::env::var(name).into_iter().for_each(|value| variables[name] = value.into());
        }
        let entry = json!({ "mcpServers": { "plugins": { "command": std::env::current_exe()?, "args": arguments, "env": variables } } });
        ui::note(match client {
            Client::Garraia => format!("add this to {}", home.path().join("mcp.json").display()),
            Client::Claude => "add this to claude_desktop_config.json, or to a project's .mcp.json".into(),
            Client::Cursor => "add this to ~/.cursor/mcp.json, or to a project's .cursor/mcp.json".into(),
        });
        ui::line(format_args!("{entry:#}")).map(|()| Exit::Success)
    }
}
