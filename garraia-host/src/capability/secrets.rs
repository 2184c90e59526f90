//! Adds secrets to requests, and masks them in whatever comes back.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use garraia::http::Response;
use reqwest::header::{HeaderName, HeaderValue};

use crate::manifest::{Placement, Secret, VariableName};
use crate::net::Hop;
use crate::{ErrorKind, HostError, Manifest};

const MASK: &str = "[secret]";

pub struct Secrets {
    plugin: String,
    declared: Vec<(VariableName, Secret, Option<String>)>,
    spellings: OnceLock<AhoCorasick>,
}

impl Secrets {
    pub fn new(manifest: &Manifest, values: &BTreeMap<String, String>) -> Self {
        // A key that was read from a file often ends in a line break.
        let value =
            |name: &str| values.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let declared = manifest.secrets.iter().map(|(name, secret)| (name.clone(), secret.clone(), value(name)));
        Self { plugin: manifest.plugin.name.to_string(), declared: declared.collect(), spellings: OnceLock::new() }
    }

    /// Adds the secrets that are for this hop's host, and tells whether there were any.
    pub fn add_to(&self, hop: &mut Hop) -> Result<bool, HostError> {
        let mut added = false;
        for (name, secret, value) in &self.declared {
            if !secret.hosts.iter().any(|host| host.matches(&hop.url)) {
                continue;
            }
            let unusable = |problem| {
                ErrorKind::Unavailable.because(format_args!("the secret `{name}` {problem}: set the variable {name}, or run `cargo garraia plugin secret set {} {name}`", self.plugin))
            };
            let value = format!("{}{}", secret.prefix, value.as_ref().ok_or_else(|| unusable("is not set"))?);
            match &secret.placement {
                Placement::Header(header) => {
                    let (header, mut value) =
                        (HeaderName::try_from(header).ok().zip(HeaderValue::try_from(value).ok()))
                            .ok_or_else(|| unusable("has a character that no header can hold"))?;
                    value.set_sensitive(true);
                    hop.headers.insert(header, value);
                }
                Placement::Query(key) => {
                    // The other parameters keep their spelling, which a signature may depend on.
                    let is_other = |pair: &&str| {
                        form_urlencoded::parse(pair.as_bytes()).next().is_some_and(|(name, _)| name != **key)
                    };
                    let others: Vec<_> = hop.url.query().unwrap_or_default().split('&').filter(is_other).collect();
                    let query =
                        form_urlencoded::Serializer::for_suffix(others.join("&"), 0).append_pair(key, &value).finish();
                    hop.url.set_query(Some(&query));
                }
            }
            added = true;
        }
        Ok(added)
    }

    pub fn mask(&self, bytes: Vec<u8>) -> Vec<u8> {
        if self.declared.is_empty() {
            return bytes;
        }
        let spellings = self.spellings.get_or_init(|| {
            let all = self.declared.iter().filter_map(|(_, _, value)| value.as_deref()).flat_map(spellings);
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(all).expect("a few short patterns fit")
        });
        if !spellings.is_match(&bytes) {
            return bytes;
        }
        spellings.replace_all_bytes(&bytes, &vec![MASK; spellings.patterns_len()])
    }

    pub fn mask_response(&self, response: Response) -> Response {
        let mut masked = Response::new(response.status, self.mask(response.body));
        masked.headers =
            response.headers.into_iter().map(|(name, value)| (self.mask_text(name), self.mask_text(value))).collect();
        masked
    }

    pub fn mask_text(&self, text: impl Into<Vec<u8>>) -> String {
        String::from_utf8_lossy(&self.mask(text.into())).into_owned()
    }
}

/// As it is, and as an echo of the URL or in JSON would have it.
fn spellings(value: &str) -> [String; 6] {
    let in_query: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
    let quoted = serde_json::Value::from(value).to_string();
    let in_json = &quoted[1..quoted.len() - 1];
    let lower_hex = in_query.split('%').enumerate().map(|(index, part)| match part.split_at_checked(2) {
        Some((hex, rest)) if index > 0 => format!("%{}{rest}", hex.to_lowercase()),
        _ => part.into(),
    });
    [
        value.into(),
        lower_hex.collect(),
        in_query.replace('+', "%20"),
        in_query,
        in_json.into(),
        in_json.replace('/', "\\/"),
    ]
}
