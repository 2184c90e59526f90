//! Mocks, and recordings of a loopback server.

use crate::support::web::{Server, reply};
use crate::support::{Ran, World};
use crate::{CASES, each_fails, probe, test};

const MANIFEST: &str = r#"
[permissions]
network = ["a.example", "127.0.0.1"]
env_vars = ["ACCOUNT"]
[secrets]
KEY = { hosts = ["a.example", "127.0.0.1"], header = "X-Key" }
"#;
const FETCH: &str = "tool = 'fetch'\ninput.url = 'https://a.example/x'";

#[test]
fn mocks_answer_in_order() {
    let cases = r#"
[[case]]
name = "in order"
tool = "fetch"
http = [
  { url = "https://a.example", status = 503, headers.Retry-After = "1", times = 2 },
  { url = "https://a.example", json = { a = 1 } },
  { url = "https://a.example", error = "timeout" },
  { url = "https://a.example", method = "post", request_body = "[ 1 ]", body_base64 = "/w==" },
]
[[case.step]]
input.url = "https://a.example/"
expect.output_includes.ok = { status = 503, headers.retry-after = "1" }
expect.requests = [{ method = "GET", url = "https://a.example/", headers.x-key = "[secret]" }]
[[case.step]]
input.url = "https://a.example/"
expect.output_includes.ok.status = 503
[[case.step]]
input.url = "https://a.example/"
expect.output_includes.ok = { text = '{"a":1}', headers.content-type = "application/json" }
[[case.step]]
input.url = "https://a.example/"
expect.output_includes.error.kind = "timeout"
[[case.step]]
input = { url = "https://a.example/", method = "POST", bytes = [91, 49, 93] }
expect.output_includes.ok.bytes = [255]
expect.requests = [{ body = "[1]", json = [1] }]

[[case]]
name = "the manifest still decides"
tool = "fetch"
input.url = "https://b.example/"
expect.output_includes.error.kind = "denied"
"#;
    test(&probe(MANIFEST, cases), &[]).succeeds();
}

#[test]
fn a_crash_is_not_blamed_on_the_mocks_after_it() {
    let case = "[[case]]\nname = 'a'\ntool = 'panic'\ninput = {}\nhttp = [{ url = 'https://a.example/x' }]";
    test(&probe(MANIFEST, case), &[]).exits(1).prints("`panic`").never_shows("unused mock");
}

#[test]
fn requests_and_mocks_must_pair_up() {
    let mocked = |rest| format!("{FETCH}\nhttp = [{{ url = 'https://a.example/x', {rest} }}]");
    each_fails(
        MANIFEST,
        &[
            (&mocked("times = 2"), "unused mock: GET https://a.example/x"),
            (&mocked("method = 'POST'"), "unmocked request"),
            (&mocked("request_body = 'other'"), "unmocked request"),
            (&mocked("body = '', json = 1"), "keep one"),
            (&(mocked("status = 200") + "\nexpect.requests = []"), "`expect.requests` differs"),
        ],
    );
}

#[test]
fn an_unmocked_request_is_never_sent_and_its_mock_can_be_pasted() {
    let server = Server::start(|_| reply(200, &[], ""));
    let case = format!("[[case]]\nname = 'a'\ntool = 'fetch'\ninput.url = '{}'\n", server.url("/?q=1"));
    let world = probe(MANIFEST, &case);
    let ran = test(&world, &[]).exits(1);
    let mock = ran.stdout.split("\n\n").find(|paragraph| paragraph.starts_with("[[case.http]]")).unwrap();
    world.write(CASES, case + mock);
    test(&world, &[]).succeeds();
    assert!(server.requests().is_empty());
}

fn record(world: &World, server: &Server, flags: &[&str]) -> Ran {
    let mut command = world.command(&["test", "probe", "--record", "--allow-private", &server.endpoint()]);
    command.args(flags).env("KEY", "real-key-1").env("ACCOUNT", "real-account").into()
}

fn everything_saved(world: &World) -> String {
    let files = walkdir::WalkDir::new(world.path("probe/tests")).into_iter().flatten();
    files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect()
}

#[test]
fn a_recording_replays_offline_and_holds_no_credential() {
    let server = Server::start(|request| {
        let echo = format!("{} {} {}", request.headers["x-key"], request.headers["authorization"], request.path);
        reply(200, &["set-cookie: id=real-cookie"], format!(r#"{{"echo":"{echo}","access_token":"real-token"}}"#))
    });
    let cases = "[[case]]\nname = 'a'\nenv.ACCOUNT = 'someone'\n\
        [[case.step]]\ntool = 'surroundings'\n\
        [[case.step]]\ntool = 'fetch'\ninput_file = '../../in.json'\n";
    let world = probe(MANIFEST, cases);
    let url = server.url("/?api_key=real-query");
    world.write("in.json", format!(r#"{{"url":"{url}","headers":{{"authorization":"Bearer real-bearer"}}}}"#));
    record(&world, &server, &["--bless"]).succeeds().says("1 request");
    assert_eq!(server.requests()[0].headers["x-key"], "real-key-1");
    let saved = everything_saved(&world);
    assert!(!saved.contains("real-") && saved.contains("someone"), "{saved}");

    test(&world, &[]).succeeds();
    assert_eq!(server.requests().len(), 1);
    world.write(CASES, "[[case]]\nname = 'a'\ntool = 'length'\ninput = ''");
    test(&world, &[]).exits(1).prints("record again with --record");
}

#[test]
fn a_run_that_ends_wrongly_is_recorded_only_if_it_is_blessed() {
    let server = Server::start(|_| reply(200, &[], "from-the-server"));
    let cases = format!(
        "[[case]]\nname = 'a'\nstep = [{{ tool = 'fetch', input.url = '{}' }}, {{ tool = 'fail', input.text = 'no' }}]",
        server.url("/")
    );
    let world = probe(MANIFEST, &cases);
    record(&world, &server, &[]).exits(1);
    assert!(!everything_saved(&world).contains("from-the-server"));
    record(&world, &server, &["--bless"]).succeeds();
    test(&world, &[]).succeeds();
}

#[test]
fn recording_obeys_the_address_guard() {
    let server = Server::start(|_| reply(200, &[], ""));
    let world = probe(MANIFEST, &format!("[[case]]\nname = 'a'\ntool = 'fetch'\ninput.url = '{}'", server.url("/")));
    Ran::from(world.command(&["test", "probe", "--record"]).env("KEY", "k")).exits(1).prints("--allow-private");
    assert!(server.requests().is_empty());
}
