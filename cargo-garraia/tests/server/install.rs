//! `POST /api/plugins/install`

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::client::Reply;
use crate::served::{Served, install_cat};
use crate::support::web::{self, Server};
use crate::support::{CAT, World};

/// A site with whatever is published, and a server that may reach it.
struct Setup {
    server: Served,
    site: Server,
    world: World,
}

impl Setup {
    fn new() -> Self {
        let world = World::new();
        let site = Server::files(world.path("site"));
        Self { server: Served::start(&world, &["--allow-private", &site.endpoint()]), site, world }
    }

    fn install(&self, file: &str, grant: Value) -> Reply {
        self.server.post("/api/plugins/install", json!({ "url": self.site.url(file), "grant": grant }))
    }

    fn total(&self) -> Value {
        self.server.get("/api/plugins").json(200)["total"].take()
    }
}

fn publish(world: &World, version: &str, rest: &str) {
    world.plugin("source", "cat", version, &CAT, rest);
    world.run(&["publish", "source", "--out-dir", "site"]).succeeds();
}

#[test]
fn a_listing_or_a_package_installs() {
    let setup = Setup::new();
    for (version, file) in [("1.0.0", "/cat-1.0.0.json"), ("1.1.0", "/cat-1.1.0.tar.gz")] {
        publish(&setup.world, version, "");
        let reply = setup.server.post("/api/plugins/install", json!({ "url": setup.site.url(file) })).json(201);
        let info = setup.server.get("/api/plugins").json(200)["plugins"][0].take();
        assert_eq!(info["version"], version);
        assert_eq!(reply, json!({ "status": "ok", "message": format!("cat {version} is installed"), "plugin": info }));
        setup.world.run(&["plugin", "list"]).prints(version);
        assert_eq!(setup.server.invoke("cat", "cat", json!("a")).output(), "a");
    }
    setup.install("/cat-2.0.0.json", Value::Null).refuses(502, "404");
}

#[test]
fn permissions_are_refused_with_their_list_until_they_are_granted() {
    let setup = Setup::new();
    publish(&setup.world, "1.0.0", "[permissions]\nnetwork = [\"a.example\"]\nenv_vars = [\"TZ\"]");
    let asked = json!(["send requests to a.example", "read your environment variable TZ"]);
    for too_little in [Value::Null, json!(false), json!([]), json!([asked[0]])] {
        assert_eq!(setup.install("/cat-1.0.0.json", too_little).json(403)["permissions"], asked);
    }
    assert_eq!(setup.total(), 0);
    assert_eq!(setup.install("/cat-1.0.0.json", asked.clone()).json(201)["plugin"]["permissions"], asked);

    // An upgrade asks only for what it adds.
    publish(&setup.world, "2.0.0", "[permissions]\nnetwork = [\"a.example\", \"b.example\"]");
    assert_eq!(setup.install("/cat-2.0.0.json", asked).json(403)["permissions"], json!(["send requests to b.example"]));
    assert_eq!(setup.server.get("/api/plugins/cat").json(200)["version"], "1.0.0");
    setup.install("/cat-2.0.0.json", json!(true)).json(201);
}

#[test]
fn a_package_must_match_its_checksum() {
    let setup = Setup::new();
    publish(&setup.world, "1.0.0", "");
    publish(&setup.world, "1.0.1", "");
    std::fs::copy(setup.world.path("site/cat-1.0.1.tar.gz"), setup.world.path("site/cat-1.0.0.tar.gz")).unwrap();
    setup.install("/cat-1.0.0.json", json!(true)).refuses(400, "checksum");
    setup.install("/cat-1.0.0.tar.gz", json!(true)).refuses(400, "checksum");
    std::fs::remove_file(setup.world.path("site/cat-1.0.1.tar.gz.sha256")).unwrap();
    setup.install("/cat-1.0.1.tar.gz", json!(true)).refuses(400, ".sha256");
    assert_eq!(setup.total(), 0);
}

#[test]
fn a_process_plugin_is_never_installed() {
    let setup = Setup::new();
    setup.world.run(&["new", "snake", "--template", "python"]).succeeds();
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    tar.append_dir_all("snake", setup.world.path("snake")).unwrap();
    let archive = tar.into_inner().unwrap().finish().unwrap();
    setup.world.write("site/snake.tar.gz.sha256", hex::encode(Sha256::digest(&archive)));
    setup.world.write("site/snake.tar.gz", archive);
    setup.install("/snake.tar.gz", json!(true)).refuses(400, "process plugin");
    assert_eq!(setup.total(), 0);
}

#[test]
fn another_origin_does_not_get_a_plugins_settings() {
    let setup = Setup::new();
    install_cat(&setup.world, "cat", "");
    setup.world.write("home/plugins.toml", "[plugins.cat.config]\ncolour = \"red\"");
    publish(&setup.world, "2.0.0", "");
    setup.install("/cat-2.0.0.json", json!(true)).refuses(409, "belongs to the plugin from a local path");
}

#[test]
fn every_hop_passes_the_address_guard() {
    let world = World::new();
    publish(&world, "1.0.0", "");
    let (closed, open) = (Server::files(world.path("site")), Server::files(world.path("site")));
    let mut listing: Value = serde_json::from_str(&world.read("site/cat-1.0.0.json")).unwrap();
    listing["package"] = closed.url("/cat-1.0.0.tar.gz").into();
    world.write("site/pointer.json", listing.to_string());
    let redirector = Server::start(|request| web::reply(302, &[&format!("location: {}", &request.path[1..])], ""));
    let server =
        Served::start(&world, &["--allow-private", &redirector.endpoint(), "--allow-private", &open.endpoint()]);
    let install = |url: &str| server.post("/api/plugins/install", json!({ "url": url }));
    let by_redirect = |url: &str| redirector.url(&format!("/{url}"));

    let plain = closed.url("/cat-1.0.0.json");
    let secure = plain.replace("http:", "https:");
    for url in [&plain, &secure, &secure.replace("127.0.0.1", "localhost"), &open.url("/pointer.json")] {
        install(url).refuses(403, "--allow-private");
        if !url.ends_with("pointer.json") {
            install(&by_redirect(url)).refuses(403, "--allow-private");
        }
    }
    install(url::Url::from_file_path(world.path("site/cat-1.0.0.json")).unwrap().as_str()).refuses(403, "https");
    assert!(closed.requests().is_empty());
    install(&by_redirect(&open.url("/cat-1.0.0.tar.gz"))).json(201);
}
