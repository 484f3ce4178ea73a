//! Keeps `rigger.lock` and this machine's records in step.
//!
//! A clone has the lock and perhaps the files, but no records. Rendering the locked entries tells
//! which of those files are rigger's, so every project command works as if it had installed them.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::candidates::{self, Candidate};
use super::session::Session;
use crate::assistants::quirks;
use crate::blob::Blob;
use crate::disk::Disk;
use crate::machine::LOCK_FILE;
use crate::mcp::input::Binding;
use crate::names::Site;
use crate::plan::change::{Change, Wanted};
use crate::plan::observe::{self, Observer};
use crate::plan::{Desired, Plan};
use crate::resolve::select::{Found, Selected, Skipped};
use crate::resource::{Address, Content};
use crate::store::lockfile::{self, Lock, Locked};
use crate::store::record::{Claim, Record, RecordKey};
use crate::store::state::State;

pub fn read_lock(disk: &Disk<'_>, root: &Path) -> Result<Option<Lock>> {
    let path = root.join(LOCK_FILE);
    disk.confine(&path, &Site::Project(root.to_owned()))?;
    disk.text(&path)?.map(|text| Lock::parse(&path, &text)).transpose()
}

/// Adds the change of the lock to `plan`, and returns what the user should know about it.
pub fn update_lock(
    disk: &Disk<'_>,
    state: &State,
    root: &Path,
    plan: &mut Plan,
) -> Result<Vec<String>> {
    let site = Site::Project(root.to_owned());
    let former = read_lock(disk, root)?;
    let mut lock = former.clone().unwrap_or_default();
    let mut records: IndexMap<_, _> = state
        .at(&site)
        .filter(|_| former.is_none())
        .map(|record| (record.key(), Some(record)))
        .collect();
    records.extend(
        plan.items
            .iter()
            .filter(|item| item.key.site == site)
            .map(|item| (item.key.clone(), item.after.as_ref())),
    );
    let mut sources = HashMap::new();
    for (RecordKey { id, assistant, .. }, record) in records {
        match record.filter(|record| !record.source.location.is_empty()) {
            Some(record) => {
                if !sources.contains_key(&record.source) {
                    let locator = record.source.locator(disk.machine)?;
                    sources.insert(
                        &record.source,
                        (
                            lockfile::portable_location(&locator, root, &disk.machine.home),
                            lockfile::is_reachable(&locator, root),
                        ),
                    );
                }
                lock.entries.insert(
                    (id, assistant),
                    Locked::of(record, sources[&record.source].0.clone(), root),
                );
            }
            None => drop(lock.entries.remove(&(id, assistant))),
        }
    }
    if lock == former.unwrap_or_default() {
        return Ok(Vec::new());
    }
    let unreachable: BTreeSet<_> = sources
        .into_values()
        .filter(|(_, is_reachable)| !is_reachable)
        .map(|(location, _)| location)
        .collect();
    let address = Address::Path(disk.real(&root.join(LOCK_FILE)));
    let wanted = |text: String| {
        let content = Content::File(Blob::from_text(&text));
        observe::of_content(&address, &content).map(|fingerprint| Wanted { content, fingerprint })
    };
    let (before, after) =
        (Observer::new(disk).observe(&address, &[])?, lock.render().map(wanted).transpose()?);
    plan.work.changes.push(Change {
        address,
        before,
        after,
        keep: Vec::new(),
        delegated: false,
        overwrites: false,
    });
    Ok(unreachable.iter().map(|location| format!("{location} is on this machine only, so teammates cannot sync from it; install from a URL, or a folder in the project")).collect())
}

