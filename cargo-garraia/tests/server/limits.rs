//! Large bodies, slow clients, and plugins that misbehave.

use serde_json::json;

use crate::client::{Connection, request};
use crate::served::{HOST, Served, TOKEN, eventually, install_cat};
use crate::support::{PROBE, World};

const INVOKE: &str = "POST /api/plugins/cat/invoke";
const FOREVER: &str = "[limits]\ntimeout_secs = 3600\n";

fn head(start: &str, framing: &str) -> String {
    format!("{start} HTTP/1.1\r\n{HOST}\r\n{TOKEN}\r\n{framing}\r\n\r\n")
}

#[test]
fn a_large_body_gets_413() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &["--max-body-mb", "1"]);
    let body = |size: usize| format!("{{}}{}", " ".repeat(size - 2));
    assert_eq!(server.ask(INVOKE, &body(1 << 20)).output(), json!({}));
    for start in [INVOKE, "POST /mcp"] {
        server.ask(start, &body((1 << 20) + 1)).refuses(413, "--max-body-mb");
        // The answer does not wait for the body.
        server.open(&head(start, "content-length: 9000000000")).reply().refuses(413, "1 MiB");
    }
    let chunked = || server.open(&head(INVOKE, "transfer-encoding: chunked"));
    chunked().send(&format!("100001\r\n{}\r\n0\r\n\r\n", body(0x100001))).reply().refuses(413, "--max-body-mb");
    chunked().send("no size\r\n").reply().refuses(400, "badly framed");
}

#[test]
fn a_slow_client_gets_408_and_an_idle_one_is_closed_in_silence() {
    let world = World::new();
    let server = Served::start(&world, &[]);
    let mut slow_head = server.open("GET /healthz HTTP/1.1\r\nhost: local");
    let mut slow_body = server.open(&head(INVOKE, "content-length: 100")).send("{");
    let mut idle = server.open(&request("GET /healthz", &[HOST], ""));
    idle.reply().json(200);
    slow_head.reply().refuses(408, "headers");
    slow_body.reply().refuses(408, "body");
    assert_eq!([idle.rest(), slow_head.rest(), slow_body.rest()], ["", "", ""]);
}

#[test]
fn too_many_connections_get_429() {
    let world = World::new();
    let server = Served::start(&world, &[]);
    let held: Vec<_> = (0..512).map(|_| Connection::to(server.address)).collect();
    server.get("/healthz").refuses(429, "512 connections");
    drop(held);
    eventually("a free connection", || (server.get("/healthz").status == 200).then_some(()));
}

#[test]
fn greedy_plugins_get_429_and_leave_room_for_others() {
    let world = World::new();
    ["one", "two"].iter().for_each(|name| world.plugin(name, name, "1.0.0", &PROBE, FOREVER));
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &["one", "two", "--max-calls", "8"]);
    let mut held = Vec::new();
    for (plugin, tool, share) in [("one", "sleep", 4), ("two", "spin", 2)] {
        held.extend((0..share).map(|_| server.begin(plugin, tool, json!({ "n": 3_600_000 }))));
        server.wait_for_calls(plugin, share);
        let refusal = server.invoke(plugin, "length", json!("a"));
        refusal.refuses(429, "its whole share");
        assert_eq!(refusal.headers["retry-after"], "1");
        assert_eq!(server.invoke("cat", "cat", json!(1)).output(), 1);
    }
    assert_eq!(server.metric(r#"refused_calls_total{plugin="two"}"#), Some(1.0));

    // A client that leaves ends its call.
    drop(held);
    for plugin in ["one", "two"] {
        server.wait_for_calls(plugin, 0);
        assert_eq!(server.invoke(plugin, "length", json!("abc")).output(), 3);
    }
}

#[test]
fn a_crowd_of_spinning_calls_leaves_others_served_and_every_timeout_in_force() {
    let world = World::new();
    world.probe("[limits]\ntimeout_secs = 1");
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &["probe"]);
    let crowd: Vec<_> = (0..32).map(|_| server.begin("probe", "spin", json!({}))).collect();
    for (n, mut call) in crowd.into_iter().enumerate() {
        assert_eq!(server.invoke("cat", "cat", json!(n)).output(), n);
        assert_eq!(call.reply().json(200)["outcome"], "timeout");
    }
}

