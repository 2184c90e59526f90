//! A case's network: canned replies, and nothing else unless asked for.

use std::collections::BTreeMap;

use garraia::http::{Request, Response};
use garraia::wire::{join_bytes, split_bytes};
use garraia_host::net::Endpoint;
use garraia_host::{ErrorKind, HostError, HttpTap};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::compare::same;
use super::json::{Json, to_toml};
use super::recording::Scrubber;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mock {
    pub method: Option<String>,
    pub url: String,
    /// If given, only a request with this body matches.
    pub request_body: Option<String>,
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    pub body: Option<String>,
    pub body_base64: Option<String>,
    #[serde(skip_serializing)]
    pub json: Option<Json>,
    /// Makes the request fail, as with `timeout`.
    pub error: Option<ErrorKind>,
    pub times: Option<std::num::NonZeroU32>,
}

impl Mock {
    fn method(&self) -> &str {
        self.method.as_deref().unwrap_or("GET")
    }

    fn matches(&self, request: &Request) -> bool {
        let same_url =
            self.url == request.url || Url::parse(&self.url).is_ok_and(|url| Url::parse(&request.url) == Ok(url));
        let same_body = self.request_body.as_ref().is_none_or(|body| {
            match (serde_json::from_str(body), serde_json::from_slice(&request.body)) {
                (Ok(expected), Ok(actual)) => same(&expected, &actual),
                _ => body.as_bytes() == request.body,
            }
        });
        self.method().eq_ignore_ascii_case(&request.method) && same_url && same_body
    }

    fn reply(&self) -> Result<Result<Response, HostError>, String> {
        let given = [self.body.is_some(), self.body_base64.is_some(), self.json.is_some(), self.error.is_some()];
        if given.iter().filter(|given| **given).count() > 1 {
            return Err(format!(
                "the mock for {} has more than one of `body`, `body_base64`, `json` and `error`: keep one",
                self.url
            ));
        }
        if let Some(kind) = self.error {
            return Ok(Err(kind.because("the request failed")));
        }
        let text = self.json.as_ref().map(|Json(value)| value.to_string()).or(self.body.clone());
        let body = join_bytes(text, self.body_base64.clone())
            .map_err(|error| format!("the mock for {}: {error}", self.url))?;
        let typed = self.json.as_ref().map(|_| ("content-type", "application/json"));
        let headers = typed.into_iter().chain(self.headers.iter().map(|(name, value)| (&**name, &**value)));
        Ok(Ok(headers.fold(Response::new(self.status.unwrap_or(200), body), |response, (name, value)| {
            response.with_header(name, value)
        })))
    }
}

/// What happens to a request that no mock answers.
pub enum Unmocked {
    /// It fails the case, unless it is for one of these.
    Fails {
        except: Vec<Endpoint>,
    },
    IsRecorded,
    /// The plugin is told that the network is down.
    IsUnavailable,
}

pub struct Tap {
    unmocked: Unmocked,
    scrubber: Scrubber,
    pub traffic: Mutex<Traffic>,
}

#[derive(Default)]
pub struct Traffic {
    /// Each with the number of requests that it still has to answer.
    written: Vec<(Mock, u32)>,
    replayed: Vec<(Mock, u32)>,
    pub requests: Vec<Value>,
    pub recorded: Vec<Mock>,
    pub faults: Vec<String>,
}

impl Tap {
    pub fn new(written: &[Mock], replayed: &[Mock], unmocked: Unmocked, scrubber: Scrubber) -> Self {
        let counted =
            |mocks: &[Mock]| mocks.iter().map(|mock| (mock.clone(), mock.times.map_or(1, Into::into))).collect();
        Self {
            unmocked,
            scrubber,
            traffic: Mutex::new(Traffic {
                written: counted(written),
                replayed: counted(replayed),
                ..Traffic::default()
            }),
        }
    }
}

impl Traffic {
    pub fn unused(&self) -> impl Iterator<Item = String> {
        [(&self.written, "remove the mock, or correct it"), (&self.replayed, "record again with --record")]
            .into_iter()
            .flat_map(|(mocks, fix)| {
                mocks.iter().filter(|(_, left)| *left > 0).map(move |(mock, _)| {
                    format!(
                        "unused mock: {} {} was not requested as often as it is mocked; {fix}",
                        mock.method(),
                        mock.url
                    )
                })
            })
    }
}

impl HttpTap for Tap {
    fn intercept(&self, request: &Request) -> Option<Result<Response, HostError>> {
        let traffic = &mut *self.traffic.lock();
        let mut seen = json!({ "method": request.method, "url": request.url, "headers": request.headers, "body": String::from_utf8_lossy(&request.body) });
        if let Ok(body) = serde_json::from_slice(&request.body) {
            seen["json"] = body;
        }
        traffic.requests.push(seen);

        let take = |mocks: &mut Vec<(Mock, u32)>, request: &Request| {
            let (mock, left) = mocks.iter_mut().find(|(mock, left)| *left > 0 && mock.matches(request))?;
            *left -= 1;
            Some(mock.reply())
        };
        let fault = match (
            take(&mut traffic.written, request)
                .or_else(|| take(&mut traffic.replayed, &self.scrubber.request(request))),
            &self.unmocked,
        ) {
            (Some(Ok(reply)), _) => return Some(reply),
            (Some(Err(fault)), _) => Some(fault),
            (None, Unmocked::IsRecorded) => return None,
            (None, Unmocked::Fails { except })
                if Url::parse(&request.url).is_ok_and(|url| except.iter().any(|endpoint| endpoint.matches(&url))) =>
            {
                return None;
            }
            (None, Unmocked::Fails { .. }) => Some(format!(
                "unmocked request: record it with --record, or paste this under the case:\n\n[[case.http]]\nmethod = {}\nurl = {}\nstatus = 200\nbody = \"\"\n",
                to_toml(&json!(request.method)),
                to_toml(&json!(request.url))
            )),
            (None, Unmocked::IsUnavailable) => None,
        };
        traffic.faults.extend(fault.filter(|fault| !traffic.faults.contains(fault)).into_iter().collect::<Vec<_>>());
        Some(Err(ErrorKind::Unavailable.because("there is no network in a test")))
    }

    fn observe(&self, request: &Request, reply: &Result<Response, HostError>) {
        let (sent, mut traffic) = (self.scrubber.request(request), self.traffic.lock());
        match reply {
            Ok(response) => {
                let response = self.scrubber.response(request, response);
                let (body, body_base64) = split_bytes(response.body);
                let request_body = String::from_utf8(sent.body).ok().filter(|body| !body.is_empty());
                traffic.recorded.push(Mock {
                    method: Some(sent.method),
                    url: sent.url,
                    request_body,
                    status: Some(response.status),
                    headers: response.headers,
                    body,
                    body_base64,
                    ..Mock::default()
                });
            }
            Err(error) if matches!(self.unmocked, Unmocked::IsRecorded) => {
                traffic.faults.push(format!("nothing was recorded, since a request failed: {error}"))
            }
            Err(_) => {}
        }
    }
}
