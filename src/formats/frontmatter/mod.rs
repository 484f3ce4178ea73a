//! The YAML header of a Markdown file.

mod lenient;
mod write;
pub mod yaml;

use std::sync::{Arc, LazyLock, Mutex};

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::json::SyntaxError;
use super::lines;
use crate::model::{limits, text};
use crate::sys::parallel::locked;

pub(super) use write::{after_mark, quoted, string};
pub use write::{render, to_yaml};

#[derive(Debug, Clone)]
pub struct Markdown<'a> {
    pub fields: Map<String, Value>,
    /// Everything after the closing `---` line, or the whole text without its BOM.
    pub body: &'a str,
    pub has_frontmatter: bool,
    /// Why the header is not valid YAML, if `fields` had to be read line by line.
    pub strict_error: Option<SyntaxError>,
    header: &'a str,
}

impl Markdown<'_> {
    /// Whether every YAML parser reads `key` as text. Some take a bare `1.10`, `0x1f` or
    /// `2024-01-01` for a number or a date.
    pub fn is_text(&self, key: &str) -> bool {
        let Some(value) = self.fields.get(key).and_then(Value::as_str) else { return false };
        let is_date = value.split('-').map(str::len).eq([4, 2, 2])
            && value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let is_bare = |line: &str| {
            line.split_once(':')
                .is_some_and(|it| it.0 == key && it.1.trim_start().starts_with(value))
        };
        !((is_date || is_number(value)) && self.header.lines().any(is_bare))
    }
}

/// Whether an unquoted scalar is a number under YAML 1.2's core schema.
fn is_number(text: &str) -> bool {
    let in_base = |prefix, base| {
        let digits = text.strip_prefix(prefix).filter(|digits| !digits.is_empty());
        digits.is_some_and(|digits| digits.chars().all(|c| c.is_digit(base)))
    };
    let is_decimal = text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    is_decimal || in_base("0x", 16) || in_base("0o", 8) || matches!(text, ".inf" | ".nan")
}

/// Splits off and reads the header. A value is a number only if it is spelt as JSON would write
/// it, and a boolean only as `true` or `false`, so `1.10` and `no` stay text.
/// A header that fails [`check_size`] has no fields.
pub fn parse(text: &str) -> Markdown<'_> {
    let Some((start, end, body)) = locate(text) else {
        let body = text::without_bom(text);
        let fields = Map::new();
        return Markdown { fields, body, has_frontmatter: false, strict_error: None, header: "" };
    };
    let header = &text[start..end];
    let error = |offset, message| Some(SyntaxError::at(text, start + offset, message));
    let (fields, strict_error) = match oversize(header) {
        Some(message) => (Map::new(), error(0, message)),
        None => match read_once(header) {
            Ok(fields) => (fields, None),
            Err(invalid) => (lenient::read(header), error(invalid.offset, invalid.message)),
        },
    };
    Markdown { fields, body, has_frontmatter: true, strict_error, header }
}

/// Each step for each assistant asks for the same header, and copying is cheaper than parsing.
fn read_once(header: &str) -> Result<Map<String, Value>, SyntaxError> {
    type Headers = HashMap<String, Arc<Result<Map<String, Value>, SyntaxError>>>;
    static KNOWN: LazyLock<Mutex<Headers>> = LazyLock::new(Mutex::default);
    let known = locked(&KNOWN).get(header).cloned();
    let read = known.unwrap_or_else(|| {
        let read = Arc::new(yaml::read(header, yaml::YamlDialect::Exact));
        locked(&KNOWN).insert(header.to_owned(), Arc::clone(&read));
        read
    });
    Result::clone(&read)
}

/// The file with a valid header, if its description goes on over unindented lines. Claude Code
/// cannot read such a header, and other readers cut the description short.
pub fn with_description_rejoined(text: &str) -> Option<String> {
    let markdown = parse(text);
    let is_quoted = markdown.header.contains("description: \"");
    if markdown.strict_error.is_none() && !is_quoted || oversize(markdown.header).is_some() {
        return None;
    }
    let rejoined = lenient::with_run_on_description(markdown.header)?;
    let fields = if markdown.strict_error.is_some() { &rejoined } else { &markdown.fields };
    Some(render(fields, markdown.body))
}

/// The file with `key` set. A new key comes last.
pub fn with_field(text: &str, key: &str, value: impl Into<Value>) -> String {
    let rejoined = with_description_rejoined(text);
    let Markdown { mut fields, body, .. } = parse(rejoined.as_deref().unwrap_or(text));
    fields.insert(key.to_owned(), value.into());
    render(&fields, body)
}

/// The file with its header as it is, if `rewrite` changes the rest.
pub fn with_body(text: &str, rewrite: impl FnOnce(&str) -> Option<String>) -> Option<String> {
    let body = locate(text).map_or(text::without_bom(text), |(.., body)| body);
    rewrite(body).map(|new| text[..text.len() - body.len()].to_owned() + &new)
}

/// Refuses a file whose header is too large to be read.
pub fn check_size(text: &str) -> anyhow::Result<()> {
    let message = locate(text).and_then(|(start, end, _)| oversize(&text[start..end]));
    message.map_or(Ok(()), |message| Err(anyhow::anyhow!(message)))
}

/// Why `header` is not read, if it is past the limit.
pub fn oversize(header: &str) -> Option<String> {
    let limit = limits::YAML_HEADER_BYTES;
    (header.len() > limit)
        .then(|| format!("the frontmatter is larger than the limit of {} KiB", limit / 1024))
}

/// The start and end of the header between its `---` lines, and the body.
fn locate(text: &str) -> Option<(usize, usize, &str)> {
    let is_rule = |span: &std::ops::Range<usize>| text[span.clone()].trim_end() == "---";
    let mut spans = lines::spans(text).peekable();
    spans.next_if(is_rule)?;
    let start = spans.peek()?.start;
    let end = spans.find(is_rule)?.start;
    Some((start, end, spans.next().map_or("", |line| &text[line.start..])))
}
