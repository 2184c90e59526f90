//! From cargo's module to a plugin's: its description, its snapshot, and nothing that it can do without.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use garraia::wire::{DESCRIBE_EXPORT, INIT_EXPORT};
use garraia_host::module::{ModuleError, ModuleInfo};
use garraia_host::{Bundle, Host, Level, Outcome, Report};

use super::cargo::{Compiled, Compiler, Purpose};
use super::{Crate, Profile, culprits, rewrite};
use crate::exit::{Exit, OrExit};
use crate::plugin::shown;
use crate::ui;

pub fn build(project: &Crate, profile: &Profile) -> Result<Bundle> {
    let folder = project.output_dir().join(".modules");
    // Cargo puts both builds of a crate at one path, so two commands must take turns.
    let _lock = crate::store::lock(&folder.join("lock"))?;
    let variant = if *profile == Profile::Named { "named" } else { profile.cargo_name() };
    let path = folder.join(format!("{}.{variant}.wasm", project.package.name));
    let stamp_path = path.with_extension("stamp");

    let compiler = Compiler::new(project, profile).or_exit(Exit::Build)?;
    super::shared_target::claim(project, profile, &compiler.toolchain, &folder).or_exit(Exit::Build)?;
    if !stamp_path.exists() {
        compiler.toolchain.ensure_target().or_exit(Exit::Build)?;
    }
    let compiled = compiler.compile(Purpose::Module).or_exit(Exit::Build)?;
    let raw = fs::read(&compiled.path).with_context(|| format!("cannot read {}", compiled.path.display()))?;
    let inputs = fingerprint(project, &compiled, &raw)?;
    let stamp = |finished: &[u8]| format!("{inputs} {}", blake3::hash(finished));

    let finished = match fs::read(&path) {
        Ok(finished) if fs::read_to_string(&stamp_path).is_ok_and(|stored| stored == stamp(&finished)) => finished,
        _ => {
            let finished = finish(project, profile, &compiler, &compiled, raw)?;
            fs::write(&path, &finished)
                .and_then(|()| fs::write(&stamp_path, stamp(&finished)))
                .with_context(|| format!("cannot write {}", path.display()))?;
            finished
        }
    };
    Ok(Bundle::from_parts(project.manifest.clone(), finished, &path, &project.root)?)
}

/// The time counts too: a field's doc comment changes a schema, but not a byte of this module.
fn fingerprint(project: &Crate, compiled: &Compiled, raw: &[u8]) -> Result<blake3::Hash> {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified());
    let facts = format!(
        "{:?}",
        (
            modified(&compiled.path)?,
            modified(&std::env::current_exe()?).ok(),
            project.manifest.limits,
            &project.manifest.plugin.name
        )
    );
    Ok(blake3::Hasher::new().update(raw).update(facts.as_bytes()).finalize())
}

fn finish(
    project: &Crate,
    profile: &Profile,
    compiler: &Compiler,
    compiled: &Compiled,
    raw: Vec<u8>,
) -> Result<Vec<u8>> {
    let info = ModuleInfo::read(&raw).map_err(|error| {
        let culprit = if let ModuleError::UnknownImports(imports) = &error {
            culprits::explain_imports(project, imports)
        } else {
            None
        };
        Exit::Invalid
            .because(format_args!("{error}{}", culprit.map(|advice| format!("\n{advice}")).unwrap_or_default()))
    })?;
    culprits::warn_of_browser_calls(project, &raw);
    let strips = *profile == Profile::Release || (matches!(profile, Profile::Custom(_)) && !compiled.has_debug_info);
    let compact = |wasm: Vec<u8>| {
        if strips { rewrite::compact(&wasm).inspect(|wasm| warn_of_paths(project, wasm)) } else { Ok(wasm) }
    };
    if info.description.is_none() {
        return compact(raw);
    }

    let _progress = ui::spinner("Reading the tools' schemas");
    let bundle = |wasm: Vec<u8>| Bundle::from_parts(project.manifest.clone(), wasm, &compiled.path, &project.root);
    let mut module = bundle(rewrite::protect_stdout(raw)?)?;
    let host = crate::home::host().concurrency(1).quick_compiler().build()?;
    let description = match profile {
        Profile::Quick => describe(&host, module.clone())?,
        _ => describe(&host, bundle(fs::read(compiler.compile(Purpose::Description).or_exit(Exit::Build)?.path)?)?)?,
    };
    if rewrite::exports(module.wasm(), INIT_EXPORT) {
        let (report, snapshot) = host.snapshot(&module, INIT_EXPORT)?;
        shown::side_effects(&report, Level::Info).iter().for_each(ui::aside);
        module = bundle(snapshot.ok_or_else(|| {
            failed("#[garraia::init], which runs at build time with no files, variables or host functions,", &report)
        })?)?;
    }
    Ok(rewrite::append_description(compact(module.wasm().to_vec())?, &description))
}

fn describe(host: &Host, mut module: Bundle) -> Result<Vec<u8>> {
    // The plugin's own limits are for its calls, and may well be too tight for its schemas.
    module.manifest.limits = Default::default();
    let report = host.load_sealed(module)?.call_export(DESCRIBE_EXPORT);
    let report = report.context("the module cannot describe its tools: make garraia-sdk a direct dependency, and run `cargo garraia sdk update`").or_exit(Exit::Build)?;
    if report.outcome != Outcome::Ok {
        return Err(failed("writing the tools' schemas", &report));
    }
    Ok(report.stdout)
}

fn failed(step: &str, report: &Report) -> anyhow::Error {
    Exit::Build.because(format_args!(
        "{step} failed: {}",
        shown::error(report).unwrap_or_else(|| "it exited before it was done".into())
    ))
}

fn warn_of_paths(project: &Crate, wasm: &[u8]) {
    let text = String::from_utf8_lossy(wasm);
    let folders = [Some(project.workspace_root.clone()), std::env::home_dir().map(|home| home.join(""))];
    // A short path such as `/app` turns up by chance.
    let mut paths =
        folders.into_iter().flatten().map(|folder| folder.display().to_string()).filter(|path| path.len() > 5);
    if let Some(path) = paths.find(|path| text.contains(path)) {
        ui::warning(format_args!(
            "the module holds this machine's path {path}: look for `env!`, a build script, or a path dependency outside the workspace"
        ));
    }
}
