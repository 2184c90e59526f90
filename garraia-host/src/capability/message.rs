//! `send_message`

use crate::engine::reactor;
use crate::sandbox::Guest;
use crate::{ErrorKind, HostError, Message};

const MAX_REQUEST_BYTES: usize = 256 << 10;

pub async fn send(guest: &mut Guest, request: &[u8]) -> Result<(), HostError> {
    let (message, _) = super::parse_kept::<Message>(request, MAX_REQUEST_BYTES)?;
    if message.target.trim().is_empty() {
        return Err(ErrorKind::Invalid.because("the message has no target: name a session or a channel"));
    }
    let limit = guest.grants.manifest().limits.max_messages;
    if guest.messages.len() as u64 >= limit.get() {
        return Err(ErrorKind::TooLarge.because(format_args!(
            "this call has sent its limit of messages, `max_messages = {limit}` under [limits] in plugin.toml"
        )));
    }
    let Some(sink) = &guest.grants.environment.messages else {
        return Err(ErrorKind::Unavailable
            .because("the message would reach nobody: the operator has set up no destination for messages"));
    };
    let delivery = reactor::until(guest.deadline, sink.deliver(message.clone())).await;
    delivery.ok_or_else(|| ErrorKind::Timeout.because("the message was not delivered in time"))??;
    guest.messages.push(message);
    Ok(())
}
