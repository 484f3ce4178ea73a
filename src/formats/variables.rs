//! The one tokenizer for references such as `${NAME}`. What a name means is up to the caller.

use std::ops::Range;

use crate::model::text::{is_identifier, replaced};

/// The texts that open a reference; the first that fits is taken. A reference ends at the next `}`,
/// and one that is never closed is text. The opening `$` stands for a bare `$NAME`.
pub type Openers<'a> = &'a [&'a str];

pub const BRACED: Openers = &["${"];
/// As catalogs and server files have it: also opencode's spelling.
pub const PORTABLE: Openers = &["${", "{env:"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token<'a> {
    /// Never empty.
    Text(&'a str),
    Reference(Reference<'a>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference<'a> {
    pub span: Range<usize>,
    /// The whole reference.
    pub written: &'a str,
    /// All between the opening and the `}`, for a syntax without defaults.
    pub inside: &'a str,
    /// The inside up to `:-`.
    pub name: &'a str,
    /// The inside after `:-`.
    pub fallback: Option<&'a str>,
}

pub fn references<'a>(text: &'a str, syntax: Openers<'_>) -> impl Iterator<Item = Reference<'a>> {
    // Searching for a `}` that is not there, once for each opening, would not be linear.
    let last_close = text.rfind('}').unwrap_or_default();
    let mut end = 0;
    text.match_indices(['$', '{']).filter_map(move |(start, _)| {
        let open = syntax.iter().find(|open| start >= end && text[start..].starts_with(**open))?;
        let rest = &text[start + open.len()..];
        let (inside, close) = if *open == "$" {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
            (Some(name).filter(|name| is_identifier(name))?, 0)
        } else if start < last_close {
            (rest.split_once('}')?.0, 1)
        } else {
            return None;
        };
        end = start + open.len() + inside.len() + close;
        let (name, fallback) = inside.split_once(":-").unzip();
        let name = name.unwrap_or(inside);
        Some(Reference { span: start..end, written: &text[start..end], inside, name, fallback })
    })
}

pub fn tokens<'a>(text: &'a str, syntax: Openers<'_>) -> Vec<Token<'a>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    for reference in references(text, syntax) {
        tokens.push(Token::Text(&text[at..reference.span.start]));
        at = reference.span.end;
        tokens.push(Token::Reference(reference));
    }
    tokens.push(Token::Text(&text[at..]));
    tokens.retain(|token| *token != Token::Text(""));
    tokens
}

/// `text` with each reference replaced, in one pass.
pub fn replace<'a, T: AsRef<str>>(
    text: &'a str,
    syntax: Openers<'_>,
    mut value: impl FnMut(Reference<'a>) -> T,
) -> String {
    let values = references(text, syntax).map(|found| (found.span.clone(), value(found)));
    replaced(text, values).unwrap_or_else(|| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_openings_of_the_syntax_start_a_reference() {
        for (syntax, text, expected) in [
            (PORTABLE, "a${B:-x}{env:C}${env:D}$E", "a<B=x><C><env:D>$E"),
            (BRACED, r#"{"k":"${V}"} {env:C} ${open"#, r#"{"k":"<V>"} {env:C} ${open"#),
            (&["${", "$"], "$A_1/é$ $1 $${B:-$C}${", "<A_1>/é$ $1 $<B=$C>${"),
            (BRACED, "${A:-${B}}${}", "<A=${B>}<>"),
        ] {
            let shown = replace(text, syntax, |found| match found.fallback {
                Some(fallback) => format!("<{}={fallback}>", found.name),
                None => format!("<{}>", found.name),
            });
            assert_eq!(shown, expected);
            assert_eq!(replace(text, syntax, |found| &text[found.span]), text);
        }
    }
}
