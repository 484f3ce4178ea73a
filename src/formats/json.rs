//! JSON and JSONC, parsed with the position of every value.

use std::borrow::Cow;
use std::ops::Range;

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions, ast};
use serde_json::{Map, Value};

use crate::model::{limits, text};

pub type JsonObject = Map<String, Value>;

/// What a reader tolerates beyond strict JSON. A BOM is always skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JsonDialect {
    Strict,
    Comments,
    /// Comments and trailing commas.
    Jsonc,
}

/// Text that does not parse. The message never quotes the text.
#[derive(Debug, Clone, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct SyntaxError {
    pub message: String,
    pub offset: usize,
    pub line: usize,
    pub column: usize,
}

impl SyntaxError {
    pub fn at(source: &str, offset: usize, message: impl Into<String>) -> Self {
        let (line, column) = text::position(source, offset);
        Self { message: message.into(), offset, line, column }
    }
}

#[derive(Debug, Clone)]
pub struct Node<'a> {
    /// Byte offsets in the parsed text, a BOM included.
    pub span: Range<usize>,
    pub kind: NodeKind<'a>,
}

#[derive(Debug, Clone)]
pub enum NodeKind<'a> {
    Null,
    Bool(bool),
    Number(serde_json::Number),
    String(Cow<'a, str>),
    Array(Vec<Node<'a>>),
    /// In file order, repeated keys included.
    Object(Vec<JsonField<'a>>),
}

#[derive(Debug, Clone)]
pub struct JsonField<'a> {
    pub key: Cow<'a, str>,
    pub key_span: Range<usize>,
    pub value: Node<'a>,
}

/// Parses `source`; `None` means that it holds nothing but white space and comments.
pub fn parse(source: &str, dialect: JsonDialect) -> Result<Option<Node<'_>>, SyntaxError> {
    let body = text::without_bom(source);
    let builder = TreeBuilder { source, shift: source.len() - body.len() };
    if let Some(offset) = value_past_limit(body) {
        let message = format!("more values than the limit of {}", limits::JSON_VALUES);
        return Err(builder.error(offset, message));
    }
    let options = ParseOptions {
        allow_comments: dialect != JsonDialect::Strict,
        allow_trailing_commas: dialect == JsonDialect::Jsonc,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = jsonc_parser::parse_to_ast(body, &CollectOptions::default(), &options).map_err(
        |error| {
            let message = match error.kind() {
                ParseErrorKind::NestingDepthExceeded => too_deep(),
                kind => kind.to_string(),
            };
            builder.error(error.range().start, message)
        },
    )?;
    if let Some(offset) = odd_space(body) {
        return Err(builder.error(offset, "A special space, often pasted from a web page".into()));
    }
    parsed.value.map(|value| builder.node(value, 0)).transpose()
}

/// Counts by the marks that come before a value, without building anything.
fn value_past_limit(source: &str) -> Option<usize> {
    memchr::memchr3_iter(b',', b'[', b'{', source.as_bytes()).nth(limits::JSON_VALUES)?;
    tokens(source)
        .filter(|(token, _)| matches!(token, Token::Comma | Token::OpenBracket | Token::OpenBrace))
        .nth(limits::JSON_VALUES)
        .map(|(_, span)| span.start)
}

/// Each token with its place, up to the first that is not valid.
fn tokens(source: &str) -> impl Iterator<Item = (Token<'_>, Range<usize>)> {
    let mut scanner = Scanner::new(source, &ScannerOptions::default());
    std::iter::from_fn(move || {
        Some((scanner.scan().ok()??, scanner.token_start()..scanner.token_end()))
    })
}

pub(super) fn count_comments(source: &str) -> usize {
    tokens(text::without_bom(source))
        .filter(|(token, _)| matches!(token, Token::CommentLine(_) | Token::CommentBlock(_)))
        .count()
}

pub(super) fn too_deep() -> String {
    format!("nested deeper than the limit of {}", limits::NESTING)
}

/// Where a space that the parser skips but no client does, such as a no-break space, stands
/// outside strings and comments.
fn odd_space(source: &str) -> Option<usize> {
    let is_odd = |c: char| c.is_whitespace() && !matches!(c, ' ' | '\t' | '\r' | '\n');
    let is_plain = source.is_ascii() && memchr::memchr2(0x0b, 0x0c, source.as_bytes()).is_none();
    if is_plain || !source.contains(is_odd) {
        return None;
    }
    let mut gap = 0;
    let find = |gap: usize, end: usize| Some(gap + source.get(gap..end)?.find(is_odd)?);
    tokens(source)
        .find_map(|(_, span)| find(std::mem::replace(&mut gap, span.end), span.start))
        .or_else(|| find(gap, source.len()))
}

struct TreeBuilder<'a> {
    source: &'a str,
    shift: usize,
}

impl<'a> TreeBuilder<'a> {
    fn error(&self, offset: usize, message: String) -> SyntaxError {
        SyntaxError::at(self.source, offset + self.shift, message)
    }

    fn span(&self, ranged: &impl Ranged) -> Range<usize> {
        ranged.start() + self.shift..ranged.end() + self.shift
    }

