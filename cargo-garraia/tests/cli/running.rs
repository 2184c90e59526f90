use serde_json::json;

use crate::support::{CAT, Ran, World};

#[test]
fn each_outcome_has_its_exit_code_and_its_explanation() {
    let world = World::new();
    world.probe("[limits]\ntimeout_secs = 1\nmax_memory_mb = 8\nmax_output_bytes = 1000");
    let calls = [
        ("echo", json!({ "text": "a" }), "ok", 0, ""),
        ("fail", json!({ "text": "no luck" }), "failed", 1, "no luck"),
        ("panic", json!({ "text": "two\nlines" }), "panic", 1, "main.rs:"),
        ("spin", json!({}), "timeout", 5, "`timeout_secs = 1`"),
        ("sleep", json!({ "n": 60_000 }), "timeout", 5, "`timeout_secs = 1`"),
        ("hog", json!({ "n": 8 }), "memory_limit", 5, "`max_memory_mb = 8`"),
        ("flood", json!({ "n": 1000 }), "output_limit", 5, "`max_output_bytes = 1000`"),
    ];
    for (tool, input, outcome, code, explanation) in calls {
        let arguments = ["run", "probe", "--tool", tool, "--input", &input.to_string()];
        world.run(&arguments).exits(code).says(explanation).never_shows("RUST_BACKTRACE");
        let report = world.run(&[&arguments[..], &["--json"]].concat()).exits(code).json();
        assert_eq!(report["outcome"], outcome);
        assert!(
            ["exit_code", "stdout", "stderr", "logs", "messages", "wall_ms", "peak_memory_bytes"]
                .iter()
                .all(|key| report.get(key).is_some())
        );
    }
    world.run(&["run", "probe", "-t", "panic", "-i", r#"{"text":"two\nlines"}"#]).says(": two\nlines");
}

#[test]
fn input_that_does_not_fit_names_the_field() {
    let world = World::new();
    world.probe("");
    let error = |input: &str| {
        let reply = world.run(&["run", "probe", "--tool", "fetch", "--input", input]).exits(1).json();
        assert_eq!(reply["success"], false);
        reply["error"].as_str().unwrap().to_owned()
    };
    assert!(error(r#"{"url":"a","bytes":[1,300]}"#).starts_with("invalid input at `bytes[1]`"));
    assert!(error("{}").contains("missing field `url`"));
    assert!(error("url=a").contains("not valid JSON"));
    world.run(&["run", "probe", "--tool", "ecko"]).exits(2).says("did you mean `echo`?");
}

#[test]
fn a_tool_is_chosen_by_flag_argument_or_envelope() {
    let world = World::new();
    world.probe("");
    assert_eq!(world.call("probe", "length", json!("a\n\"é"), &[]), 5);
    assert_eq!(world.run(&["run", "probe", "--input", "\"ab\"", "--", "length"]).succeeds().json(), 2);
    assert_eq!(
        world.run(&["run", "probe", "--input", r#"{"action":"length","params":"abc"}"#]).succeeds().json(),
        json!({ "success": true, "data": 3 })
    );
    world.run(&["run", "probe", "--input", "{}"]).exits(1).says("several tools (echo, length");
}

#[test]
fn an_sdk_plugin_reads_text_and_a_plain_program_reads_bytes() {
    let world = World::new();
    world.probe("");
    world.write("cat.wasm", &*CAT);
    let text = "\u{feff}{\"text\":\"é\"}\r\n";
    for bytes in [text.as_bytes().to_vec(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        world.write("input.json", &bytes);
        assert_eq!(
            world.run(&["run", "probe", "--tool", "echo", "--input-file", "input.json"]).succeeds().json()["text"],
            "é"
        );
        assert_eq!(Ran::with_stdin(&mut world.command(&["run", "cat.wasm"]), &bytes).succeeds().bytes, bytes);
    }
    let binary: Vec<u8> = (0..=255).cycle().take(1 << 20).collect();
    assert!(Ran::with_stdin(&mut world.command(&["run", "cat.wasm"]), &binary).succeeds().bytes == binary);
    Ran::with_stdin(&mut world.command(&["run", "probe", "--tool", "echo"]), b"\"\xe9\"")
        .exits(1)
        .says("save it as UTF-8");
}

#[test]
fn a_bad_plugin_is_exit_3_for_every_command() {
    let world = World::new();
    world.plugin("cut", "cut", "1.0.0", &CAT[..CAT.len() / 2], "");
    world.plugin("typo", "typo", "1.0.0", &CAT, "[limits]\nmax_memory = 5");
    world.plugin(
        "no-data",
        "no-data",
        "1.0.0",
        &CAT,
        "[permissions]\nfilesystem = true\nfilesystem_read_paths = [\"data\"]",
    );
    world.write("text.wasm", "hello");
    world.write("misnamed/Plugin.toml.txt", "");
    let causes = [
        ("cut", "cut short"),
        ("typo", "max_memory_mb"),
        ("no-data", "does not exist"),
        ("text.wasm", "not a WebAssembly module"),
        ("gone.wasm", "no file"),
        ("misnamed", "rename it"),
    ];
    for (plugin, cause) in causes {
        ["run", "check", "inspect", "publish", "bench"]
            .iter()
            .for_each(|command| _ = world.run(&[command, plugin]).exits(3).says(cause));
    }
    world.run(&["run"]).exits(2).says("cargo garraia new");
}

#[test]
fn check_compares_the_module_with_its_manifest() {
    let world = World::new();
    world.probe("");
    world.run(&["check", "probe"]).succeeds().says("imports `http_request`").says("imports `read_file`");
    world.probe("[limits]\nmax_memory_mb = 1");
    ["check", "publish"].iter().for_each(|command| _ = world.run(&[command, "probe"]).exits(3).says("at least 2"));
}

#[test]
fn bench_times_whole_calls_and_leaves_the_plugins_state_alone() {
    let world = World::new();
    world.probe("");
    let figures = world
        .run(&["bench", "probe", "--tool", "count", "--input", r#"{"key":"k","n":1}"#, "--calls", "20", "--json"])
        .succeeds()
        .json();
    assert!(
        figures["calls"] == 20
            && figures["p50_us"].as_f64() > Some(0.0)
            && figures["p99_us"].as_f64() >= figures["p50_us"].as_f64()
    );
    assert_eq!(world.call("probe", "get", json!({ "key": "k" }), &[]), json!({ "ok": null }));
    world.run(&["bench", "probe", "--tool", "fail", "--input", "{}"]).exits(1);
}

#[cfg(target_os = "linux")]
#[test]
fn it_runs_in_2_gb_of_address_space_and_without_a_writable_home() {
    let world = World::new();
    world.probe("");
    world.write("file", "");
    let script = r#"ulimit -v 2000000 && exec "$0" run probe --tool hog --input '{"n":50}'"#;
    assert_eq!(
        Ran::from(
            world
                .program("sh", &["-c", script, crate::support::CLI])
                .env("GARRAIA_CONFIG_DIR", world.path("file/home"))
        )
        .succeeds()
        .json(),
        50 << 20
    );
}

#[test]
fn a_recursive_input_type_is_pointed_out() {
    let world = World::new();
    let tools = json!({ "abi": 1, "tools": [{ "name": "walk", "input_schema": { "properties": { "next": { "$ref": "#" } } } }] });
    let module = format!("(module (func (export \"_start\")) (@custom \"garraia\" {:?}))", tools.to_string());
    world.plugin("p", "tree", "1.0.0", &wat::parse_str(module).unwrap(), "");
    world.run(&["build", "p", "--out-dir", "out"]).succeeds().says("`walk` is a recursive type");
}

#[test]
fn mcp_takes_either_line_end_writes_lf_and_passes_numbers_on_as_written() {
    let world = World::new();
    world.write("cat.wasm", &*CAT);
    let requests = concat!(
        r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26"}}"#,
        "\r\n",
        r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"cat","arguments":{"n":123456789012345678901234567890}}}"#,
        "\r\n"
    );
    let ran = Ran::with_stdin(&mut world.command(&["mcp", "cat.wasm"]), requests.as_bytes());
    ran.succeeds().prints(":123456789012345678901234567890}").never_shows("\r");
}
