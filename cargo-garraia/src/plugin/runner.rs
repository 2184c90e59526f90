//! Gives a plugin what its operator has set for it, and calls it.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use bytes::Bytes;
use garraia_host::manifest::toml_to_json;
use garraia_host::net::Endpoint;
use garraia_host::{Bundle, Call, Environment, Host, Manifest, Plugin, Report, State};
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Audience, Definition, Place, Resolved, consent};
use crate::home::Home;
use crate::home::config::{Config, ProcessConfig};
use crate::process::Supervisor;
use crate::ui;

/// What the person at the command line allows.
#[derive(clap::Args, Clone, Default)]
pub struct Operator {
    /// Let plugins reach this address though it is not public; may be repeated
    #[arg(long, value_name = "HOST:PORT")]
    pub allow_private: Vec<Endpoint>,
    /// Grant a package what it asks for, without a question
    #[arg(long, short)]
    pub yes: bool,
    /// Start a process plugin that is not installed; it has no sandbox
    #[arg(long)]
    pub trust: bool,
}

#[derive(Clone)]
pub enum Runner {
    Wasm(Plugin),
    Process(Arc<Supervisor>),
}

#[derive(Clone, Default)]
pub struct Invocation {
    pub tool: Option<String>,
    pub input: Bytes,
    pub arguments: Vec<String>,
}

impl From<Invocation> for Call {
    fn from(Invocation { tool, input, arguments }: Invocation) -> Self {
        Call::new(input).arguments(tool.into_iter().chain(arguments))
    }
}

impl Resolved {
    /// Asks for whatever this plugin needs before it may run at all.
    pub fn admit(&self, operator: &Operator) -> Result<()> {
        match (&self.definition, &self.place) {
            (_, Place::Installed(installed)) if !installed.enabled => {
                bail!(
                    "{0} is disabled: run `cargo garraia plugin enable {0}{1}`",
                    installed.name,
                    installed.store.flag()
                )
            }
            (_, Place::Installed(_)) => Ok(()),
            (Definition::Process(plugin), _) => consent::require_trust(plugin, operator.trust),
            (Definition::Wasm(bundle), Place::Package(_)) => match consent::grants(bundle, None) {
                grants if grants.is_empty() => Ok(()),
                grants => {
                    consent::ask(&format!("The package {} asks to:", self.definition.name()), &grants, operator.yes)
                }
            },
            (Definition::Wasm(_), _) => Ok(()),
        }
    }

    /// `adjust` has the last word on the environment of a WASM plugin.
    pub fn runner(
        &self,
        host: &Host,
        operator: &Operator,
        audience: Audience,
        adjust: impl FnOnce(&mut Environment),
    ) -> Result<Runner> {
        let config = Home::find().map_or_else(|_| Ok(Config::default()), |home| home.config())?;
        match &self.definition {
            Definition::Wasm(bundle) => {
                let mut environment = self.environment(bundle, &config)?;
                environment.allow_private.extend(operator.allow_private.iter().cloned());
                environment.messages = audience.sink(self.definition.name(), config.messages.webhook);
                adjust(&mut environment);
                let _progress = ui::spinner(format_args!("Compiling {} for this machine", self.definition.name()));
                Ok(Runner::Wasm(host.load_bundle(bundle, environment)?))
            }
            Definition::Process(plugin) => {
                let settings = match &self.place {
                    Place::Installed(installed) => config.gaia.get(&installed.name).cloned().unwrap_or_default(),
                    _ => ProcessConfig::default(),
                };
                Ok(Runner::Process(Arc::new(Supervisor::new((**plugin).clone(), settings))))
            }
        }
    }

    fn environment(&self, bundle: &Bundle, config: &Config) -> Result<Environment> {
        let manifest = &bundle.manifest;
        let Place::Installed(installed) = &self.place else {
            return Ok(match self.place {
                // Neither has a folder that lasts, and a write that is acknowledged must.
                Place::Module | Place::Package(_) => Environment::from_process(manifest),
                _ => Environment::for_folder(manifest, &bundle.root),
            });
        };
        let settings = config.plugins.get(&installed.name).cloned().unwrap_or_default();
        let mut environment = Environment::from_process(manifest);
        environment.config = settings.config.into_iter().map(|(key, value)| (key, toml_to_json(value))).collect();
        environment.secrets.extend(settings.secrets);
        environment.variables.extend(settings.env);
        environment.allow_private = settings.allow_private;
        environment.state = Some(State::at(installed.store.state_path(&installed.name)));
        environment.replacement_lock = Some(installed.store.lock_path());
        Ok(environment)
    }
}

/// A setting as typed: text where the manifest's default is text, else JSON if it is JSON.
pub fn setting_value(manifest: &Manifest, key: &str, typed: &str) -> Value {
    match manifest.config.get(key) {
        Some(setting) if setting.default.as_ref().is_some_and(Value::is_string) => return typed.into(),
        None if !manifest.config.is_empty() => {
            ui::warning(format_args!(
                "plugin.toml declares no setting `{key}`{}",
                ui::suggestion(key, manifest.config.keys().map(String::as_str))
            ));
        }
        _ => {}
    }
    // A number that would lose its spelling, such as the version 1.10, stays text.
    serde_json::from_str(typed)
        .ok()
        .filter(|value: &Value| !value.is_number() || *value.to_string() == *typed)
        .unwrap_or_else(|| typed.into())
}

impl Runner {
    pub fn call(&self, invocation: Invocation) -> Report {
        match self {
            Self::Wasm(plugin) => plugin.call(invocation.into()),
            Self::Process(supervisor) => block_on(supervisor.call(invocation)),
        }
    }

    /// For a server. Dropping the future stops the plugin.
    pub async fn call_async(&self, invocation: Invocation) -> Report {
        match self {
            Self::Wasm(plugin) => aside_if_slow(Box::pin(super::turns::call(plugin.clone(), invocation.into()))).await,
            Self::Process(supervisor) => supervisor.call(invocation).await,
        }
    }
}

/// Most calls end in their first slice. The others move to a thread of their own, where the
/// system shares out the processor, and cannot hold up the server's workers.
async fn aside_if_slow(mut call: impl Future<Output = Report> + Unpin + Send + 'static) -> Report {
    if let std::task::Poll::Ready(report) = futures_util::poll!(&mut call) {
        return report;
    }
    let (_alive, dropped) = oneshot::channel::<()>();
    let finish = async move {
        tokio::select! {
            report = call => report,
            _ = dropped => Report::default(),
        }
    };
    let runtime = tokio::runtime::Handle::current();
    match tokio::task::spawn_blocking(move || runtime.block_on(finish)).await {
        Ok(report) => report,
        Err(failure) => Report {
            outcome: garraia_host::Outcome::Trap,
            error: Some(format!("the host failed: {failure}")),
            ..Report::default()
        },
    }
}

/// Runs async work from a command, on a runtime that starts at first use.
pub fn block_on<F: Future>(work: F) -> F::Output {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
        let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 16));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
        runtime.expect("the system refused a thread or an event queue")
    });
    RUNTIME.block_on(work)
}
