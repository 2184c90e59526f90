//! A running `cargo garraia serve`.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::process::{Child, Command};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::client::{Connection, Reply, request};
use crate::support::{CAT, World};

pub const HOST: &str = "host: localhost";
pub const TOKEN: &str = "authorization: Bearer sesame";

pub struct Served {
    pub address: SocketAddr,
    /// The token in the start-up line's link.
    pub link_token: String,
    #[cfg_attr(not(unix), allow(dead_code, reason = "only the tests of signals read it"))]
    pub process: Process,
    log: NamedTempFile,
}

/// Ends with the test, however that ends.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub use crate::support::eventually;

pub fn install_cat(world: &World, name: &str, rest: &str) {
    world.plugin("cat", name, "1.0.0", &CAT, rest);
    install(world, "cat");
}

pub fn install(world: &World, source: &str) {
    world.run(&["plugin", "install", source, "--yes"]).succeeds();
}

pub fn serve_command(world: &World, arguments: &[&str]) -> Command {
    world.command(&[&["serve", "--listen", "127.0.0.1:0"], arguments].concat())
}

impl Served {
    pub fn start(world: &World, arguments: &[&str]) -> Self {
        Self::spawn(serve_command(world, arguments).env("GARRAIA_API_TOKEN", "sesame"))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut process = Process(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        let (address, link_token) = eventually("the start-up line", || {
            let (ending, text) = (process.0.try_wait().unwrap(), fs::read_to_string(&log).unwrap());
            assert!(ending.is_none(), "the server did not start:\n{text}");
            let (address, token) =
                text.split_once("Listening on http://")?.1.split_once('\n')?.0.split_once("/#token=")?;
            Some((address.parse().unwrap(), token.into()))
        });
        Self { address, link_token, process, log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn open(&self, text: &str) -> Connection {
        Connection::to(self.address).send(text)
    }

    /// With these headers alone.
    pub fn ask_with(&self, start: &str, headers: &[&str]) -> Reply {
        self.open(&request(start, headers, "")).reply()
    }

    pub fn ask(&self, start: &str, body: &str) -> Reply {
        self.open(&request(start, &[HOST, TOKEN], body)).reply()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.ask(&format!("GET {path}"), "")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.ask(&format!("POST {path}"), &body.to_string())
    }

    /// Starts a call, and does not wait for it.
    pub fn begin(&self, plugin: &str, tool: &str, input: Value) -> Connection {
        let body = json!({ "tool": tool, "input": input }).to_string();
        self.open(&request(&format!("POST /api/plugins/{plugin}/invoke"), &[HOST, TOKEN], &body))
    }

    pub fn invoke(&self, plugin: &str, tool: &str, input: Value) -> Reply {
        self.begin(plugin, tool, input).reply()
    }

    /// `series` is a metric's name, less the common start, and its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let start = format!("garraia_plugin_{series} ");
        self.get("/metrics").text.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
    }

    #[track_caller]
    pub fn wait_for_calls(&self, plugin: &str, count: u32) {
        let series = format!("running_calls{{plugin=\"{plugin}\"}}");
        eventually(&format!("{count} calls of {plugin}"), || (self.metric(&series)? == f64::from(count)).then_some(()));
    }
}
