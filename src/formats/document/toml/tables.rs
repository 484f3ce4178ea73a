//! Applies a tree of changes to TOML's tables. An object is added as sections, and anything else
//! as a pair under the nearest header, so no parent ever needs a header of its own.

use anyhow::{Context, ensure};
use foldhash::HashMap;
use serde_json::{Map, Value};
use toml_edit::{Document, Item, Table};

use super::layout::TomlLayout;
use super::values;
use crate::formats::document::changes::{Changes, StepRef};
use crate::formats::document::editor::DocumentEditor;
use crate::formats::document::style::{Style, Syntax};
use crate::formats::scaffold::{Scaffold, Was};

pub(super) fn edit<'a>(
    source: &'a str,
    document: &Document<&str>,
    changes: &Changes<'a>,
    inline_tables: bool,
) -> anyhow::Result<(String, Scaffold)> {
    let layout = TomlLayout::new(source, document.as_table());
    let places = Places { pairs: layout.after_pairs(0), depth: 0, sections: layout.end() };
    let style = Style::new(Syntax::Toml, layout.lines.line_end);
    let editor = DocumentEditor::new(source, None);
    let mut tables = TomlTables { layout, editor, style, inline_tables, sections: Vec::new() };
    ensure!(!changes.needs_list(), "the document is a table, not a list");
    tables.edit_children(Some(document.as_table()), changes, places)?;

    // Sections go in last, so that none comes between a header and a new pair of its own.
    let mut lines = tables.layout.lines;
    let mut ids = Vec::new();
    for (text, anchor) in tables.sections {
        let place = match anchor {
            Insertion::Place(place) => place,
            Insertion::Section(index) => Some(ids[index]),
        };
        ids.push(lines.insert_paragraph(text, place));
    }
    Ok((lines.render(), tables.editor.scaffold))
}

/// Where additions to one table go.
#[derive(Clone, Copy)]
struct Places {
    pairs: Option<usize>,
    /// How many steps of a path the header above `pairs` spells.
    depth: usize,
    sections: Option<usize>,
}

#[derive(Clone, Copy)]
enum Insertion {
    Place(Option<usize>),
    /// Before an earlier addition.
    Section(usize),
}

struct TomlTables<'a> {
    layout: TomlLayout<'a>,
    editor: DocumentEditor<'a>,
    style: Style<'a>,
    inline_tables: bool,
    sections: Vec<(String, Insertion)>,
}

/// What became of an item.
#[derive(PartialEq)]
enum Fate {
    Stays,
    Gone,
}

impl<'a> TomlTables<'a> {
    /// Returns how many entries the table is left with.
    fn edit_children(
        &mut self,
        table: Option<&Table>,
        changes: &Changes<'a>,
        places: Places,
    ) -> anyhow::Result<usize> {
        let mut count = table.map_or(0, Table::len);
        let mut missing = Vec::new();
        for (&name, child) in &changes.children {
            let key = name.key().context("a table has no indices")?;
            self.editor.path.push(name);
            let item = table.and_then(|table| table.get(key));
            let fate = item.map(|item| self.edit_item(item, child, places)).transpose()?;
            self.editor.path.pop();
            count -= usize::from(fate == Some(Fate::Gone));
            if fate != Some(Fate::Stays) && child.writes() {
                missing.push((name, key, child));
            }
        }
        let mut added = HashMap::default();
        for &(name, key, child) in &missing {
            self.editor.path.push(name);
            if let Some(Value::Object(fields)) = child.set.filter(|_| !self.inline_tables) {
                let anchor = child.before.and_then(|before| {
                    let line = || self.layout.before_sections(table?.get(before)?);
                    added.get(before).copied().or_else(|| Some(Insertion::Place(Some(line()?))))
                });
                added.insert(key, Insertion::Section(self.sections.len()));
                let text = self.render_sections(fields)?;
                self.sections.push((text, anchor.unwrap_or(Insertion::Place(places.sections))));
            } else {
                let next = child.before.filter(|_| self.inline_tables);
                let next = next.and_then(|before| self.layout.before_pair(table?.get(before)?));
                self.add_other(child, Places { pairs: next.or(places.pairs), ..places })?;
            }
            self.editor.path.pop();
        }
        Ok(count + missing.len())
    }

    fn add_other(&mut self, changes: &Changes<'a>, places: Places) -> anyhow::Result<()> {
        if changes.set.is_none() && changes.inserts.is_empty() {
            ensure!(!changes.needs_list(), "{} is missing", self.editor.place());
            self.edit_children(None, changes, places)?;
        } else if changes.set.is_none() && changes.inserts.iter().all(|it| it.0.is_object()) {
            self.add_members(None, changes, places)?;
        } else if let Some(value) = self.editor.create(changes, &self.style)? {
            let key = values::dotted_key(self.keys().skip(places.depth));
            self.layout.lines.insert([&key, self.style.colon, &value].concat(), places.pairs);
        }
        Ok(())
    }

