use std::path::PathBuf;

use anyhow::Result;
use garraia_host::manifest::Name;

use crate::exit::Exit;
use crate::project::scaffold::{self, Template};
use crate::ui;

/// Create a plugin that builds, passes its tests and is ready to publish
#[derive(clap::Args)]
#[command(after_help = super::examples(&["new greeter", "new weather --template http"]))]
pub struct New {
    /// A folder that does not exist yet, or is empty
    path: PathBuf,
    #[arg(long, short, value_name = "T", default_value = "basic")]
    template: Template,
    /// The plugin's name [default: from the folder's]
    #[arg(long)]
    name: Option<Name>,
}

impl New {
    pub fn run(self) -> Result<Exit> {
        let path = dunce::canonicalize(&self.path).or_else(|_| std::path::absolute(&self.path))?;
        let folder = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let loses_letters = self.name.is_none() && !folder.is_ascii();
        let name = self.name.unwrap_or_else(|| Name::closest_to(&folder));
        scaffold::create(&path, &name, self.template)?;
        ui::status("Created", format_args!("the plugin {name} in {}", self.path.display()));
        if loses_letters {
            ui::warning(format_args!(
                "a plugin's name is ASCII, so this one is `{name}`: for another, create it again with --name"
            ));
        }
        let trust = if matches!(self.template, Template::Python) { " --trust" } else { "" };
        ui::note(format_args!("in that folder, try `cargo garraia test{trust}`; its README.md has the rest"));
        Ok(Exit::Success)
    }
}
