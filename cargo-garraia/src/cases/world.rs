//! What one case runs in: its own settings, credentials, state, files, clock and network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use garraia_host::manifest::{Folder, Manifest};
use garraia_host::{Bundle, Environment, Plugin, Report, State, Time, files};
use serde_json::Value;
use tempfile::TempDir;

use super::format::Case;
use super::http::{Mock, Tap, Unmocked};
use super::recording::Scrubber;
use crate::home::config::ProcessConfig;
use crate::plugin::{Audience, Invocation, Operator, Runner};
use crate::process::{ProcessPlugin, Supervisor};
use crate::{package, ui};

/// Stands for a secret that the case does not give.
const STAND_IN: &str = "test-secret";

/// What the cases are about.
pub enum Subject<'a> {
    Wasm(&'a Bundle, Plugin),
    Process(&'a ProcessPlugin),
}

pub struct World<'a> {
    callee: Callee<'a>,
    state: State,
    pub tap: Arc<Tap>,
    files: Option<TempDir>,
}

enum Callee<'a> {
    Wasm { plugin: &'a Plugin, root: PathBuf, environment: Box<Environment>, seed: u64 },
    Process(Runner),
}

impl<'a> World<'a> {
    pub fn new(
        subject: &'a Subject,
        operator: &Operator,
        case: &Case,
        replayed: &[Mock],
        unmocked: Unmocked,
    ) -> Result<Self> {
        let (state, mut scrubber) = (State::in_memory(), Scrubber::default());
        let (bundle, plugin) = match subject {
            Subject::Wasm(bundle, plugin) => (bundle, plugin),
            Subject::Process(process) => {
                ensure!(
                    case.config.is_empty() && case.secrets.is_empty() && case.files.is_empty() && case.state.is_empty(),
                    "a process plugin has no host functions: of a case's set-up it takes only `env`"
                );
                let config = ProcessConfig { env: case.env.clone(), ..ProcessConfig::default() };
                let runner = Runner::Process(Arc::new(Supervisor::new((*process).clone(), config)));
                let tap = Arc::new(Tap::new(&case.http, replayed, unmocked, scrubber));
                return Ok(Self { callee: Callee::Process(runner), state, tap, files: None });
            }
        };
        let manifest = &bundle.manifest;
        let mut environment = given_environment(manifest, case)?;
        if matches!(unmocked, Unmocked::IsRecorded) {
            scrubber = use_real_credentials(manifest, case, &mut environment);
        } else {
            manifest
                .secrets
                .keys()
                .for_each(|name| _ = environment.secrets.entry(name.to_string()).or_insert(STAND_IN.into()));
        }
        case.state.iter().try_for_each(|(key, value)| state.set(&manifest.plugin.name, key, &value.0))?;
        let tap = Arc::new(Tap::new(&case.http, replayed, unmocked, scrubber));
        environment.state = Some(state.clone());
        environment.http_tap = Some(tap.clone());
        environment.messages = Audience::Caller.sink(&manifest.plugin.name, None);
        environment.allow_private = operator.allow_private.clone();

        let files = (manifest.permissions.filesystem || !case.files.is_empty()).then(tempfile::tempdir).transpose()?;
        environment.write_root = files.as_ref().map(|files| files.path().into());
        let root = match &files {
            Some(files) if lay_out_files(bundle, &case.files, files.path())? => files.path(),
            _ => &bundle.root,
        };
        let callee = Callee::Wasm { plugin, root: root.into(), environment: environment.into(), seed: case.seed };
        Ok(Self { callee, state, tap, files })
    }

    pub fn call(&self, step: usize, invocation: Invocation) -> Report {
        match &self.callee {
            Callee::Process(runner) => runner.call(invocation),
            Callee::Wasm { plugin, root, environment, seed } => {
                let mut environment = Environment::clone(environment);
                // Or two steps that each make a random id would make the same one.
                environment.time = Time::Fixed { seed: seed ^ (step as u64).rotate_left(32) };
                Runner::Wasm(plugin.with_root(root.clone(), environment)).call(invocation)
            }
        }
    }

    pub fn state(&self, plugin: &str) -> Result<Value> {
        self.state
            .entries(plugin)?
            .into_iter()
            .map(|(key, json)| Ok((key, serde_json::from_str::<Value>(&json)?)))
            .collect()
    }

    pub fn write_root(&self) -> Option<&Path> {
        self.files.as_ref().map(TempDir::path)
    }
}

/// Only what the case gives, and nothing of the machine's.
fn given_environment(manifest: &Manifest, case: &Case) -> Result<Environment> {
    for name in case.env.keys() {
        ensure!(
            manifest.permissions.env_vars.iter().any(|declared| **declared == **name),
            "the plugin cannot see the variable `{name}`: add it to `env_vars` in plugin.toml"
        );
    }
    for name in case.secrets.keys() {
        ensure!(
            manifest.secrets.contains_key(&**name),
            "plugin.toml declares no secret `{name}`{}",
            ui::suggestion(name, manifest.secrets.keys().map(|name| &**name))
        );
    }
    for key in case.config.keys() {
        ensure!(
            manifest.config.is_empty() || manifest.config.contains_key(key),
            "plugin.toml declares no setting `{key}`{}",
            ui::suggestion(key, manifest.config.keys().map(String::as_str))
        );
    }
    let mut environment = Environment::default();
    (environment.variables, environment.secrets) = (case.env.clone(), case.secrets.clone());
    environment.config.extend(case.config.iter().map(|(key, value)| (key.clone(), value.0.clone())));
    Ok(environment)
}

/// Gives the scrubber that turns them back into what the case says.
fn use_real_credentials(manifest: &Manifest, case: &Case, environment: &mut Environment) -> Scrubber {
    let (real, mut scrubber) = (Environment::from_process(manifest), Scrubber::default());
    // A case that leaves one empty is about its being unset.
    let is_set = |given: &BTreeMap<String, String>, name: &String| given.get(name).map(|value| !value.is_empty());
    environment.secrets.extend(real.secrets.into_iter().filter(|(name, _)| is_set(&case.secrets, name) != Some(false)));
    for (name, value) in real.variables.into_iter().filter(|(name, _)| is_set(&case.env, name) == Some(true)) {
        scrubber.stand_ins.push((value.clone(), case.env[&name].clone()));
        environment.variables.insert(name, value);
    }
    scrubber
}

/// Writes the case's files under `root`. If one is in a read folder, copies those too, and says so.
fn lay_out_files(bundle: &Bundle, given: &BTreeMap<String, String>, root: &Path) -> Result<bool> {
    let (permissions, mut paths) = (&bundle.manifest.permissions, Vec::new());
    for (path, content) in given {
        let inside =
            path.parse::<Folder>().ok().filter(|path| permissions.folders().keys().any(|folder| folder.contains(path)));
        paths.push((
            inside.with_context(|| format!("the file `{path}` is in no folder that plugin.toml declares"))?,
            content,
        ));
    }
    let replaces_data =
        paths.iter().any(|(path, _)| !permissions.filesystem_write_paths.iter().any(|folder| folder.contains(path)));
    if replaces_data {
        package::Contents::data_of(bundle)?.write_to(root)?;
    }
    for (path, content) in paths {
        let path = path.under(root);
        std::fs::create_dir_all(files::parent(&path))?;
        std::fs::write(path, content)?;
    }
    Ok(replaces_data)
}
