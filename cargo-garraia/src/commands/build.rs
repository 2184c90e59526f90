use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use garraia_host::manifest::{Limits, Within};
use garraia_host::{Bundle, Manifest, text};

use super::PluginArgument;
use crate::exit::Exit;
use crate::package::Contents;
use crate::plugin::{Place, check};
use crate::process::{self, ProcessLimits, ProcessManifest};
use crate::project::Profile;
use crate::ui;

/// For the sandbox to start and compile the module.
const START_UP_SECS: u64 = 10;

/// Write the plugin's folder: plugin.toml, NAME.wasm and its data
#[derive(clap::Args)]
#[command(after_help = super::examples(&["build", "build --out-dir dist/greeter", "build --host gaia"]))]
pub struct Build {
    #[command(flatten)]
    plugin: PluginArgument,
    /// [default: <target>/garraia/NAME]
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// A cargo profile; `dev` keeps source lines for backtraces
    #[arg(long, value_name = "P", default_value = "release")]
    profile: Profile,
    /// The host that the folder is for
    #[arg(long, default_value = "garraia")]
    host: Host,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Host {
    #[value(alias = "stock")]
    Garraia,
    /// Adds a plugin.json whose command runs the module in the sandbox
    Gaia,
}

impl Build {
    pub fn run(self) -> Result<Exit> {
        let resolved = self.plugin.locate()?.resolve(&self.profile)?;
        let (bundle, name) = (resolved.definition.bundle()?, resolved.definition.name());
        check::warnings(bundle).iter().for_each(ui::warning);
        let contents = Contents::of(bundle)?;
        let folder = match (self.out_dir, &resolved.place) {
            (Some(folder), _) => folder,
            (None, Place::Crate(project)) if self.host == Host::Gaia => {
                project.output_dir().join(format!("{name}.gaia"))
            }
            (None, Place::Crate(project)) => project.output_dir().join(name),
            (None, _) => {
                return Err(Exit::Usage.because(format_args!("{name} is built already: pass --out-dir to copy it")));
            }
        };
        if folder.canonicalize().is_ok_and(|folder| bundle.root.canonicalize().is_ok_and(|root| root == folder)) {
            // Everything else is there already.
            fs::write(folder.join(format!("{name}.wasm")), bundle.wasm())
                .with_context(|| format!("cannot write to {}", folder.display()))?;
        } else {
            make_room(bundle, &contents, &folder)?;
            contents.write_to(&folder)?;
        }
        if self.host == Host::Gaia {
            write_gaia_manifest(bundle, &folder)?;
        }
        ui::status(
            "Built",
            format_args!("{name} {} ({})", resolved.definition.version(), text::size(bundle.wasm().len() as u64)),
        );
        ui::line(folder.display())?;
        Ok(Exit::Success)
    }
}

/// An earlier build of this plugin loses its old data. Anything else in the way is the user's, and stays.
fn make_room(bundle: &Bundle, contents: &Contents, folder: &Path) -> Result<()> {
    let earlier = Manifest::read(&folder.join(Manifest::FILE)).ok();
    let is_build =
        |earlier: &Manifest| earlier.plugin.name == bundle.manifest.plugin.name && !folder.join("Cargo.toml").exists();
    let Some(earlier) = earlier.filter(is_build) else {
        return match contents.files().map(|(path, _)| folder.join(path)).find(|path| path.symlink_metadata().is_ok()) {
            Some(path) => bail!(
                "{} is there already, and is not from a build of this plugin: move it, or choose another --out-dir",
                path.display()
            ),
            None => Ok(()),
        };
    };
    let written =
        [&earlier, &bundle.manifest].map(|manifest| &manifest.permissions.filesystem_write_paths[..]).concat();
    for data in &earlier.permissions.filesystem_read_paths {
        let path = data.under(folder);
        let holds_source =
            path.canonicalize().is_ok_and(|path| bundle.root.canonicalize().is_ok_and(|root| root.starts_with(path)));
        if !holds_source && !written.iter().any(|written| data.contains(written) || written.contains(data)) {
            let _ = fs::remove_dir_all(path);
        }
    }
    Ok(())
}

fn write_gaia_manifest(bundle: &Bundle, folder: &Path) -> Result<()> {
    let (plugin, program) = (&bundle.manifest.plugin, std::env::current_exe()?);
    // By name where that finds this program, so that the folder works on another machine too.
    let on_path = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| Some(&*folder) == program.parent());
    // The limits on the process must leave room for those of the sandbox inside it.
    let (limits, usual) = (bundle.manifest.limits, Limits::default());
    let manifest = ProcessManifest {
        name: plugin.name.to_string(),
        version: plugin.version.clone(),
        description: plugin.description.clone(),
        command: if on_path { "cargo-garraia".into() } else { program.display().to_string() },
        args: ["mcp", "--own-names", "."].map(String::from).into(),
        tools: crate::package::tools_provided(&plugin.name, bundle.tools()),
        subagents: Vec::new(),
        timeout_secs: (limits.timeout_secs > usual.timeout_secs)
            .then(|| Within::clamped(limits.timeout_secs.get() + START_UP_SECS)),
        max_output_bytes: (limits.max_output_bytes > usual.max_output_bytes)
            .then(|| Within::clamped(limits.max_output_bytes.get() * ProcessLimits::OUTPUT_FACTOR)),
        others: Default::default(),
    };
    fs::write(folder.join(process::MANIFEST), serde_json::to_string_pretty(&manifest)? + "\n")
        .with_context(|| format!("cannot write to {}", folder.display()))
}
