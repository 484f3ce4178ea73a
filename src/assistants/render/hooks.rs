//! A hook file in a client's own format: checked, and with its script folder filled in.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::keys::{Holds, KnownKey};
use super::scripts;
use super::shells::{self, WindowsShell};
use crate::assistants::output::{Output, Reminder};
use crate::assistants::product::ClientSite;
use crate::catalog::package::Hook;
use crate::formats::document::{self, Format};
use crate::formats::json::JsonObject;
use crate::mcp::shell::Quoting;
use crate::model::effect::Effect;
use crate::model::error::Failure;
use crate::model::names::{self, Site};
use crate::resource::Document;
use crate::sys::machine::slashed;
use crate::sys::platform;

/// Stands for the folder that holds the hook's scripts.
const PLACEHOLDER: &str = "${HOOK_DIR}";

const POWERSHELL_KEYS: [&str; 2] = ["powershell", "commandWindows"];

/// The events of Claude Code that every client which reads its settings fires.
const COMMON_CLAUDE_EVENTS: &[&str] = &[
    "PreToolUse",
    "PostToolUse",
    "UserPromptSubmit",
    "Stop",
    "SubagentStop",
    "SessionStart",
    "SessionEnd",
    "PreCompact",
];

/// How a client runs the hooks in Claude Code's settings.
pub struct ClaudeHooks {
    pub other_events: &'static [&'static str],
    /// Whether it reads `~/.claude`. None follows `CLAUDE_CONFIG_DIR`.
    pub for_user: bool,
    pub steps: &'static [Reminder],
}

impl ClaudeHooks {
    pub fn runs(&self, at: &ClientSite<'_>, settings_dir: &Path, hook: &Hook) -> bool {
        let event = hook.spec.event.as_deref().unwrap_or_default();
        let is_read = match at.site {
            Site::Project(_) | Site::Local(_) => true,
            Site::User => self.for_user && settings_dir == at.machine.home.join(".claude"),
        };
        is_read && (COMMON_CLAUDE_EVENTS.contains(&event) || self.other_events.contains(&event))
    }
}

/// What a client accepts. Each passes over a misspelt event or key without a word.
pub struct HookFormat {
    pub file: HookFile,
    pub events: &'static [&'static str],
    /// The keys beside `hooks` in a group. Without any, handlers stand directly under the event.
    pub group_keys: &'static [KnownKey],
    /// The keys of a handler, apart from `type`.
    pub handler_keys: &'static [KnownKey],
    /// A shell expression for the project's root, wherever the client starts a hook.
    pub project_root: &'static str,
    pub steps: &'static [Reminder],
    /// Adds what the plan should say about the client's other files.
    pub review: Option<fn(&mut Output<'_>) -> Result<()>>,
}

