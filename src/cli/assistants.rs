//! `assistants`.

use anyhow::Result;
use serde_json::json;

use super::output::{self, Tone};
use crate::assistants::TestedAgainst;
use crate::model::text;
use crate::ops::assistants;

pub fn run(as_json: bool) -> Result<()> {
    let all = assistants::list()?;
    if as_json {
        return output::json(&json!({ "assistants": all }));
    }
    let id_width = all.iter().map(|it| it.id.as_str().len()).max().unwrap_or_default();
    let title_width = all.iter().map(|it| it.title.len()).max().unwrap_or_default();
    for (heading, detected) in [("Detected here", true), ("Not detected", false)] {
        let mut group = all.iter().filter(|it| it.detected == detected).peekable();
        if group.peek().is_some() {
            output::heading(heading);
        }
        for it in group {
            let tested = if it.tested == TestedAgainst::Program { "run " } else { "docs" };
            let head = format!("  {:id_width$}  {:title_width$}  {tested}", it.id, it.title);
            let takes = text::join(&it.takes, " ");
            output::beside(&[(Tone::Plain, &head)], &[(Tone::Quiet, &takes)], "    ");
        }
    }
    output::quiet("run: tested against the real program; docs: follows its makers' documents");
    Ok(())
}
