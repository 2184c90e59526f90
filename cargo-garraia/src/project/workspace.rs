//! `Cargo.toml` files and their workspace. Cargo cannot be asked, since it refuses a crate whose SDK is missing.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use garraia_host::files::Readers;
use garraia_host::text::Source;
use toml_edit::{DocumentMut, Item};

use crate::{toml_file, ui};

/// The nearest folder from `start` up that has a `[workspace]` which does not exclude it.
pub fn root_of(start: &Path) -> Option<PathBuf> {
    let holds = |root: &&Path| {
        let manifest = read_manifest(root).ok();
        let Some(workspace) = manifest.as_ref().and_then(|manifest| manifest.get("workspace")) else { return false };
        !paths(workspace, "exclude").any(|excluded| start.starts_with(root.join(excluded)))
            || paths(workspace, "members").any(|member| root.join(member) == start)
    };
    start.ancestors().find(holds).map(Into::into)
}

/// As `cargo new` does, since cargo refuses a crate that is inside a workspace and no member of it.
pub fn join(root: &Path, package: &Path) -> Result<()> {
    let member = package.strip_prefix(root)?.to_string_lossy().replace('\\', "/");
    let siblings = member.rsplit_once('/').map_or("*".into(), |(parent, _)| format!("{parent}/*"));
    let added = edit_manifest(root, |manifest| {
        if !paths(&manifest["workspace"], "members").any(|listed| listed == member || listed == siblings) {
            let members = manifest["workspace"]["members"].or_insert(toml_edit::value(toml_edit::Array::new()));
            members.as_array_mut().context("`members` of the workspace is not a list")?.push(&member);
        }
        Ok(())
    })?;
    if added {
        ui::status("Added", format_args!("{member} to the workspace in {}", root.display()));
    }
    Ok(())
}

pub fn read_manifest(folder: &Path) -> Result<DocumentMut> {
    toml_file::parse(&source(folder)?)
}

/// Tells whether anything changed.
pub fn edit_manifest(folder: &Path, edit: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<bool> {
    let file = source(folder)?;
    let mut manifest = toml_file::parse(&file)?;
    let before = manifest.to_string();
    edit(&mut manifest)?;
    let changed = manifest.to_string() != before;
    if changed {
        toml_file::write(&toml_file::changed(&file, &manifest), Readers::Anyone)?;
    }
    Ok(changed)
}

fn source(folder: &Path) -> Result<Source> {
    Ok(Source::read(&folder.join("Cargo.toml"), u64::from(u32::MAX))?)
}

fn paths<'a>(workspace: &'a Item, key: &str) -> impl Iterator<Item = &'a str> {
    workspace.get(key).and_then(Item::as_array).into_iter().flatten().filter_map(|path| path.as_str())
}
