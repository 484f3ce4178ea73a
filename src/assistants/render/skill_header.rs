//! What Copilot, Codex and opencode refuse in a skill's frontmatter, and the same meaning in a form
//! that they load. Claude Code loads all of these, and its reading is the one that is kept.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::assistants::output::Output;
use crate::formats::frontmatter::{self, Markdown};
use crate::model::text;
use crate::sys::blob::{Blob, Files};

/// The Agent Skills limit. Copilot counts UTF-16 units.
const DESCRIPTION_LENGTH: usize = 1024;

/// Codex's own settings for a skill.
pub const CODEX_FILE: &str = "agents/openai.yaml";
pub const CODEX_POLICY: &str = "allow_implicit_invocation";
const MANUAL: &str = "disable-model-invocation";

/// A field for which a client refuses the skill.
pub struct RefusedField {
    pub key: &'static str,
    /// What the field must be.
    pub expected: &'static str,
    /// `None` removes the field.
    replacement: Option<Value>,
}

pub fn refusals(skill: &Markdown<'_>) -> Vec<RefusedField> {
    let keys = [
        "name",
        "description",
        "argument-hint",
        "allowed-tools",
        "user-invocable",
        "disable-model-invocation",
        "metadata",
    ];
    keys.into_iter().filter_map(|key| refusal(skill, key)).collect()
}

fn refusal(skill: &Markdown<'_>, key: &'static str) -> Option<RefusedField> {
    let value = skill.fields.get(key)?;
    let (expected, replacement) = match (key, value) {
        ("description", Value::String(text)) if length(text) > DESCRIPTION_LENGTH => {
            ("at most 1024 characters", Some(shortened(text).into()))
        }
        ("name" | "description" | "argument-hint", Value::Null) => return None,
        ("name" | "description" | "argument-hint", _) if !skill.is_text(key) => {
            ("text", Some(as_text(value).into()))
        }
        ("allowed-tools", Value::Array(tools)) if tools.iter().all(Value::is_string) => {
            return None;
        }
        ("allowed-tools", _) if !value.is_string() => ("text, or a list of tool names", None),
        ("user-invocable" | "disable-model-invocation", _) if !value.is_boolean() => {
            ("true or false", Some(is_on(value).into()))
        }
        ("metadata", Value::Object(metadata)) => {
            let short = metadata.get("short-description");
            let short = short.filter(|short| short.is_array() || short.is_object())?;
            let mut metadata = metadata.clone();
            metadata.insert("short-description".to_owned(), as_text(short).into());
            ("a map whose short-description is text", Some(metadata.into()))
        }
        ("metadata", _) if !value.is_null() => ("a map", Some(json!({ "value": as_text(value) }))),
        _ => return None,
    };
    Some(RefusedField { key, expected, replacement })
}

/// Rewrites `SKILL.md` if a client would refuse its frontmatter, and returns its text.
pub fn adapt(out: &mut Output<'_>, files: &mut Files) -> Result<String> {
    let file = files.get_mut("SKILL.md").context("SKILL.md is missing")?;
    let mut text = file.text().context("SKILL.md")?;
    if let Some(summary) = implied_description(&frontmatter::parse(&text))
        && out.adapts()
    {
        out.remark("adapted: its first line is its description, as in Claude Code");
        text = frontmatter::with_field(&text, "description", summary);
        *file = Blob::from_text(&text);
    }
    let skill = frontmatter::parse(&text);
    let refusals = refusals(&skill);
    if refusals.is_empty() || !out.adapts() {
        return Ok(text);
    }
    for refusal in &refusals {
        out.remark(format!("adapted: {} must be {}", refusal.key, refusal.expected));
    }
    let adapted = adapted(&skill, refusals);
    *file = Blob::from_text(&adapted);
    Ok(adapted)
}

/// The file with `refusals` fixed. A description that is cut short opens the text in full.
fn adapted(skill: &Markdown<'_>, refusals: Vec<RefusedField>) -> String {
    let (mut fields, mut body) = (skill.fields.clone(), skill.body.to_owned());
    for RefusedField { key, replacement, .. } in refusals {
        let former = match replacement {
            Some(value) => fields.insert(key.to_owned(), value),
            None => fields.shift_remove(key),
        };
        if let Some(Value::String(whole)) = former
            && key == "description"
            && fields[key] != whole
        {
            body = format!("{}\n\n{body}", whole.trim_end());
        }
    }
    frontmatter::render(&fields, &body)
}

