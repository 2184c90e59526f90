//! Exit codes, and the one place where an error becomes a message and a code.

use std::fmt::Display;
use std::process::ExitCode;

use garraia_host::{LoadError, Outcome};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// The plugin reported failure or panicked, a test failed, or an operation failed.
    Failure = 1,
    Usage = 2,
    /// An invalid manifest, module or package.
    Invalid = 3,
    Build = 4,
    /// The sandbox stopped the plugin.
    Stopped = 5,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Coded {
    exit: Exit,
    message: String,
}

impl Exit {
    /// An error that ends the program with this code.
    pub fn because(self, message: impl Display) -> anyhow::Error {
        Coded { exit: self, message: format!("{message:#}") }.into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        match (error.downcast_ref::<Coded>(), error.downcast_ref::<LoadError>()) {
            (Some(coded), _) => coded.exit,
            (_, Some(LoadError::Manifest(_) | LoadError::Content { .. })) => Self::Invalid,
            _ => Self::Failure,
        }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Ok => Self::Success,
            stopped if stopped.was_stopped() => Self::Stopped,
            _ => Self::Failure,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub trait OrExit<T> {
    fn or_exit(self, exit: Exit) -> anyhow::Result<T>;
}

impl<T, E: Display> OrExit<T> for Result<T, E> {
    fn or_exit(self, exit: Exit) -> anyhow::Result<T> {
        self.map_err(|error| exit.because(error))
    }
}

pub fn report(result: anyhow::Result<Exit>) -> Exit {
    result.unwrap_or_else(|error| {
        crate::ui::error(format_args!("{error:#}"));
        Exit::of(&error)
    })
}
