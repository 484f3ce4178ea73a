//! One object or list, cut into pieces that can be added and removed exactly.
//!
//! A member owns the gap before it, from the line end on, and the rest of its own line. An
//! addition brings its own gap and leaves the others alone; a removal takes back just that much.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

use super::gap;
use super::style::{Style, Syntax};
use crate::formats::json::{Node, NodeKind};
use crate::formats::sequence::Sequence;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Brackets {
    Object,
    List,
}

impl Brackets {
    pub fn around(self, inside: &str) -> String {
        match self {
            Self::Object => ["{", inside, "}"].concat(),
            Self::List => ["[", inside, "]"].concat(),
        }
    }
}

#[derive(Default)]
struct ContainerMember<'a> {
    lead: Cow<'a, str>,
    /// Empty in a list, like `colon`.
    key: Cow<'a, str>,
    colon: &'a str,
    value: Cow<'a, str>,
    before_comma: &'a str,
    trail: &'a str,
    removed: bool,
}

impl ContainerMember<'_> {
    fn gaps_after_lead(&self) -> [&str; 3] {
        [self.colon, self.before_comma, self.trail]
    }
}

pub(super) struct Container<'a> {
    pub brackets: Brackets,
    /// The rest of the opening bracket's line.
    head: &'a str,
    /// The first member follows `head` directly, whichever member that turns out to be.
    hugging: bool,
    members: Sequence<ContainerMember<'a>>,
    /// The gap before the closing bracket.
    close: Cow<'a, str>,
    trailing_comma: bool,
    separator: String,
    /// For members.
    style: Style<'a>,
}

impl<'a> Container<'a> {
    /// An empty container at a place with the style `outer`.
    pub fn new(brackets: Brackets, outer: &Style<'a>) -> Self {
        let mut style = outer.clone();
        // Before TOML 1.1, a table in braces has one line.
        style.multiline &= style.syntax != Syntax::Toml || brackets == Brackets::List;
        let (head, close) = if style.multiline {
            style.indent.push_str(style.unit);
            ("", outer.separator().into())
        } else {
            let padding = if style.padded && brackets == Brackets::Object { " " } else { "" };
            (padding, padding.into())
        };
        Self {
            brackets,
            head,
            hugging: !style.multiline,
            members: Sequence::new(),
            close,
            trailing_comma: style.multiline && style.trailing_comma,
            separator: style.separator(),
            style,
        }
    }

    /// `None` for a scalar. A member's id is its index in `node`.
    pub fn parse(source: &'a str, node: &Node, outer: &Style<'a>) -> Option<Self> {
        let unkeyed = |item: &Node| (item.span.start..item.span.start, item.span.clone());
        let (brackets, spans): (_, Vec<(Range<usize>, Range<usize>)>) = match &node.kind {
            NodeKind::Array(items) => (Brackets::List, items.iter().map(unkeyed).collect()),
            NodeKind::Object(fields) => {
                let spans = fields.iter().map(|f| (f.key_span.clone(), f.value.span.clone()));
                (Brackets::Object, spans.collect())
            }
            _ => return None,
        };
        let start_of = |index: usize| spans.get(index).map_or(node.span.end - 1, |s| s.0.start);
        let opening = &source[node.span.start + 1..start_of(0)];
        let (head, mut lead) = gap::split_line(opening).unwrap_or((opening, ""));
        let mut this = Self { head, hugging: lead.is_empty(), ..Self::new(brackets, outer) };
        for (index, (key, value)) in spans.iter().enumerate() {
            let after = &source[value.end..start_of(index + 1)];
            let comma = gap::split_comma(after);
            let (before_comma, after) = comma.unwrap_or(("", after));
            let (trail, next_lead) = gap::split_line(after).unwrap_or(("", after));
            let member = ContainerMember {
                lead: lead.into(),
                key: source[key.clone()].into(),
                colon: &source[key.end..value.start],
                value: source[value.clone()].into(),
                before_comma,
                trail,
                removed: false,
            };
            this.members.insert(member, None);
            (lead, this.trailing_comma) = (next_lead, comma.is_some());
        }
        this.close = lead.into();
        this.learn_style(outer);
        Some(this)
    }

    fn learn_style(&mut self, outer: &Style<'a>) {
        let (members, style) = (&self.members.items, &mut self.style);
        let indent = members.iter().find_map(|member| match member.lead {
            Cow::Borrowed(lead) => gap::indentation(lead),
            Cow::Owned(_) => None,
        });
        style.multiline = indent.is_some() || gap::starts_line(&self.close);
        style.indent = match indent {
            Some(indent) => indent.to_owned(),
            None if style.multiline => [&outer.indent, outer.unit].concat(),
            None => outer.indent.clone(),
        };
        style.unit = indent.and_then(|own| own.strip_prefix(&outer.indent)).unwrap_or(outer.unit);
        let is_plain = |gap: &str| !gap::has_comment(gap) && !gap::has_break(gap);
        if let Some(first) = members.first().filter(|m| !m.colon.is_empty() && is_plain(m.colon)) {
            style.colon = first.colon;
        }
        if members.is_empty() {
            self.trailing_comma = style.multiline && outer.trailing_comma;
        }
        if style.multiline {
            style.trailing_comma = self.trailing_comma;
        } else if self.brackets == Brackets::Object {
            style.padded = self.head == " ";
        }
        self.separator = match members.get(1) {
            Some(second) if !style.multiline && is_plain(&second.lead) => second.lead.to_string(),
            _ => style.separator(),
        };
        if self.hugging && !members.is_empty() {
            self.members.items[0].lead = self.separator.clone().into();
        }
    }

