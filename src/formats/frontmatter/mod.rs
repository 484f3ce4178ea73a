//! The YAML header of a Markdown file.

mod lenient;
mod write;
mod yaml;

use serde_json::{Map, Value};

use super::json::SyntaxError;
use super::lines;
use crate::{limits, text};

pub use write::render;

#[derive(Debug, Clone)]
pub struct Markdown<'a> {
    pub fields: Map<String, Value>,
    /// Everything after the closing `---` line, or the whole text without its BOM.
    pub body: &'a str,
    pub has_frontmatter: bool,
    /// Why the header is not valid YAML, if `fields` had to be read line by line.
    pub strict_error: Option<SyntaxError>,
}

/// Splits off and reads the header. A value is a number only if it is spelt as JSON would write
/// it, and a boolean only as `true` or `false`, so `1.10` and `no` stay text.
/// A header that fails [`check_size`] has no fields.
pub fn parse(text: &str) -> Markdown<'_> {
    let Some((start, end, body)) = locate(text) else {
        let body = text::without_bom(text);
        return Markdown { fields: Map::new(), body, has_frontmatter: false, strict_error: None };
    };
    let header = &text[start..end];
    if let Some(message) = oversize(header) {
        let strict_error = Some(SyntaxError::at(text, start, message));
        return Markdown { fields: Map::new(), body, has_frontmatter: true, strict_error };
    }
    let (fields, strict_error) = match yaml::read(header) {
        Ok(fields) => (fields, None),
        Err(invalid) => {
            let error = SyntaxError::at(text, start + invalid.offset, invalid.message);
            (lenient::read(header), Some(error))
        }
    };
    Markdown { fields, body, has_frontmatter: true, strict_error }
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
