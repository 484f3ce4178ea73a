//! Gemini CLI's dialect of hooks.

use serde_json::Value;

use super::command::SETTINGS_FORMAT;
use crate::assistants::description::*;

pub const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        events: &[Event::SessionStart, Event::Notification, Event::SessionEnd],
        renamed: &[
            (Event::UserPromptSubmit, "BeforeAgent"),
            (Event::PreToolUse, "BeforeTool"),
            (Event::PostToolUse, "AfterTool"),
            (Event::Stop, "AfterAgent"),
            (Event::PreCompact, "PreCompress"),
        ],
        tools: &[
            ("run_shell_command", "Bash"),
            ("read_file", "Read"),
            ("read_many_files", "Read"),
            ("write_file", "Write"),
            ("replace", "Edit"),
            ("edit", "Edit"),
            ("grep_search", "Grep"),
            ("glob", "Glob"),
            ("list_directory", "Glob"),
            ("web_fetch", "WebFetch"),
            ("google_web_search", "WebSearch"),
        ],
        workdir: Some("dir_path"),
        served: ("mcp_", "_"),
        replies: ReplyStyle::Json,
        root_variable: Some("GEMINI_PROJECT_DIR"),
        reshape,
        ..HookDialect::USUAL
    },
    entries: Entries::GroupsInMillis(ScopedPath::both("settings.json"), SETTINGS_FORMAT),
    fails_closed: true,
    on_windows: WindowsShell::PowerShell,
    steps: &[
        Reminder::Always("trust your working folder in Gemini CLI; until then it runs no hook"),
        Reminder::InProject("start Gemini CLI in the project's root; below it, it runs no hook"),
    ],
    off_switch: Some(OffSwitch {
        file: "settings.json",
        format: SETTINGS_FORMAT,
        keys: ["hooksConfig", "enabled"],
    }),
    ..Adapter::USUAL
};

fn reshape(payload: &mut Value) {
    let served = &payload["mcp_context"];
    if let Some((server, tool)) = served["server_name"].as_str().zip(served["tool_name"].as_str()) {
        payload["tool_name"] = format!("mcp__{server}__{tool}").into();
    }
    // It fetches each address in the prompt.
    if let Some(prompt) = payload["tool_input"]["prompt"].as_str()
        && payload["tool_name"] == "web_fetch"
    {
        let urls = prompt.split_whitespace().filter(|word| word.contains("://"));
        payload["tool_input"]["urls"] = Value::from_iter(urls);
    }
}
