//! `http_request` and secrets, against servers that the tests start. A refused request is for one of them too.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::support::web::{Server, reply};
use crate::support::{Ran, World, has_program};

const NETWORK: &str = "[permissions]\nnetwork = [\"127.0.0.1\", \"localhost\"]\n";
const SECRETS: &str = r#"
[secrets]
IN_HEADER = { hosts = ["127.0.0.1"], header = "Authorization", prefix = "Bearer " }
IN_QUERY = { hosts = ["127.0.0.1"], query = "key" }
"#;
const VALUES: [(&str, &str); 2] = [("IN_HEADER", "header-value-1\n"), ("IN_QUERY", "query/value 2")];

fn world(rest: &str) -> World {
    let world = World::new();
    world.probe(&format!("{NETWORK}{rest}"));
    world
}

fn fetch(world: &World, input: Value, allowed: &[&Server], variables: &[(&str, &str)]) -> Ran {
    let mut command = world.command(&["run", "probe", "--tool", "fetch", "--input", &input.to_string()]);
    allowed.iter().for_each(|server| _ = command.args(["--allow-private", &server.endpoint()]));
    Ran::from(command.envs(variables.iter().copied()))
}

fn by_name(server: &Server) -> String {
    format!("http://localhost:{}/", server.address.port())
}

fn redirect(status: u16, to: String) -> Server {
    Server::start(move |_| reply(status, &[&format!("location: {to}")], ""))
}

#[test]
fn bytes_go_both_ways_and_any_status_is_a_response() {
    let (world, server) = (world(""), Server::start(|request| reply(418, &["x-a: 1", "x-a: 2"], &request.body)));
    let input = json!({ "url": by_name(&server), "method": "put", "bytes": [0, 255], "headers": { "Host": "other.example", "X-Mine": "é" } });
    let response = fetch(&world, input, &[&server], &[]).succeeds().json()["ok"].take();
    assert_eq!(
        [&response["status"], &response["bytes"], &response["headers"]["x-a"]],
        [&json!(418), &json!([0, 255]), &json!("1, 2")]
    );
    let request = &server.requests()[0];
    assert_eq!(
        [&*request.method, &request.headers["host"], &request.headers["x-mine"]],
        ["PUT", &format!("localhost:{}", server.address.port()), "é"]
    );
    fetch(&world, json!({ "url": server.url("/"), "headers": { "a": "b\r\nc: d" } }), &[&server], &[])
        .prints("\"invalid\"");
}

#[test]
fn both_gates_must_open() {
    let (world, server) = (world(""), Server::start(|_| reply(200, &[], "")));
    let port = server.address.port();
    for url in
        [server.url("/"), by_name(&server), format!("http://2130706433:{port}/"), format!("http://0x7f.1:{port}/")]
    {
        fetch(&world, json!({ "url": url }), &[], &[]).prints("\"denied\"").says("--allow-private");
    }
    world.probe("[permissions]\nnetwork = [\"*.example.com\"]");
    fetch(&world, json!({ "url": by_name(&server) }), &[&server], &[])
        .prints("\"denied\"")
        .says(r#"network = ["*.example.com", "localhost"]"#);
    fetch(&world, json!({ "url": "file:///plugin.toml" }), &[], &[]).prints("\"denied\"");
    assert!(server.requests().is_empty());
}

#[test]
fn proxy_variables_are_ignored() {
    let (world, [server, proxy]) = (world(""), [(); 2].map(|()| Server::start(|_| reply(200, &[], ""))));
    let address = proxy.url("");
    let variables = [
        ("http_proxy", &*address),
        ("HTTP_PROXY", &address),
        ("ALL_PROXY", &address),
        ("NO_PROXY", ""),
        ("no_proxy", ""),
    ];
    fetch(&world, json!({ "url": server.url("/") }), &[&server], &variables).prints("200");
    fetch(&world, json!({ "url": by_name(&server) }), &[&proxy], &variables).prints("\"denied\"");
    assert_eq!((server.requests().len(), proxy.requests().len()), (1, 0));
}

#[test]
fn every_redirect_is_checked_and_credentials_stay_with_their_origin() {
    let (world, last) = (world(""), Server::start(|_| reply(200, &[], "arrived")));
    let first = redirect(302, by_name(&last));
    let input = json!({ "url": first.url("/"), "method": "POST", "bytes": [1], "headers": { "Authorization": "a", "Cookie": "b", "X-Api-Key": "c" } });
    fetch(&world, input.clone(), &[&first], &[]).prints("\"denied\"");
    world.probe("[permissions]\nnetwork = [\"127.0.0.1\"]");
    fetch(&world, input.clone(), &[&first, &last], &[]).says("not in `network`");
    assert!(last.requests().is_empty());

    world.probe(NETWORK);
    fetch(&world, input, &[&first, &last], &[]).prints("arrived");
    let request = &last.requests()[0];
    assert_eq!((&*request.method, request.body.len()), ("GET", 0));
    assert!(
        ["authorization", "cookie", "x-api-key", "referer"].iter().all(|name| !request.headers.contains_key(*name))
    );

    let endless = redirect(307, "/again".into());
    fetch(&world, json!({ "url": endless.url("/") }), &[&endless], &[]).prints("more than 10 times");
    assert!(endless.requests().iter().all(|request| request.connection < 11) && endless.requests().len() == 11);
}

#[test]
fn a_request_gets_its_own_timeout_and_no_more_than_the_call_has() {
    let world = world("[limits]\ntimeout_secs = 2");
    let stalls = Server::start(|_| b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf".to_vec());
    let silent = Server::start(|_| {
        std::thread::sleep(Duration::from_secs(600));
        Vec::new()
    });
    for server in [&stalls, &silent] {
        fetch(&world, json!({ "url": server.url("/"), "timeout_ms": 100 }), &[server], &[])
            .succeeds()
            .prints("\"timeout\"");
        fetch(&world, json!({ "url": server.url("/"), "timeout_ms": 600_000 }), &[server], &[])
            .exits(5)
            .says("`timeout_secs = 2`");
    }
    // It never accepts, so the connection is never ready.
    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = deaf.local_addr().unwrap().to_string();
    let input = json!({ "url": format!("https://{endpoint}/"), "timeout_ms": 600_000 }).to_string();
    world.run(&["run", "probe", "-t", "fetch", "-i", &input, "--allow-private", &endpoint]).exits(5);
}

#[test]
fn a_reply_is_capped_after_decompression() {
    let world = world("[limits]\nmax_response_mb = 1\nmax_output_bytes = 2000000");
    let server = Server::start(|request| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&vec![b'x'; request.path[1..].parse().unwrap()]).unwrap();
        reply(200, &["content-encoding: gzip"], gzip.finish().unwrap())
    });
    assert_eq!(
        fetch(&world, json!({ "url": server.url("/1048576") }), &[&server], &[]).json()["ok"]["text"]
            .as_str()
            .unwrap()
            .len(),
        1 << 20
    );
    fetch(&world, json!({ "url": server.url("/1048577") }), &[&server], &[])
        .prints("too_large")
        .prints("max_response_mb = 1");
}

