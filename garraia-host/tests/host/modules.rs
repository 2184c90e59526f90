use garraia_host::module::ModuleInfo;
use garraia_host::{Call, Outcome};
use proptest::prelude::*;

use crate::{HOST, module, mutated, run, seeded};

fn described(json: &str) -> Vec<u8> {
    module("", &format!("(@custom \"garraia\" {json:?})"), "")
}

#[test]
fn each_unusable_module_gets_its_cause_and_fix() {
    let text = |wat: &str| wat::parse_str(wat).unwrap();
    let whole = module("", "", "");
    let modules = [
        (Vec::new(), "not a WebAssembly module"),
        (b"#!/bin/sh".to_vec(), "not a WebAssembly module"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (b"\0asm\x0d\0\x01\0".to_vec(), "not wasm32-wasip2"),
        (text("(module)"), "no `_start`"),
        (text(r#"(module (func (export "_start") (param i32)))"#), "must take and return nothing"),
        (text(r#"(module (func (export "_start") (i32.const 1)))"#), "the module is invalid"),
        (text(r#"(module (memory 1) (memory 1) (func (export "_start")))"#), "feature that is off"),
        (module(r#"(import "env" "launch" (func))"#, "", ""), "`env::launch`"),
        (module(r#"(import "garraia_host" "log" (func))"#, "", ""), "correct its signature"),
        (described(r#"{"abi":2,"tools":5}"#), "ABI 2, but this host has ABI 1: upgrade the host"),
        (described(r#"{"abi":1,"tools":[{"name":"a"},{"name":"a"}]}"#), "twice"),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (wasm, cause) in modules {
        std::fs::write(folder.path().join("m.wasm"), wasm).unwrap();
        let error = HOST.load(folder.path().join("m.wasm")).err().expect(cause).to_string();
        assert!(error.contains(cause) && error.contains("m.wasm"), "{cause}: {error}");
    }
}

#[test]
fn a_description_has_at_most_4_mib() {
    let json = r#"{"abi":1,"tools":[{"name":"a"}]}"#;
    let read = |length: usize| ModuleInfo::read(&described(&format!("{json}{}", " ".repeat(length - json.len()))));
    assert!(read(4 << 20).is_ok());
    assert!(read((4 << 20) + 1).unwrap_err().to_string().contains("more than 4 MiB: shorten"));
}

#[test]
fn a_folder_loads_by_either_module_name() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("plugin.toml"), crate::IDENTITY).unwrap();
    assert!(HOST.load(folder.path()).err().unwrap().to_string().contains("no test.wasm or plugin.wasm"));
    for (name, code) in [("plugin.wasm", 1), ("test.wasm", 2)] {
        std::fs::write(folder.path().join(name), module("", "", &format!("(call $exit (i32.const {code}))"))).unwrap();
        assert_eq!(HOST.load(folder.path()).unwrap().call(Call::default()).exit_code, Some(code));
    }
}

#[test]
fn a_module_of_25_mb_runs() {
    let mut wasm = wat::parse_str(r#"(module (memory 400) (table 200000 funcref) (func (export "_start") (if (i32.ne (i32.load8_u (i32.const 25165823)) (i32.const 7)) (then unreachable))))"#).unwrap();
    // A data section of one segment, 24 MiB long, since text of that size is slow to parse.
    wasm.extend([11, 0x89, 0x80, 0x80, 0x0c, 1, 0, 0x41, 0, 0x0b, 0x80, 0x80, 0x80, 0x0c]);
    wasm.extend(vec![7; 24 << 20]);
    assert_eq!(run(wasm, "").outcome, Outcome::Ok);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_module_is_refused_or_has_plain_tool_names(wasm in mutated(described(r#"{"abi":1,"tools":[{"name":"greet","input_schema":{"type":"object"}}]}"#))) {
        for tool in ModuleInfo::read(&wasm).ok().and_then(|info| info.description).into_iter().flat_map(|description| description.tools) {
            prop_assert!(tool.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
        }
    }
}
