//! Keeps `rigger.lock` and this machine's records in step.

pub mod merge;
mod moved;
mod records_from_lock;
pub mod sync;

use anyhow::Result;
use foldhash::HashMap;

pub use self::moved::follow_move;
pub use self::records_from_lock::{Adoption, reported_state};
use super::candidates::{self, Candidate};
use super::session::Session;
use crate::model::error::Failure;
use crate::model::names::{Nature, Site};
use crate::model::text;
use crate::plan::Spec;
use crate::resolve::select::Skipped;
use crate::source::Gone;
use crate::store::lockfile::{self, Lock, LockedEntry};
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;

/// What the lock says of the entries that `is_wanted`, given this person's own record of each.
/// These records have no claims.
fn locked_records(
    session: &Session<'_>,
    state: &State,
    site: &Site,
    lock: &Lock,
    is_wanted: impl Fn(&RecordKey, &LockedEntry, Option<&Record>) -> bool,
) -> Result<Vec<Record>> {
    session.warn_once(lock.passed_over());
    let dir = &crate::store::manifest::dir(&session.machine, site);
    let (mut records, mut sources) = (Vec::new(), HashMap::default());
    for ((id, assistant), locked) in &lock.entries {
        let key = RecordKey { site: site.clone(), id: id.clone(), assistant: *assistant };
        let own = state.records.get(&key).map(AsRef::as_ref);
        if !assistant.is_known() || !is_wanted(&key, locked, own) {
            continue;
        }
        if !sources.contains_key(&locked.source) {
            let source = lockfile::resolve(&locked.source, dir, &session.machine)?;
            sources.insert(&locked.source, source);
        }
        let (source, mut bindings) = (sources[&locked.source].clone(), locked.bindings.clone());
        // A command is personal, so it comes from this person's record, and only for the same source.
        let own = own.filter(|own| own.source.location == source.location);
        for (name, binding) in own.into_iter().flat_map(|own| &own.bindings) {
            let shared = lockfile::portable_binding(binding, &session.machine, site);
            if let Some(locked) = bindings.get_mut(name).filter(|locked| **locked == shared) {
                *locked = binding.clone();
            }
        }
        // An id need not spell its nature. Only a filter reads it before the source does.
        let nature = id.entry.split_once(':').and_then(|(nature, _)| nature.parse().ok());
        let (nature, requires) = (nature.unwrap_or(Nature::Skill), locked.requires.clone());
        let (content, alias, disabled) = (locked.content, locked.alias.clone(), locked.disabled);
        let spec = Spec {
            key,
            nature,
            source,
            bindings,
            inputs: Vec::new(),
            requires,
            content,
            alias,
            pins: locked.pins.clone(),
            limit: locked.limit.clone(),
            disabled,
        };
        records.push(spec.record(Vec::new(), Vec::new()));
    }
    Ok(records)
}

/// [`candidates::as_recorded`] for the records of a lock.
fn read_locked(
    session: &Session<'_>,
    records: &[Record],
    skipped: &mut Vec<Skipped>,
    on_unread: impl FnMut(&[&Record], anyhow::Error) -> Result<()>,
) -> Result<Vec<Candidate>> {
    let read = candidates::as_recorded(session, &Vec::from_iter(records), skipped, on_unread)?;
    Ok(read.into_iter().map(|candidate| Candidate { is_locked: true, ..candidate }).collect())
}

/// Ends the run over locked entries that cannot be read.
fn refuse_unread(records: &[&Record], error: anyhow::Error) -> Result<()> {
    if !error.is::<Gone>() {
        return Err(error);
    }
    let mut ids: Vec<_> = records.iter().map(|record| &record.id).collect();
    ids.dedup();
    let detail = format!(
        "{LOCK_FILE} has {} at that version; `rigger remove <id> --scope {}` drops an entry that \
         its source no longer has",
        text::some_of(&ids),
        records[0].site.scope()
    );
    Err(Failure::describe(&error).details([detail]).into())
}
