//! Changes to a module's bytes.

use anyhow::{Context, Result, ensure};
use garraia::wire::{SECTION, STRAY_WRITE_EXPORT, WRITE_EXPORT};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{CustomSection, ExportSection, Module, RawSection, Section};
use wasmparser::{Operator, Parser, Payload, TypeRef};

pub fn exports(wasm: &[u8], name: &str) -> bool {
    export_index(wasm, name).is_some()
}

fn export_index(wasm: &[u8], name: &str) -> Option<u32> {
    Parser::new(0).parse_all(wasm).find_map(|payload| match payload {
        Ok(Payload::ExportSection(exports)) => {
            exports.into_iter().flatten().find(|export| export.name == name).map(|export| export.index)
        }
        _ => None,
    })
}

/// Sends every write to stdout but the SDK's own to stderr, and drops the macro's short description.
///
/// Calls are patched where they stand, since debug info refers to code by its offset.
pub fn protect_stdout(mut wasm: Vec<u8>) -> Result<Vec<u8>> {
    let indices = export_index(&wasm, WRITE_EXPORT).zip(export_index(&wasm, STRAY_WRITE_EXPORT));
    let (exempt, stray) = indices.context("the module's SDK is not this tool's: run `cargo garraia sdk update`")?;
    let (mut writers, mut function, mut operands) = (Vec::new(), 0, Vec::new());
    for payload in Parser::new(0).parse_all(&wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                for import in imports.into_imports().flatten().filter(|import| matches!(import.ty, TypeRef::Func(_))) {
                    writers.extend((import.name == "fd_write").then_some(function));
                    function += 1;
                }
            }
            Payload::CodeSectionEntry(body) => {
                let mut operators = body.get_operators_reader()?;
                while function != exempt && !operators.eof() {
                    if let (Operator::Call { function_index } | Operator::ReturnCall { function_index }, at) =
                        operators.read_with_offset()?
                        && writers.contains(&function_index)
                    {
                        operands.push(at + 1..operators.original_position());
                    }
                }
                function += 1;
            }
            _ => {}
        }
    }
    for operand in operands {
        // The linker pads each index to five bytes of LEB128.
        ensure!(
            u64::from(stray) >> (7 * operand.len()) == 0,
            "the linker compressed the module's calls: remove `--compress-relocations` from your flags"
        );
        for (place, at) in operand.clone().enumerate() {
            wasm[at] = (stray >> (7 * place)) as u8 & 0x7f | if at + 1 < operand.end { 0x80 } else { 0 };
        }
    }
    without_description(&wasm)
}

fn without_description(wasm: &[u8]) -> Result<Vec<u8>> {
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload?;
        if let Some((id, range)) = payload
            .as_section()
            .filter(|_| !matches!(&payload, Payload::CustomSection(section) if section.name() == SECTION))
        {
            module.section(&RawSection { id, data: &wasm[range] });
        }
    }
    Ok(module.finish())
}

pub fn append_description(mut wasm: Vec<u8>, json: &[u8]) -> Vec<u8> {
    CustomSection { name: SECTION.into(), data: json.into() }.append_to(&mut wasm);
    wasm
}

/// Drops names, debug info and the build's own exports. Writing it anew also drops the padding.
pub fn compact(wasm: &[u8]) -> Result<Vec<u8>> {
    struct Compact;
    impl Reencode for Compact {
        type Error = std::convert::Infallible;

        fn parse_custom_section(
            &mut self,
            _: &mut Module,
            _: wasmparser::CustomSectionReader,
        ) -> Result<(), reencode::Error> {
            Ok(())
        }

        fn parse_export(
            &mut self,
            exports: &mut ExportSection,
            export: wasmparser::Export,
        ) -> Result<(), reencode::Error> {
            if export.name.starts_with("__garraia") {
                Ok(())
            } else {
                reencode::utils::parse_export(self, exports, export)
            }
        }
    }
    let mut module = Module::new();
    Compact.parse_core_module(&mut module, Parser::new(0), wasm).context("cannot rewrite the module")?;
    Ok(module.finish())
}
