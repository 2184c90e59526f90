//! Tells apart the ways in which a call can end, and puts each into words.

use std::fmt::Write;

use serde::Deserialize;
use wasmtime::{Trap, WasmBacktrace};

use crate::manifest::Limits;
use crate::{Outcome, Report};

/// Why a host call ended the guest.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Stop {
    #[error("exit")]
    Exit(i32),
    #[error("timeout")]
    Timeout,
    #[error("{0} is full")]
    OutputLimit(&'static str),
}

pub fn explain(report: &mut Report, error: &wasmtime::Error, memory_refused: bool, limits: &Limits) {
    let (stop, trap) = (error.downcast_ref::<Stop>(), error.downcast_ref::<Trap>());
    report.exit_code = if let Some(Stop::Exit(code)) = stop { Some(*code) } else { None };
    let stderr = String::from_utf8_lossy(&report.stderr);
    let raise =
        |key, value| format!("`{key} = {value}`: raise it under [limits] in plugin.toml if the work needs more");
    let (outcome, message) = match stop {
        Some(Stop::Exit(0)) => return,
        Some(Stop::Timeout) => (
            Outcome::Timeout,
            format!("the plugin ran past its time limit, {}", raise("timeout_secs", limits.timeout_secs.get())),
        ),
        Some(Stop::OutputLimit(stream)) => (
            Outcome::OutputLimit,
            format!(
                "the plugin wrote more to {stream} than its limit, {}",
                raise("max_output_bytes", limits.max_output_bytes.get())
            ),
        ),
        _ if memory_refused => (
            Outcome::MemoryLimit,
            format!(
                "the plugin needed more memory than its limit, {}",
                raise("max_memory_mb", limits.max_memory_mb.get())
            ),
        ),
        Some(Stop::Exit(code)) => (Outcome::Failed, failure(&report.stdout, &stderr, *code)),
        None => match (trap, panic_text(&stderr)) {
            (Some(Trap::UnreachableCodeReached), Some(text)) => (Outcome::Panic, format!("the plugin {text}")),
            // A request that no 32-bit memory could meet fails in the guest's allocator, unseen by the host.
            (Some(Trap::UnreachableCodeReached), None) if stderr.contains("memory allocation of ") => (
                Outcome::MemoryLimit,
                format!(
                    "the plugin asked for far more memory than its limit, `max_memory_mb = {}`",
                    limits.max_memory_mb
                ),
            ),
            (Some(trap @ (Trap::StackOverflow | Trap::MemoryOutOfBounds)), _) => (
                Outcome::Trap,
                format!(
                    "the plugin was stopped by a {trap}; in safe Rust, look for deep recursion or a huge local array"
                ),
            ),
            (Some(trap), _) => (Outcome::Trap, format!("the plugin was stopped by a {trap}")),
            (None, _) => (Outcome::Trap, format!("the plugin was stopped: {}", error.root_cause())),
        },
    };
    if outcome != Outcome::Failed {
        report.backtrace = error.downcast_ref().and_then(frames);
    }
    (report.outcome, report.error) = (outcome, Some(message));
}

/// The error that an SDK tool returned, else the last thing that the program complained of.
fn failure(stdout: &[u8], stderr: &str, code: i32) -> String {
    #[derive(Deserialize)]
    struct Failure {
        error: String,
    }
    match (serde_json::from_slice(stdout), stderr.trim().lines().next_back()) {
        (Ok(Failure { error }), _) => error,
        (_, Some(last)) => format!("the plugin exited with code {code}: {last:.1000}"),
        (_, None) => format!("the plugin exited with code {code}"),
    }
}

/// Rust prints `thread 'main' (1) panicked at FILE:LINE:COLUMN:`, the text and a note, then aborts.
fn panic_text(stderr: &str) -> Option<String> {
    let heading = stderr.rmatch_indices("\nthread '").map(|(at, _)| &stderr[at + 1..]).chain([stderr]);
    let panic = heading.filter_map(|rest| Some(&rest[rest.lines().next()?.find("panicked at ")?..])).next()?;
    let panic = panic.rsplit_once("\nnote: run with `RUST_BACKTRACE").map_or(panic, |(text, _)| text);
    Some(panic.trim_end().replacen(":\n", ": ", 1))
}

/// Leaves out the standard library's frames, which are the same in every panic.
fn frames(backtrace: &WasmBacktrace) -> Option<String> {
    let mut text = String::new();
    for frame in backtrace.frames() {
        let located =
            frame.symbols().iter().filter_map(|symbol| Some((symbol.name()?, symbol.file().zip(symbol.line()))));
        let named = frame.func_name().filter(|_| frame.symbols().is_empty()).map(|name| (name, None));
        for (name, place) in located.chain(named) {
            let name = format!("{:#}", rustc_demangle::demangle(name));
            let is_runtime = name.starts_with('_')
                || name.contains("__garraia")
                || name.trim_start_matches('<').starts_with("garraia::entry");
            match place {
                _ if is_runtime => {}
                Some((file, _)) if file.starts_with("/rustc/") || file.starts_with("wasisdk:") => {}
                Some((file, line)) => _ = writeln!(text, "  {name}\n      at {file}:{line}"),
                None => _ = writeln!(text, "  {name}"),
            }
        }
    }
    Some(text).filter(|text| !text.is_empty())
}
