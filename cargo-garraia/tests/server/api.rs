//! The endpoints and their shapes.

use serde_json::json;

use crate::served::{Served, install, install_cat};
use crate::support::{World, has_program};

#[test]
fn plugins_are_listed_in_the_shape_of_a_stock_host() {
    let world = World::new();
    let rest = "author = \"Ada\"\n[permissions]\nnetwork = [\"api.example.com\"]\n[config]\ncolour = { description = \"Of the theme\", default = \"red\" }";
    install_cat(&world, "cat", rest);
    let server = Served::start(&world, &[]);
    let mut info = json!({
        "id": "cat", "name": "cat", "version": "1.0.0", "description": "A test plugin", "author": "Ada",
        "status": "active", "tools_provided": ["cat"], "update_available": false,
        "config_schema": { "type": "object", "properties": { "colour": { "description": "Of the theme", "default": "red" } } },
        "permissions": ["send requests to api.example.com"], "installed": true, "error": null,
    });
    assert_eq!(server.get("/api/plugins").json(200), json!({ "plugins": [info], "total": 1 }));
    info["tools"] = json!([]);
    assert_eq!(server.get("/api/plugins/cat").json(200), info);
}

#[test]
fn the_api_and_the_commands_see_each_others_changes_at_once() {
    let world = World::new();
    let server = Served::start(&world, &[]);
    assert_eq!(server.get("/api/plugins").json(200), json!({ "plugins": [], "total": 0 }));
    install_cat(&world, "cat", "");
    assert_eq!(server.invoke("cat", "cat", json!([1])).output(), json!([1]));

    world.run(&["plugin", "disable", "cat"]).succeeds();
    server.invoke("cat", "cat", json!(1)).refuses(409, "cat is disabled");
    assert_eq!(server.get("/api/plugins/cat").json(200)["status"], "inactive");
    for (enabled, word, status) in [(true, "enabled", 200), (false, "disabled", 409)].repeat(3) {
        let reply = server.post("/api/plugins/cat/toggle", json!({ "enabled": enabled })).json(200);
        assert_eq!(reply, json!({ "status": "ok", "message": format!("cat is {word}"), "enabled": enabled }));
        assert_eq!(server.invoke("cat", "cat", json!(1)).status, status);
    }
    std::fs::remove_dir_all(world.path("cat")).unwrap();
    world.run(&["run", "cat", "--input", "1"]).exits(1).says("cat is disabled");

    let reply = server.ask("DELETE /api/plugins/cat", "").json(200);
    assert_eq!(reply, json!({ "status": "ok", "message": "cat is removed" }));
    server.invoke("cat", "cat", json!(1)).refuses(404, "no plugin `cat`");
    world.run(&["plugin", "list"]).succeeds().never_shows("cat");
}

