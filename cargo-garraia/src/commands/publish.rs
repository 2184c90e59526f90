use std::path::PathBuf;

use anyhow::{Result, bail};
use garraia_host::text;

use super::PluginArgument;
use crate::cases::report::{self, Entry};
use crate::cases::{self, Bench, Network};
use crate::exit::Exit;
use crate::package::signature::SigningKey;
use crate::package::{Contents, Listing, Release};
use crate::plugin::{Operator, Place, Resolved, block_on, check};
use crate::project::Profile;
use crate::registry::{Published, Registry};
use crate::ui;

/// Build, check and test the plugin, then write its package or upload it
#[derive(clap::Args)]
#[command(after_help = super::examples(&["publish --out-dir dist", "publish --dry-run", "publish --key ~/publisher.key --registry oci://ghcr.io/my-team/plugins"]))]
pub struct Publish {
    #[command(flatten)]
    plugin: PluginArgument,
    /// Where the files go [default: <target>/garraia for a crate, else the current folder]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// Upload to a registry: a name from the config, a folder, or oci://HOST/PATH
    #[arg(long, value_name = "R")]
    registry: Option<String>,
    /// Sign with this minisign secret key
    #[arg(long, value_name = "FILE", env = "GARRAIA_SIGNING_KEY")]
    key: Option<PathBuf>,
    /// List what the package would hold, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl Publish {
    pub fn run(self) -> Result<Exit> {
        let registry = self.registry.as_deref().map(Registry::named).transpose()?;
        let key = self.key.as_deref().filter(|_| !self.dry_run).map(SigningKey::read).transpose()?;
        let resolved = self.plugin.locate()?.resolve(&Profile::Release)?;
        let (bundle, name, version) =
            (resolved.definition.bundle()?, resolved.definition.name(), resolved.definition.version());
        if matches!(resolved.place, Place::Module) {
            return Err(Exit::Invalid
                .because("a bare module has no name or version to publish: put it in a folder with a plugin.toml"));
        }
        check::check(bundle)?;
        run_cases(&resolved)?;

        let contents = Contents::of(bundle)?;
        let archive = contents.pack(name)?;
        let mut listing = Listing::new(bundle, &archive);
        listing.signature = key.map(|key| key.sign(&archive, &listing.file_name())).transpose()?;
        let release = Release { archive, listing };
        // What a host would refuse is better found now.
        release.as_package().unpack()?;
        release.listing.to_json()?;
        let summary = format!(
            "{name} {version} ({}, {})",
            ui::count(contents.files().count(), "file"),
            text::size(release.archive.len() as u64)
        );
        if self.dry_run {
            ui::table(
                ["FILE", "SIZE"],
                contents.files().map(|(path, size)| [format!("{name}/{path}"), text::size(size)]),
            )?;
            ui::status("Would pack", summary);
            return Ok(Exit::Success);
        }

        if let Some(registry) = &registry {
            let verb = if block_on(registry.publish(&release))? == Published::Now { "Published" } else { "Unchanged" };
            ui::status(verb, format_args!("{summary} in {registry}"));
        }
        let folder = match (self.out_dir, &resolved.place) {
            (Some(folder), _) => folder,
            (None, _) if registry.is_some() => return Ok(Exit::Success),
            (None, Place::Crate(project)) => project.output_dir(),
            (None, _) => ".".into(),
        };
        let files = release.write_to(&folder)?;
        ui::status("Packaged", summary);
        files.iter().try_for_each(|file| ui::line(file.display()))?;
        Ok(Exit::Success)
    }
}

/// On the very module that goes into the package. A stranger's package is repacked without being run.
fn run_cases(resolved: &Resolved) -> Result<()> {
    if !matches!(resolved.place, Place::Crate(_) | Place::Folder) {
        return Ok(());
    }
    let (tests, operator) = (cases::load(&resolved.definition.root().join("tests"))?, Operator::default());
    if tests.is_empty() {
        return Ok(());
    }
    let bench = Bench::new(&resolved.definition, &cases::host(&Profile::Release, &tests)?, &operator, Network::Replay)?;
    let entries: Vec<_> = tests
        .iter()
        .zip(cases::run_all(&bench, &tests))
        .map(|(test, verdict)| Entry::new(test.name.clone(), &verdict))
        .collect();
    match entries.iter().filter(|entry| entry.failure.is_some()).count() {
        0 => ui::status("Tested", ui::count(tests.len(), "case")),
        failed => {
            ui::aside(report::failures(&entries));
            bail!("{} failed, so nothing was published: see `cargo garraia test --release`", ui::count(failed, "case"));
        }
    }
    Ok(())
}