/// Reads the locked entries that `is_wanted`, at their locked revisions and with their answers.
pub fn locked_candidates(
    session: &Session<'_>,
    state: &State,
    lock: &Lock,
    is_wanted: impl Fn(&RecordKey, &Locked) -> bool,
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Candidate>> {
    let site = session.project();
    let mut by_source: IndexMap<_, Vec<_>> = IndexMap::new();
    for ((id, assistant), locked) in &lock.entries {
        if is_wanted(
            &RecordKey { site: site.clone(), id: id.clone(), assistant: *assistant },
            locked,
        ) {
            by_source
                .entry((&id.catalog, &locked.source))
                .or_default()
                .push((id, *assistant, locked));
        }
    }
    let origins = by_source
        .keys()
        .map(|(_, source)| lockfile::resolve(source, &session.root, &session.machine))
        .collect::<Result<Vec<_>>>()?;
    let openings = by_source
        .keys()
        .zip(&origins)
        .map(|((name, _), origin)| session.as_installed(name, origin))
        .collect::<Result<Vec<_>>>()?;
    let (mut selected, mut origin_of) = (Vec::new(), HashMap::new());
    for ((catalog, entries), origin) in
        session.open_each(&openings)?.iter().zip(by_source.values()).zip(&origins)
    {
        for (id, assistant, locked) in entries {
            let found = Found::new(catalog, &id.entry).with_context(|| {
                format!("{LOCK_FILE} names {id}, which {} does not have", catalog.snapshot.revision)
            })?;
            selected.push(Selected {
                found,
                assistant: *assistant,
                requires: locked.requires.clone(),
            });
            origin_of.insert(((*id).clone(), *assistant), (origin, *locked));
        }
    }
    let mut candidates = candidates::load(session, &site, selected, skipped)?;
    for Candidate { record, package, .. } in &mut candidates {
        let (origin, locked) = origin_of[&(record.id.clone(), record.assistant)];
        record.source = origin.clone();
        // Whoever wrote the lock may have bent it; a secret never becomes a value.
        let fitting = package
            .inputs
            .iter()
            .filter_map(|input| Some((input, locked.bindings.get(&input.name)?)));
        record.bindings = fitting
            .filter(|(input, binding)| crate::resolve::answers::still_fits(input, binding))
            .map(|(input, binding)| (input.name.clone(), binding.clone()))
            .collect();
        // A command is personal, so it comes from this person's record, and only for the same source.
        let own = state
            .records
            .get(&record.key())
            .filter(|own| own.source.location == record.source.location);
        for (name, binding) in
            record.bindings.iter_mut().filter(|(_, binding)| **binding == Binding::Launcher)
        {
            if let Some(command @ Binding::Command(_)) = own.and_then(|own| own.bindings.get(name))
            {
                *binding = command.clone();
            }
        }
    }
    Ok(candidates)
}

/// Completes a state from the project's lock. The sources are read once, however often it is used.
#[derive(Default)]
pub struct Adoption(Option<(Lock, Vec<Candidate>)>);

impl Adoption {
    pub fn state(&mut self, session: &Session<'_>, site: &Site) -> Result<State> {
        let mut state = session.state()?;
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
        let Some(lock) = site.project().map(|root| read_lock(disk, root)).transpose()?.flatten()
        else {
            return Ok(());
        };
        if self.0.as_ref().is_none_or(|(known, _)| *known != lock) {
            let is_behind = |key: &RecordKey, locked: &Locked| {
                !state.records.get(key).is_some_and(|record| locked.is_met_by(record))
            };
            let candidates = locked_candidates(session, state, &lock, is_behind, &mut Vec::new());
            self.0 = Some((
                lock,
                candidates.with_context(|| {
                    format!("cannot tell which files belong to the entries of {LOCK_FILE}")
                })?,
            ));
        }
        let Some((lock, candidates)) = &self.0 else { return Ok(()) };
        adopt(
            disk,
            state,
            &session.root,
            lock,
            &candidates::desire(disk, candidates, &mut Vec::new())?,
        )
    }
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
    for Desired { record, .. } in locked {
        let Some(entry) = lock.entries.get(&(record.id.clone(), record.assistant)) else {
            continue;
        };
        let former = state.records.get(&record.key()).cloned();
        if former.as_ref().is_some_and(|former| entry.is_met_by(former)) {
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
                    claim_surroundings(state, root, &address);
                }
            }
        }
        // The launcher's list is what this person confirmed; only an applied plan renews it.
        let launches = former.as_ref().map(|former| former.launches.clone()).unwrap_or_default();
        let base = former.as_deref().filter(|_| !is_whole).unwrap_or(record);
        state.insert(Arc::new(Record { claims, launches, ..base.clone() }));
        state.unsaved = true;
    }
    Ok(())
}

/// Nobody here saw what held the resource being made, so it goes when it is empty.
fn claim_surroundings(state: &mut State, root: &Path, address: &Address) {
    let file = address.file();
    state.folders.extend(
        file.ancestors()
            .skip(1)
            .take_while(|folder| *folder != root && folder.starts_with(root))
            .map(Path::to_owned),
    );
    let seed = address.document().map(|document| quirks::of(document).seed()).unwrap_or_default();
    let path = match address {
        Address::Path(_) => return,
        Address::Member { path, mark, .. } => {
            [path.as_slice(), std::slice::from_ref(mark)].concat()
        }
        _ => address.keys().to_vec(),
    };
    state.scaffolds.entry(file.to_owned()).or_default().claim(&path, &seed);
}
