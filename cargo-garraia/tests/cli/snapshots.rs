//! `#[garraia::init]`, on our host and on one like stock GarraIA's.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::support::{Ran, World, guest_target, repository};

const FIXTURE: &str = "cargo-garraia/tests/fixtures/portable";

/// Built with the variable set, which init must not see.
static BUILT: LazyLock<World> = LazyLock::new(|| {
    let world = World::new();
    Ran::from(
        world
            .command(&["build", "--out-dir", "portable"])
            .arg(repository().join(FIXTURE))
            .env("PORTABLE_NAME", "the-builder"),
    )
    .succeeds();
    world
});

#[track_caller]
fn assert_sealed_then_live(seen: &Value) {
    assert_eq!(seen["init"], json!({ "secs": 1_735_689_600, "name": null, "file": null }));
    assert_eq!([&seen["call"]["name"], &seen["call"]["file"]], ["Ada", "hello"]);
    assert!(seen["call"]["secs"].as_u64() > seen["init"]["secs"].as_u64());
}

/// Bare Wasmtime and WASI: no `garraia_host`, no arguments, and folders only as `mntN`. Gives stdout and stderr.
fn run_on_stock(wasm: &[u8], input: Value) -> (Value, String) {
    let (stdout, stderr) = (MemoryOutputPipe::new(1 << 20), MemoryOutputPipe::new(1 << 20));
    fs::create_dir_all(BUILT.path("portable/output")).unwrap();
    let mut wasi = WasiCtxBuilder::new();
    wasi.stdin(MemoryInputPipe::new(input.to_string()))
        .stdout(stdout.clone())
        .stderr(stderr.clone())
        .env("PORTABLE_NAME", "Ada");
    wasi.preopened_dir(BUILT.path("portable/output"), "mnt0", FsPerms::ReadWrite).unwrap();
    wasi.preopened_dir(BUILT.path("portable/words"), "mnt1", FsPerms::ReadOnly).unwrap();
    let engine = wasmtime::Engine::default();
    let (mut linker, mut store) = (wasmtime::Linker::new(&engine), wasmtime::Store::new(&engine, wasi.build_p1()));
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
    let instance = linker.instantiate(&mut store, &wasmtime::Module::new(&engine, wasm).unwrap()).unwrap();
    instance.get_typed_func::<(), ()>(&mut store, "_start").unwrap().call(&mut store, ()).unwrap();
    (serde_json::from_slice(&stdout.contents()).unwrap(), String::from_utf8_lossy(&stderr.contents()).into())
}

#[test]
fn init_runs_once_sealed_and_a_call_is_live_again() {
    let ran = Ran::from(BUILT.command(&["run", "portable", "--tool", "compare"]).env("PORTABLE_NAME", "Ada"))
        .succeeds()
        .never_shows("printed by init");
    assert_sealed_then_live(&ran.json());
    assert!(!String::from_utf8_lossy(&fs::read(BUILT.path("portable/portable.wasm")).unwrap()).contains("the-builder"));
}

#[test]
fn the_same_module_runs_on_a_stock_host() {
    let wasm = fs::read(BUILT.path("portable/portable.wasm")).unwrap();
    let (reply, stderr) = run_on_stock(&wasm, json!({ "action": "compare" }));
    assert_sealed_then_live(&reply["data"]);
    assert!(reply["success"] == true && stderr.contains("stray") && stderr.contains("logged"));
    // Longer than one read or write of that host.
    let note = "n".repeat(100_000);
    run_on_stock(&wasm, json!({ "action": "save", "params": note }));
    assert_eq!(BUILT.read("portable/output/note.txt"), note);
    BUILT.run(&["check", "portable", "--host", "stock"]).succeeds();
}

#[test]
fn a_folder_that_left_the_manifest_is_not_taken_for_the_one_with_its_number() {
    let (world, wasm) = (World::new(), fs::read(BUILT.path("portable/portable.wasm")).unwrap());
    for folders in [r#"["other", "words"]"#, r#"["other"]"#] {
        let edited = format!("[permissions]\nfilesystem = true\nfilesystem_write_paths = {folders}");
        world.plugin("edited", "portable", "1.0.0", &wasm, &edited);
        world.run(&["run", "edited", "--tool", "save", "--input", r#""note""#]).exits(1).says("was denied");
        assert!(!world.path("edited/other/note.txt").exists());
    }
}

#[test]
fn the_same_source_works_under_plain_cargo() {
    let world = World::new();
    let arguments = ["build", "--locked", "--package", "portable", "--target", "wasm32-wasip1"];
    LazyLock::force(&BUILT);
    Ran::from(world.program(env!("CARGO"), &arguments).current_dir(repository())).succeeds();
    fs::copy(guest_target().join("wasm32-wasip1/debug/portable.wasm"), world.path("plain.wasm")).unwrap();
    world.run(&["run", "plain.wasm", "--tool", "compare"]).succeeds().prints("printed by init").prints("\"init\":{");
    world.run(&["check", "plain.wasm"]).succeeds().says("cargo garraia build");
}

#[test]
fn a_panic_in_init_fails_the_build_with_its_text() {
    let world = World::new();
    world.project("sealed", "basic");
    let code = "#[garraia::plugin] mod p { #[garraia::init] fn setup() { garraia::state::set(\"k\", &1).unwrap() } #[garraia::tool] fn t() {} }";
    world.write("sealed/src/main.rs", code);
    world.run(&["build", "sealed", "--profile", "dev"]).exits(4).says("#[garraia::init]").says("main.rs:1");
}
