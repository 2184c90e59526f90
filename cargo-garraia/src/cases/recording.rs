//! Real replies, saved for replay, with no credential in them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use garraia::http::{Request, Response};
use garraia_host::files::{self, Readers};
use garraia_host::manifest::Name;
use garraia_host::text::Source;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::Test;
use super::http::Mock;

const FORMAT: u32 = 1;
const MASK: &str = "[secret]";
/// Anything shorter would match ordinary text.
const SHORTEST_CREDENTIAL: usize = 6;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Recording {
    format: u32,
    #[serde(default)]
    http: Vec<Mock>,
}

/// `recordings/FILE/CASE-HASH.toml`. The hash keeps apart names that differ only in punctuation.
fn path(test: &Test) -> PathBuf {
    let (slug, hash) =
        (Name::closest_to(&test.case.name).to_lowercase(), blake3::hash(test.case.name.as_bytes()).to_hex());
    files::parent(&test.file.path)
        .join("recordings")
        .join(super::stem(&test.file.path))
        .join(format!("{slug}-{}.toml", &hash[..6]))
}

pub fn load(test: &Test) -> Result<Vec<Mock>> {
    let path = path(test);
    if !path.exists() {
        return Ok(Vec::new());
    }
    let recording: Recording = Source::read(&path, super::MAX_FILE_BYTES)?.parse_toml()?;
    ensure!(recording.format <= FORMAT, "{} is from a newer release: upgrade cargo-garraia", path.display());
    Ok(recording.http)
}

pub fn save(test: &Test, http: Vec<Mock>) -> Result<()> {
    let path = path(test);
    let write = || match (http.is_empty(), path.exists()) {
        (true, false) => Ok(()),
        (true, true) => Ok(std::fs::remove_file(&path)?),
        (false, _) => {
            let text = toml::to_string(&Recording { format: FORMAT, http })?;
            super::ensure_readable(&text, "record less in one case")?;
            std::fs::create_dir_all(files::parent(&path))?;
            anyhow::Ok(files::write_atomic(&path, text.as_bytes(), Readers::Anyone)?)
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Takes credentials out. The host has masked its own secrets already; these are the plugin's.
#[derive(Default)]
pub struct Scrubber {
    /// The real value of a variable, and what the case gives in its place on replay.
    pub stand_ins: Vec<(String, String)>,
}

impl Scrubber {
    /// A replayed request is scrubbed too, and so matches the recorded one.
    pub fn request(&self, request: &Request) -> Request {
        self.scrub_request(request, &mut Vec::new())
    }

    pub fn response(&self, request: &Request, response: &Response) -> Response {
        let mut sent = Vec::new();
        let _ = self.scrub_request(request, &mut sent);
        let headers = request.headers.iter().filter(|(name, _)| is_credential(name));
        sent.extend(
            headers
                .flat_map(|(_, value)| value.split([' ', ';', '=']))
                .filter(|part| !part.eq_ignore_ascii_case("bearer"))
                .map(String::from),
        );
        sent.retain(|value| value.len() >= SHORTEST_CREDENTIAL);
        let without_echoes =
            |text: &str| sent.iter().fold(self.substitute(text), |text, value| text.replace(value, MASK));

        let body = match std::str::from_utf8(&response.body) {
            Ok(text) => {
                scrub_body(&without_echoes(text), response.header("content-type"), &mut Vec::new()).into_bytes()
            }
            Err(_) => response.body.clone(),
        };
        let kept = response.headers.iter().filter(|(name, _)| {
            !is_credential(name) && !["date", "content-length", "connection"].contains(&name.as_str())
        });
        kept.fold(Response::new(response.status, body), |response, (name, value)| {
            response.with_header(name, &without_echoes(value))
        })
    }

    fn scrub_request(&self, request: &Request, removed: &mut Vec<String>) -> Request {
        let mut clean = request.clone();
        clean.url = self.substitute(&request.url);
        if let Ok(mut url) = Url::parse(&clean.url) {
            removed.extend(url.password().map(String::from));
            let _ = (url.set_password(None), url.set_username(""));
            url.set_query(url.query().map(|query| scrub_form(query, removed)).as_deref());
            clean.url = url.into();
        }
        if let Ok(text) = std::str::from_utf8(&request.body) {
            clean.body =
                scrub_body(&self.substitute(text), request.headers.get("content-type").map(String::as_str), removed)
                    .into();
        }
        clean
    }

    fn substitute(&self, text: &str) -> String {
        let escaped = |value: &str| form_urlencoded::byte_serialize(value.as_bytes()).collect::<String>();
        let long = self.stand_ins.iter().filter(|(real, _)| real.len() >= SHORTEST_CREDENTIAL);
        long.fold(text.into(), |text, (real, stand_in)| {
            text.replace(real, stand_in).replace(&escaped(real), &escaped(stand_in))
        })
    }
}

fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(['-', '_'], "");
    let is_cursor = ["page", "next", "continuation"].iter().any(|word| name.contains(word));
    let endings = [
        "authorization",
        "cookie",
        "password",
        "passwd",
        "secret",
        "token",
        "apikey",
        "authkey",
        "accesskey",
        "privatekey",
        "secretkey",
        "signature",
        "sessionid",
        "credential",
    ];
    !is_cursor && endings.iter().any(|ending| name.ends_with(ending))
}

fn scrub_body(text: &str, content_type: Option<&str>, removed: &mut Vec<String>) -> String {
    if content_type.is_some_and(|kind| kind.contains("x-www-form-urlencoded")) {
        return scrub_form(text, removed);
    }
    let before = removed.len();
    let Ok(mut json) = serde_json::from_str(text) else { return text.into() };
    scrub_json(&mut json, removed);
    if removed.len() == before { text.into() } else { json.to_string() }
}

fn scrub_form(form: &str, removed: &mut Vec<String>) -> String {
    let scrub = |pair: &str| match form_urlencoded::parse(pair.as_bytes()).next() {
        // In a query these short names are credentials; in JSON they are mostly data.
        Some((name, value)) if is_credential(&name) || ["key", "sig", "auth", "appid"].contains(&&*name) => {
            removed.push(value.into());
            format!("{}={MASK}", pair.split('=').next().unwrap_or_default())
        }
        _ => pair.into(),
    };
    form.split('&').map(scrub).collect::<Vec<_>>().join("&")
}

fn scrub_json(json: &mut Value, removed: &mut Vec<String>) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(|item| scrub_json(item, removed)),
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| match value {
            Value::String(text) if is_credential(key) => removed.push(std::mem::replace(text, MASK.into())),
            other => scrub_json(other, removed),
        }),
        _ => {}
    }
}
