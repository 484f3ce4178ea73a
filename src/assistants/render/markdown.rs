//! Skills, agents and commands: Markdown whose frontmatter each client reads in its own way.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::assistants::mapper::Mapper;
use crate::catalog::package::{Part, Payload};
use crate::formats::frontmatter::{self, Markdown};
use crate::model::error::skip;
use crate::model::limits;
use crate::sys::blob::{Blob, Files};

pub fn text_field<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    fields.get(key)?.as_str().filter(|text| !text.trim().is_empty())
}

/// A header past the limit is not read, so the part would be installed without its fields.
pub fn check_header_size(part: &Part) -> Result<()> {
    let checked = match &part.payload {
        Payload::Agent(text) | Payload::Command(text) => frontmatter::check_size(text),
        Payload::Skill(files) => (files.get("SKILL.md"))
            .filter(|file| file.size() > limits::YAML_HEADER_BYTES as u64)
            .map_or(Ok(()), |file| frontmatter::check_size(&file.text()?)),
        _ => Ok(()),
    };
    checked.with_context(|| format!("{} {}", part.payload.noun(), part.name))
}

/// The `description`, without which `client` passes the file over.
pub fn description<'a>(markdown: &'a Markdown<'_>, client: &str) -> Result<&'a str> {
    let cause = match markdown.fields.get("description") {
        Some(Value::String(text)) if !text.trim().is_empty() => return Ok(text),
        None | Some(Value::Null | Value::String(_)) => "its frontmatter has no description",
        Some(_) => "its description is not text, for lack of quotes",
    };
    skip(format!("{cause}, and {client} would not load it"))
}

/// The file rewritten with a `name`, and as valid YAML, if it lacks either.
pub fn repaired(markdown: &Markdown<'_>, name: &str) -> Option<String> {
    let has_name = text_field(&markdown.fields, "name").is_some();
    if has_name && markdown.strict_error.is_none() {
        return None;
    }
    let mut fields = markdown.fields.clone();
    if !has_name {
        fields.shift_insert(0, "name".to_owned(), name.into());
    }
    Some(frontmatter::render(&fields, markdown.body))
}

/// The name that a client which goes by the frontmatter reads.
pub fn declared_name<'a>(markdown: &'a Markdown<'_>, or: &'a str) -> &'a str {
    text_field(&markdown.fields, "name").unwrap_or(or)
}

/// A skill for the clients that go by its frontmatter and not by its folder, and its name there.
pub fn portable_skill(to: &mut Mapper<'_>, files: &Files, name: &str) -> Result<(Files, String)> {
    let mut files = files.clone();
    let text = crate::assistants::shared::skills::adapt(to, &mut files)?;
    let markdown = frontmatter::parse(&text);
    files.extend(
        repaired(&markdown, name).map(|text| ("SKILL.md".to_owned(), Blob::from_text(&text))),
    );
    Ok((files, declared_name(&markdown, name).to_owned()))
}

/// The tool names under `key`, written as a list or with commas; `None` if the key is absent.
pub fn tool_names(fields: &Map<String, Value>, key: &str) -> Option<Vec<String>> {
    let split = |text: &str| {
        let mut depth = 0_i32;
        let is_separator = move |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth <= 0 && (c == ',' || c.is_whitespace())
        };
        text.split(is_separator)
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    match fields.get(key)? {
        Value::Null => None,
        Value::String(text) => Some(split(text)),
        Value::Array(items) => {
            Some(items.iter().filter_map(Value::as_str).flat_map(split).collect())
        }
        // Unreadable: the narrowest reading is that it names no tool.
        _ => Some(Vec::new()),
    }
}

/// Lists the frontmatter keys that are not among `handled`.
pub fn report_dropped(to: &mut Mapper<'_>, fields: &Map<String, Value>, handled: &[&str]) {
    let dropped: Vec<_> =
        fields.keys().map(String::as_str).filter(|key| !handled.contains(key)).collect();
    if !dropped.is_empty() {
        to.remark(format!(
            "left out: frontmatter that {} does not share: {}",
            to.assistant.title(),
            dropped.join(", ")
        ));
    }
}
