//! Finds a diagnostic's place in its file, and the part of that line which is safe to show.

use std::ops::Range;

use crate::model::diagnostic::Diagnostic;
use crate::model::text;
use crate::security::credentials::{self, MASK};
use crate::validate::report::FileReport;

/// Bytes shown on each side of the spot, and of the spot itself.
const CONTEXT: usize = 60;

pub struct PlacedDiagnostic<'a> {
    pub diagnostic: &'a Diagnostic,
    pub line: usize,
    pub column: usize,
}

/// The diagnostics in file order. One pass places them all, however many share a line.
pub fn placed(file: &FileReport) -> Vec<PlacedDiagnostic<'_>> {
    let mut diagnostics: Vec<_> = file.diagnostics.iter().collect();
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    let (mut at, mut line, mut column) = (0, 1, 1);
    let place = |diagnostic| {
        let Diagnostic { span, .. } = diagnostic as &Diagnostic;
        let start = file.text.floor_char_boundary(span.start);
        let (lines, columns) = text::position(&file.text[at..start], start - at);
        column = if lines == 1 { column + columns - 1 } else { columns };
        (at, line) = (start, line + lines - 1);
        PlacedDiagnostic { diagnostic, line, column }
    };
    diagnostics.into_iter().map(place).collect()
}

/// A file's text with the places of its credentials. They are found in the whole text, because a
/// line alone may lack the name that gives a value away.
pub struct MaskedText<'a> {
    text: &'a str,
    is_secret: Vec<bool>,
}

pub struct Excerpt {
    pub text: String,
    pub spot: Range<usize>,
}

impl<'a> MaskedText<'a> {
    pub fn new(file: &'a FileReport) -> Self {
        let may_be_secret = |code: &str| code.ends_with("-credential") || code == "non-ref-value";
        let reported = file.diagnostics.iter().filter(|found| may_be_secret(found.code));
        let mut is_secret = vec![false; file.text.len()];
        let spans = credentials::assignment_spans(&file.text);
        for span in spans.into_iter().chain(reported.map(|found| inside_quotes(&file.text, found)))
        {
            is_secret.get_mut(span).unwrap_or_default().fill(true);
        }
        Self { text: &file.text, is_secret }
    }

    pub fn excerpt(&self, span: &Range<usize>) -> Excerpt {
        let text = self.text;
        let bom = text.len() - text::without_bom(text).len();
        let start = text.floor_char_boundary(span.start.max(bom));
        let from = text.floor_char_boundary(start.saturating_sub(CONTEXT).max(bom));
        let from = text[from..start].rfind('\n').map_or(from, |at| from + at + 1);
        let end = text.floor_char_boundary(span.end.clamp(start, start + CONTEXT));
        let to = text.floor_char_boundary(end + CONTEXT);
        let to = text[start..to].find(['\r', '\n']).map_or(to, |at| start + at);
        let end = end.min(to);

        let mut shown = String::new();
        if from > bom && !text[..from].ends_with('\n') {
            shown += "...";
        }
        let [start, end, _] = [from..start, start..end, end..to].map(|part| {
            self.push_safe(part, &mut shown);
            shown.len()
        });
        if text[to..].starts_with(|c| c != '\r' && c != '\n') {
            shown += "...";
        }
        Excerpt { text: shown, spot: start..end }
    }

    fn push_safe(&self, part: Range<usize>, shown: &mut String) {
        let mut at = part.start;
        for run in self.is_secret[part].chunk_by(bool::eq) {
            match self.text.get(at..at + run.len()).filter(|_| !run[0]) {
                Some(plain) => *shown += &text::printable(plain),
                None => *shown += MASK,
            }
            at += run.len();
        }
    }
}

fn inside_quotes(text: &str, diagnostic: &Diagnostic) -> Range<usize> {
    let Range { start, end } = diagnostic.span;
    let inside = text.get(start..end).and_then(|spot| spot.strip_prefix('"')?.strip_suffix('"'));
    if inside.is_some() { start + 1..end - 1 } else { start..end }
}
