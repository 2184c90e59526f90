//! The least that a command can do to call an Extism plugin: `extism-run MODULE CACHE_CONFIG INPUT`.

use std::io::Write;

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let manifest = extism::Manifest::new([extism::Wasm::file(&arguments[1])]);
    let mut plugin = extism::PluginBuilder::new(manifest).with_cache_config(&arguments[2]).build()?;
    Ok(std::io::stdout().write_all(plugin.call("run", &*arguments[3])?)?)
}
