//! An HTTP server on loopback that a test scripts.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    /// Counts the connections, from 0.
    pub connection: usize,
}

pub struct Server {
    pub address: SocketAddr,
    seen: Arc<Mutex<Vec<Request>>>,
}

/// A whole reply. `headers` are lines such as `location: /next`.
pub fn reply(status: u16, headers: &[&str], body: impl AsRef<[u8]>) -> Vec<u8> {
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    [
        format!("HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n", body.as_ref().len()).as_bytes(),
        body.as_ref(),
    ]
    .concat()
}

impl Server {
    /// `answer` gives the bytes to send. The connection closes after any with `connection: close`.
    pub fn start(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self::start_over(|stream| stream, answer)
    }

    /// As `start`, with each connection wrapped, as for TLS.
    pub fn start_over<S: Read + Write + Send + 'static>(
        wrap: impl Fn(std::net::TcpStream) -> S + Send + 'static,
        answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (server, answer) =
            (Self { address: listener.local_addr().unwrap(), seen: Arc::default() }, Arc::new(answer));
        let seen = server.seen.clone();
        std::thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (mut stream, seen, answer) = (BufReader::new(wrap(stream)), seen.clone(), answer.clone());
                std::thread::spawn(move || {
                    while let Some(request) = read_request(&mut stream, connection) {
                        seen.lock().unwrap().push(request.clone());
                        let bytes = answer(&request);
                        let closes =
                            String::from_utf8_lossy(&bytes[..bytes.len().min(500)]).contains("connection: close");
                        if stream.get_mut().write_all(&bytes).is_err() || closes {
                            break;
                        }
                    }
                });
            }
        });
        server
    }

    /// Serves the files under a folder.
    pub fn files(root: std::path::PathBuf) -> Self {
        Self::start(move |request| {
            std::fs::read(root.join(&request.path[1..]))
                .map_or_else(|_| reply(404, &[], ""), |file| reply(200, &[], file))
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// For `--allow-private`.
    pub fn endpoint(&self) -> String {
        self.address.to_string()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

fn read_request(stream: &mut impl BufRead, connection: usize) -> Option<Request> {
    let lines: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let (mut start, headers) = lines.split_first().map(|(first, rest)| (first.split(' ').map(String::from), rest))?;
    let headers: BTreeMap<_, _> = headers
        .iter()
        .filter_map(|line| line.split_once(':'))
        .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(Some(0), |length| length.parse().ok())?];
    stream.read_exact(&mut body).ok()?;
    Some(Request { method: start.next()?, path: start.next()?, headers, body, connection })
}
