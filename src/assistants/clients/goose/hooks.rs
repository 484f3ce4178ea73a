//! Goose takes hooks only from a plugin, so each entry becomes one.

use anyhow::Result;

use crate::assistants::description::*;
use crate::assistants::render::adapter;

pub const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        // A hook on the prompt can neither block it nor add to it.
        events: &[Event::SessionStart, Event::PreToolUse, Event::PostToolUse, Event::Stop],
        more_events: &[Event::PostToolUseFailure, Event::SessionEnd],
        tools: &[("shell", "Bash"), ("write", "Write"), ("edit", "Edit"), ("tree", "Glob")],
        unseen: &["Read", "Grep", "WebFetch"],
        served: ("", "__"),
        context: &[],
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(write),
    ..Adapter::USUAL
};

fn write(out: &mut Output<'_>, name: &str, entries: &[HookEntry]) -> Result<()> {
    let name = format!("rigger.{}.{name}", out.id.catalog);
    let plugins =
        ScopedPath::each("~/.agents/plugins", "./.agents/plugins").require(out, "hooks")?;
    let folder = out.path(plugins).join(&name);
    let manifest = json!({ "name": name, "version": "1.0.0", "description": "Written by rigger" });
    out.text_file(folder.join("plugin.json"), &format!("{manifest:#}\n"))?;
    let hooks = json!({ "hooks": adapter::by_trigger(entries, |entry| entry.group(1)) });
    out.text_file(folder.join("hooks").join("hooks.json"), &format!("{hooks:#}\n"))
}
