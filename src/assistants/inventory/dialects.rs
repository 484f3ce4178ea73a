//! Spellings of a reference that several clients share, turned into a catalog's `${NAME}`.

use serde_json::Value;

use super::Config;
use crate::mcp::template::{Piece, Template};

fn rewrite(config: &mut Config, respell: &impl Fn(&str) -> String) {
    fn visit(value: &mut Value, respell: &impl Fn(&str) -> String) {
        match value {
            Value::String(text) => *text = respell(text),
            Value::Array(items) => items.iter_mut().for_each(|item| visit(item, respell)),
            Value::Object(fields) => rewrite(fields, respell),
            _ => {}
        }
    }
    config.values_mut().for_each(|value| visit(value, respell));
}

/// A bare `$NAME`, as Gemini CLI and Copilot take it. Only a name in capitals that starts a word
/// counts, since a password may hold a `$` too.
pub fn bare_dollars(config: &mut Config) {
    rewrite(config, &|text| {
        let mut pieces = text.split('$');
        let mut spelt = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
            let is_reference = name.starts_with(|c: char| c.is_ascii_uppercase())
                && name == name.to_uppercase()
                && !spelt.ends_with(char::is_alphanumeric);
            spelt += &if is_reference { format!("${{{name}}}{rest}") } else { format!("${piece}") };
        }
        spelt
    });
}

/// `${env:NAME}` and the other variables of VS Code and Cursor.
pub fn editor_variables(config: &mut Config) {
    rewrite(config, &|text| {
        let Ok(Template(pieces)) =
            Template::parse::<std::convert::Infallible>(text, &mut |found| {
                let spelt = match (found.name, found.name.split_once(':'), found.fallback) {
                    (name, _, Some(fallback)) => format!("${{{name}:-{fallback}}}"),
                    (_, Some(("env", name)), _) => format!("${{{name}}}"),
                    (_, Some(("input", id)), _) => {
                        format!("${{{}}}", id.to_uppercase().replace(['-', '.'], "_"))
                    }
                    ("userHome", ..) => "${HOME}".to_owned(),
                    ("pathSeparator" | "/", ..) => "/".to_owned(),
                    (name, ..) => format!("${{{name}}}"),
                };
                Ok(vec![Piece::Text(spelt)])
            });
        let texts = pieces.into_iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text),
            _ => None,
        });
        texts.collect()
    });
}
