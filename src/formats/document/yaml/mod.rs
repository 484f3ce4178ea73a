//! YAML documents. Each edit is read back, and refused unless it means just what was asked.

mod blocks;
mod outline;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use self::blocks::{Blocks, without_line_end};
use self::outline::YamlBody;
use super::changes::{Changes, StepRef};
use super::{Edit, Scaffold, Seed, Step, SyntaxError, gap};
use crate::formats::frontmatter::yaml;
use crate::formats::lines;
use crate::formats::scaffold::Was;
use crate::model::limits;
use crate::model::text::without_bom;

pub(super) fn read(text: &str) -> Result<Map<String, Value>, SyntaxError> {
    read_body(without_bom(text))
}

fn read_body(body: &str) -> Result<Map<String, Value>, SyntaxError> {
    if body.len() > limits::YAML_BYTES {
        let message = format!("longer than the limit of {} MiB", limits::YAML_BYTES >> 20);
        return Err(SyntaxError::at(body, 0, message));
    }
    // Parsers differ on whether it is part of the key that follows.
    if let Some(offset) = body.find('\u{feff}') {
        return Err(SyntaxError::at(body, offset, "a stray byte order mark"));
    }
    yaml::read(body, yaml::YamlDialect::Exact)
}

pub(super) fn count_comments(text: &str) -> usize {
    outline::count_comments(without_bom(text))
}

pub(super) fn splice(
    text: Option<&str>,
    edits: &[Edit],
    seed: &Seed,
    scaffold: &Scaffold,
) -> Result<(Option<String>, Scaffold)> {
    let (bom, source) = lines::split_bom(text.unwrap_or_default());
    let mut done = edit(source, edits, &seed.keys, scaffold)?;
    let mut was = scaffold.file().filter(|was| !matches!(was, Was::Empty(_))).cloned();
    if done.is_new {
        was = text.and(was).or(lines::vacancy(text)).or(Some(Was::Blank(String::new())));
    }
    let Some(was) = was else {
        return Ok((text.map(|_| [bom, &done.text].concat()), done.scaffold));
    };
    let seeded = scaffold.seeded(seed);
    if done.fields.iter().all(|(key, value)| seeded.get(key) == Some(value)) {
        let remove = |key: &String| Edit::Remove { path: vec![Step::Key(key.clone())] };
        let removals = Vec::from_iter(done.fields.keys().map(remove));
        let rest = edit(&done.text, &removals, &[], &Scaffold::default())?.text;
        if count_comments(&rest) == count_comments(&done.text) {
            let rest = match was {
                _ if !matches!(rest.trim(), "" | "{}") => Some(rest),
                Was::Blank(space) => Some(space),
                _ => None,
            };
            return Ok((rest.map(|rest| [bom, &rest].concat()), Scaffold::default()));
        }
    }
    done.scaffold.record_file(was, seeded);
    Ok((Some([bom, &done.text].concat()), done.scaffold))
}

struct Edited {
    text: String,
    fields: Map<String, Value>,
    scaffold: Scaffold,
    /// Whether the text has got its first content.
    is_new: bool,
}

fn edit(
    source: &str,
    edits: &[Edit],
    seeds: &[(String, Value)],
    scaffold: &Scaffold,
) -> Result<Edited> {
    let mut value = Value::Object(read_body(source)?);
    let root = outline::parse(source).context(
        "the file has a `? key`, or a pair without braces in a `[list]`, but must be plain YAML",
    )?;
    let is_vacant = matches!(root, YamlBody::Empty);
    let changes = Changes::gather(if is_vacant { seeds } else { &[] }, edits, scaffold)?;
    let mut blocks = Blocks::new(source);
    let text = match &root {
        YamlBody::Empty if !changes.adds => source.to_owned(),
        YamlBody::Empty => {
            let block = blocks.edit(&[], 0, &value, &changes)?.text;
            let before = if source.ends_with('\n') { gap::without_lead(source) } else { source };
            match source.trim() {
                "" => [without_line_end(&block), lines::line_end(source)].concat(),
                _ => [before, &block, &source[before.len()..]].concat(),
            }
        }
        YamlBody::Block(entries) => {
            let (before, after) = blocks.around(0, entries, source.len());
            let rest = blocks.edit(entries, 0, &value, &changes)?.text + after;
            let is_first = entries.first().is_some_and(|it| !gap::has_break(&source[..it.start]));
            [before, if is_first { without_line_end(&rest) } else { &rest }].concat()
        }
        YamlBody::Inline(node) if node.as_object().is_some() => {
            let was = changes.was.filter(|was| matches!(was, Was::Empty(_)));
            let object = blocks.edit_brackets(node, 0, &changes, was)?.unwrap_or_default();
            [&source[..node.span.start], &object, &source[node.span.end..]].concat()
        }
        _ => bail!("the document has another style, but must be lines of the form `key: value`"),
    };
    apply(&mut value, &changes);
    let means_the_same = |fields: &Map<String, Value>| {
        pruned(fields.clone().into(), &changes) == pruned(value, &changes)
    };
    let Some(fields) = read_body(&text).ok().filter(means_the_same) else {
        ensure!(
            !outline::has_alias(source),
            "an anchor (`&`) and its alias (`*`) tie this part to another"
        );
        bail!("the edit would change what is beside it, such as a text after `|+`");
    };
    Ok(Edited { text, fields, scaffold: blocks.editor.scaffold, is_new: is_vacant && changes.adds })
}

/// Makes `changes` to a value, with no regard to text.
fn apply(value: &mut Value, changes: &Changes) {
    if let Some(new) = changes.set {
        return value.clone_from(new);
    }
    if value.is_null() && changes.adds {
        *value = if changes.needs_list() { Value::Array(Vec::new()) } else { Map::new().into() };
    }
    match value {
        Value::Object(fields) => {
            for (key, child) in changes.children.iter().filter_map(|it| Some((it.0.key()?, it.1))) {
                if child.remove {
                    fields.remove(key);
                }
                if child.writes() || fields.contains_key(key) {
                    apply(fields.entry(key).or_insert(Value::Null), child);
                }
            }
        }
        Value::Array(items) => {
            let count = items.len();
            let mut placed = Vec::new();
            for (new, before) in &changes.inserts {
                placed.push((before.unwrap_or(count).min(count), (*new).clone()));
            }
            for (index, mut item) in items.drain(..).enumerate() {
                match changes.children.get(&StepRef::Index(index)) {
                    Some(child) if child.remove && !child.writes() => continue,
                    Some(child) => apply(&mut item, child),
                    None => {}
                }
                placed.push((index, item));
            }
            placed.sort_by_key(|(index, _)| *index);
            items.extend(placed.into_iter().map(|(_, item)| item));
        }
        _ => {}
    }
}

/// `value` without the scaffold that holds nothing, which an edit may take down.
fn pruned(mut value: Value, changes: &Changes) -> Value {
    for (key, child) in changes.children.iter().filter_map(|it| Some((it.0.key()?, it.1))) {
        let Some(field) = value.get_mut(key) else { continue };
        *field = pruned(field.take(), child);
        if child.was.is_some() && is_empty(field) {
            value.as_object_mut().and_then(|fields| fields.remove(key));
        }
    }
    value
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}
