//! Applies a tree of changes to YAML's indented maps and lists.
//!
//! An entry owns the line end before it, so adding and removing one are exact opposites.

use anyhow::{Result, bail};
use foldhash::HashMap;
use serde_json::Value;

use super::is_empty;
use super::outline::{YamlBody, YamlEntry};
use crate::formats::document::changes::{Changes, StepRef};
use crate::formats::document::editor::{DocumentEditor, is_same};
use crate::formats::document::gap;
use crate::formats::document::style::{Style, Syntax};
use crate::formats::frontmatter::{after_mark, string};
use crate::formats::json::Node;
use crate::formats::lines;
use crate::formats::scaffold::Was;
use crate::formats::sequence::Sequence;

const UNIT: usize = 2;

pub(super) struct Blocks<'a> {
    pub editor: DocumentEditor<'a>,
    source: &'a str,
    line_end: &'static str,
}

#[derive(Default)]
struct YamlMember<'a> {
    /// Comments and blank lines.
    above: &'a str,
    /// A line end and the indentation.
    lead: String,
    /// `None` once removed.
    text: Option<String>,
    /// The comments that outlast it.
    below: &'a str,
}

/// The new text of a run of entries, which starts with a line end.
pub(super) struct YamlBlock {
    pub text: String,
    pub is_empty: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(source: &'a str) -> Self {
        Self {
            editor: DocumentEditor::new(source, None),
            source,
            line_end: lines::line_end(source),
        }
    }

    fn line_start(&self, offset: usize) -> usize {
        self.source[..offset].rfind(['\r', '\n']).map_or(0, |at| at + 1)
    }

    fn line_stop(&self, offset: usize) -> usize {
        self.source[offset..].find(['\r', '\n']).map_or(self.source.len(), |at| offset + at)
    }

    fn column(&self, entry: &YamlEntry) -> usize {
        entry.start - self.line_start(entry.start)
    }

    /// Where `entry` ends, with the comments right below it that are indented further.
    fn stop(&self, entry: &YamlEntry) -> usize {
        let mut stop = self.line_stop(entry.end);
        loop {
            let next = without_line_end(&self.source[stop..]);
            let comment = next.trim_start_matches(' ');
            if !comment.starts_with('#') || next.len() - comment.len() <= self.column(entry) {
                return stop;
            }
            stop = self.line_stop(self.source.len() - comment.len());
        }
    }

    /// What stands before and after `entries`, less the line end and indentation of the first.
    pub fn around(&self, from: usize, entries: &[YamlEntry], to: usize) -> (&'a str, &'a str) {
        let (start, stop) = match (entries.first(), entries.last()) {
            (Some(first), Some(last)) => (first.start, self.stop(last)),
            _ => (to, to),
        };
        (
            gap::without_lead(&self.source[from..start]),
            self.source.get(stop..to).unwrap_or_default(),
        )
    }

    /// Edits `entries`, which spell `old`. If there are none, new ones stand at `column`.
    pub fn edit(
        &mut self,
        entries: &[YamlEntry],
        column: usize,
        old: &Value,
        changes: &Changes<'a>,
    ) -> Result<YamlBlock> {
        let column = entries.first().map_or(column, |first| self.column(first));
        let lead = [self.line_end, &" ".repeat(column)].concat();
        let (mut members, mut ids) = (Sequence::new(), HashMap::default());
        let mut from = 0;
        for (id, entry) in entries.iter().enumerate() {
            let (between, stop) = (&self.source[from..entry.start], self.stop(entry));
            let above = gap::without_lead(between);
            let own = Some(&between[above.len()..]).filter(|own| gap::starts_line(own));
            let member = YamlMember {
                above: if id == 0 { "" } else { above },
                lead: own.unwrap_or(&lead).to_owned(),
                text: Some(self.source[entry.start..stop].to_owned()),
                below: &self.source[self.line_stop(entry.end)..stop],
            };
            members.insert(member, None);
            ids.insert(entry.key.as_deref().map_or(StepRef::Index(id), StepRef::Key), id);
            from = stop;
        }
        let new =
            |text| YamlMember { lead: lead.clone(), text: Some(text), ..YamlMember::default() };
        for (&name, child) in &changes.children {
            self.editor.path.push(name);
            let goes = child.remove && (name.key().is_some() || child.set.is_none());
            let own = ids.get(&name).copied();
            if let Some(id) = own {
                let old = match name {
                    StepRef::Key(key) => &old[key],
                    StepRef::Index(index) => &old[index],
                };
                members.items[id].text =
                    if goes { None } else { self.edit_entry(&entries[id], old, child)? };
            }
            if (own.is_none() || goes) && child.writes() {
                let StepRef::Key(key) = name else { bail!("{} is missing", self.editor.place()) };
                let text = format!("{}:{}", string(key), self.create(column, child)?);
                let before = child.before.and_then(|key| ids.get(&StepRef::Key(key)).copied());
                ids.insert(name, members.insert(new(text), before));
            }
            self.editor.path.pop();
        }
        for (value, before) in &changes.inserts {
            let text = format!("-{}", self.spell(value, true, column));
            members.insert(new(text), before.filter(|&index| index < entries.len()));
        }
        let mut block = YamlBlock { text: String::new(), is_empty: true };
        for YamlMember { above, lead, text, below } in members.in_order() {
            match text {
                Some(text) => block.text.extend([above, lead.as_str(), text]),
                None => block.text.extend([*above, below]),
            }
            block.is_empty &= text.is_none();
        }
        Ok(block)
    }

