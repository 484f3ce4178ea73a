//! A hook file in a client's own format: checked, and with its script folder filled in.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::scripts;
use crate::assistants::mapper::Mapper;
use crate::catalog::package::Hook;
use crate::formats::document::{self, Format};
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId};
use crate::resource::Document;

/// Stands for the folder that holds the hook's scripts.
const PLACEHOLDER: &str = "${HOOK_DIR}";

/// The events of Claude Code that every client which reads its settings fires.
pub const COMMON_CLAUDE_EVENTS: &[&str] = &[
    "PreToolUse",
    "PostToolUse",
    "UserPromptSubmit",
    "Stop",
    "SubagentStop",
    "SessionStart",
    "SessionEnd",
    "PreCompact",
];

/// What a client accepts. It passes over a misspelt event or key without a word.
pub struct HookFormat {
    pub assistant: AssistantId,
    pub events: &'static [&'static str],
    /// The keys beside `hooks` in a group; `None` where handlers stand directly under the event.
    pub group_keys: Option<&'static [Key]>,
    /// The keys of a handler, apart from `type`.
    pub handler_keys: &'static [Key],
    /// A shell expression for the project's root, wherever the client starts a hook.
    pub project_root: &'static str,
}

pub type Key = (&'static str, Holds);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Command,
    Text,
    Count,
    Flag,
    Variables,
}

type Fields = Map<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HookFile {
    version: Option<u64>,
    #[serde(rename = "description")]
    _description: Option<String>,
    hooks: IndexMap<String, Vec<Fields>>,
}

/// One member of an event's list, holding one handler.
#[derive(Serialize)]
#[serde(transparent)]
pub struct Member {
    #[serde(skip)]
    command: String,
    fields: Fields,
}

impl HookFormat {
    /// Installs the hook's scripts, and gives the members of each event.
    pub fn read(&self, to: &mut Mapper<'_>, hook: &Hook) -> Result<IndexMap<String, Vec<Member>>> {
        let place = || format!("{}/hooks/{}", self.assistant, hook.main);
        let text = hook.files.get(&hook.main).with_context(place)?.text().with_context(place)?;
        self.events_in(to, hook, &text).with_context(place)
    }

    /// Adds the hook to a document that it shares with the user's.
    pub fn add_to(&self, to: &mut Mapper<'_>, document: &Document, hook: &Hook) -> Result<()> {
        for (event, members) in self.read(to, hook)? {
            for Member { command, fields } in members {
                to.value(document.member(&["hooks", &event], &command), fields);
            }
        }
        Ok(())
    }

    fn events_in(
        &self,
        to: &mut Mapper<'_>,
        hook: &Hook,
        text: &str,
    ) -> Result<IndexMap<String, Vec<Member>>> {
        let value = document::read(Format::Jsonc, text)?;
        let file: HookFile = serde_path_to_error::deserialize(&value)?;
        ensure!(file.version.is_none_or(|version| version == 1), "\"version\" must be 1");
        let mut folder = String::new();
        if value.to_string().contains(PLACEHOLDER) {
            let installed = scripts::install(to, Some(self.assistant), hook);
            folder = scripts::shell_path(to, &installed, self.project_root);
        }
        let mut events = IndexMap::new();
        for (event, list) in file.hooks {
            if !self.events.contains(&event.as_str()) {
                bail!(names::unknown_word("event", &event, self.events));
            }
            let members = self.members(to, hook, &event, list, &folder);
            events.insert(event.clone(), members.with_context(|| format!("hooks.{event}"))?);
        }
        ensure!(events.values().any(|members| !members.is_empty()), "it holds no hook");
        Ok(events)
    }

