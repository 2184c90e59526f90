//! The `garraia_host` functions: one calling convention, and a module for each capability.

mod config;
mod file;
mod http;
pub mod log;
mod message;
pub mod secrets;
pub mod state;

use garraia::wire::{HOST_MODULE, Reply};
use serde::{Deserialize, Serialize};
use wasmtime::{Caller, Linker, Result};

use crate::sandbox::Guest;
use crate::sandbox::memory::{self, GuestMemory};
use crate::{ErrorKind, HostError, text};

const TAKE_REPLY: &str = "take_reply";
const MAX_KEPT_VALUES: usize = 1000;

#[derive(Clone, Copy)]
enum Function {
    SendMessage,
    ReadFile,
    HttpRequest,
    Log,
    GetConfig,
    SetState,
    GetState,
}

const FUNCTIONS: [(&str, Function); 7] = [
    ("send_message", Function::SendMessage),
    ("read_file", Function::ReadFile),
    ("http_request", Function::HttpRequest),
    ("log", Function::Log),
    ("get_config", Function::GetConfig),
    ("set_state", Function::SetState),
    ("get_state", Function::GetState),
];

pub fn is_function(name: &str) -> bool {
    name == TAKE_REPLY || FUNCTIONS.iter().any(|(known, _)| *known == name)
}

pub fn link(linker: &mut Linker<Guest>) -> Result<()> {
    for (name, function) in FUNCTIONS {
        linker
            .func_wrap_async(HOST_MODULE, name, move |caller, arguments| Box::new(call(function, caller, arguments)))?;
    }
    linker.func_wrap(HOST_MODULE, TAKE_REPLY, |mut caller: Caller<Guest>, reply: u32, capacity: u32| {
        let (memory, guest) = memory::split(&mut caller)?;
        hand_over(memory, guest, reply, capacity)
    })?;
    Ok(())
}

async fn call(
    function: Function,
    mut caller: Caller<'_, Guest>,
    (request, length, reply, capacity): (u32, u32, u32, u32),
) -> Result<u32> {
    let (memory, guest) = memory::split(&mut caller)?;
    // Before acting, since an action whose reply is lost may be done again.
    memory.bytes(reply, capacity)?;
    let mut json = std::mem::take(&mut guest.held_reply);
    json.clear();
    match (memory.bytes(request, length), function) {
        (Err(_), _) => {
            encode::<()>(&mut json, Err(ErrorKind::Invalid.because("the request is outside the plugin's memory")))
        }
        (Ok(request), Function::SendMessage) => encode(&mut json, Box::pin(message::send(guest, request)).await),
        (Ok(request), Function::ReadFile) => encode(&mut json, Box::pin(file::read(guest, request)).await),
        (Ok(request), Function::HttpRequest) => encode(&mut json, Box::pin(http::request(guest, request)).await),
        (Ok(request), Function::Log) => encode(&mut json, log::write(guest, request)),
        (Ok(request), Function::GetConfig) => encode(&mut json, config::get(guest, request)),
        (Ok(request), Function::SetState) => encode(&mut json, state::set(guest, request).await),
        (Ok(request), Function::GetState) => encode(&mut json, state::get(guest, request).await),
    }?;
    guest.check_deadline()?;
    guest.held_reply = json;
    hand_over(memory, guest, reply, capacity)
}

fn encode<T: Serialize>(json: &mut Vec<u8>, result: Result<T, HostError>) -> serde_json::Result<()> {
    serde_json::to_writer(json, &Reply::from(result))
}

/// Writes the held reply if it fits, and otherwise goes on holding it.
fn hand_over(mut memory: GuestMemory, guest: &mut Guest, reply: u32, capacity: u32) -> Result<u32> {
    let length = u32::try_from(guest.held_reply.len())?;
    if length <= capacity {
        memory.write(reply, &guest.held_reply)?;
        guest.held_reply.clear();
    }
    Ok(length)
}

/// About how many values a JSON text has. Each costs a hundred bytes or more once it is a tree.
fn count_values(json: &[u8]) -> usize {
    let (mut in_text, mut escaped) = (false, false);
    let starts_value = |byte: &&u8| {
        in_text ^= **byte == b'"' && !escaped;
        escaped = **byte == b'\\' && !escaped;
        !in_text && b"[{,".contains(byte)
    };
    json.iter().filter(starts_value).count()
}

/// As [`parse`], for a request that the host keeps as a tree until the call ends. Also gives its count of values.
fn parse_kept<'a, T: Deserialize<'a>>(request: &'a [u8], limit: usize) -> Result<(T, usize), HostError> {
    let values = if request.len() <= limit { count_values(request) } else { 0 };
    if values > MAX_KEPT_VALUES {
        return Err(ErrorKind::TooLarge
            .because(format_args!("the request has more than {MAX_KEPT_VALUES} values: send large data as text")));
    }
    Ok((parse(request, limit)?, values))
}

/// Parses a request of at most `limit` bytes, which bounds what the host allocates for it.
fn parse<'a, T: Deserialize<'a>>(request: &'a [u8], limit: usize) -> Result<T, HostError> {
    if request.len() > limit {
        let (size, limit) = (request.len(), text::size(limit as u64));
        return Err(ErrorKind::TooLarge
            .because(format_args!("the request has {size} bytes, and this host function takes at most {limit}")));
    }
    let invalid = |error: &dyn std::fmt::Display| {
        ErrorKind::Invalid.because(format_args!("the request is malformed: {:.500}", error.to_string()))
    };
    serde_json::from_str(std::str::from_utf8(request).map_err(|error| invalid(&error))?)
        .map_err(|error| invalid(&error))
}
