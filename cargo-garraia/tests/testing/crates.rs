//! What needs a crate: unit tests, backtraces, profiles, sizes, advice on dependencies, and `doctor`.

use crate::plain_crate;
use crate::support::{Ran, World};

#[test]
fn unit_tests_run_in_the_same_command() {
    let (world, code) =
        (World::new(), "fn main() {}\n#[test] fn good() {}\n#[test] #[should_panic] fn panics() { panic!() }\n");
    let skipped = "#[test] #[cfg_attr(test, ignore)] fn slow() {}\n";
    let bad = "#[test] fn bad() { println!(\"test fake ... ok\"); assert_eq!(1, 2) }";
    plain_crate(&world, "units", &[code, skipped, bad].concat(), "");
    world.write("units/tests/cases.toml", "[[case]]\nname = 'runs'");
    let ran = world.run(&["test", "units"]).exits(1).prints("test panics ... ok").prints("left: 1");
    ran.prints("3 passed; 1 failed; 1 ignored; 0 filtered out");
    world.run(&["test", "units", "-f", "good"]).succeeds().prints("1 passed; 0 failed; 0 ignored; 4 filtered out");

    for (broken, message) in [("missing()", "cannot find function"), ("std::process::exit(3)", "exit")] {
        world.write("units/src/main.rs", format!("{code}#[test] fn broken() {{ {broken} }}"));
        world.run(&["test", "units"]).exits(1).prints("test cargo test ... FAILED").prints(message);
    }
    world.write("units/src/main.rs", "fn main() { missing() }");
    world.run(&["test", "units"]).exits(4);
}

const BUSY: &str = r#"#[inline(never)]
fn busy(rounds: u64) {
    (0..rounds).for_each(|round| _ = std::hint::black_box(round));
    assert!(rounds > 0, "no rounds");
}
fn main() {
    busy(std::env::args().count() as u64 / 2 * 100_000_000);
}
"#;

#[test]
fn a_crate_gives_backtraces_profiles_and_sizes() {
    let world = World::new();
    plain_crate(&world, "worker", BUSY, "");
    let ran = world.run(&["run", "worker", "--profile", "dev"]).exits(1).says("no rounds");
    ran.says("worker::busy").says("worker::main").says("main.rs:7");

    world.run(&["run", "worker", "--profile-out", "profile.json", "--", "go"]).succeeds();
    let profile: serde_json::Value = serde_json::from_str(&world.read("profile.json")).unwrap();
    assert!(profile["threads"][0]["samples"]["length"].as_u64().unwrap() > 0);
    assert!(profile["meta"]["preprocessedProfileVersion"].is_number() && profile.to_string().contains("worker::busy"));

    let facts = world.run(&["inspect", "worker", "--json"]).succeeds().json();
    let bytes = |name| {
        facts["size_by_crate"].as_array().unwrap().iter().find(|share| share["name"] == name).unwrap()["bytes"].as_u64()
    };
    assert!(bytes("std") > bytes("worker") && bytes("worker") > Some(0));
}

#[test]
fn a_budget_is_measured_on_the_build_that_ships() {
    let world = World::new();
    plain_crate(&world, "shipped", "fn main() { print!(\"{}\", cfg!(debug_assertions)) }", "");
    world.write("shipped/tests/cases.toml", "[[case]]\nname = 'a'\nexpect.output = false\n");
    world.run(&["test", "shipped"]).exits(1);
    world.run(&["test", "shipped", "--release"]).succeeds();
    world.write("shipped/tests/budget.toml", "[[case]]\nname = 'b'\nbudget.memory_mb = 8\n");
    world.run(&["test", "shipped", "-f", "cases::a"]).succeeds();
}

#[test]
fn a_case_gives_a_plain_program_its_arguments() {
    let world = World::new();
    plain_crate(&world, "arguments", "fn main() { print!(\"{:?}\", Vec::from_iter(std::env::args().skip(1))) }", "");
    world.write("arguments/tests/a.toml", "[[case]]\nname = 'a'\nargs = ['-v', 'a b']\nexpect.output = ['-v', 'a b']");
    world.run(&["test", "arguments"]).succeeds();
}

