//! JSON documents: the file around the root object.

use anyhow::Context;
use serde_json::{Map, Value};

use super::changes::Changes;
use super::container::Container;
use super::editor::DocumentEditor;
use super::style::{Style, Syntax};
use super::{Edit, Scaffold, Seed, gap};
use crate::formats::json::{self, JsonDialect, Node, SyntaxError};
use crate::formats::lines;
use crate::formats::scaffold::Was;

pub(super) fn read(text: &str, dialect: JsonDialect) -> Result<Value, SyntaxError> {
    Ok(parse(text, dialect)?.map_or_else(|| Map::new().into(), |root| root.to_value()))
}

fn parse(text: &str, dialect: JsonDialect) -> Result<Option<Node<'_>>, SyntaxError> {
    match json::parse(text, dialect)? {
        Some(root) if root.as_object().is_none() => {
            let message = format!("the document is {}, but must be an object", root.type_name());
            Err(SyntaxError::at(text, root.span.start, message))
        }
        root => Ok(root),
    }
}

pub(super) fn splice(
    text: Option<&str>,
    dialect: JsonDialect,
    edits: &[Edit],
    seed: &Seed,
    scaffold: &Scaffold,
) -> anyhow::Result<(Option<String>, Scaffold)> {
    let source = text.unwrap_or_default();
    let root = parse(source, dialect)?;
    let seeds = if root.is_none() { seed.keys.as_slice() } else { &[] };
    let changes = Changes::gather(seeds, edits, scaffold)?;
    let style = Style::new(Syntax::Json, lines::line_end(source));
    let mut editor = DocumentEditor::new(source, seed.scalar_key.as_deref());
    let seeded = scaffold.seeded(seed);

    let (edited, file_was) = if let Some(root) = &root {
        let (root_was, file_was) = match changes.was {
            Some(Was::Empty(_)) => (changes.was, None),
            was => (None, was.cloned()),
        };
        let object = editor.rewrite(Some(root), &changes, root_was, &style)?.unwrap_or_default();
        ([&source[..root.span.start], &object, &source[root.span.end..]].concat(), file_was)
    } else {
        let comments = source.trim_end();
        let is_ours = text.is_none() || changes.was == Some(&Was::Absent);
        let is_ours = is_ours && !gap::has_comment(comments);
        if !changes.adds {
            return Ok((text.filter(|_| !is_ours).map(str::to_owned), Scaffold::default()));
        }
        let object = editor.rewrite(None, &changes, None, &style)?.unwrap_or_default();
        let separator = if gap::has_comment(comments) { style.line_end } else { "" };
        let was = if is_ours { Was::Absent } else { Was::Blank(source[comments.len()..].into()) };
        ([comments, separator, &object, style.line_end].concat(), Some(was))
    };

    let root = parse(&edited, dialect).context("the edit would break the file")?;
    if let (Some(was), Some(root)) = (file_was, root) {
        let (before, after) = (&edited[..root.span.start], &edited[root.span.end..]);
        if holds_only(&seeded, &edited, &root) && !gap::has_comment(after) {
            match &was {
                Was::Absent if !gap::has_comment(before) => return Ok((None, Scaffold::default())),
                Was::Blank(space) => {
                    return Ok((Some([before.trim_end(), space].concat()), Scaffold::default()));
                }
                _ => {}
            }
        }
        editor.scaffold.record_file(was, seeded);
    }
    Ok((Some(edited), editor.scaffold))
}

/// Whether `root` holds no comment, and nothing that is not in `seed`.
fn holds_only(seed: &Map<String, Value>, source: &str, root: &Node) -> bool {
    let mut fields = root.as_object().unwrap_or_default().iter();
    fields.all(|field| seed.get(&*field.key).is_some_and(|value| *value == field.value.to_value()))
        && Container::parse(source, root, &Style::new(Syntax::Json, "\n"))
            .is_some_and(|container| !container.has_comments())
}
