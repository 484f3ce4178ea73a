//! The only way to the terminal. Every line is escaped and has its credentials masked here.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::{LazyLock, Mutex, OnceLock};

use owo_colors::Style;

use crate::model::error::Failure;
use crate::model::text;
use crate::security::credentials;
use crate::sys::parallel::locked;

static STDOUT: LazyLock<Mutex<BufWriter<Stdout>>> =
    LazyLock::new(|| Mutex::new(BufWriter::with_capacity(64 * 1024, io::stdout())));
/// The first write to stdout that failed. Nothing is written after it.
static STDOUT_ERROR: OnceLock<io::Error> = OnceLock::new();
static HAS_WARNED: OnceLock<()> = OnceLock::new();
static COLUMNS: LazyLock<Option<usize>> =
    LazyLock::new(|| console::Term::stdout().size_checked().map(|(_, columns)| columns.into()));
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

/// `text` with its credentials masked and its control characters escaped.
pub fn safe(text: &str) -> String {
    text::printable(&credentials::mask(text)).into_owned()
}

fn render(parts: &[(Tone, &str)], color: bool) -> String {
    let style = |tone: &Tone| if color { tone.style() } else { Style::new() };
    parts.iter().map(|(tone, part)| style(tone).style(safe(part)).to_string()).collect()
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
    on_stdout(|stdout| stdout.write_all(text.as_bytes()));
}

pub fn flush() {
    on_stdout(Write::flush);
}

/// An error must not stop a transaction halfway, so it waits for [`delivered`].
fn on_stdout(write: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) {
    if STDOUT_ERROR.get().is_none()
        && let Err(error) = write(&mut locked(&STDOUT))
    {
        STDOUT_ERROR.get_or_init(|| error);
    }
}

/// Fails if output was lost. A reader that closed its pipe wanted no more, so that is no loss.
pub fn delivered() -> Result<(), Failure> {
    flush();
    match STDOUT_ERROR.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        Some(error) => Err(Failure::environment(format!("cannot write to stdout: {error}"))),
        None => Ok(()),
    }
}

/// One line of results, from parts with a tone each.
pub fn parts(parts: &[(Tone, &str)]) {
    verbatim(&(render(parts, *COLOR_STDOUT) + "\n"));
}

pub fn line(text: impl AsRef<str>) {
    parts(&[(Tone::Plain, text.as_ref())]);
}

pub fn heading(text: impl AsRef<str>) {
    parts(&[(Tone::Heading, text.as_ref())]);
}

pub fn quiet(text: impl AsRef<str>) {
    parts(&[(Tone::Quiet, text.as_ref())]);
}

pub fn ok(text: impl AsRef<str>) {
    tagged(Tone::Good, "[ok]", text);
}

pub fn aborted() {
    tagged(Tone::Caution, "[aborted]", "Nothing was changed.");
}

/// A result line such as `[ok] Applied 2 file(s).`
pub fn tagged(tone: Tone, tag: &str, text: impl AsRef<str>) {
    parts(&[(tone, tag), (Tone::Plain, " "), (Tone::Plain, text.as_ref())]);
}

/// A sentence after `lead`, which is an indent or a tag. On a terminal it is folded between words.
/// Commands and paths do not go through here, since folding would break them for copying.
pub fn prose(tone: Tone, lead: &str, text: impl AsRef<str>) {
    // A fold must not split a credential that masking would know whole.
    let text = safe(text.as_ref());
    let room = COLUMNS.map_or(usize::MAX, |columns| columns.saturating_sub(lead.len()).max(20));
    let options = textwrap::Options::new(room)
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let indent = " ".repeat(lead.len());
    for (index, row) in textwrap::wrap(&text, options).iter().enumerate() {
        parts(&[(tone, if index == 0 { lead } else { &indent }), (Tone::Plain, row)]);
    }
}

/// `tail` on the same line as `head`, or beneath it where a terminal is too narrow for both.
pub fn beside(head: &[(Tone, &str)], tail: &[(Tone, &str)], indent: &str) {
    let width = |parts: &[(Tone, &str)]| {
        parts.iter().map(|(_, text)| console::measure_text_width(text)).sum::<usize>()
    };
    if COLUMNS.is_some_and(|columns| width(head) + 2 + width(tail) > columns) {
        parts(head);
        parts(&[&[(Tone::Plain, indent)], tail].concat());
    } else {
        parts(&[head, &[(Tone::Plain, "  ")], tail].concat());
    }
}

pub fn columns() -> Option<usize> {
    *COLUMNS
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

pub fn has_warned() -> bool {
    HAS_WARNED.get().is_some()
}

pub fn warning(text: impl AsRef<str>) {
    HAS_WARNED.get_or_init(|| ());
    aside(Tone::Caution, "[warning]", text);
}

pub fn error(error: &anyhow::Error) {
    failure(&Failure::describe(error));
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