    fn node(&self, value: ast::Value<'a>, depth: usize) -> Result<Node<'a>, SyntaxError> {
        if depth > limits::NESTING {
            return Err(self.error(value.start(), too_deep()));
        }
        let span = self.span(&value);
        let kind = match value {
            ast::Value::NullKeyword(_) => NodeKind::Null,
            ast::Value::BooleanLit(boolean) => NodeKind::Bool(boolean.value),
            ast::Value::StringLit(string) => NodeKind::String(string.value),
            ast::Value::NumberLit(number) => NodeKind::Number(
                (number.value.parse())
                    .map_err(|_| self.error(number.start(), "Number out of range".into()))?,
            ),
            ast::Value::Array(array) => {
                let items = array.elements.into_iter().map(|item| self.node(item, depth + 1));
                NodeKind::Array(items.collect::<Result<_, _>>()?)
            }
            ast::Value::Object(object) => {
                let fields =
                    object.properties.into_iter().map(|field| self.field(field, depth + 1));
                NodeKind::Object(fields.collect::<Result<_, _>>()?)
            }
        };
        Ok(Node { span, kind })
    }

    fn field(
        &self,
        field: ast::ObjectProp<'a>,
        depth: usize,
    ) -> Result<JsonField<'a>, SyntaxError> {
        let key_span = self.span(&field.name);
        let key = match field.name {
            ast::ObjectPropName::String(string) => string.value,
            ast::ObjectPropName::Word(word) => word.value.into(),
        };
        Ok(JsonField { key, key_span, value: self.node(field.value, depth)? })
    }
}

impl<'a> Node<'a> {
    /// For checking a value that no file holds. Every span is empty.
    pub fn of(value: &Value) -> Self {
        let field = |(key, value): (&String, _)| JsonField {
            key: key.clone().into(),
            key_span: 0..0,
            value: Self::of(value),
        };
        let kind = match value {
            Value::Null => NodeKind::Null,
            Value::Bool(boolean) => NodeKind::Bool(*boolean),
            Value::Number(number) => NodeKind::Number(number.clone()),
            Value::String(string) => NodeKind::String(string.clone().into()),
            Value::Array(items) => NodeKind::Array(items.iter().map(Self::of).collect()),
            Value::Object(fields) => NodeKind::Object(fields.iter().map(field).collect()),
        };
        Self { span: 0..0, kind }
    }

    /// The field named `key`; of repeated keys the last counts, as in every client.
    pub fn field(&self, key: &str) -> Option<&JsonField<'a>> {
        self.as_object()?.iter().rev().find(|field| field.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.field(key).map(|field| &field.value)
    }

    pub fn as_object(&self) -> Option<&[JsonField<'a>]> {
        match &self.kind {
            NodeKind::Object(fields) => Some(fields),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Node<'a>]> {
        match &self.kind {
            NodeKind::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::String(string) => Some(string),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.kind {
            NodeKind::Bool(boolean) => Some(boolean),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match &self.kind {
            NodeKind::Number(number) => number.as_f64(),
            _ => None,
        }
    }

    /// The kind of value with its article, for messages.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            NodeKind::Null => "null",
            NodeKind::Bool(_) => "a boolean",
            NodeKind::Number(_) => "a number",
            NodeKind::String(_) => "a string",
            NodeKind::Array(_) => "a list",
            NodeKind::Object(_) => "an object",
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            NodeKind::Null => Value::Null,
            NodeKind::Bool(boolean) => Value::Bool(*boolean),
            NodeKind::Number(number) => Value::Number(number.clone()),
            NodeKind::String(string) => Value::String(string.to_string()),
            NodeKind::Array(items) => items.iter().map(Node::to_value).collect(),
            NodeKind::Object(fields) => {
                fields.iter().map(|field| (field.key.to_string(), field.value.to_value())).collect()
            }
        }
    }
}

/// For a key that takes a value or a list of values.
pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_count_the_bom() {
        let source = "\u{feff}{\"a\": true}";
        let root = parse(source, JsonDialect::Strict).unwrap().unwrap();
        assert_eq!(&source[root.get("a").unwrap().span.clone()], "true");
    }

    #[test]
    fn a_special_space_is_refused_only_between_values() {
        let column = |source| parse(source, JsonDialect::Jsonc).err().map(|error| error.column);
        assert_eq!(column("{\"é\":\u{a0}1}"), Some(6));
        assert_eq!(column("[] /* \" */\u{c}"), Some(11));
        assert_eq!(column("[\"\\\"\u{a0}\"] // \u{a0}\""), None);
    }

    #[test]
    fn each_dialect_accepts_only_its_own_extras() {
        let accepts = |source| {
            [JsonDialect::Strict, JsonDialect::Comments, JsonDialect::Jsonc]
                .map(|d| parse(source, d).is_ok())
        };
        assert_eq!(accepts("{} // c"), [false, true, true]);
        assert_eq!(accepts("[1,]"), [false, false, true]);
        assert_eq!(accepts("{a: 1}"), [false; 3]);
    }
}