    /// What follows the colon of a new key at `column`.
    fn create(&mut self, column: usize, changes: &Changes<'a>) -> Result<String> {
        if let Some(value) = changes.set {
            return Ok(self.spell(value, false, column));
        }
        self.editor.remember(Was::Absent);
        Ok(self.edit(&[], column + UNIT, &Value::Null, changes)?.text)
    }

    fn spell(&self, value: &Value, is_item: bool, column: usize) -> String {
        let text = after_mark(value, is_item, &" ".repeat(column + UNIT));
        text.trim_end_matches('\n').replace('\n', self.line_end)
    }

    /// The new text of `entry`. `None` means that it is to go.
    fn edit_entry(
        &mut self,
        entry: &YamlEntry,
        old: &Value,
        changes: &Changes<'a>,
    ) -> Result<Option<String>> {
        let (source, stop) = (self.source, self.stop(entry));
        let unchanged = || Ok(Some(source[entry.start..stop].to_owned()));
        if let Some(value) = changes.set {
            return if is_same(old, value) {
                unchanged()
            } else {
                Ok(Some(self.replace(entry, value)))
            };
        }
        let (head, written) = (&source[entry.start..entry.head], &source[entry.head..entry.end]);
        let fits = (old.is_object() || !changes.needs_object())
            && (old.is_array() || !changes.needs_list());
        let is_vacant = old.is_null() || fits && is_empty(old);
        match &entry.body {
            YamlBody::Empty | YamlBody::Inline(_)
                if is_vacant && changes.adds && !written.contains('#') =>
            {
                self.editor.remember(changes.was.cloned().unwrap_or(Was::Bare(written.into())));
                let block = self.edit(&[], self.column(entry) + UNIT, old, changes)?;
                Ok(Some([head, &source[entry.end..stop], &block.text].concat()))
            }
            YamlBody::Block(entries) if fits => self.edit_nested(entry, entries, old, changes),
            YamlBody::Inline(node) if fits => {
                let text = self.edit_brackets(node, self.column(entry), changes, changes.was)?;
                let (before, after) =
                    (&source[entry.start..node.span.start], &source[entry.end..stop]);
                Ok(text.map(|text| [before, &text, after].concat()))
            }
            _ if !changes.edited || is_vacant && !changes.adds => unchanged(),
            body => {
                let found = match body {
                    YamlBody::Alias => "an alias",
                    YamlBody::Irregular => "in brackets with an anchor, a tag or a missing value",
                    _ => Node::of(old).type_name(),
                };
                let needed = if changes.needs_list() { "a list" } else { "an object" };
                let plain = if fits { " that is written out" } else { "" };
                Err(self.editor.wrong_type(entry.start, found, &[needed, plain].concat()))
            }
        }
    }

    pub fn edit_brackets(
        &mut self,
        node: &Node,
        column: usize,
        changes: &Changes<'a>,
        was: Option<&Was>,
    ) -> Result<Option<String>> {
        // Every line inside brackets must be indented further than their key.
        let style =
            Style { indent: " ".repeat(column + UNIT), ..Style::new(Syntax::Yaml, self.line_end) };
        self.editor.rewrite(Some(node), changes, was, &style)
    }

    fn edit_nested(
        &mut self,
        entry: &YamlEntry,
        entries: &[YamlEntry],
        old: &Value,
        changes: &Changes<'a>,
    ) -> Result<Option<String>> {
        let (source, head) = (self.source, &self.source[entry.start..entry.head]);
        let (before, after) = self.around(entry.head, entries, self.stop(entry));
        let block = self.edit(entries, 0, old, changes)?;
        // The first entry may share the line of a dash.
        let space = entries.first().map_or("", |first| &source[entry.head..first.start]);
        let rest = match gap::has_break(space) || block.is_empty {
            true => [before, &block.text, after].concat(),
            false => [space, block.text.trim_start(), after].concat(),
        };
        let value = match changes.was {
            Some(Was::Absent) if block.is_empty && !rest.contains('#') => return Ok(None),
            Some(Was::Bare(written)) if block.is_empty => written,
            was => {
                was.into_iter().for_each(|was| self.editor.remember(was.clone()));
                match (block.is_empty, old.is_array()) {
                    (false, _) => "",
                    (true, true) => " []",
                    (true, false) => " {}",
                }
            }
        };
        Ok(Some([head, value, &rest].concat()))
    }

    /// `entry` with another value, and the comments that stood beside and below the old one.
    fn replace(&self, entry: &YamlEntry, value: &Value) -> String {
        let new = self.spell(value, entry.key.is_none(), self.column(entry));
        let (first, lines) = new.split_at(new.find(['\r', '\n']).unwrap_or(new.len()));
        let (line_stop, stop) = (self.line_stop(entry.end), self.stop(entry));
        let mut text = self.source[entry.start..entry.head].to_owned();
        let beside = match &entry.body {
            YamlBody::Block(entries) => {
                let above = self.around(entry.head, entries, stop).0;
                above.get(..self.line_stop(entry.head) - entry.head).unwrap_or_default()
            }
            _ => &self.source[entry.end..line_stop],
        };
        let written = &self.source[entry.head..entry.end];
        let space = written.len() - written.trim_start_matches(' ').len();
        if lines.is_empty() && !gap::has_break(written) && space > 1 {
            text += &written[1..space];
        }
        text + first + beside + lines + &self.source[line_stop..stop]
    }
}

pub(super) fn without_line_end(text: &str) -> &str {
    let text = text.strip_prefix('\r').unwrap_or(text);
    text.strip_prefix('\n').unwrap_or(text)
}
