//! Skills, agents and commands: Markdown whose frontmatter each client reads in its own way.

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use super::shell_lines;
use crate::assistants::output::Output;
use crate::assistants::product::ScopedPath;
use crate::catalog::package::{Part, Payload};
use crate::catalog::plugin::prompts;
use crate::formats::frontmatter::{self, Markdown};
use crate::model::error::skip;
use crate::model::{limits, names, text};

pub fn text_field<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a str> {
    fields.get(key)?.as_str().filter(|text| !text.trim().is_empty())
}

/// A header past the limit is not read, so the part would be installed without its fields.
pub fn check_header_size(part: &Part) -> Result<()> {
    let checked = match &part.payload {
        Payload::Agent(text)
        | Payload::OwnAgent(text)
        | Payload::Command(text)
        | Payload::OwnCommand(text) => frontmatter::check_size(text),
        Payload::Skill(files) => (files.get("SKILL.md"))
            .filter(|file| file.size() > limits::YAML_HEADER_BYTES as u64)
            .map_or(Ok(()), |file| frontmatter::check_size(&file.text()?)),
        _ => Ok(()),
    };
    checked.with_context(|| format!("{} {}", part.payload.noun(), part.name))
}

/// For a client that reads the file as Claude Code does.
pub fn show_effects(out: &mut Output<'_>, text: &str) {
    prompts::effects(text).into_iter().for_each(|effect| out.effect(effect));
}

/// The `description`, without which `client` passes the file over.
pub fn description<'a>(markdown: &'a Markdown<'_>, client: &str) -> Result<&'a str> {
    let cause = match markdown.fields.get("description") {
        Some(Value::String(text)) if !text.trim().is_empty() => return Ok(text),
        None | Some(Value::Null | Value::String(_)) => "the frontmatter has no description",
        Some(_) => "the description is not text, for lack of quotes",
    };
    skip(format!("{cause}, and {client} would not load it"))
}

/// The file rewritten with a `name`, and as valid YAML, if it lacks either.
pub fn repaired(markdown: &Markdown<'_>, name: &str) -> Option<String> {
    match text_field(&markdown.fields, "name") {
        None => Some(with_name(markdown, name)),
        Some(_) if markdown.strict_error.is_none() => None,
        Some(_) => Some(frontmatter::render(&markdown.fields, markdown.body)),
    }
}

/// The file rewritten with this `name` as its first field.
pub fn with_name(markdown: &Markdown<'_>, name: &str) -> String {
    let mut fields = markdown.fields.clone();
    fields.shift_insert(0, "name".to_owned(), name.into());
    frontmatter::render(&fields, markdown.body)
}

/// The name that a client which goes by the frontmatter reads.
pub fn declared_name<'a>(markdown: &'a Markdown<'_>, or: &'a str) -> &'a str {
    text_field(&markdown.fields, "name").unwrap_or(or)
}

/// Lists the frontmatter keys that are not among `handled`.
pub fn report_dropped(out: &mut Output<'_>, fields: &Map<String, Value>, handled: &[&str]) {
    let dropped: Vec<_> =
        fields.keys().map(String::as_str).filter(|key| !handled.contains(key)).collect();
    if !dropped.is_empty() {
        out.remark(format!(
            "left out: frontmatter that {} does not share: {}",
            out.title(),
            dropped.join(", ")
        ));
    }
}

/// A command's text for a client that fills nothing in: the model is told what to put where.
pub fn plain_prompt(out: &mut Output<'_>, command: &Markdown<'_>) -> String {
    let body = without_shell_lines(out, command, false);
    if !body.contains("$ARGUMENTS") {
        return body;
    }
    let body = body.trim_end();
    format!("{body}\n\n`$ARGUMENTS` stands for what the user wrote after this command's name.\n")
}

/// A command's file for a client that fills in the arguments, and runs no shell line.
pub struct CommandFile {
    pub file: ScopedPath,
    /// Its word for `$ARGUMENTS`; `None` if it has none.
    pub arguments: Option<&'static str>,
    /// Whether it fills in `$1`, `$2` and so on.
    pub has_numbered: bool,
    /// Whether it would run, read or replace what this text starts with.
    pub misreads: fn(&str) -> bool,
}

impl CommandFile {
    pub const USUAL: Self = Self {
        file: ScopedPath::both("commands/{name}.md"),
        arguments: Some("$ARGUMENTS"),
        has_numbered: false,
        misreads: |_| false,
    };

    pub fn install(&self, out: &mut Output<'_>, name: &str, text: &str) -> Result<()> {
        let (file, command) = (self.file.require(out, "commands")?, frontmatter::parse(text));
        let body = match self.arguments {
            Some(arguments) => {
                let body = without_shell_lines(out, &command, self.has_numbered);
                let parts = body.split("$ARGUMENTS").map(|part| defuse(out, part, self.misreads));
                text::join(parts, arguments)
            }
            None => {
                let prompt = plain_prompt(out, &command);
                defuse(out, &prompt, self.misreads)
            }
        };
        let known_as = portable_name(name);
        note_name(out, name, &known_as);
        let fields =
            Map::from_iter([("description".to_owned(), command_description(&command, name))]);
        out.text_file(out.path_for(file, &known_as), &frontmatter::render(&fields, &body))
    }
}

/// Puts a space after the first character of whatever the client `misreads`: it has no escape.
pub fn defuse(out: &mut Output<'_>, text: &str, misreads: fn(&str) -> bool) -> String {
    let mut safe = String::new();
    for (at, character) in text.char_indices() {
        safe.push(character);
        safe.extend(misreads(&text[at..]).then_some(' '));
    }
    if safe.len() != text.len() {
        out.remark(format!("a space breaks up text that {} would fill in or run", out.title()));
    }
    safe
}

/// Whether `text` starts with a word in braces.
pub fn is_braced_word(text: &str) -> bool {
    let Some(inner) = text.strip_prefix('{') else { return false };
    let rest = inner.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    rest.len() < inner.len() && rest.starts_with('}')
}

pub fn command_description(command: &Markdown<'_>, name: &str) -> Value {
    text_field(&command.fields, "description")
        .map_or_else(|| format!("The {name} command").into(), Value::from)
}

fn without_shell_lines(out: &mut Output<'_>, command: &Markdown<'_>, has_numbered: bool) -> String {
    note_losses(out, command, has_numbered);
    shell_lines::as_instructions(out, command.body, false)
        .unwrap_or_else(|| command.body.to_owned())
}

/// Lists what only Claude Code makes of a command.
pub fn note_losses(out: &mut Output<'_>, command: &Markdown<'_>, has_numbered: bool) {
    let handled = ["name", "description", "argument-hint", "disable-model-invocation"];
    report_dropped(out, &command.fields, &handled);
    let client = out.title();
    if ["$0", "$1", "$ARGUMENTS["].iter().any(|numbered| command.body.contains(numbered)) {
        out.remark(match has_numbered {
            true => format!("{client} counts numbered arguments from $1, not from $0"),
            false => format!("{client} does not fill in numbered arguments; they stay text"),
        });
    }
}

/// Lower-case ASCII letters, digits and hyphens.
pub fn portable_name(name: &str) -> String {
    let slug = names::slug(&name.to_lowercase().replace('_', "-"));
    names::ascii(&slug).trim_end_matches('-').to_owned()
}

pub fn note_name(out: &mut Output<'_>, entry_name: &str, name: &str) {
    if name != entry_name {
        out.remark(format!("{} knows it as {name}", out.title()));
    }
}
