//! The only way to the terminal. Every line is escaped and has its credentials masked here.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::{LazyLock, Mutex, PoisonError};

use owo_colors::Style;

use crate::error::Failure;
use crate::{credentials, text};

static STDOUT: LazyLock<Mutex<BufWriter<Stdout>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(64 * 1024, io::stdout())));
static COLOR_STDOUT: LazyLock<bool> = LazyLock::new(|| wants_color(&io::stdout()));
static COLOR_STDERR: LazyLock<bool> = LazyLock::new(|| wants_color(&io::stderr()));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Quiet,
    Good,
    Caution,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Heading => Style::new().bold(),
            Self::Quiet => Style::new().dimmed(),
            Self::Good => Style::new().green(),
            Self::Caution => Style::new().yellow(),
            Self::Bad => Style::new().red(),
        }
    }
}

fn wants_color(stream: &impl IsTerminal) -> bool {
    stream.is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn stdout_has_color() -> bool {
    *COLOR_STDOUT
}

fn render(parts: &[(Tone, &str)], color: bool) -> String {
    let mut line = String::new();
    for (tone, part) in parts {
        let masked = credentials::mask(part);
        let shown = text::printable(&masked);
        if color {
            line += &tone.style().style(shown).to_string();
        } else {
            line += &shown;
        }
    }
    line
}

/// Parts as one safe line for [`draw`], without a line end.
pub fn styled_for_stderr(parts: &[(Tone, &str)]) -> String {
    render(parts, *COLOR_STDERR)
}

/// Writes text that is safe already on stderr, after whatever stdout holds so far.
pub fn draw(text: &str) {
    flush();
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes text that is safe already, such as a rendered snippet or a generated script.
pub fn verbatim(text: &str) {
    // A reader that has gone away must not stop a transaction halfway.
    let _ = STDOUT.lock().unwrap_or_else(PoisonError::into_inner).write_all(text.as_bytes());
}

pub fn flush() {
    let _ = STDOUT.lock().unwrap_or_else(PoisonError::into_inner).flush();
}

/// One line of results, from parts with a tone each.
pub fn parts(parts: &[(Tone, &str)]) {
    verbatim(&(render(parts, *COLOR_STDOUT) + "\n"));
}

pub fn line(text: impl AsRef<str>) {
    parts(&[(Tone::Plain, text.as_ref())]);
}

/// A result line such as `[ok] Applied 2 file(s).`
pub fn tagged(tone: Tone, tag: &str, text: impl AsRef<str>) {
    parts(&[(tone, tag), (Tone::Plain, " "), (Tone::Plain, text.as_ref())]);
}

pub fn json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    verbatim(&credentials::mask(&serde_json::to_string_pretty(value)?));
    verbatim("\n");
    Ok(())
}

/// One line on stderr, after whatever stdout holds so far.
pub fn aside(tone: Tone, tag: &str, text: impl AsRef<str>) {
    let line = styled_for_stderr(&[(tone, tag), (Tone::Plain, " "), (Tone::Plain, text.as_ref())]);
    draw(&(line + "\n"));
}

pub fn warning(text: impl AsRef<str>) {
    aside(Tone::Caution, "[warning]", text);
}

pub fn failure(failure: &Failure) {
    aside(Tone::Bad, "[error]", &failure.message);
    for detail in &failure.details {
        aside(Tone::Plain, " ", detail);
    }
    if let Some(hint) = &failure.hint {
        aside(Tone::Heading, "  hint:", hint);
    }
}

/// A script that asked for JSON gets JSON on a failure too.
pub fn failure_as_json(failure: &Failure) {
    let Failure { kind, message, details, hint } = failure;
    let error = serde_json::json!({ "code": kind.exit_code(), "message": message, "details": details, "hint": hint });
    let _ = json(&serde_json::json!({ "error": error }));
}