pub enum HookFile {
    /// Shared with the user's own hooks.
    Shared(&'static str, Format),
    /// Likewise, and it needs `"version": 1`.
    Versioned(&'static str),
    /// One for each entry.
    Own(&'static str),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HooksFile {
    version: Option<u64>,
    #[serde(rename = "description")]
    _description: Option<String>,
    hooks: IndexMap<String, Vec<JsonObject>>,
}

/// The members of an event's list, each holding one handler, by its command. The command is what
/// tells rigger's member from the others in the list.
type Handlers = IndexMap<String, JsonObject>;

impl HookFormat {
    pub fn document(&self, at: &ClientSite<'_>) -> Option<Document> {
        match self.file {
            HookFile::Shared(file, format) => Some(Document::new(at.path(file), format)),
            HookFile::Versioned(file) => Some(Document::new(at.path(file), Format::Jsonc)),
            HookFile::Own(_) => None,
        }
    }

    pub fn install(&self, out: &mut Output<'_>, hook: &Hook) -> Result<()> {
        self.review.map_or(Ok(()), |review| review(out))?;
        out.steps(self.steps, "");
        let events = (self.read(out, hook))
            .with_context(|| format!("{}/hooks/{}", out.assistant, hook.main))?;
        if let HookFile::Own(file) = self.file {
            let lists = events.into_iter().map(|(event, all)| (event, all.into_values().collect()));
            let content = json!({ "version": 1, "hooks": JsonObject::from_iter(lists) });
            return out.text_file(out.path_for(file, out.id.name()), &format!("{content:#}\n"));
        }
        let Some(document) = self.document(out) else { return Ok(()) };
        for (event, members) in events {
            for (command, member) in members {
                out.value(document.member(&["hooks", &event], &command), member);
            }
        }
        Ok(())
    }

    /// Installs the hook's scripts, and gives the members of each event.
    fn read(&self, out: &mut Output<'_>, hook: &Hook) -> Result<IndexMap<String, Handlers>> {
        let text = hook.files.get(&hook.main).context("the file is missing")?.text()?;
        let value = document::read(Format::Jsonc, &text)?;
        let file: HooksFile = serde_path_to_error::deserialize(&value)?;
        ensure!(file.version.is_none_or(|version| version == 1), "\"version\" must be 1");
        if let (HookFile::Versioned(_), Some(document)) = (&self.file, self.document(out)) {
            out.value(document.key(&["version"]), 1);
        }
        let hooks = format!("{}-hooks", out.assistant);
        let folder = scripts::folder(out, &hooks);
        if value.to_string().contains(PLACEHOLDER) {
            scripts::install(out, &hooks, hook);
        }
        let mut events = IndexMap::new();
        for (event, list) in file.hooks {
            if !self.events.contains(&event.as_str()) {
                bail!(names::unknown_word("event", &event, self.events));
            }
            let members = self.members(out, hook, &event, list, &folder);
            events.insert(event.clone(), members.with_context(|| format!("hooks.{event}"))?);
        }
        ensure!(events.values().any(|members| !members.is_empty()), "the file holds no hook");
        Ok(events)
    }

    fn members(
        &self,
        out: &mut Output<'_>,
        hook: &Hook,
        event: &str,
        list: Vec<JsonObject>,
        folder: &Path,
    ) -> Result<Handlers> {
        let mut members = Handlers::new();
        for mut group in list {
            let matcher = group.get("matcher").and_then(Value::as_str).map(str::to_owned);
            let handlers = if self.group_keys.is_empty() {
                vec![std::mem::take(&mut group)]
            } else {
                (group.shift_remove("hooks"))
                    .and_then(|handlers| serde_json::from_value(handlers).ok())
                    .context("each group needs \"hooks\", a list of handlers")?
            };
            check_keys(&group, self.group_keys)?;
            for mut member in handlers {
                let on = |action| Effect::hook(event, matcher.as_deref(), action);
                let command = self.fill_handler(out, hook, on, &mut member, folder)?;
                if !self.group_keys.is_empty() {
                    let handler = std::mem::replace(&mut member, group.clone());
                    member.insert("hooks".to_owned(), vec![handler].into());
                }
                let is_new = members.insert(command.clone(), member).is_none();
                ensure!(is_new, "`{command}` appears twice; join its matchers with |");
            }
        }
        Ok(members)
    }

    /// Gives the handler's first command.
    fn fill_handler(
        &self,
        out: &mut Output<'_>,
        hook: &Hook,
        on: impl Fn(Effect) -> Effect,
        fields: &mut JsonObject,
        folder: &Path,
    ) -> Result<String> {
        let kind = fields.shift_remove("type");
        ensure!(kind.is_none_or(|kind| kind == "command"), "\"type\" must be \"command\"");
        check_keys(fields, self.handler_keys)?;
        let (has_cwd, mut first) = (fields.contains_key("cwd"), None);
        let has_powershell = POWERSHELL_KEYS.iter().any(|key| fields.contains_key(*key));
        for (key, holds) in self.handler_keys {
            match (holds, fields.get_mut(*key)) {
                (Holds::Command, Some(Value::String(command))) => {
                    let moves = has_cwd && command.contains(PLACEHOLDER);
                    ensure!(!moves, "\"cwd\" cannot go with {PLACEHOLDER}");
                    check_scripts(out, hook, command);
                    if command.contains(PLACEHOLDER) {
                        let serves_windows = *key == "command" && !has_powershell;
                        *command = self.place(out, key, serves_windows, command, folder);
                    }
                    out.effect(on(Effect::RunsScript(command.clone())));
                    first.get_or_insert_with(|| command.clone());
                }
                (Holds::Variables, Some(value)) => {
                    out.effect(Effect::Sets { key: (*key).to_owned(), value: value.clone() });
                }
                _ => {}
            }
        }
        fields.shift_insert(0, "type".to_owned(), "command".into());
        first.context("a handler has no command")
    }

    /// Fills in `folder` for the shell that reads `key`. On Windows, that is PowerShell for each of
    /// these clients.
    fn place(
        &self,
        out: &mut Output<'_>,
        key: &str,
        serves_windows: bool,
        command: &str,
        folder: &Path,
    ) -> String {
        let posix =
            fill(command, PLACEHOLDER, &scripts::shell_path(out, folder, self.project_root));
        let inside = out.site.project().and_then(|root| folder.strip_prefix(root).ok());
        let starts_below_root = inside.is_some() && self.project_root != ".";
        if POWERSHELL_KEYS.contains(&key) || serves_windows && WindowsShell::is_in_use(out) {
            let path = inside.map_or_else(|| slashed(folder), |it| format!("./{}", slashed(it)));
            let mut filled = fill_powershell(command, &path);
            if starts_below_root {
                let is_root = format!("(Test-Path {})", shells::powershell_text(&path, None));
                filled = format!("while (!{is_root} -and (Split-Path $PWD)) {{ cd .. }}; {filled}");
            }
            if filled != posix && out.adapts() {
                return filled;
            }
        } else if serves_windows && starts_below_root && !platform::IS_UNIX {
            out.caution("the hook has no command for Windows, so it cannot start here");
        }
        posix
    }
}

fn check_scripts(out: &mut Output<'_>, hook: &Hook, command: &str) {
    let exists = |path: &str| hook.files.keys().any(|file| Path::new(file).starts_with(path));
    if let Some(script) = scripts::missing(PLACEHOLDER, command, exists).first()
        && out.adapts()
    {
        let folder = format!("{}/hooks", out.assistant);
        let message = format!("the hook runs {PLACEHOLDER}/{script}, which is not in {folder}");
        let hint = format!("add {folder}/{script} to the catalog");
        out.object(Failure::environment(message).hint(hint));
    }
}

fn check_keys(fields: &JsonObject, keys: &[KnownKey]) -> Result<()> {
    for (key, value) in fields {
        let Some((_, holds)) = keys.iter().find(|(known, _)| known == key) else {
            let known: Vec<_> = keys.iter().map(|(known, _)| *known).collect();
            bail!(names::unknown_word("key", key, &known));
        };
        if let Err(expected) = holds.check(value) {
            bail!("\"{key}\" must be {expected}");
        }
    }
    Ok(())
}

/// Puts the shell word `folder` for each placeholder, stepping out of any quotes around it.
pub(super) fn fill(command: &str, placeholder: &str, folder: &str) -> String {
    fill_with(command, placeholder, '\\', |quote| {
        quote.into_iter().chain(folder.chars()).chain(quote).collect()
    })
}

/// PowerShell ends a word at a closing quote, so `folder` is spelt to suit the quotes around it.
fn fill_powershell(command: &str, folder: &str) -> String {
    fill_with(command, PLACEHOLDER, '`', |quote| shells::powershell_text(folder, quote))
}

/// `spell` is given the quote that is open at each placeholder.
fn fill_with(
    command: &str,
    placeholder: &str,
    escape: char,
    spell: impl Fn(Option<char>) -> String,
) -> String {
    let (mut filled, mut at) = (String::new(), Quoting::default());
    for (index, text) in command.split(placeholder).enumerate() {
        if index > 0 {
            filled.push_str(&spell(at.quote));
        }
        // `Quoting` knows only the backslash as an escape.
        for c in text.chars() {
            at.pass(match c {
                _ if c == escape => '\\',
                '\\' => '/',
                _ => c,
            });
        }
        filled.push_str(text);
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_stays_text_in_each_of_powershells_quotes() {
        let command = r#"run "a\" ${HOOK_DIR}/x "${HOOK_DIR}/x" '${HOOK_DIR}/x'"#;
        assert_eq!(
            fill_powershell(command, "C:/it's $a"),
            r#"run "a\" C:/it`'s` `$a/x "C:/it`'s` `$a/x" 'C:/it''s $a/x'"#
        );
    }

    #[test]
    fn the_folder_stays_one_word_however_the_author_quoted_it() {
        for script in ["${HOOK_DIR}/x", "\"${HOOK_DIR}/x\"", "'${HOOK_DIR}'/x", "\"${HOOK_DIR}\"/x"]
        {
            let filled = fill(&format!(r#"run \" "it's" {script}"#), PLACEHOLDER, "'/my home'");
            assert_eq!(shlex::split(&filled).unwrap(), ["run", "\"", "it's", "/my home/x"]);
        }
    }
}
