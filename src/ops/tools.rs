//! `tools check`: which of the programs that the catalogs name are on this machine.

use anyhow::Result;
use indexmap::IndexMap;

use crate::engine::checks::tools::{self, MissingTool};
use crate::engine::session::Session;
use crate::model::names::{Nature, QualifiedId};
use crate::resolve::select::{self, FoundEntry};

pub enum ToolPresence {
    Present,
    Missing(MissingTool),
    /// The user has not agreed to the check as it now stands.
    Unchecked,
}

/// No ids means every tool that has a check. Catalogs that cannot be read go to `broken`.
pub fn tools(
    session: &Session<'_>,
    ids: &[String],
    remote: bool,
    broken: &mut Vec<anyhow::Error>,
) -> Result<IndexMap<QualifiedId, ToolPresence>> {
    let catalogs = session.catalogs_at_hand(remote, broken)?;
    let all = catalogs
        .iter()
        .flat_map(FoundEntry::all)
        .filter(|found| found.entry().nature() == Nature::Tool);
    let named = if ids.is_empty() { all.collect() } else { select::find_among(ids, all)? };
    let checks = tools::checks(&session.machine, &named);
    let mut presences: IndexMap<_, _> = checks
        .iter()
        .map(|check| {
            (
                check.id.clone(),
                if check.has_consent { ToolPresence::Present } else { ToolPresence::Unchecked },
            )
        })
        .collect();
    let missing = tools::run(&session.machine, &checks, None)?;
    presences
        .extend(missing.into_iter().map(|tool| (tool.id.clone(), ToolPresence::Missing(tool))));
    Ok(presences)
}
