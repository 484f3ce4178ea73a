//! What a credential looks like. Every command uses these rules.

mod masking;
mod names;
mod shapes;

use std::ops::Range;

pub use masking::{MASK, assignment_spans, mask, mask_assignments};
pub use names::{is_sensitive_name, is_sensitive_parameter};
pub use shapes::starts_like_token;

/// Words that tell a reader to put their own value there.
const PLACEHOLDER_MARKS: [&str; 15] = [
    "example",
    "placeholder",
    "changeme",
    "change-me",
    "change_me",
    "dummy",
    "sample",
    "replace",
    "redacted",
    "your",
    "xxxxx",
    "***",
    "...",
    "<",
    "{{",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    /// With its article, such as "a GitHub token".
    pub kind: &'static str,
    pub span: Range<usize>,
}

/// Vendor tokens and private keys, in order, leaving out placeholders.
pub fn find(bytes: &[u8]) -> Vec<Found> {
    // Documentation is full of expired web tokens, so that shape alone proves nothing.
    let is_real = |found: &Found| {
        found.kind != shapes::WEB_TOKEN
            && !is_placeholder(&String::from_utf8_lossy(&bytes[found.span.clone()]))
    };
    let mut found: Vec<_> =
        shapes::tokens(bytes).filter(is_real).chain(shapes::private_keys(bytes)).collect();
    found.sort_by_key(|found| found.span.start);
    found
}

/// Whether `value`, written under the key, header, flag or query parameter `name`, holds a
/// credential rather than a reference, a placeholder or an ordinary setting.
pub fn looks_like_credential(name: &str, value: &str) -> bool {
    let is_real_token = |found: Found| !is_placeholder(&value[found.span]);
    let is_real_in_url = |span: Range<usize>| is_opaque(&value[span]);
    shapes::tokens(value.as_bytes()).any(is_real_token)
        || shapes::private_keys(value.as_bytes()).next().is_some()
        || masking::url_spans(value).into_iter().any(is_real_in_url)
        || is_sensitive_name(name)
            && literal_spans(value, 0..value.len()).into_iter().any(|span| is_opaque(&value[span]))
}

/// Whether `word`, typed where the name of a variable belongs, is really a token.
pub fn looks_like_pasted_token(word: &str) -> bool {
    let is_random = |part: &str| is_long_hex(part) || changes_kind_often(part);
    let is_snake_case =
        word.contains('_') && (word == word.to_uppercase() || word == word.to_lowercase());
    shapes::tokens(word.as_bytes()).next().is_some()
        || starts_like_token(word)
        || word.split('_').any(is_random)
        || !is_snake_case && is_random(&word.replace(['-', '_'], ""))
}

fn is_long_hex(word: &str) -> bool {
    word.len() >= 20 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Names change between capitals, small letters and digits once a word; random text far more.
fn changes_kind_often(word: &str) -> bool {
    let changes = word.as_bytes().windows(2).filter(|pair| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    });
    word.len() >= 16 && changes.count() * 4 > word.len()
}

/// Whether `value` tells the reader to put their own there.
pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_padding = |tail: &[u8]| tail.iter().all(|byte| *byte == tail[0]);
    PLACEHOLDER_MARKS.iter().any(|mark| lower.contains(mark))
        || lower.as_bytes().last_chunk::<12>().is_some_and(|tail| is_padding(tail))
}

/// Whether a literal is unlike any word, number, path, address or variable name.
fn is_opaque(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_location = value.starts_with(['/', '~', '.', '%', '\\'])
        || value.contains("://")
        || value.contains(":\\")
        || [".json", ".pem", ".key", ".txt"].iter().any(|ending| value.ends_with(ending));
    let is_variable = value.contains('_') && !has(u8::is_ascii_lowercase);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && value.len() >= 7
        || has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase) && value.len() >= 16
        || !has(u8::is_ascii_punctuation) && value.len() >= 20;
    let is_sentence = value.split(' ').any(|word| word.bytes().all(|b| b.is_ascii_alphabetic()))
        && value.contains(' ');
    is_mixed && !is_location && !is_variable && !is_sentence && !is_placeholder(value)
}

/// The parts of `text[span]` that are neither a scheme such as `Bearer` nor a reference. The
/// default in `${NAME:-default}` is a literal.
fn literal_spans(text: &str, span: Range<usize>) -> Vec<Range<usize>> {
    let mut at = span.start + scheme_len(&text[span.clone()]);
    let mut from = at;
    let mut spans = Vec::new();
    while let Some(offset) = text[at..span.end].find(['$', '{']) {
        at += offset;
        let Some(len) = reference_len(&text[at..span.end]) else {
            at += 1;
            continue;
        };
        spans.push(from..at);
        if let Some(colon) = text[at..at + len].find(":-") {
            let default = at + colon + 2..at + len - 1;
            spans.push(default.start + scheme_len(&text[default.clone()])..default.end);
        }
        at += len;
        from = at;
    }
    spans.push(from..span.end);
    spans.retain(|span| text[span.clone()].contains(char::is_alphanumeric));
    spans
}

/// A header value without its leading `Bearer`, `Basic`, `Token` or `Bot`.
pub fn without_scheme(value: &str) -> &str {
    &value[scheme_len(value)..]
}

fn scheme_len(value: &str) -> usize {
    let is_scheme = |word: &str| {
        ["bearer", "basic", "token", "bot"].iter().any(|scheme| word.eq_ignore_ascii_case(scheme))
    };
    value.split_once(' ').filter(|(word, _)| is_scheme(word)).map_or(0, |(word, _)| word.len() + 1)
}

/// The length of the `${NAME}`, `{env:NAME}`, `{file:path}` or `$NAME` that `text` starts with.
fn reference_len(text: &str) -> Option<usize> {
    if let Some(rest) = ["${", "{env:", "{file:"].iter().find_map(|open| text.strip_prefix(open)) {
        let end = rest.find(['{', '}']).filter(|end| rest[*end..].starts_with('}'))?;
        return Some(text.len() - rest.len() + end + 1);
    }
    let rest = text.strip_prefix('$')?;
    let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let is_name = name.starts_with(|c: char| c.is_ascii_uppercase())
        && !name.contains(|c: char| c.is_ascii_lowercase());
    is_name.then_some(name.len() + 1)
}

#[cfg(test)]
mod tests;
