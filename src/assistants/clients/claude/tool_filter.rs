//! Claude Code can deny a tool by name, and has no list of tools to keep.

use anyhow::Result;

use super::documents;
use crate::assistants::output::Output;
use crate::assistants::render::tool_filter::{FilterList, joinable};
use crate::assistants::render::{adapter, guardrails};
use crate::assistants::shared::mcp_json;
use crate::mcp::server::{Server, Transport};
use crate::mcp::template::Bound;
use crate::model::effect::{Decision, Effect};
use crate::model::text;

pub fn enforce(
    out: &mut Output<'_>,
    name: &str,
    tools: &FilterList,
    server: &mut Server<Bound>,
) -> Result<()> {
    let settings = documents::settings(out.machine, out.site);
    let prefix = format!("mcp__{}__", joinable(&mcp_json::server_name(out, name)?));
    match tools {
        FilterList::AllBut(names) => {
            for name in names {
                let rule = format!("{prefix}{}", joinable(name));
                guardrails::add_rule(out, &settings, Decision::Deny, &rule);
            }
        }
        FilterList::Only(names) => {
            let matcher = format!(
                "^{prefix}(?!(?:{})$)",
                text::join(names.iter().map(|it| joinable(it)), "|")
            );
            // Some other readers of these settings run a hook whatever its matcher.
            let command = format!(
                "case $(cat) in *{prefix}*) echo 'This tool is not among those kept of its server.' >&2; exit 2;; esac"
            );
            out.effect(Effect::hook(
                "PreToolUse",
                Some(&matcher),
                Effect::RunsScript(command.clone()),
            ));
            out.remark(
                "Claude Code still lists the server's other tools; the hook blocks their calls",
            );
            let group = adapter::group(Some(&matcher), &command, None);
            out.value(settings.member(&["hooks", "PreToolUse"], &command), group);
        }
    }
    if out.site.team().is_some() {
        out.remark(mcp_json::OTHER_READERS);
        // Copilot shares the entry. Claude Code drops a remote server that has a list of `tools`.
        if matches!(
            (tools, &server.transport),
            (FilterList::AllBut(_), _) | (_, Transport::Stdio { .. })
        ) {
            tools.put(server, "tools", "excludeTools");
        }
    }
    Ok(())
}
