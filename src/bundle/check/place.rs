//! A value in a manifest that knows its own path.

use std::ops::Range;

use indexmap::IndexMap;

use crate::formats::json::{Field, Node};
use crate::formats::shape::did_you_mean;
use crate::model::diagnostic::Diagnostic;

#[derive(Clone)]
pub struct Place<'a> {
    pub node: &'a Node<'a>,
    /// The key that the value stands under; empty for the root and in lists.
    pub key: &'a str,
    key_span: Range<usize>,
    path: String,
}

impl<'a> Place<'a> {
    pub fn root(node: &'a Node<'a>) -> Self {
        let start = node.span.start;
        Self { node, key: "", key_span: start..start + 1, path: String::new() }
    }

    fn child(&self, field: &'a Field<'a>) -> Self {
        let path = self.path_to(&field.key);
        Self { node: &field.value, key: &field.key, key_span: field.key_span.clone(), path }
    }

    fn path_to(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }

    /// Follows keys with dots between them.
    pub fn get(&self, keys: &str) -> Option<Self> {
        keys.split('.').try_fold(self.clone(), |at, key| Some(at.child(at.node.field(key)?)))
    }

    /// The string at `keys`, with its place.
    pub fn text(&self, keys: &str) -> Option<(Self, &'a str)> {
        self.get(keys)?.with_text()
    }

    pub fn with_text(self) -> Option<(Self, &'a str)> {
        let text = self.node.as_str()?;
        Some((self, text))
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.node.get(key).and_then(Node::as_bool) == Some(true)
    }

    /// The items of a list or the fields of an object. Of repeated keys only the last counts.
    pub fn children(&self) -> Vec<Self> {
        if let Some(items) = self.node.as_array() {
            let item = |(index, node): (usize, _)| Self {
                path: self.path_to(&index.to_string()),
                ..Self::root(node)
            };
            return items.iter().enumerate().map(item).collect();
        }
        let fields = self.node.as_object().unwrap_or_default().iter();
        let last: IndexMap<_, _> = fields.map(|field| (&field.key, field)).collect();
        last.into_values().map(|field| self.child(field)).collect()
    }

    pub fn children_of(&self, keys: &str) -> Vec<Self> {
        self.get(keys).map(|parent| parent.children()).unwrap_or_default()
    }

    pub fn error(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(code, &self.path, self.node.span.clone(), message)
    }

    pub fn warning(&self, code: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(code, &self.path, self.node.span.clone(), message)
    }

    /// Moves the underline from the value to its key.
    pub fn on_key(&self, diagnostic: Diagnostic) -> Diagnostic {
        Diagnostic { span: self.key_span.clone(), ..diagnostic }
    }

    pub fn lacks(&self, key: &str) -> Diagnostic {
        let message = format!("`{key}` is required");
        Diagnostic::error("bundle-missing-key", self.path_to(key), self.key_span.clone(), message)
    }
}

/// Names the nearest of `known` where `word` looks like a slip, and otherwise gives `fallback`.
pub fn suggestion<'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a str>,
    fallback: impl Into<String>,
) -> String {
    did_you_mean(word, known).unwrap_or_else(|| fallback.into())
}