#[test]
fn a_call_gives_the_object_of_run_json() {
    let world = World::new();
    world.probe("");
    let server = Served::start(&world, &["probe"]);
    for (tool, outcome) in [("chatter", "ok"), ("send", "ok"), ("fail", "failed"), ("panic", "panic")] {
        let input = json!({ "key": "room", "text": "olá", "n": 1 });
        let mut ran = world.run(&["run", "probe", "--json", "--tool", tool, "--input", &input.to_string()]).json();
        let served = server.invoke("probe", tool, input).json(200);
        assert_eq!(served["outcome"], outcome);
        assert!(served["wall_ms"].as_f64().unwrap() > 0.0);
        ran["wall_ms"] = served["wall_ms"].clone();
        assert_eq!(served, ran);
    }
    let details = server.get("/api/plugins/probe").json(200);
    assert_eq!(details["tools"][0]["input_schema"]["properties"]["text"]["description"], "Any text.");
    server.ask("DELETE /api/plugins/probe", "").refuses(409, "not installed");

    assert_eq!(server.metric(r#"calls_total{plugin="probe",outcome="ok"}"#), Some(2.0));
    assert_eq!(server.metric(r#"calls_total{plugin="probe",outcome="panic"}"#), Some(1.0));
    assert_eq!(server.metric(r#"call_duration_seconds_count{plugin="probe"}"#), Some(4.0));
}

#[test]
fn the_input_reaches_the_plugin_as_it_was_written() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &[]);
    let exact = r#"{"b": 123456789012345678901234567890, "a":1.10}"#;
    for (body, stdin) in [
        (&*format!(r#"{{"input":{exact}}}"#), exact),
        (r#"{"input":null}"#, "null"),
        ("\u{feff}{\"input\":\"é\"}", "\"é\""),
        ("{}", "{}"),
    ] {
        assert_eq!(server.ask("POST /api/plugins/cat/invoke", body).json(200)["stdout"], stdin);
    }
}

#[test]
fn every_mistake_gets_an_error_in_one_shape() {
    let world = World::new();
    world.probe("");
    install(&world, "probe");
    let server = Served::start(&world, &[]);
    for (start, body, status, part) in [
        ("GET /api/plugins/absent", "", 404, "no plugin `absent`"),
        ("DELETE /api/plugins/absent", "", 404, "no plugin `absent`"),
        ("DELETE /api/plugins/..%2Fplugins", "", 404, "no plugin"),
        ("GET /api/plugins/%FF", "", 400, "UTF-8"),
        ("POST /api/plugins/absent/toggle", r#"{"enabled":true}"#, 404, "no plugin"),
        ("POST /api/plugins/probe/toggle", "{}", 400, "missing field `enabled`"),
        ("POST /api/plugins/probe/toggle", "[false]", 400, "must be an object"),
        ("POST /api/plugins/probe/invoke", "{", 400, "line 1"),
        ("POST /api/plugins/probe/invoke", r#"{"text":"a"}"#, 400, "unknown field `text`"),
        ("POST /api/plugins/probe/invoke", "{}", 400, "several tools"),
        ("POST /api/plugins/probe/invoke", r#"{"tool":"ecko"}"#, 400, "did you mean `echo`"),
        ("POST /api/plugins/install", r#"{"url":"probe"}"#, 400, "URL"),
        ("GET /api/plugins/probe/invoke", "", 405, "another method"),
        ("GET /elsewhere", "", 404, "no such route"),
    ] {
        server.ask(start, body).refuses(status, part);
    }
}

#[test]
fn a_broken_plugin_is_listed_with_its_fault_and_can_be_removed() {
    let world = World::new();
    install_cat(&world, "cat", "");
    world.write("home/plugins/broken/plugin.toml", "[plugin");
    let server = Served::start(&world, &[]);
    let list = server.get("/api/plugins").json(200);
    assert_eq!([&list["plugins"][0]["status"], &list["plugins"][1]["status"]], ["error", "active"]);
    server.invoke("broken", "broken", json!({})).refuses(409, "plugin.toml");
    server.ask("DELETE /api/plugins/broken", "").json(200);
    assert_eq!(server.get("/api/plugins").json(200)["total"], 1);
}

#[test]
fn a_plugin_may_be_named_install() {
    let world = World::new();
    install_cat(&world, "install", "");
    let server = Served::start(&world, &[]);
    assert_eq!(server.get("/api/plugins/install").json(200)["id"], "install");
    assert_eq!(server.invoke("install", "install", json!(7)).output(), 7);
    server.ask("DELETE /api/plugins/install", "").json(200);
}

#[test]
fn a_process_plugin_is_served_only_with_trust() {
    if !has_program("python3") {
        return;
    }
    let world = World::new();
    world.run(&["new", "snake", "--template", "python"]).succeeds();
    world.run(&["serve", "snake", "--listen", "127.0.0.1:0"]).exits(1).says("--trust");
    let server = Served::start(&world, &["snake", "--trust"]);
    assert_eq!(
        server.invoke("snake", "greet", json!({ "name": "Ada" })).output(),
        json!({ "greeting": "Hello, Ada!" })
    );
}

#[cfg(unix)]
#[test]
fn a_process_ends_once_its_plugin_is_disabled_or_removed() {
    if !has_program("python3") {
        return;
    }
    let world = World::new();
    world.run(&["new", "snake", "--template", "python"]).succeeds();
    let mark = world.path("ended");
    world.write("snake/plugin.py", format!("{}open({}, 'w')\n", world.read("snake/plugin.py"), json!(mark)));
    world.run(&["plugin", "install", "snake", "--trust"]).succeeds();
    let server = Served::start(&world, &[]);
    for action in ["disable", "remove"] {
        world.run(&["plugin", "enable", "snake"]).succeeds();
        server.invoke("snake", "greet", json!({ "name": "Ada" })).output();
        assert!(!mark.exists());
        world.run(&["plugin", action, "snake"]).succeeds();
        crate::support::eventually("the process's end", || std::fs::remove_file(&mark).ok());
    }
}

#[test]
fn the_openapi_document_describes_the_real_replies() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &[]);
    let document = server.get("/openapi.json").json(200);
    let paths: Vec<_> = document["paths"].as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        paths.join(" "),
        "/api/plugins /api/plugins/install /api/plugins/{id} /api/plugins/{id}/invoke /api/plugins/{id}/toggle /healthz /metrics"
    );
    for (method, path, body) in [
        ("get", "/api/plugins", ""),
        ("get", "/api/plugins/{id}", ""),
        ("post", "/api/plugins/{id}/invoke", r#"{"input":1}"#),
        ("post", "/api/plugins/{id}/toggle", r#"{"enabled":false}"#),
        ("post", "/api/plugins/{id}/invoke", "{}"),
        ("post", "/api/plugins/install", "{}"),
        ("delete", "/api/plugins/{id}", ""),
        ("delete", "/api/plugins/{id}", ""),
    ] {
        let reply = server.ask(&format!("{} {}", method.to_uppercase(), path.replace("{id}", "cat")), body);
        let described = &document["paths"][path][method]["responses"][reply.status.to_string()];
        let reference = described["content"]["application/json"]["schema"]["$ref"].as_str().unwrap();
        let schema = json!({ "$ref": reference, "components": document["components"] });
        jsonschema::validate(&schema, &reply.json(reply.status)).unwrap();
    }
}
