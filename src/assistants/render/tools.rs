//! Claude Code's tools, in whose terms every agent is written, and an agent's limits on them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::markdown::text_field;
use crate::catalog::plugin::prompts::tool_names;
use crate::model::names::words;

words! {
    /// The tools that some other client has an equal of, with their former names.
    Tool, "tool" {
        Agent = "Agent" | "Task",
        Bash = "Bash",
        Edit = "Edit" | "MultiEdit",
        Glob = "Glob" | "LS",
        Grep = "Grep",
        Read = "Read",
        Skill = "Skill",
        TodoWrite = "TodoWrite",
        WebFetch = "WebFetch",
        WebSearch = "WebSearch",
        Write = "Write",
    }
}

/// Each of a client's own tools, with those whose work it does.
pub type Equivalents = &'static [(&'static str, &'static [Tool])];

impl Tool {
    const CHANGING: [Self; 3] = [Self::Edit, Self::Write, Self::Bash];

    pub fn named(written: &str) -> Option<Self> {
        let current = Self::words().position(|name| name.eq_ignore_ascii_case(written));
        current.map(|at| Self::ALL[at]).or_else(|| written.parse().ok())
    }
}

pub struct Limits {
    /// `None` where every tool is allowed.
    pub allowed: Option<Vec<String>>,
    pub denied: Vec<String>,
}

impl Limits {
    pub fn of(fields: &Map<String, Value>) -> Self {
        let mut denied = names(fields, "disallowedTools").unwrap_or_default();
        if text_field(fields, "permissionMode") == Some("plan") {
            denied.extend(Tool::CHANGING.map(|tool| tool.to_string()));
        }
        let allowed = names(fields, "tools").filter(|tools| !tools.iter().any(|tool| tool == "*"));
        Self { allowed, denied }
    }

    pub fn restrict(&self) -> bool {
        self.allowed.is_some() || !self.denied.is_empty()
    }

    /// A grant of part of a tool, as in `Bash(git:*)`, grants nothing; a ban on part bans it all.
    pub fn allow(&self, tool: Tool) -> bool {
        let is_it = |name: &str| Tool::named(name) == Some(tool);
        self.allowed.as_ref().is_none_or(|names| names.iter().any(|name| is_it(name)))
            && !self.denied.iter().any(|ban| is_it(ban.split('(').next().unwrap_or_default()))
    }

    pub fn are_read_only(&self) -> bool {
        !Tool::CHANGING.into_iter().any(|tool| self.allow(tool))
    }
}

/// The server and the tool in `mcp__server__tool`; the tool is `*` if all are meant.
pub fn served(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix("mcp__")?;
    Some(rest.split_once("__").unwrap_or((rest, "*")))
}

/// The tool names under `key`, written as a list or with commas; `None` if the key is absent.
fn names(fields: &Map<String, Value>, key: &str) -> Option<Vec<String>> {
    let split = |text: &str| Vec::from_iter(tool_names(text).map(str::to_owned));
    match fields.get(key)? {
        Value::Null => None,
        Value::String(text) => Some(split(text)),
        Value::Array(items) => {
            Some(items.iter().filter_map(Value::as_str).flat_map(split).collect())
        }
        // Unreadable: the narrowest reading is that it names no tool.
        _ => Some(Vec::new()),
    }
}
