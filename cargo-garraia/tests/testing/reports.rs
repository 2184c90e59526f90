//! What the commands print and write about a built module.

use serde_json::{Value, json};

use crate::support::World;
use crate::{CASES, probe, test};

const TWO: &str = "[[case]]\nname = 'good <&>'\ntool = 'length'\ninput = ''\n\n\
                   [[case]]\nname = 'bad'\ntool = 'fail'\ninput.text = \"\\u001b[2J\\u0000no\"\n";

#[test]
fn reads_like_cargo_test() {
    let world = probe("", TWO);
    let ran = test(&world, &[]).exits(1).never_shows("\u{1b}").prints("cases.toml:6");
    let ran = ran.prints("running 2 tests\ntest cases::good <&> ... ok\ntest cases::bad ... FAILED\n");
    ran.prints("test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 filtered out");
    test(&world, &["--", "good"]).succeeds().prints("1 passed; 0 failed; 0 ignored; 1 filtered out");
}

#[test]
fn junit_has_every_result_and_is_never_stale() {
    let world = probe("", TWO);
    test(&world, &["--junit", "ci/r.xml"]).exits(1);
    let xml = world.read("ci/r.xml");
    assert!(xml.contains(r#"name="cases::good &lt;&amp;&gt;""#) && xml.contains(r#"tests="2""#), "{xml}");
    assert!(xml.matches("<failure").count() == 1 && !xml.contains(['\u{1b}', '\0']), "{xml}");

    test(&world, &["--junit", "ci/r.xml", "-f", "good"]).succeeds();
    world.write(CASES, "[[case");
    test(&world, &["--junit", "ci/r.xml"]).exits(1);
    assert!(world.read("ci/r.xml").contains(r#"failures="1""#));
}

#[test]
fn runs_a_thousand_cases() {
    let case =
        |n| format!("[[case]]\nname = '{n}'\ntool = 'length'\ninput = '{}'\nexpect.output = {n}\n", "x".repeat(n));
    test(&probe("", &(0..1000).map(case).collect::<String>()), &[]).succeeds().prints("1000 passed");
}

#[test]
fn inspect_sets_imports_against_permissions() {
    let world = probe("[permissions]\nnetwork = ['a.example']", "");
    let ran = world.run(&["inspect", "probe"]).succeeds().prints("text: string  - Any text.");
    ran.prints("count?: integer | null").prints("network: a.example").prints("folders: none granted");

    let facts = world.run(&["inspect", "probe", "--json"]).succeeds().json();
    let named = |list: &str, name| facts[list].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap();
    assert_eq!(named("tools", "echo")["input_schema"]["required"], json!(["text"]));
    assert_eq!(named("imports", "http_request")["permission"], "network: a.example");
    assert_eq!(named("imports", "get_state")["permission"], Value::Null);
    assert_eq!(facts["size_bytes"], world.path("probe/probe.wasm").metadata().unwrap().len());
}

#[cfg(unix)]
#[test]
fn bash_completes_past_the_first_word() {
    let world = World::new();
    world.write("script", world.run(&["completions", "bash"]).succeeds().stdout);
    let line = r#"source ./script; COMP_WORDS=(cargo-garraia plugin install --tr); COMP_CWORD=3
        _cargo__garraia cargo-garraia --tr install; echo "${COMPREPLY[@]}""#;
    let ran = crate::support::Ran::from(&mut world.program("bash", &["-c", line]));
    assert_eq!(ran.succeeds().stdout, "--trust\n");
}

#[test]
fn completions_and_help_cover_every_command() {
    let world = World::new();
    let help = world.run(&["--help"]).succeeds().stdout;
    let list = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let commands: Vec<_> = list.lines().filter_map(|line| line[2..].split(' ').next()).collect();
    let scripts =
        ["bash", "zsh", "fish", "powershell"].map(|shell| world.run(&["completions", shell]).succeeds().stdout);
    for command in commands.into_iter().filter(|command| !["", "help"].contains(command)) {
        world.run(&[command, "--help"]).succeeds().prints(&format!("  cargo garraia {command}"));
        assert!(scripts.iter().all(|script| script.contains(command) && script.contains("bless")), "{command}");
    }
}
