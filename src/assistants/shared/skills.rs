//! Skills for the clients that share `.agents/skills`. Each must ask for the very same bytes.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::assistants::mapper::Mapper;
use crate::assistants::render::markdown::{self, text_field};
use crate::assistants::render::skill_header;
use crate::formats::frontmatter;
use crate::model::error::skip;
use crate::model::names;
use crate::sys::blob::{Blob, Files};

/// Codex's own settings for a skill.
const CODEX_FILE: &str = "agents/openai.yaml";

/// `.agents/skills` in the project, or else in the folder that the client takes for the home.
pub fn shared_dir(to: &Mapper<'_>, home: &Path) -> PathBuf {
    to.site.project().unwrap_or(home).join(".agents").join("skills")
}

/// VS Code and Cursor load a skill only from a folder of its own name. The folder follows the name,
/// for a renamed copy would be listed beside Claude Code's.
pub fn install(to: &mut Mapper<'_>, dir: &Path, name: &str, files: &Files) -> Result<()> {
    let mut files = files.clone();
    let text = adapt(to, &mut files)?;
    let skill = frontmatter::parse(&text);
    markdown::description(&skill, to.assistant.title())?;
    let declared = text_field(&skill.fields, "name");
    let folder =
        portable_name(declared.filter(|name| portable_name(name) == *name).unwrap_or(name));
    if declared != Some(&folder) || skill.strict_error.is_some() || text.starts_with('\u{feff}') {
        let mut fields = skill.fields.clone();
        fields.shift_insert(0, "name".to_owned(), folder.as_str().into());
        let repaired = frontmatter::render(&fields, skill.body);
        files.insert("SKILL.md".to_owned(), Blob::from_text(&repaired));
    }
    if skill_header::is_manual(&skill.fields) && to.adapts() {
        keep_manual_in_codex(&mut files)?;
    }
    note_name(to, name, &folder);
    to.tree(dir.join(folder), files);
    Ok(())
}

/// Rewrites `SKILL.md` if a client would refuse its frontmatter, and returns its text.
pub fn adapt(to: &mut Mapper<'_>, files: &mut Files) -> Result<String> {
    let file = files.get_mut("SKILL.md").context("SKILL.md is missing")?;
    let text = file.text().context("SKILL.md")?;
    let skill = frontmatter::parse(&text);
    if skill_header::is_manual(&skill.fields) && !to.assistant.has_manual_skills() {
        let client = to.assistant.title();
        to.caution(format!(
            "{client} ignores disable-model-invocation: its model may start this skill"
        ));
    }
    let refusals = skill_header::refusals(&skill);
    if refusals.is_empty() || !to.adapts() {
        return Ok(text);
    }
    for refusal in &refusals {
        to.remark(format!("adapted: {} must be {}", refusal.key, refusal.expected));
    }
    let adapted = skill_header::adapted(&skill, refusals);
    *file = Blob::from_text(&adapted);
    Ok(adapted)
}

/// Codex ignores `disable-model-invocation`. A policy that the author wrote for it stands.
pub fn keep_manual_in_codex(files: &mut Files) -> Result<()> {
    let own = files.get(CODEX_FILE).map(Blob::text).transpose().context(CODEX_FILE)?;
    let settings = own.unwrap_or_default();
    if !settings.contains("allow_implicit_invocation") {
        let header = format!("---\n{}\n---\n", settings.trim_start_matches(['\u{feff}', '-']));
        let mut fields = frontmatter::parse(&header).fields;
        let mut policy =
            fields.get("policy").and_then(Value::as_object).cloned().unwrap_or_default();
        policy.insert("allow_implicit_invocation".to_owned(), false.into());
        fields.insert("policy".to_owned(), policy.into());
        files.insert(CODEX_FILE.to_owned(), Blob::from_text(&frontmatter::to_yaml(&fields)));
    }
    Ok(())
}

/// A command as a skill that only the user starts, with the client's own `files` beside it.
pub fn install_command(
    to: &mut Mapper<'_>,
    dir: &Path,
    name: &str,
    text: &str,
    mut files: Files,
) -> Result<()> {
    let (command, folder) = (frontmatter::parse(text), portable_name(name));
    let has_namesake = to
        .out
        .resources
        .iter()
        .any(|earlier| earlier.address.file().ends_with(Path::new("skills").join(&folder)));
    // In Claude Code too, the skill wins.
    if has_namesake && to.adapts() {
        return skip(format!("as a skill it would hide the skill {folder}"));
    }
    let description = text_field(&command.fields, "description")
        .map_or_else(|| format!("The {name} command"), str::to_owned);
    let fields = Map::from_iter([
        ("name".to_owned(), Value::from(folder.as_str())),
        ("description".to_owned(), description.into()),
        ("disable-model-invocation".to_owned(), true.into()),
    ]);
    let skill = frontmatter::render(&fields, &plain_prompt(to, &command));
    files.insert("SKILL.md".to_owned(), Blob::from_text(&skill));
    adapt(to, &mut files)?;
    to.remark(format!("installed as the skill {folder}"));
    to.tree(dir.join(folder), files);
    Ok(())
}

/// A command's text for a client that fills nothing in: the model is told what to put where.
pub fn plain_prompt(to: &mut Mapper<'_>, command: &frontmatter::Markdown<'_>) -> String {
    note_losses(to, command);
    if !command.body.contains("$ARGUMENTS") {
        return command.body.to_owned();
    }
    let body = command.body.trim_end();
    format!("{body}\n\n`$ARGUMENTS` stands for what the user wrote after this command's name.\n")
}

/// Lists what only Claude Code makes of a command.
pub fn note_losses(to: &mut Mapper<'_>, command: &frontmatter::Markdown<'_>) {
    let handled = ["name", "description", "argument-hint", "disable-model-invocation"];
    markdown::report_dropped(to, &command.fields, &handled);
    let client = to.assistant.title();
    if command.body.contains("!`") {
        to.remark(format!("{client} does not run its !`…` commands; they stay text"));
    }
    if ["$0", "$1", "$ARGUMENTS["].iter().any(|numbered| command.body.contains(numbered)) {
        to.remark(format!("{client} does not fill in numbered arguments; they stay text"));
    }
}

/// Lower-case letters, digits and hyphens.
pub fn portable_name(name: &str) -> String {
    names::slug(&name.to_lowercase().replace('_', "-")).trim_end_matches('-').to_owned()
}

pub fn note_name(to: &mut Mapper<'_>, entry_name: &str, name: &str) {
    if name != entry_name {
        to.remark(format!("{} knows it as {name}", to.assistant.title()));
    }
}
