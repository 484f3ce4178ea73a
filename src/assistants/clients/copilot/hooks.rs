//! Copilot's hooks: its own format, and the adapter's entries.

use super::trust::TRUST;
use crate::assistants::description::*;
use crate::assistants::render::adapter;
use crate::model::names::AssistantId;

const HOOK_FILE: &str = "hooks/{catalog}-{name}.json";

/// Under Claude Code's name for an event, Copilot sends Claude Code's names for its tools.
pub const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        more_events: &[Event::PostToolUseFailure, Event::PreCompact, Event::SubagentStop],
        // Those of VS Code's Local agent, which reads the same files.
        tools: &[
            ("run_in_terminal", "Bash"),
            ("read_file", "Read"),
            ("create_file", "Write"),
            ("replace_string_in_file", "Edit"),
            ("multi_replace_string_in_file", "Edit"),
            ("insert_edit_into_file", "Edit"),
            ("apply_patch", "Edit"),
            ("fetch_webpage", "WebFetch"),
        ],
        served: ("", "-"),
        asks_about: |_| true,
        context: Event::WITH_CONTEXT,
        // The nested text that goes with it is for VS Code.
        context_as: ContextAs::TopLevel,
        replies: ReplyStyle::Json,
        root_variable: Some("COPILOT_PROJECT_DIR"),
        reshape: |payload| {
            if let Some(edits) = payload["tool_input"]["replacements"].as_array() {
                let paths = edits.iter().map(|edit| edit["filePath"].clone()).collect();
                payload["tool_input"]["paths"] = paths;
            }
        },
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(|out, name, entries| {
        let hooks = adapter::by_trigger(
            entries,
            |it| json!({ "type": "command", "command": it.command, "timeoutSec": it.timeout }),
        );
        let content = json!({ "version": 1, "hooks": hooks });
        out.text_file(out.path_for(HOOK_FILE, name), &format!("{content:#}\n"))
    }),
    fails_closed: true,
    on_windows: WindowsShell::PowerShell,
    shared_with: Some(AssistantId::Copilot),
    is_caller: |payload| {
        payload.get("timestamp").is_some() && std::env::var_os("COPILOT_PROJECT_DIR").is_some()
    },
    steps: &[
        TRUST,
        Reminder::InProject("start Copilot in the project's root; below it, it runs no hook"),
    ],
    ..Adapter::USUAL
};

pub const HOOKS: HookFormat = HookFormat {
    file: HookFile::Own(HOOK_FILE),
    events: &[
        "sessionStart",
        "sessionEnd",
        "userPromptSubmitted",
        "userPromptTransformed",
        "preToolUse",
        "preMcpToolCall",
        "postToolUse",
        "postToolUseFailure",
        "permissionRequest",
        "agentStop",
        "subagentStart",
        "subagentStop",
        "preCompact",
        "notification",
        "errorOccurred",
    ],
    group_keys: &[],
    handler_keys: &[
        ("bash", Holds::Command),
        ("powershell", Holds::Command),
        ("command", Holds::Command),
        ("matcher", Holds::Text),
        ("cwd", Holds::Text),
        ("env", Holds::Variables),
        ("timeoutSec", Holds::Count),
    ],
    project_root: ".",
    steps: &[TRUST],
    review: None,
};
