//! Reads a request's body within the limits on its size and pace, and on the room that all bodies share.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use bytes::Bytes;
use futures_util::TryStreamExt;
use garraia_host::text;
use hyper::body::{Body as _, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::reply::ApiError;

const TIMEOUT: Duration = Duration::from_secs(15);
/// How many bodies of the largest size fit.
const LARGEST_AT_ONCE: u64 = 16;
/// Room is counted in whole units, rounded down, so large uploads never keep a small request out.
const UNIT_BYTES: u64 = 64 << 10;

pub struct Bodies {
    free: Semaphore,
    max_body: u64,
}

/// Given back when this is dropped.
#[derive(Default)]
pub struct Room<'a>(Option<SemaphorePermit<'a>>);

impl Bodies {
    pub fn new(max_body: usize) -> Self {
        let max_body = max_body as u64;
        Self { free: Semaphore::new((LARGEST_AT_ONCE * max_body / UNIT_BYTES) as usize), max_body }
    }

    pub async fn read<'a>(&'a self, body: Incoming, room: &mut Room<'a>) -> Result<Bytes, ApiError> {
        let late =
            || ApiError::new(StatusCode::REQUEST_TIMEOUT, format_args!("the body did not arrive within {TIMEOUT:?}"));
        tokio::time::timeout(TIMEOUT, self.collect(body, room)).await.map_err(|_| late())?
    }

    /// A body that gives its length is refused unread. Any other is counted as it arrives.
    async fn collect<'a>(&'a self, body: Incoming, room: &mut Room<'a>) -> Result<Bytes, ApiError> {
        let announced = body.size_hint().exact();
        self.make_room(room, announced.unwrap_or(0))?;
        let (mut parts, mut whole) = (Body::new(body).into_data_stream(), Vec::new());
        let cut = |_| ApiError::bad_request("the body is cut short or badly framed");
        while let Some(part) = parts.try_next().await.map_err(cut)? {
            match announced {
                Some(length) if length == part.len() as u64 => return Ok(part),
                Some(length) => whole.reserve_exact(length as usize - whole.len()),
                None => self.make_room(room, (whole.len() + part.len()) as u64)?,
            }
            whole.extend_from_slice(&part);
        }
        Ok(whole.into())
    }

    fn make_room<'a>(&'a self, room: &mut Room<'a>, bytes: u64) -> Result<(), ApiError> {
        if bytes > self.max_body {
            let limit = text::size(self.max_body);
            let message = format_args!("the body is larger than {limit}; the server's --max-body-mb sets that");
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        let missing = (bytes / UNIT_BYTES) as usize - room.0.as_ref().map_or(0, SemaphorePermit::num_permits);
        if missing > 0 {
            let mut more = self.free.try_acquire_many(missing as u32).map_err(|_| {
                let total = text::size(LARGEST_AT_ONCE * self.max_body);
                let message =
                    format_args!("the requests in progress fill the server's {total} for bodies: try again shortly");
                ApiError::new(StatusCode::TOO_MANY_REQUESTS, message)
            })?;
            room.0.take().into_iter().for_each(|held| more.merge(held));
            room.0 = Some(more);
        }
        Ok(())
    }
}
