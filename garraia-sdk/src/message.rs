//! Chat messages, to a session or a channel.
//!
//! ```
//! # let host = garraia::testing::MockHost::new();
//! garraia::message::send("ops", "The backup is done.")?;
//! # assert_eq!(host.messages()[0].target, "ops");
//! # Ok::<(), garraia::Error>(())
//! ```

use serde::Serialize;

use crate::host;
use crate::wire::HostError;
pub use crate::wire::Message;

/// Sends a message. Where it would reach nobody, the error is `Unavailable`.
pub fn send(target: &str, content: &str) -> Result<(), HostError> {
    deliver(target, content, None)
}

/// As [`send`], with data for whatever receives the message.
pub fn send_with(target: &str, content: &str, metadata: &impl Serialize) -> Result<(), HostError> {
    deliver(target, content, Some(serde_json::to_value(metadata).map_err(host::unwritable)?))
}

fn deliver(target: &str, content: &str, metadata: Option<serde_json::Value>) -> Result<(), HostError> {
    host::send_message(&Message { target: target.into(), content: content.into(), metadata })?.value()
}
