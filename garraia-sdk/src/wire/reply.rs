//! A host function's answer.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `{"ok":VALUE}` or `{"error":{…}}`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    /// The function's value.
    Ok(T),
    /// Why there is none.
    Error(HostError),
}

impl<T> From<Result<T, HostError>> for Reply<T> {
    fn from(result: Result<T, HostError>) -> Self {
        result.map_or_else(Self::Error, Self::Ok)
    }
}

/// Why a call to the host failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostError {
    /// What a program can act on.
    pub kind: ErrorKind,
    /// What a person can act on.
    pub message: String,
}

/// The kinds of [`HostError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The manifest or the operator does not allow it.
    Denied,
    /// There is no such file or setting.
    NotFound,
    /// The request, or the value that came back, is malformed.
    Invalid,
    /// It took longer than it was given.
    Timeout,
    /// It is past a limit or a quota.
    TooLarge,
    /// The other side could not be reached, or is not set up.
    Unavailable,
    /// The stored value is not the expected one.
    Conflict,
}

impl ErrorKind {
    /// An error of this kind.
    pub fn because(self, message: impl fmt::Display) -> HostError {
        HostError { kind: self, message: message.to_string() }
    }
}

impl fmt::Display for HostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for HostError {}
