//! An HTTP client on a bare socket, so that a test can send any header, or stop halfway.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use serde_json::Value;

/// Only a broken server takes this long.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub struct Connection(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub text: String,
}

impl Connection {
    pub fn to(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }

    pub fn send(mut self, text: &str) -> Self {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn reply(&mut self) -> Reply {
        let status = self.line().split(' ').nth(1).expect("the connection closed with no reply").parse().unwrap();
        let headers: BTreeMap<_, _> =
            std::iter::from_fn(|| self.line().split_once(": ").map(|(name, value)| (name.into(), value.into())))
                .collect();
        let length = headers.get("content-length").map_or(0, |length: &String| length.parse().unwrap());
        let mut body = vec![0; length];
        self.0.read_exact(&mut body).unwrap();
        Reply { status, headers, text: String::from_utf8(body).unwrap() }
    }

    /// Whatever else comes before the server closes it.
    pub fn rest(self) -> String {
        std::io::read_to_string(self.0).unwrap()
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().into()
    }
}

/// `start` is the method and the path.
pub fn request(start: &str, headers: &[&str], body: &str) -> String {
    format!("{start} HTTP/1.1\r\n{}\r\ncontent-length: {}\r\n\r\n{body}", headers.join("\r\n"), body.len())
}

impl Reply {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.2000}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// An error in the API's shape, with `part` in its message.
    #[track_caller]
    pub fn refuses(&self, status: u16, part: &str) {
        let error = self.json(status);
        assert_eq!(error["status"], "error");
        assert!(error["message"].as_str().unwrap().contains(part), "no {part:?} in {error}");
    }

    /// The result of a call that must succeed.
    #[track_caller]
    pub fn output(&self) -> Value {
        let report = self.json(200);
        assert_eq!(report["outcome"], "ok", "{report}");
        serde_json::from_str(report["stdout"].as_str().unwrap()).unwrap()
    }
}
