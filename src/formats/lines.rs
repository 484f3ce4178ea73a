//! A file as lines that can be added and removed without touching their neighbours.
//!
//! A line owns the line end *before* it, and a paragraph the blank line before it. The first line
//! is given a blank line too, which `render` drops. So adding and removing are exact opposites
//! anywhere in the file, with or without a final line end.

use std::borrow::Cow;
use std::ops::{Index, IndexMut, Range};

use super::scaffold::Was;
use super::sequence::Sequence;
use crate::model::text;

/// The line end that additions to `text` use: that of its first line.
pub(super) fn line_end(text: &str) -> &'static str {
    if text.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// The BOM, if any, and the rest.
pub(super) fn split_bom(text: &str) -> (&str, &str) {
    text.split_at(text.len() - text::without_bom(text).len())
}

/// The span of each line after the BOM, without its line end. A final line end opens an empty line.
pub(super) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (bom, body) = split_bom(text);
    body.split('\n').scan(bom.len(), move |next, line| {
        let (start, end) = (*next, *next + line.len());
        *next = end + 1;
        Some(start..end - usize::from(line.ends_with('\r') && end < text.len()))
    })
}

/// What to remember of a file that has no content yet.
pub(super) fn vacancy(text: Option<&str>) -> Option<Was> {
    match text.map(text::without_bom) {
        None => Some(Was::Absent),
        Some(body) => body.trim().is_empty().then(|| Was::Blank(body.to_owned())),
    }
}

pub(super) struct TextLine<'a> {
    /// Where the line started in the source.
    pub start: usize,
    end_before: &'a str,
    /// May span several lines of the file.
    pub text: Cow<'a, str>,
    pub removed: bool,
}

impl TextLine<'_> {
    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }
}

pub(super) struct TextLines<'a> {
    bom: &'a str,
    pub line_end: &'static str,
    lines: Sequence<TextLine<'a>>,
    /// Ids below this are lines of the source, in order.
    count: usize,
}

impl<'a> TextLines<'a> {
    /// Each of the sorted `units` is kept within one line. A blank file starts afresh.
    pub fn new(source: &'a str, units: &[Range<usize>]) -> Self {
        let (bom, body) = split_bom(source);
        let mut this = Self { bom, line_end: line_end(source), lines: Sequence::new(), count: 1 };
        this.insert("", None);
        if body.trim().is_empty() {
            return this;
        }
        let mut units = units.iter().peekable();
        let (mut open, mut previous_end) = (None, None);
        for span in spans(source) {
            let start = *open.get_or_insert(span.start);
            while units.next_if(|unit| unit.end <= span.end).is_some() {}
            if units.peek().is_some_and(|unit| unit.start < span.end) {
                continue;
            }
            let end_before = previous_end.map_or(this.line_end, |end| &source[end..start]);
            let text = source[start..span.end].into();
            this.lines.insert(TextLine { start, end_before, text, removed: false }, None);
            (open, previous_end) = (None, Some(span.end));
        }
        this.count = this.lines.items.len();
        this
    }

    /// The lines of the source, indexed by id.
    pub fn original(&self) -> &[TextLine<'a>] {
        &self.lines.items[..self.count]
    }

    /// The id of the line that holds `offset`.
    pub fn id_at(&self, offset: usize) -> usize {
        self.original().partition_point(|line| line.start <= offset) - 1
    }

    /// The id of the first of the blank lines right before `id`, else `id`.
    pub fn before_blanks(&self, id: usize) -> usize {
        self.original()[..id].iter().rposition(|line| !line.is_blank()).map_or(0, |id| id + 1)
    }

    /// Adds a line before `before`, or last. Returns its id.
    pub fn insert(&mut self, text: impl Into<Cow<'a, str>>, before: Option<usize>) -> usize {
        let line =
            TextLine { start: 0, end_before: self.line_end, text: text.into(), removed: false };
        self.lines.insert(line, before)
    }

    /// Adds a blank line and `text`. Returns the id that a further paragraph can go before.
    pub fn insert_paragraph(&mut self, text: String, before: Option<usize>) -> usize {
        let id = self.insert("", before);
        self.insert(text, before);
        id
    }

    /// `id` as a place to insert at: one past the last line of the source means last.
    pub fn place(&self, id: usize) -> Option<usize> {
        (id < self.count).then_some(id)
    }

    pub fn remove_blank_before(&mut self, id: usize) {
        if let Some(previous) = id.checked_sub(1).filter(|&id| self[id].is_blank()) {
            self[previous].removed = true;
        }
    }

    pub fn render(&self) -> String {
        let mut lines = self.lines.in_order().into_iter().filter(|line| !line.removed).peekable();
        lines.next_if(|line| line.text.is_empty());
        let mut text = self.bom.to_owned();
        text.extend(lines.next().map(|line| &*line.text));
        for line in lines {
            // A stray CR must not turn into part of the line end that follows it.
            text.extend([if text.ends_with('\r') { "\r\n" } else { line.end_before }, &line.text]);
        }
        text
    }
}

impl<'a> Index<usize> for TextLines<'a> {
    type Output = TextLine<'a>;

    fn index(&self, id: usize) -> &TextLine<'a> {
        &self.lines.items[id]
    }
}

impl IndexMut<usize> for TextLines<'_> {
    fn index_mut(&mut self, id: usize) -> &mut Self::Output {
        &mut self.lines.items[id]
    }
}
