//! State in SQLite, with a namespace for each plugin.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, params};
use serde_json::Value;

use crate::{ErrorKind, HostError, files};

/// `GaIA`, which marks the file as ours.
const APPLICATION_ID: i32 = 0x4761_4941;
const FORMAT: i32 = 1;
/// Counted for each key, so that tiny entries cannot outgrow the quota by their overhead.
const ENTRY_BYTES: i64 = 32;
const MAX_COMPARED_VALUES: usize = 50_000;
/// How long the operator's commands wait for a lock.
const PATIENCE: Duration = Duration::from_secs(10);

const SCHEMA: &str = "
    CREATE TABLE state (plugin TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (plugin, key));
    CREATE TABLE usage (plugin TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;";

/// Where plugins keep their state. It opens at first use and stays open; a clone shares it.
///
/// A write that has returned survives the death of the process. After a power cut the file is
/// whole, but may lack the last writes.
#[derive(Clone)]
pub struct State(Arc<Shared>);

struct Shared {
    path: Option<PathBuf>,
    connection: Mutex<Option<Connection>>,
}

pub enum Failure {
    Busy,
    Refused(HostError),
    Broken(String),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::Busy,
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl State {
    /// State in this file, which any number of processes may share.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        // An absolute path is never one of SQLite's special names.
        Self(Arc::new(Shared { path: Some(std::path::absolute(&path).unwrap_or(path)), connection: Mutex::default() }))
    }

    /// State that is gone when the last clone is dropped.
    pub fn in_memory() -> Self {
        Self(Arc::new(Shared { path: None, connection: Mutex::default() }))
    }

    /// Everything that a plugin has stored, as JSON text by key.
    pub fn entries(&self, plugin: &str) -> Result<BTreeMap<String, String>, HostError> {
        self.blocking(|| {
            self.with(|database| {
                let mut query = database.prepare("SELECT key, value FROM state WHERE plugin = ?")?;
                let rows = query.query_map([plugin], |row| Ok((row.get(0)?, row.get(1)?)))?;
                Ok(rows.collect::<Result<_, _>>()?)
            })
        })
    }

    /// Stores a value for a plugin, whatever its quota. `null` deletes.
    pub fn set(&self, plugin: &str, key: &str, value: &Value) -> Result<(), HostError> {
        self.blocking(|| self.write(plugin, key, &value.to_string(), None, u64::MAX))
    }

    /// Deletes everything that a plugin has stored.
    pub fn clear(&self, plugin: &str) -> Result<(), HostError> {
        self.blocking(|| {
            self.with(|database| {
                transaction(database, || {
                    database.execute("DELETE FROM state WHERE plugin = ?", [plugin])?;
                    database.execute("DELETE FROM usage WHERE plugin = ?", [plugin])?;
                    Ok(())
                })
            })
        })
    }

    pub(super) fn read(&self, plugin: &str, key: &str) -> Result<Option<String>, Failure> {
        self.with(|database| select(database, plugin, key))
    }

    pub(super) fn write(
        &self,
        plugin: &str,
        key: &str,
        value: &str,
        expected: Option<&str>,
        quota: u64,
    ) -> Result<(), Failure> {
        let new = Some(value).filter(|value| *value != "null");
        let cost = |value: Option<&str>| value.map_or(0, |value| (key.len() + value.len()) as i64 + ENTRY_BYTES);
        self.with(|database| {
            transaction(database, || {
                let old = select(database, plugin, key)?;
                if expected.is_some_and(|expected| !is_same_json(expected, old.as_deref().unwrap_or("null"))) {
                    return Err(Failure::Refused(ErrorKind::Conflict.because(format_args!("`{key}` does not hold the expected value"))));
                }
                let growth = cost(new) - cost(old.as_deref());
                if growth != 0 {
                    const COUNT: &str = "INSERT INTO usage VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = bytes + ?2 RETURNING bytes";
                    let used: i64 = database.prepare_cached(COUNT)?.query_row(params![plugin, growth], |row| row.get(0))?;
                    if growth > 0 && used as u64 > quota {
                        return Err(Failure::Refused(ErrorKind::TooLarge.because(format_args!(
                            "the state is at its limit, `max_state_mb = {}`: delete keys, or raise it under [limits] in plugin.toml",
                            quota >> 20
                        ))));
                    }
                }
                match new {
                    Some(value) => database.prepare_cached("INSERT INTO state VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3")?.execute([plugin, key, value]),
                    None => database.prepare_cached("DELETE FROM state WHERE plugin = ? AND key = ?")?.execute([plugin, key]),
                }?;
                Ok(())
            })
        })
    }

    pub(super) fn explain(&self, failure: Failure) -> HostError {
        // The name alone, since a guest reads this and has no business with the host's paths.
        let file = self.0.path.as_deref().and_then(Path::file_name).unwrap_or_default().display();
        match failure {
            Failure::Refused(error) => error,
            Failure::Busy => {
                ErrorKind::Timeout.because(format_args!("another program keeps the state file {file} locked"))
            }
            Failure::Broken(cause) => {
                ErrorKind::Unavailable.because(format_args!("the state file {file} cannot be used: {cause}"))
            }
        }
    }

    fn blocking<T>(&self, attempt: impl Fn() -> Result<T, Failure>) -> Result<T, HostError> {
        let started = Instant::now();
        loop {
            match attempt() {
                Err(Failure::Busy) if started.elapsed() < PATIENCE => std::thread::sleep(Duration::from_millis(2)),
                result => return result.map_err(|failure| self.explain(failure)),
            }
        }
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Failure>) -> Result<T, Failure> {
        match &mut *self.0.connection.lock() {
            Some(database) => work(database),
            unopened => work(unopened.insert(open(self.0.path.as_deref())?)),
        }
    }
}

fn open(path: Option<&Path>) -> Result<Connection, Failure> {
    let database = match path {
        Some(path) => {
            create_private(path).map_err(|error| Failure::Broken(error.to_string()))?;
            Connection::open(path)?
        }
        None => Connection::open_in_memory()?,
    };
    database.busy_timeout(Duration::ZERO)?;
    if is_new(&database)? {
        database.execute_batch("PRAGMA journal_mode = WAL")?;
        transaction(&database, || {
            if is_new(&database)? {
                database.execute_batch(&format!(
                    "{SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
                ))?;
            }
            Ok(())
        })?;
    }
    database.execute_batch("PRAGMA synchronous = NORMAL")?;
    Ok(database)
}

/// SQLite gives its journal the mode of the main file.
fn create_private(path: &Path) -> std::io::Result<()> {
    files::create_private_dir(files::parent(path))?;
    // Never opened if it exists: closing any handle to it would drop this process's locks.
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn is_new(database: &Connection) -> Result<bool, Failure> {
    const FACTS: &str = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    match database.query_row(FACTS, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, FORMAT, _) => Ok(false),
        (APPLICATION_ID, format, _) => {
            Err(Failure::Broken(format!("it has format {format}, from a newer release: upgrade this program")))
        }
        _ => Err(Failure::Broken("it is another program's database: choose another file".into())),
    }
}

/// Takes the write lock first, so that what `work` reads is still true when it writes.
fn transaction(database: &Connection, work: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    let run = |statement| database.prepare_cached(statement)?.execute([]).map(drop);
    run("BEGIN IMMEDIATE")?;
    let result = work().and_then(|()| Ok(run("COMMIT")?));
    if !database.is_autocommit() {
        run("ROLLBACK")?;
    }
    result
}

fn select(database: &Connection, plugin: &str, key: &str) -> Result<Option<String>, Failure> {
    let mut query = database.prepare_cached("SELECT value FROM state WHERE plugin = ? AND key = ?")?;
    Ok(query.query_row([plugin, key], |row| row.get(0)).optional()?)
}

/// Spacing and the order of keys make no difference, unless a value is too large to hold as a tree.
fn is_same_json(a: &str, b: &str) -> bool {
    let is_small = |json: &&str| crate::capability::count_values(json.as_bytes()) <= MAX_COMPARED_VALUES;
    let parse = |json| serde_json::from_str::<Value>(Some(json).filter(is_small)?).ok();
    a == b || parse(a).is_some_and(|a| Some(a) == parse(b))
}