#[test]
fn the_running_calls_memory_limits_add_up_to_no_more_than_the_servers() {
    let world = World::new();
    world.probe(FOREVER);
    install_cat(&world, "cat", "");
    install_cat(&world, "small", "[limits]\nmax_memory_mb = 36");
    install_cat(&world, "large", "[limits]\nmax_memory_mb = 101");
    let server = Served::start(&world, &["probe", "--max-memory-mb", "100"]);
    server.invoke("large", "large", json!(1)).refuses(409, "raise --max-memory-mb");
    let _held = server.begin("probe", "sleep", json!({ "n": 3_600_000 }));
    server.wait_for_calls("probe", 1);
    server.invoke("cat", "cat", json!(1)).refuses(429, "the server is at its limit");
    assert_eq!(server.invoke("small", "small", json!(1)).output(), 1);
}

#[test]
fn a_misbehaving_call_ends_only_itself() {
    let world = World::new();
    world.probe("[limits]\ntimeout_secs = 2\nmax_memory_mb = 16");
    let server = Served::start(&world, &["probe"]);
    let bad = [
        ("spin", 0, "timeout"),
        ("sleep", 3_600_000, "timeout"),
        ("hog", 100, "memory_limit"),
        ("flood", 2_000_000, "output_limit"),
        ("panic", 0, "panic"),
    ];
    let calls = bad.map(|(tool, n, outcome)| (server.begin("probe", tool, json!({ "n": n })), outcome));
    for (mut call, outcome) in calls.into_iter().rev() {
        assert_eq!(server.invoke("probe", "length", json!(outcome)).output(), outcome.len());
        assert_eq!(call.reply().json(200)["outcome"], outcome);
    }
}

#[cfg(unix)]
#[test]
fn a_command_that_holds_the_store_does_not_stop_the_server() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &[]);
    let lock = std::fs::File::open(world.path("home/plugins.lock")).unwrap();
    lock.lock().unwrap();
    let waiting: Vec<_> = (0..20).map(|n| server.begin("cat", "cat", json!(n))).collect();
    (0..20).for_each(|_| _ = server.get("/healthz").json(200));
    lock.unlock().unwrap();
    waiting.into_iter().enumerate().for_each(|(n, mut call)| assert_eq!(call.reply().output(), n));
}

#[test]
fn bodies_in_progress_share_a_limit_that_small_ones_pass() {
    let world = World::new();
    install_cat(&world, "cat", "");
    let server = Served::start(&world, &["--max-body-mb", "1"]);
    // The server asks for a body only once it has made room for it.
    let announce = |framing: &str| {
        let mut upload = server.open(&head(INVOKE, &format!("expect: 100-continue\r\n{framing}")));
        (upload.reply(), upload)
    };
    let mut held: Vec<_> = (0..16).map(|_| announce("content-length: 1048576")).collect();
    assert!(held.iter().all(|(reply, _)| reply.status == 100));
    announce("content-length: 65536").0.refuses(429, "16 MiB for bodies");
    assert_eq!(server.invoke("cat", "cat", json!(1)).output(), 1);

    let chunked = |body: &str| {
        announce("transfer-encoding: chunked").1.send(&format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len())).reply()
    };
    assert_eq!(chunked("{}").output(), json!({}));
    chunked(&" ".repeat(64 << 10)).refuses(429, "16 MiB for bodies");
    let stranger = format!("{INVOKE} HTTP/1.1\r\n{HOST}\r\ncontent-length: 1048576\r\n\r\n");
    assert_eq!(server.open(&stranger).reply().status, 401);

    let (_, upload) = held.pop().unwrap();
    assert_eq!(upload.send(&("{}".to_owned() + &" ".repeat(1048574))).reply().output(), json!({}));
    assert_eq!(announce("content-length: 1048576").0.status, 100);
}

#[test]
fn large_headers_get_431() {
    let world = World::new();
    let server = Served::start(&world, &[]);
    let status = |bytes| server.ask_with("GET /healthz", &[HOST, &format!("a: {}", "x".repeat(bytes))]).status;
    assert_eq!([status(65_400), status(64 << 10)], [200, 431]);
}