    /// An item that cannot be replaced where it is goes, and is then added anew.
    fn edit_item(
        &mut self,
        item: &Item,
        changes: &Changes<'a>,
        places: Places,
    ) -> anyhow::Result<Fate> {
        let stays = match (item, changes.set) {
            _ if changes.remove => false,
            (_, Some(value)) if values::of_item(item) == *value => true,
            (Item::Value(old), Some(value)) => {
                self.layout.replace_value(old, &self.editor.render(value, &self.style)?);
                true
            }
            (_, Some(Value::Object(fields))) => {
                self.layout.replace_sections(item, &self.render_sections(fields)?)
            }
            (_, Some(_)) => false,
            (Item::Value(value), None) => {
                let node = values::node(self.editor.source, value, &mut self.editor.dotted);
                let text = self.editor.rewrite(Some(&node), changes, changes.was, &self.style)?;
                text.map(|text| self.layout.replace_value(value, &text)).is_some()
            }
            (Item::Table(table), None) if !changes.needs_list() => {
                return self.edit_table(table, changes, places);
            }
            (Item::ArrayOfTables(_), None) if changes.edited && !changes.needs_object() => {
                return self.edit_list(item, changes, places);
            }
            _ if changes.edited => {
                let found = if item.is_table() { "a table" } else { "a list of tables" };
                let needed = if changes.needs_list() { "a list in brackets" } else { "a table" };
                return Err(self.editor.wrong_type(
                    item.span().map_or(0, |s| s.start),
                    found,
                    needed,
                ));
            }
            _ => true,
        };
        if stays {
            return Ok(Fate::Stays);
        }
        self.layout.remove(item);
        Ok(Fate::Gone)
    }

    fn edit_table(
        &mut self,
        table: &Table,
        changes: &Changes<'a>,
        mut places: Places,
    ) -> anyhow::Result<Fate> {
        let header = self.layout.header(table);
        if let Some(header) = header {
            (places.pairs, places.depth) = (self.layout.after_pairs(header), self.keys().count());
        }
        places.sections = self.layout.after_sections(table).unwrap_or(places.sections);
        let is_empty = self.edit_children(Some(table), changes, places)? == 0;
        let Some(header) = header else {
            return Ok(if is_empty { Fate::Gone } else { Fate::Stays });
        };
        if changes.was == Some(&Was::Absent) {
            if is_empty && !self.layout.has_comments(header) {
                self.layout.remove_section(header);
                return Ok(Fate::Gone);
            }
            self.editor.remember(Was::Absent);
        }
        Ok(Fate::Stays)
    }

    fn edit_list(
        &mut self,
        list: &Item,
        changes: &Changes<'a>,
        mut places: Places,
    ) -> anyhow::Result<Fate> {
        let members = Vec::from_iter(list.as_array_of_tables().into_iter().flatten());
        let mut count = members.len() + changes.inserts.len();
        for (&name, child) in &changes.children {
            let StepRef::Index(index) = name else { continue };
            self.editor.path.push(name);
            let fate = list.get(index).map(|it| self.edit_item(it, child, places)).transpose()?;
            let is_lost = fate != Some(Fate::Stays) && child.writes();
            ensure!(!is_lost, "{} is missing, or is not a table", self.editor.place());
            count -= usize::from(fate == Some(Fate::Gone));
            self.editor.path.pop();
        }
        let end = members.last().and_then(|last| self.layout.after_sections(last));
        places.sections = end.unwrap_or(places.sections);
        self.add_members(Some(list), changes, places)?;
        Ok(if count == 0 { Fate::Gone } else { Fate::Stays })
    }

    /// Adds a `[[section]]` for each new member of a list of tables.
    fn add_members(
        &mut self,
        list: Option<&Item>,
        changes: &Changes<'a>,
        places: Places,
    ) -> anyhow::Result<()> {
        self.editor.path.push(StepRef::Index(0));
        for (value, before) in &changes.inserts {
            let fields = value.as_object().context("a list of tables takes only tables")?;
            let next = before.and_then(|index| self.layout.before_sections(list?.get(index)?));
            let text = self.render_sections(fields)?;
            self.sections.push((text, Insertion::Place(next.or(places.sections))));
        }
        self.editor.path.pop();
        Ok(())
    }

    fn keys(&self) -> impl Iterator<Item = &'a str> {
        self.editor.path.iter().filter_map(|name| name.key())
    }

    fn render_sections(&self, fields: &Map<String, Value>) -> anyhow::Result<String> {
        let text = values::sections(&mut self.keys().collect(), fields, self.style.line_end)?;
        let is_member = matches!(self.editor.path.last(), Some(StepRef::Index(_)));
        let (header, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        Ok(if is_member { format!("[{header}]{rest}") } else { text })
    }
}
