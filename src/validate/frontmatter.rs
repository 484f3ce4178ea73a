//! The frontmatter of a skill, agent or command, judged as Claude Code reads it.

use std::ops::Range;

use serde_json::{Map, Value};

use super::report::FileKind;
use crate::assistants::clients::claude::is_agent_name;
use crate::assistants::render::skill_header::{self, RefusedField};
use crate::formats::frontmatter::yaml::{self, YamlDialect};
use crate::formats::frontmatter::{self, oversize};
use crate::formats::json::SyntaxError;
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// `installed_as` is the name that rigger gives the file, where that must be its `name` too.
pub fn check(text: &str, kind: FileKind, installed_as: Option<&str>) -> Vec<Diagnostic> {
    let Some(span) = locate(text) else {
        return vec![undescribed(kind, "frontmatter", "the file has no frontmatter")];
    };
    let line = |number: usize| line_span(text, &span, number);
    let invalid = |number, message| {
        Diagnostic::error("invalid-frontmatter", "frontmatter", line(number), message)
    };
    let header = &text[span.clone()];
    if let Some(message) = oversize(header) {
        return vec![invalid(1, message).fix("move long text below the closing `---`")];
    }
    let fields = match read(header) {
        Ok(fields) => fields,
        Err(SyntaxError { line, message, .. }) => {
            let message = format!(
                "the frontmatter is not valid YAML ({message}); Claude Code drops all of its fields"
            );
            let fix = "write `key: value` lines, and put free text in double quotes";
            return vec![invalid(line, message).fix(fix)];
        }
    };
    let line_of = |key: &str| {
        let is_key = |written: &str| written.trim_end().trim_matches(['"', '\'']) == key;
        let lines =
            (1..).zip(header.lines()).filter(|(_, line)| line.split(':').take(1).any(is_key));
        line(lines.last().map_or(1, |(number, _)| number))
    };
    let mut out = Vec::new();
    for (key, value) in &fields {
        let at = || line_of(key);
        match (key.as_str(), value) {
            (_, Value::Null) => {}
            ("name", Value::String(name)) if kind == FileKind::Agent && !is_agent_name(name) => {
                let message =
                    "Claude Code does not load an agent whose name holds `:` or starts with `-`";
                let warning = Diagnostic::warning("invalid-name", key, at(), message);
                out.push(warning.fix("use letters, digits and hyphens"));
            }
            ("name", Value::String(name)) if kind != FileKind::Command => {
                out.extend(installed_as.filter(|own| own != name).map(|own| mismatch(own, at())));
            }
            ("metadata", value) if kind != FileKind::Agent && !value.is_object() => {
                let message = "`metadata` must hold `key: value` lines; Claude Code drops it";
                out.push(Diagnostic::warning("invalid-frontmatter", key, at(), message));
            }
            _ => out.extend(expected(kind, key, value).map(|expected| {
                let message = format!("`{key}` must be {expected}; Claude Code drops it");
                Diagnostic::error("invalid-frontmatter", key, at(), message)
            })),
        }
    }
    if kind == FileKind::Skill {
        for RefusedField { key, expected, .. } in skill_header::refusals(&frontmatter::parse(text))
        {
            if out.iter().all(|found| found.path != key) {
                let message = format!(
                    "`{key}` must be {expected}, or other assistants refuse the skill; rigger installs an adapted copy for them"
                );
                let fix = format!("make it {expected}; quotes make any value text");
                out.push(
                    Diagnostic::warning("unportable-skill", key, line_of(key), message).fix(fix),
                );
            }
        }
    }
    let description = fields.get("description").unwrap_or(&Value::Null);
    if description.is_null() || description.as_str().is_some_and(|text| text.trim().is_empty()) {
        out.push(undescribed(kind, "description", "the frontmatter has no description"));
    }
    out
}

/// Unlike [`frontmatter::parse`], which saves what it can, this fails where Claude Code gives up.
fn read(header: &str) -> Result<Map<String, Value>, SyntaxError> {
    let header = header.replace(|c: char| c.is_control() && !c.is_whitespace(), "?");
    yaml::read(&header, YamlDialect::ClaudeCode).or_else(|_| {
        let repaired: String = header.lines().map(|line| repaired(line) + "\n").collect();
        yaml::read(&repaired, YamlDialect::ClaudeCode)
    })
}

/// Before its second try, Claude Code quotes top-level values that hold YAML's punctuation, and
/// turns leading tabs into spaces.
fn repaired(line: &str) -> String {
    let is_key = |key: &str| key.bytes().all(|b| b.is_ascii_alphabetic() || b"_-".contains(&b));
    let pair = line.split_once(':').filter(|(key, _)| !key.is_empty() && is_key(key));
    let Some((key, value)) = pair.filter(|(_, rest)| rest.starts_with(char::is_whitespace)) else {
        let rest = line.trim_start_matches('\t');
        return "  ".repeat(line.len() - rest.len()) + rest;
    };
    let value = value.trim_start();
    let is_between = |open, close| value.starts_with(open) && value.ends_with(close);
    let is_kept = is_between('"', '"')
        || is_between('\'', '\'')
        || is_between('[', ']') && yaml::read(line, YamlDialect::ClaudeCode).is_ok();
    let is_special = value.contains(|c| "{}[]*&#!|>%@`".contains(c))
        || value.contains(": ")
        || value.starts_with(',');
    if is_special && !is_kept {
        format!("{key}: '{}'", value.replace('\'', "''"))
    } else {
        line.to_owned()
    }
}

/// What `key` should hold, if `value` is not that.
fn expected(kind: FileKind, key: &str, value: &Value) -> Option<&'static str> {
    let is_shell = |name: &str| matches!(&*name.trim().to_lowercase(), "bash" | "powershell");
    match (key, value) {
        ("name" | "allowed-tools", Value::String(_)) => None,
        ("allowed-tools", Value::Array(tools)) if tools.iter().all(Value::is_string) => None,
        ("name", _) | ("description", Value::Array(_) | Value::Object(_)) => {
            Some("text, in quotes if it looks like something else")
        }
        ("allowed-tools", _) => Some("text, or a list of tool names"),
        ("shell", Value::String(name)) if is_shell(name) => None,
        ("shell", _) if kind != FileKind::Agent => Some("`bash` or `powershell`"),
        _ => None,
    }
}

fn undescribed(kind: FileKind, path: &str, cause: &str) -> Diagnostic {
    let outcome = match kind {
        FileKind::Command => "people see no summary of the command",
        _ => "assistants skip it, or never choose it",
    };
    Diagnostic::warning("missing-description", path, 0..1, format!("{cause}, so {outcome}"))
        .fix("start the file with `---`, `description: …` and `---`")
}

fn mismatch(own: &str, span: Range<usize>) -> Diagnostic {
    let message = "some assistants go by this name, and others by the entry's or skip the file";
    Diagnostic::warning("name-mismatch", "name", span, message).fix(format!("write `name: {own}`"))
}

/// Claude Code ends the header at the next `---`, even in the middle of a line.
fn locate(text: &str) -> Option<Range<usize>> {
    let (first, rest) = text::without_bom(text).split_once('\n')?;
    let start = text.len() - rest.len();
    (first.trim_end() == "---").then_some(start..start + rest.find("---")?)
}

/// The header's line `number`, counted from 1, or its last.
fn line_span(text: &str, header: &Range<usize>, number: usize) -> Range<usize> {
    let lines = text[header.clone()].split_inclusive('\n').take(number);
    lines
        .fold((header.start, header.start..header.start), |(at, _), line| {
            (at + line.len(), at..at + line.trim_end().len())
        })
        .1
}
