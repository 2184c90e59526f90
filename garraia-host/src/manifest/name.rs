//! Names that are safe in a path, a URL or an environment.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A plugin's name: ASCII letters, digits and hyphens.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Name(String);

impl Name {
    const MAX_LENGTH: usize = 64;

    /// The valid name that is closest to any text.
    pub fn closest_to(text: &str) -> Self {
        let words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let mut name = if words.is_empty() { "plugin".into() } else { words.join("-") };
        name.truncate(Self::MAX_LENGTH);
        Self(name)
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        if plain && !text.starts_with('-') && (1..=Self::MAX_LENGTH).contains(&text.len()) {
            return Ok(Self(text.into()));
        }
        Err(format!(
            r#"{text:?} is not a plugin name: use up to {} ASCII letters, digits and hyphens, such as "{}""#,
            Self::MAX_LENGTH,
            Self::closest_to(text)
        ))
    }
}

/// The name of an environment variable or a secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct VariableName(String);

impl FromStr for VariableName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)) {
            return Ok(Self(text.into()));
        }
        Err(format!(r#"{text:?} is not a variable's name: give the name alone, such as "API_KEY""#))
    }
}

macro_rules! reads_as_str {
    ($($type:ty),*) => {$(
        impl Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $type {
            fn borrow(&self) -> &str {
                self
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}
reads_as_str!(Name, VariableName);
