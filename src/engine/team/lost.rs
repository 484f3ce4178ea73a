//! Locked versions that their source no longer has, as after a force push.
//!
//! What such a version installed cannot be worked out any more. The source's current version stands
//! in for it: an entry mostly keeps its places from one version to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;

use super::locked_candidates;
use crate::engine::catalogs::{Opening, origin_of};
use crate::engine::session::Session;
use crate::model::names::{Nature, QualifiedId};
use crate::plan::{Cause, Conflict};
use crate::source::{Gone, Locator, Want};
use crate::store::lockfile::{self, Lock, Locked};
use crate::store::record::{Origin, Record, RecordKey};
use crate::store::state::State;

#[derive(Default)]
pub struct Lost(BTreeMap<RecordKey, StandIn>);

struct StandIn {
    /// It has no claims, and the current version as its source.
    record: Arc<Record>,
    is_still_offered: bool,
}

impl Lost {
    pub fn find(session: &Session<'_>, state: &State, lock: &Lock) -> Result<Self> {
        let mut lost = Self::default();
        let sources: BTreeSet<_> =
            lock.entries.iter().map(|((id, _), locked)| (&id.catalog, &locked.source)).collect();
        for (name, source) in sources {
            let is_of_it = |key: &RecordKey, locked: &Locked| {
                (&key.id.catalog, &locked.source) == (name, source)
                    && state.records.get(key).is_none_or(|record| !locked.is_met_by(record))
            };
            let read = locked_candidates(session, state, lock, is_of_it, &mut Vec::new());
            if !read.is_err_and(|error| error.is::<Gone>()) {
                continue;
            }
            session.dialog.warn(&format!(
                "{} no longer has the locked {}, so edits to its entries cannot be recognised and \
                 go to the backup; what only that version installed stays in the project",
                source.location, source.revision
            ));
            let origin = lockfile::resolve(source, &session.root, &session.machine)?;
            let open = |locator: Locator| {
                let want = if origin.registered { Want::Released } else { Want::Latest };
                session.open(&[Opening::new(name, locator, want, origin.registered)]).remove(0)
            };
            // What the pin names may be gone as well.
            let locator = origin.locator(&session.machine)?;
            let now = open(locator.clone()).or_else(|_| open(Locator { pin: None, ..locator }))?;
            for ((id, assistant), locked) in &lock.entries {
                let record = Record {
                    site: session.project(),
                    id: id.clone(),
                    assistant: *assistant,
                    nature: nature_of(id),
                    source: Origin { pin: origin.pin.clone(), ..origin_of(&now) },
                    bindings: locked.bindings.clone(),
                    inputs: Vec::new(),
                    requires: locked.requires.clone(),
                    launches: Vec::new(),
                    migrated: false,
                    claims: Vec::new(),
                    unknown: Default::default(),
                };
                if is_of_it(&record.key(), locked) {
                    let is_still_offered = now.entries.contains_key(&id.entry);
                    lost.0
                        .insert(record.key(), StandIn { record: record.into(), is_still_offered });
                }
            }
        }
        Ok(lost)
    }

    /// `lock` with each lost entry at its current version, or without it if there is none.
    pub fn replaced_in(&self, lock: &Lock) -> Lock {
        let mut lock = lock.clone();
        for (RecordKey { id, assistant, .. }, stand_in) in &self.0 {
            let key = (id.clone(), *assistant);
            if let Some(mut locked) =
                lock.entries.remove(&key).filter(|_| stand_in.is_still_offered)
            {
                locked.source = stand_in.record.source.clone();
                lock.entries.insert(key, locked);
            }
        }
        lock
    }

    /// An entry whose places are unknown needs a record too, or it could never leave the lock.
    pub fn record_the_rest(&self, state: &mut State) {
        for (key, StandIn { record, .. }) in &self.0 {
            if !state.records.contains_key(key) {
                state.insert(record.clone());
            }
        }
    }

    /// Whether the conflict may be no more than a lost version's own content.
    pub fn explains(&self, conflict: &Conflict) -> bool {
        matches!(conflict.cause, Cause::Edited(_))
            && conflict.key.as_ref().is_some_and(|key| self.0.contains_key(key))
    }
}

/// An id need not spell its nature. It matters only as a filter here, so any will do then.
fn nature_of(id: &QualifiedId) -> Nature {
    let spelt = id.entry.split_once(':').and_then(|(nature, _)| nature.parse().ok());
    spelt.unwrap_or(Nature::Skill)
}
