use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::helpers::words;
use crate::registries::exercise;
use crate::signatures::with_keys;
use crate::support::web::{Request, Server, reply};
use crate::support::{Ran, World, has_program};

pub struct Distribution {
    process: Child,
    pub host: String,
}

impl Distribution {
    pub fn start(world: &World, http: &str, more: &str) -> Self {
        let storage = json!({ "filesystem": { "rootdirectory": world.path("storage") } });
        let config = format!(
            "version: 0.1\nlog: {{accesslog: {{disabled: true}}}}\nstorage: {storage}\nhttp: {{addr: '127.0.0.1:0', {http}}}\n{more}"
        );
        world.write("registry.yml", config);
        let mut command = world.program("docker-registry", &["serve", "registry.yml"]);
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| Some(line.split_once("listening on ")?.1.split(['"', ',']).next()?.to_owned()));
        std::thread::spawn(move || log.count());
        Self { process, host: host.expect("the registry did not start") }
    }
}

impl Drop for Distribution {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

#[test]
fn an_open_registry() {
    if !has_program("docker-registry") {
        return;
    }
    let world = with_keys();
    let registry = Distribution::start(&world, "", "");
    let location = format!("oci://{}/team/plugins", registry.host);
    exercise(&world, "main", &location);

    let proxy = Server::start(|_| reply(502, &[], ""));
    let install = format!("plugin install {location}/cat:1.2.0");
    Ran::from(
        world.command(&words(&install)).env("HTTP_PROXY", proxy.url("")).env_remove("NO_PROXY").env_remove("no_proxy"),
    )
    .succeeds()
    .says("Installed cat 1.2.0");

    let digest = &world.read("dist/cat-2.0.0.tar.gz.sha256")[..64];
    let blob = format!("storage/docker/registry/v2/blobs/sha256/{}/{digest}/data", &digest[..2]);
    world.write(&blob, vec![0; world.bytes(&blob).len()]);
    world.cli("plugin install cat@2").exits(1).says("damaged");
    drop(registry);
    world.cli("plugin search").exits(1).says(&format!("cannot reach {location}"));
}

#[test]
fn a_registry_with_a_password() {
    if !has_program("docker-registry") || !has_program("htpasswd") {
        return;
    }
    let world = with_keys();
    world.tool("htpasswd", "-cbB -C 4 users ana hunter2").succeeds();
    let registry = Distribution::start(&world, "", "auth: {htpasswd: {realm: test, path: users}}");
    let location = format!("oci://{}", registry.host);
    let log_in = |base64| {
        world.write("user/.docker/config.json", json!({ "auths": { &registry.host: { "auth": base64 } } }).to_string())
    };
    let is_refused = || {
        for command in ["publish 0.1.0", "plugin install cat --yes", "plugin search", "plugin search cat"] {
            world.cli(&format!("{command} --registry {location}")).exits(1).says("docker login").never_shows("wrong");
        }
    };
    world.cat("0.1.0", "");
    is_refused();
    log_in("YW5hOndyb25n"); // ana:wrong
    is_refused();
    log_in("YW5hOmh1bnRlcjI="); // ana:hunter2
    exercise(&world, &location, &location);
}

#[test]
fn only_a_clear_absence_lets_a_push_begin() {
    let world = World::new();
    world.cat("1.0.0", "");
    for (status, errors, cause) in [(429, json!([]), "failed"), (403, json!([{ "code": "DENIED" }]), "docker login")] {
        let server = Server::start(move |_| reply(status, &[], json!({ "errors": errors }).to_string()));
        world.cli(&format!("publish 1.0.0 --registry oci://{}", server.endpoint())).exits(1).says(cause);
        assert!(server.requests().iter().all(|request| request.method == "GET"));
    }
}

#[test]
fn tags_are_read_to_the_last_page() {
    let server = Server::start(|request| {
        let tags = match request.path.split_once("last=") {
            None => json!(["1.0.0", "1.1.0"]),
            Some((_, "1.1.0")) => json!(["1.2.0", "latest"]),
            Some(_) => json!(null),
        };
        reply(200, &[], json!({ "name": "cat", "tags": tags }).to_string())
    });
    World::new().cli(&format!("plugin install oci://{}/cat@2", server.endpoint())).exits(1).says("1.2.0, 1.1.0, 1.0.0");
}

#[test]
fn a_link_to_the_next_page_is_followed() {
    let server = Server::start(|request| match request.path.split_once("cursor=") {
        None => reply(200, &["link: </v2/cat/tags/list?cursor=a,b>; rel=\"next\""], r#"{"tags": ["1.0.0"]}"#),
        Some((_, "a,b")) => reply(200, &["link: <?cursor=x>; rel=prev, <?cursor=c>; rel=next"], r#"{"tags": []}"#),
        Some((_, cursor)) => reply(200, &[], json!({ "tags": [format!("1.1.0-{cursor}")] }).to_string()),
    });
    World::new().cli(&format!("plugin install oci://{}/cat@2", server.endpoint())).exits(1).says("1.1.0-c, 1.0.0");
}

#[test]
fn replies_just_past_each_limit_are_refused() {
    let world = World::new();
    // With no length given, so that only counting finds them too large.
    let padded = |status: u16, json: &str, size: usize| {
        format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{json}{}", " ".repeat(size - json.len())).into_bytes()
    };
    let server = Server::start(move |request| match request.path.split('/').collect::<Vec<_>>()[2..] {
        ["tags", "tags", _] => padded(200, r#"{"tags": []}"#, (16 << 20) + 1),
        ["pages", "tags", _] => reply(200, &["link: <list>; rel=next"], r#"{"tags": []}"#),
        ["error", ..] => padded(400, r#"{"errors": [{"code": "X", "message": "unread"}]}"#, (64 << 10) + 1),
        [_, "tags", _] => reply(200, &[], r#"{"tags": ["1.0.0"]}"#),
        [name, ..] => padded(200, "{}", (4 << 20) + usize::from(name == "manifest")),
        [] => unreachable!("each path starts with /v2/"),
    });
    for (name, code, cause) in [
        ("tags", 1, "16 MiB"),
        ("pages", 1, "1000 pages"),
        ("error", 1, "(400 Bad Request)"),
        ("manifest", 3, "4 MiB"),
        ("within", 3, "not a GarraIA plugin"),
    ] {
        world.cli(&format!("plugin install oci://{}/{name}", server.endpoint())).exits(code).says(cause);
    }
}

type Stored = HashMap<String, Vec<u8>>;

/// A registry in memory, whose repositories share their blobs. `meddle` sees each request first, and may answer it.
fn scripted(meddle: impl Fn(&Request, &mut Stored) -> Option<Vec<u8>> + Send + Sync + 'static) -> Server {
    let stored = Mutex::new(Stored::new());
    Server::start(move |request| {
        let mut stored = stored.lock().unwrap();
        let key = request.path.split_once("sha256").map_or(&*request.path, |(_, sum)| &sum[sum.len() - 64..]);
        meddle(request, &mut stored).unwrap_or_else(|| match (&*request.method, stored.get(key)) {
            ("POST", _) => reply(202, &["location: one?state=a"], ""),
            ("PUT", _) => {
                stored.insert(key.into(), request.body.clone());
                reply(201, &[], "")
            }
            (_, Some(content)) => reply(200, &[], content),
            (_, None) => reply(404, &[], ""),
        })
    })
}

#[test]
fn a_rival_push_of_the_same_version_is_noticed() {
    let world = World::new();
    let server = scripted(|request, stored| {
        let [during, after] = ["during", "after"].map(|path| format!("/v2/{path}/cat/manifests/1.0.0"));
        let tag = match &*request.method {
            "POST" if request.path.starts_with("/v2/during") => during,
            "GET" if stored.contains_key(&after) => after,
            _ => return None,
        };
        stored.insert(tag, stored["/v2/rival/cat/manifests/1.0.0"].clone());
        None
    });
    let publish = |path| world.cli(&format!("publish 1.0.0 --registry oci://{}/{path}", server.endpoint()));
    world.cat("1.0.0", "author = \"Rival\"");
    publish("rival").succeeds();
    world.cat("1.0.0", "");
    publish("during").exits(1).says("published already");
    assert!(!server.requests().iter().any(|sent| sent.method == "PUT" && sent.path.contains("during/cat/manifests")));
    publish("after").exits(1).says("at the same moment");
}

#[test]
fn a_push_outlasts_an_expired_token_and_keeps_it_from_other_hosts() {
    let (world, issued) = (World::new(), AtomicUsize::new(0));
    let other = Server::start(move |request| match &*request.method {
        "PUT" => reply(201, &[], ""),
        _ => reply(200, &[], json!({ "token": format!("t{}", issued.fetch_add(1, Ordering::SeqCst)) }).to_string()),
    });
    let (challenge, upload) = (
        format!("www-authenticate: Basic realm=\"a, b\", Bearer realm=\"{}\"", other.url("/token")),
        format!("location: {}", other.url("/upload")),
    );
    let server = scripted(move |request, stored| {
        let valid = if stored.contains_key("expired") { "Bearer t1" } else { "Bearer t0" };
        if request.headers.get("authorization").is_none_or(|given| given != valid) {
            return Some(reply(401, &[&challenge], ""));
        }
        let is_first_upload = request.method == "POST" && stored.insert("expired".into(), Vec::new()).is_none();
        is_first_upload.then(|| reply(202, &[&upload], ""))
    });
    world.cat("1.0.0", "");
    world.ok(&format!("publish 1.0.0 --registry oci://{}", server.endpoint())).never_shows("warning");
    let seen = other.requests();
    assert_eq!(Vec::from_iter(seen.iter().map(|request| &*request.method)), ["GET", "PUT", "GET"]);
    assert!(seen[0].path.ends_with("pull%2Cpush") && !seen[1].headers.contains_key("authorization"));
}

#[test]
fn a_broken_token_service_is_not_taken_for_a_wrong_login() {
    let server = Server::start(|request| match request.path.starts_with("/token") {
        true => reply(500, &[], ""),
        false => reply(401, &["www-authenticate: Bearer realm=\"/token\""], ""),
    });
    let ran = World::new().cli(&format!("plugin install oci://{}/cat", server.endpoint()));
    ran.exits(1).says("token service").says("500").never_shows("docker login");
}

#[test]
fn what_oci_cannot_name_is_not_pushed() {
    let (world, server) = (World::new(), scripted(|_, _| None));
    for (name, version) in [("cat-", "1.0.0".into()), ("cat", format!("1.0.0-{}", "a".repeat(123)))] {
        world.plugin(name, name, &version, &crate::support::CAT, "");
        world.cli(&format!("publish {name} --registry oci://{}", server.endpoint())).exits(1).says("OCI takes no");
    }
    assert!(server.requests().is_empty());
}
