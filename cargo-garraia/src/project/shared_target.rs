//! Projects that share a target folder.
//!
//! Cargo tells crates apart by name, version and path inside their workspace, and then trusts file
//! times. So it takes one project's `greeter` for another's, and a test would run the wrong code.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

use super::toolchain::{TARGET, Toolchain};
use super::{Crate, Profile, sdk_copy};

/// Has cargo forget each of the project's crates whose name another project used last. `records` says who did.
pub fn claim(project: &Crate, profile: &Profile, toolchain: &Toolchain, records: &Path) -> Result<()> {
    let folders = project.source_folders();
    // Every project's SDK is this tool's, so it is well shared.
    let own = project.members.iter().filter(|member| !member.name.starts_with(sdk_copy::PACKAGE));
    for member in own.filter(|member| {
        member.id == project.package.id || folders.iter().any(|folder| member.manifest_path.starts_with(folder))
    }) {
        let (record, owner) = (records.join(format!("{}.owner", member.name)), member.manifest_path.as_str());
        match fs::read_to_string(&record) {
            Ok(last) if last == owner => continue,
            Ok(_) => forget(toolchain, &member.name, profile)?,
            Err(_) => {}
        }
        fs::write(record, owner)?;
    }
    Ok(())
}

fn forget(toolchain: &Toolchain, package: &str, profile: &Profile) -> Result<()> {
    for profile in std::collections::BTreeSet::from(["dev", "release", profile.cargo_name()]) {
        for target in [&[][..], &["--target", TARGET]] {
            let output =
                toolchain.cargo().args(["clean", "--package", package, "--profile", profile]).args(target).output()?;
            ensure!(
                output.status.success(),
                "cargo cannot clean {package}:\n{}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
    }
    Ok(())
}
