//! Agents and commands of other clients, put in Claude Code's terms, from which all are written.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::item::{self, PromptDialect, SourceItem};
use crate::formats::document::{self, Format};
use crate::formats::frontmatter;
use crate::model::names::Nature;
use crate::model::text;

/// Claude Code's tools, each with the names under which Copilot and Gemini CLI grant it.
const TOOLS: [(&str, &[&str]); 10] = [
    ("Read", &["read", "readFile", "view", "codebase", "read_file", "read_many_files"]),
    ("Grep", &["search", "codebase", "textSearch", "grep", "grep_search", "search_file_content"]),
    ("Glob", &["search", "codebase", "fileSearch", "listDirectory", "glob", "list_directory"]),
    ("Edit", &["edit", "editFiles", "replace"]),
    ("Write", &["edit", "editFiles", "createFile", "create", "write", "write_file"]),
    ("Bash", &["execute", "runCommands", "runInTerminal", "shell", "bash", "run_shell_command"]),
    ("WebFetch", &["web", "fetch", "web_fetch"]),
    ("WebSearch", &["web", "websearch", "web_search", "google_web_search"]),
    ("Agent", &["agent", "runSubagent", "custom-agent"]),
    ("TodoWrite", &["todo", "todos", "write_todos"]),
];
/// What stands before the `/` in Copilot's own tools. Any other word there is a server.
const TOOL_SETS: [&str; 8] =
    ["read", "search", "edit", "execute", "web", "agent", "vscode", "runCommands"];
const CLAUDE_MODELS: [&str; 5] = ["inherit", "sonnet", "opus", "haiku", "claude-"];
/// The key of a Codex agent's text.
pub const CODEX_PROMPT: &str = "developer_instructions";

/// The text with its frontmatter changed, if it must change, and the keys that this drops.
pub fn translate(item: &SourceItem) -> (Option<String>, Vec<String>) {
    let markdown = frontmatter::parse(&item.text);
    let mut fields = markdown.fields.clone();
    if item.is_codex_agent() {
        let dropped = keep_harmless(&mut fields, item.dialect);
        return (Some(frontmatter::render(&fields, markdown.body)), dropped);
    }
    let is_claudes = |model: &str| CLAUDE_MODELS.iter().any(|known| model.starts_with(known));
    // The plan would not show what these run.
    let mut dropped = vec!["mcp-servers"];
    dropped.extend(item::nature_by_ending(&item.path).map(|_| "hooks"));
    if item.dialect != PromptDialect::Recipient {
        if !fields.get("model").and_then(Value::as_str).is_some_and(is_claudes) {
            dropped.push("model");
        }
        if item.nature == Nature::Agent {
            translate_tools(&mut fields);
        }
    }
    if item.path.ends_with(".prompt.md") {
        dropped.extend(["mode", "agent", "tools"]);
        fields.shift_remove("name");
    }
    dropped.retain(|key| fields.shift_remove(*key).is_some());
    let text = (fields != markdown.fields).then(|| frontmatter::render(&fields, markdown.body));
    (text, dropped.into_iter().map(str::to_owned).collect())
}

/// A Codex agent may hold any of Codex's settings, such as servers or a wider sandbox, which the
/// plan would not show. Returns the keys that go.
fn keep_harmless(fields: &mut Map<String, Value>, dialect: PromptDialect) -> Vec<String> {
    let is_read_only = fields.get("sandbox_mode").is_some_and(|mode| mode == "read-only");
    let is_own = dialect == PromptDialect::Recipient;
    let stays = |key: &str| match key {
        "name" | "description" => true,
        "sandbox_mode" => is_read_only,
        "model" | "model_reasoning_effort" | "nickname_candidates" => is_own,
        _ => false,
    };
    let dropped = fields.keys().filter(|key| !stays(key)).cloned().collect();
    fields.retain(|key, _| stays(key));
    if !is_own && fields.shift_remove("sandbox_mode").is_some() {
        fields.insert("permissionMode".to_owned(), "plan".into());
    }
    dropped
}

