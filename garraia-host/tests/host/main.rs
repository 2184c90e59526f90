//! The library, on small modules in WebAssembly text that do what no SDK would.

mod abi;
mod cache;
mod limits;
mod manifest;
mod modules;
mod wasi;

use std::sync::LazyLock;

use garraia_host::text::Source;
use garraia_host::{Bundle, Call, Environment, Host, Manifest, Plugin, Report};
use proptest::test_runner::{Config, RngSeed};

/// Shared, as a server's would be, so the tests also show that calls leave each other alone.
static HOST: LazyLock<Host> = LazyLock::new(|| Host::new().unwrap());

const IDENTITY: &str = "[plugin]\nname = \"test\"\nversion = \"1.0.0\"\ndescription = \"d\"\n";

/// Every module gets these, and `$say`, which writes memory to stdout.
const PRELUDE: &str = r#"
    (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (memory (export "memory") 2)
    (func $put (param $fd i32) (param $at i32) (param $length i32) (result i32)
        (i32.store (i32.const 0) (local.get $at))
        (i32.store (i32.const 4) (local.get $length))
        (call $fd_write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8)))
    (func $say (param i32 i32) (drop (call $put (i32.const 1) (local.get 0) (local.get 1))))
    (func $listen (param $at i32) (result i32)
        (i32.store (i32.const 0) (local.get $at))
        (i32.store (i32.const 4) (i32.const 30000))
        (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
        (i32.load (i32.const 8)))"#;

fn parse(text: &str) -> Result<Manifest, String> {
    Manifest::parse(&Source::from_bytes("plugin.toml".as_ref(), text.as_bytes()).unwrap())
        .map_err(|error| error.to_string())
}

/// `imports` come first, as WebAssembly demands; `rest` is other fields; `start` is the body of `_start`.
fn module(imports: &str, rest: &str, start: &str) -> Vec<u8> {
    wat::parse_str(format!(r#"(module {imports} {PRELUDE} {rest} (func (export "_start") {start}))"#)).unwrap()
}

/// `name` with parameters such as `i32 i64`, as `$name`.
fn wasi(name: &str, parameters: &str) -> String {
    format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {parameters}) (result i32)))"#)
}

fn bundle(wasm: Vec<u8>, manifest: &str, root: &std::path::Path) -> Bundle {
    Bundle::from_parts(parse(&format!("{IDENTITY}{manifest}")).unwrap(), wasm, "test.wasm".as_ref(), root).unwrap()
}

fn load(wasm: Vec<u8>, manifest: &str) -> Plugin {
    HOST.load_bundle(&bundle(wasm, manifest, ".".as_ref()), Environment::default()).unwrap()
}

fn run(wasm: Vec<u8>, manifest: &str) -> Report {
    load(wasm, manifest).call(Call::default())
}

/// Seeded and quick. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn these tests into fuzzers.
fn seeded() -> Config {
    let config = Config::default();
    Config {
        rng_seed: if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed },
        failure_persistence: None,
        ..config
    }
}

/// `original` with a few bytes changed, added or taken out.
fn mutated(original: Vec<u8>) -> impl proptest::strategy::Strategy<Value = Vec<u8>> {
    use proptest::prelude::*;
    let byte = prop_oneof![any::<u8>(), prop::sample::select(br#"{}[]",=.*/\: 0-e"#.to_vec())];
    prop::collection::vec((any::<prop::sample::Index>(), 0..3usize, prop::collection::vec(byte, 0..3)), 1..4).prop_map(
        move |edits| {
            edits.into_iter().fold(original.clone(), |mut bytes, (at, removed, added)| {
                let at = at.index(bytes.len() + 1);
                bytes.splice(at..bytes.len().min(at + removed), added);
                bytes
            })
        },
    )
}
