//! Brings this machine's records of a project up to its lock.
//!
//! A clone has the lock and perhaps the files, but no records. Rendering the locked entries tells
//! which of those files are rigger's, so every project command works as if it had installed them.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::lost::Lost;
use super::{locked_candidates, read_lock};
use crate::assistants::added_keys;
use crate::engine::candidates::{self, Candidate};
use crate::engine::session::Session;
use crate::engine::transaction::Proposal;
use crate::model::names::Site;
use crate::plan::observe::Observer;
use crate::plan::{Desired, Request, audit};
use crate::resource::Fingerprint;
use crate::resource::disk::{Disk, lookup};
use crate::source::{self, Gone};
use crate::store::lockfile::{self, Lock, Locked};
use crate::store::record::{Claim, Record, RecordKey};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;

/// Completes a state from the project's lock. The sources are read once, however often it is used.
#[derive(Default)]
pub struct Adoption {
    read: Option<(Lock, Vec<Candidate>)>,
    /// `None` where a locked version that is gone is an error.
    lost: Option<Lost>,
}

impl Adoption {
    /// For the commands that get a project away from a version that its source no longer has.
    pub fn past_lost_versions() -> Self {
        Self { read: None, lost: Some(Lost::default()) }
    }

    /// Nothing tells an edit from a lost version's own content, so both go to the backup.
    pub fn propose(
        &self,
        command: &'static str,
        site: &Site,
        disk: &Disk<'_>,
        state: &mut State,
        request: Request,
    ) -> Result<Proposal> {
        let mut proposal = Proposal::of(command, site, disk, state, &request)?;
        let conflicts = &mut proposal.plan.conflicts;
        let count = conflicts.len();
        conflicts
            .retain(|conflict| !self.lost.as_ref().is_some_and(|lost| lost.explains(conflict)));
        if conflicts.is_empty() && count > 0 {
            return Proposal::of(
                command,
                site,
                disk,
                state,
                &Request { overwrite: true, ..request },
            );
        }
        Ok(proposal)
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
        let Some(root) = site.project() else { return Ok(()) };
        let lock = read_lock(disk, root)?.unwrap_or_default();
        forget_departed(disk, state, site, &lock)?;
        follow_move(disk, state, root, &lock)?;
        if self.read.as_ref().is_none_or(|(known, _)| *known != lock) {
            let candidates = match (unrecorded(session, disk, state, &lock), &mut self.lost) {
                (Err(error), Some(lost)) if error.is::<Gone>() => {
                    *lost = Lost::find(session, state, &lock)?;
                    unrecorded(session, disk, state, &lost.replaced_in(&lock))?
                }
                (candidates, _) => candidates?,
            };
            self.read = Some((lock, candidates));
        }
        let Some((lock, candidates)) = &self.read else { return Ok(()) };
        adopt(disk, state, root, lock, &candidates::desire(disk, candidates, &mut Vec::new())?)?;
        self.lost.iter().for_each(|lost| lost.record_the_rest(state));
        adopt_merged(session, disk, state, lock)
    }
}

/// In a merge, the files of the other side's entries arrive though the lock may lack them. They are
/// rigger's, and must not pass for what the project had before.
fn adopt_merged(
    session: &Session<'_>,
    disk: &Disk<'_>,
    state: &mut State,
    lock: &Lock,
) -> Result<()> {
    let path = session.root.join(LOCK_FILE);
    for text in source::merged_versions(&path) {
        let Ok(side) = Lock::parse(&path, &text) else { continue };
        let is_left_out = |key: &RecordKey, _: &Locked| {
            !lock.entries.contains_key(&(key.id.clone(), key.assistant))
                && !state.records.contains_key(key)
        };
        // A side that cannot be read is no reason to stop work on this one.
        let left_out = locked_candidates(session, state, &side, is_left_out, &mut Vec::new());
        let desired = candidates::desire(disk, &left_out.unwrap_or_default(), &mut Vec::new())?;
        adopt(disk, state, &session.root, &side, &desired)?;
        forget_departed(disk, state, &session.project(), lock)?;
    }
    Ok(())
}

/// The locked entries that the records may not do justice to.
fn unrecorded(
    session: &Session<'_>,
    disk: &Disk<'_>,
    state: &State,
    lock: &Lock,
) -> Result<Vec<Candidate>> {
    let met = |key: &RecordKey, locked: &Locked| {
        state.records.get(key).filter(|record| locked.is_met_by(record))
    };
    let is_behind = |key: &RecordKey, locked: &Locked| met(key, locked).is_none();
    let mut candidates = locked_candidates(session, state, lock, is_behind, &mut Vec::new())
        .with_context(|| format!("cannot tell which files belong to the entries of {LOCK_FILE}"))?;
    // A pull can change a source in the project, and what is made of it, without changing the lock.
    let may_be_pulled = |key: &RecordKey, locked: &Locked| {
        let is_faulty = |record| audit::audit(disk, &[record]).is_ok_and(|all| !all[0].is_empty());
        met(key, locked).is_some_and(|record| {
            (locked.follows_project() && is_faulty(record))
                || record.claims.iter().any(|claim| has_keys_of_unknown_owner(disk, claim))
        })
    };
    // These have their records to go by, so a source that is being edited stops nothing.
    let pulled = locked_candidates(session, state, lock, may_be_pulled, &mut Vec::new());
    candidates.extend(pulled.unwrap_or_default());
    Ok(candidates)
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
        let mut is_gone = !record.claims.is_empty();
        for claim in &record.claims {
            is_gone &= observer.observe(&disk.resolve(&claim.address, site)?, &[])?.is_none();
        }
        departed.extend(is_gone.then(|| record.key()));
    }
    state.unsaved |= !departed.is_empty();
    departed.iter().for_each(|key| drop(state.records.remove(key)));
    Ok(())
}

