use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::helpers::words;
use crate::registries::exercise;
use crate::signatures::with_keys;
use crate::support::web::{Server, reply};
use crate::support::{Ran, World, has_program};

struct Distribution {
    process: Child,
    host: String,
}

impl Distribution {
    fn start(world: &World, more: &str) -> Self {
        let storage = json!({ "filesystem": { "rootdirectory": world.path("storage") } });
        let config = format!(
            "version: 0.1\nlog: {{accesslog: {{disabled: true}}}}\nstorage: {storage}\nhttp: {{addr: '127.0.0.1:0'}}\n{more}"
        );
        world.write("registry.yml", config);
        let mut command = world.program("docker-registry", &["serve", "registry.yml"]);
        let mut process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned()));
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
    let registry = Distribution::start(&world, "");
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
    let registry = Distribution::start(&world, "auth: {htpasswd: {realm: test, path: users}}");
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
