//! A `tools/call` round trip over stdio: against the call alone, and against the official Python SDK.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use garraia_host::{Call, Host};
use serde_json::{Value, json};

use crate::inputs::{self, Kind};
use crate::setup::{Running, Setup, succeed};
use crate::timing::{self, show};

pub fn compare(setup: &Setup) -> Result<()> {
    let (folder, python) = (setup.ours("summarizer")?, setup.repository.join("bench/target/venv/bin/python"));
    if !python.exists() {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(setup.repository.join("bench/target/venv")))?;
    }
    succeed(
        Command::new(&python)
            .args(["-m", "pip", "install", "-r"])
            .arg(setup.repository.join(".ci/interop/requirements.txt")),
    )?;
    let plugin = Host::new()?.load(&folder)?;
    let mut ours = Client::start(setup.cli().args(["mcp", "--own-names"]).arg(&folder))?;
    let mut peer = Client::start(Command::new(&python).arg(setup.repository.join("bench/guests/summarizer.py")))?;

    timing::heading(&["`tools/call`", "round trip", "added to the call", "Python SDK", "ratio"]);
    for (label, bytes) in [("200 B", 200), ("1 MB", 1_000_000)] {
        let input = &*inputs::make(Kind::Prose, bytes).leak();
        let params = format!(r#"{{"name":"run","arguments":{input}}}"#);
        let expected: Value = serde_json::from_slice(&plugin.call(Call::new(input)).into_result()?)?;
        for client in [&mut ours, &mut peer] {
            let reply: Value = serde_json::from_str(&client.request("tools/call", &params)?)?;
            ensure!(reply["result"]["structuredContent"] == expected, "a server's result differs: {reply}");
        }
        let [ours, peer, alone] = timing::in_turns([
            &mut || ours.request("tools/call", &params).map(drop),
            &mut || peer.request("tools/call", &params).map(drop),
            &mut || Ok(plugin.call(Call::new(input)).into_result().map(drop)?),
        ])?;
        println!(
            "| summarizer, {label} | {} | {} | {} | {:.2} × |",
            show(ours),
            show(ours - alone),
            show(peer),
            ours / peer
        );
    }
    Ok(())
}

struct Client {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    id: u64,
    _server: Running,
}

impl Client {
    fn start(command: &mut Command) -> Result<Self> {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;
        let mut client = Self { input, output: BufReader::new(output), id: 0, _server: Running(server) };
        client.request("initialize", &json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "bench", "version": "0" } }).to_string())?;
        writeln!(client.input, r#"{{"jsonrpc":"2.0","method":"notifications/initialized"}}"#)?;
        Ok(client)
    }

    fn request(&mut self, method: &str, params: &str) -> Result<String> {
        self.id += 1;
        self.input.write_all(
            format!("{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n", self.id)
                .as_bytes(),
        )?;
        let mut reply = String::new();
        self.output.read_line(&mut reply)?;
        ensure!(reply.contains("\"result\""), "the server answered: {reply}");
        Ok(reply)
    }
}
