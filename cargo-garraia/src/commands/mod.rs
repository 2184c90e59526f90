//! The command line. Each command's flags, help and behaviour share a file.

mod bench;
mod build;
mod check;
mod doctor;
mod inspect;
mod keygen;
mod mcp;
mod new;
mod plugin;
mod publish;
mod run;
mod sdk;
mod serve;
mod test;
mod watch;

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::exit::Exit;
use crate::plugin::{Located, locate};
use crate::ui;

/// Create, build, test, publish and serve GarraIA plugins
#[derive(Parser)]
#[command(name = "cargo-garraia", bin_name = "cargo garraia", version, after_help = examples(&["new greeter", "test greeter", "publish greeter"]))]
enum Command {
    New(new::New),
    Build(build::Build),
    Check(check::Check),
    Run(run::Run),
    Test(test::Test),
    Watch(watch::Watch),
    Inspect(inspect::Inspect),
    Bench(bench::Bench),
    Publish(publish::Publish),
    Keygen(keygen::Keygen),
    Plugin(plugin::Plugin),
    Mcp(mcp::Mcp),
    Serve(serve::Serve),
    Sdk(sdk::Sdk),
    Doctor(doctor::Doctor),
    /// Print a shell's completion script for cargo-garraia
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/cargo-garraia"]))]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn run() -> Result<Exit> {
    // Cargo passes the subcommand's name as the first argument.
    let arguments = std::env::args_os()
        .enumerate()
        .filter(|(index, argument)| *index != 1 || argument != "garraia")
        .map(|(_, argument)| argument);
    let result = match Command::parse_from(arguments) {
        Command::New(command) => command.run(),
        Command::Build(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Run(command) => command.run(),
        Command::Test(command) => command.run(),
        Command::Watch(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Publish(command) => command.run(),
        Command::Keygen(command) => command.run(),
        Command::Plugin(command) => command.run(),
        Command::Mcp(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Sdk(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "cargo-garraia", &mut script);
            // clap_complete spells a name with a hyphen in two ways for bash, which then finds no subcommand.
            let script = String::from_utf8(script)?.replace("cargo__subcmd__garraia", "cargo__garraia");
            ui::output(script.as_bytes()).map(|()| Exit::Success)
        }
    };
    crate::process::groups::kill_all();
    result
}

#[derive(clap::Args)]
struct PluginArgument {
    /// A crate, a plugin folder, a package, a .wasm file or an installed name [default: the current crate]
    plugin: Option<PathBuf>,
}

impl PluginArgument {
    fn locate(&self) -> Result<Located> {
        locate(self.plugin.as_deref())
    }
}

fn examples(commands: &[&str]) -> String {
    commands.iter().fold("Examples:".into(), |text, command| format!("{text}\n  cargo garraia {command}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example() {
        fn visit(command: &clap::Command) {
            assert!(
                command.get_after_help().is_some_and(|help| help.to_string().starts_with("Examples:")),
                "{}",
                command.get_name()
            );
            command.get_subcommands().for_each(visit);
        }
        Command::command().debug_assert();
        visit(&Command::command());
    }
}
