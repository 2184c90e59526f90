//! A stand-in for the host, for unit tests that run without WASM.
//!
//! ```
//! use garraia::http::Response;
//! use garraia::testing::MockHost;
//!
//! fn announce() -> garraia::Result<()> {
//!     let channel: String = garraia::config::require("channel")?;
//!     let news = garraia::http::get("https://news.example.com/today").send()?;
//!     Ok(garraia::message::send(&channel, &news.text())?)
//! }
//!
//! let host = MockHost::new()
//!     .config("channel", "lobby")
//!     .http("GET", "https://news.example.com/today", Response::new(200, "All quiet."));
//! announce().unwrap();
//! assert_eq!(host.messages()[0].content, "All quiet.");
//! ```

mod world;

use std::cell::RefCell;
use std::marker::PhantomData;

use serde::Serialize;
use serde_json::Value;

use crate::http::{Request, Response};
use crate::wire::{HostError, Log, Message};
use world::{Canned, World};

thread_local! {
    static WORLD: RefCell<Option<World>> = const { RefCell::new(None) };
}

/// Answers this thread's host calls until it is dropped, so parallel tests do not meet.
///
/// A request that it has no reply for panics, which fails the test.
#[must_use = "the mock stops answering when it is dropped: keep it in a variable"]
pub struct MockHost(PhantomData<*const ()>);

impl MockHost {
    /// A host with no config, files, state or replies.
    ///
    /// # Panics
    /// If this thread already has one.
    #[allow(clippy::new_without_default, reason = "it takes over the thread's host calls")]
    pub fn new() -> Self {
        crate::log::install();
        assert!(WORLD.replace(Some(World::default())).is_none(), "this thread already has a MockHost: drop it first");
        Self(PhantomData)
    }

    /// Gives a setting.
    pub fn config(self, key: &str, value: impl Serialize) -> Self {
        answer(|world| world.config.insert(key.into(), json(value)));
        self
    }

    /// Gives a stored value to start from.
    pub fn state(self, key: &str, value: impl Serialize) -> Self {
        answer(|world| world.state.insert(key.into(), json(value)));
        self
    }

    /// Gives a file.
    pub fn file(self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        answer(|world| world.files.insert(world::file_key(path), content.into()));
        self
    }

    /// Answers requests for exactly this URL. Several replies are given in order, and the last repeats.
    pub fn http(self, method: &str, url: &str, response: Response) -> Self {
        self.can(method, url, Ok(response))
    }

    /// As [`http`](Self::http), but the request fails, as in a timeout.
    pub fn http_error(self, method: &str, url: &str, error: HostError) -> Self {
        self.can(method, url, Err(error))
    }

    /// The messages sent so far.
    pub fn messages(&self) -> Vec<Message> {
        answer(|world| world.messages.clone())
    }

    /// The entries logged so far.
    pub fn logs(&self) -> Vec<Log> {
        answer(|world| world.logs.clone())
    }

    /// The requests made so far.
    pub fn requests(&self) -> Vec<Request> {
        answer(|world| world.requests.clone())
    }

    /// What is stored under a key now.
    pub fn stored(&self, key: &str) -> Option<Value> {
        answer(|world| world.state.get(key).cloned())
    }

    fn can(self, method: &str, url: &str, reply: Result<Response, HostError>) -> Self {
        answer(|world| world.canned.push(Canned { method: method.to_ascii_uppercase(), url: url.into(), reply }));
        self
    }
}

impl Drop for MockHost {
    fn drop(&mut self) {
        WORLD.take();
    }
}

fn json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("the value cannot be written as JSON")
}

pub(crate) fn answer<T>(call: impl FnOnce(&mut World) -> T) -> T {
    const NO_HOST: &str = "there is no host outside WASM: start the test with `let host = garraia::testing::MockHost::new();`, \
                           or run the plugin with `cargo garraia run`";
    WORLD.with_borrow_mut(|world| call(world.as_mut().expect(NO_HOST)))
}

/// Whether a mock took the entry.
pub(crate) fn capture_log(entry: &Log) -> bool {
    WORLD.with_borrow_mut(|world| world.as_mut().map(|world| world.logs.push(entry.clone())).is_some())
}

/// The part of `std::fs` that [`crate::fs`] uses.
pub(crate) mod files {
    use std::io;
    use std::path::PathBuf;

    use super::answer;
    use super::world::file_key;

    pub fn read(path: PathBuf) -> io::Result<Vec<u8>> {
        answer(|world| world.files.get(&file_key(path)).cloned()).ok_or(io::ErrorKind::NotFound.into())
    }

    pub fn write(path: PathBuf, content: &[u8]) -> io::Result<()> {
        answer(|world| world.files.insert(file_key(path), content.into()));
        Ok(())
    }
}
