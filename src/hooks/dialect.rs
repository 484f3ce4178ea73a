//! How one client talks to a hook: the payload that it sends, and the reply that it acts on.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Decision, Event, ToolCall};
use crate::model::{limits, text};

/// Claude Code's name for a field of the payload, and the others' names.
const FIELDS: &[(&str, &[&str])] = &[
    ("session_id", &["conversation_id", "sessionId"]),
    ("cwd", &["working_dir"]),
    ("tool_response", &["tool_result", "tool_output"]),
    ("last_assistant_message", &["prompt_response"]),
    ("agent_type", &["subagent_type", "agent_name"]),
];

pub struct HookDialect {
    /// The events that it has under Claude Code's names.
    pub events: &'static [Event],
    pub more_events: &'static [Event],
    /// Those that it has under other names.
    pub renamed: &'static [(Event, &'static str)],
    /// The tools that it names otherwise, each with Claude Code's name, or several joined by `|`.
    pub tools: &'static [(&'static str, &'static str)],
    /// The argument with which its shell tool runs a command in another folder.
    pub workdir: Option<&'static str>,
    /// Claude Code's tools whose work it does out of a hook's sight.
    pub unseen: &'static [&'static str],
    /// What comes before a server's name in the name of its tool, and what comes after.
    pub served: (&'static str, &'static str),
    /// Whether it can put a call of this tool, in Claude Code's terms, to the user.
    pub asks_about: fn(&str) -> bool,
    /// The events on which a hook's text reaches the model.
    pub context: &'static [Event],
    pub context_as: ContextAs,
    pub replies: ReplyStyle,
    /// The variable in which it names the project's root.
    pub root_variable: Option<&'static str>,
    /// Brings a payload into the usual shape.
    pub reshape: fn(&mut Value),
    /// Whether another of the event's entries is told more about the same call.
    pub is_repeated: fn(&Value) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplyStyle {
    /// Claude Code's JSON.
    Json,
    /// Likewise, but only exit code 2 is known to block.
    ExitCode,
    Cursor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ContextAs {
    /// In `hookSpecificOutput`.
    Nested,
    /// At the top level too, except before a tool.
    TopLevel,
    PlainText,
}

/// What a client has told a hook, in Claude Code's terms.
#[derive(Debug)]
pub struct Occasion {
    pub payload: Value,
    /// Empty unless the event is about a tool.
    pub calls: Vec<ToolCall>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

impl HookDialect {
    /// What most clients have taken over from Claude Code.
    pub const USUAL: Self = Self {
        events: &[
            Event::SessionStart,
            Event::UserPromptSubmit,
            Event::PreToolUse,
            Event::PostToolUse,
            Event::Stop,
            Event::SessionEnd,
        ],
        more_events: &[],
        renamed: &[],
        tools: &[],
        workdir: None,
        unseen: &[],
        served: ("mcp__", "__"),
        asks_about: |_| false,
        context: &[Event::SessionStart, Event::UserPromptSubmit, Event::PostToolUse],
        context_as: ContextAs::Nested,
        replies: ReplyStyle::ExitCode,
        root_variable: None,
        reshape: |_| {},
        is_repeated: |_| false,
    };

    /// The client's names for the event; none if it lacks it.
    pub fn names(&self, event: Event) -> Vec<&'static str> {
        let renamed = self.renamed.iter().filter(|it| it.0 == event).map(|it| it.1);
        let names = Vec::from_iter(renamed);
        if names.is_empty() && (self.events.contains(&event) || self.more_events.contains(&event)) {
            vec![event.as_str()]
        } else {
            names
        }
    }

    pub fn asks(&self, tool: &str) -> bool {
        (self.asks_about)(tool)
    }

    pub fn sees(&self, tool: &str) -> bool {
        !self.unseen.contains(&tool)
    }

    /// The payload as it was sent.
    pub fn receive(input: impl Read) -> Result<Value> {
        let mut text = String::new();
        (input.take(limits::HOOK_BYTES + 1).read_to_string(&mut text))
            .context("the hook's input cannot be read")?;
        let is_small = text.len() as u64 <= limits::HOOK_BYTES;
        ensure!(is_small, "the hook's input is over {} MiB", limits::HOOK_BYTES >> 20);
        let payload: Value = serde_json::from_str(text::without_bom(&text))
            .context("the hook's input is not JSON")?;
        ensure!(payload.is_object(), "the hook's input is not a JSON object");
        Ok(payload)
    }

    /// `root` stands in for a missing `cwd`.
    pub fn read(&self, event: Event, mut payload: Value, root: &Path) -> Result<Occasion> {
        (self.reshape)(&mut payload);
        for (name, others) in FIELDS {
            let value = [name].into_iter().chain(*others).find_map(|key| payload.get(key));
            if let Some(value) = value.cloned() {
                payload[name] = value;
            }
        }
        let cwd: PathBuf = root.join(payload["cwd"].as_str().unwrap_or(".")).components().collect();
        payload["cwd"] = cwd.to_string_lossy().into();
        payload["hook_event_name"] = event.as_str().into();
        if event == Event::SessionStart && matches!(payload["source"].as_str(), None | Some("new"))
        {
            payload["source"] = "startup".into();
        }
        if event == Event::UserPromptSubmit && !payload["prompt"].is_string() {
            // A list of parts, or a text under another name.
            let parts = payload["prompt"].as_array().into_iter().flatten().map(|it| &it["text"]);
            let texts = parts.chain([&payload["message"]]).filter_map(Value::as_str);
            payload["prompt"] = text::join(texts, "\n").into();
        }
        let calls = if event.is_about_tool() { self.calls(&payload, &cwd)? } else { Vec::new() };
        Ok(Occasion { payload, calls })
    }

    fn calls(&self, payload: &Value, cwd: &Path) -> Result<Vec<ToolCall>> {
        let name = payload["tool_name"].as_str().filter(|name| (1..=512).contains(&name.len()));
        let name = name.context("the hook's input names no tool")?;
        // Some clients send the arguments as a string of JSON.
        let input = &payload["tool_input"];
        let parsed = input.as_str().and_then(|text| serde_json::from_str(text).ok());
        let input = parsed.filter(Value::is_object).unwrap_or_else(|| input.clone());
        let known = self.tools.iter().find(|(own, _)| *own == name).map(|(_, known)| *known);
        let mut names = known.map_or_else(
            || self.meanings(name),
            |known| known.split('|').map(str::to_owned).collect(),
        );
        let call = ToolCall::new(&names.remove(0), input, cwd);
        if let targets @ 2.. = call.targets() as u64 {
            let copied = targets * call.input.to_string().len() as u64;
            ensure!(copied <= limits::HOOK_BYTES, "the call names too many files or URLs");
        }
        Ok(ToolCall { other_names: names, ..call }.translated(self.workdir))
    }

    /// Each tool of a server that `name` may stand for, and then `name` itself.
    fn meanings(&self, name: &str) -> Vec<String> {
        let (prefix, separator) = self.served;
        let rest = name.strip_prefix(prefix).filter(|_| !name.starts_with("mcp__"));
        let rest = rest.unwrap_or_default();
        let split = |(at, _)| format!("mcp__{}__{}", &rest[..at], &rest[at + separator.len()..]);
        rest.match_indices(separator).map(split).chain([name.to_owned()]).collect()
    }

    /// An `Ask` must be one that the client [can put](Self::asks).
    pub fn reply(&self, event: Event, decision: Decision) -> Reply {
        let can_block = event.is_gate() || matches!(event, Event::Stop | Event::SubagentStop);
        let (mut stderr, is_before_tool) = (String::new(), event == Event::PreToolUse);
        let decision = match decision {
            Decision::Ask(why) if !is_before_tool => Decision::Deny(why),
            other => other,
        };
        let decision = match decision {
            // The tool has run. Some clients would answer a block by hiding its result.
            Decision::Deny(why) if !can_block && event.is_about_tool() => Decision::Context(why),
            Decision::Deny(why) if !can_block => {
                stderr = why;
                Decision::Pass
            }
            other => other,
        };
        let nested = |mut fields: Value| {
            fields["hookEventName"] = self.names(event).first().copied().into();
            json!({ "hookSpecificOutput": fields })
        };
        let permission = |word, why| {
            nested(json!({ "permissionDecision": word, "permissionDecisionReason": why }))
        };
        let cursor = |word, why: &str| json!({ "permission": word, "user_message": why, "agent_message": why });
        // Only the keys that the client knows: others make Codex drop the whole reply.
        let reply = match (self.replies, decision) {
            (ReplyStyle::Cursor, Decision::Pass) => json!({}),
            (ReplyStyle::Cursor, Decision::Context(text)) => json!({ "additional_context": text }),
            (ReplyStyle::Cursor, Decision::Ask(why)) => cursor("ask", &why),
            (ReplyStyle::Cursor, Decision::Deny(why)) => match event {
                Event::PreToolUse => cursor("deny", &why),
                Event::UserPromptSubmit => json!({ "continue": false, "user_message": why }),
                _ => json!({ "followup_message": why }),
            },
            (_, Decision::Context(_)) if !self.context.contains(&event) => return Reply::default(),
            (_, Decision::Pass) => return Reply { stderr, ..Reply::default() },
            (_, Decision::Context(stdout)) if self.context_as == ContextAs::PlainText => {
                return Reply { stdout, ..Reply::default() };
            }
            (_, Decision::Context(text)) => {
                let mut reply = nested(json!({ "additionalContext": text }));
                if self.context_as == ContextAs::TopLevel && !is_before_tool {
                    reply["additionalContext"] = text.into();
                }
                reply
            }
            (_, Decision::Ask(why)) => permission("ask", why),
            (ReplyStyle::ExitCode, Decision::Deny(stderr)) => {
                return Reply { stderr, code: 2, ..Reply::default() };
            }
            (_, Decision::Deny(why)) => {
                // Gemini CLI knows only the one way, and Copilot only the other.
                let mut reply =
                    if is_before_tool { permission("deny", why.clone()) } else { json!({}) };
                (reply["decision"], reply["reason"]) = ("block".into(), why.into());
                reply
            }
        };
        Reply { stdout: format!("{reply}\n"), stderr, code: 0 }
    }
}