    /// The style at the value of member `id`, or of a new member.
    pub fn style(&self, id: Option<usize>) -> Cow<'_, Style<'a>> {
        match id.and_then(|id| gap::indentation(&self.members.items[id].lead)) {
            Some(indent) if indent != self.style.indent => {
                Cow::Owned(Style { indent: indent.to_owned(), ..self.style.clone() })
            }
            _ => Cow::Borrowed(&self.style),
        }
    }

    /// Adds a member before the member `before`, or last. Returns its id.
    pub fn insert(&mut self, key: Option<&str>, value: String, before: Option<usize>) -> usize {
        let member = ContainerMember {
            lead: self.separator.clone().into(),
            key: key.map(|key| self.style.syntax.key(key)).unwrap_or_default().into(),
            colon: key.map_or("", |_| self.style.colon),
            value: value.into(),
            ..ContainerMember::default()
        };
        self.members.insert(member, before)
    }

    pub fn replace(&mut self, id: usize, value: String) {
        self.members.items[id].value = value.into();
    }

    pub fn remove(&mut self, id: usize) {
        self.members.items[id].removed = true;
    }

    /// The key and value of each remaining member, as written.
    pub fn remaining(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members.items.iter().filter(|m| !m.removed).map(|m| (&*m.key, &*m.value))
    }

    /// Comments inside the members' values do not count.
    pub fn has_comments(&self) -> bool {
        let members = self.members.items.iter();
        let gaps = members.flat_map(|m| m.gaps_after_lead().into_iter().chain([&*m.lead]));
        gaps.chain([self.head, &self.close]).any(gap::has_comment)
    }

    pub fn render(&self) -> String {
        let mut out = Writer { text: String::new(), in_comment: false, style: &self.style };
        let mut left = self.remaining().count();
        let mut hugging = self.hugging;
        out.gap(self.head);
        for member in self.members.in_order() {
            let lead = if hugging { member.lead.trim_start() } else { &member.lead };
            if member.removed {
                out.comments_of(member, lead);
                hugging &= out.text.len() == self.head.len();
                continue;
            }
            (hugging, left) = (false, left - 1);
            out.gap(lead);
            [&member.key, member.colon, &member.value].into_iter().for_each(|text| out.push(text));
            out.gap(member.before_comma);
            out.push(if left > 0 || self.trailing_comma { "," } else { "" });
            out.gap(member.trail);
        }
        out.gap(&self.close);
        out.end_comment();
        self.brackets.around(&out.text)
    }
}

/// Joins pieces so that a line comment never swallows the next one.
struct Writer<'a> {
    text: String,
    in_comment: bool,
    style: &'a Style<'a>,
}

impl Writer<'_> {
    fn push(&mut self, text: &str) {
        if !text.is_empty() {
            self.in_comment &= !gap::starts_line(text);
            self.end_comment();
            self.text.push_str(text);
        }
    }

    fn gap(&mut self, gap: &str) {
        self.push(gap);
        self.in_comment |= gap::ends_in_line_comment(gap);
    }

    fn end_comment(&mut self) {
        if std::mem::take(&mut self.in_comment) {
            self.text.extend([self.style.line_end, &self.style.indent]);
        }
    }

    /// What stays of a removed member: the comments around it, on the line that it had.
    fn comments_of(&mut self, member: &ContainerMember, lead: &str) {
        let mut comments = member.gaps_after_lead().into_iter().flat_map(gap::comments).peekable();
        self.gap(if comments.peek().is_some() { lead } else { gap::without_lead(lead) });
        for (index, comment) in comments.enumerate() {
            self.push(if index > 0 && !self.in_comment { " " } else { "" });
            self.gap(comment);
        }
    }
}

/// `value` as it is written at a place with `style`.
pub(super) fn render(value: &Value, style: &Style) -> anyhow::Result<String> {
    let (brackets, members): (_, Vec<_>) = match value {
        Value::Array(items) => (Brackets::List, items.iter().map(|item| (None, item)).collect()),
        Value::Object(fields) => (
            Brackets::Object,
            fields.iter().map(|(key, value)| (Some(key.as_str()), value)).collect(),
        ),
        _ => return style.syntax.scalar(value),
    };
    if members.is_empty() {
        return Ok(brackets.around(""));
    }
    let mut container = Container::new(brackets, style);
    for (key, value) in members {
        container.insert(key, render(value, &container.style)?, None);
    }
    Ok(container.render())
}
