//! Converts between TOML and JSON values.

use anyhow::Context;
use foldhash::HashSet;
use serde_json::{Map, Value};
use toml_edit::{InlineTable, Item, TableLike, Value as Toml};

use crate::formats::document::style::{Style, Syntax};
use crate::formats::document::{container, gap};
use crate::formats::json::{JsonField, Node, NodeKind};

pub(super) fn of_item(item: &Item) -> Value {
    match item {
        Item::None => Value::Null,
        Item::Value(value) => of_value(value),
        Item::Table(table) => of_table(table),
        Item::ArrayOfTables(tables) => tables.iter().map(|table| of_table(table)).collect(),
    }
}

fn of_table(table: &dyn TableLike) -> Value {
    table.iter().map(|(key, item)| (key, of_item(item))).collect()
}

/// Dates, infinities and NaN become strings.
fn of_value(value: &Toml) -> Value {
    match value {
        Toml::String(string) => string.value().as_str().into(),
        Toml::Integer(integer) => (*integer.value()).into(),
        Toml::Float(float) if float.value().is_finite() => (*float.value()).into(),
        Toml::Float(float) => float.value().to_string().into(),
        Toml::Boolean(boolean) => (*boolean.value()).into(),
        Toml::Datetime(date) => date.value().to_string().into(),
        Toml::Array(items) => items.iter().map(of_value).collect(),
        Toml::InlineTable(table) => of_table(table),
    }
}

/// `near` stands in for the place of a table that no header or braces spell out.
pub(super) fn tree(item: &Item, near: std::ops::Range<usize>) -> Node<'static> {
    let span = item.span().unwrap_or(near);
    let kind = if let Some(table) = item.as_table_like() {
        let field = |(name, inner): (&str, &Item)| {
            let key_span = table.key(name).and_then(|key| key.span()).unwrap_or(span.clone());
            JsonField {
                key: name.to_owned().into(),
                value: tree(inner, key_span.clone()),
                key_span,
            }
        };
        NodeKind::Object(table.iter().map(field).collect())
    } else {
        match of_item(item) {
            Value::Array(items) => {
                let inner = (0..items.len()).filter_map(|index| item.get(index));
                NodeKind::Array(inner.map(|inner| tree(inner, span.clone())).collect())
            }
            scalar => Node::of(&scalar).kind,
        }
    };
    Node { span, kind }
}

/// `value` as the editor of bracketed values takes it. Notes where `dotted` keys start.
pub(super) fn node<'t>(source: &str, value: &'t Toml, dotted: &mut HashSet<usize>) -> Node<'t> {
    let span = value.span().unwrap_or_default();
    let kind = match value {
        Toml::Array(items) => {
            NodeKind::Array(items.iter().map(|v| node(source, v, dotted)).collect())
        }
        Toml::InlineTable(table) => NodeKind::Object(fields(source, table, span.start + 1, dotted)),
        _ => Node::of(&of_value(value)).kind,
    };
    Node { span, kind }
}

fn fields<'t>(
    source: &str,
    table: &'t InlineTable,
    mut offset: usize,
    dotted: &mut HashSet<usize>,
) -> Vec<JsonField<'t>> {
    let mut pairs = table.get_values();
    pairs.sort_by_key(|(_, value)| value.span().map(|span| span.start));
    let field = |(keys, value): (Vec<&'t toml_edit::Key>, &'t Toml)| {
        // The parser keeps only the first place of a part that several dotted keys share.
        let start = offset + gap::length(&source[offset..]);
        if keys.len() > 1 {
            dotted.insert(start);
        }
        let value = node(source, value, dotted);
        offset = value.span.end;
        let key_span = start..keys.last()?.span()?.end;
        Some(JsonField { key: keys.first()?.get().into(), key_span, value })
    };
    pairs.into_iter().filter_map(field).collect()
}

pub(super) fn dotted_key<'k>(path: impl IntoIterator<Item = &'k str>) -> String {
    path.into_iter().map(|key| Syntax::Toml.key(key)).collect::<Vec<_>>().join(".")
}

/// The table at `path` under its header, and then a section for each table in it.
pub(super) fn sections<'v>(
    path: &mut Vec<&'v str>,
    fields: &'v Map<String, Value>,
    line_end: &'static str,
) -> anyhow::Result<String> {
    let style = Style::new(Syntax::Toml, line_end);
    let mut text = String::new();
    if !path.is_empty() {
        text = format!("[{}]", dotted_key(path.iter().copied()));
    }
    for (key, value) in fields.iter().filter(|(_, value)| !value.is_object()) {
        let full_key = || dotted_key(path.iter().copied().chain([key.as_str()]));
        let value = container::render(value, &style)
            .with_context(|| format!("cannot write {}", full_key()))?;
        text.extend([line_end, &Syntax::Toml.key(key), style.colon, &value]);
    }
    for (key, value) in fields {
        if let Value::Object(table) = value {
            path.push(key);
            text.extend([line_end, line_end, &sections(path, table, line_end)?]);
            path.pop();
        }
    }
    Ok(text)
}
