//! Tokens, credential helpers and TLS, with a certificate authority of the test's own.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::helpers::words;
use crate::oci::Distribution;
use crate::registries::exercise;
use crate::signatures::with_keys;
use crate::support::web::{Request, Server, reply};
use crate::support::{Ran, World, has_program};

/// ana:hunter2
const ANA: &str = "YW5hOmh1bnRlcjI=";

/// With `ca.pem`, and the `site.pem` and `site.key` that it signed.
fn certified() -> Option<Arc<World>> {
    let world = has_program("openssl").then(with_keys)?;
    let request = "req -x509 -newkey rsa:2048 -nodes";
    world.tool("openssl", &format!("{request} -keyout ca.key -out ca.pem -subj /CN=authority")).succeeds();
    let site = "-keyout site.key -out site.pem -subj /CN=site -CA ca.pem -CAkey ca.key \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    world.tool("openssl", &format!("{request} {site}")).succeeds();
    Some(Arc::new(world))
}

/// Trusts the authority, and finds helpers in `bin`.
fn trusting(world: &World, line: &str) -> Ran {
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    Ran::from(world.command(&words(line)).env("SSL_CERT_FILE", world.path("ca.pem")).env("PATH", path))
}

/// Lets anyone pull from `public/`, and Ana do anything.
fn grant(world: &World, request: &Request) -> Vec<u8> {
    let query = request.path.split_once('?').map_or(&request.body[..], |(_, query)| query.as_bytes());
    let field = |name| url::form_urlencoded::parse(query).find(|(key, _)| key == name).map(|(_, value)| value);
    let is_ana = match (request.headers.get("authorization"), field("refresh_token")) {
        (None, None) => false,
        (Some(login), None) if *login == format!("Basic {ANA}") => true,
        (None, Some(token)) if token == "anas-identity" && request.method == "POST" => true,
        _ => return reply(401, &[], ""),
    };
    let scope = field("scope").unwrap();
    let [kind, name, actions] = scope.split(':').collect::<Vec<_>>()[..] else { panic!("{scope}") };
    let actions = actions.split(',').filter(|action| is_ana || *action == "pull" && name.starts_with("public/"));
    let claims = json!({
        "iss": "test", "aud": field("service"), "exp": i32::MAX,
        "access": [{ "type": kind, "name": name, "actions": Vec::from_iter(actions) }],
    });
    let certificate = BASE64_STANDARD.encode(CertificateDer::from_pem_file(world.path("site.pem")).unwrap());
    let parts = [json!({ "alg": "RS256", "x5c": [certificate] }), claims];
    let text = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature =
        Ran::with_stdin(&mut world.program("openssl", &words("dgst -sha256 -sign site.key")), text.as_bytes());
    let token = format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.succeeds().bytes));
    reply(200, &[], json!({ if request.method == "POST" { "access_token" } else { "token" }: token }).to_string())
}

fn behind_tokens(world: &Arc<World>, http: &str) -> Distribution {
    let issuer = world.clone();
    let realm = Server::start(move |request| grant(&issuer, request)).url("/token");
    let token = json!({ "realm": realm, "service": "plugins", "issuer": "test", "rootcertbundle": "ca.pem" });
    Distribution::start(world, http, &format!("auth: {{token: {token}}}"))
}

fn docker_config(world: &World, config: Value) {
    world.write("user/.docker/config.json", config.to_string());
}

