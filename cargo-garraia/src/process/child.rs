//! One running plugin process, and JSON-RPC over its pipes.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use garraia_host::Outcome;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::groups::{GRACE, Group};
use super::{ProcessLimits, ProcessPlugin};

/// Only the end of stderr is kept, which is where a crash explains itself.
const STDERR_BYTES: usize = 16 << 10;
/// What a pipe holds on Linux, so one read empties it.
const PIPE_BYTES: usize = 64 << 10;
/// How long a dying process gets to finish what it was saying.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// Besides `LC_*`.
const INHERITED: [&str; 4] = ["PATH", "HOME", "LANG", "LANGUAGE"];
/// Without these, Windows starts nothing, and a program finds no folder for temporary files or its packages.
const INHERITED_ON_WINDOWS: [&str; 9] =
    ["SystemRoot", "SystemDrive", "ComSpec", "PATHEXT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"];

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
    pub fn start(
        plugin: &ProcessPlugin,
        variables: &BTreeMap<String, String>,
        limits: &ProcessLimits,
    ) -> Result<Self, Fault> {
        let mut command = Command::new(plugin.program());
        let inherited = std::env::vars_os().filter(|(name, _)| {
            name.to_str().is_some_and(|name| {
                let mut kept = INHERITED.iter().chain(INHERITED_ON_WINDOWS.iter().filter(|_| cfg!(windows)));
                name.starts_with("LC_") || kept.any(|kept| kept.eq_ignore_ascii_case(name))
            })
        });
        command.args(&plugin.manifest.args).current_dir(&plugin.root).env_clear().envs(inherited).envs(variables);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let mut process = command.spawn().map_err(|error| {
            let fix = if cfg!(unix) && error.kind() == std::io::ErrorKind::PermissionDenied {
                "make it executable with `chmod +x`"
            } else {
                "check `command` in plugin.json, and a script's first line and line ends"
            };
            Fault::ended(Outcome::Failed, format!("`{}` cannot be started ({error}): {fix}", plugin.manifest.command))
        })?;
        let (Some(id), Some(stdin), Some(stdout), Some(stderr)) =
            (process.id(), process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            unreachable!("a new child has an id, and all three pipes were asked for");
        };
        let (outgoing, to_send) = mpsc::unbounded_channel();
        let child =
            Self { shared: Arc::new(Shared { outgoing, state: Mutex::default() }), group: Arc::new(Group::of(id)) };
        tokio::spawn(child.group.dismissal.clone().run_until_cancelled_owned(write_requests(stdin, to_send)));
        let output = Output::new(child.shared.clone(), stdout, stderr, limits.clone());
        tokio::spawn(watch(process, output, child.group.clone()));
        Ok(child)
    }

    /// Whether no request is waiting for its reply.
    pub fn is_idle(&self) -> bool {
        self.shared.state.lock().waiting.is_empty()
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
        self.group.dismissal.cancel();
    }
}

/// Its end closes the pipe, which is how MCP asks a server to leave.
async fn write_requests(mut stdin: ChildStdin, mut messages: mpsc::UnboundedReceiver<Value>) {
    while let Some(message) = messages.recv().await {
        let mut line = serde_json::to_vec(&message).expect("a value is JSON");
        line.push(b'\n');
        if stdin.write_all(&line).await.is_err() {
            return;
        }
    }
}

/// Follows a process to its end, and tells the waiting requests what that was.
async fn watch(mut process: tokio::process::Child, mut output: Output, group: Arc<Group>) {
    let overstay = async {
        group.dismissal.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    let misbehaviour = tokio::select! {
        fault = output.read_replies() => fault,
        // Something that it started may hold the pipe open after it has gone.
        _ = process.wait() => {
            group.kill();
            tokio::time::timeout(LAST_WORDS, output.read_replies()).await.ok().flatten()
        }
        () = overstay => None,
    };
    let status = match misbehaviour {
        None => tokio::time::timeout(GRACE, process.wait()).await.ok().and_then(Result::ok),
        Some(_) => None,
    };
    group.kill();
    // In case it has left its group.
    let _ = process.kill().await;
    let _ = tokio::time::timeout(LAST_WORDS, async { while output.stderr.read().await {} }).await;
    let how = status.map_or("closed its stdout".into(), |status| format!("ended ({status})"));
    output.shared.end(misbehaviour.unwrap_or(Fault::Ended {
        outcome: Outcome::Failed,
        exit_code: status.and_then(|status| status.code()),
        message: format!("the plugin's process {how} before it answered"),
    }));
}

struct Output {
    shared: Arc<Shared>,
    lines: FramedRead<ChildStdout, LinesCodec>,
    stderr: Stderr,
    limits: ProcessLimits,
}

struct Stderr {
    shared: Arc<Shared>,
    pipe: ChildStderr,
    piece: Vec<u8>,
}

impl Output {
    fn new(shared: Arc<Shared>, stdout: ChildStdout, stderr: ChildStderr, limits: ProcessLimits) -> Self {
        let lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(limits.max_output_bytes as usize));
        let stderr = Stderr { shared: shared.clone(), pipe: stderr, piece: vec![0; PIPE_BYTES] };
        Self { shared, lines, stderr, limits }
    }

    /// Reads to the end of stdout, or to the first thing that is not JSON-RPC.
    async fn read_replies(&mut self) -> Option<Fault> {
        let rubbish = |what: &str| {
            let advice = "which is for JSON-RPC alone: send other output to stderr";
            Some(Fault::ended(Outcome::Failed, format!("the plugin printed {what} on stdout, {advice}")))
        };
        loop {
            let line = tokio::select! {
                line = self.lines.next() => line?,
                true = self.stderr.read() => continue,
            };
            let line = match line {
                Ok(line) => line,
                Err(LinesCodecError::MaxLineLengthExceeded) => return Some(self.limits.too_long()),
                Err(LinesCodecError::Io(_)) => return rubbish("bytes that are not UTF-8"),
            };
            // What it logged before a reply belongs to that call.
            self.stderr.read().now_or_never();
            let line = line.trim_start_matches('\u{feff}').trim();
            match serde_json::from_str(line) {
                Ok(message) if is_json_rpc(&message) => self.shared.receive(message),
                _ if line.is_empty() => {}
                _ => return rubbish(&format!("{:?}", format!("{line:.200}"))),
            }
        }
    }
}

fn is_json_rpc(message: &Value) -> bool {
    let has = |key| message.get(key).is_some();
    has("method") || (has("id") || has("jsonrpc")) && (has("result") || has("error"))
}

impl Stderr {
    /// False at the end of the stream.
    async fn read(&mut self) -> bool {
        let Ok(length @ 1..) = self.pipe.read(&mut self.piece).await else { return false };
        let kept = &mut self.shared.state.lock().stderr;
        kept.extend(&self.piece[..length]);
        kept.drain(..kept.len().saturating_sub(STDERR_BYTES));
        true
    }
}

impl Shared {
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

    fn end(&self, fault: Fault) {
        let mut state = self.state.lock();
        let fault = state.ended.get_or_insert(fault).clone();
        state.waiting.drain().for_each(|(_, waiting)| _ = waiting.send(Err(fault.clone())));
    }
}
