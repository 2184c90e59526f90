//! A module's size by crate, from the names of its functions.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use wasmparser::{KnownCustom, Name, Parser, Payload, TypeRef};

#[derive(Serialize)]
pub struct Share {
    pub name: String,
    pub bytes: u64,
}

/// Largest first. Inlined code counts for the crate that it was inlined into.
pub fn by_crate(wasm: &[u8]) -> Result<Vec<Share>> {
    let (mut imported, mut bodies, mut names, mut shares) =
        (0, Vec::new(), BTreeMap::new(), BTreeMap::<String, u64>::new());
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::ImportSection(imports) => {
                imported =
                    imports.into_imports().flatten().filter(|import| matches!(import.ty, TypeRef::Func(_))).count()
                        as u32
            }
            Payload::CodeSectionEntry(body) => bodies.push(body.range().len() as u64),
            Payload::DataSection(data) => _ = shares.insert("(data)".into(), data.range().len() as u64),
            Payload::CustomSection(section) => {
                let KnownCustom::Name(subsections) = section.as_known() else { continue };
                for subsection in subsections.into_iter().map_while(Result::ok) {
                    if let Name::Function(functions) = subsection {
                        names.extend(
                            functions.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name)),
                        );
                    }
                }
            }
            _ => {}
        }
    }
    for (index, bytes) in (imported..).zip(bodies) {
        *shares
            .entry(names.get(&index).map_or("(code without names)".into(), |symbol| crate_of(symbol)))
            .or_default() += bytes;
    }
    let mut shares: Vec<_> = shares.into_iter().map(|(name, bytes)| Share { name, bytes }).collect();
    shares.sort_by_key(|share| std::cmp::Reverse(share.bytes));
    Ok(shares)
}

/// The first path in the name, as in `<&mut serde_json::de::Deserializer as …>::…`.
fn crate_of(symbol: &str) -> String {
    let name = format!("{:#}", rustc_demangle::demangle(symbol));
    let first =
        name.split_once("::").and_then(|(start, _)| start.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
    match first {
        None | Some("") => "(C library)".into(),
        Some("core" | "alloc" | "std" | "__rustc") => "std".into(),
        Some(name) => name.into(),
    }
}
