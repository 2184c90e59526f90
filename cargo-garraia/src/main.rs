//! `cargo garraia`: create, build, test, publish and serve GarraIA plugins.

mod cases;
#[allow(rustdoc::bare_urls, rustdoc::broken_intra_doc_links, rustdoc::invalid_html_tags)] // Its docs are `--help`.
mod commands;
mod exit;
mod home;
mod mcp;
mod package;
mod plugin;
mod process;
mod project;
mod registry;
mod server;
mod store;
mod toml_file;
mod ui;

fn main() -> std::process::ExitCode {
    exit::report(commands::run()).into()
}
