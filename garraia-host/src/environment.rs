//! What the embedder gives a plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use garraia::http::{Request, Response};
use serde_json::Value;

use crate::net::Endpoint;
use crate::{HostError, Manifest, Message, State};

/// What a plugin gets from its operator. The manifest still decides what it may see of it.
///
/// ```
/// use garraia_host::{Environment, MessageSink, State};
///
/// let mut environment = Environment::default();
/// environment.config.insert("colour".into(), "blue".into());
/// environment.state = Some(State::at("state.db"));
/// environment.messages = Some(MessageSink::new(|message| async move {
///     println!("to {}: {}", message.target, message.content);
///     Ok(())
/// }));
/// ```
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Environment {
    /// Settings, which win over the manifest's defaults.
    pub config: BTreeMap<String, Value>,
    /// Variables. Only those in `env_vars` reach the plugin.
    pub variables: BTreeMap<String, String>,
    /// The values of the manifest's secrets.
    pub secrets: BTreeMap<String, String>,
    /// The addresses that it may reach though they are not public.
    pub allow_private: Vec<Endpoint>,
    /// Without it, the state functions answer `unavailable`.
    pub state: Option<State>,
    /// The folder that holds its write folders. By default, the plugin's own.
    pub write_root: Option<PathBuf>,
    /// A file that you lock while you replace the plugin's folder. Calls wait for it before they
    /// open their folders, so none meets a folder that is half moved. A call that has mounted read
    /// folders then holds a shared lock on the plugin's folder: delete that only once you can lock it.
    pub replacement_lock: Option<PathBuf>,
    /// Without it, `send_message` answers `unavailable`.
    pub messages: Option<MessageSink>,
    /// Stands between the plugin and the network, for tests.
    pub http_tap: Option<Arc<dyn HttpTap>>,
    /// The clocks and randomness that it sees.
    pub time: Time,
}

impl Environment {
    /// The manifest's variables and secrets, from this process's environment.
    pub fn from_process(manifest: &Manifest) -> Self {
        let value = |name: &crate::manifest::VariableName| Some((name.to_string(), std::env::var(&**name).ok()?));
        Self {
            variables: manifest.permissions.env_vars.iter().filter_map(value).collect(),
            secrets: manifest.secrets.keys().filter_map(value).collect(),
            ..Self::default()
        }
    }

    /// As [`from_process`](Self::from_process), with state kept in the plugin's own folder.
    pub fn for_folder(manifest: &Manifest, folder: &Path) -> Self {
        Self { state: Some(State::at(folder.join(".garraia").join("state.db"))), ..Self::from_process(manifest) }
    }
}

/// The clocks and randomness of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Time {
    /// The machine's.
    #[default]
    Real,
    /// The same in every run. The clock starts at 2025-01-01T00:00:00Z, each reading moves it on
    /// by a millisecond, and a sleep moves it on without waiting.
    Fixed {
        /// Chooses the random bytes.
        seed: u64,
    },
}

type Delivery = Pin<Box<dyn Future<Output = Result<(), HostError>> + Send>>;

/// Where a plugin's messages go.
#[derive(Clone)]
pub struct MessageSink(Arc<dyn Fn(Message) -> Delivery + Send + Sync>);

impl MessageSink {
    /// `deliver` may use Tokio. It is dropped if the call runs out of time.
    pub fn new<F>(deliver: impl Fn(Message) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), HostError>> + Send + 'static,
    {
        Self(Arc::new(move |message| Box::pin(deliver(message))))
    }

    pub(crate) async fn deliver(&self, message: Message) -> Result<(), HostError> {
        self.0(message).await
    }
}

/// Mocks or records a plugin's requests. It sees those that `network` allows, and never a secret.
pub trait HttpTap: Send + Sync {
    /// The reply to give, or `None` to let the request go out.
    fn intercept(&self, request: &Request) -> Option<Result<Response, HostError>>;

    /// What came back for a request that went out.
    fn observe(&self, _request: &Request, _reply: &Result<Response, HostError>) {}
}
