//! What a plugin may do, in plain words, and the question whether it may.

use anyhow::{Result, bail};
use garraia_host::manifest::{Access, HostPattern, Limits, Placement};
use garraia_host::{Bundle, Manifest};

use crate::process::ProcessPlugin;
use crate::ui;

/// What `bundle` may do and `previous` could not; with no `previous`, everything beyond the defaults.
pub fn grants(bundle: &Bundle, previous: Option<&Bundle>) -> Vec<String> {
    let bare = Manifest::bare(bundle.manifest.plugin.name.clone());
    let (new, old) = (&bundle.manifest, previous.map_or(&bare, |previous| &previous.manifest));
    let is_new = |host: &&HostPattern, known: &[HostPattern]| !known.iter().any(|known| known.covers(host));
    let mut grants = Vec::new();

    let hosts = new.permissions.network.iter().filter(|host| is_new(host, &old.permissions.network));
    grants.extend(hosts.map(|host| format!("send requests to {host}")));

    let had = old.permissions.folders();
    for (folder, access) in new.permissions.folders() {
        if !had
            .iter()
            .any(|(old, old_access)| old.contains(folder) && (*old_access == Access::Write || access == Access::Read))
        {
            grants.push(format!(
                "{} files in its folder {folder}",
                if access == Access::Write { "read and write" } else { "read" }
            ));
        }
    }

    let variables = new.permissions.env_vars.iter().filter(|name| !old.permissions.env_vars.contains(name));
    grants.extend(variables.map(|name| format!("read your environment variable {name}")));

    for (name, secret) in &new.secrets {
        // In another header or parameter, a server might store the secret or show it.
        let before =
            old.secrets.get(name).filter(|old| old.placement == secret.placement).map_or(&[][..], |old| &old.hosts);
        let (Placement::Header(place) | Placement::Query(place)) = &secret.placement;
        let hosts = secret.hosts.iter().filter(|host| is_new(host, before));
        grants.extend(hosts.map(|host| {
            format!("have your secret {name} (or the variable of that name) sent to {host}, as {place:?}")
        }));
    }

    let sends = |bundle: &Bundle| bundle.info.host_functions().any(|name| name == "send_message");
    if sends(bundle) && !previous.is_some_and(sends) {
        grants.push("send chat messages".into());
    }

    let ceilings =
        amounts(&old.limits).into_iter().zip(amounts(&bare.limits)).map(|((old, _), (default, _))| old.max(default));
    let raised = amounts(&new.limits).into_iter().zip(ceilings).filter(|((amount, _), ceiling)| amount > ceiling);
    grants.extend(raised.map(|((amount, what), ceiling)| format!("use up to {amount} {what}, not {ceiling}")));
    grants
}

fn amounts(limits: &Limits) -> [(u64, &'static str); 8] {
    [
        (limits.timeout_secs.get(), "seconds a call"),
        (limits.max_memory_mb.get(), "MiB of memory"),
        (limits.max_output_bytes.get(), "bytes of output"),
        (limits.max_log_bytes.get(), "bytes of logs"),
        (limits.max_messages.get(), "messages a call"),
        (limits.max_response_mb.get(), "MiB for an HTTP reply"),
        (limits.max_state_mb.get(), "MiB of state"),
        (limits.max_disk_mb.get(), "MiB of disk"),
    ]
}

pub fn ask(heading: &str, grants: &[String], yes: bool) -> Result<()> {
    ui::aside(heading);
    if grants.is_empty() {
        ui::aside("  - compute and keep its own state, with no access to files, the network or variables");
    }
    grants.iter().for_each(|grant| ui::aside(format_args!("  - {grant}")));
    match if yes { Some(true) } else { ui::confirm("Allow it?")? } {
        Some(true) => Ok(()),
        Some(false) => bail!("not allowed, so nothing was done"),
        None => bail!("there is no terminal to ask on: pass --yes to allow what is listed above"),
    }
}

pub fn require_trust(plugin: &ProcessPlugin, trust: bool) -> Result<()> {
    let (name, command) = (&plugin.manifest.name, &plugin.manifest.command);
    anyhow::ensure!(
        trust,
        "{name} is a process plugin: `{command}` runs with no sandbox, and can do whatever you can. If you trust it, pass --trust"
    );
    Ok(())
}