fn moved(path: &Path, old: &Path, root: &Path) -> PathBuf {
    path.strip_prefix(old).map_or_else(|_| path.to_owned(), |inside| root.join(inside))
}

/// A vanished project that this one is, under its new name: they have an entry in common, and each
/// of its other entries is still in the lock, or lies here just as it was installed.
fn former_root(disk: &Disk<'_>, state: &State, root: &Path, lock: &Lock) -> Option<PathBuf> {
    let (observer, site) = (Observer::new(disk), Site::Project(root.to_owned()));
    let locked = |record: &Record| lock.entries.get(&(record.id.clone(), record.assistant));
    let lies_here = |record: &Record, old: &Path| {
        record.claims.iter().all(|claim| {
            let mut address = claim.address.clone();
            *address.file_mut() = moved(address.file(), old, root);
            let found = disk
                .resolve(&address, &site)
                .and_then(|address| observer.observe(&address, &[&claim.fingerprint]));
            found.is_ok_and(|found| found.is_some_and(|found| found.is(&claim.fingerprint)))
        })
    };
    let roots: BTreeSet<_> = state.records.keys().filter_map(|key| key.site.project()).collect();
    let is_it = |old: &&Path| {
        let mut records =
            state.records.values().filter(|record| record.site.project() == Some(old));
        !old.exists()
            && records.clone().any(|record| locked(record).is_some())
            && records.all(|record| {
                locked(record).is_some_and(|locked| locked.is_met_by(record))
                    || lies_here(record, old)
            })
    };
    roots.into_iter().find(is_it).map(Path::to_owned)
}

/// A project without records takes over those that it had before its folder was renamed.
pub fn follow_move(disk: &Disk<'_>, state: &mut State, root: &Path, lock: &Lock) -> Result<()> {
    let site = Site::Project(root.to_owned());
    if lock.entries.is_empty() || state.at(&site).next().is_some() {
        return Ok(());
    }
    state.open_if(disk.machine, |project| !project.root.exists())?;
    let Some(old) = former_root(disk, state, root, lock) else { return Ok(()) };
    let moved = |path: &Path| moved(path, &old, root);
    let records = state.records.extract_if(.., |key, _| key.site.project() == Some(&old));
    for (_, record) in records.collect::<Vec<_>>() {
        let mut record = Record { site: site.clone(), ..Record::clone(&record) };
        // It may be another project after all, so what this person confirmed is not taken along.
        record.launches.clear();
        record.source.location = moved(Path::new(&record.source.location)).display().to_string();
        let locked = lock.entries.get(&(record.id.clone(), record.assistant));
        if let Some(locked) = locked.filter(|locked| locked.is_met_by(&record)) {
            let source = lockfile::resolve(&locked.source, root, disk.machine)?;
            if source.location != record.source.location {
                record.bindings = locked.bindings.clone();
            }
            record.source = source;
        }
        for claim in &mut record.claims {
            *claim.address.file_mut() = moved(claim.address.file());
        }
        state.insert(Arc::new(record));
    }
    state.folders = state.folders.iter().map(|folder| moved(folder)).collect();
    let scaffolds = std::mem::take(&mut state.scaffolds).into_iter();
    state.scaffolds = scaffolds.map(|(file, scaffold)| (moved(&file), scaffold)).collect();
    state.unsaved = true;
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
pub fn adopt(
    disk: &Disk<'_>,
    state: &mut State,
    root: &Path,
    lock: &Lock,
    locked: &[Desired],
) -> Result<()> {
    let observer = Observer::new(disk);
    for Desired { record, unadapted, .. } in locked {
        let lies_here = |claim: &Claim| {
            let found = (disk.resolve(&claim.address, &record.site))
                .and_then(|address| observer.observe(&address, &[&claim.fingerprint]));
            !claim.address.file().starts_with(root)
                || found.is_ok_and(|found| found.is_some_and(|it| it.is(&claim.fingerprint)))
        };
        // A clone may hold what the first release wrote, which the next sync then replaces.
        // A folder with more files in it matches too, so of two matches the current one counts,
        // unless the other has more parts.
        let is_unadapted = !unadapted.is_empty()
            && unadapted.iter().all(lies_here)
            && (unadapted.len() > record.claims.len() || !record.claims.iter().all(lies_here));
        let earlier = is_unadapted.then(|| Record { claims: unadapted.clone(), ..record.clone() });
        let record = earlier.as_ref().unwrap_or(record);
        let Some(entry) = lock.entries.get(&(record.id.clone(), record.assistant)) else {
            continue;
        };
        let former = state.records.get(&record.key()).cloned();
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
        // The launcher's list is what this person confirmed; only an applied plan renews it.
        let launches = former.as_ref().map(|former| former.launches.clone()).unwrap_or_default();
        let base = former.as_deref().filter(|_| !is_whole).unwrap_or(record);
        let adopted = Arc::new(Record { claims, launches, ..base.clone() });
        state.unsaved |= former.as_ref() != Some(&adopted);
        state.insert(adopted);
    }
    Ok(())
}