#[test]
fn a_registry_with_tokens() {
    let Some(world) = certified().filter(|_| has_program("docker-registry")) else { return };
    let registry = behind_tokens(&world, "");
    let [team, public] = ["team", "public"].map(|path| format!("oci://{}/{path}", registry.host));
    let log_in = |login| docker_config(&world, json!({ "auths": { &registry.host: login } }));
    log_in(json!({ "auth": ANA }));
    exercise(&world, &team, &team);
    assert_eq!(world.ok("plugin search --json").json()[0]["name"], "cat");
    world.ok("plugin remove cat");

    log_in(json!({ "identitytoken": "anas-identity" }));
    world.ok(&format!("publish 2.0.0 --registry {public}")).says("Published");
    log_in(json!({ "identitytoken": "wrong" }));
    world.cli("plugin install cat --yes").exits(1).says("docker login").never_shows("wrong");

    docker_config(&world, json!({}));
    world.cli("plugin install cat --yes").exits(1).says("docker login");
    world.cli(&format!("publish 1.2.0 --registry {public}")).exits(1).says("docker login");
    world.ok(&format!("plugin search cat --registry {public}")).prints("2.0.0");
    world.ok(&format!("plugin install {public}/cat --yes"));
}

#[test]
fn a_credential_helper_logs_in_over_https() {
    let Some(world) = certified().filter(|_| has_program("docker-registry")) else { return };
    let registry = behind_tokens(&world, "tls: {certificate: site.pem, key: site.key}");
    let helper = |body: &str| {
        let file = "bin/docker-credential-test";
        world.write(file, format!("#!/bin/sh\necho \"$1 $(cat)\" >> asked\n{body}"));
        std::fs::set_permissions(world.path(file), PermissionsExt::from_mode(0o755)).unwrap();
    };
    let publish = |path| format!("publish 1.0.0 --registry oci://{}/{path}", registry.host);
    let install = |path| trusting(&world, &format!("plugin install oci://{}/{path}/cat --yes", registry.host));
    world.cat("1.0.0", "");
    docker_config(&world, json!({ "credHelpers": { &registry.host: "test" } }));
    world.cli(&publish("team")).exits(1).says("certificate");
    trusting(&world, &publish("team")).exits(1).says("helper cannot be started");

    helper(r#"echo '{"Username": "ana", "Secret": "hunter2"}'"#);
    trusting(&world, &publish("team")).succeeds();
    assert_eq!(world.read("asked"), format!("get {}\n", registry.host));
    docker_config(&world, json!({ "credsStore": "test", "auths": { &registry.host: {} } }));
    helper(r#"echo '{"Username": "<token>", "Secret": "anas-identity"}'"#);
    trusting(&world, &publish("public")).succeeds();
    install("team").succeeds();

    helper("echo credentials not found in native keychain; exit 1");
    install("team").exits(1).says("docker login");
    helper("echo the keychain is locked >&2; exit 1");
    install("team").exits(1).says("docker-credential-test failed: the keychain is locked");
    install("public").succeeds();
}

#[test]
fn a_download_over_https_checks_the_certificate() {
    let Some(world) = certified() else { return };
    world.release("1.0.0", "", "--registry ./registry --key a.key");
    garraia_host::net::use_ring_for_tls();
    let chain = vec![CertificateDer::from_pem_file(world.path("site.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(world.path("site.key")).unwrap();
    let provider = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let builder = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap());
    let root = world.path("registry");
    let server = Server::start_over(
        move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream),
        move |request| match request.path.strip_prefix("/moved") {
            Some(path) => reply(302, &[&format!("location: {path}")], ""),
            None => reply(200, &[], std::fs::read(root.join(&request.path[1..])).unwrap()),
        },
    );
    let (site, misnamed) =
        (format!("https://{}", server.address), format!("https://localhost:{}", server.address.port()));
    let install = |source: String| format!("plugin install {source} --yes --key a.pub");
    world.cli(&install(format!("{site}/cat/cat-1.0.0.json"))).exits(1).says("certificate");
    trusting(&world, &install(format!("{misnamed}/cat/cat-1.0.0.json"))).exits(1).says("certificate");
    assert!(server.requests().is_empty());
    for source in ["SITE/cat/cat-1.0.0.json", "SITE/moved/cat/cat-1.0.0.tar.gz", "cat --registry SITE"] {
        trusting(&world, &install(source.replace("SITE", &site))).succeeds().says("Installed cat 1.0.0");
    }
}
