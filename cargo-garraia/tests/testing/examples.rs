//! The plugins in examples/, and the cases in docs/testing.md.

use std::fs;

use serde_json::json;

use crate::support::web::{Server, reply};
use crate::support::{Ran, World, repository};

fn example(name: &str) -> String {
    repository().join("examples").join(name).to_str().unwrap().into()
}

#[test]
fn every_example_passes_its_cases_and_survives_generated_input() {
    let world = World::new();
    for entry in fs::read_dir(example("")).unwrap().flatten().filter(|entry| entry.path().join("Cargo.toml").exists()) {
        world.run(&["test", entry.path().to_str().unwrap(), "--generate", "50"]).succeeds();
    }
}

/// Each block opens with a comment that names the example that it is for.
#[test]
fn the_cases_in_the_docs_pass() {
    let (world, page) = (World::new(), fs::read_to_string(repository().join("docs/testing.md")).unwrap());
    let blocks: Vec<_> = page.split("```toml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(blocks.len() >= 4);
    for block in blocks {
        let name = block.trim_start().strip_prefix("# For examples/").unwrap().lines().next().unwrap();
        world.write("cases/page.toml", block);
        world.run(&["test", &example(name), "--cases", "cases"]).succeeds();
    }
}

#[test]
fn the_summarizer_takes_a_megabyte_within_the_default_limits() {
    let world = World::new();
    let licence = fs::read_to_string(repository().join("LICENSE-APACHE")).unwrap();
    let distinct: String = (0..150_000).map(|n| format!("w{n:x}. ")).collect();
    for text in [licence.repeat(100), distinct, "水".repeat(350_000)] {
        world.write("input.json", json!({ "text": text }).to_string());
        let output = world.run(&["run", &example("summarizer"), "--input-file", "input.json"]).succeeds().json();
        assert_eq!(output["sentences_kept"], 3);
    }
}

#[test]
fn the_translator_sends_the_hosts_key_and_caches() {
    let server =
        Server::start(|_| reply(200, &[], r#"{"translations":[{"detected_source_language":"EN","text":"Olá"}]}"#));
    let (world, setting) = (World::new(), format!("api_url={}", server.url("")));
    for cached in [false, true] {
        let mut command = world.command(&["run", &example("translator"), "--profile", "dev", "--state", "state.db"]);
        command.args(["--config", &setting, "--allow-private", &server.endpoint()]).env("DEEPL_API_KEY", "my-key");
        let output = Ran::with_stdin(&mut command, br#"{"text":"Hello","target_lang":"pt"}"#).succeeds().json();
        assert_eq!(output, json!({ "text": "Olá", "source_lang": "EN", "cached": cached }));
    }
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!((&*request.path, &*request.headers["authorization"]), ("/v2/translate", "DeepL-Auth-Key my-key"));
    assert_eq!(request.body, br#"{"text":["Hello"],"target_lang":"PT"}"#);
}
