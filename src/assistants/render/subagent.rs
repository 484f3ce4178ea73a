//! An agent written for Claude Code, and its tool restriction in another client's terms.

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::markdown::{self, text_field, tool_names};
use crate::assistants::mapper::Mapper;
use crate::formats::frontmatter;

pub struct Subagent<'a> {
    pub name: String,
    description: String,
    pub body: &'a str,
    /// `None` where every tool is allowed.
    allowed: Option<Vec<String>>,
    denied: Vec<String>,
}

/// A client's names for tools.
pub struct Toolbox {
    /// Each of its tools, with those of Claude Code whose work it does.
    pub built_in: &'static [(&'static str, &'static [&'static str])],
    /// A server's tool, or with `*` all of them.
    pub served: fn(server: &str, tool: &str) -> String,
    /// Every server's tools, if there is a name for that.
    pub all_served: Option<&'static str>,
}

impl<'a> Subagent<'a> {
    pub fn read(to: &mut Mapper<'_>, name: &str, text: &'a str) -> Result<Self> {
        let parsed = frontmatter::parse(text);
        let fields = &parsed.fields;
        let description = markdown::description(&parsed, to.assistant.title())?.to_owned();
        let mut denied = tool_names(fields, "disallowedTools").unwrap_or_default();
        if text_field(fields, "permissionMode") == Some("plan") {
            denied.extend(["Edit", "Write", "Bash"].map(str::to_owned));
        }
        if fields.contains_key("hooks") {
            to.caution("widens permissions: the agent's own hooks run only in Claude Code");
        }
        let handled = ["name", "description", "tools", "disallowedTools", "permissionMode"];
        markdown::report_dropped(to, fields, &handled);
        Ok(Self {
            name: text_field(fields, "name").unwrap_or(name).to_owned(),
            description,
            body: parsed.body,
            allowed: tool_names(fields, "tools").filter(|tools| !tools.iter().any(|t| t == "*")),
            denied,
        })
    }

    /// The name and the description.
    pub fn fields(&self) -> Map<String, Value> {
        let fields = [("name", &self.name), ("description", &self.description)];
        fields.into_iter().map(|(key, text)| (key.to_owned(), text.as_str().into())).collect()
    }

    /// The agent for a client that takes a list of tools in its frontmatter.
    pub fn render(&self, to: &mut Mapper<'_>, toolbox: &Toolbox) -> String {
        let mut fields = self.fields();
        if self.is_restricted() {
            let mut tools = self.built_in_tools(to, toolbox);
            tools.extend(self.served_tools(to, toolbox));
            fields.insert("tools".to_owned(), tools.into_iter().collect());
        }
        frontmatter::render(&fields, self.body)
    }

    /// For a client whose only restriction is a read-only mode: whether to use that.
    pub fn is_read_only(&self, to: &mut Mapper<'_>) -> bool {
        let is_read_only = !["Edit", "Write", "Bash"].iter().any(|tool| self.may_use(tool));
        if self.is_restricted() {
            let outcome = if is_read_only { "is only made read-only" } else { "gets every tool" };
            to.caution(format!(
                "widens permissions: {} has no list of tools for an agent, so this one {outcome}",
                to.assistant.title()
            ));
        }
        is_read_only
    }

    fn is_restricted(&self) -> bool {
        self.allowed.is_some() || !self.denied.is_empty()
    }

    /// A grant of part of a tool, as in `Bash(git:*)`, grants nothing; a ban on part bans it all.
    fn may_use(&self, tool: &str) -> bool {
        let is_banned = |ban: &String| is_tool(ban.split('(').next().unwrap_or_default(), tool);
        self.allowed.as_ref().is_none_or(|names| names.iter().any(|name| is_tool(name, tool)))
            && !self.denied.iter().any(is_banned)
    }

    fn built_in_tools(&self, to: &mut Mapper<'_>, toolbox: &Toolbox) -> IndexSet<String> {
        let client = to.assistant.title();
        let mut tools = IndexSet::new();
        for (native, covered) in toolbox.built_in {
            let (granted, withheld): (Vec<&str>, Vec<&str>) =
                covered.iter().partition(|tool| self.may_use(tool));
            if granted.is_empty() {
                continue;
            }
            tools.insert((*native).to_owned());
            for tool in withheld {
                to.caution(format!("widens permissions: {client}'s `{native}` also covers {tool}"));
            }
        }
        let known = || toolbox.built_in.iter().flat_map(|(_, covered)| covered.iter());
        for name in self.allowed.iter().flatten().filter(|name| served(name).is_none()) {
            if !known().any(|tool| is_tool(name, tool)) {
                to.remark(format!("left out: {client} has no equal of the tool {name}"));
            }
        }
        tools
    }

    fn served_tools(&self, to: &mut Mapper<'_>, toolbox: &Toolbox) -> Vec<String> {
        let bans = || self.denied.iter().filter(|ban| ban.starts_with("mcp__"));
        let Some(allowed) = &self.allowed else {
            let all = toolbox.all_served.filter(|_| bans().next().is_none());
            if all.is_none() {
                to.remark("left out: the servers' tools, since its bans became a list of grants");
            }
            return Vec::from_iter(all.map(str::to_owned));
        };
        let mut tools = Vec::new();
        for (server, tool) in allowed.iter().filter_map(|name| served(name)) {
            let overlaps = |ban: &String| {
                served(ban).is_none_or(|(banned_server, banned)| {
                    banned_server == server && (banned == tool || banned == "*" || tool == "*")
                })
            };
            if bans().any(overlaps) {
                to.remark(format!("left out: the tool {tool} of {server}, which a ban touches"));
            } else {
                tools.push((toolbox.served)(server, tool));
            }
        }
        tools
    }
}

fn is_tool(written: &str, tool: &str) -> bool {
    let current = match written {
        "MultiEdit" => "Edit",
        "LS" => "Glob",
        "Task" => "Agent",
        other => other,
    };
    current.eq_ignore_ascii_case(tool)
}

/// The server and the tool in `mcp__server__tool`.
fn served(name: &str) -> Option<(&str, &str)> {
    let rest = name.strip_prefix("mcp__")?;
    let (server, tool) = rest.split_once("__").unwrap_or((rest, "*"));
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && crate::model::names::is_segment(name)
    };
    (is_name(server) && (tool == "*" || is_name(tool))).then_some((server, tool))
}
