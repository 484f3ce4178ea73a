//! Walks parsed JSON with the path of each value, and checks it against a declared shape.

use std::ops::Range;

use indexmap::IndexMap;

use super::json::{JsonField, Node, NodeKind};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// A value and where it is.
#[derive(Debug, Clone)]
pub struct NodeAt<'a> {
    pub node: &'a Node<'a>,
    /// Empty at the root.
    pub path: String,
    /// The key above the value; empty at the root and in a list.
    pub key: &'a str,
    key_span: Range<usize>,
}

impl<'a> NodeAt<'a> {
    pub fn new(node: &'a Node<'a>, path: impl Into<String>) -> Self {
        Self { node, path: path.into(), key: "", key_span: node.span.clone() }
    }

    pub fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    pub fn child(&self, field: &'a JsonField<'a>) -> Self {
        let (path, key_span) = (self.path_of(&field.key), field.key_span.clone());
        Self { node: &field.value, path, key: &field.key, key_span }
    }

    pub fn get(&self, key: &str) -> Option<Self> {
        self.node.field(key).map(|field| self.child(field))
    }

    /// The value below `steps`, which are keys or indices.
    pub fn find(&self, steps: &[&str]) -> Option<Self> {
        steps.iter().try_fold(self.clone(), |at, step| {
            at.get(step).or_else(|| at.dotted_items().into_iter().nth(step.parse().ok()?))
        })
    }

    /// Whether `key` is `true`.
    pub fn is_on(&self, key: &str) -> bool {
        self.node.get(key).and_then(Node::as_bool) == Some(true)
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
        self.last_of(self.node.as_object().unwrap_or_default().iter())
    }