/// What Claude Code shows for a skill that has no description.
fn implied_description(skill: &Markdown<'_>) -> Option<String> {
    let is_blank = |it: &Value| it.is_null() || it.as_str().is_some_and(|it| it.trim().is_empty());
    let mut lines = skill.body.lines().map(|line| line.trim_start_matches('#').trim());
    let first = lines.find(|line| !line.is_empty())?;
    // A header that lacks its closing line is not one, and may have held restrictions.
    (skill.fields.get("description").is_none_or(is_blank) && first != "---")
        .then(|| first.to_owned())
}

pub fn codex_settings(settings: &str) -> Map<String, Value> {
    let header = format!("---\n{}\n---\n", settings.trim_start_matches(['\u{feff}', '-']));
    frontmatter::parse(&header).fields
}

/// Marks a skill as manual if its author did so only for Codex, and tells whether it did.
pub fn follow_codex_policy(files: &mut Files) -> bool {
    let text_of = |path| files.get(path).and_then(|file| file.text().ok());
    let settings = text_of(CODEX_FILE).map(|settings| Value::from(codex_settings(&settings)));
    let text =
        settings.filter(|it| it["policy"][CODEX_POLICY] == false).and_then(|_| text_of("SKILL.md"));
    let Some(text) = text.filter(|text| !frontmatter::parse(text).fields.contains_key(MANUAL))
    else {
        return false;
    };
    files.insert(
        "SKILL.md".to_owned(),
        Blob::from_text(&frontmatter::with_field(&text, MANUAL, true)),
    );
    true
}

/// Whether only the user may start the skill.
pub fn is_manual(fields: &Map<String, Value>) -> bool {
    fields.get(MANUAL).is_some_and(is_on)
}

fn is_on(value: &Value) -> bool {
    ["true", "yes", "on", "1"].contains(&as_text(value).to_lowercase().as_str())
}

/// What the author typed: `[file]` is a hint to them, and a list to YAML.
fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", text::join(items.iter().map(as_text), ", ")),
        Value::Object(fields) => {
            let pair = |(key, value): (&String, &Value)| match value {
                Value::Null => key.clone(),
                _ => format!("{key}: {}", as_text(value)),
            };
            format!("{{{}}}", text::join(fields.iter().map(pair), ", "))
        }
        _ => value.to_string(),
    }
}

fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Ends at a word, if one ends in the second half of what fits.
fn shortened(text: &str) -> String {
    let mut units = 0;
    let overflows = |c: char| {
        units += c.len_utf16();
        units >= DESCRIPTION_LENGTH
    };
    let fitting = text.split(overflows).next().unwrap_or_default();
    let end = fitting.rfind(char::is_whitespace).filter(|end| *end > fitting.len() / 2);
    format!("{}…", fitting[..end.unwrap_or(fitting.len())].trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapt(header: &str) -> String {
        let text = format!("---\n{header}\n---\nGo.\n");
        let skill = frontmatter::parse(&text);
        let adapted = adapted(&skill, refusals(&skill));
        assert!(refusals(&frontmatter::parse(&adapted)).is_empty(), "{adapted}");
        adapted
    }

    #[test]
    fn each_field_keeps_the_meaning_that_claude_code_gives_it() {
        for (written, expected) in [
            ("argument-hint: [file, line]", json!({"argument-hint": "[file, line]"})),
            ("argument-hint: {path}", json!({"argument-hint": "{path}"})),
            ("description: 1.10", json!({"description": "1.10"})),
            ("name: 2024-01-01", json!({"name": "2024-01-01"})),
            ("disable-model-invocation: yes", json!({"disable-model-invocation": true})),
            ("user-invocable: \"false\"", json!({"user-invocable": false})),
            ("allowed-tools:\nlicense: MIT", json!({"license": "MIT"})),
            ("metadata: [a]", json!({"metadata": {"value": "[a]"}})),
            (
                "metadata: {short-description: [a]}",
                json!({"metadata": {"short-description": "[a]"}}),
            ),
        ] {
            let text = format!("---\n{written}\n---\n");
            assert_eq!(refusals(&frontmatter::parse(&text)).len(), 1, "{written}");
            assert_eq!(Value::from(frontmatter::parse(&adapt(written)).fields), expected);
        }
    }

    #[test]
    fn a_long_description_is_cut_to_fit_and_opens_the_text_whole() {
        for whole in ["word ".repeat(300) + "end", "😀".repeat(513), "é".repeat(1025)] {
            let adapted = adapt(&format!("description: {whole}"));
            let skill = frontmatter::parse(&adapted);
            assert_eq!(skill.body, format!("{whole}\n\nGo.\n"));
            assert!(length(skill.fields["description"].as_str().unwrap()) > 1000);
        }
        assert!(adapt(&format!("description: {}", "é".repeat(1024))).ends_with("é\n---\nGo.\n"));
    }
}
