//! Valid YAML, built from the parser's events because only those keep a scalar's spelling.

use foldhash::HashMap;
use serde_json::{Map, Number, Value};
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span};

use super::is_number;
use crate::formats::json::{SyntaxError, too_deep};
use crate::model::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum YamlDialect {
    /// For a header that rigger writes again: each value keeps its spelling.
    Exact,
    /// What Claude Code accepts, and the types that it finds. Every number is read as 0.
    ClaudeCode,
}

pub fn read(source: &str, rules: YamlDialect) -> Result<Map<String, Value>, SyntaxError> {
    let events = Parser::new_from_str(source);
    let mut reader =
        EventReader { source, rules, events, anchors: HashMap::default(), weight: 0, copied: 0 };
    let Some(first) = reader.next()? else { return Ok(Map::new()) };
    let span = first.1;
    let root = reader.value(first, 0)?;
    if let Some((_, span)) = reader.next()? {
        return Err(reader.invalid(span.start, "a second document starts here"));
    }
    match root {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(reader.invalid(span.start, "expected lines of the form `key: value`")),
    }
}

pub fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

/// The value of an unquoted scalar.
pub fn plain(text: &str, rules: YamlDialect) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ if rules == YamlDialect::ClaudeCode && is_number(text) => 0.into(),
        _ => (text.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
            .then(|| text.parse::<Number>().ok().filter(|number| number.to_string() == text))
            .flatten()
            .map_or_else(|| text.into(), Value::Number),
    }
}

struct EventReader<'a, Events> {
    source: &'a str,
    rules: YamlDialect,
    events: Events,
    /// Each anchored value with its weight.
    anchors: HashMap<usize, (Value, usize)>,
    /// Roughly the bytes that the values read so far take up.
    weight: usize,
    /// The weight of what anchors and aliases have copied.
    copied: usize,
}

impl<'a, Events: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> EventReader<'a, Events> {
    fn invalid(&self, at: Marker, message: impl Into<String>) -> SyntaxError {
        SyntaxError::at(self.source, at.byte_offset().unwrap_or(self.source.len()), message)
    }

    /// The next event that starts a value; `None` at the end of a collection or of the text.
    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, SyntaxError> {
        while let Some(next) = self.events.next() {
            let (event, span) =
                next.map_err(|error| self.invalid(*error.marker(), error.info()))?;
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => break,
                _ if event.is_node() => return Ok(Some((event, span))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn value(
        &mut self,
        (event, span): (Event<'a>, Span),
        depth: usize,
    ) -> Result<Value, SyntaxError> {
        if depth > limits::NESTING {
            return Err(self.invalid(span.start, too_deep()));
        }
        let weight_before = self.weight;
        self.weight += size_of::<Value>();
        let (value, anchor) = match event {
            Event::Scalar { .. }
                if self.rules == YamlDialect::ClaudeCode && self.lacks_indent(span, depth) =>
            {
                return Err(self.invalid(span.start, "a value continues without indentation"));
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.weight += value.len();
                let is_text = !is_plain(style) || tag.is_some();
                (if is_text { value.into() } else { plain(&value, self.rules) }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.list(depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(depth)?.into(), anchor_id),
            Event::Alias { anchor_id, .. } => (self.alias(anchor_id, span)?, 0),
            _ => return Err(self.invalid(span.start, "expected a value")),
        };
        if anchor != 0 {
            self.charge(self.weight - weight_before, span)?;
            self.anchors.insert(anchor, (value.clone(), self.weight - weight_before));
        }
        Ok(value)
    }

    /// The parser lets such a scalar pass; YAML and Claude Code do not.
    fn lacks_indent(&self, span: Span, depth: usize) -> bool {
        let range = span.start.byte_offset().zip(span.end.byte_offset());
        let written =
            range.and_then(|(start, end)| self.source.get(start..end)).unwrap_or_default();
        let at_margin = |line: &str| line.starts_with(|c: char| !c.is_whitespace() && c != '#');
        let is_stray_item = depth > 1 && span.start.col() == 0 && !written.is_empty();
        is_stray_item || depth > 0 && written.lines().skip(1).any(at_margin)
    }

    fn alias(&mut self, anchor: usize, span: Span) -> Result<Value, SyntaxError> {
        let known = self.anchors.get(&anchor).cloned();
        let (value, weight) = known.ok_or_else(|| self.invalid(span.start, "circular alias"))?;
        self.weight += weight;
        self.charge(weight, span)?;
        Ok(value)
    }

    fn charge(&mut self, weight: usize, span: Span) -> Result<(), SyntaxError> {
        self.copied += weight;
        if self.copied > limits::YAML_ALIAS_BYTES {
            return Err(self.invalid(span.start, "aliases expand beyond the limit"));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        while let Some(item) = self.next()? {
            items.push(self.value(item, depth + 1)?);
        }
        Ok(items.into())
    }

    fn value_of_key(&mut self, key: Span, depth: usize) -> Result<Value, SyntaxError> {
        let first = self.next()?.ok_or_else(|| self.invalid(key.end, "expected a value"))?;
        self.value(first, depth + 1)
    }

    fn map(&mut self, depth: usize) -> Result<Map<String, Value>, SyntaxError> {
        let mut fields = Map::new();
        while let Some((event, span)) = self.next()? {
            if self.rules == YamlDialect::ClaudeCode {
                // A key may be any value, and of a repeated key the last counts.
                let key = self.value((event, span), depth + 1)?;
                if let (Value::String(key), value) = (key, self.value_of_key(span, depth)?) {
                    fields.insert(key, value);
                }
                continue;
            }
            let Event::Scalar { value: key, style, .. } = event else {
                return Err(self.invalid(span.start, "a key must be text"));
            };
            self.weight += key.len();
            match self.value_of_key(span, depth)? {
                Value::Object(merged) if key == "<<" && is_plain(style) => {
                    let rest = self.map(depth + 1)?;
                    return Ok(merged.into_iter().chain(fields).chain(rest).collect());
                }
                _ if fields.contains_key(&*key) => {
                    return Err(self.invalid(span.start, "this key appears twice"));
                }
                value => fields.insert(key.into_owned(), value),
            };
        }
        Ok(fields)
    }
}
