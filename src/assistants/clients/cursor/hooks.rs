//! Cursor's dialect of hooks, from its documents.

use anyhow::Result;
use serde_json::Value;

use crate::assistants::description::*;

pub const TRUST: Reminder =
    Reminder::InProject("trust the workspace in Cursor; until then its hooks do not run");

pub const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        events: &[],
        renamed: &[
            (Event::SessionStart, "sessionStart"),
            (Event::UserPromptSubmit, "beforeSubmitPrompt"),
            (Event::PreToolUse, "preToolUse"),
            // Only these two can ask, and only the second names the server.
            (Event::PreToolUse, "beforeShellExecution"),
            (Event::PreToolUse, "beforeMCPExecution"),
            (Event::PostToolUse, "postToolUse"),
            (Event::PostToolUseFailure, "postToolUseFailure"),
            (Event::Stop, "stop"),
            (Event::SubagentStart, "subagentStart"),
            (Event::SubagentStop, "subagentStop"),
            (Event::PreCompact, "preCompact"),
            (Event::SessionEnd, "sessionEnd"),
        ],
        // Its `Write` also changes a file that exists.
        tools: &[("Shell", "Bash"), ("Write", "Write|Edit"), ("Delete", "Edit")],
        unseen: &["Glob", "WebFetch"],
        asks_about: |tool| tool == "Bash" || tool.starts_with("mcp__"),
        context: &[Event::SessionStart, Event::PostToolUse],
        replies: ReplyStyle::Cursor,
        root_variable: Some("CURSOR_PROJECT_DIR"),
        reshape,
        is_repeated: |payload| {
            let tool = payload["tool_name"].as_str().unwrap_or_default();
            payload["hook_event_name"] == "preToolUse"
                && (tool == "Shell" || tool.starts_with("MCP:"))
        },
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(write),
    fails_closed: true,
    on_windows: WindowsShell::PowerShell,
    is_caller: |payload| payload.get("cursor_version").is_some(),
    steps: &[TRUST],
    ..Adapter::USUAL
};

fn reshape(payload: &mut Value) {
    let tool = payload["tool_name"].as_str().unwrap_or_default().to_owned();
    match payload["hook_event_name"].as_str() {
        Some("beforeShellExecution") => {
            let input = json!({ "command": payload["command"] });
            (payload["tool_name"], payload["tool_input"]) = ("Bash".into(), input);
        }
        Some("beforeMCPExecution") => {
            let server = payload["mcp_server_name"].as_str();
            payload["tool_name"] = server.map(|server| format!("mcp__{server}__{tool}")).into();
        }
        Some("stop" | "subagentStop") => {
            payload["stop_hook_active"] = (payload["loop_count"].as_u64() > Some(0)).into();
        }
        _ => {}
    }
}

fn write(out: &mut Output<'_>, _: &str, entries: &[HookEntry]) -> Result<()> {
    let document = Document::new(out.path("hooks.json"), Format::Jsonc);
    out.value(document.key(&["version"]), 1);
    for HookEntry { event, trigger, command, timeout, .. } in entries {
        if *event == Event::PostToolUse {
            out.remark("after an MCP tool, Cursor names it MCP:<tool>, without its server");
        }
        let member =
            json!({ "command": command, "timeout": timeout, "failClosed": event.is_gate() });
        out.value(document.member(&["hooks", trigger], command), member);
    }
    Ok(())
}
