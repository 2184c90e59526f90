//! A manifest against its module, and both against a host.

use anyhow::Result;
use garraia_host::manifest::Limits;
use garraia_host::{Bundle, Environment};
use wasmparser::{Parser, Payload};

use crate::exit::Exit;
use crate::ui;

/// Refuses a plugin that cannot run, and warns of one that will not work as meant.
pub fn check(bundle: &Bundle) -> Result<()> {
    runnable(bundle)?;
    warnings(bundle).iter().for_each(ui::warning);
    Ok(())
}

/// Without the warnings, which only the author can act on.
pub fn runnable(bundle: &Bundle) -> Result<()> {
    let progress = ui::spinner("Checking the module");
    crate::home::host().concurrency(1).build()?.load_bundle(bundle, Environment::default())?;
    drop(progress);
    let (needed, limit) = (initial_memory(bundle.wasm()), bundle.manifest.limits.max_memory_mb);
    if needed > limit.mebibytes() {
        return Err(Exit::Invalid.because(format_args!(
            "the module needs more memory to start than `max_memory_mb = {limit}`: set it to at least {} in plugin.toml",
            needed.div_ceil(1 << 20)
        )));
    }
    Ok(())
}

pub fn warnings(bundle: &Bundle) -> Vec<String> {
    let permissions = &bundle.manifest.permissions;
    let imports = |name| bundle.info.imports.iter().any(|import| import.name == name);
    let mut warnings = Vec::new();
    match (imports("http_request"), permissions.network.is_empty()) {
        (true, true) => warnings.push(r#"the module imports `http_request`, but every request will be denied: add `network = ["HOST"]` under [permissions]"#.into()),
        (false, false) => warnings.push("`network` lists hosts, but the module makes no requests: remove them, so that operators are not asked for them".into()),
        _ => {}
    }
    if imports("read_file") && !permissions.filesystem {
        warnings.push(r#"the module imports `read_file`, but every read will be denied: add `filesystem = true` and `filesystem_read_paths = ["./data"]` under [permissions]"#.into());
    }
    for tool in bundle.tools() {
        match &tool.input_schema {
            None => warnings.push(format!(
                "the tool `{}` has no schema, since plain cargo built the module: use `cargo garraia build`",
                tool.name
            )),
            Some(schema) if crate::mcp::schema::is_recursive(schema) => {
                warnings.push(format!("the input of `{}` is a recursive type, which many agents cannot fill in: they are shown its first levels only", tool.name));
            }
            Some(_) if tool.description.is_empty() && bundle.tools().len() > 1 => {
                warnings.push(format!(
                    "the tool `{}` has no doc comment, so an agent cannot tell when to use it: add one",
                    tool.name
                ));
            }
            Some(_) => {}
        }
    }
    warnings
}

/// What cannot work on an unmodified GarraIA, and what works differently there.
pub struct StockFindings {
    pub faults: Vec<String>,
    pub differences: Vec<String>,
}

pub fn against_stock(bundle: &Bundle) -> StockFindings {
    let (manifest, mut faults, mut differences) = (&bundle.manifest, Vec::new(), Vec::new());
    let functions: Vec<_> = bundle.info.host_functions().map(|name| format!("`{name}`")).collect();
    if !functions.is_empty() {
        faults.push(format!(
            "stock GarraIA links no `garraia_host` function, so it cannot start a module that imports {}",
            ui::list(functions)
        ));
    }
    let folders =
        manifest.permissions.folders().into_keys().enumerate().map(|(index, folder)| format!("{folder} is mnt{index}"));
    if manifest.permissions.filesystem {
        differences.push(format!(
            "folders are mounted only under numbers ({}): `garraia::fs` finds them, `std::fs` needs those names",
            ui::list(folders)
        ));
    }
    if !manifest.permissions.filesystem_read_paths.is_empty() {
        differences.push("the install leaves data folders behind: use `cargo garraia plugin install`".into());
    }
    if bundle.tools().len() > 1 {
        differences
            .push(r#"no arguments are passed, so callers choose a tool with {"action":TOOL,"params":INPUT}"#.into());
    }
    let mut known = Limits::default();
    (known.timeout_secs, known.max_memory_mb, known.max_output_bytes) =
        (manifest.limits.timeout_secs, manifest.limits.max_memory_mb, manifest.limits.max_output_bytes);
    let ignored = [
        (!manifest.config.is_empty(), "[config]"),
        (!manifest.secrets.is_empty(), "[secrets]"),
        (known != manifest.limits, "every limit but time, memory and output"),
    ];
    differences.extend(
        ignored.into_iter().filter(|(used, _)| *used).map(|(_, what)| format!("{what} in plugin.toml is ignored")),
    );
    StockFindings { faults, differences }
}

fn initial_memory(wasm: &[u8]) -> u64 {
    let pages = Parser::new(0).parse_all(wasm).find_map(|payload| match payload {
        Ok(Payload::MemorySection(memories)) => Some(memories.into_iter().next()?.ok()?.initial),
        _ => None,
    });
    pages.unwrap_or(0).saturating_mul(1 << 16)
}
