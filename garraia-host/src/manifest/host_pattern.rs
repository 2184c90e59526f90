//! An entry of `network`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use url::{Host, Url};

/// A host name or address, or `*.` and a domain for its subdomains. Any port matches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum HostPattern {
    /// This host, spelled as a URL parser would.
    Exact(String),
    /// Every name under this domain, but not the domain itself.
    Subdomains(String),
}

impl HostPattern {
    /// Whether a URL's host is one of these.
    pub fn matches(&self, url: &Url) -> bool {
        url.host_str().is_some_and(|host| self.covers(&Self::Exact(without_root_dot(host).into())))
    }

    /// Whether every host of `other` is one of these.
    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (Self::Subdomains(domain), Self::Exact(name) | Self::Subdomains(name)) => {
                name.strip_suffix(domain).is_some_and(|start| start.len() > 1 && start.ends_with('.'))
            }
            (Self::Exact(_), _) => false,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let (name, wildcard) = text.strip_prefix("*.").map_or((text, false), |domain| (domain, true));
        let host = Host::parse(without_root_dot(name)).ok()?;
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        match host {
            Host::Domain(domain) if !domain.split('.').all(is_label) => None,
            Host::Domain(domain) if wildcard => domain.contains('.').then_some(Self::Subdomains(domain)),
            host => (!wildcard).then(|| Self::Exact(host.to_string())),
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| {
            let url = if text.contains("://") { text.trim().into() } else { format!("https://{}", text.trim()) };
            let host = Url::parse(&url).ok().and_then(|url| url.host_str().map(String::from));
            let meant = host.and_then(|host| Self::parse(&host).or_else(|| Self::parse(&format!("*.{}", host.trim_start_matches(['*', '.'])))));
            match meant {
                Some(meant) => format!(r#"{text:?} is not a host name: write "{meant}", with no scheme, port or path"#),
                None => format!(r#"{text:?} is not a host name: write one such as "api.example.com", or "*.example.com" for its subdomains"#),
            }
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(host) => f.write_str(host),
            Self::Subdomains(domain) => write!(f, "*.{domain}"),
        }
    }
}

fn without_root_dot(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}
