//! Why a plugin cannot be loaded.

use std::path::{Path, PathBuf};

use crate::text::SourceError;

/// Why a plugin cannot be loaded. The text says what to do about it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// `plugin.toml` is missing or wrong.
    #[error(transparent)]
    Manifest(#[from] SourceError),
    /// The module or a declared folder is missing or cannot be used.
    #[error("{}: {problem}", path.display())]
    Content {
        /// The file or folder at fault.
        path: PathBuf,
        /// The cause and the fix.
        problem: String,
    },
    /// This machine cannot run a sandbox.
    #[error("the sandbox cannot start: {0}")]
    Engine(String),
}

impl LoadError {
    pub(crate) fn content(path: &Path, problem: impl ToString) -> Self {
        Self::Content { path: path.into(), problem: problem.to_string() }
    }

    pub(crate) fn engine(error: impl std::fmt::Display) -> Self {
        Self::Engine(format!("{error:#}"))
    }
}
