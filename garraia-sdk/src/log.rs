//! Logs, which reach the host's `tracing` subscriber.
//!
//! The macros are the `log` crate's, so your dependencies' logs arrive too. They travel on stderr
//! and import nothing, so a plugin that uses them still runs on a stock host.
//!
//! ```
//! # let host = garraia::testing::MockHost::new();
//! garraia::log::info!(pages = 3; "fetched {}", "the feed");
//! # assert_eq!(host.logs()[0].message, "fetched the feed");
//! # assert_eq!(host.logs()[0].fields.as_ref().unwrap()["pages"], 3);
//! ```

use ::log::kv::{self, VisitSource};
pub use ::log::{debug, error, info, trace, warn};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::host;
use crate::wire::{ErrorKind, HostError, LOG_PREFIX};
pub use crate::wire::{Level, Log};

/// Logs through the `log` host function. `fields` is a struct or a map, nested as deep as you like.
pub fn write(level: Level, message: &str, fields: &impl Serialize) -> Result<(), HostError> {
    let fields = match serde_json::to_value(fields).map_err(host::unwritable)? {
        Value::Object(fields) => Some(fields),
        Value::Null => None,
        _ => return Err(ErrorKind::Invalid.because("a log's fields are a struct, a map or `()`")),
    };
    host::log(&Log { level, message: message.into(), fields })?.value()
}

#[inline(always)]
pub(crate) fn install() {
    // Failing means that the logger is there already, from a snapshot or an earlier test.
    let _ = ::log::set_logger(&Logger);
    ::log::set_max_level(::log::LevelFilter::Trace);
}

struct Logger;

impl ::log::Log for Logger {
    fn enabled(&self, _: &::log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &::log::Record) {
        let mut fields = Fields(Map::new());
        let _ = record.key_values().visit(&mut fields);
        let entry = Log {
            // The `log` crate counts down, from error at 1 to trace at 5.
            level: Level::ALL[5 - record.level() as usize],
            message: record.args().to_string(),
            fields: Some(fields.0).filter(|fields| !fields.is_empty()),
        };
        #[cfg(not(target_family = "wasm"))]
        if crate::testing::capture_log(&entry) {
            return;
        }
        let mut line = LOG_PREFIX.as_bytes().to_vec();
        let _ = serde_json::to_writer(&mut line, &entry);
        line.push(b'\n');
        crate::entry::stdio::write_stderr(&line);
    }

    fn flush(&self) {}
}

struct Fields(Map<String, Value>);

impl<'a> VisitSource<'a> for Fields {
    fn visit_pair(&mut self, key: kv::Key<'a>, value: kv::Value<'a>) -> Result<(), kv::Error> {
        let json = (value.to_bool().map(Value::from))
            .or_else(|| value.to_i64().map(Value::from))
            .or_else(|| value.to_u64().map(Value::from))
            .or_else(|| value.to_f64().map(Value::from))
            .unwrap_or_else(|| value.to_string().into());
        self.0.insert(key.to_string(), json);
        Ok(())
    }
}
