//! The Python template and example.

use serde_json::json;

use crate::client::Client;
use crate::support::{World, has_program, repository};

#[test]
fn the_template_works_as_its_readme_says() {
    let Some(world) = has_program("python3").then(World::new) else { return };
    world.run(&["new", "hello", "--template", "python"]).succeeds();
    world.run(&["test", "hello", "--trust"]).succeeds();
    world.run(&["check", "hello", "--trust"]).succeeds();
    world.run(&["plugin", "install", "./hello", "--gaia", "--trust"]).succeeds();
    let mut client = Client::connect(&world, &[]);
    assert_eq!(client.output("hello_greet", json!({ "name": "Zoë" })), json!({ "greeting": "Hello, Zoë!" }));
    client.fails("hello_greet", json!({ "name": 5 }), &["`name`"]);

    world.write("hello/plugin.json", world.read("hello/plugin.json").replace("\"greet\"", "\"wave\""));
    world.run(&["run", "./hello", "--trust", "--input", "{}"]).exits(1).says("no tool `wave`");
}

#[test]
fn the_example_passes_its_cases_and_serves_its_subagent() {
    let Some(world) = has_program("python3").then(World::new) else { return };
    let example = repository().join("examples/word-count");
    let example = example.to_str().unwrap();
    world.run(&["test", example, "--trust"]).succeeds();
    world.run(&["check", example, "--trust"]).succeeds().never_shows("no prompt");
    let mut client = Client::connect(&world, &[example, "--trust"]);
    let arguments = json!({ "text": "One two three.", "limit": "2" });
    let prompt = client.result("prompts/get", json!({ "name": "word-count_editor", "arguments": arguments }));
    let text = prompt["messages"][0]["content"]["text"].as_str().unwrap();
    assert!(text.contains("has 3 words") && text.contains("at most 2"), "{text}");
}
