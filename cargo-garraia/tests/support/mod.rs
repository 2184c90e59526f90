//! Runs the real CLI in a folder and a home of its own.
#![allow(dead_code, reason = "each test binary uses a part of it")]

pub mod web;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

pub const CLI: &str = env!("CARGO_BIN_EXE_cargo-garraia");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Every guest build shares this, so each dependency is compiled once. Give projects different names.
pub fn guest_target() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests")
}

/// The module of `fixtures/probe`, as `build` makes it.
pub static PROBE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let world = World::new();
    world
        .run(&["build", repository().join("cargo-garraia/tests/fixtures/probe").to_str().unwrap(), "--out-dir", "out"])
        .succeeds();
    fs::read(world.path("out/probe.wasm")).unwrap()
});

/// A plain program that copies stdin to stdout.
pub static CAT: LazyLock<Vec<u8>> = LazyLock::new(|| wat::parse_str(include_str!("../fixtures/cat.wat")).unwrap());

/// A working folder, with `user/` as HOME and `home/` as GarraIA's.
pub struct World(TempDir);

impl World {
    pub fn new() -> Self {
        // By its real path, which is the one that the CLI prints: macOS has a link on the way, Windows a short name.
        let world = Self(tempfile::tempdir_in(dunce::canonicalize(std::env::temp_dir()).unwrap()).unwrap());
        // Compiled code is shared between tests, since an unoptimised Cranelift is slow.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugin-cache");
        [&cache, &world.path("home"), &world.path("user")]
            .iter()
            .for_each(|folder| fs::create_dir_all(folder).unwrap());
        #[cfg(unix)]
        std::os::unix::fs::symlink(cache, world.path("home/plugin-cache")).unwrap();
        world
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    pub fn write(&self, inside: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(inside).parent().unwrap()).unwrap();
        fs::write(self.path(inside), content).unwrap();
    }

    pub fn read(&self, inside: &str) -> String {
        fs::read_to_string(self.path(inside)).unwrap_or_else(|error| panic!("{inside}: {error}"))
    }

    /// A plugin folder. `rest` follows the `[plugin]` table.
    pub fn plugin(&self, folder: &str, name: &str, version: &str, module: &[u8], rest: &str) {
        self.write(
            &format!("{folder}/plugin.toml"),
            format!("[plugin]\nname = \"{name}\"\nversion = \"{version}\"\ndescription = \"A test plugin\"\n{rest}"),
        );
        self.write(&format!("{folder}/{name}.wasm"), module);
    }

    /// The probe, in the folder `probe`.
    pub fn probe(&self, rest: &str) {
        self.plugin("probe", "probe", "1.0.0", &PROBE, rest);
    }

    /// `cargo garraia new`, with the repository's versions of the dependencies.
    pub fn project(&self, folder: &str, template: &str) {
        self.run(&["new", folder, "--template", template]).succeeds();
        self.seed_lockfile(folder);
    }

    pub fn seed_lockfile(&self, folder: &str) {
        fs::copy(repository().join("Cargo.lock"), self.path(folder).join("Cargo.lock")).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(CLI, arguments)
    }

    /// Any program, shielded from the developer's own set-up.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>, arguments: &[&str]) -> Command {
        let (mut command, real_home) = (Command::new(program), std::env::home_dir().unwrap());
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, std::env::var_os(name).map_or_else(|| real_home.join(default), PathBuf::from));
        }
        for name in [
            "GARRAIA_API_TOKEN",
            "GARRAIA_SIGNING_KEY",
            "GARRAIA_KEY_PASSWORD",
            "DOCKER_CONFIG",
            "CARGO_TERM_COLOR",
            "CARGO_BUILD_TARGET_DIR",
        ] {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        command
            .env("HOME", self.path("user"))
            .env("USERPROFILE", self.path("user"))
            .env("GARRAIA_CONFIG_DIR", self.path("home"))
            .env("CARGO_TARGET_DIR", guest_target());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::from(&mut self.command(arguments))
    }

    /// The output of one of the probe's tools, which must succeed.
    #[track_caller]
    pub fn call(&self, plugin: &str, tool: &str, input: Value, flags: &[&str]) -> Value {
        self.run(&[&["run", plugin, "--tool", tool, "--input", &input.to_string()], flags].concat()).succeeds().json()
    }
}

pub struct Ran {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Self { code: output.status.code(), bytes: output.stdout, stdout, stderr }
    }
}

impl Ran {
    pub fn with_stdin(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin));
            child.wait_with_output().unwrap().into()
        })
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    /// On stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no {text:?} on stderr{self}");
        self
    }

    /// On stdout.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "no {text:?} on stdout{self}");
        self
    }

    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} was shown{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}{self}"))
    }
}

impl std::fmt::Display for Ran {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\n--- stdout\n{:.5000}\n--- stderr\n{:.5000}", self.stdout, self.stderr)
    }
}

/// Whether a program that a test needs is installed. CI must have them all; elsewhere the test says that it skipped.
pub fn has_program(name: &str) -> bool {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let is_there =
        std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(&file).is_file());
    assert!(is_there || std::env::var_os("GARRAIA_TEST_EVERYTHING").is_none(), "`{name}` is not installed");
    if !is_there {
        // Straight to the stream, since the test harness swallows `eprintln!`.
        let _ = writeln!(
            std::io::stderr(),
            "skipped {}: `{name}` is not installed",
            std::thread::current().name().unwrap_or("a test")
        );
    }
    is_there
}

/// Looks until it finds. The limit only ends a test that would hang.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let started = std::time::Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(started.elapsed().as_secs() < 300, "gave up waiting: {what}");
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}
