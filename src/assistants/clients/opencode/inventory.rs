//! What opencode already has. Its config files are merged first, as opencode merges them.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::agent::TOOLS;
use super::config::{config_files, is_server};
use super::permission::{self, fields};
use super::server::SERVERS;
use crate::assistants::inventory::{Component, ImportSearch};
use crate::assistants::render::markdown::text_field;
use crate::assistants::render::tools::Tool;
use crate::formats::frontmatter;
use crate::model::limits;
use crate::resource::Document;
use crate::resource::disk::lookup;
use crate::sys::blob;

struct Layers {
    layers: Vec<Document>,
    merged: Value,
}

impl Layers {
    /// The last file that holds `keys`.
    fn holder(&self, found: &ImportSearch<'_>, keys: &[&str]) -> Option<&Document> {
        let holds =
            |layer: &&Document| found.read(layer).is_ok_and(|it| lookup(&it, keys).is_some());
        self.layers.iter().rfind(holds)
    }

    fn origin(&self, found: &ImportSearch<'_>, keys: &[&str]) -> String {
        self.holder(found, keys).map_or_else(|| keys.join("."), |it| found.describe(&it.key(keys)))
    }

    fn is_riggers(&self, found: &mut ImportSearch<'_>, keys: &[&str]) -> bool {
        self.layers.iter().any(|layer| found.is_riggers(&layer.key(keys)))
    }

    fn section(&self, keys: &[&str]) -> impl Iterator<Item = (&String, &Value)> {
        lookup(&self.merged, keys).and_then(Value::as_object).into_iter().flatten()
    }
}

pub fn take(found: &mut ImportSearch<'_>) -> Result<()> {
    let mut config = Layers { layers: config_files(found.machine, found.site), merged: json!({}) };
    for layer in &config.layers {
        permission::merge(&mut config.merged, &*found.read(layer)?);
    }
    servers(found, &config);
    let dir = found.dir();
    for ending in ["s", ""] {
        found.skills(&dir.join(format!("skill{ending}")), limits::NESTING);
        for (name, origin, text) in found.markdown(&dir.join(format!("agent{ending}"))) {
            let markdown = frontmatter::parse(&text);
            let in_version_2 = config.merged["agents"].get(&name);
            let mut fields = in_version_2.unwrap_or(&config.merged["agent"][&name]).clone();
            permission::merge(&mut fields, &markdown.fields.into());
            agent(found, &name, origin, &fields, markdown.body);
        }
        for (name, origin, text) in found.markdown(&dir.join(format!("command{ending}"))) {
            found.add(&name, origin, Component::Command(text));
        }
    }
    prompts_in_config(found, &config);
    deny_rules(found, &config);
    Ok(())
}

fn servers(found: &mut ImportSearch<'_>, config: &Layers) {
    let flat = config.section(&["mcp"]).filter(|(name, entry)| is_server(name, entry));
    let has_nested = !is_server("servers", &config.merged["mcp"]["servers"]);
    let nested = config.section(&["mcp", "servers"]).filter(|_| has_nested);
    let flat = flat.map(|(name, entry)| (vec!["mcp", name], name, entry));
    for (keys, name, entry) in
        flat.chain(nested.map(|(name, entry)| (vec!["mcp", "servers", name], name, entry)))
    {
        if !config.is_riggers(found, &keys) {
            found.server(name, config.origin(found, &keys), entry, &|entry| SERVERS.decode(entry));
        }
    }
}

/// Agents and commands that are written in the config itself. An agent without a prompt only
/// adjusts one that is defined elsewhere.
fn prompts_in_config(found: &mut ImportSearch<'_>, config: &Layers) {
    for (section, key) in [
        ("agent", "prompt"),
        ("agents", "system"),
        ("command", "template"),
        ("commands", "template"),
    ] {
        for (name, entry) in config.section(&[section]) {
            let Some(prompt) = entry[key].as_str() else { continue };
            let (keys, mut fields) =
                ([section, name, key], entry.as_object().cloned().unwrap_or_default());
            let origin = config.origin(found, &keys[..2]);
            let dir = config.holder(found, &keys).and_then(|layer| layer.file.parent());
            fields.shift_remove(key);
            match prompt_text(found, dir.unwrap_or(Path::new("")), prompt) {
                Err(error) => found.leave_out(origin, format!("{error:#}")),
                Ok(body) if key != "template" => agent(found, name, origin, &fields.into(), &body),
                Ok(body) => {
                    found.add(name, origin, Component::Command(frontmatter::render(&fields, &body)))
                }
            }
        }
    }
}

/// The prompt, or the file that it consists of.
fn prompt_text(found: &ImportSearch<'_>, dir: &Path, prompt: &str) -> Result<String> {
    let named = prompt.trim().strip_prefix("{file:").and_then(|rest| rest.strip_suffix('}'));
    let Some(path) = named else {
        let is_fixed = !SERVERS.syntax.expands(prompt);
        anyhow::ensure!(is_fixed, "the prompt is put together from variables or files");
        return Ok(format!("{}\n", prompt.trim_end()));
    };
    let file = if path.starts_with('~') {
        found.machine.absolute(Path::new(path))
    } else {
        dir.join(path)
    };
    let is_inside =
        |root: &Path| file.starts_with(root) && found.disk.confine(&file, found.site).is_ok();
    anyhow::ensure!(
        found.site.project().is_none_or(is_inside),
        "the prompt lies outside the project"
    );
    blob::read_text(&file)?.with_context(|| format!("the prompt, {path}, does not exist"))
}

