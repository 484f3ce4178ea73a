//! The frontmatter of a skill, agent or command, judged as Claude Code reads it.

mod header;

use std::ops::Range;

use self::header::{Fields, Typed};
use super::report::FileKind;
use crate::assistants::clients::claude::is_agent_name;
use crate::assistants::render::skill_header::{self, Refusal};
use crate::formats::frontmatter::{self, oversize};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

/// `installed_as` is the name that rigger gives the file, where that must be its `name` too.
pub fn check(text: &str, kind: FileKind, installed_as: Option<&str>) -> Vec<Diagnostic> {
    let Some(span) = locate(text) else {
        return vec![undescribed(kind, "frontmatter", "the file has no frontmatter")];
    };
    let line = |number: usize| line_span(text, &span, number);
    if let Some(message) = oversize(&text[span.clone()]) {
        let error = Diagnostic::error("invalid-frontmatter", "frontmatter", line(1), message);
        return vec![error.fix("move long text below the closing `---`")];
    }
    let fields = match header::read(&text[span.clone()]) {
        Ok(fields) => fields,
        Err(invalid) => {
            let message = format!(
                "the frontmatter is not valid YAML ({}); Claude Code drops all of its fields",
                invalid.cause
            );
            let error = Diagnostic::error(
                "invalid-frontmatter",
                "frontmatter",
                line(invalid.line),
                message,
            );
            return vec![error.fix("write `key: value` lines, and put free text in double quotes")];
        }
    };
    let mut out = Vec::new();
    for (key, (number, value)) in &fields {
        let at = || line(*number);
        match (key.as_str(), value) {
            (_, Typed::Null) => {}
            ("name", Typed::Text(name)) if kind == FileKind::Agent && !is_agent_name(name) => {
                let message =
                    "Claude Code does not load an agent whose name holds `:` or starts with `-`";
                let warning = Diagnostic::warning("invalid-name", key, at(), message);
                out.push(warning.fix("use letters, digits and hyphens"));
            }
            ("name", Typed::Text(name)) if kind != FileKind::Command => {
                out.extend(installed_as.filter(|own| own != name).map(|own| mismatch(own, at())));
            }
            ("metadata", value) if kind != FileKind::Agent && *value != Typed::Map => {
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
        for Refusal { key, expected, .. } in skill_header::refusals(&frontmatter::parse(text)) {
            if out.iter().all(|found| found.path != key) {
                let at = line(fields.get(key).map_or(1, |(number, _)| *number));
                let message = format!(
                    "`{key}` must be {expected}, or other assistants refuse the skill; rigger installs an adapted copy for them"
                );
                let fix = format!("make it {expected}; quotes make any value text");
                out.push(Diagnostic::warning("unportable-skill", key, at, message).fix(fix));
            }
        }
    }
    if lacks_description(&fields) {
        out.push(undescribed(kind, "description", "the frontmatter has no description"));
    }
    out
}

/// What `key` should hold, if `value` is not that.
fn expected(kind: FileKind, key: &str, value: &Typed) -> Option<&'static str> {
    let is_shell = |name: &str| matches!(&*name.trim().to_lowercase(), "bash" | "powershell");
    match (key, value) {
        ("name" | "allowed-tools", Typed::Text(_)) | ("allowed-tools", Typed::Texts) => None,
        ("name", _) | ("description", Typed::Texts | Typed::List | Typed::Map) => {
            Some("text, in quotes if it looks like something else")
        }
        ("allowed-tools", _) => Some("text, or a list of tool names"),
        ("shell", Typed::Text(name)) if is_shell(name) => None,
        ("shell", _) if kind != FileKind::Agent => Some("`bash` or `powershell`"),
        _ => None,
    }
}

fn lacks_description(fields: &Fields) -> bool {
    match fields.get("description") {
        Some((_, Typed::Text(text))) => text.trim().is_empty(),
        None | Some((_, Typed::Null)) => true,
        Some(_) => false,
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
