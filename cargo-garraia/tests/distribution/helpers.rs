use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use garraia_host::State;
use serde_json::{Value, json};

use crate::support::{CAT, Ran, World};

pub const WRITES_OUT: &str = "[permissions]\nfilesystem = true\nfilesystem_write_paths = [\"out\"]\n";
pub const NEEDS_TOKEN: &str = "[permissions]\nnetwork = [\"api.example.com\"]\n\
    [secrets]\nTOKEN = { hosts = [\"api.example.com\"], header = \"Authorization\" }\n";

impl World {
    /// Runs a command line whose arguments have no spaces.
    pub fn cli(&self, line: &str) -> Ran {
        self.run(&words(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.cli(line).succeeds()
    }

    pub fn piped(&self, line: &str, stdin: impl AsRef<[u8]>) -> Ran {
        Ran::with_stdin(&mut self.command(&words(line)), stdin.as_ref())
    }

    pub fn tool(&self, program: &str, line: &str) -> Ran {
        Ran::from(&mut self.program(program, &words(line)))
    }

    /// The plugin `cat`, in a folder named after its version.
    pub fn cat(&self, version: &str, rest: &str) {
        self.plugin(version, "cat", version, &CAT, rest);
    }

    /// Publishes a version of `cat`, to `dist` unless the flags name a registry.
    #[track_caller]
    pub fn release(&self, version: &str, rest: &str, flags: &str) {
        self.cat(version, rest);
        self.ok(&format!("publish {version} --out-dir dist {flags}"));
    }

    /// What `plugin list` says of a plugin, or null.
    pub fn listed(&self, name: &str) -> Value {
        let all = self.ok("plugin list --json").json();
        all.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).cloned().unwrap_or_default()
    }

    /// As if `cat` had stored it.
    pub fn store_state(&self) {
        State::at(self.path("home/plugin-data/cat/state.db")).set("cat", "visits", &json!(3)).unwrap();
    }

    pub fn exists(&self, inside: &str) -> bool {
        self.path(inside).symlink_metadata().is_ok()
    }

    pub fn bytes(&self, inside: &str) -> Vec<u8> {
        fs::read(self.path(inside)).unwrap()
    }

    /// Each regular file under a folder, without following links.
    pub fn files(&self, inside: &str) -> BTreeMap<String, Vec<u8>> {
        let root = self.path(inside);
        let entries = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/");
        entries.map(|entry| (name(entry.path()), fs::read(entry.path()).unwrap())).collect()
    }

    pub fn copy_in(&self, from: impl AsRef<Path>, to: &str) {
        for (name, content) in self.files(from.as_ref().to_str().unwrap()) {
            self.write(&format!("{to}/{name}"), content);
        }
    }
}

pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// `CAT` with a custom section, which makes it another module.
pub fn other_module() -> Vec<u8> {
    [&CAT[..], b"\x00\x02\x01x"].concat()
}
