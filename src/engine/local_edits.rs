//! Finds what edited entries held when they were installed, so that the planner can merge.

use anyhow::Result;
use indexmap::IndexSet;

use super::candidates;
use super::session::Session;
use crate::plan::local_edits::{self, digests};
use crate::plan::{self, ConflictCause, Plan, Request};
use crate::resource::disk::Disk;
use crate::source::Revision;
use crate::store::originals;
use crate::store::record::Record;
use crate::store::state::State;

/// Plans `request`. Former versions are read only for the entries that turn out to be edited.
pub fn plan(
    session: &Session<'_>,
    disk: &Disk<'_>,
    state: &State,
    request: &mut Request,
) -> Result<Plan> {
    let plan = plan::plan(disk, state, request)?;
    let edits =
        plan.conflicts.iter().filter(|conflict| matches!(conflict.cause, ConflictCause::Edited(_)));
    let edited: IndexSet<_> = edits.filter_map(|conflict| conflict.key.as_ref()).collect();
    let keys = request.put.iter().map(|put| &put.spec.key).filter(|key| edited.contains(key));
    let records = keys.filter_map(|key| state.records.get(key)).map(AsRef::as_ref);
    let (in_folders, versioned): (Vec<&Record>, Vec<_>) = records
        .filter(|record: &&Record| local_edits::is_prose(record.nature))
        .partition(|record| record.source.revision == Revision::default());
    if in_folders.is_empty() && versioned.is_empty() {
        return Ok(plan);
    }
    let claims = in_folders.iter().flat_map(|record| &record.claims);
    let wanted = claims.flat_map(|claim| digests(&claim.fingerprint).into_values()).collect();
    request.originals.extend(originals::find(&session.machine, &wanted));
    // Without its former version, an edited entry is a conflict like any other.
    let skipped = &mut Vec::new();
    let former = candidates::as_recorded(session, &versioned, skipped, |_, _| Ok(()))
        .and_then(|former| candidates::desire(disk, &former, skipped));
    request.originals.extend(local_edits::originals(&former.unwrap_or_default()));
    plan::plan(disk, state, request)
}
