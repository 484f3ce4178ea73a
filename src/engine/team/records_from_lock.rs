//! Brings this machine's records of a project up to its lock.
//!
//! A clone has the lock and perhaps the files, but no records. Rendering the locked entries tells
//! which of those files are rigger's, so every project command works as if it had installed them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::moved::follow_move;
use super::{locked_records, read_locked, refuse_unread};
use crate::assistants::added_keys;
use crate::engine::candidates::{self, Candidate};
use crate::engine::catalogs::{CatalogRef, origin_of};
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::plan::observe::Observer;
use crate::plan::{self, Desired, Request, audit};
use crate::resource::Fingerprint;
use crate::resource::disk::{Disk, lookup};
use crate::source::{Gone, Locator, Want};
use crate::store::lockfile::{Lock, LockedEntry};
use crate::store::record::{Claim, Origin, Record, RecordKey};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;

/// Completes a state from the project's lock. The sources are read once, however often it is used.
#[derive(Default)]
pub struct Adoption {
    read: Option<(Lock, Vec<Candidate>)>,
    /// Whether a locked version that its source no longer has, as after a force push, is no error.
    allows_lost: bool,
    /// Such entries, at the source's current version: an entry mostly keeps its places.
    lost: Vec<Record>,
}

impl Adoption {
    /// For the commands that get a project away from a version that its source no longer has.
    pub fn past_lost_versions() -> Self {
        Self { allows_lost: true, ..Self::default() }
    }

    pub fn state(&mut self, session: &Session<'_>, site: &Site) -> Result<State> {
        let mut state = session.settled_state()?;
        self.complete(session, &Disk::new(&session.machine), &mut state, site)?;
        Ok(state)
    }

    pub fn complete(
        &mut self,
        session: &Session<'_>,
        disk: &Disk<'_>,
        state: &mut State,
        site: &Site,
    ) -> Result<()> {
        let Some(root) = site.team() else { return Ok(()) };
        let lock = plan::lock::read(disk, root)?.unwrap_or_default();
        forget_departed(disk, state, site, &lock)?;
        follow_move(disk, state, root, &lock)?;
        if self.read.as_ref().is_none_or(|(known, _)| *known != lock) {
            let mut candidates = self.unrecorded(session, state, &lock).with_context(|| {
                format!("cannot tell which files belong to the entries of {LOCK_FILE}")
            })?;
            // These have their records to go by, so a source that is being edited stops nothing.
            candidates.append(&mut readable(session, state, &lock, |_, locked, own| {
                own.is_some_and(|own| locked.is_met_by(own) && may_be_outdated(disk, locked, own))
            }));
            self.read = Some((lock, candidates));
        }
        let Some((lock, candidates)) = &self.read else { return Ok(()) };
        adopt(disk, state, root, lock, &candidates::desire(disk, candidates, &mut Vec::new())?)?;
        // An entry whose places are unknown needs a placeholder, or it could never leave the lock.
        for record in &self.lost {
            if !state.records.contains_key(&record.key()) {
                state.insert(Arc::new(record.clone()));
            }
        }
        Ok(())
    }

    /// Reads the locked entries that have no record of that version.
    fn unrecorded(
        &mut self,
        session: &Session<'_>,
        state: &State,
        lock: &Lock,
    ) -> Result<Vec<Candidate>> {
        let records =
            locked_records(session, state, &session.project(), lock, |_, locked, own| {
                own.is_none_or(|own| !locked.is_met_by(own))
            })?;
        self.lost.clear();
        let mut forbidden = Vec::new();
        let mut on_unread = |records: &[&Record], error: anyhow::Error| {
            if !(self.allows_lost && error.is::<Gone>()) {
                return refuse_unread(records, error);
            }
            let source = current_version(session, records[0])?;
            let now =
                records.iter().map(|it| Record { source: source.clone(), ..Record::clone(it) });
            self.lost.extend(now);
            Ok(())
        };
        let skipped = &mut Vec::new();
        let mut read = match read_locked(session, &records, skipped, &mut on_unread) {
            // What a policy keeps rigger from reading must still be able to leave the lock.
            Err(error) if self.allows_lost && Failure::is_forbidden(&error) => {
                let mut read = Vec::new();
                for of_id in records.chunk_by(|a, b| a.id == b.id) {
                    match read_locked(session, of_id, skipped, &mut on_unread) {
                        Err(error) if Failure::is_forbidden(&error) => {
                            forbidden.extend_from_slice(of_id)
                        }
                        other => read.extend(other?),
                    }
                }
                read
            }
            other => other?,
        };
        read.extend(candidates::as_recorded(
            session,
            &Vec::from_iter(&self.lost),
            skipped,
            |_, _| Ok(()),
        )?);
        self.lost.append(&mut forbidden);
        Ok(read)
    }

