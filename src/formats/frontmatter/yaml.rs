//! Valid YAML, built from the parser's events because only those keep a scalar's spelling.

use std::collections::HashMap;

use serde_json::{Map, Number, Value};
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, ScanError, Span};

use crate::model::limits;

pub(super) struct Invalid {
    pub offset: usize,
    pub message: String,
}

pub(super) fn read(source: &str) -> Result<Map<String, Value>, Invalid> {
    let events = Parser::new_from_str(source);
    let mut reader = Reader { source, events, anchors: HashMap::new(), weight: 0, copied: 0 };
    let Some(first) = reader.next()? else { return Ok(Map::new()) };
    let span = first.1;
    let root = reader.value(first, 0)?;
    if let Some((_, span)) = reader.next()? {
        return Err(reader.invalid(span.start, "the header holds a second document"));
    }
    match root {
        Value::Object(fields) => Ok(fields),
        Value::Null => Ok(Map::new()),
        _ => Err(reader.invalid(span.start, "expected lines of the form `key: value`")),
    }
}

fn is_plain(style: ScalarStyle) -> bool {
    matches!(style, ScalarStyle::Plain { .. })
}

/// The value of an unquoted scalar.
fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => (text.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
            .then(|| text.parse::<Number>().ok().filter(|number| number.to_string() == text))
            .flatten()
            .map_or_else(|| text.into(), Value::Number),
    }
}

struct Reader<'a, Events> {
    source: &'a str,
    events: Events,
    /// Each anchored value with its weight.
    anchors: HashMap<usize, (Value, usize)>,
    /// Roughly the bytes that the values read so far take up.
    weight: usize,
    /// The weight of what anchors and aliases have copied.
    copied: usize,
}

impl<'a, Events: Iterator<Item = Result<(Event<'a>, Span), ScanError>>> Reader<'a, Events> {
    fn invalid(&self, at: Marker, message: impl Into<String>) -> Invalid {
        Invalid { offset: at.byte_offset().unwrap_or(self.source.len()), message: message.into() }
    }

    /// The next event that starts a value; `None` at the end of a collection or of the text.
    fn next(&mut self) -> Result<Option<(Event<'a>, Span)>, Invalid> {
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

    fn value(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Value, Invalid> {
        if depth > limits::NESTING {
            let message = format!("nested deeper than the limit of {}", limits::NESTING);
            return Err(self.invalid(span.start, message));
        }
        let weight_before = self.weight;
        self.weight += size_of::<Value>();
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                self.weight += value.len();
                let is_text = !is_plain(style) || tag.is_some();
                (if is_text { value.into() } else { plain(&value) }, anchor_id)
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

    fn alias(&mut self, anchor: usize, span: Span) -> Result<Value, Invalid> {
        let known = self.anchors.get(&anchor).cloned();
        let (value, weight) = known.ok_or_else(|| self.invalid(span.start, "circular alias"))?;
        self.weight += weight;
        self.charge(weight, span)?;
        Ok(value)
    }

    fn charge(&mut self, weight: usize, span: Span) -> Result<(), Invalid> {
        self.copied += weight;
        if self.copied > limits::YAML_ALIAS_BYTES {
            return Err(self.invalid(span.start, "aliases expand beyond the limit"));
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Result<Value, Invalid> {
        let mut items = Vec::new();
        while let Some(item) = self.next()? {
            items.push(self.value(item, depth + 1)?);
        }
        Ok(items.into())
    }

    fn map(&mut self, depth: usize) -> Result<Map<String, Value>, Invalid> {
        let mut fields = Map::new();
        while let Some((event, span)) = self.next()? {
            let Event::Scalar { value: key, style, .. } = event else {
                return Err(self.invalid(span.start, "a key must be text"));
            };
            self.weight += key.len();
            let value = self.next()?.ok_or_else(|| self.invalid(span.end, "expected a value"))?;
            match self.value(value, depth + 1)? {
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