    fn last_of(&self, fields: impl Iterator<Item = &'a JsonField<'a>>) -> Vec<Self> {
        let last: IndexMap<&str, &JsonField> = fields.map(|field| (&*field.key, field)).collect();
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

    /// The fields of the object under `key`.
    pub fn fields_of(&self, key: &str) -> Vec<Self> {
        self.get(key).map(|object| object.fields()).unwrap_or_default()
    }

    /// The [`dotted_items`](Self::dotted_items) of the list under `key`.
    pub fn items_of(&self, key: &str) -> Vec<Self> {
        self.get(key).map(|list| list.dotted_items()).unwrap_or_default()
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

    /// An error that points at the key rather than the value.
    pub fn key_error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, self.shown_path(), self.key_span.clone(), message)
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
    Object(&'static [KeyShape]),
    Closed(&'static [KeyShape]),
    /// The first alternative of the value's JSON type.
    Either(&'static [Shape]),
}

#[derive(Clone, Copy)]
pub struct KeyShape {
    pub name: &'static str,
    shape: Shape,
    is_required: bool,
}

pub const fn required(name: &'static str, shape: Shape) -> KeyShape {
    KeyShape { name, shape, is_required: true }
}

pub const fn optional(name: &'static str, shape: Shape) -> KeyShape {
    KeyShape { name, shape, is_required: false }
}

/// The largest whole number that JavaScript holds exactly.
const SAFE_INTEGER: u64 = (1 << 53) - 1;
/// The fix for an unknown key that resembles no known one.
pub const REMOVE_IT: &str = "remove it";
pub const POSITIVE: Shape = Shape::UpTo(SAFE_INTEGER);
pub const STRINGS: Shape = Shape::List(&Shape::Text);
pub const STRING_MAP: Shape = Shape::Map(&Shape::Text);
pub const ANY_OBJECT: Shape = Shape::Object(&[]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ShapeFault {
    WrongType,
    InvalidValue,
    MissingKey,
    UnknownKey,
}

/// A value that does not fit its shape.
pub struct Mismatch<'a> {
    pub fault: ShapeFault,
    /// The value, or the object that a key is missing from or unknown in.
    pub at: NodeAt<'a>,
    pub error: Diagnostic,
}

impl Shape {
    /// One error for each value that does not fit, each ending in `outcome`. True if all fit.
    pub fn check(&self, place: &NodeAt, outcome: &str, out: &mut Vec<Diagnostic>) -> bool {
        let before = out.len();
        for Mismatch { fault, at, mut error } in self.mismatches(place) {
            if fault == ShapeFault::UnknownKey {
                // `claude plugin validate` names the object, and not the key.
                error.path = at.shown_path().to_owned();
            }
            out.push(Diagnostic { message: format!("{}; {outcome}", error.message), ..error });
        }
        out.len() == before
    }

    pub fn mismatches<'a>(&self, place: &NodeAt<'a>) -> Vec<Mismatch<'a>> {
        let mut out = Vec::new();
        self.walk(place, &mut out);
        out
    }

    fn walk<'a>(&self, at: &NodeAt<'a>, out: &mut Vec<Mismatch<'a>>) {
        let mismatch = |fault, error, fix| Mismatch {
            fault,
            at: at.clone(),
            error: Diagnostic { fix, ..error },
        };
        if !self.has_type_of(at.node) {
            let message = format!("expected {}, found {}", self.describe(), at.node.type_name());
            let error = at.error("wrong-type", message);
            return out.push(mismatch(ShapeFault::WrongType, error, self.type_fix(at.node)));
        }
        match self {
            Self::List(item) => at.dotted_items().iter().for_each(|inner| item.walk(inner, out)),
            Self::Map(value) => at.fields().iter().for_each(|inner| value.walk(inner, out)),
            Self::Object(keys) => {
                for KeyShape { name, shape, is_required } in *keys {
                    if let Some(value) = at.get(name) {
                        shape.walk(&value, out);
                    } else if *is_required {
                        let error = at.error("missing-key", format!("`{name}` is missing"));
                        let fix = format!("add `{name}` with {}", shape.describe());
                        out.push(mismatch(
                            ShapeFault::MissingKey,
                            at.at_absent(name, error),
                            Some(fix),
                        ));
                    }
                }
            }
            Self::Closed(keys) => {
                Self::Object(keys).walk(at, out);
                for (field, fix) in unknown_keys(at, &[keys]) {
                    let message = format!("`{}` is not allowed here", field.key);
                    let error = field.key_error("forbidden-key", message);
                    out.push(mismatch(ShapeFault::UnknownKey, error, Some(fix)));
                }
            }
            Self::Either(shapes) => {
                if let Some(shape) = shapes.iter().find(|shape| shape.has_type_of(at.node)) {
                    shape.walk(at, out);
                }
            }
            _ if self.allows(at.node) => {}
            _ => {
                let error = at.error("invalid-value", format!("expected {}", self.describe()));
                let fix = match (self, at.node.as_str()) {
                    (Self::OneOf(words), Some(word)) => did_you_mean(word, words.iter().copied()),
                    _ => None,
                };
                out.push(mismatch(ShapeFault::InvalidValue, error, fix));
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
            (_, NodeKind::Null) => "give it a value, or remove it",
            (Self::Text, NodeKind::Number(_) | NodeKind::Bool(_)) => "put the value in quotes",
            (Self::Bool | Self::Number | Self::UpTo(_), NodeKind::String(_)) => "remove the quotes",
            (Self::List(_), NodeKind::String(_)) => {
                "write one string for each item, between [ and ]"
            }
            _ => return None,
        };
        Some(fix.to_owned())
    }
}

/// The fields of `object` that none of `tables` names, each with what to do about it.
pub fn unknown_keys<'a>(object: &NodeAt<'a>, tables: &[&[KeyShape]]) -> Vec<(NodeAt<'a>, String)> {
    let names = || tables.iter().copied().flatten().map(|key| key.name);
    let fields = object.node.as_object().unwrap_or_default().iter();
    let unknown = object.last_of(fields.filter(|field| names().all(|name| name != field.key)));
    let with_fix = |field: NodeAt<'a>| {
        let fix = did_you_mean(field.key, names()).unwrap_or_else(|| REMOVE_IT.to_owned());
        (field, fix)
    };
    unknown.into_iter().map(with_fix).collect()
}
