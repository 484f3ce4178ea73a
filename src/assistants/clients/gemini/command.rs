//! Gemini CLI's commands, which also stand in for the skills that only the user may start.

use std::path::Path;

use anyhow::Result;
use serde_json::Map;

use crate::assistants::output::{Output, Reminder};
use crate::assistants::render::markdown::{self, text_field};
use crate::assistants::render::shell_lines::{self, ShellLine};
use crate::assistants::render::skill_body;
use crate::catalog::dialect;
use crate::formats::document::{Format, to_toml};
use crate::formats::frontmatter::{self, Markdown};
use crate::model::effect::Effect;
use crate::model::error::skip;
use crate::model::names;
use crate::resource::Document;

pub(super) const TRUST: Reminder = Reminder::InProject(
    "trust the folder in Gemini CLI; until then it loads nothing of the project's",
);
/// A trailing comma keeps Gemini CLI from starting.
pub(super) const SETTINGS_FORMAT: Format = Format::JsonComments;

const ARGUMENTS: &str = "{{args}}";
/// Gemini CLI would run, read or replace these in a command's text.
pub const INJECTIONS: [&str; 3] = ["!{", "@{", ARGUMENTS];

pub(super) fn install(out: &mut Output<'_>, name: &str, text: &str) -> Result<()> {
    let command = frontmatter::parse(text);
    if let Some(injection) = INJECTIONS.iter().find(|text| command.body.contains(**text)) {
        return skip(format!("the command holds \"{injection}\", which Gemini CLI would expand"));
    }
    markdown::note_losses(out, &command, false);
    // Gemini CLI turns every other letter of a file's name into `_`.
    let known_as = names::ascii(name);
    markdown::note_name(out, name, &known_as);
    let shell = |line: &ShellLine<'_>| match injection(line.command) {
        _ if !out.adapts() => prose(&command.body[line.span.clone()]),
        Some(injection) => {
            line.show_in_plan(out);
            injection
        }
        None => prose(&line.as_instruction()),
    };
    let prompt = shell_lines::rewrite(command.body, shell, prose);
    write(out, &known_as, &command, prompt)
}

/// `text` has a prompt in Gemini CLI's own syntax.
pub(super) fn install_own(out: &mut Output<'_>, name: &str, text: &str) -> Result<()> {
    let (command, known_as) = (frontmatter::parse(text), names::ascii(name));
    markdown::note_name(out, name, &known_as);
    let mut rest = command.body;
    while let Some((_, script, after)) = dialect::injection(rest, "!{") {
        out.effect(Effect::RunsScript(script.trim().to_owned()));
        rest = after;
    }
    write(out, &known_as, &command, command.body.to_owned())
}

/// Gemini CLI offers every skill to its model, so this one is switched off and becomes a command.
pub(super) fn keep_manual(out: &mut Output<'_>, name: &str, text: &str, dir: &Path) -> Result<()> {
    let settings = Document::new(out.path("settings.json"), SETTINGS_FORMAT);
    out.value(settings.member(&["skills", "disabled"], name), name);
    let command = if out.has_namesake { format!("{name}-skill") } else { name.to_owned() };
    out.remark(format!(
        "only you start it: in Gemini CLI, the skill {name} is the command /{command}"
    ));
    let (skill, dir) = (frontmatter::parse(text), skill_body::folder_in_text(out, dir));
    let prompt = prose(&format!("The files of this skill are in {dir}.\n\n{}", skill.body));
    write(out, &command, &skill, prompt)
}

fn write(out: &mut Output<'_>, name: &str, source: &Markdown<'_>, prompt: String) -> Result<()> {
    let description = text_field(&source.fields, "description");
    let mut fields = Map::from_iter(description.map(|t| ("description".to_owned(), t.into())));
    fields.insert("prompt".to_owned(), prompt.into());
    out.steps(&[TRUST], name);
    out.text_file(out.path_for("commands/{name}.toml", name), &to_toml(&fields)?)
}

/// The space keeps a `!` or `@` from opening an injection.
fn prose(text: &str) -> String {
    text.replace("$ARGUMENTS", ARGUMENTS).replace("!{", "! {").replace("@{", "@ {")
}

/// `None` where Gemini CLI would misread the command. It ends one by counting braces, and it quotes
/// the arguments itself, which holds only outside other quotes.
fn injection(command: &str) -> Option<String> {
    let spellings = ["\"$ARGUMENTS\"", "'$ARGUMENTS'", "$ARGUMENTS"];
    let command = spellings.iter().fold(command.to_owned(), |text, it| text.replace(it, ARGUMENTS));
    let depth = command.chars().try_fold(0_usize, |depth, c| match c {
        '{' => Some(depth + 1),
        '}' => depth.checked_sub(1),
        _ => Some(depth),
    });
    let is_unquoted = |(at, _)| shlex::split(&command[..at]).is_some() && !command.contains("<<");
    (depth == Some(0)
        && !command.contains("@{")
        && command.match_indices(ARGUMENTS).all(is_unquoted))
    .then(|| format!("!{{{command}}}"))
}
