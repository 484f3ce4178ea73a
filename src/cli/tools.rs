//! `tools check`.

use anyhow::Result;
use serde_json::json;

use super::Outcome;
use super::check::CheckArgs;
use super::output::{self, Tone};
use crate::ops::tools::{self, ToolPresence};

pub fn check(args: &CheckArgs) -> Result<Outcome> {
    let session = args.reading.session()?;
    let mut broken = Vec::new();
    let tools = tools::tools(&session, &args.ids, args.remote, &mut broken)?;
    let lacks_required = tools
        .values()
        .any(|presence| matches!(presence, ToolPresence::Missing(tool) if tool.required));
    if args.reading.json {
        let rows: Vec<_> = tools.iter().map(|(id, presence)| match presence {
            ToolPresence::Present => json!({ "id": id, "status": "ok" }),
            ToolPresence::Missing(tool) => json!({ "id": id, "status": "missing", "required": tool.required, "install": tool.install }),
            ToolPresence::Unchecked => json!({ "id": id, "status": "unchecked" }),
        }).collect();
        output::json(&json!({ "ok": !lacks_required && broken.is_empty(), "tools": rows }))?;
    } else if tools.is_empty() {
        output::line("No catalog names a tool with a check.");
    } else {
        for (id, presence) in &tools {
            match presence {
                ToolPresence::Present => output::tagged(Tone::Good, "[ ok  ]", id.to_string()),
                ToolPresence::Missing(tool) => {
                    output::tagged(Tone::Bad, "[miss ]", format!("{id}  {tool}"));
                }
                ToolPresence::Unchecked => output::tagged(
                    Tone::Caution,
                    "[skipped]",
                    format!("{id}  to agree to its check, run: rigger tool add {id}"),
                ),
            }
        }
    }
    broken.iter().for_each(output::error);
    Ok(Outcome::of(lacks_required, !broken.is_empty()))
}