/// The agent with Claude Code's frontmatter, which is a catalog's.
fn agent(found: &mut ImportSearch<'_>, name: &str, origin: String, source: &Value, body: &str) {
    let is_on = source["disable"] != true && source["disabled"] != true;
    let Some(source) = source.as_object().filter(|_| is_on) else {
        return found.leave_out(origin, "the agent is switched off");
    };
    let listed = source.get("permissions").map(|list| permission::as_table(list, |_| false));
    let name = text_field(source, "name").unwrap_or(name);
    let description = text_field(source, "description")
        .map_or_else(|| format!("The {name} agent"), str::to_owned);
    let mut fields = Map::from_iter([
        ("name".to_owned(), name.into()),
        ("description".to_owned(), description.into()),
    ]);
    fields.extend(text_field(source, "model").map(|model| ("model".to_owned(), model.into())));
    let tables = ["tools", "permission"].into_iter().filter_map(|key| source.get(key));
    match tool_limits(tables.chain(&listed)) {
        Ok(limits) => {
            let lists = [
                ("tools", limits.only),
                ("disallowedTools", Some(limits.banned).filter(|it| !it.is_empty())),
            ];
            fields.extend(
                lists.into_iter().filter_map(|(key, list)| Some((key.to_owned(), list?.into()))),
            );
            for tool in limits.narrowed {
                let reason = "a catalog's agent cannot have a tool in part, so the tool is denied";
                found.leave_out(format!("the rules for {tool} of {origin}"), reason);
            }
        }
        Err(tool) => {
            return found.leave_out(
                origin,
                format!("the agent's limit on \"{tool}\" cannot be carried over"),
            );
        }
    }
    let is_carried = |key: &str, value: &Value| {
        ["name", "description", "model", "tools", "permission", "disable"].contains(&key)
            || ["permissions", "disabled"].contains(&key)
            || key == "mode" && value != "primary"
    };
    for (key, _) in source.iter().filter(|(key, value)| !is_carried(key, value)) {
        found
            .leave_out(format!("\"{key}\" of {origin}"), "a catalog's agents have no such setting");
    }
    found.add(name, origin, Component::Agent(frontmatter::render(&fields, body)));
}

#[derive(Default)]
struct ToolLimits<'a> {
    only: Option<Vec<&'static str>>,
    banned: Vec<&'static str>,
    /// Tools that had `ask` or patterns.
    narrowed: Vec<&'a str>,
}

/// Never wider than the original; the error is a tool whose limit has no equal.
fn tool_limits<'a>(tables: impl Iterator<Item = &'a Value>) -> Result<ToolLimits<'a>, &'a str> {
    let mut limits = ToolLimits::default();
    for (tool, rule) in tables.flat_map(fields) {
        let all_are =
            |word: &str, flag: bool| fields(rule).iter().all(|(_, it)| *it == word || *it == flag);
        let is_allowed = all_are("allow", true);
        let names = TOOLS
            .iter()
            .find(|(known, _)| *known == tool)
            .map(|(_, all)| all.iter().map(in_catalog));
        match (names, &mut limits.only) {
            (None, only) if tool == "*" => *only = (!is_allowed).then(Vec::new),
            (None, None) if !is_allowed => return Err(tool),
            (None, _) => continue,
            (Some(names), Some(only)) if is_allowed => only.extend(names),
            (Some(_), None) if is_allowed => {}
            (Some(names), _) => limits.banned.extend(names),
        }
        if !is_allowed && !all_are("deny", false) {
            limits.narrowed.push(tool);
        }
    }
    for list in limits.only.iter_mut().chain([&mut limits.banned]) {
        list.sort_unstable();
        list.dedup();
    }
    Ok(limits)
}

/// Older versions of Claude Code know only the former name.
fn in_catalog(tool: &Tool) -> &'static str {
    if *tool == Tool::Agent { "Task" } else { tool.as_str() }
}

fn deny_rules(found: &mut ImportSearch<'_>, config: &Layers) {
    let mut denied = Map::new();
    let switched_off = config.section(&["tools"]).filter(|(_, is_on)| **is_on == false);
    denied.extend(switched_off.map(|(tool, _)| (tool.clone(), "deny".into())));
    let own = config.merged.get("permission").map(fields).unwrap_or_default();
    let mut table: Value = own.into_iter().map(|(tool, rule)| (tool, rule.clone())).collect();
    for layer in &config.layers {
        let Ok(value) = found.read(layer) else { continue };
        let is_riggers = |mark: &str| found.is_riggers(&layer.member(&["permissions"], mark));
        permission::merge(&mut table, &permission::as_table(&value["permissions"], is_riggers));
    }
    let key = if config.merged.get("permission").is_some() { "permission" } else { "permissions" };
    let origin = config.origin(found, &[key]);
    for (tool, rules) in fields(&table) {
        let mut patterns = Map::new();
        for (pattern, action) in fields(rules) {
            let keys = ["permission", tool, pattern];
            if config.is_riggers(found, &keys) || config.is_riggers(found, &keys[..2]) {
                continue;
            }
            if action == "deny" {
                patterns.insert(pattern.to_owned(), action.clone());
            } else if patterns.contains_key("*") || denied.contains_key("*") {
                let reason = "only deny rules are imported, so the wider one applies without it";
                found.leave_out(format!("the exception {tool} \"{pattern}\" of {origin}"), reason);
            }
        }
        if !patterns.is_empty() {
            denied.insert(
                tool.to_owned(),
                if rules.is_object() { patterns.into() } else { rules.clone() },
            );
        }
    }
    if !denied.is_empty() {
        let content = json!({ "permission": denied });
        found.add("deny-rules", origin, Component::DenyRules { file: "permission.json", content });
    }
}
