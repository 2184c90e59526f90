//! One running plugin process, and JSON-RPC over its pipes.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use garraia_host::Outcome;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::ProcessPlugin;
use super::groups::Group;

/// Only the end of stderr is kept, which is where a crash explains itself.
const STDERR_BYTES: usize = 16 << 10;
/// How long a dying process gets to finish its stderr.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// Besides `LC_*`. Windows starts nothing without `SystemRoot`.
const INHERITED: [&str; 7] = ["PATH", "HOME", "LANG", "LANGUAGE", "SystemRoot", "USERPROFILE", "PATHEXT"];

#[derive(Clone, Debug)]
pub enum Fault {
    /// The process answered, with an error.
    Refused(String),
    /// The process is gone.
    Ended { outcome: Outcome, exit_code: Option<i32>, message: String },
}

impl Fault {
    pub fn ended(outcome: Outcome, message: String) -> Self {
        Self::Ended { outcome, exit_code: None, message }
    }
}

pub struct Child {
    shared: Arc<Shared>,
    group: Arc<Group>,
}

struct Shared {
    outgoing: mpsc::UnboundedSender<Value>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    next_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Value, Fault>>>,
    ended: Option<Fault>,
    stderr: Vec<u8>,
}

impl Child {
    pub fn start(plugin: &ProcessPlugin, variables: &BTreeMap<String, String>, max_line: usize) -> Result<Self, Fault> {
        let mut command = Command::new(plugin.program());
        let inherited = std::env::vars_os().filter(|(name, _)| {
            name.to_str().is_some_and(|name| {
                name.starts_with("LC_") || INHERITED.iter().any(|kept| kept.eq_ignore_ascii_case(name))
            })
        });
        command.args(&plugin.manifest.args).current_dir(&plugin.root).env_clear().envs(inherited).envs(variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn().map_err(|error| {
            let fix = if error.kind() == std::io::ErrorKind::PermissionDenied {
                "make it executable with `chmod +x`"
            } else {
                "check `command` in plugin.json, and a script's first line and line ends"
            };
            Fault::ended(Outcome::Failed, format!("`{}` cannot be started ({error}): {fix}", plugin.manifest.command))
        })?;
        let (Some(id), Some(mut stdin), Some(stdout), Some(stderr)) =
            (process.id(), process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("a new child has an id, and all three pipes were asked for");
        };
        let (outgoing, mut to_send) = mpsc::unbounded_channel::<Value>();
        let child =
            Self { shared: Arc::new(Shared { outgoing, state: Mutex::default() }), group: Arc::new(Group::of(id)) };

        tokio::spawn(async move {
            while let Some(message) = to_send.recv().await
                && stdin.write_all(format!("{message}\n").as_bytes()).await.is_ok()
            {}
        });
        let (shared, group) = (child.shared.clone(), child.group.clone());
        let stderr = tokio::spawn(shared.clone().keep_stderr(stderr));
        tokio::spawn(async move {
            let mut replies = Box::pin(shared.read_replies(stdout, max_line));
            let misbehaviour = tokio::select! {
                fault = &mut replies => fault,
                // Something that it started may hold the pipe open after it has gone.
                _ = process.wait() => tokio::time::timeout(LAST_WORDS, replies).await.ok().flatten(),
            };
            let status = if misbehaviour.is_none() {
                tokio::time::timeout(LAST_WORDS, process.wait()).await.ok().and_then(Result::ok)
            } else {
                None
            };
            group.kill();
            let _ = (process.wait().await, tokio::time::timeout(LAST_WORDS, stderr).await);
            let how = status.map_or("closed its stdout".into(), |status| format!("ended ({status})"));
            let crash = Fault::Ended {
                outcome: Outcome::Failed,
                exit_code: status.and_then(|status| status.code()),
                message: format!("the plugin's process {how} before it answered"),
            };
            shared.end(misbehaviour.unwrap_or(crash));
        });
        Ok(child)
    }

    pub fn is_running(&self) -> bool {
        self.shared.state.lock().ended.is_none()
    }

    pub fn stop(&self, why: Fault) {
        self.shared.end(why);
        self.group.kill();
    }

    pub fn take_stderr(&self) -> Vec<u8> {
        std::mem::take(&mut self.shared.state.lock().stderr)
    }

    pub fn notify(&self, method: &str, params: Value) {
        let _ = self.shared.outgoing.send(json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    /// Dropping the future tells the process that the request is cancelled.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value, Fault> {
        struct Pending<'a>(&'a Child, u64, bool);
        impl Drop for Pending<'_> {
            fn drop(&mut self) {
                if self.0.shared.state.lock().waiting.remove(&self.1).is_some() && self.2 {
                    self.0.notify("notifications/cancelled", json!({ "requestId": self.1 }));
                }
            }
        }
        let (sender, reply) = oneshot::channel();
        let pending = {
            let mut state = self.shared.state.lock();
            state.ended.clone().map_or(Ok(()), Err)?;
            state.next_id += 1;
            let id = state.next_id;
            state.waiting.insert(id, sender);
            Pending(self, id, method == "tools/call")
        };
        let mut request = json!({ "jsonrpc": "2.0", "id": pending.1, "method": method });
        request["params"] = params;
        let _ = self.shared.outgoing.send(request);
        reply.await.unwrap_or_else(|_| Err(Fault::ended(Outcome::Failed, "the plugin's process is gone".into())))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.group.kill();
    }
}