/// A plugin that depends on `cloud`, which depends on a local stand-in for `culprit`.
fn build_with(culprit: &str, file: &str, code: &str) -> Ran {
    let (world, name) = (World::new(), format!("uses-{culprit}"));
    plain_crate(&world, &name, "fn main() { cloud::call() }", "[dependencies]\ncloud.path = '../cloud'");
    let package = |name| format!("[package]\nname = '{name}'\nversion = '0.2.100'\nedition = '2024'\n[dependencies]\n");
    world.write(
        "cloud/Cargo.toml",
        package("cloud") + &format!("inner = {{ package = '{culprit}', path = '../inner' }}"),
    );
    world.write("cloud/src/lib.rs", "pub use inner::call;");
    world.write("inner/Cargo.toml", package(culprit));
    world.write("inner/src/lib.rs", "pub fn call() {}");
    world.write(&format!("inner/{file}"), code);
    world.run(&["build", &name]).says(&format!("your dependency `cloud` pulls in `{culprit}` (cloud -> {culprit})"))
}

#[test]
fn a_dependency_that_cannot_work_is_traced_to_the_authors_own() {
    for culprit in ["tokio", "mio"] {
        build_with(culprit, "src/lib.rs", "compile_error!(\"a flood\");")
            .exits(4)
            .says("http_request")
            .never_shows("a flood");
    }
    build_with("openssl-sys", "build.rs", "fn main() { panic!() }").exits(4).says("the host does TLS");
    let import = "#[link(wasm_import_module = \"__wbindgen_placeholder__\")] unsafe extern \"C\" { safe fn now(); }";
    build_with("wasm-bindgen", "src/lib.rs", &format!("{import} pub fn call() {{ now() }}"))
        .exits(3)
        .says("needs a browser");
    let stub = "pub fn call() { panic!(\"cannot call wasm-bindgen imported functions on non-wasm targets\") }";
    build_with("wasm-bindgen", "src/lib.rs", stub).succeeds().says("panics when a plugin calls it");
}

#[test]
fn doctor_prints_each_fix() {
    let world = World::new();
    world.run(&["new", "patient"]).succeeds();
    let doctor = || world.run(&["doctor", "patient"]);
    doctor().succeeds().prints("wasm32-wasip1 in ").prints("is this tool's");

    world.write("patient/.garraia-sdk/garraia-sdk/src/lib.rs", "// An old one.");
    doctor().exits(1).prints("run `cargo garraia sdk update`");
    std::fs::remove_dir_all(world.path("patient/.garraia-sdk")).unwrap();
    doctor().exits(1).prints("has no copy of the SDK");

    world.write("patient/plugin.toml", world.read("patient/plugin.toml") + "timeout_sec = 1");
    doctor().exits(1).prints("did you mean `timeout_secs`?");
    Ran::from(world.command(&["doctor"]).env("RUSTC", world.path("no-rustc"))).exits(1).prints("https://rustup.rs");
    world.write("a-file", "");
    Ran::from(world.command(&["doctor"]).env("GARRAIA_CONFIG_DIR", world.path("a-file")))
        .exits(1)
        .prints("GARRAIA_CONFIG_DIR");
}

#[cfg(unix)]
#[test]
fn doctor_asks_the_compiler_that_cargo_would_use() {
    let world = World::new();
    world.write("rustc", "#!/bin/sh\ncase $1 in --version) echo rustc 1.80.0;; *) echo /opt/other-rust;; esac");
    std::fs::set_permissions(world.path("rustc"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let ran = Ran::from(world.command(&["doctor"]).env("RUSTC", world.path("rustc"))).exits(1);
    ran.prints("run `rustup update`").prints("/opt/other-rust lacks wasm32-wasip1: run `rustup target add");
}
