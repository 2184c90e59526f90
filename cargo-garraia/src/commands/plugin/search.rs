use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::plugin::block_on;
use crate::registry::Registry;
use crate::ui;

/// Search the registries by name and description
#[derive(clap::Args)]
#[command(after_help = super::examples(&["plugin search translate", "plugin search --registry https://example.com/plugins"]))]
pub struct Search {
    /// [default: list everything]
    words: Vec<String>,
    /// Search this registry alone
    #[arg(long, value_name = "R")]
    registry: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Search {
    /// A registry that is down does not hide what the others have.
    pub fn run(self) -> Result<()> {
        let (mut rows, mut failed) = (Vec::new(), 0);
        for registry in Registry::chosen(self.registry.as_deref())? {
            match block_on(registry.search(&self.words.join(" "))) {
                Ok(offers) => rows.extend(offers.into_iter().map(|offer| {
                    [offer.name.to_string(), offer.version.to_string(), registry.to_string(), offer.description]
                })),
                Err(error) => {
                    ui::error(format_args!("{error:#}"));
                    failed += 1;
                }
            }
        }
        if self.json {
            let objects = rows.iter().map(|[name, version, registry, description]| json!({ "name": name, "version": version, "registry": registry, "description": description }));
            ui::json(&objects.collect::<Value>())?;
        } else if rows.is_empty() {
            ui::note("no plugin matches");
        } else {
            ui::table(["NAME", "VERSION", "REGISTRY", "DESCRIPTION"], rows)?;
        }
        ensure!(failed == 0, "the results are incomplete, since not every registry answered");
        Ok(())
    }
}
