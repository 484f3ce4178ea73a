//! Questions on the terminal. They are drawn on stderr, and each leaves one line behind.

mod editor;
pub mod line;
pub mod list;
mod list_view;
mod screen;
pub mod secret;
pub mod setting;

use std::time::Duration;

use anyhow::Result;
use console::{Key, Term};
use dialoguer::Select;

use self::list::{Checkbox, ListItem};
use self::screen::{Screen, label};
use super::output::{self, Tone};
use crate::engine::dialog::Declined;
use crate::mcp::input::Input;
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::sys::interrupt;

/// How long a `y` waits for the rest of `yes` and Enter, which must not reach the shell.
const REST_OF_ANSWER: Duration = Duration::from_millis(400);

pub use list_view::choose;

/// `None` is a bare Enter; `usual` is what the question shows that to mean.
pub fn yes_or_no(question: &str, usual: Option<bool>) -> Result<Option<bool>> {
    let meaning = |word: &str| {
        let starts = |answer: &str| !word.is_empty() && answer.starts_with(word);
        starts("yes").then_some(true).or(starts("no").then_some(false))
    };
    let keys = usual.map_or("[y/n] ", |usual| if usual { "[Y/n] " } else { "[y/N] " });
    let mut screen = Screen::open()?;
    let mut word = String::new();
    let answer = loop {
        let shown = if meaning(&word).is_some() { word.clone() } else { line::hidden(&word) };
        let mut row = label(question);
        row.extend([(Tone::Quiet, keys.to_owned()), (Tone::Plain, shown)]);
        screen.draw(&[row], None);
        if meaning(&word).is_some() && !screen.has_key_within(REST_OF_ANSWER) {
            screen.forgive_enter();
            break meaning(&word);
        }
        match screen.key()? {
            Key::Enter if word.is_empty() || meaning(&word).is_some() => break meaning(&word),
            Key::Enter => {
                screen.discard_input();
                screen.refuse("answer y or n");
                word.clear();
            }
            Key::Backspace => _ = word.pop(),
            Key::Char(c) if !c.is_control() => word.extend(c.to_lowercase()),
            _ => {}
        }
    };
    let said = answer.or(usual).map_or("left out", |answer| if answer { "yes" } else { "no" });
    screen.close(question, said);
    Ok(answer)
}

pub fn confirm(question: &str, usual: bool) -> Result<bool> {
    Ok(yes_or_no(question, Some(usual))?.unwrap_or(usual))
}

/// Any of `options`, each with its explanation. The `usual` ones start ticked.
pub fn select_many<T: ToString + Clone + PartialEq>(
    question: &str,
    options: &[(T, &str)],
    usual: &[T],
) -> Result<Vec<T>> {
    let item = |(option, about): &(T, &str)| {
        let mark = if usual.contains(option) { Checkbox::Ticked } else { Checkbox::Clear };
        (option.clone(), ListItem { mark, ..ListItem::new(option.to_string(), about) })
    };
    choose(question, options.iter().map(item))
}

/// One of `options`, each with its explanation. The cursor starts on the one at `start`.
pub fn select<T: ToString + Clone>(
    question: &str,
    options: &[(T, &str)],
    start: usize,
) -> Result<T> {
    let labels = options.iter().map(|(option, about)| {
        let label = format!("{}  {about}", option.to_string());
        text::printable(label.trim_end()).into_owned()
    });
    let term = Term::stderr();
    // With the screen open, nothing is echoed and Ctrl+C comes back here, to show the cursor again.
    let _screen = Screen::open()?;
    let select = Select::new().with_prompt(text::printable(question)).items(labels).default(start);
    let chosen = select.interact_on_opt(&term).map_err(|dialoguer::Error::IO(error)| {
        let _ = term.show_cursor();
        interrupt::check().err().unwrap_or_else(|| error.into())
    })?;
    Ok(chosen.and_then(|index| options.get(index)).ok_or(Declined)?.0.clone())
}

/// Says who asks for what. A catalog's text can be long, so it stands above the prompt.
fn introduce(entry: &QualifiedId, noun: &str, input: &Input) {
    let verb = if input.required { "needs" } else { "can take" };
    output::draw("\n");
    output::aside(Tone::Heading, &entry.to_string(), format!("{verb} the {noun} {}", input.name));
    let prompt = Some(input.prompt.clone()).filter(|prompt| *prompt != input.name);
    let example = input.example.as_ref().map(|example| format!("Example: {example}"));
    for text in [prompt, input.help.clone(), example].iter().flatten() {
        text.lines().for_each(|line| output::aside(Tone::Plain, " ", line));
    }
}
