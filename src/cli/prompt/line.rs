//! A question that is answered with a line of text.

use std::path::{Path, is_separator};

use anyhow::Result;
use console::{Key, measure_text_width};

use super::editor::LineEditor;
use super::screen::{self, Screen, ScreenRow};
use crate::cli::output::Tone;
use crate::model::text;
use crate::security::credentials;
use crate::sys::machine::Machine;

pub struct Question<'a> {
    pub label: &'a str,
    /// What an empty answer stands for.
    pub default: &'a str,
    /// A row of help below the answer.
    pub keys: &'a str,
    /// The text as it may be displayed.
    pub conceal: &'a dyn Fn(&str) -> String,
    /// A remark on the text so far, which must not repeat the text.
    pub remark: &'a dyn Fn(&str) -> Option<(Tone, String)>,
    /// The whole answers that Tab may extend the text to.
    pub complete: &'a dyn Fn(&str) -> Vec<String>,
}

impl<'a> Question<'a> {
    pub fn new(label: &'a str, default: &'a str) -> Self {
        Self {
            label,
            default,
            keys: "",
            conceal: &|text| hide_words(text, credentials::starts_like_token),
            remark: &|_| None,
            complete: &|_| Vec::new(),
        }
    }

    /// Asks until `accept` takes the answer, which it gets trimmed, and empty for the default.
    pub fn ask<T>(&self, accept: impl Fn(&str) -> Result<T, String>) -> Result<T> {
        let mut screen = Screen::open()?;
        let (mut editor, mut candidates) = (LineEditor::default(), Vec::new());
        loop {
            if screen.is_due() {
                let (rows, caret) = self.frame(&editor, &candidates, screen.columns());
                screen.draw(&rows, Some(caret));
            }
            candidates.clear();
            match screen.key()? {
                Key::Enter => {
                    let typed = std::mem::take(&mut editor).text();
                    let (typed, shown) = (typed.trim(), self.shown(typed.trim()));
                    match accept(typed) {
                        Ok(answer) => {
                            screen.close(
                                self.label,
                                if typed.is_empty() { self.default } else { &shown },
                            );
                            return Ok(answer);
                        }
                        Err(why) => screen.refuse(&why),
                    }
                    if shown != typed {
                        screen.discard_input();
                    }
                }
                Key::Tab => {
                    candidates = (self.complete)(&editor.text());
                    if let Some(shared) = shared_start(&candidates) {
                        editor = LineEditor::holding(shared);
                    }
                }
                key => editor.press(&key),
            }
        }
    }

    fn shown(&self, typed: &str) -> String {
        text::printable(&(self.conceal)(&credentials::mask(typed))).into_owned()
    }

    fn frame(
        &self,
        editor: &LineEditor,
        candidates: &[String],
        columns: usize,
    ) -> (Vec<ScreenRow>, usize) {
        let typed = editor.text();
        let mut first = screen::label(self.label);
        if screen::width(&first) * 3 > columns * 2 {
            first.truncate(1);
        }
        let indent = screen::width(&first);
        let (visible, caret) =
            window(&self.shown(&typed), editor.caret(), columns.saturating_sub(indent));
        first.push(if typed.is_empty() {
            let has_default = !self.default.is_empty();
            (Tone::Quiet, if has_default { format!("[{}]", self.default) } else { String::new() })
        } else {
            (Tone::Plain, visible)
        });
        let mut rows = vec![first];
        if candidates.len() > 1 {
            let names =
                candidates.iter().filter_map(|it| it.split_inclusive(is_separator).next_back());
            rows.push(screen::quiet(text::join(names.take(columns), "  ")));
        } else if let Some((tone, remark)) = (self.remark)(typed.trim()) {
            rows.push(vec![(tone, format!("  {remark}"))]);
        }
        if !self.keys.is_empty() {
            rows.push(screen::quiet(self.keys));
        }
        (rows, indent + caret)
    }
}

/// The text from far enough in that the caret is within `room`, and the caret's column.
fn window(text: &str, caret: usize, room: usize) -> (String, usize) {
    let at = text.char_indices().nth(caret).map_or(text.len(), |(at, _)| at);
    let starts = text[..at].char_indices().rev().map(|(start, _)| start);
    let start = starts
        .take_while(|start| measure_text_width(&text[*start..at]) < room)
        .last()
        .unwrap_or(at);
    (text[start..].to_owned(), measure_text_width(&text[start..at]))
}

fn shared_start(candidates: &[String]) -> Option<&str> {
    candidates.iter().map(String::as_str).reduce(|shared, next| {
        let same = shared.chars().zip(next.chars()).take_while(|(a, b)| a == b);
        &shared[..same.map(|(c, _)| c.len_utf8()).sum()]
    })
}

pub fn hidden(text: &str) -> String {
    "•".repeat(text.chars().count())
}

pub fn hide_words(text: &str, is_secret: impl Fn(&str) -> bool) -> String {
    let is_break = |c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c);
    let conceal = |piece: &str| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(is_break).len());
        if is_secret(word) { hidden(word) + rest } else { piece.to_owned() }
    };
    text.split_inclusive(is_break).map(conceal).collect()
}

/// What `typed` may be the start of. Folders end in a slash, so that Tab goes on inside them.
pub fn paths(machine: &Machine, typed: &str, with_files: bool) -> Vec<String> {
    let (folder, start) = typed.split_at(typed.rfind(is_separator).map_or(0, |at| at + 1));
    let listing = std::fs::read_dir(machine.absolute(Path::new(folder)));
    let candidate = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let fits = name.starts_with(start) && (!name.starts_with('.') || !start.is_empty());
        let is_folder = fits && entry.path().is_dir();
        (is_folder || (fits && with_files))
            .then(|| format!("{folder}{name}{}", if is_folder { "/" } else { "" }))
    };
    let mut found: Vec<_> = listing.into_iter().flatten().flatten().filter_map(candidate).collect();
    found.sort();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_text_scrolls_to_keep_the_caret_in_view() {
        assert_eq!(window("abcdefgh", 8, 4), ("fgh".to_owned(), 3));
        assert_eq!(window("abcdefgh", 1, 4), ("abcdefgh".to_owned(), 1));
        assert_eq!(window("日本語", 3, 5), ("本語".to_owned(), 4));
        assert_eq!(window("abc", 3, 0), (String::new(), 0));
    }

    #[test]
    fn completion_stops_where_the_candidates_part() {
        assert_eq!(shared_start(&["dé/a".to_owned(), "dè/b".to_owned()]), Some("d"));
        assert_eq!(shared_start(&[]), None);
    }

    #[test]
    fn only_the_token_in_a_line_is_hidden() {
        let conceal = Question::new("", "").conceal;
        assert_eq!(conceal("https://ghp_ab@host/é"), "https://••••••@host/é");
    }
}
