//! Our call in a fresh sandbox, against Extism's on a fresh instance and on a reused one.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use extism::{CompiledPlugin, Manifest, PluginBuilder, Wasm};
use garraia_host::{Call, Host, Plugin};
use serde_json::{Value, json};

use crate::inputs::{self, Kind};
use crate::setup::Setup;
use crate::timing::{self, show};

const SIZES: [(&str, usize); 3] = [("200 B", 200), ("64 KB", 64_000), ("1 MB", 1_000_000)];

pub fn compare(setup: &Setup) -> Result<()> {
    let sized = |kind| SIZES.map(|(label, bytes)| (label.to_owned(), inputs::make(kind, bytes))).to_vec();
    let others = [
        ("3 KB, mixed scripts", Kind::Mixed, 3_000),
        ("300 KB, mixed scripts", Kind::Mixed, 300_000),
        ("1 MB, one sentence repeated", Kind::Repeated, 1_000_000),
        ("8 MB", Kind::Prose, 8_000_000),
    ];
    let others = others.map(|(label, kind, bytes)| (label.to_owned(), inputs::make(kind, bytes))).to_vec();
    let repeated = ["get_config", "set_state"]
        .map(|function| (format!("100 × {function}"), json!({ "function": function, "times": 100 }).to_string()));
    let workloads = [
        ("summarizer", "summarizer", [sized(Kind::Prose), others].concat()),
        ("redactor", "redactor", sized(Kind::Personal)),
        ("redactor-warmed", "redactor", sized(Kind::Personal)),
        ("transform", "transform", sized(Kind::Orders)),
        ("host-calls", "host_calls", repeated.to_vec()),
    ];

    let host = Host::new()?;
    timing::heading(&["plugin", "input", "ours, fresh", "Extism, fresh", "ratio", "Extism, reused", "ratio"]);
    for (name, peer, inputs) in workloads {
        let ours = host.load(setup.ours(name)?)?;
        let [fast, small] = setup.extism(peer)?.map(|module| compile(&module));
        let peers = [fast?, small?];
        for (label, input) in inputs {
            let (ours, fresh, reused) = time(&ours, &peers, input.leak())?;
            println!(
                "| {name} | {label} | {} | {} | {:.3} × | {} | {:.2} × |",
                show(ours),
                show(fresh),
                ours / fresh,
                show(reused),
                ours / reused
            );
        }
    }
    Ok(())
}

/// With a timeout, as ours has. A memory cap is left off, which is in Extism's favour.
fn compile(module: &Path) -> Result<CompiledPlugin> {
    let manifest =
        Manifest::new([Wasm::file(module)]).with_timeout(Duration::from_secs(30)).with_config_key("colour", "red");
    PluginBuilder::new(manifest).with_cache_disabled().compile()
}

fn time(ours: &Plugin, [fast, small]: &[CompiledPlugin; 2], input: &'static str) -> Result<(f64, f64, f64)> {
    let (mut reused_fast, mut reused_small) =
        (extism::Plugin::new_from_compiled(fast)?, extism::Plugin::new_from_compiled(small)?);
    let call_ours = || anyhow::Ok(ours.call(Call::new(input)).into_result()?);
    let call = |plugin: &mut extism::Plugin| plugin.call::<_, &[u8]>("run", input).map(drop);
    let expected: Value = serde_json::from_slice(&call_ours()?)?;
    for peer in [&mut reused_fast, &mut reused_small] {
        ensure!(serde_json::from_slice::<Value>(peer.call("run", input)?)? == expected, "the two kits' outputs differ");
    }
    let [ours, fresh_fast, fresh_small, fast, small] = timing::in_turns([
        &mut || call_ours().map(drop),
        &mut || call(&mut extism::Plugin::new_from_compiled(fast)?),
        &mut || call(&mut extism::Plugin::new_from_compiled(small)?),
        &mut || call(&mut reused_fast),
        &mut || call(&mut reused_small),
    ])?;
    Ok((ours, fresh_fast.min(fresh_small), fast.min(small)))
}

pub fn sizes(setup: &Setup) -> Result<()> {
    let ours = setup.ours("summarizer")?.join("summarizer.wasm").metadata()?.len();
    timing::heading(&["the summarizer's module", "ours", "Extism", "ratio"]);
    for (settings, module) in ["opt-level 3", "opt-level \"s\""].into_iter().zip(setup.extism("summarizer")?) {
        let theirs = module.metadata()?.len();
        println!("| against Extism at {settings} | {ours} B | {theirs} B | {:.2} × |", ours as f64 / theirs as f64);
    }
    Ok(())
}
