//! The mock's side of each host function. It speaks the real wire format, so tests cover the SDK too.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json;
use crate::http::{Request, Response};
use crate::wire::*;

#[derive(Default)]
pub struct World {
    pub config: BTreeMap<String, Value>,
    pub state: BTreeMap<String, Value>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    pub canned: Vec<Canned>,
    pub messages: Vec<Message>,
    pub logs: Vec<Log>,
    pub requests: Vec<Request>,
}

pub struct Canned {
    pub method: String,
    pub url: String,
    pub reply: Result<Response, HostError>,
}

impl World {
    pub fn send_message(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |message| {
            self.messages.push(message);
            Ok(())
        })
    }

    pub fn log(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |entry| {
            self.logs.push(entry);
            Ok(())
        })
    }

    pub fn get_config(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |get: GetConfig| Ok(self.config.get(&*get.key)))
    }

    pub fn get_state(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |get: GetState| Ok(self.state.get(&*get.key)))
    }

    pub fn set_state(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |set: SetState| {
            let current = self.state.get(&*set.key).unwrap_or(&Value::Null);
            if set.expected.is_some_and(|expected| json(expected) != *current) {
                return Err(ErrorKind::Conflict.because(format_args!("`{}` does not hold the expected value", set.key)));
            }
            match json(set.value) {
                Value::Null => self.state.remove(&*set.key),
                value => self.state.insert(set.key.into(), value),
            };
            Ok(())
        })
    }

    pub fn read_file(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |read: ReadFile| {
            let missing = || ErrorKind::NotFound.because(format_args!("the mock has no file `{}`", read.path));
            let file = self.files.get(&file_key(&read.path)).ok_or_else(missing)?;
            let size = file.len() as u64;
            let length = read.max_bytes.unwrap_or(DEFAULT_READ_BYTES).min(size);
            Ok(FileContent::new(file[..length as usize].to_vec(), size))
        })
    }

    pub fn http_request(&mut self, request: &[u8]) -> Vec<u8> {
        serve(request, |HttpRequest { method, url, headers, body, body_base64, timeout_secs }| {
            let earlier = self.requests.iter().filter(|made| made.method == method && made.url == url).count();
            let replies = self.canned.iter().filter(|canned| canned.method == method && canned.url == url);
            let Some(canned) = replies.take(earlier + 1).last() else {
                panic!(
                    r#"unmocked request: add `.http({method:?}, {url:?}, Response::new(200, "…"))` to the MockHost"#
                );
            };
            let (body, timeout) = (join_bytes(body, body_base64)?, timeout_secs.map(Duration::from_secs_f64));
            self.requests.push(Request { method, url, headers: headers.unwrap_or_default(), body, timeout });
            let response = canned.reply.clone()?;
            let (body, body_base64) = split_bytes(response.body);
            Ok(HttpResponse { status: response.status, headers: response.headers, body, body_base64 })
        })
    }
}

pub fn file_key(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().components().filter(|part| *part != Component::CurDir).collect()
}

fn serve<'a, R: Deserialize<'a>, T: Serialize>(
    request: &'a [u8],
    act: impl FnOnce(R) -> Result<T, HostError>,
) -> Vec<u8> {
    let result = serde_json::from_slice(request).map_err(|error| ErrorKind::Invalid.because(error)).and_then(act);
    json(Reply::from(result)).to_string().into_bytes()
}