fn translate_tools(fields: &mut Map<String, Value>) {
    if fields.shift_remove("readonly") == Some(Value::Bool(true)) {
        fields.insert("permissionMode".to_owned(), "plan".into());
    }
    let written: Vec<_> = match fields.get("tools") {
        Some(Value::Array(names)) => names.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(names)) => names.split(',').map(str::trim).collect(),
        _ => return,
    };
    let tools: IndexSet<_> = written.iter().flat_map(|name| equals_of(name)).collect();
    if !tools.iter().eq(&written) {
        fields.insert("tools".to_owned(), tools.into_iter().collect());
    }
}

/// A name without an equal stays, and grants nothing.
fn equals_of(name: &str) -> Vec<String> {
    let bare = match name.split_once('/').filter(|_| !name.contains('(')) {
        Some((set, "*")) if TOOL_SETS.contains(&set) => set,
        Some((set, tool)) if TOOL_SETS.contains(&set) => tool,
        Some((server, "*")) => return vec![format!("mcp__{server}")],
        Some((server, tool)) => return vec![format!("mcp__{server}__{tool}")],
        None => name,
    };
    let equals = TOOLS.iter().filter(|(_, names)| names.contains(&bare));
    let equals: Vec<_> = equals.map(|(tool, _)| (*tool).to_owned()).collect();
    if equals.is_empty() { vec![name.to_owned()] } else { equals }
}

/// Codex's agent or Gemini CLI's command as Markdown.
pub fn from_toml(nature: Nature, toml: &str) -> Result<String> {
    let file = read_toml(toml)?;
    if nature == Nature::Agent {
        ensure!(file[CODEX_PROMPT].is_string(), "the agent has no \"{CODEX_PROMPT}\"");
        return Ok(toml_agent(&file));
    }
    let prompt = file["prompt"].as_str().context("the command has no \"prompt\"")?;
    let prompt = unbraced(&prompt.replace("{{args}}", "$ARGUMENTS"), "!{", shell_line);
    let prompt = unbraced(&prompt, "@{", |path| format!("@{path}"));
    Ok(toml_command(&file, "A command without a description", &prompt))
}

/// Codex's or Vibe's agent as Markdown. It may have no prompt of its own.
pub fn any_toml_agent(toml: &str) -> Result<String> {
    Ok(toml_agent(&read_toml(toml)?))
}

/// The command with its prompt as written.
pub fn own_gemini_command(toml: &str) -> Option<String> {
    let command = read_toml(toml).ok()?;
    Some(toml_command(&command, "", command["prompt"].as_str()?))
}

fn read_toml(toml: &str) -> Result<Value> {
    Ok(document::read(Format::Toml, text::without_bom(toml))?)
}

fn toml_agent(agent: &Value) -> String {
    let prompt_key = if agent[CODEX_PROMPT].is_null() { "instructions" } else { CODEX_PROMPT };
    let mut fields = agent.as_object().cloned().unwrap_or_default();
    fields.shift_remove(prompt_key);
    frontmatter::render(&fields, agent[prompt_key].as_str().unwrap_or_default())
}

fn toml_command(command: &Value, default_description: &str, prompt: &str) -> String {
    let description = command["description"].as_str().unwrap_or(default_description);
    frontmatter::render(&Map::from_iter([("description".to_owned(), description.into())]), prompt)
}

/// What stands before the first `opening`, between that and the brace that closes it, and after.
pub fn injection<'a>(text: &'a str, opening: &str) -> Option<(&'a str, &'a str, &'a str)> {
    let (head, rest) = text.split_once(opening)?;
    let mut depth = 1;
    let closes = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        depth == 0
    };
    rest.split_once(closes).map(|(inside, tail)| (head, inside, tail))
}

/// Claude Code takes a shell line or a file only after white space.
fn unbraced(mut text: &str, opening: &str, spell: fn(&str) -> String) -> String {
    let mut out = String::new();
    while let Some((head, inside, tail)) = injection(text, opening) {
        out.push_str(head);
        out.extend(out.ends_with(|c: char| !c.is_whitespace()).then_some(' '));
        out.push_str(&spell(inside));
        text = tail;
    }
    out + text
}

fn shell_line(command: &str) -> String {
    if command.contains(['\n', '`']) {
        format!("\n```!\n{command}\n```\n")
    } else {
        format!("!`{command}`")
    }
}