#[test]
fn connections_stay_open_across_calls() {
    let (world, server) = (world(""), Server::start(|_| reply(200, &[], "")));
    world
        .run(&[
            "bench",
            "probe",
            "-t",
            "fetch",
            "-i",
            &json!({ "url": server.url("/") }).to_string(),
            "--calls",
            "20",
            "--allow-private",
            &server.endpoint(),
        ])
        .succeeds();
    // A connection returns to the pool a moment after its reply, so a second one may be opened.
    assert!(server.requests().len() == 21 && server.requests().iter().all(|request| request.connection < 5));
}

#[test]
fn secrets_go_to_their_hosts_alone_and_an_echo_is_masked() {
    let world = world(SECRETS);
    let echo = Server::start(|request| {
        let seen = format!("{} {:?}", request.path, request.headers.get("authorization"));
        reply(200, &[&format!("x-echo: {seen}")], seen)
    });
    let input = json!({ "url": echo.url("/?a=%20b&key=mine"), "headers": { "authorization": "mine" } });
    let response = fetch(&world, input, &[&echo], &VALUES).never_shows("value").json()["ok"].take();
    assert_eq!(
        [&response["text"], &response["headers"]["x-echo"]],
        [r#"/?a=%20b&key=[secret] Some("Bearer [secret]")"#; 2]
    );
    let request = &echo.requests()[0];
    assert_eq!(
        [&*request.path, &request.headers["authorization"]],
        ["/?a=%20b&key=query%2Fvalue+2", "Bearer header-value-1"]
    );

    let elsewhere = by_name(&echo);
    let forwards =
        Server::start(move |request| reply(307, &[&format!("location: {elsewhere}{}", &request.path[1..])], ""));
    fetch(&world, json!({ "url": forwards.url("/") }), &[&echo, &forwards], &VALUES).prints("200");
    assert!(!format!("{:?}", echo.requests()[1]).contains("value"));

    fetch(&world, json!({ "url": echo.url("/") }), &[&echo], &VALUES[..1]).prints("\"unavailable\"").prints("IN_QUERY");
    fetch(&world, json!({ "url": by_name(&echo) }), &[&echo], &[]).prints("200");
    let hangs_up = Server::start(|_| b"connection: close".to_vec());
    fetch(&world, json!({ "url": hangs_up.url("/") }), &[&hangs_up], &VALUES)
        .prints("\"unavailable\"")
        .never_shows("value");
}

#[test]
fn https_works_and_checks_the_certificate() {
    if !cfg!(target_os = "linux") || !has_program("openssl") {
        return;
    }
    let world = world(SECRETS);
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    Ran::from(&mut world.program("openssl", &request.split(' ').collect::<Vec<_>>())).succeeds();
    garraia_host::net::use_ring_for_tls();
    let builder =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::CryptoProvider::get_default().unwrap().clone());
    let (certificate, key) = (world.path("cert.pem"), PrivateKeyDer::from_pem_file(world.path("key.pem")).unwrap());
    let config = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![CertificateDer::from_pem_file(&certificate).unwrap()], key)
            .unwrap(),
    );
    let server = Server::start_over(
        move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream),
        |_| reply(200, &[], "private"),
    );

    let input = json!({ "url": format!("https://{}/", server.address) });
    fetch(&world, input.clone(), &[&server], &VALUES).prints("\"unavailable\"").prints("certificate");
    assert!(server.requests().is_empty());
    fetch(&world, input, &[&server], &[VALUES[0], VALUES[1], ("SSL_CERT_FILE", certificate.to_str().unwrap())])
        .prints("private");
    assert_eq!(server.requests()[0].headers["authorization"], "Bearer header-value-1");
}

#[test]
fn plain_http_needs_no_root_certificates() {
    let (world, server) = (world(""), Server::start(|_| reply(200, &[], "plain")));
    let none = world.path("user").display().to_string();
    fetch(
        &world,
        json!({ "url": server.url("/") }),
        &[&server],
        &[("SSL_CERT_FILE", &format!("{none}/none")), ("SSL_CERT_DIR", &none)],
    )
    .prints("plain");
}
