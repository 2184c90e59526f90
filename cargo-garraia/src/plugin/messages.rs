//! Where a plugin's messages go.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use garraia_host::{ErrorKind, Message, MessageSink, net};
use url::Url;

const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// Who reads the messages in a call's report.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Caller,
    /// As under MCP, where only a webhook can deliver them.
    Nobody,
}

impl Audience {
    pub fn sink(self, plugin: &str, webhook: Option<Url>) -> Option<MessageSink> {
        let Some(webhook) = webhook else {
            return (self == Self::Caller).then(|| MessageSink::new(|_| async { Ok(()) }));
        };
        let (plugin, client) = (plugin.to_owned(), Arc::new(OnceLock::new()));
        Some(MessageSink::new(move |Message { target, content, metadata }| {
            let body =
                serde_json::json!({ "plugin": plugin, "target": target, "content": content, "metadata": metadata });
            let client = client.get_or_init(|| net::client_builder().timeout(WEBHOOK_TIMEOUT).build().ok());
            let request = client.as_ref().map(|client| client.post(webhook.clone()).json(&body));
            async move {
                // The plugin reads this error, and a webhook's URL is a credential.
                let problem = match request {
                    Some(request) => match request.send().await.map(|reply| reply.status()) {
                        Ok(status) if status.is_success() => return Ok(()),
                        Ok(status) => format!("answered {status}"),
                        Err(error) if error.is_timeout() => format!("did not answer in {WEBHOOK_TIMEOUT:?}"),
                        Err(_) => "cannot be reached".into(),
                    },
                    None => "needs TLS, which cannot be set up".into(),
                };
                Err(ErrorKind::Unavailable.because(format_args!("the operator's webhook {problem}")))
            }
        }))
    }
}
