//! Headers that look like YAML but are not, such as `description: Use when: x`.
//!
//! Each field is read alone, so a valid one means the same as in a valid header.

use serde_json::{Map, Value};

use super::yaml;

/// Below this, what does not parse is taken as text.
const DEEPEST: usize = 8;

/// In a description's examples these look like keys, as does a capitalised word.
const SPEAKERS: [&str; 3] = ["user", "assistant", "commentary"];

/// The fields, if the description goes on at the margin, as in `Examples: <example>` followed by
/// `user: …`.
pub(super) fn with_run_on_description(header: &str) -> Option<Map<String, Value>> {
    let lines: Vec<_> = header.lines().collect();
    let start = lines.iter().position(|line| line.starts_with("description:"))?;
    let last_closing = lines.iter().rposition(|line| line.contains("</example>"));
    let (mut end, mut is_open) = (start + 1, lines[start].contains("<example>"));
    while let Some(line) = lines.get(end) {
        let is_field = key_and_rest(line).is_some_and(|(key, _)| {
            key.starts_with(|c: char| c.is_ascii_lowercase()) && !SPEAKERS.contains(&key)
        });
        if is_field && !(is_open && Some(end) <= last_closing) {
            break;
        }
        is_open = (is_open || line.contains("<example>")) && !line.contains("</example>");
        end += 1;
    }
    let more = &lines[start + 1..end];
    more.iter().find(|line| line.starts_with(|c: char| !c.is_whitespace() && c != '#'))?;
    let first = lines[start]["description:".len()..].trim();
    let first = if matches!(first, "|" | "|-" | ">" | ">-") { "" } else { first };
    let whole = format!("{first}\n{}", more.join("\n"));
    let mut fields = map(&[&lines[..start], &["description:"], &lines[end..]].concat(), 0);
    fields.insert("description".to_owned(), unquoted(whole.trim()).into());
    Some(fields)
}

pub(super) fn read(header: &str) -> Map<String, Value> {
    map(&header.lines().collect::<Vec<_>>(), 0)
}

fn map(lines: &[&str], depth: usize) -> Map<String, Value> {
    let mut fields = Map::new();
    for field in lines.chunk_by(|_, next| key_and_rest(next).is_none()) {
        let Some((key, rest)) = key_and_rest(field[0]) else { continue };
        match yaml::read(&(field.join("\n") + "\n"), yaml::YamlDialect::Exact) {
            Ok(valid) => fields.extend(valid),
            Err(_) => {
                fields.insert(key.to_owned(), value(rest, &field[1..], depth));
            }
        }
    }
    fields
}

fn key_and_rest(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = unquoted(key.trim_end());
    let is_key = !key.is_empty() && !key.starts_with('#') && !key.contains(char::is_whitespace);
    (is_key && rest.chars().next().is_none_or(char::is_whitespace)).then(|| (key, rest.trim()))
}

fn value(first: &str, more: &[&str], depth: usize) -> Value {
    let more = dedent(more);
    match (first, more.first()) {
        ("", Some(line)) if depth < DEEPEST && line.starts_with("- ") => {
            let items = more.chunk_by(|_, next| !next.starts_with("- "));
            items.map(|item| list_item(item, depth + 1)).collect()
        }
        ("", Some(line)) if depth < DEEPEST && key_and_rest(line).is_some() => {
            map(&more, depth + 1).into()
        }
        ("|" | "|-" | "|+", _) => more.join("\n").into(),
        (">" | ">-" | ">+", _) => folded("", &more),
        _ => folded(first, &more),
    }
}

fn list_item(lines: &[&str], depth: usize) -> Value {
    let first = lines[0].trim_start_matches('-').trim();
    if key_and_rest(first).is_none() {
        return folded(first, &lines[1..]);
    }
    map(&[vec![first], dedent(&lines[1..])].concat(), depth).into()
}

fn folded(first: &str, more: &[&str]) -> Value {
    let words: Vec<_> = [first].into_iter().chain(more.iter().map(|line| line.trim())).collect();
    unquoted(words.join(" ").trim()).into()
}

/// The lines that hold something, less the indentation of the first.
fn dedent<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let filled = || lines.iter().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    let indent = filled().next().map_or("", |line| &line[..line.len() - line.trim_start().len()]);
    filled().map(|line| line.strip_prefix(indent).unwrap_or(line)).collect()
}

fn unquoted(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}
