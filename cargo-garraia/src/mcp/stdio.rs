//! Lines on stdin and stdout, as real clients write them.
//!
//! rmcp's own transport refuses GAIA's `"arguments": null`, and finds a message's type by trying
//! each in turn, which costs several times a small call.

use std::collections::HashMap;
use std::io::{self, BufRead, Read, Write};

use bytes::Bytes;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientNotification, ClientRequest, ErrorCode,
    JsonRpcMessage, RequestId, RequestMetaObject, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::server::RawArguments;

const MAX_LINE_BYTES: u64 = 64 << 20;

pub struct Stdio {
    /// Unbounded, so that a client which writes all its requests before it reads is never stuck.
    incoming: mpsc::UnboundedReceiver<ClientJsonRpcMessage>,
    unanswered: HashMap<RequestId, Lasts>,
}

#[derive(PartialEq, Eq)]
enum Lasts {
    UntilAnswered,
    /// A subscription.
    UntilCancelled,
}

impl Stdio {
    pub fn start() -> Self {
        let (sender, incoming) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            let mut stdin = io::BufReader::with_capacity(1 << 16, io::stdin().lock());
            loop {
                let mut line = Vec::new();
                let parsed = match stdin.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line) {
                    Ok(0) | Err(_) => return,
                    Ok(_) if line.trim_ascii().is_empty() => continue,
                    Ok(length) if length as u64 <= MAX_LINE_BYTES || line.ends_with(b"\n") => {
                        parse_sparing_arguments(line.into())
                    }
                    Ok(_) => {
                        let _ = stdin.skip_until(b'\n');
                        Err(refusal(&Value::Null, ErrorCode::INVALID_REQUEST, "a message has at most 64 MiB"))
                    }
                };
                let is_open = match parsed {
                    Ok(message) => sender.send(message).is_ok(),
                    Err(refusal) => refusal.is_none_or(|refusal| write_line(&refusal).is_ok()),
                };
                if !is_open {
                    return;
                }
            }
        });
        Self { incoming, unanswered: HashMap::new() }
    }

    /// What follows the end of stdin. rmcp would drop any reply that takes more than five seconds, so it
    /// hears of the end only when none is owed. A request whose reply nobody waits for is cancelled.
    async fn wind_down(&self) -> Option<ClientJsonRpcMessage> {
        let subscription = self.unanswered.iter().find(|(_, lasts)| **lasts == Lasts::UntilCancelled);
        let (id, lasts) = subscription.or(self.unanswered.iter().next())?;
        if *lasts == Lasts::UntilAnswered {
            // rmcp drops this future to send a reply, and then asks again.
            nobody_reads().await;
        }
        let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } });
        serde_json::from_value(cancel).ok()
    }
}

/// Resolves when stdout is a pipe that has lost its reader.
async fn nobody_reads() {
    #[cfg(unix)]
    if let Ok(copy) = std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()
        && let Ok(stdout) = tokio::net::unix::pipe::Sender::from_owned_fd_unchecked(copy)
        && stdout.ready(tokio::io::Interest::ERROR).await.is_ok()
    {
        return;
    }
    std::future::pending().await
}

/// Building a tree of a call's arguments only to write it out again costs as much as many calls do.
fn parse_sparing_arguments(line: Bytes) -> Result<ClientJsonRpcMessage, Option<Value>> {
    #[derive(Deserialize)]
    struct Call<'a> {
        id: RequestId,
        method: &'a str,
        params: Params<'a>,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params<'a> {
        name: String,
        #[serde(borrow)]
        arguments: &'a RawValue,
        #[serde(rename = "_meta")]
        meta: Option<RequestMetaObject>,
    }
    match serde_json::from_slice(&line) {
        Ok(Call { id, method: "tools/call", params }) if params.arguments.get().starts_with('{') => {
            let mut request = CallToolRequest::new(CallToolRequestParams::new(params.name));
            request.extensions.insert(RawArguments(line.slice_ref(params.arguments.get().as_bytes())));
            params.meta.and_then(|meta| request.extensions.insert(meta));
            Ok(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), id))
        }
        _ => parse(&line),
    }
}

/// The error is the reply to send, if the message wants one.
fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, Option<Value>> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let mut message: Value =
        serde_json::from_slice(line).map_err(|error| refusal(&Value::Null, ErrorCode::PARSE_ERROR, error))?;
    let is_message = ["method", "result", "error"].iter().any(|key| message.get(key).is_some());
    let Some(fields) = message.as_object_mut().filter(|_| is_message) else {
        let advice = "send one JSON-RPC object, with a `method`, on each line";
        return Err(refusal(&message["id"], ErrorCode::INVALID_REQUEST, advice));
    };
    fields.retain(|key, value| key != "params" || !value.is_null());
    let (id, method) =
        (fields.get("id").cloned(), fields.get("method").and_then(Value::as_str).unwrap_or_default().to_owned());
    if let Some(params) = fields.get_mut("params").and_then(Value::as_object_mut) {
        params.retain(|_, value| !value.is_null());
        if method == "initialize" {
            params.entry("capabilities").or_insert(json!({}));
            params.entry("clientInfo").or_insert(json!({ "name": "unknown", "version": "0" }));
        }
    }
    let parsed = match &id {
        Some(id) if method == "tools/call" => serde_json::from_value(id.clone()).and_then(|id| {
            Ok(ClientJsonRpcMessage::request(
                ClientRequest::CallToolRequest(serde_json::from_value::<CallToolRequest>(message)?),
                id,
            ))
        }),
        _ => serde_json::from_value(message),
    };
    parsed.map_err(|error| refusal(&id?, ErrorCode::INVALID_PARAMS, error))
}

fn refusal(id: &Value, code: ErrorCode, message: impl ToString) -> Option<Value> {
    Some(json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message.to_string() } }))
}

fn write_line(message: &impl serde::Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let answered = match &message {
            JsonRpcMessage::Response(response) => Some(&response.id),
            JsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        answered.and_then(|id| self.unanswered.remove(id));
        std::future::ready(write_line(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let message = match self.incoming.recv().await {
            Some(message) => message,
            None => self.wind_down().await?,
        };
        match &message {
            JsonRpcMessage::Request(sent) => {
                let lasts = match sent.request {
                    ClientRequest::SubscriptionsListenRequest(_) => Lasts::UntilCancelled,
                    _ => Lasts::UntilAnswered,
                };
                self.unanswered.insert(sent.id.clone(), lasts);
            }
            JsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    cancelled.params.request_id.as_ref().and_then(|id| self.unanswered.remove(id));
                }
            }
            _ => {}
        }
        Some(message)
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
