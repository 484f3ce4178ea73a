//! References for Gemini CLI and Copilot, which expand a bare `$NAME` as well as `${NAME}`.

use anyhow::Result;

use crate::assistants::startup::Environment;
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::skip;

/// Neither client has an escape, but both leave alone the default of a variable that is not set.
pub fn verbatim(text: &str) -> String {
    format!("${{RIGGER_UNSET:-{text}}}")
}

pub fn reference(variable: &Variable) -> Result<String> {
    match &variable.fallback {
        None => Ok(format!("${{{}}}", variable.name)),
        Some(fallback) if expands(fallback) => {
            skip(format!("the default of {} holds a \"$\" that would be expanded", variable.name))
        }
        Some(fallback) => Ok(format!("${{{}:-{fallback}}}", variable.name)),
    }
}

pub fn expands(text: &str) -> bool {
    text.split('$').skip(1).any(opens_reference)
}

fn opens_reference(after_dollar: &str) -> bool {
    after_dollar.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '{')
}

/// `bound` with `dollar` in place of each `$` of its text that would start a reference.
pub fn protect(bound: &Bound, dollar: &str) -> Bound {
    let protected = |segment: &Segment| {
        let Segment::Text(text) = segment else { return segment.clone() };
        let mut pieces = text.split('$');
        let mut protected = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            protected.extend([if opens_reference(piece) { dollar } else { "$" }, piece]);
        }
        Segment::Text(protected)
    };
    bound.segments().iter().map(protected).collect()
}

/// `text` as these clients read it.
pub fn expand(env: &mut Environment<'_>, mut rest: &str) -> String {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let bare = after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len()));
        let braced = after.strip_prefix('{').and_then(|opened| opened.split_once('}'));
        let (value, after) = match braced.unwrap_or(bare) {
            (reference, remainder) if opens_reference(after) && !reference.is_empty() => {
                (env.read_with_default(reference), remainder)
            }
            _ => ("$".to_owned(), after),
        };
        expanded = expanded + before + &value;
        rest = after;
    }
    expanded + rest
}
