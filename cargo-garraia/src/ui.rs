//! The terminal. Whatever passes through here is escaped, since much of it comes from plugins.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use garraia_host::text::{printable, printable_line};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
const ASIDE: Style = AnsiColor::Cyan.on_default().bold();

/// A step that was taken, laid out as cargo's are.
pub fn status(verb: &str, what: impl Display) {
    styled_aside(format_args!("{GOOD}{verb:>12}{GOOD:#} {}\n", printable_line(&what.to_string())));
}

pub fn error(message: impl Display) {
    labelled(BAD, "error", message);
}

pub fn warning(message: impl Display) {
    labelled(CAUTION, "warning", message);
}

pub fn note(message: impl Display) {
    labelled(ASIDE, "note", message);
}

pub fn labelled(style: Style, label: &str, message: impl Display) {
    styled_aside(format_args!("{style}{label}{style:#}: {}\n", printable(message.to_string().trim_end())));
}

/// Lines for stderr.
pub fn aside(text: impl Display) {
    styled_aside(format_args!("{}\n", printable(text.to_string().trim_end())));
}

/// For text that is ours or the compiler's, with its colours.
pub fn styled_aside(text: impl Display) {
    // With stderr gone there is nobody to tell.
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

/// Lines of a result.
pub fn line(text: impl Display) -> Result<()> {
    write_result(io::stdout(), format!("{}\n", printable(&text.to_string())).as_bytes())
}

/// As [`line()`], for text whose foreign parts are already escaped.
pub fn styled_line(text: impl Display) -> Result<()> {
    write_result(anstream::stdout(), format!("{text}\n").as_bytes())
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    output(format!("{}\n", serde_json::to_string(value)?).as_bytes())
}

/// A plugin's result: byte for byte into a pipe or a file, and as text on a terminal.
pub fn output(bytes: &[u8]) -> Result<()> {
    if io::stdout().is_terminal() {
        return write_result(io::stdout(), printable(&String::from_utf8_lossy(bytes)).as_bytes());
    }
    write_result(io::stdout(), bytes)
}

fn write_result(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // The reader has seen enough, as `head` has.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to stdout"),
    }
}

pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows = rows.into_iter().map(|row| row.map(|cell| printable_line(&cell).into_owned()));
    let rows: Vec<_> = std::iter::once(heading.map(String::from)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(60));
    let lay_out = |row: &[String; N]| {
        row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>().trim_end().to_owned()
    };
    line(rows.iter().map(lay_out).collect::<Vec<_>>().join("\n"))
}

/// `None` where there is no terminal to ask on.
pub fn confirm(question: &str) -> Result<Option<bool>> {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return Ok(None);
    }
    styled_aside(format_args!("{} [y/N] ", printable(question)));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(["y", "yes"].contains(&&*answer.trim().to_lowercase())))
}

/// Shows on a terminal until it is dropped, and only if the work takes a while.
pub fn spinner(doing: impl Display) -> ProgressBar {
    let bar = progress(doing, "{spinner} {msg} ({elapsed})", None);
    if !bar.is_hidden() {
        let weak = bar.downgrade();
        std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(300));
            weak.upgrade().inspect(|bar| bar.enable_steady_tick(Duration::from_millis(100)));
        });
    }
    bar
}

pub fn transfer(doing: impl Display, bytes: Option<u64>) -> ProgressBar {
    progress(doing, if bytes.is_some() { "{msg} {wide_bar} {bytes}/{total_bytes}" } else { "{msg} {bytes}" }, bytes)
}

pub fn counter(doing: impl Display, total: usize) -> ProgressBar {
    progress(doing, "{msg} {wide_bar} {pos}/{len}", Some(total as u64))
}

fn progress(doing: impl Display, template: &str, length: Option<u64>) -> ProgressBar {
    ProgressBar::with_draw_target(length, indicatif::ProgressDrawTarget::stderr())
        .with_style(ProgressStyle::with_template(template).expect("the templates are fixed"))
        .with_message(printable_line(&doing.to_string()).into_owned())
        .with_finish(ProgressFinish::AndClear)
}

/// `1 case`, `2 cases`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `; did you mean …?`, or nothing.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    garraia_host::text::nearest(word, known).map(|nearest| format!(" (did you mean `{nearest}`?)")).unwrap_or_default()
}
