//! The room that the bodies of all requests in progress share.

use axum::http::StatusCode;
use garraia_host::text;
use hyper::body::Body;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::reply::ApiError;

/// How many bodies of the largest size fit.
const LARGEST_AT_ONCE: u64 = 16;
/// Room is counted in whole units, rounded down, so large uploads never keep a small request out.
const UNIT_BYTES: u64 = 64 << 10;

pub struct Bodies {
    free: Semaphore,
    max_body: u64,
}

/// Given back when this is dropped.
pub struct Room<'a>(SemaphorePermit<'a>);

impl Bodies {
    pub fn new(max_body: usize) -> Self {
        let max_body = max_body as u64;
        Self { free: Semaphore::new((LARGEST_AT_ONCE * max_body / UNIT_BYTES) as usize), max_body }
    }

    /// Before the body is read. One of unknown length counts as the largest.
    pub fn reserve(&self, body: &impl Body) -> Result<Room<'_>, ApiError> {
        let bytes = body.size_hint().upper().unwrap_or(self.max_body);
        // One that is too large is refused unread.
        let units = if bytes > self.max_body { 0 } else { bytes / UNIT_BYTES };
        self.free.try_acquire_many(units as u32).map(Room).map_err(|_| {
            let total = text::size(LARGEST_AT_ONCE * self.max_body);
            ApiError::new(
                StatusCode::TOO_MANY_REQUESTS,
                format_args!("the requests in progress fill the server's {total} for bodies: try again shortly"),
            )
        })
    }
}

impl Room<'_> {
    /// Once the body is in memory, and its length is known.
    pub fn shrink_to(&mut self, body: &impl Body) {
        let needed = (body.size_hint().lower() / UNIT_BYTES) as usize;
        drop(self.0.split(self.0.num_permits().saturating_sub(needed)));
    }
}
