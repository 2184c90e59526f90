use anyhow::Result;

use super::PluginArgument;
use crate::exit::Exit;
use crate::package::Contents;
use crate::plugin::{Audience, Definition, Operator, Place, Resolved, Runner, block_on, check};
use crate::process::{Offer, ProcessPlugin};
use crate::project::Profile;
use crate::ui;

/// Check the manifest, the module, and one against the other
#[derive(clap::Args)]
#[command(after_help = super::examples(&["check", "check greeter-0.1.0.tar.gz --host stock"]))]
pub struct Check {
    #[command(flatten)]
    plugin: PluginArgument,
    /// Also check it against another host
    #[arg(long)]
    host: Option<Host>,
    /// Start a process plugin, to compare its tools with plugin.json
    #[arg(long)]
    trust: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Host {
    /// An unmodified GarraIA
    Stock,
}

impl Check {
    pub fn run(self) -> Result<Exit> {
        let resolved = self.plugin.locate()?.resolve(&Profile::Release)?;
        match &resolved.definition {
            Definition::Wasm(bundle) => {
                check::check(bundle)?;
                if let (Place::Crate(_) | Place::Folder, Err(problem)) = (&resolved.place, Contents::of(bundle)) {
                    ui::warning(format_args!("it runs, but cannot be built, published or installed: {problem:#}"));
                }
            }
            Definition::Process(plugin) => self.check_process(&resolved, plugin)?,
        }
        if let Some(Host::Stock) = self.host {
            let Definition::Wasm(bundle) = &resolved.definition else {
                return Err(Exit::Invalid
                    .because("stock GarraIA runs no process plugins: serve this one to it with `cargo garraia mcp`"));
            };
            let findings = check::against_stock(bundle);
            findings.differences.iter().for_each(|difference| ui::note(format_args!("on stock GarraIA, {difference}")));
            ui::note(
                "stock GarraIA's agent reaches plugins only through MCP: see `cargo garraia mcp --print-config garraia`",
            );
            if !findings.faults.is_empty() {
                return Err(Exit::Invalid.because(findings.faults.join("\n")));
            }
        }
        ui::status("Checked", format_args!("{} {}", resolved.definition.name(), resolved.definition.version()));
        Ok(Exit::Success)
    }

    fn check_process(&self, resolved: &Resolved, plugin: &ProcessPlugin) -> Result<()> {
        plugin.check_program()?;
        if plugin.tools.is_empty() {
            ui::warning("plugin.json declares no `tools`, so none is exposed");
        }
        if !self.trust && !matches!(&resolved.place, Place::Installed(installed) if installed.enabled) {
            ui::note("the program was not started: pass --trust to compare its tools with plugin.json");
            return Ok(());
        }
        let host = crate::home::host().concurrency(1).build()?;
        let Runner::Process(supervisor) = resolved.runner(&host, &Operator::default(), Audience::Nobody, |_| ())?
        else {
            unreachable!("it is a process plugin");
        };
        let missing = |offer, declared: &[String]| -> Result<Vec<String>> {
            let offered = block_on(supervisor.declared(offer))?;
            Ok(declared.iter().filter(|name| !offered.iter().any(|item| item["name"] == **name)).cloned().collect())
        };
        let tools = missing(Offer::Tools, &plugin.manifest.tools)?;
        if !tools.is_empty() {
            return Err(Exit::Invalid.because(format_args!(
                "plugin.json declares tools that the program does not offer: {}",
                ui::list(tools)
            )));
        }
        if !plugin.manifest.subagents.is_empty() {
            for name in missing(Offer::Prompts, &plugin.manifest.subagents)? {
                ui::note(format_args!(
                    "the program offers no prompt `{name}`, so that subagent is listed but not served"
                ));
            }
        }
        Ok(())
    }
}
