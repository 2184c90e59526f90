//! A new project, from one of the cargo-generate templates that the binary carries.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cargo_metadata::MetadataCommand;
use garraia_host::manifest::Name;
use include_dir::{Dir, File};

use super::{sdk_copy, workspace};
use crate::exit::Exit;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Template {
    /// One tool, with no permissions
    #[value(alias = "default")]
    Basic,
    /// Calls a web API with a secret that the host adds
    Http,
    /// Several tools that share state and settings
    Stateful,
    /// A GAIA process plugin in Python, with no sandbox
    #[value(alias = "process")]
    Python,
}

/// Names that cargo refuses for a program, or that would collide with a dependency.
const RESERVED: &str = "build deps examples incremental test std core alloc self super crate garraia garraia-sdk garraia-sdk-macros serde serde-json schemars";

pub fn create(path: &Path, name: &Name, template: Template) -> Result<()> {
    if name.starts_with(|c: char| c.is_ascii_digit()) || RESERVED.split(' ').any(|reserved| reserved == &**name) {
        return Err(Exit::Usage.because(format_args!(
            "cargo cannot have a program called `{name}`: choose another with --name, such as my-{name}"
        )));
    }
    let existed = path.exists();
    let is_empty = path.read_dir().is_ok_and(|entries| entries.flatten().all(|entry| entry.file_name() == ".git"));
    ensure!(
        !existed || is_empty,
        "{} already exists, and nothing is ever overwritten: choose another path",
        path.display()
    );
    if !matches!(template, Template::Python)
        && let Some(namesake) = member_named(name, path)
    {
        return Err(Exit::Usage.because(format_args!(
            "the workspace has a crate called `{name}` already, in {namesake}: choose another name with --name"
        )));
    }

    fill(path, name, template).with_context(|| format!("cannot create {}", path.display())).inspect_err(|_| {
        for entry in path.read_dir().into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git") {
            let _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
        }
        if !existed {
            let _ = fs::remove_dir(path);
        }
    })
}

/// With two crates of one name, cargo would refuse the whole workspace.
fn member_named(name: &Name, path: &Path) -> Option<String> {
    let members = MetadataCommand::new().current_dir(workspace::root_of(path)?).no_deps().exec().ok()?.packages;
    members.into_iter().find(|member| *member.name == **name).map(|member| member.manifest_path.into())
}

fn fill(path: &Path, name: &Name, template: Template) -> Result<()> {
    let files = match template {
        Template::Basic => &garraia_templates::BASIC,
        Template::Http => &garraia_templates::HTTP,
        Template::Stateful => &garraia_templates::STATEFUL,
        Template::Python => &garraia_templates::PYTHON,
    };
    for file in embedded_files(files).into_iter().filter(|file| file.path() != Path::new("cargo-generate.toml")) {
        let inside = file.path().to_string_lossy();
        // All the Liquid that the templates use.
        let text = String::from_utf8_lossy(file.contents())
            .replace("{{project-name}}", name)
            .replace("{% raw %}", "")
            .replace("{% endraw %}", "");
        write_new(&path.join(inside.trim_end_matches(".liquid")), text.as_bytes())?;
    }
    if !path.join("Cargo.toml").exists() {
        return Ok(());
    }
    let package = dunce::canonicalize(path)?;
    let workspace = workspace::root_of(&package);
    let root = workspace.as_deref().unwrap_or(&package);
    sdk_copy::depend(&package, root)?;
    // A copy that other members use is theirs to update.
    if sdk_copy::freshness(root)? == sdk_copy::Freshness::Missing {
        sdk_copy::refresh(root)?;
    }
    workspace.map_or(Ok(()), |root| workspace::join(&root, &package))
}

pub fn embedded_files<'a>(folder: &'a Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(embedded_files)).collect()
}

pub fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(garraia_host::files::parent(path))?;
    fs::File::create_new(path)?.write_all(content)
}