    /// Tells the planner which entries are at a lost version.
    pub fn explain_lost(&self, state: &State, request: &mut Request) {
        request.lost = self.lost.iter().map(Record::key).collect();
        for key in request.drop.iter().filter(|key| request.lost.contains(key)) {
            if is_placeholder(state, key) {
                let text = "the entry's files cannot be identified, so they stay for you to delete";
                request.cautions.push((key.clone(), text.to_owned()));
            }
        }
    }

    /// Placeholders are for planning only. Saved, one would pass for an intact entry.
    pub fn drop_placeholders(&self, state: &mut State) {
        for key in self.lost.iter().map(Record::key) {
            if is_placeholder(state, &key) {
                state.records.remove(&key);
            }
        }
    }
}

fn is_placeholder(state: &State, key: &RecordKey) -> bool {
    state.records.get(key).is_some_and(|record| record.claims.is_empty() && !record.disabled)
}

/// What stands in for the lost version of `record`.
fn current_version(session: &Session<'_>, Record { id, source, .. }: &Record) -> Result<Origin> {
    session.warn_once(vec![format!(
        "{} no longer has the locked {}, so edits to its entries cannot be recognised and go to \
         the backup; what only that version installed stays in the project",
        source.location, source.revision
    )]);
    let open = |locator: Locator| {
        let want = if source.registered { Want::Released } else { Want::Latest };
        session.open_one(CatalogRef::new(&id.catalog, locator, want, source.registered))
    };
    // What the pin names may be gone as well.
    let locator = source.locator(&session.machine)?;
    let catalog = open(locator.clone()).or_else(|_| open(Locator { pin: None, ..locator }))?;
    Ok(Origin { pin: source.pin.clone(), ..origin_of(&catalog) })
}

/// The locked entries that `is_wanted`, as far as they can be read.
pub(super) fn readable(
    session: &Session<'_>,
    state: &State,
    lock: &Lock,
    is_wanted: impl Fn(&RecordKey, &LockedEntry, Option<&Record>) -> bool,
) -> Vec<Candidate> {
    let records =
        locked_records(session, state, &session.project(), lock, is_wanted).unwrap_or_default();
    read_locked(session, &records, &mut Vec::new(), |_, _| Ok(())).unwrap_or_default()
}

/// A pull can change a source in the project, and what is made of it, without changing the lock.
fn may_be_outdated(disk: &Disk<'_>, locked: &LockedEntry, record: &Record) -> bool {
    let is_faulty = || audit::audit(disk, &[record]).is_ok_and(|all| !all[0].is_empty());
    (locked.follows_project() && is_faulty())
        || record.claims.iter().any(|claim| has_keys_of_unknown_owner(disk, claim))
}

/// A keyless hash of Claude Code's entry leaves out the keys that `claude` drops, so only the
/// source can tell whether rigger or a person wrote those.
fn has_keys_of_unknown_owner(disk: &Disk<'_>, Claim { address, fingerprint, .. }: &Claim) -> bool {
    let (Fingerprint::Value(_), Some(document)) = (fingerprint, address.document()) else {
        return false;
    };
    disk.value(document).is_ok_and(|root| {
        lookup(&root, address.keys())
            .is_some_and(|entry| !added_keys::dropped_by_client(address, entry).is_empty())
    })
}

