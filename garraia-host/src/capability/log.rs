//! `log`, and the `log` crate's entries, which arrive on stderr.

use crate::sandbox::Guest;
use crate::text::printable_line;
use crate::{HostError, Level, Log};

/// Past this, an entry is not even parsed.
const MAX_ENTRY_BYTES: usize = 4 << 20;
/// Counted for each value of an entry, since small values take far more room as a tree than as text.
const VALUE_BYTES: usize = 8;

#[derive(Default)]
pub struct Logs {
    pub entries: Vec<Log>,
    bytes: usize,
    cut: bool,
}

/// Running out of room is the operator's concern and no failure of the plugin's, so it is no error.
pub fn write(guest: &mut Guest, request: &[u8]) -> Result<(), HostError> {
    if guest.logs.cut {
        return Ok(());
    }
    let limit = guest.grants.manifest().limits.max_log_bytes;
    let room = (limit.get() as usize).saturating_sub(guest.logs.bytes);
    let parsed = super::parse_kept::<Log>(request, MAX_ENTRY_BYTES);
    match parsed.map(|(entry, values)| (entry, request.len() + VALUE_BYTES * values)) {
        Ok((entry, cost)) if cost <= room => {
            guest.logs.bytes += cost;
            record(guest, entry);
            return Ok(());
        }
        Ok((mut entry, _)) => {
            entry.message.truncate(entry.message.floor_char_boundary(room));
            record(guest, Log { fields: None, ..entry });
        }
        Err(_) if request.len() > MAX_ENTRY_BYTES => {}
        Err(error) => return Err(error),
    }
    guest.logs.cut = true;
    let message = if request.len() > MAX_ENTRY_BYTES {
        "the log is cut here, at an entry of more than 4 MiB: log it in parts".into()
    } else {
        format!(
            "the log is cut here, at `max_log_bytes = {limit}`: raise it under [limits] in plugin.toml to see the rest"
        )
    };
    record(guest, Log { level: Level::Warn, message, fields: None });
    Ok(())
}

/// Whether the bytes were a log entry. If not, they are ordinary text.
pub fn from_stderr(guest: &mut Guest, entry: &[u8]) -> bool {
    write(guest, entry).is_ok()
}

fn record(guest: &mut Guest, entry: Log) {
    let plugin = &*guest.grants.manifest().plugin.name;
    let fields = || {
        entry
            .fields
            .as_ref()
            .and_then(|fields| serde_json::to_string(fields).ok())
            .map(|json| printable_line(&json).into_owned())
    };
    macro_rules! emit {
        ($macro:ident) => {
            tracing::$macro!(target: "garraia::plugin", plugin, fields = fields(), "{}", printable_line(&entry.message))
        };
    }
    match entry.level {
        Level::Trace => emit!(trace),
        Level::Debug => emit!(debug),
        Level::Info => emit!(info),
        Level::Warn => emit!(warn),
        Level::Error => emit!(error),
    }
    guest.logs.entries.push(entry);
}
