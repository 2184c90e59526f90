//! A declared folder.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A subfolder of the plugin's, as plain names. It prints with forward slashes and no `./`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Folder(Vec<String>);

/// What a plugin may do in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Read only.
    Read,
    /// Read and write.
    Write,
}

impl Folder {
    /// Where it is under `root`.
    pub fn under(&self, root: &Path) -> PathBuf {
        self.0.iter().fold(root.into(), |path, name| path.join(name))
    }

    /// Whether `other` is this folder or is inside it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

impl FromStr for Folder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let names: Vec<_> = text.split('/').filter(|name| !["", "."].contains(name)).collect();
        let is_mount = |name: &str| name.strip_prefix("mnt").is_some_and(|number| number.parse::<u8>().is_ok());
        let problem = match names.first() {
            _ if text.starts_with(['/', '~']) || text.contains(':') || names.contains(&"..") => {
                "is outside the plugin's folder"
            }
            _ if text.contains('\\') => "has a backslash, which only Windows reads as a separator",
            _ if text.contains(|c: char| c.is_control() || c == '*') => "has a wildcard or a control character",
            _ if cfg!(windows) && !names.iter().all(|name| crate::files::is_portable_name(name)) => {
                "has a name that Windows cannot store"
            }
            None => "is the plugin's own folder, which holds its manifest and code",
            Some(first) if is_mount(first) || first.eq_ignore_ascii_case(".garraia") => {
                "starts with a name that the host keeps for itself"
            }
            Some(_) => return Ok(Self(names.into_iter().map(Into::into).collect())),
        };
        Err(format!(r#"{text:?} {problem}: name a subfolder, such as "./data""#))
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("/"))
    }
}
