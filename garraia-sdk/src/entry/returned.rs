//! Tells a `Result` from a plain value by its type, so that aliases work.
//!
//! Method lookup tries [`Fallible`] first, since [`Infallible`] needs one more `&`.

use std::fmt::Display;

use crate::{Error, Result};

pub struct ResultKind;
pub struct ValueKind;

pub trait Fallible {
    fn garraia_return_kind(&self) -> ResultKind {
        ResultKind
    }
}
impl<T, E> Fallible for Result<T, E> {}

pub trait Infallible {
    fn garraia_return_kind(&self) -> ValueKind {
        ValueKind
    }
}
impl<T> Infallible for &T {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's error",
    label = "implement `Display` for the error, or return `garraia::Result`"
)]
pub trait ToolError: Display {}
#[diagnostic::do_not_recommend]
impl<E: Display> ToolError for E {}

impl ResultKind {
    pub fn into_result<T, E: ToolError>(self, result: Result<T, E>) -> Result<T> {
        result.map_err(Error::new)
    }
}

impl ValueKind {
    pub fn into_result<T>(self, value: T) -> Result<T> {
        Ok(value)
    }
}
