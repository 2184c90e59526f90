//! The questions, on a terminal that util-linux's `script` provides.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::helpers::NEEDS_TOKEN;
use crate::support::web::Server;
use crate::support::{CLI, Ran, World, has_program};

/// Types `answer` once `prompt` is on the screen and `is_ready` holds. The screen becomes stdout.
fn converse(world: &World, line: &str, prompt: &str, answer: &str, is_ready: impl Fn() -> bool) -> Ran {
    let mut command = world.program("script", &["-qec", &format!("tty > terminal; \"$CLI\" {line}"), "/dev/null"]);
    command.env("CLI", CLI).env("SHELL", "/bin/sh").env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut keyboard, mut screen, mut byte) = (child.stdin.take().unwrap(), Vec::new(), [0]);
    while !screen.ends_with(prompt.as_bytes()) {
        let read = child.stdout.as_mut().unwrap().read_exact(&mut byte);
        read.unwrap_or_else(|_| panic!("no {prompt:?} in {}", String::from_utf8_lossy(&screen)));
        screen.extend(byte);
    }
    assert!((0..2000).any(|_| is_ready()));
    writeln!(keyboard, "{answer}").unwrap();
    let mut output = child.wait_with_output().unwrap();
    output.stdout.splice(..0, screen);
    output.into()
}

#[test]
fn questions_are_asked_and_a_secret_is_not_echoed() {
    if !has_program("script") {
        return;
    }
    let world = World::new();
    world.release("1.0.0", NEEDS_TOKEN, "");
    let server = Server::files(world.path("dist"));
    let answer = |line: &str, answer| converse(&world, line, "[y/N] ", answer, || true);
    for refusal in ["", "no"] {
        answer("plugin install 1.0.0", refusal).exits(1).prints("send requests to api.example.com");
    }
    assert!(world.listed("cat").is_null());
    answer("plugin install 1.0.0", "Y").succeeds();

    let is_silent = || world.tool("stty", &format!("-a -F {}", world.read("terminal"))).stdout.contains("-echo ");
    converse(&world, "plugin secret set cat TOKEN", "TOKEN: ", "hunter2", is_silent).succeeds().never_shows("hunter2");
    assert!(world.read("home/plugins.toml").contains("hunter2"));

    let from_elsewhere = &format!("plugin install {} --yes", server.url("/cat-1.0.0.json"));
    answer(from_elsewhere, "n").exits(1).prints("belong to the plugin from a local path");
    answer(from_elsewhere, "y").succeeds().prints("Downloading cat-1.0.0.tar.gz");
}
