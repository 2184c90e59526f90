//! `serve` on loopback: its request rate under `wrk`, and a long run with calls that misbehave.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::inputs::{self, Kind};
use crate::setup::{Running, Setup, memory_of, succeed};
use crate::timing;

const TOKEN: &str = "benchmark-token-for-loopback";
const CLIENTS: usize = 8;
const STAGES: usize = 10;
const CALLS: usize = 1_000_000;

pub fn measure(setup: &Setup) -> Result<()> {
    let probe = setup.build("cargo-garraia/tests/fixtures/probe")?;
    let limits = "\n[limits]\ntimeout_secs = 1\nmax_memory_mb = 8\nmax_output_bytes = 4096\n";
    fs::OpenOptions::new().append(true).open(probe.join("plugin.toml"))?.write_all(limits.as_bytes())?;
    // Installed, as an operator has it, so that each call also checks the store for changes.
    succeed(setup.cli().args(["plugin", "install", "--yes"]).arg(setup.ours("summarizer")?))?;
    let mut command = setup.cli();
    command.args(["serve", "--listen", "127.0.0.1:0"]).arg(probe).env("GARRAIA_API_TOKEN", TOKEN);
    let mut server = Running(command.stderr(Stdio::piped()).spawn()?);
    let mut log =
        BufReader::new(server.0.stderr.take().context("the server has no stderr")?).lines().map_while(Result::ok);
    let address = log
        .find_map(|line| Some(line.split_once("http://")?.1.split_once('/')?.0.to_owned()))
        .context("the server did not start")?;
    std::thread::spawn(move || log.count());
    rates(setup, &address)?;
    soak(&address, server.0.id())
}

fn rates(setup: &Setup, address: &str) -> Result<()> {
    let invoke = |bytes: usize| {
        let script = setup.path(&format!("invoke-{bytes}.lua"));
        let body = format!(r#"{{"input":{}}}"#, inputs::make(Kind::Prose, bytes));
        let reply = post(&mut BufReader::new(TcpStream::connect(address)?), "summarizer", &body)?;
        ensure!(reply.contains(r#""outcome":"ok""#), "the call failed: {reply}");
        fs::write(
            &script,
            format!("wrk.method = 'POST'\nwrk.headers['Authorization'] = 'Bearer {TOKEN}'\nwrk.body = [[{body}]]\n"),
        )?;
        Ok(vec![
            "--script".to_owned(),
            script.display().to_string(),
            format!("http://{address}/api/plugins/summarizer/invoke"),
        ])
    };
    let (routes, mut rates) =
        ([vec![format!("http://{address}/healthz")], invoke(200)?, invoke(1_000_000)?], [const { Vec::new() }; 3]);
    for _ in 0..11 {
        for (route, rates) in routes.iter().zip(&mut rates) {
            let report =
                succeed(Command::new("wrk").args(["--threads=1", "--connections=16", "--duration=1s"]).args(route))?;
            ensure!(!report.contains("Non-2xx"), "some requests were refused:\n{report}");
            rates.push(
                report
                    .lines()
                    .find_map(|line| line.strip_prefix("Requests/sec:"))
                    .context("wrk gave no rate")?
                    .trim()
                    .parse()?,
            );
        }
    }
    let [health, small, large] = rates.map(timing::median);
    timing::heading(&["`wrk`, 16 connections", "requests a second", "against `/healthz`"]);
    for (label, rate) in [("`/healthz`", health), ("invoke, 200 B", small), ("invoke, 1 MB", large)] {
        println!("| {label} | {rate:.0} | {:.3} × |", rate / health);
    }
    Ok(())
}

/// One call in twenty panics, floods, runs out of memory or fails; a few of those spin or sleep to their timeout.
fn soak(address: &str, server: u32) -> Result<()> {
    let bad = [
        ("panic", "{}", "panic"),
        ("flood", r#"{"n":5000}"#, "output_limit"),
        ("hog", r#"{"n":9}"#, "memory_limit"),
        ("fail", "{}", "failed"),
    ];
    let client = |number: usize| {
        let (mut connection, mut wrong) = (BufReader::new(TcpStream::connect(address)?), 0);
        for call in 0..CALLS / STAGES / CLIENTS {
            let (tool, input, outcome) = match (number, call) {
                (0, 0) => ("spin", "{}", "timeout"),
                (1, 0) => ("sleep", r#"{"n":60000}"#, "timeout"),
                _ if call % 20 == 0 => bad[call / 20 % bad.len()],
                _ => ("echo", r#"{"text":"good"}"#, "ok"),
            };
            let reply = post(&mut connection, "probe", &format!(r#"{{"tool":"{tool}","input":{input}}}"#))?;
            wrong += usize::from(
                !reply.contains(&format!(r#""outcome":"{outcome}""#)) || outcome == "ok" && !reply.contains("good"),
            );
        }
        anyhow::Ok(wrong)
    };
    let (mut wrong, mut resident) = (0, Vec::new());
    for _ in 0..STAGES {
        wrong += std::thread::scope(|scope| {
            (0..CLIENTS)
                .map(|number| scope.spawn(move || client(number)))
                .collect::<Vec<_>>()
                .into_iter()
                .map(|thread| thread.join().unwrap())
                .sum::<Result<usize>>()
        })?;
        resident.push(memory_of(server, "VmRSS")?);
    }
    timing::heading(&["a million calls, 5% misbehaving", "result"]);
    println!("| calls with a wrong outcome | {wrong} |");
    println!(
        "| the server's memory after the first tenth, half and all | {:.1}, {:.1} and {:.1} MiB |",
        resident[0],
        resident[STAGES / 2 - 1],
        resident[STAGES - 1]
    );
    Ok(())
}

/// By hand, so that the client costs little of the two cores that it shares with the server.
fn post(connection: &mut BufReader<TcpStream>, plugin: &str, body: &str) -> Result<String> {
    let head = format!(
        "POST /api/plugins/{plugin}/invoke HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {}",
        body.len()
    );
    connection.get_mut().write_all(format!("{head}\r\n\r\n{body}").as_bytes())?;
    let headers = connection.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers
        .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .last()
        .context("the reply has no length")?;
    let mut reply = String::new();
    connection.take(length).read_to_string(&mut reply)?;
    Ok(reply)
}