impl Shared {
    /// Reads to the end of stdout, or to the first thing that is not JSON-RPC.
    async fn read_replies(&self, stdout: ChildStdout, max_line: usize) -> Option<Fault> {
        let rubbish = |what: String| {
            Some(Fault::ended(
                Outcome::Failed,
                format!(
                    "the plugin printed {what} on stdout, which is for JSON-RPC alone: send other output to stderr"
                ),
            ))
        };
        let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(max_line));
        while let Some(line) = lines.next().await {
            let line = match line {
                Ok(line) => line,
                Err(LinesCodecError::MaxLineLengthExceeded) => {
                    return Some(Fault::ended(
                        Outcome::OutputLimit,
                        format!(
                            "the plugin's reply is longer than its limit, `max_output_bytes = {max_line}`: raise it under [gaia.NAME] in plugins.toml"
                        ),
                    ));
                }
                Err(LinesCodecError::Io(_)) => return rubbish("bytes that are not UTF-8".into()),
            };
            let line = line.trim_start_matches('\u{feff}').trim();
            match serde_json::from_str::<Value>(line) {
                Ok(message) if ["method", "result", "error"].iter().any(|key| message.get(key).is_some()) => {
                    self.receive(message)
                }
                _ if line.is_empty() => {}
                _ => return rubbish(format!("{:?}", format!("{line:.200}"))),
            }
        }
        None
    }

    fn receive(&self, mut message: Value) {
        if let Some(method) = message.get("method") {
            let (key, answer) = if method == "ping" {
                ("result", json!({}))
            } else {
                ("error", json!({ "code": -32601, "message": "this client offers no such method" }))
            };
            let _ = message.get("id").map(|id| self.outgoing.send(json!({ "jsonrpc": "2.0", "id": id, key: answer })));
        } else if let Some(waiting) = message["id"].as_u64().and_then(|id| self.state.lock().waiting.remove(&id)) {
            let _ = waiting.send(match message["error"].take() {
                Value::Null => Ok(message["result"].take()),
                error => Err(Fault::Refused(error["message"].as_str().map_or_else(|| error.to_string(), Into::into))),
            });
        }
    }

    async fn keep_stderr(self: Arc<Self>, mut stderr: ChildStderr) {
        let mut piece = vec![0; STDERR_BYTES];
        while let Ok(length @ 1..) = stderr.read(&mut piece).await {
            let kept = &mut self.state.lock().stderr;
            kept.extend(&piece[..length]);
            kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
        }
    }

    fn end(&self, fault: Fault) {
        let mut state = self.state.lock();
        let fault = state.ended.get_or_insert(fault).clone();
        state.waiting.drain().for_each(|(_, waiting)| _ = waiting.send(Err(fault.clone())));
    }
}
