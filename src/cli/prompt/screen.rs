//! A few lines that are drawn over in place, and the keys that are pressed meanwhile.

use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use console::{Key, Term};

use crate::cli::output::{self, Tone};
use crate::model::error::Failure;
use crate::sys::interrupt::{self, Deferred};
use crate::sys::parallel::locked;
use crate::sys::platform::{self, RawInput};

const CTRL_D: char = '\x04';
const CLEAR: &str = "\r\x1b[J";
/// An Enter this soon after a bare `y` was meant for that question.
const LATE_ENTER: Duration = Duration::from_millis(1500);

static ANSWERED_WITHOUT_ENTER: Mutex<Option<Instant>> = Mutex::new(None);

pub type ScreenRow = Vec<(Tone, String)>;

/// The terminal echoes nothing for as long as this lives, not even between two keys.
pub struct Screen {
    term: Term,
    is_drawn: bool,
    input: RawInput,
    _signals: Deferred,
}

/// The start of a question's first row.
pub fn label(question: &str) -> ScreenRow {
    let colon = if question.ends_with('?') { "" } else { ":" };
    vec![(Tone::Good, "? ".to_owned()), (Tone::Heading, format!("{question}{colon} "))]
}

pub fn quiet(text: impl AsRef<str>) -> ScreenRow {
    vec![(Tone::Quiet, format!("  {}", text.as_ref()))]
}

pub fn width(row: &ScreenRow) -> usize {
    console::measure_text_width(&render(row))
}

fn render(row: &ScreenRow) -> String {
    let parts: Vec<_> = row.iter().map(|(tone, text)| (*tone, text.as_str())).collect();
    output::styled_for_stderr(&parts).replace('\t', " ")
}

impl Screen {
    pub fn open() -> Result<Self> {
        let term = Term::stderr();
        // Asking turns escape sequences on in a Windows console.
        term.features().colors_supported();
        let signals = interrupt::defer()?;
        Ok(Self { term, is_drawn: false, input: platform::RawInput::start()?, _signals: signals })
    }

    pub fn rows(&self) -> usize {
        self.term.size().0.into()
    }

    /// The last column stays empty, since terminals differ on whether it wraps.
    pub fn columns(&self) -> usize {
        usize::from(self.term.size().1).saturating_sub(1).max(2)
    }

    /// False in the middle of a paste, which is drawn only once it is whole.
    pub fn is_due(&self) -> bool {
        !(self.is_drawn && self.input.is_pending())
    }

    /// The cursor rests in the first row, at `caret` or at its end, so the next frame finds the
    /// top even after a resize.
    pub fn draw(&mut self, rows: &[ScreenRow], caret: Option<usize>) {
        let (columns, rows) = (self.columns(), &rows[..rows.len().min(self.rows())]);
        let cut = |row| console::truncate_str(&render(row), columns, "…").into_owned();
        let body = rows.iter().map(cut).collect::<Vec<_>>().join("\x1b[K\r\n");
        let up = if rows.len() > 1 { format!("\x1b[{}A", rows.len() - 1) } else { String::new() };
        let column = caret.or(rows.first().map(width)).unwrap_or_default().min(columns) + 1;
        output::draw(&format!("\x1b[?25l\r{body}\x1b[J{up}\x1b[{column}G\x1b[?25h"));
        self.is_drawn = true;
    }

    /// Ctrl+C, Ctrl+D and the end of input are all an interruption.
    pub fn key(&self) -> Result<Key> {
        interrupt::check()?;
        let key = self.term.read_key_raw();
        let answered = locked(&ANSWERED_WITHOUT_ENTER).take();
        match key {
            Ok(Key::Enter) if answered.is_some_and(|at| at.elapsed() < LATE_ENTER) => {
                Ok(Key::Unknown)
            }
            // A Ctrl+D that was typed ahead of the prompt arrives as a zero.
            Ok(Key::CtrlC | Key::Char(CTRL_D | '\0')) => {
                self.discard_input();
                Err(Failure::interrupted().into())
            }
            Ok(key) => Ok(key),
            Err(error) => match error.kind() {
                io::ErrorKind::Interrupted => interrupt::check().map(|()| Key::Unknown),
                io::ErrorKind::UnexpectedEof => Err(Failure::interrupted().into()),
                _ => Err(anyhow::Error::from(error).context("the terminal cannot be read")),
            },
        }
    }

    pub fn has_key_within(&self, time: Duration) -> bool {
        let start = Instant::now();
        while !self.input.is_pending() && start.elapsed() < time {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.input.is_pending()
    }

    /// Keeps an Enter that follows out of habit from answering the next question.
    pub fn forgive_enter(&self) {
        *locked(&ANSWERED_WITHOUT_ENTER) = Some(Instant::now());
    }

    /// Drops what is left of a paste.
    pub fn discard_input(&self) {
        self.input.discard();
    }

    pub fn refuse(&mut self, why: &str) {
        self.clear();
        output::aside(Tone::Bad, "[error]", why);
    }

    pub fn close(mut self, question: &str, answer: &str) {
        self.clear();
        let mut row = label(question);
        row.push((Tone::Plain, answer.to_owned()));
        output::draw(&(render(&row) + "\n"));
    }

    fn clear(&mut self) {
        if std::mem::take(&mut self.is_drawn) {
            output::draw(CLEAR);
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.clear();
    }
}
