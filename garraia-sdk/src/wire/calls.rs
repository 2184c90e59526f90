//! The requests and values of the seven host functions. `docs/abi.md` describes each field.
#![allow(missing_docs)]

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{ErrorKind, HostError};

/// The import module of the host functions.
pub const HOST_MODULE: &str = "garraia_host";
/// Starts a write to stderr that is a [`Log`] as JSON, which needs no import.
pub const LOG_PREFIX: &str = "garraia:log ";
/// Starts the name of a file that is still being written. The host deletes one that outlives its call.
pub const PARTIAL_PREFIX: &str = ".garraia-partial-";
/// How much `read_file` reads when not told.
pub const DEFAULT_READ_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub target: String,
    pub content: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub level: Level,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<Map<String, Value>>,
}

/// How much a log entry matters. On the wire, 0 to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
}

impl Level {
    pub const ALL: [Self; 5] = [Self::Trace, Self::Debug, Self::Info, Self::Warn, Self::Error];

    pub fn name(self) -> &'static str {
        ["trace", "debug", "info", "warn", "error"][self as usize]
    }
}

impl From<Level> for u8 {
    fn from(level: Level) -> Self {
        level as Self
    }
}

impl TryFrom<u8> for Level {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, &'static str> {
        Self::ALL.get(usize::from(number)).copied().ok_or("a level is 0 (trace) to 4 (error)")
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReadFile {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct FileContent {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_base64: Option<String>,
    pub size: u64,
    pub truncated: bool,
}

impl FileContent {
    /// The start of a file of `size` bytes. Text that was cut inside a character stays text.
    pub fn new(mut start: Vec<u8>, size: u64) -> Self {
        let truncated = (start.len() as u64) < size;
        if truncated
            && let Err(error) = std::str::from_utf8(&start)
            && error.error_len().is_none()
        {
            start.truncate(error.valid_up_to());
        }
        let (content, content_base64) = split_bytes(start);
        Self { content, content_base64, size, truncated }
    }
}

#[derive(Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headers: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u16,
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct GetConfig<'a> {
    #[serde(borrow)]
    pub key: Cow<'a, str>,
    #[serde(borrow, default, skip_serializing_if = "Option::is_none")]
    pub default: Option<&'a RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct GetState<'a> {
    #[serde(borrow)]
    pub key: Cow<'a, str>,
}

#[derive(Serialize, Deserialize)]
pub struct SetState<'a> {
    #[serde(borrow)]
    pub key: Cow<'a, str>,
    #[serde(borrow)]
    pub value: &'a RawValue,
    /// Left out, the write is unconditional; `null` is a condition too.
    #[serde(borrow, default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub expected: Option<&'a RawValue>,
}

/// For a field whose `null` differs from its absence.
pub fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(value).map(Some)
}

/// Bytes as their two fields: text where they are UTF-8, else base64.
pub fn split_bytes(bytes: Vec<u8>) -> (Option<String>, Option<String>) {
    match String::from_utf8(bytes) {
        Ok(text) => (Some(text), None),
        Err(binary) => (None, Some(BASE64_STANDARD.encode(binary.as_bytes()))),
    }
}

/// The reverse of [`split_bytes`].
pub fn join_bytes(text: Option<String>, base64: Option<String>) -> Result<Vec<u8>, HostError> {
    match (text, base64) {
        (text, None) => Ok(text.unwrap_or_default().into_bytes()),
        (None, Some(encoded)) => BASE64_STANDARD
            .decode(encoded)
            .map_err(|error| ErrorKind::Invalid.because(format_args!("invalid base64: {error}"))),
        (Some(_), Some(_)) => Err(ErrorKind::Invalid.because("give the bytes as text or as base64, not both")),
    }
}
