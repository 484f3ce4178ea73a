//! The lines of a TOML file: where tables and pairs lie, and where new ones go.
//!
//! A section is a `[header]` and the pairs under it. A place is the id of the line to insert
//! before, or `None` for the end.

use std::ops::Range;

use toml_edit::{Item, Table, Value};

use crate::formats::document::gap;
use crate::formats::lines::TextLines;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineRole {
    Blank,
    Comment,
    Header,
    Pair,
}

pub(super) struct TomlLayout<'a> {
    source: &'a str,
    pub lines: TextLines<'a>,
    roles: Vec<LineRole>,
}

/// Where the headers and values of one item lie.
#[derive(Default)]
struct Parts {
    headers: Vec<usize>,
    /// The spans of the values, apart from those under one of `headers`.
    loose_values: Vec<Range<usize>>,
    values: Vec<Range<usize>>,
}

impl Parts {
    fn of(table: &Table) -> Self {
        let mut parts = Self::default();
        parts.add_table(table, false);
        parts
    }

    fn of_item(item: &Item) -> Self {
        let mut parts = Self::default();
        parts.add(item, false);
        parts
    }

    fn add(&mut self, item: &Item, has_header: bool) {
        match item {
            Item::None => {}
            Item::Value(value) if has_header => self.values.extend(value.span()),
            Item::Value(value) => self.loose_values.extend(value.span()),
            Item::Table(table) => self.add_table(table, has_header),
            Item::ArrayOfTables(tables) => tables.iter().for_each(|t| self.add_table(t, true)),
        }
    }

    fn add_table(&mut self, table: &Table, has_header: bool) {
        let header = header_offset(table);
        self.headers.extend(header);
        table.iter().for_each(|(_, item)| self.add(item, has_header || header.is_some()));
    }
}

/// `None` for the root, and for a table that only dotted keys or deeper headers imply.
fn header_offset(table: &Table) -> Option<usize> {
    let has_header = !table.is_implicit() && !table.is_dotted() && table.position() > Some(0);
    table.span().filter(|_| has_header).map(|span| span.start)
}

impl<'a> TomlLayout<'a> {
    pub fn new(source: &'a str, root: &Table) -> Self {
        let Parts { mut values, loose_values, .. } = Parts::of(root);
        values.extend(loose_values);
        values.sort_by_key(|span| span.start);
        let lines = TextLines::new(source, &values);
        let roles = lines.original().iter().map(|line| match line.text.trim().chars().next() {
            None => LineRole::Blank,
            Some('#') => LineRole::Comment,
            Some('[') => LineRole::Header,
            Some(_) => LineRole::Pair,
        });
        Self { source, roles: roles.collect(), lines }
    }

    pub fn header(&self, table: &Table) -> Option<usize> {
        header_offset(table).map(|offset| self.lines.id_at(offset))
    }

    /// The lines under `header`, up to the next one. Line 0 heads the root.
    fn under(&self, header: usize) -> Range<usize> {
        let rest = self.roles[header + 1..].iter().take_while(|role| **role != LineRole::Header);
        header + 1..header + 1 + rest.count()
    }

    fn last_pair(&self, header: usize) -> Option<usize> {
        self.under(header).rfind(|&id| self.roles[id] == LineRole::Pair)
    }

    /// Where what belongs to the header at `id` starts: the comments on top of it, and the blank
    /// lines on top of those. Comments at the end of the file belong to the last section.
    fn lead_start(&self, id: usize) -> usize {
        let is_header = id < self.roles.len();
        let above = self.roles[..id].iter().rev();
        let comments = above.take_while(|role| is_header && **role == LineRole::Comment).count();
        self.lines.before_blanks(id - comments)
    }

    pub fn end(&self) -> Option<usize> {
        self.lines.place(self.lead_start(self.roles.len()))
    }

    /// The place for a new pair under `header`.
    pub fn after_pairs(&self, header: usize) -> Option<usize> {
        self.lines.place(match self.last_pair(header) {
            Some(last) => last + 1,
            None if header == 0 => self.lead_start(self.under(0).end),
            None => header + 1,
        })
    }

    /// The line that the pair of `item` starts at, with the comments on top of it.
    pub fn before_pair(&self, item: &Item) -> Option<usize> {
        let id = self.lines.id_at(item.as_value()?.span()?.start);
        Some(
            id - self.roles[..id]
                .iter()
                .rev()
                .take_while(|role| **role == LineRole::Comment)
                .count(),
        )
    }

    /// The place after the last section of `table`, if it has any.
    pub fn after_sections(&self, table: &Table) -> Option<Option<usize>> {
        let last = self.lines.id_at(Parts::of(table).headers.into_iter().max()?);
        Some(self.lines.place(self.lead_start(self.under(last).end)))
    }

    /// The line that the first section of `item` starts at, if it has any.
    pub fn before_sections(&self, item: &Item) -> Option<usize> {
        Some(self.lead_start(self.lines.id_at(Parts::of_item(item).headers.into_iter().min()?)))
    }

    pub fn has_comments(&self, header: usize) -> bool {
        let mut inside = header + 1..self.lead_start(self.under(header).end);
        self.lines[header].text.contains('#')
            || inside.any(|id| self.roles[id] == LineRole::Comment)
    }

    /// What precedes and follows `span` on its line, and the id of that line.
    fn around(&self, span: &Range<usize>) -> (usize, &'a str, &'a str) {
        let id = self.lines.id_at(span.start);
        let line = &self.lines[id];
        let end = line.start + line.text.len();
        (id, &self.source[line.start..span.start], &self.source[span.end..end])
    }

    pub fn replace_value(&mut self, value: &Value, text: &str) {
        if let Some((id, before, after)) = value.span().map(|span| self.around(&span)) {
            self.lines[id].text = [before, text, after].concat().into();
        }
    }

    /// Puts `text` where the first section of `item` is, and removes the others.
    /// Does nothing and returns false unless `item` is all sections.
    pub fn replace_sections(&mut self, item: &Item, text: &str) -> bool {
        let parts = Parts::of_item(item);
        let first = parts.headers.iter().min().filter(|_| parts.loose_values.is_empty());
        let Some(first) = first.map(|&offset| self.lines.id_at(offset)) else { return false };
        let was_removed = self.lines[first - 1].removed;
        self.remove(item);
        self.lines[first - 1].removed = was_removed;
        self.lines[first].removed = false;
        self.lines[first].text = text.to_owned().into();
        true
    }

    pub fn remove(&mut self, item: &Item) {
        let parts = Parts::of_item(item);
        parts.headers.iter().for_each(|&offset| self.remove_section(self.lines.id_at(offset)));
        parts.loose_values.iter().for_each(|span| self.remove_pair(span));
    }

    pub fn remove_section(&mut self, header: usize) {
        self.lines.remove_blank_before(header);
        for id in header..=self.last_pair(header).unwrap_or(header) {
            self.lines[id].removed = true;
        }
    }

    fn remove_pair(&mut self, value: &Range<usize>) {
        let (id, _, after) = self.around(value);
        if gap::has_comment(after) {
            self.lines[id].text = after.trim_start().into();
            return;
        }
        self.lines[id].removed = true;
        // A pair that is added at the very top brings the blank line under it.
        self.lines[0].removed |= id == 1;
    }
}
