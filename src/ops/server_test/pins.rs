//! Compares the tools that servers list with those in the lock, and pins them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::{ServerResult, ServerVerdict};
use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::mcp::tools::{self, Definitions, ToolDifference};
use crate::model::names::{QualifiedId, Site};
use crate::plan;
use crate::store::lockfile::PinnedTools;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// Whether this run pinned them, and so approved the changes.
    pub renewed: bool,
    pub changes: Vec<ToolDifference>,
}

impl ServerResult {
    pub fn has_failed(&self) -> bool {
        let has_changed = self.pin.as_ref().is_some_and(|it| !it.renewed && !it.changes.is_empty());
        has_changed || matches!(self.verdict, ServerVerdict::Failed(_))
    }

    fn listing(
        &self,
        session: &Session<'_>,
    ) -> Option<(Site, (QualifiedId, String), &Definitions)> {
        let ServerVerdict::Ok(healthy) = &self.verdict else { return None };
        let site = Site::new(self.scope, &session.root);
        Some((site, (self.id.clone()?, self.server.clone()), &healthy.definitions))
    }
}

pub(super) fn compare(session: &Session<'_>, all: &mut [ServerResult]) -> Result<()> {
    let (disk, mut locks) = (session.disk(), BTreeMap::new());
    for tested in all {
        let Some((site, key, found)) = tested.listing(session) else { continue };
        if !locks.contains_key(&site) {
            locks
                .insert(site.clone(), plan::lock::read_at(&disk, &site)?.unwrap_or_default().tools);
        }
        let changes = locks[&site].get(&key).map(|pinned| tools::changes(pinned, found));
        tested.pin = changes.map(|changes| Pin { renewed: false, changes });
    }
    Ok(())
}

/// A server has one pin for all assistants, so one that lists other tools for the second fails.
pub fn pin(session: &Session<'_>, all: &mut [ServerResult]) -> Result<()> {
    let mut by_site: BTreeMap<Site, PinnedTools> = BTreeMap::new();
    for tested in all {
        let Some((site, key, found)) = tested.listing(session) else { continue };
        let first = by_site.entry(site).or_default().entry(key).or_insert_with(|| found.clone());
        let changes = tools::changes(first, found);
        tested.pin = Some(match tested.pin.take() {
            _ if !changes.is_empty() => Pin { renewed: false, changes },
            former => {
                Pin { renewed: true, changes: former.map(|it| it.changes).unwrap_or_default() }
            }
        });
    }
    for (site, pinned_tools) in by_site {
        Intent { pinned_tools, ..Intent::default() }.apply(session, "mcp test --pin", &site)?;
    }
    Ok(())
}
