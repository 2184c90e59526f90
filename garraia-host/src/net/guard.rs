//! The address gate. It sits in the resolver, so a connection is made only to an address that it passed.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use parking_lot::Mutex;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Response};
use url::Url;

use super::address::{Endpoint, is_public, literal};
use super::{Hop, NetError};
use crate::Denial;

/// A plugin chooses its ports, and each takes a client.
const MAX_CLIENTS: usize = 16;

/// Sends requests to public addresses and to the operator's exceptions, and keeps connections open.
pub struct AddressGuard {
    allowed: Vec<Endpoint>,
    /// One for each rule, so that a connection made under one is never reused under another.
    clients: Mutex<HashMap<Rule, Client>>,
}

/// What a request carries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cargo {
    /// Nothing that needs protecting.
    Plain,
    /// A secret, which travels only over https or to an address that the operator allowed.
    Secret,
}

/// The addresses that one request may go to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Rule {
    /// The operator allowed this name and port, wherever the name leads.
    Anywhere,
    PublicOr {
        listed: Vec<IpAddr>,
        port: u16,
    },
    Only {
        listed: Vec<IpAddr>,
        port: u16,
    },
}

impl AddressGuard {
    /// A guard with these exceptions.
    pub fn new(allowed: Vec<Endpoint>) -> Self {
        Self { allowed, clients: Mutex::default() }
    }

    /// Whether the operator allowed this very host and port.
    pub fn has_exception_for(&self, url: &Url) -> bool {
        self.allowed.iter().any(|endpoint| endpoint.matches(url))
    }

    /// Sends one request, and follows no redirect.
    pub async fn send(&self, hop: Hop, cargo: Cargo) -> Result<Response, NetError> {
        let rule = self.rule(&hop.url, cargo)?;
        hop.send_with(&self.client(rule)?).await
    }

    fn rule(&self, url: &Url, cargo: Cargo) -> Result<Rule, Denial> {
        let (Some(host), Some(port)) = (url.host(), url.port_or_known_default()) else {
            return Err(Denial::without_fix("a request was denied: its URL names no host".into()));
        };
        if self.has_exception_for(url) {
            return Ok(Rule::Anywhere);
        }
        let on_port = self.allowed.iter().filter(|endpoint| endpoint.port == port);
        let listed: Vec<_> = on_port.filter_map(|endpoint| literal(&endpoint.host)).collect();
        let rule = match (cargo, url.scheme()) {
            (Cargo::Plain, _) | (Cargo::Secret, "https") => Rule::PublicOr { listed, port },
            (Cargo::Secret, _) if listed.is_empty() => return Err(in_the_clear(&host.to_string(), port)),
            (Cargo::Secret, _) => Rule::Only { listed, port },
        };
        // An address in the URL never reaches the resolver.
        if let Some(address) = literal(&host) {
            rule.admit(&host.to_string(), vec![address])?;
        }
        Ok(rule)
    }

    fn client(&self, rule: Rule) -> Result<Client, NetError> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&rule) {
            return Ok(client.clone());
        }
        if clients.len() >= MAX_CLIENTS {
            clients.clear();
        }
        // A proxy would resolve the name itself, past this gate.
        let builder = || super::client_builder().no_proxy().pool_max_idle_per_host(16).dns_resolver(rule.clone());
        // A machine with no root certificates can still use plain HTTP.
        let client = builder().build().or_else(|_| builder().tls_certs_only([]).build())?;
        clients.insert(rule, client.clone());
        Ok(client)
    }
}

