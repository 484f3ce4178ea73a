//! `doctor --remote`: the machine beside the catalogs as they are now.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::{Class, Diagnosis, DoctorFinding, Inspection, who};
use crate::assistants;
use crate::catalog::Catalog;
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::engine::{candidates, updates};
use crate::model::names::{AssistantId, Nature, Site};
use crate::plan::{self, Action, Request};
use crate::resolve::select::{FoundEntry, Selected};
use crate::store::record::{Record, RecordKey};

pub fn examine(inspection: &Inspection<'_>, catalogs: &[Arc<Catalog>], out: &mut Diagnosis) {
    let session = inspection.session;
    out.updates = updates::available(session, &inspection.records);
    for (records, catalog) in session.open_for(&inspection.records, Session::upstream) {
        let Ok(catalog) = catalog else { continue };
        for record in records.iter().filter(|it| !catalog.entries.contains_key(&it.id.entry)) {
            let message = format!(
                "{}: {} of its catalog no longer has it",
                who(record),
                catalog.snapshot.revision
            );
            out.findings.push(DoctorFinding::with_command(
                Class::Manifest,
                message,
                "remove",
                record,
            ));
        }
    }
    let mut assistants = assistants::detected(&session.machine);
    assistants.retain(|assistant| session.is_flagged(*assistant));
    let held: HashSet<_> = inspection.claimed().collect();
    for (site, found) in inspection
        .sites
        .iter()
        .flat_map(|site| catalogs.iter().flat_map(FoundEntry::all).map(move |found| (site, found)))
    {
        // An entry that cannot be read cannot be on the machine either.
        let copies = assistants
            .iter()
            .filter_map(|assistant| copy_of(inspection, site, &found, *assistant).ok()?);
        for record in
            copies.filter(|record| record.claims.iter().all(|claim| !held.contains(&claim.address)))
        {
            let message =
                format!("{} is there as the catalog has it, but is in no record", who(&record));
            out.findings.push(DoctorFinding::with_command(
                Class::Untracked,
                message,
                "install",
                &record,
            ));
        }
    }
}

/// The record that the entry would get, if all its files are there without one. Rules and servers
/// are left out: the user may well have written the same ones.
fn copy_of(
    inspection: &Inspection<'_>,
    site: &Site,
    found: &FoundEntry,
    assistant: AssistantId,
) -> Result<Option<Arc<Record>>> {
    let (entry, key) = (found.entry(), RecordKey { site: site.clone(), id: found.id(), assistant });
    let is_files = matches!(
        entry.nature(),
        Nature::Skill | Nature::Agent | Nature::Command | Nature::Context | Nature::Hook
    );
    if !is_files
        || !entry.serves(assistant)
        || !entry.allows(site.scope())
        || inspection.state.records.contains_key(&key)
    {
        return Ok(None);
    }
    let selected = Selected { found: found.clone(), assistant, requires: BTreeSet::new() };
    let (session, triage) = (inspection.session, &mut Triage::default());
    let candidates = candidates::load(session, site, vec![selected], &mut Vec::new(), triage)?;
    let put = candidates::desire(inspection.disk, &candidates, &mut Vec::new())?;
    let plan = plan::compare(
        inspection.disk,
        &Default::default(),
        &Request { put, ..Request::default() },
    )?;
    Ok(plan
        .items
        .into_iter()
        .find(|item| item.action() == Action::Adopt)
        .and_then(|item| item.after))
}
