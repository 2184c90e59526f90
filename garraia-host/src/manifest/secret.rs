//! An entry of `[secrets]`.

use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

use super::HostPattern;

/// A credential that the host adds to requests, so that the plugin never holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written")]
#[non_exhaustive]
pub struct Secret {
    /// The only hosts that get it.
    pub hosts: Vec<HostPattern>,
    /// Where it goes.
    #[serde(flatten)]
    pub placement: Placement,
    /// Put before the value, such as `Bearer `.
    pub prefix: String,
}

/// Where in a request a secret goes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// In the header of this name.
    Header(String),
    /// In the query parameter of this name.
    Query(String),
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"a table such as { hosts = ["api.example.com"], header = "X-Api-Key" }; the value never goes in plugin.toml"#
)]
struct Written {
    hosts: Vec<HostPattern>,
    header: Option<String>,
    query: Option<String>,
    #[serde(default)]
    prefix: String,
}

impl TryFrom<Written> for Secret {
    type Error = String;

    fn try_from(Written { hosts, header, query, prefix }: Written) -> Result<Self, String> {
        let placement = match (header, query) {
            (Some(name), None) if HeaderName::try_from(&name).is_ok_and(|name| !crate::net::is_host_header(&name)) => {
                Placement::Header(name)
            }
            (Some(name), None) => {
                return Err(format!(r#"{name:?} cannot carry a secret: name a header such as "Authorization""#));
            }
            (None, Some(name)) if !name.is_empty() => Placement::Query(name),
            _ => return Err(r#"say where the secret goes, with either `header = "NAME"` or `query = "NAME"`"#.into()),
        };
        if hosts.is_empty() {
            return Err("`hosts` is empty: name the hosts that may get this secret".into());
        }
        if HeaderValue::try_from(&prefix).is_err() {
            return Err("`prefix` has a control character: remove it".into());
        }
        Ok(Self { hosts, placement, prefix })
    }
}
