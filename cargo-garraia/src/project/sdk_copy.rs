//! The copy of the SDK in a project's workspace. The SDK is on no registry, so this tool carries it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use garraia::source;
use toml_edit::{DocumentMut, InlineTable, Item};

use super::scaffold::embedded_files;

pub const PACKAGE: &str = "garraia-sdk";
const MACROS: &str = "garraia-sdk-macros";
pub const FOLDER: &str = ".garraia-sdk";

#[derive(PartialEq, Eq)]
pub enum Freshness {
    Missing,
    Different,
    Current,
}

/// Advice for a cargo error that a missing copy would explain.
pub fn hint(cargo_stderr: &str) -> &'static str {
    let concerns_copy = cargo_stderr.contains(FOLDER) && cargo_stderr.contains("failed to read")
        || cargo_stderr.contains("no matching package named `garraia-sdk`");
    if concerns_copy { "\nthe project has no copy of the SDK: run `cargo garraia sdk update`" } else { "" }
}

/// In the SDK's own repository, plugins use the original.
pub fn is_original(workspace: &Path) -> bool {
    workspace.join(PACKAGE).join("src/source.rs").exists() && workspace.join(MACROS).exists()
}

pub fn freshness(workspace: &Path) -> Result<Freshness> {
    let folder = workspace.join(FOLDER);
    let is_same = |(path, text): (&PathBuf, &String)| {
        fs::read_to_string(folder.join(path)).is_ok_and(|found| found.lines().eq(text.lines()))
    };
    Ok(match files()?.iter().all(is_same) {
        true => Freshness::Current,
        false if folder.exists() => Freshness::Different,
        false => Freshness::Missing,
    })
}

/// Tells whether anything changed. The old copy stays until the new one is whole.
pub fn refresh(workspace: &Path) -> Result<bool> {
    if is_original(workspace) || freshness(workspace)? == Freshness::Current {
        return Ok(false);
    }
    let write = || {
        let staging = tempfile::tempdir_in(workspace)?;
        let new = staging.path().join("new");
        for (path, text) in files()? {
            super::scaffold::write_new(&new.join(path), text.as_bytes())?;
        }
        anyhow::Ok(crate::store::swap_in(&new, &workspace.join(FOLDER))?)
    };
    write().with_context(|| format!("cannot write {}", workspace.join(FOLDER).display()))?;
    Ok(true)
}

/// Points the crate at its workspace's copy, and tells whether it did not before.
pub fn depend(package: &Path, workspace: &Path) -> Result<bool> {
    let depth = package.strip_prefix(workspace).map_or(0, |inside| inside.components().count());
    let folder = if is_original(workspace) { String::new() } else { format!("{FOLDER}/") };
    let path = format!("{}{folder}{PACKAGE}", "../".repeat(depth));

    super::workspace::edit_manifest(package, |manifest| point_at(manifest, path))
}

fn point_at(manifest: &mut DocumentMut, path: String) -> Result<()> {
    let dependencies = manifest
        .entry("dependencies")
        .or_insert(toml_edit::table())
        .as_table_like_mut()
        .context("[dependencies] in Cargo.toml is not a table")?;
    let renamed = dependencies
        .iter()
        .find(|(_, entry)| entry.get("package").and_then(Item::as_str) == Some(PACKAGE))
        .map(|(key, _)| key.to_owned());
    let entry = dependencies.entry(renamed.as_deref().unwrap_or(PACKAGE)).or_insert(Item::None);
    if !entry.is_table_like() {
        *entry = toml_edit::value(InlineTable::new());
    }
    if let Some(table) = entry
        .as_table_like_mut()
        .filter(|table| !table.contains_key("workspace") && table.get("path").and_then(Item::as_str) != Some(&path))
    {
        ["version", "git", "branch", "tag", "rev"].iter().for_each(|key| _ = table.remove(key));
        table.insert("path", toml_edit::value(path));
    }
    Ok(())
}

fn files() -> Result<BTreeMap<PathBuf, String>> {
    let mut files = BTreeMap::new();
    for file in embedded_files(&source::SRC) {
        files.insert(
            Path::new(PACKAGE).join("src").join(file.path()),
            String::from_utf8_lossy(file.contents()).into_owned(),
        );
    }
    files.extend(source::MACRO_FILES.iter().map(|(path, text)| (Path::new(MACROS).join(path), text.to_string())));
    files.insert(Path::new(PACKAGE).join("Cargo.toml"), source::MANIFEST.into());
    for (_, text) in files.iter_mut().filter(|(path, _)| path.ends_with("Cargo.toml")) {
        *text = standalone_manifest(text)?;
    }
    // So that `cargo fmt --all` leaves the copy as it is.
    files.insert("rustfmt.toml".into(), "disable_all_formatting = true\n".into());
    files.insert(
        "README.md".into(),
        "The GarraIA SDK, written by `cargo garraia sdk update`. Commit this folder, and do not edit it.\n".into(),
    );
    Ok(files)
}

/// Takes the manifest as it is in the repository or as `cargo package` rewrote it.
fn standalone_manifest(text: &str) -> Result<String> {
    let mut manifest: DocumentMut = text.parse()?;
    manifest.retain(|key, _| !["dev-dependencies", "test"].contains(&key));
    manifest["package"]["readme"] = toml_edit::value(false);
    manifest["lib"]["test"] = toml_edit::value(false);
    manifest["lib"]["doctest"] = toml_edit::value(false);
    if manifest["dependencies"].get(MACROS).is_some() {
        manifest["dependencies"][MACROS]["path"] = toml_edit::value(format!("../{MACROS}"));
    }
    Ok(manifest.to_string())
}
