use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::plain_crate;
use crate::support::{Ran, World};

struct Watch {
    child: Child,
    lines: Receiver<String>,
}

impl Watch {
    fn start(world: &World, arguments: &[&str]) -> Self {
        let ((reader, writer), (sender, lines)) = (std::io::pipe().unwrap(), mpsc::channel());
        let mut command = world.command(arguments);
        // The default place, inside the watched folder.
        command.env_remove("CARGO_TARGET_DIR").stdout(writer.try_clone().unwrap()).stderr(Stdio::from(writer));
        std::thread::spawn(move || {
            BufReader::new(reader).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child: command.spawn().unwrap(), lines }
    }

    #[track_caller]
    fn next_run_shows(&self, text: &str) {
        let lines = std::iter::repeat_with(|| self.lines.recv_timeout(Duration::from_secs(300)).expect("no run"));
        let run = lines.take_while(|line| !line.contains("Watching")).collect::<Vec<_>>().join("\n");
        assert!(run.contains(text), "no {text:?} in:\n{run}");
    }

    #[track_caller]
    fn stays_idle(&self) {
        assert_eq!(self.lines.recv_timeout(Duration::from_millis(1500)).ok(), None);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn each_edit_gives_one_run() {
    let world = World::new();
    plain_crate(&world, "watched", "fn main() { print!(\"1\") }", "");
    world.write("watched/tests/cases.toml", "[[case]]\nname = 'a'\nexpect.output = 1");
    let watch = Watch::start(&world, &["watch", "watched", "--junit", "watched/results.xml"]);
    watch.next_run_shows("1 passed");

    // As editors save: a swap file, then a rename over the original.
    world.write("watched/src/.main.rs.swp", "fn main() { print!(\"2\") }");
    watch.stays_idle();
    std::fs::rename(world.path("watched/src/.main.rs.swp"), world.path("watched/src/main.rs")).unwrap();
    watch.next_run_shows("1 failed");

    world.write("watched/src/main.rs", "fn main() {");
    watch.next_run_shows("the build failed");
    world.write("watched/src/main.rs", "fn main() { print!(\"3\") }");
    watch.next_run_shows("+3");
    world.write("watched/tests/cases.toml", "[[case]]\nname = 'a'\nexpect.output = 3");
    watch.next_run_shows("1 passed");
    watch.stays_idle();
}

#[test]
fn a_test_that_writes_a_file_starts_no_endless_loop() {
    let world = World::new();
    plain_crate(
        &world,
        "writer",
        "fn main() {}\n#[test] fn writes() { std::fs::write(\"seen.txt\", \"\").unwrap() }",
        "",
    );
    world.write("outside/cases.toml", "[[case]]\nname = 'a'");
    let watch = Watch::start(&world, &["watch", "writer", "--cases", "outside"]);
    (0..2).for_each(|_| watch.next_run_shows("2 passed"));
    watch.stays_idle();
    world.write("outside/cases.toml", "[[case]]\nname = 'renamed'");
    watch.next_run_shows("cases::renamed ... ok");
    watch.stays_idle();
}

#[test]
fn a_moved_target_folder_and_a_new_package_start_no_run() {
    let world = World::new();
    plain_crate(&world, "packed", "fn main() {}", "");
    world.write("packed/.cargo/config.toml", "build.target-dir = 'built'");
    world.write("packed/tests/cases.toml", "[[case]]\nname = 'a'");
    let watch = Watch::start(&world, &["watch", "packed"]);
    watch.next_run_shows("1 passed");
    let mut publish = world.command(&["publish", "packed", "--out-dir", "packed/dist"]);
    Ran::from(publish.env_remove("CARGO_TARGET_DIR")).succeeds();
    assert!(world.path("packed/built").exists());
    watch.stays_idle();
}
