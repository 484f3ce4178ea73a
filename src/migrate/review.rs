//! Keeps edits from being lost in what agent-rigger installed. A plan that replaces a file which is
//! still unverified says so, and points out the backup.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::formats::whole_file_text;
use crate::model::names::Site;
use crate::plan::audit::{self, Health};
use crate::plan::change::Change;
use crate::plan::{self, Conflict, ConflictCause, Plan, PlanItem, Request};
use crate::resource::disk::Disk;
use crate::resource::{Address, Fingerprint};
use crate::store::record::Record;
use crate::store::state::State;

/// Adds to `request` the conflicts and cautions that come from agent-rigger's shared, unhashed store.
pub fn review(disk: &Disk<'_>, state: &State, request: &mut Request) -> Result<()> {
    if !state.records.values().any(|record| record.migrated) {
        return Ok(());
    }
    let trial = plan::plan(disk, state, request)?;
    if !request.overwrite {
        request.conflicts.extend(edits_left_behind(disk, &trial)?);
        request.conflicts.extend(changes_elsewhere(disk, &trial));
    }
    let unverified: BTreeSet<_> = state.unverified.iter().map(|path| located(disk, path)).collect();
    for item in &trial.items {
        let Some(before) = item.before.as_ref().filter(|record| record.migrated) else { continue };
        let mut caution = |text| request.cautions.push((item.key.clone(), text));
        for change in item.changes.iter().filter_map(|index| trial.work.changes.get(*index)) {
            let place = disk.machine.show(change.address.file(), &item.key.site);
            if unverified.contains(change.address.file()) && drops_content(item, change) {
                request.unverified.insert(change.address.clone());
                caution(format!(
                    "agent-rigger kept no hash of {place}, so any edit of yours in it goes to the backup"
                ));
            }
            if change.is_removal() && !change.keep.is_empty() {
                caution(format!("the files that you added stay in {place}"));
            }
        }
        if item.after.as_ref().is_none_or(|after| !after.migrated) {
            point_to_replaced_text(disk, state, before, caution);
        }
    }
    Ok(())
}

fn located(disk: &Disk<'_>, path: &Path) -> PathBuf {
    let resolved = disk.resolve(&Address::Path(path.to_owned()), &Site::User);
    resolved.map_or_else(|_| path.to_owned(), |address| address.file().to_owned())
}

/// Whether `change` takes away a file that the entry's new version does not have as it is.
fn drops_content(item: &PlanItem, change: &Change) -> bool {
    let digests = |fingerprint: &Fingerprint| match fingerprint {
        Fingerprint::File(mark) => vec![mark.digest],
        other => other.files().into_iter().flatten().map(|(_, mark)| mark.digest).collect(),
    };
    let claims = item.after.iter().flat_map(|record| &record.claims);
    let staying: foldhash::HashSet<_> =
        claims.flat_map(|claim| digests(&claim.fingerprint)).collect();
    let mut leaving = change.before.iter().flat_map(|found| digests(&found.fingerprint));
    leaving.any(|digest| !staying.contains(&digest))
}

/// A store entry that others still link to stays, but the entry that moves off it loses its edits.
fn edits_left_behind(disk: &Disk<'_>, plan: &Plan) -> Result<Vec<Conflict>> {
    let is_moving = |item: &&PlanItem| item.after.as_ref().is_some_and(|after| !after.migrated);
    let records = plan.items.iter().filter(is_moving).filter_map(|item| item.before.as_deref());
    let blamed: BTreeSet<_> =
        plan.conflicts.iter().filter_map(|found| found.key.as_ref()).collect();
    let records: Vec<_> =
        records.filter(|record| record.migrated && !blamed.contains(&record.key())).collect();
    let mut conflicts = Vec::new();
    for record in records {
        let edited = audit::differences(disk, record)?.into_iter().filter(|fault| {
            fault.health == Health::Drifted && matches!(fault.address, Address::Path(_))
        });
        conflicts.extend(edited.map(|fault| Conflict {
            key: Some(record.key()),
            address: fault.address,
            cause: ConflictCause::Edited(Vec::new()),
        }));
    }
    Ok(conflicts)
}

/// The user's libs lie where agent-rigger kept those of every project, so a new version would
/// reach a project that has not asked for it. The lib waits, and so does what requires it.
fn changes_elsewhere(disk: &Disk<'_>, plan: &Plan) -> Vec<Conflict> {
    let mut conflicts = Vec::new();
    for other in &plan.items {
        let (Some(before), Some(after)) = (&other.before, &other.after) else { continue };
        let amended = before.claims.iter().zip(&after.claims).find(|(old, new)| old != new);
        let Some((claim, _)) = amended.filter(|_| after.migrated) else { continue };
        let path = located(disk, claim.address.file());
        if plan.work.changes.iter().all(|change| change.address.file() != path) {
            continue;
        }
        let is_cause = |item: &&PlanItem| {
            item.key.site != other.key.site
                && item.after.as_ref().is_some_and(|record| {
                    !record.migrated
                        && (record.id == after.id || record.requires.contains(&after.id))
                })
        };
        conflicts.extend(plan.items.iter().filter(is_cause).map(|item| Conflict {
            key: Some(item.key.clone()),
            address: claim.address.clone(),
            cause: ConflictCause::Taken(Box::new(other.key.clone())),
        }));
    }
    conflicts
}

/// A file that the user has since rewritten is theirs, so its old text is not put back into it.
fn point_to_replaced_text(
    disk: &Disk<'_>,
    state: &State,
    before: &Record,
    mut caution: impl FnMut(String),
) {
    for claim in before.claims.iter().filter(|claim| !claim.preexisting) {
        let Address::Block { file, id } = &claim.address else { continue };
        let replaced = state.scaffolds.get(&disk.real(file)).and_then(|s| s.replacement.as_ref());
        if whole_file_text::is_id(id)
            && replaced.is_some_and(|replaced| replaced.previous.is_some())
            && disk.block(file, id).is_ok_and(|found| found.is_none())
        {
            let show = |path: &Path| disk.machine.show(path, &before.site);
            let (file, backup) = (show(file), show(&super::backup_dir(disk.machine)));
            caution(format!(
                "{file} stays as it is; what it held before agent-rigger is under \"previous\" in {backup}"
            ));
        }
    }
}