    fn members(
        &self,
        to: &mut Mapper<'_>,
        hook: &Hook,
        event: &str,
        list: Vec<Fields>,
        folder: &str,
    ) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for mut fields in list {
            let on = match fields.get("matcher").and_then(Value::as_str) {
                Some(matcher) if !matcher.is_empty() => format!("{event} ({matcher})"),
                _ => event.to_owned(),
            };
            let Some(group_keys) = self.group_keys else {
                members.push(self.handler(to, hook, &on, fields, folder)?);
                continue;
            };
            let handlers: Vec<Fields> = (fields.shift_remove("hooks"))
                .and_then(|handlers| serde_json::from_value(handlers).ok())
                .context("each group needs \"hooks\", a list of handlers")?;
            check_keys(&fields, group_keys)?;
            for handler in handlers {
                let (handler, mut group) =
                    (self.handler(to, hook, &on, handler, folder)?, fields.clone());
                group.insert("hooks".to_owned(), vec![handler.fields].into());
                members.push(Member { command: handler.command, fields: group });
            }
        }
        // The command is what tells rigger's member from the others in the list.
        let mut seen = std::collections::HashSet::new();
        if let Some(twice) = members.iter().find(|member| !seen.insert(&member.command)) {
            bail!("`{}` appears twice; join its matchers with |", twice.command);
        }
        Ok(members)
    }

    fn check_scripts(&self, to: &mut Mapper<'_>, hook: &Hook, command: &str) {
        let folder = format!("{}/hooks", self.assistant);
        let exists = |path: &str| hook.files.keys().any(|file| Path::new(file).starts_with(path));
        if let Some(script) = scripts::missing(PLACEHOLDER, command, exists).first()
            && to.adapts()
        {
            let message = format!("the hook runs {PLACEHOLDER}/{script}, which is not in {folder}");
            let hint = format!("add {folder}/{script} to the catalog");
            to.object(Failure::environment(message).hint(hint));
        }
    }

    fn handler(
        &self,
        to: &mut Mapper<'_>,
        hook: &Hook,
        on: &str,
        mut fields: Fields,
        folder: &str,
    ) -> Result<Member> {
        let kind = fields.shift_remove("type");
        ensure!(kind.is_none_or(|kind| kind == "command"), "\"type\" must be \"command\"");
        check_keys(&fields, self.handler_keys)?;
        let (has_cwd, mut first) = (fields.contains_key("cwd"), None);
        for (key, holds) in self.handler_keys {
            match (holds, fields.get_mut(*key)) {
                (Holds::Command, Some(Value::String(command))) => {
                    let moves = has_cwd && command.contains(PLACEHOLDER);
                    ensure!(!moves, "\"cwd\" cannot go with {PLACEHOLDER}");
                    self.check_scripts(to, hook, command);
                    *command = fill(command, folder);
                    to.effect(format!("on {on}, runs: {command}"));
                    first.get_or_insert_with(|| command.clone());
                }
                (Holds::Variables, Some(variables)) => to.effect(format!("{key}: {variables}")),
                _ => {}
            }
        }
        fields.shift_insert(0, "type".to_owned(), "command".into());
        Ok(Member { command: first.context("a handler has no command")?, fields })
    }
}

fn check_keys(fields: &Fields, keys: &[Key]) -> Result<()> {
    for (key, value) in fields {
        let Some((_, holds)) = keys.iter().find(|(known, _)| known == key) else {
            let known: Vec<_> = keys.iter().map(|(known, _)| *known).collect();
            bail!(names::unknown_word("key", key, &known));
        };
        let (fits, expected) = match holds {
            Holds::Command => (value.as_str().is_some_and(|s| !s.trim().is_empty()), "a command"),
            Holds::Text => (value.is_string(), "a string"),
            Holds::Count => (value.is_u64(), "a whole number"),
            Holds::Flag => (value.is_boolean(), "true or false"),
            Holds::Variables => (
                value.as_object().is_some_and(|map| map.values().all(Value::is_string)),
                "a map of strings",
            ),
        };
        ensure!(fits, "\"{key}\" must be {expected}");
    }
    Ok(())
}

/// Puts the shell word `folder` for each placeholder, stepping out of any quotes around it.
fn fill(command: &str, folder: &str) -> String {
    let (mut filled, mut quote, mut is_escaped) = (String::new(), None, false);
    for (index, text) in command.split(PLACEHOLDER).enumerate() {
        if index > 0 {
            filled.extend(quote.into_iter().chain(folder.chars()).chain(quote));
        }
        for c in text.chars() {
            match (c, quote) {
                _ if is_escaped => is_escaped = false,
                ('\\', None | Some('"')) => is_escaped = true,
                ('"' | '\'', None) => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                _ => {}
            }
        }
        filled.push_str(text);
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_stays_one_word_however_the_author_quoted_it() {
        for script in ["${HOOK_DIR}/x", "\"${HOOK_DIR}/x\"", "'${HOOK_DIR}'/x", "\"${HOOK_DIR}\"/x"]
        {
            let filled = fill(&format!(r#"run \" "it's" {script}"#), "'/my home'");
            assert_eq!(shlex::split(&filled).unwrap(), ["run", "\"", "it's", "/my home/x"]);
        }
    }
}
