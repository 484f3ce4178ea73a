//! Walks parsed JSON with the path of each value, and checks it against a declared shape.

use std::ops::Range;

use indexmap::IndexMap;

use super::json::{Field, Kind, Node};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// A value and where it is.
#[derive(Debug, Clone)]
pub struct Place<'a> {
    pub node: &'a Node<'a>,
    /// Empty at the root.
    pub path: String,
    /// The key above the value; empty at the root and in a list.
    pub key: &'a str,
    key_span: Range<usize>,
}

impl<'a> Place<'a> {
    pub fn new(node: &'a Node<'a>, path: impl Into<String>) -> Self {
        Self { node, path: path.into(), key: "", key_span: node.span.clone() }
    }

    pub fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    pub fn child(&self, field: &'a Field<'a>) -> Self {
        let (path, key_span) = (self.path_of(&field.key), field.key_span.clone());
        Self { node: &field.value, path, key: &field.key, key_span }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.node.field(key).map(|field| self.child(field))
    }

    /// The value of `key` with its text, if it is a string.
    pub fn string(&self, key: &str) -> Option<(Self, &'a str)> {
        self.get(key)?.with_text()
    }

    pub fn with_text(self) -> Option<(Self, &'a str)> {
        self.node.as_str().map(|text| (self, text))
    }

    /// An object's values; of a repeated key, only the last.
    pub fn fields(&self) -> Vec<Self> {
        let fields = self.node.as_object().unwrap_or_default().iter();
        let last: IndexMap<&str, &Field> = fields.map(|field| (&*field.key, field)).collect();
        last.into_values().map(|field| self.child(field)).collect()
    }

    /// A list's items, at `path[0]` and so on.
    pub fn items(&self) -> Vec<Self> {
        self.numbered(|index| format!("{}[{index}]", self.path))
    }

    /// A list's items, at `path.0`, which is how `claude plugin validate` spells schema paths.
    pub fn dotted_items(&self) -> Vec<Self> {
        self.numbered(|index| self.path_of(&index.to_string()))
    }

    fn numbered(&self, path: impl Fn(usize) -> String) -> Vec<Self> {
        let items = self.node.as_array().unwrap_or_default().iter().enumerate();
        items.map(|(index, item)| Self::new(item, path(index))).collect()
    }

    /// A list's items, or else this value alone.
    pub fn one_or_many(&self) -> Vec<Self> {
        if self.node.as_array().is_some() { self.items() } else { vec![self.clone()] }
    }

    fn shown_path(&self) -> &str {
        if self.path.is_empty() { "root" } else { &self.path }
    }

    pub fn error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, self.shown_path(), self.node.span.clone(), message)
    }

    pub fn warning(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(code, self.shown_path(), self.node.span.clone(), message)
    }

    /// A warning that points at the key rather than the value.
    pub fn key_warning(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(code, self.shown_path(), self.key_span.clone(), message)
    }

    /// Moves `diagnostic` to the path that the absent `key` would have.
    pub fn at_absent(&self, key: &str, diagnostic: Diagnostic) -> Diagnostic {
        let start = self.node.span.start;
        Diagnostic { path: self.path_of(key), span: start..start + 1, ..diagnostic }
    }
}

pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    text::closest(word, known).map(|meant| format!("did you mean `{meant}`?"))
}