/// Drops the records of entries that left with a pull, a change of branch or a deleted clone.
fn forget_departed(disk: &Disk<'_>, state: &mut State, site: &Site, lock: &Lock) -> Result<()> {
    let observer = Observer::new(disk);
    let unlocked = state.at(site).filter(|record| {
        !record.migrated && !lock.entries.contains_key(&(record.id.clone(), record.assistant))
    });
    let mut departed = Vec::new();
    for record in unlocked {
        let mut is_gone = record.disabled || !record.claims.is_empty();
        for claim in &record.claims {
            is_gone &= observer.observe(&disk.resolve(&claim.address, site)?, &[])?.is_none();
        }
        if is_gone {
            departed.push(record.key());
        }
    }
    for key in departed {
        state.records.remove(&key);
        state.unsaved = true;
    }
    Ok(())
}

/// The state for a report, and the sites to report on.
pub fn reported_state(session: &Session<'_>) -> Result<(State, Vec<Site>)> {
    let mut state = session.settled_state()?;
    let sites = session.reported_sites(&state);
    for site in &sites {
        Adoption::default().complete(session, &Disk::new(&session.machine), &mut state, site)?;
    }
    Ok((state, sites))
}

/// Gives `state` a record for each locked entry, as far as the files on disk bear it out.
pub fn adopt<'d>(
    disk: &Disk<'_>,
    state: &mut State,
    root: &Path,
    lock: &Lock,
    locked: impl IntoIterator<Item = &'d Desired>,
) -> Result<()> {
    let observer = Observer::new(disk);
    for desired @ Desired { spec, unadapted, .. } in locked {
        let Some(entry) = lock.entries.get(&(spec.key.id.clone(), spec.key.assistant)) else {
            continue;
        };
        let mut record = desired.record();
        // A clone may hold what the first release wrote, which the next sync then replaces.
        if audit::is_unadapted(disk, desired) {
            record.claims.clone_from(unadapted);
        }
        let former = state.records.get(&spec.key).cloned();
        if former.as_ref().is_some_and(|former| {
            let may_differ = entry.follows_project()
                || former.claims.iter().any(|claim| has_keys_of_unknown_owner(disk, claim));
            entry.is_met_by(former) && (!may_differ || former.claims == record.claims)
        }) {
            continue;
        }
        let (mut claims, mut is_whole) =
            (former.as_ref().map(|former| former.claims.clone()).unwrap_or_default(), true);
        // What lies outside the project did not come with the clone.
        for claim in record.claims.iter().filter(|claim| claim.address.file().starts_with(root)) {
            let address = disk.resolve(&claim.address, &record.site)?;
            let known: Vec<_> = claims
                .iter()
                .filter(|own| own.address == claim.address)
                .chain([claim])
                .map(|claim| &claim.fingerprint)
                .collect();
            let found = observer.observe(&address, &known)?;
            let is_there = found.as_ref().is_some_and(|found| found.is(&claim.fingerprint));
            is_whole &= is_there;
            if is_there || former.is_none() {
                let preexisting = entry.was_preexisting(&claim.address, root);
                claims.retain(|own| own.address != claim.address);
                claims.push(Claim { preexisting, ..claim.clone() });
                if found.is_some() && !preexisting {
                    state.claim_surroundings(root, &address);
                }
            }
        }
        if is_whole {
            // What only the former version had may have gone with the same pull.
            let current: HashSet<_> = record.claims.iter().map(|claim| &claim.address).collect();
            claims.retain(|own| {
                current.contains(&own.address)
                    || !matches!(observer.observe(&own.address, &[]), Ok(None))
            });
        }
        // A bundle or marketplace that this machine lacks is claimed, so that `check` misses it.
        for claim in record.claims.iter().filter(|claim| !claim.address.file().starts_with(root)) {
            if former.is_none() && matches!(observer.observe(&claim.address, &[]), Ok(None)) {
                claims.push(claim.clone());
            }
        }
        // The launcher's list is what this person confirmed; only an applied plan renews it.
        let launches = former.as_ref().map(|former| former.launches.clone()).unwrap_or_default();
        let base = former.as_deref().filter(|_| !is_whole).unwrap_or(&record);
        let adopted = Arc::new(Record { claims, launches, ..base.clone() });
        state.unsaved |= former.as_ref() != Some(&adopted);
        state.insert(adopted);
    }
    Ok(())
}
