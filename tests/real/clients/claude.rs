//! Claude Code.

use super::model::{Conversation, ToolCall, ToolResult};
use super::{Servers, command, event, names, process, run};
use crate::support::sandbox::Sandbox;

const SESSION: &str =
    "claude -p hi --permission-mode default --output-format stream-json --verbose";

/// What a session starts with. The lists include what Claude Code brings itself.
#[derive(Debug)]
pub struct Loaded {
    pub servers: Servers,
    pub skills: Vec<String>,
    pub agents: Vec<String>,
    pub commands: Vec<String>,
    pub plugins: Vec<String>,
}

/// Starts every server, even those of a project that nobody has approved.
pub fn loaded(sandbox: &Sandbox) -> Loaded {
    let init = event(&run(sandbox, SESSION), "subtype", "init");
    Loaded {
        servers: Servers::from_json(&init["mcp_servers"], |server| server["status"] == "connected"),
        skills: names(&init["skills"]),
        agents: names(&init["agents"]),
        commands: names(&init["slash_commands"]),
        plugins: names(&init["plugins"]),
    }
}

pub fn servers(sandbox: &Sandbox) -> Servers {
    loaded(sandbox).servers
}

pub fn skills(sandbox: &Sandbox) -> Vec<String> {
    loaded(sandbox).skills
}

pub fn prompt(sandbox: &Sandbox) -> Conversation {
    converse(sandbox, None)
}

/// A command that merely lacks approval is an error too; a deny rule makes the text say "denied".
pub fn bash(sandbox: &Sandbox, line: &str) -> ToolResult {
    converse(sandbox, Some(ToolCall::shell("Bash", line))).tool_result()
}

pub fn converse(sandbox: &Sandbox, call: Option<ToolCall>) -> Conversation {
    Conversation::hold(call, |url| {
        let model = [("ANTHROPIC_BASE_URL", url), ("ANTHROPIC_API_KEY", "dummy")];
        process::run(command(sandbox, SESSION).envs(model)).ok()
    })
}
