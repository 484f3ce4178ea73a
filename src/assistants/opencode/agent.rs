//! Claude Code's frontmatter in opencode's terms. One wrong type would stop opencode from starting.

use serde_json::{Map, Value};

use crate::assistants::mapper::Mapper;
use crate::assistants::markdown::{report_dropped, text_field, tool_names};
use crate::formats::frontmatter;

const EDITING_TOOLS: [&str; 4] = ["edit", "write", "multiedit", "notebookedit"];

pub fn translate_agent(to: &mut Mapper<'_>, text: &str) -> String {
    let markdown = frontmatter::parse(text);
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
        &["name", "description", "model", "tools", "disallowedTools", "permissionMode"],
    );
    frontmatter::render(&fields, markdown.body)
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

fn permission(to: &mut Mapper<'_>, source: &Map<String, Value>) -> Map<String, Value> {
    let mut permission = Map::new();
    if let Some(tools) =
        tool_names(source, "tools").filter(|tools| !tools.iter().any(|tool| tool == "*"))
    {
        permission.insert("*".to_owned(), "deny".into());
        for tool in &tools {
            match tool_key(tool).filter(|_| !tool.contains('(')) {
                Some(key) => drop(permission.insert(key, "allow".into())),
                None => to.remark(format!(
                    "left out: opencode has no equal of the tool {tool}, so it stays denied"
                )),
            }
        }
        let has = |name: &str| tools.iter().any(|tool| tool.eq_ignore_ascii_case(name));
        if permission.contains_key("edit") && !(has("edit") && has("write")) {
            to.caution(
                "widens permissions: opencode's `edit` covers both editing and creating files",
            );
        }
        if permission.contains_key("bash") {
            to.caution("widens permissions: in opencode, this agent's `bash: allow` overrides your bash rules");
        }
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
