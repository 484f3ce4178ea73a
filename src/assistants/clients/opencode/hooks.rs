//! opencode has no hooks that run a command, so a generated plugin calls the adapter.

use anyhow::Result;

use crate::assistants::description::*;
use crate::hooks::Event::{PostToolUse, PreToolUse, SessionStart, UserPromptSubmit};

pub const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        events: &[SessionStart, UserPromptSubmit, PreToolUse, PostToolUse],
        tools: &[
            ("bash", "Bash"),
            ("shell", "Bash"),
            ("read", "Read"),
            ("write", "Write"),
            ("edit", "Edit"),
            ("multiedit", "Edit"),
            ("patch", "Edit"),
            ("apply_patch", "Edit"),
            ("grep", "Grep"),
            ("glob", "Glob"),
            ("webfetch", "WebFetch"),
            ("websearch", "WebSearch"),
        ],
        workdir: Some("workdir"),
        served: ("", "_"),
        replies: ReplyStyle::Json,
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(write),
    fails_closed: true,
    on_windows: WindowsShell::None,
    ..Adapter::USUAL
};

fn write(out: &mut Output<'_>, name: &str, entries: &[HookEntry]) -> Result<()> {
    let id = format!("rigger.{}.{name}", out.id.catalog);
    if entries.iter().any(|entry| entry.event == UserPromptSubmit) {
        out.remark(format!("{} shows a blocked prompt as a server error", out.title()));
    }
    let hook = |it: &HookEntry| {
        let (event, words) = (json!(it.trigger), json!(it.words));
        format!(
            "  {{\n    \"event\": {event},\n    \"timeout\": {},\n    \"words\": {words},\n  }},\n",
            it.timeout
        )
    };
    // The same entry at two scopes is two plugins, and each needs an id of its own.
    let code = format!(
        "// Written by rigger: runs hooks in Claude Code's format.\n\
         import {{ execFile }} from \"node:child_process\";\n\n\
         const ID = {};\nconst HOOKS = [\n{}];\n{}",
        json!(format!("{id}.{}", out.site.scope())),
        String::from_iter(entries.iter().map(hook)),
        include_str!("hooks.js").replace('\r', ""),
    );
    out.text_file(out.path_for("plugin/{name}.js", &id), &code)
}
