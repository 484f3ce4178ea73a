//! The types that Claude Code finds in a YAML header. Unlike `formats::frontmatter`, which saves
//! what it can, this fails exactly where Claude Code gives up.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::formats::frontmatter::is_number;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Typed {
    Null,
    Text(String),
    /// A number or a boolean.
    Scalar,
    /// A list of nothing but text.
    Texts,
    List,
    Map,
}

/// Each key with its line, counted from 1. Of a repeated key the last counts.
pub type Fields = IndexMap<String, (usize, Typed)>;

pub struct Invalid {
    pub line: usize,
    pub cause: String,
}

pub fn read(header: &str) -> Result<Fields, Invalid> {
    let header = header.replace(|c: char| c.is_control() && !c.is_whitespace(), "?");
    let second_try =
        |_| parse(&header.lines().map(|line| repaired(line) + "\n").collect::<String>());
    match parse(&header).or_else(second_try)? {
        (roots, fields) if matches!(roots[..], [] | [Typed::Null | Typed::Map]) => Ok(fields),
        _ => Err(Invalid { line: 1, cause: "it is not one set of keys".to_owned() }),
    }
}

/// Before its second try, Claude Code quotes top-level values that hold YAML's punctuation, and
/// turns leading tabs into spaces.
fn repaired(line: &str) -> String {
    let is_key = |key: &str| key.bytes().all(|b| b.is_ascii_alphabetic() || b"_-".contains(&b));
    let pair = line.split_once(':').filter(|(key, _)| !key.is_empty() && is_key(key));
    let Some((key, value)) = pair.filter(|(_, rest)| rest.starts_with(char::is_whitespace)) else {
        let rest = line.trim_start_matches('\t');
        return "  ".repeat(line.len() - rest.len()) + rest;
    };
    let value = value.trim_start();
    let is_between = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_kept = is_between('"', '"')
        || is_between('\'', '\'')
        || is_between('[', ']') && parse(value).is_ok();
    let is_special = value.contains(|c| "{}[]*&#!|>%@`".contains(c))
        || value.contains(": ")
        || value.starts_with(',');
    if is_special && !is_kept {
        format!("{key}: '{}'", value.replace('\'', "''"))
    } else {
        line.to_owned()
    }
}

/// The type of each document, and the fields of the outermost map.
fn parse(source: &str) -> Result<(Vec<Typed>, Fields), Invalid> {
    let (mut roots, mut outermost) = (Vec::new(), Vec::new());
    let mut anchors: HashMap<usize, Typed> = HashMap::new();
    // Each unfinished list or map, with its anchor and line.
    let mut open: Vec<(Typed, usize, usize)> = Vec::new();
    for event in Parser::new_from_str(source) {
        let (event, span) =
            event.map_err(|error| Invalid { line: error.marker().line(), cause: error.info() })?;
        let line = span.start.line();
        let finished = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                // The parser lets these pass; YAML and Claude Code do not.
                let range = span.start.byte_offset().zip(span.end.byte_offset());
                let written =
                    range.and_then(|(start, end)| source.get(start..end)).unwrap_or_default();
                let at_margin =
                    |line: &str| line.starts_with(|c: char| !c.is_whitespace() && c != '#');
                let is_stray_item = open.len() > 1 && span.start.col() == 0 && !written.is_empty();
                if is_stray_item || !open.is_empty() && written.lines().skip(1).any(at_margin) {
                    return Err(Invalid {
                        line,
                        cause: "a value goes on without indentation".to_owned(),
                    });
                }
                let is_plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                Some((
                    if is_plain { plain(&value) } else { Typed::Text(value.into()) },
                    anchor_id,
                    line,
                ))
            }
            Event::Alias { anchor_id, .. } => {
                Some((anchors.get(&anchor_id).cloned().unwrap_or(Typed::Null), 0, line))
            }
            Event::SequenceStart { anchor_id, .. } => {
                open.push((Typed::Texts, anchor_id, line));
                None
            }
            Event::MappingStart { anchor_id, .. } => {
                open.push((Typed::Map, anchor_id, line));
                None
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => open.pop(),
            _ => None,
        };
        let Some((value, anchor, line)) = finished else { continue };
        if anchor != 0 {
            // An alias only has to show its type; copying long text for each would not be linear.
            let short = |text: &str| Typed::Text(text.chars().take(128).collect());
            anchors.insert(
                anchor,
                if let Typed::Text(text) = &value { short(text) } else { value.clone() },
            );
        }
        match &mut open[..] {
            [] => roots.push(value),
            [(Typed::Map, ..)] => outermost.push((line, value)),
            [.., (list @ Typed::Texts, _, _)] if !matches!(value, Typed::Text(_)) => {
                *list = Typed::List;
            }
            _ => {}
        }
    }
    let fields = outermost.chunks(2).filter_map(|pair| match pair {
        [(line, Typed::Text(key)), (_, value)] => Some((key.clone(), (*line, value.clone()))),
        _ => None,
    });
    Ok((roots, fields.collect()))
}

/// An unquoted scalar under YAML 1.2's core schema.
fn plain(text: &str) -> Typed {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Typed::Null,
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Typed::Scalar,
        _ if is_number(text) => Typed::Scalar,
        _ => Typed::Text(text.to_owned()),
    }
}
