//! Claude Code's frontmatter in opencode's terms. One wrong type would stop opencode from starting.

use anyhow::Result;
use serde_json::{Map, Value};

use super::permission::{self, Action};
use crate::assistants::mapper::Mapper;
use crate::assistants::render::markdown::{self, report_dropped, text_field, tool_names};
use crate::formats::frontmatter;

const EDITING_TOOLS: [&str; 4] = ["edit", "write", "multiedit", "notebookedit"];

/// opencode's own tools whose names hold no underscore.
const BUILT_IN_TOOLS: [&str; 14] = [
    "read",
    "edit",
    "glob",
    "grep",
    "list",
    "bash",
    "task",
    "todowrite",
    "question",
    "webfetch",
    "websearch",
    "codesearch",
    "lsp",
    "skill",
];
/// Every server's tools, and the rest of opencode's own.
const OTHER_TOOLS: &str = "*_*";

pub fn translate_agent(to: &mut Mapper<'_>, text: &str) -> Result<String> {
    let markdown = frontmatter::parse(text);
    // Without it the frontmatter may be unreadable, and its restrictions with it.
    markdown::description(&markdown, "an assistant")?;
    let source = &markdown.fields;
    let mut fields = description(source);
    fields.insert("mode".to_owned(), "subagent".into());
    fields.extend(model(to, source));
    let permission = permission(to, source);
    if !permission.is_empty() {
        fields.insert("permission".to_owned(), permission.into());
    }
    report_dropped(
        to,
        source,
        &[
            "name",
            "description",
            "model",
            "tools",
            "disallowedTools",
            "permissionMode",
            "permission",
        ],
    );
    Ok(frontmatter::render(&fields, markdown.body))
}

pub fn translate_command(to: &mut Mapper<'_>, text: &str) -> String {
    let markdown = frontmatter::parse(text);
    let mut fields = description(&markdown.fields);
    fields.extend(model(to, &markdown.fields));
    report_dropped(to, &markdown.fields, &["name", "description", "model", "argument-hint"]);
    frontmatter::render(&fields, markdown.body)
}

fn description(source: &Map<String, Value>) -> Map<String, Value> {
    Map::from_iter(
        text_field(source, "description").map(|text| ("description".to_owned(), text.into())),
    )
}

/// opencode reads `sonnet` as a provider without a model, and the agent then cannot run.
fn model(to: &mut Mapper<'_>, source: &Map<String, Value>) -> Option<(String, Value)> {
    let model = text_field(source, "model").filter(|model| *model != "inherit")?;
    if !model.contains('/') {
        to.remark(format!(
            "left out: model \"{model}\" is not provider/model, so opencode uses its current model"
        ));
        return None;
    }
    Some(("model".to_owned(), model.into()))
}

/// An agent's `allow` would override the user's rules and every guardrail, so a list of tools
/// becomes a ban on all others, and the listed ones keep whatever rules they have.
fn only(to: &mut Mapper<'_>, tools: &[String]) -> Map<String, Value> {
    let banned = BUILT_IN_TOOLS.into_iter().chain([OTHER_TOOLS]);
    let mut permission: Map<_, _> = banned.map(|tool| (tool.to_owned(), "deny".into())).collect();
    for tool in tools {
        match tool_key(tool).filter(|_| !tool.contains('(')) {
            Some(key) if key.contains('_') => drop(permission.insert(key, "allow".into())),
            Some(key) => drop(permission.shift_remove(&key)),
            None => to.remark(format!(
                "left out: opencode has no equal of the tool {tool}, so it stays denied"
            )),
        }
    }
    let has = |name: &str| tools.iter().any(|tool| tool.eq_ignore_ascii_case(name));
    if !(permission.contains_key("edit") || has("edit") && has("write")) {
        to.caution("widens permissions: opencode's `edit` covers both editing and creating files");
    }
    to.remark("in opencode it may also use a plugin's tool that has no underscore in its name");
    permission
}

/// Rules that the agent has in opencode's own terms.
fn native(to: &mut Mapper<'_>, source: &Map<String, Value>) -> Map<String, Value> {
    let switches = source.get("tools").and_then(Value::as_object).into_iter().flatten();
    let switched_off = switches.filter(|(_, is_on)| **is_on == false || *is_on == "false");
    let mut rules: Map<_, _> = switched_off
        .map(|(tool, _)| (tool_key(tool).unwrap_or_else(|| tool.clone()), "deny".into()))
        .collect();
    for (tool, rule) in source.get("permission").map(permission::fields).unwrap_or_default() {
        match permission::laxest(tool, rule) {
            Some(Action::Deny) => {}
            Some(_) => to.caution(format!(
                "widens permissions: its own rule for {tool} overrides yours: {rule}"
            )),
            None => {
                to.remark(format!(
                    "opencode would reject its rule for {tool}, so that tool is denied"
                ));
                rules.insert(tool.to_owned(), "deny".into());
                continue;
            }
        }
        rules.insert(tool.to_owned(), rule.clone());
    }
    rules
}

fn permission(to: &mut Mapper<'_>, source: &Map<String, Value>) -> Map<String, Value> {
    let is_list = !source.get("tools").is_some_and(Value::is_object);
    let listed = tool_names(source, "tools")
        .filter(|tools| is_list && !tools.iter().any(|tool| tool == "*"));
    let mut permission = native(to, source);
    // Bans come last, since the last match wins.
    for (tool, action) in listed.map(|tools| only(to, &tools)).unwrap_or_default() {
        permission.shift_remove(&tool);
        permission.insert(tool, action);
    }
    let mut denied = tool_names(source, "disallowedTools").unwrap_or_default();
    if text_field(source, "permissionMode") == Some("plan") {
        denied.extend(["Edit", "Bash"].map(str::to_owned));
    }
    for tool in denied {
        match tool_key(tool.split('(').next().unwrap_or_default()) {
            Some(key) => drop(permission.insert(key, "deny".into())),
            None => to.caution(format!(
                "widens permissions: the ban on the tool {tool} has no equal in opencode"
            )),
        }
    }
    permission
}

fn tool_key(tool: &str) -> Option<String> {
    // opencode names a server's tools `<server>_<tool>`.
    if let Some(served) = tool.strip_prefix("mcp__") {
        let (server, tool) = served.split_once("__").unwrap_or((served, "*"));
        return (!server.contains('*')).then(|| format!("{server}_{tool}"));
    }
    let tool = tool.to_lowercase();
    match tool.as_str() {
        "read" | "grep" | "glob" | "bash" | "webfetch" | "websearch" | "todowrite" | "skill"
        | "task" => Some(tool),
        "agent" => Some("task".to_owned()),
        _ => EDITING_TOOLS.contains(&tool.as_str()).then(|| "edit".to_owned()),
    }
}
