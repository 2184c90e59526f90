use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::exit::{Exit, OrExit};
use crate::project::{sdk_copy, workspace};
use crate::ui;

/// Manage the project's copy of the SDK
#[derive(clap::Args)]
#[command(after_help = super::examples(&["sdk update"]))]
pub struct Sdk {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add or refresh the copy in the crate's workspace, and make the crate depend on it
    #[command(after_help = super::examples(&["sdk update", "sdk update plugins/greeter"]))]
    Update {
        /// A crate or a workspace [default: the current one]
        path: Option<PathBuf>,
    },
}

impl Sdk {
    pub fn run(self) -> Result<Exit> {
        let Action::Update { path } = self.action;
        let start = path.unwrap_or_else(|| ".".into());
        let start = dunce::canonicalize(&start).with_context(|| format!("cannot open {}", start.display()))?;
        let package = start.ancestors().find(|folder| folder.join("Cargo.toml").is_file());
        let package = package
            .context("there is no Cargo.toml here or above: run this in a crate, or start one with `cargo garraia new`")
            .or_exit(Exit::Usage)?;
        let is_crate = workspace::read_manifest(package)?.contains_key("package");
        let workspace = workspace::root_of(package).unwrap_or_else(|| package.into());
        if sdk_copy::is_original(&workspace) {
            ui::status("Unchanged", "this workspace holds the SDK's own source");
            return Ok(Exit::Success);
        }
        let verb = if sdk_copy::refresh(&workspace)? { "Updated" } else { "Unchanged" };
        ui::status(
            verb,
            format_args!("the SDK {} in {}", env!("CARGO_PKG_VERSION"), workspace.join(sdk_copy::FOLDER).display()),
        );
        if is_crate && sdk_copy::depend(package, &workspace)? {
            ui::status("Added", format_args!("garraia-sdk to {}", package.join("Cargo.toml").display()));
            ui::note("a tool's types also need `cargo add serde --features derive` and `cargo add schemars`");
        }
        Ok(Exit::Success)
    }
}