#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    Text,
    /// A string that is not empty.
    Filled,
    /// A string that passes the test, and what to call one.
    Matching(fn(&str) -> bool, &'static str),
    OneOf(&'static [&'static str]),
    Bool,
    False,
    Number,
    /// A whole number from 1 to this.
    UpTo(u64),
    List(&'static Shape),
    Map(&'static Shape),
    /// Other keys pass.
    Object(&'static [Key]),
    Closed(&'static [Key]),
    /// The first alternative of the value's JSON type.
    Either(&'static [Shape]),
}

#[derive(Clone, Copy)]
pub struct Key {
    pub name: &'static str,
    shape: Shape,
    is_required: bool,
}

pub const fn required(name: &'static str, shape: Shape) -> Key {
    Key { name, shape, is_required: true }
}

pub const fn optional(name: &'static str, shape: Shape) -> Key {
    Key { name, shape, is_required: false }
}

/// The largest whole number that JavaScript holds exactly.
const SAFE_INTEGER: u64 = (1 << 53) - 1;
pub const POSITIVE: Shape = Shape::UpTo(SAFE_INTEGER);
pub const STRINGS: Shape = Shape::List(&Shape::Text);
pub const STRING_MAP: Shape = Shape::Map(&Shape::Text);
pub const ANY_OBJECT: Shape = Shape::Object(&[]);

impl Shape {
    /// One error for each value that does not fit, each ending in `outcome`. True if all fit.
    pub fn check(&self, place: &Place, outcome: &str, out: &mut Vec<Diagnostic>) -> bool {
        let before = out.len();
        self.walk(place, outcome, out);
        out.len() == before
    }

    fn walk(&self, place: &Place, outcome: &str, out: &mut Vec<Diagnostic>) {
        if !self.has_type_of(place.node) {
            let (wanted, found) = (self.describe(), place.node.type_name());
            let error =
                place.error("wrong-type", format!("expected {wanted}, found {found}; {outcome}"));
            return out.push(Diagnostic { fix: self.type_fix(place.node), ..error });
        }
        match self {
            Self::List(item) => {
                place.dotted_items().iter().for_each(|p| item.walk(p, outcome, out))
            }
            Self::Map(value) => place.fields().iter().for_each(|p| value.walk(p, outcome, out)),
            Self::Object(keys) => walk_keys(keys, place, outcome, out),
            Self::Closed(keys) => {
                walk_keys(keys, place, outcome, out);
                refuse_other_keys(keys, place, outcome, out);
            }
            Self::Either(shapes) => {
                if let Some(shape) = shapes.iter().find(|shape| shape.has_type_of(place.node)) {
                    shape.walk(place, outcome, out);
                }
            }
            _ if self.allows(place.node) => {}
            _ => {
                let message = format!("expected {}; {outcome}", self.describe());
                let fix = match (self, place.node.as_str()) {
                    (Self::OneOf(words), Some(word)) => did_you_mean(word, words.iter().copied()),
                    _ => None,
                };
                out.push(Diagnostic { fix, ..place.error("invalid-value", message) });
            }
        }
    }

    fn has_type_of(&self, node: &Node) -> bool {
        match self {
            Self::Any => true,
            Self::Text | Self::Filled | Self::Matching(..) | Self::OneOf(_) => {
                node.as_str().is_some()
            }
            Self::Bool | Self::False => node.as_bool().is_some(),
            Self::Number | Self::UpTo(_) => node.as_f64().is_some(),
            Self::List(_) => node.as_array().is_some(),
            Self::Map(_) | Self::Object(_) | Self::Closed(_) => node.as_object().is_some(),
            Self::Either(shapes) => shapes.iter().any(|shape| shape.has_type_of(node)),
        }
    }

    fn allows(&self, node: &Node) -> bool {
        let text = node.as_str().unwrap_or_default();
        match self {
            Self::Filled => !text.is_empty(),
            Self::Matching(test, _) => test(text),
            Self::OneOf(words) => words.contains(&text),
            Self::False => node.as_bool() == Some(false),
            Self::UpTo(most) => {
                node.as_f64().is_some_and(|n| n.fract() == 0.0 && (1.0..=*most as f64).contains(&n))
            }
            _ => true,
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Any => "a value".into(),
            Self::Text => "a string".into(),
            Self::Filled => "a non-empty string".into(),
            Self::Matching(_, name) => (*name).into(),
            Self::OneOf(words) => format!("one of `{}`", words.join("`, `")),
            Self::Bool => "a boolean".into(),
            Self::False => "`false`".into(),
            Self::Number => "a number".into(),
            Self::UpTo(SAFE_INTEGER) => "a positive whole number".into(),
            Self::UpTo(most) => format!("a whole number from 1 to {most}"),
            Self::List(_) => "a list".into(),
            Self::Map(_) | Self::Object(_) | Self::Closed(_) => "an object".into(),
            Self::Either(shapes) => text::join(shapes.iter().map(Self::describe), ", or "),
        }
    }

    fn type_fix(&self, node: &Node) -> Option<String> {
        let fix = match (self, &node.kind) {
            (_, Kind::Null) => "give it a value, or remove it",
            (Self::Text, Kind::Number(_) | Kind::Bool(_)) => "put the value in quotes",
            (Self::Bool | Self::Number | Self::UpTo(_), Kind::String(_)) => "remove the quotes",
            (Self::List(_), Kind::String(_)) => "write one string for each item, between [ and ]",
            _ => return None,
        };
        Some(fix.to_owned())
    }
}

fn walk_keys(keys: &[Key], place: &Place, outcome: &str, out: &mut Vec<Diagnostic>) {
    for Key { name, shape, is_required } in keys {
        match place.get(name) {
            Some(value) => shape.walk(&value, outcome, out),
            None if *is_required => {
                let error = place.error("missing-key", format!("`{name}` is missing; {outcome}"));
                let fix = format!("add `{name}` with {}", shape.describe());
                out.push(place.at_absent(name, error.fix(fix)));
            }
            None => {}
        }
    }
}

fn refuse_other_keys(keys: &[Key], place: &Place, outcome: &str, out: &mut Vec<Diagnostic>) {
    let names = || keys.iter().map(|key| key.name);
    for field in place.fields().iter().filter(|field| names().all(|name| name != field.key)) {
        let message = format!("`{}` is not allowed here; {outcome}", field.key);
        let fix = did_you_mean(field.key, names()).unwrap_or_else(|| "remove it".to_owned());
        let error = place.error("forbidden-key", message).fix(fix);
        out.push(Diagnostic { span: field.key_span.clone(), ..error });
    }
}