impl Rule {
    /// The addresses to connect to. One private address among public ones refuses them all.
    fn admit(&self, host: &str, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Denial> {
        let (Self::PublicOr { listed, port } | Self::Only { listed, port }) = self else { return Ok(addresses) };
        // `localhost` has two addresses, of which an operator lists the one that the server is on.
        let is_listed = |address: &IpAddr| listed.contains(&address.to_canonical());
        if addresses.iter().any(is_listed) {
            addresses.retain(is_listed);
            return Ok(addresses);
        }
        if matches!(self, Self::Only { .. }) {
            return Err(in_the_clear(host, *port));
        }
        if addresses.iter().all(|address| is_public(*address)) {
            return Ok(addresses);
        }
        Err(Denial {
            attempt: format!("a request to {host} was denied: its address is not public"),
            fix: Some(format!("only the operator can allow it, with `--allow-private {host}:{port}`")),
        })
    }
}

fn in_the_clear(host: &str, port: u16) -> Denial {
    Denial {
        attempt: format!("a request to {host} was denied: it would carry a secret without encryption"),
        fix: Some(format!("use https, or have the operator pass `--allow-private {host}:{port}`")),
    }
}

impl Resolve for Rule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?.map(|socket| socket.ip()).collect();
            let admitted = rule.admit(name.as_str(), found)?;
            Ok(Box::new(admitted.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both halves of the gate, with `answers` for the resolver's. Nothing is sent.
    fn gate(allowed: &[&str], url: &str, cargo: Cargo, answers: &[&str]) -> Result<Vec<String>, String> {
        let guard = AddressGuard::new(allowed.iter().map(|endpoint| endpoint.parse().unwrap()).collect());
        let url: Url = url.parse().unwrap();
        let answers = answers.iter().map(|address| address.parse().unwrap()).collect();
        let admitted = guard.rule(&url, cargo).and_then(|rule| rule.admit(url.host_str().unwrap(), answers));
        admitted.map(|addresses| addresses.iter().map(IpAddr::to_string).collect()).map_err(|denial| denial.to_string())
    }

    #[test]
    fn every_address_of_a_name_must_be_public() {
        assert_eq!(gate(&[], "https://a.example", Cargo::Plain, &["93.184.215.14"]).unwrap(), ["93.184.215.14"]);
        let denial = gate(&[], "https://a.example", Cargo::Plain, &["93.184.215.14", "10.0.0.1"]).unwrap_err();
        assert!(denial.ends_with("`--allow-private a.example:443`"), "{denial}");
    }

    #[test]
    fn no_spelling_of_a_private_address_passes() {
        let spellings = "127.1 0x7f.0.0.1 2130706433 0177.0.0.1 0 [::1] [::] [::ffff:127.0.0.1] [::127.0.0.1] [64:ff9b::a00:1] \
                         [2002:7f00:1::] [fd00::1] [fe80::1] 169.254.169.254 100.100.100.200 192.168.1.1 172.31.0.1 255.255.255.255 ①②⑦.0.0.1";
        for host in spellings.split(' ') {
            assert!(gate(&[], &format!("http://{host}/"), Cargo::Plain, &[]).is_err(), "{host}");
        }
        for host in ["8.8.8.8", "172.32.0.1", "[2606:4700::1111]", "[64:ff9b::808:808]", "[::ffff:8.8.8.8]"] {
            assert!(gate(&[], &format!("http://{host}/"), Cargo::Plain, &[]).is_ok(), "{host}");
        }
    }

    #[test]
    fn an_exception_is_for_one_host_and_port() {
        let allowed = ["127.0.0.1:8080", "db.internal:5000"];
        assert_eq!(
            gate(&allowed, "http://localhost:8080", Cargo::Plain, &["::1", "127.0.0.1"]).unwrap(),
            ["127.0.0.1"]
        );
        assert_eq!(gate(&allowed, "http://db.internal:5000", Cargo::Plain, &["10.0.0.7"]).unwrap(), ["10.0.0.7"]);
        assert!(gate(&allowed, "http://127.0.0.1:8081", Cargo::Plain, &[]).is_err());
        assert!(gate(&allowed, "http://127.0.0.2:8080", Cargo::Plain, &[]).is_err());
        assert!(gate(&allowed, "http://other.internal:5000", Cargo::Plain, &["10.0.0.7"]).is_err());
    }

    #[test]
    fn a_secret_needs_https_or_an_exception() {
        let public = ["93.184.215.14"];
        assert!(gate(&[], "https://a.example", Cargo::Secret, &public).is_ok());
        assert!(gate(&[], "http://a.example", Cargo::Secret, &public).is_err());
        assert!(gate(&["127.0.0.1:80"], "http://a.example", Cargo::Secret, &public).is_err());
        assert!(gate(&["127.0.0.1:80"], "http://localhost", Cargo::Secret, &["127.0.0.1"]).is_ok());
    }
}
