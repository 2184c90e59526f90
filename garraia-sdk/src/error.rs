//! The error that a tool returns.

use std::fmt;

/// What a tool returns when it can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A tool's failure, as the text that the caller will read.
///
/// `?` makes one from any error, with its chain of causes, and from a string.
///
/// ```
/// use garraia::Context;
///
/// fn port(text: &str) -> garraia::Result<u16> {
///     let port = text.parse().context("the port is not a number")?;
///     if port == 0 {
///         garraia::bail!("port {port} is reserved");
///     }
///     Ok(port)
/// }
///
/// let error = port("x").unwrap_err();
/// assert_eq!(error.to_string(), "the port is not a number: invalid digit found in string");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error(pub(crate) String);

impl Error {
    /// An error with this text.
    pub fn new(message: impl fmt::Display) -> Self {
        // The alternate form makes anyhow and its kin show their causes.
        Self(format!("{message:#}"))
    }
}

impl<'a, E: Into<Box<dyn std::error::Error + 'a>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut text = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            if !text.ends_with(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        Self(text)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Says what was being done when a `Result` failed or an `Option` was empty.
pub trait Context<T> {
    /// Puts `message` in front of the failure.
    fn context(self, message: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, message: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error(format!("{message}: {}", error.into())))
    }
}

impl<T> Context<T> for Option<T> {
    fn context(self, message: impl fmt::Display) -> Result<T> {
        self.ok_or_else(|| Error::new(message))
    }
}

/// Returns from the tool with an error, formatted as by `format!`.
#[macro_export]
macro_rules! bail {
    ($($format:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(::std::format!($($format)+)))
    };
}
