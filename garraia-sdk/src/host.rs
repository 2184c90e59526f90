//! The boundary: the seven imports, and the JSON exchange that they share.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::wire::{ErrorKind, HostError, Reply};

macro_rules! host_functions {
    ($($name:ident)*) => {$(
        // One wrapper each, so that the linker keeps only the imports in use.
        pub fn $name(request: &impl Serialize) -> Result<Answer, HostError> {
            let request = serde_json::to_vec(request).map_err(unwritable)?;
            #[cfg(target_family = "wasm")]
            {
                #[link(wasm_import_module = "garraia_host")]
                unsafe extern "C" {
                    #[link_name = stringify!($name)]
                    fn import(request: *const u8, request_len: usize, reply: *mut u8, reply_cap: usize) -> usize;
                }
                Ok(exchange(import, &request))
            }
            #[cfg(not(target_family = "wasm"))]
            Ok(Answer(crate::testing::answer(|mock| mock.$name(&request))))
        }
    )*};
}

host_functions!(send_message read_file http_request log get_config set_state get_state);

#[cfg(target_family = "wasm")]
fn exchange(function: unsafe extern "C" fn(*const u8, usize, *mut u8, usize) -> usize, request: &[u8]) -> Answer {
    #[link(wasm_import_module = "garraia_host")]
    unsafe extern "C" {
        fn take_reply(reply: *mut u8, reply_cap: usize) -> usize;
    }
    let mut reply = Vec::with_capacity(512);
    // SAFETY: the host writes the whole reply if it fits the capacity, and otherwise nothing.
    unsafe {
        let mut length = function(request.as_ptr(), request.len(), reply.as_mut_ptr(), reply.capacity());
        if length > reply.capacity() {
            reply = Vec::with_capacity(length);
            length = take_reply(reply.as_mut_ptr(), length).min(length);
        }
        reply.set_len(length);
    }
    Answer(reply)
}

/// A reply that has not been parsed yet.
pub struct Answer(Vec<u8>);

impl Answer {
    pub fn value<'a, T: Deserialize<'a>>(&'a self) -> Result<T, HostError> {
        match serde_json::from_slice(&self.0) {
            Ok(Reply::Ok(value)) => Ok(value),
            Ok(Reply::Error(error)) => Err(error),
            Err(error) => Err(ErrorKind::Invalid.because(format_args!("the host's reply cannot be read: {error}"))),
        }
    }
}

pub fn to_json(value: &(impl Serialize + ?Sized)) -> Result<Box<RawValue>, HostError> {
    serde_json::value::to_raw_value(value).map_err(unwritable)
}

pub fn unwritable(error: serde_json::Error) -> HostError {
    ErrorKind::Invalid.because(format_args!("the value cannot be written as JSON: {error}"))
}
