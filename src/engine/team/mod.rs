//! Keeps `rigger.lock` and this machine's records in step.

mod adoption;
#[allow(dead_code)]
pub mod merge;
mod moved;
pub mod sync;

use std::collections::HashMap;

use anyhow::Result;

pub use self::adoption::{Adoption, reported_state};
use super::candidates::{self, Candidate};
use super::session::Session;
use crate::mcp::input::Binding;
use crate::model::error::Failure;
use crate::model::names::Nature;
use crate::model::text;
use crate::plan::Spec;
use crate::resolve::select::Skipped;
use crate::source::Gone;
use crate::store::lockfile::{self, Lock, Locked};
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;

/// What the lock says of the entries that `is_wanted`, given this person's own record of each.
/// These records have no claims.
fn locked_records(
    session: &Session<'_>,
    state: &State,
    lock: &Lock,
    is_wanted: impl Fn(&RecordKey, &Locked, Option<&Record>) -> bool,
) -> Result<Vec<Record>> {
    session.warn_once(lock.passed_over());
    let (mut records, mut sources) = (Vec::new(), HashMap::new());
    for ((id, assistant), locked) in &lock.entries {
        let key = RecordKey { site: session.project(), id: id.clone(), assistant: *assistant };
        let own = state.records.get(&key).map(AsRef::as_ref);
        if !assistant.is_known() || !is_wanted(&key, locked, own) {
            continue;
        }
        if !sources.contains_key(&locked.source) {
            let source = lockfile::resolve(&locked.source, &session.root, &session.machine)?;
            sources.insert(&locked.source, source);
        }
        let (source, mut bindings) = (sources[&locked.source].clone(), locked.bindings.clone());
        // A command is personal, so it comes from this person's record, and only for the same source.
        let own = own.filter(|own| own.source.location == source.location);
        for (name, command) in own.into_iter().flat_map(|own| &own.bindings) {
            if let (Binding::Command(_), Some(shared @ Binding::Launcher)) =
                (command, bindings.get_mut(name))
            {
                *shared = command.clone();
            }
        }
        // An id need not spell its nature. Only a filter reads it before the source does.
        let nature = id.entry.split_once(':').and_then(|(nature, _)| nature.parse().ok());
        let (nature, requires) = (nature.unwrap_or(Nature::Skill), locked.requires.clone());
        let spec = Spec { key, nature, source, bindings, inputs: Vec::new(), requires };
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
        "{LOCK_FILE} has {} at that version; `rigger remove <id> --scope project` drops an entry \
         that its source no longer has",
        text::some_of(&ids)
    );
    Err(Failure::describe(&error).details([detail]).into())
}
