//! An MCP client that shows every line, so that a test can play any real one.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::World;

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(90);
pub const MODERN: &str = "2026-07-28";

pub struct Client {
    pub server: Child,
    lines: Receiver<String>,
    stderr: std::fs::File,
    next_id: u64,
    is_modern: bool,
    /// What came while a reply was awaited.
    pub unread: Vec<Value>,
}

impl Client {
    /// `mcp ARGUMENTS`, after the handshake of the last revision that has one.
    pub fn connect(world: &World, arguments: &[&str]) -> Self {
        Self::start(&mut world.command(&[&["mcp"], arguments].concat())).greet("2025-11-25")
    }

    pub fn start(command: &mut Command) -> Self {
        let stderr = tempfile::tempfile().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.try_clone().unwrap());
        let mut server = command.spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(server.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { server, lines, stderr, next_id: 0, is_modern: false, unread: Vec::new() }
    }

    pub fn greet(mut self, version: &str) -> Self {
        self.is_modern = version == MODERN;
        if self.is_modern {
            let found = self.result("server/discover", json!({}));
            assert!(found["supportedVersions"].as_array().unwrap().contains(&json!(MODERN)), "{found}");
        } else {
            assert_eq!(self.result("initialize", hello(version))["protocolVersion"], version);
            self.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        self
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        self.next_id += 1;
        if self.is_modern {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        self.write(request(self.next_id, method, params));
        self.next_id
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn cancel(&mut self, id: u64) {
        self.write(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => line,
            Err(error) => panic!("{error}\n{}", self.stderr()),
        }
    }

    /// Every line that it passes must be JSON-RPC.
    #[track_caller]
    pub fn wait_for(&mut self, key: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        loop {
            if let Some(index) = self.unread.iter().position(|message| message.get(key) == Some(&value)) {
                return self.unread.remove(index);
            }
            let message: Value = serde_json::from_str(&self.line()).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.unread.push(message);
        }
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.wait_for("id", id)
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let reply = self.ask(method, params);
        assert!(reply.get("result").is_some(), "{reply}");
        reply["result"].clone()
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.result("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    pub fn tool(&mut self, name: &str) -> Value {
        self.tools().into_iter().find(|tool| tool["name"] == name).unwrap_or_else(|| panic!("no tool {name}"))
    }

    pub fn names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.result("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// The JSON in the text of a call that succeeds.
    #[track_caller]
    pub fn output(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.call(tool, arguments);
        assert_ne!(result["isError"], true, "{result}");
        serde_json::from_str(text(&result)).unwrap()
    }

    /// Checks that a call is a tool error which has all of `words`.
    #[track_caller]
    pub fn fails(&mut self, tool: &str, arguments: Value, words: &[&str]) {
        let result = self.call(tool, arguments);
        assert!(result["isError"] == true && result.get("structuredContent").is_none(), "{result}");
        assert!(words.iter().all(|word| text(&result).contains(word)), "not all of {words:?} in {result}");
    }

    /// Ends the server's input, and waits for it to leave.
    pub fn finish(&mut self) -> ExitStatus {
        self.server.stdin.take();
        eventually("the server ends", || self.server.try_wait().unwrap())
    }

    pub fn stderr(&mut self) -> String {
        let mut text = String::new();
        self.stderr.rewind().and_then(|()| self.stderr.read_to_string(&mut text)).unwrap();
        text
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.server.kill(), self.server.wait());
    }
}

pub fn hello(version: &str) -> Value {
    json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

pub fn request(id: u64, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

#[track_caller]
pub fn text(result: &Value) -> &str {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}"))
}

pub use crate::support::eventually;
