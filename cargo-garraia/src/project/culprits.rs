//! Dependencies that cannot work in a plugin: which of the author's own pulled one in, and what to use instead.

use std::collections::{HashMap, VecDeque};

use cargo_metadata::{DependencyKind, MetadataCommand};
use garraia_host::module::Import;

use super::Crate;
use super::toolchain::TARGET;
use crate::ui;

const HTTP: &str = "a plugin has no sockets or threads, so use `garraia::http`, which calls the host's `http_request`";
const TLS: &str =
    "the host does TLS for `garraia::http` (`http_request`); for hashes and ciphers, use the RustCrypto crates";
const BROWSER: &str = "it needs a browser, so turn off the feature that asks for it (often `wasmbind`, `wasm-bindgen` or `js`); `std` has the time, `getrandom` works as it is, and `garraia::http` makes requests";
const OTHER: &str = "look for a feature or another crate that is pure Rust";

const KNOWN: [(&str, &str); 11] = [
    ("tokio", HTTP),
    ("mio", HTTP),
    ("socket2", HTTP),
    ("polling", HTTP),
    ("curl-sys", HTTP),
    ("openssl-sys", TLS),
    ("native-tls", TLS),
    ("ring", TLS),
    ("aws-lc-sys", TLS),
    ("wasm-bindgen", BROWSER),
    ("libsqlite3-sys", "keep data in `garraia::state`"),
];

/// The crate that this line of cargo's gives up on.
pub fn failed_crate(line: &str) -> Option<&str> {
    let starts = ["error: could not compile `", "error: failed to run custom build command for `"];
    starts.iter().find_map(|start| line.strip_prefix(start))?.split(['`', ' ']).next()
}

pub fn is_known(library: &str) -> bool {
    KNOWN.iter().any(|(name, _)| *name == library.replace('_', "-"))
}

/// Reads cargo's last words for the crate that it gave up on.
pub fn explain_failure(project: &Crate, cargo_stderr: &str) -> Option<String> {
    let failed = cargo_stderr.lines().find_map(failed_crate)?;
    if project.members.iter().any(|member| *member.name == failed) {
        return None;
    }
    explain(project, failed, &format!("does not build for {TARGET}"))
}

pub fn explain_imports(project: &Crate, imports: &[Import]) -> Option<String> {
    let from_browser =
        imports.iter().any(|import| import.module.contains("wbindgen") || import.module.ends_with(".js"));
    explain(project, "wasm-bindgen", "brings browser imports").filter(|_| from_browser)
}

/// Newer releases of wasm-bindgen import nothing on WASI: each call into the browser panics instead.
pub fn warn_of_browser_calls(project: &Crate, wasm: &[u8]) {
    if String::from_utf8_lossy(wasm).contains("wasm-bindgen imported functions on non-wasm targets") {
        explain(project, "wasm-bindgen", "panics when a plugin calls it").inspect(|advice| ui::warning(advice));
    }
}

fn explain(project: &Crate, culprit: &str, problem: &str) -> Option<String> {
    let chain = chain_to(project, culprit)?;
    let advice = KNOWN.iter().find(|(name, _)| *name == culprit).map_or(OTHER, |(_, advice)| advice);
    Some(match &chain[..] {
        [_] => format!("your dependency `{culprit}` {problem}; {advice}"),
        _ => format!(
            "your dependency `{}` pulls in `{culprit}` ({}), which {problem}; {advice}",
            chain.first()?,
            chain.join(" -> ")
        ),
    })
}

/// The shortest way from one of the crate's own dependencies down to `culprit`.
fn chain_to(project: &Crate, culprit: &str) -> Option<Vec<String>> {
    let metadata = MetadataCommand::new()
        .current_dir(&project.root)
        .other_options(["--filter-platform".into(), TARGET.into()])
        .exec()
        .ok()?;
    let mut unvisited: HashMap<_, _> = metadata.resolve.as_ref()?.nodes.iter().map(|node| (&node.id, node)).collect();
    let mut queue = VecDeque::from([(&project.package.id, Vec::<String>::new())]);
    while let Some((id, chain)) = queue.pop_front() {
        if chain.last().is_some_and(|name| name == culprit) {
            return Some(chain);
        }
        let dependencies = unvisited.remove(id).into_iter().flat_map(|node| &node.deps);
        for dependency in dependencies
            .filter(|dependency| dependency.dep_kinds.iter().any(|used| used.kind != DependencyKind::Development))
        {
            queue.push_back((&dependency.pkg, [&chain[..], &[metadata[&dependency.pkg].name.to_string()]].concat()));
        }
    }
    None
}
