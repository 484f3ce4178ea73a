//! The hooks of a plugin for Claude Code, as commands that other assistants can run.

use std::num::NonZeroU32;

use serde_json::{Value, json};

use super::declared::{self, HOOKS_FILE};
use super::manifest::Plugin;
use crate::catalog::entry::HookSpec;
use crate::catalog::package::{Package, Payload, PluginHook};
use crate::formats::json::Node;
use crate::formats::json::one_or_many;
use crate::formats::shape::NodeAt;
use crate::model::names::ascii;
use crate::model::text;

pub fn add(plugin: &Plugin<'_>, package: &mut Package) {
    let is_claudes = plugin.form.format.is_claude();
    // With an empty table, another client's manifest turns Claude Code's hooks down.
    if !plugin.form.has_claude_form || !is_claudes && plugin.form.manifests[0]["hooks"] == json!({})
    {
        return;
    }
    // Another manifest's key names hooks in another format.
    let documents = match plugin.documents(if is_claudes { "hooks" } else { "" }, HOOKS_FILE) {
        Ok(documents) => documents,
        Err(error) => {
            package.left_out.push(format!("the plugin's hooks: {error:#}"));
            return;
        }
    };
    let mut hooks = Vec::new();
    for node in documents.iter().map(Node::of) {
        for (event, matcher, handler) in declared::hooks(&NodeAt::new(&node, "")) {
            let handler = handler.node.to_value();
            let seconds = handler["timeout"].as_f64().map(|it| it.ceil() as u32);
            let spec = HookSpec {
                event: Some(event.to_owned()),
                matcher: Some(with_new_names(plugin, matcher)),
                timeout: seconds.and_then(NonZeroU32::new),
            };
            match command(&handler) {
                Ok(command) => {
                    hooks.push(PluginHook { spec, command, is_async: handler["async"] == true });
                }
                Err(why) => package.left_out.push(format!("a hook on {event}, which {why}")),
            }
        }
    }
    if !hooks.is_empty() {
        package.add(plugin.name, Payload::PluginHooks(hooks));
    }
}

/// Outside Claude Code, the plugin's servers have other names.
fn with_new_names(plugin: &Plugin<'_>, matcher: &str) -> String {
    plugin.servers.keys().fold(matcher.to_owned(), |matcher, name| {
        let new = format!("mcp__{}__", ascii(&plugin.server_name(name)));
        matcher.replace(&format!("{}__", plugin.tool_prefix(name)), &new)
    })
}

fn command(handler: &Value) -> Result<String, &'static str> {
    let is_command = handler["type"].as_str().is_none_or(|kind| kind == "command");
    let command = handler["command"].as_str().filter(|_| is_command).ok_or("runs no command")?;
    // With `args`, Claude Code starts the program without a shell.
    let command = match handler.get("args") {
        Some(args) => {
            let args = one_or_many(args).iter().filter_map(Value::as_str);
            text::join([command].into_iter().chain(args).map(text::shell_word), " ")
        }
        None => command.to_owned(),
    };
    if command.contains("${user_config.") || command.contains("CLAUDE_PLUGIN_OPTION_") {
        return Err("reads an option that only Claude Code passes on");
    }
    if handler.get("if").is_some() || handler["asyncRewake"] == true {
        return Err("has an \"if\" or \"asyncRewake\" that only Claude Code follows");
    }
    if handler["shell"] == "powershell" {
        return Err("needs PowerShell");
    }
    Ok(command)
}
