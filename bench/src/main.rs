//! Measures the toolchain against its peers. Every figure is a ratio of two things timed in turns.

mod calls;
mod commands;
mod growth;
mod host_functions;
mod inputs;
mod mcp;
mod scaling;
mod serve;
mod setup;
mod timing;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use setup::Setup;

#[derive(Parser)]
struct Arguments {
    /// The parts to run [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Calls,
    Size,
    Functions,
    Threads,
    Memory,
    Run,
    EditLoop,
    Growth,
    List,
    Mcp,
    Serve,
}

fn main() -> Result<()> {
    let chosen = Arguments::parse().parts;
    let setup = Setup::new()?;
    for part in if chosen.is_empty() { Part::value_variants() } else { &chosen } {
        match part {
            Part::Calls => calls::compare(&setup),
            Part::Size => calls::sizes(&setup),
            Part::Functions => host_functions::compare(&setup),
            Part::Threads => scaling::threads(&setup),
            Part::Memory => scaling::memory(&setup),
            Part::Run => commands::run(&setup),
            Part::EditLoop => commands::edit_loop(&setup),
            Part::Growth => growth::measure(&setup),
            Part::List => commands::list(&setup),
            Part::Mcp => mcp::compare(&setup),
            Part::Serve => serve::measure(&setup),
        }?;
    }
    Ok(())
}
