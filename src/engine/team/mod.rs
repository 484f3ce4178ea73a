//! Keeps `rigger.lock` and this machine's records in step.

pub mod adoption;
mod lost;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use indexmap::IndexMap;

pub use self::adoption::{Adoption, reported_state};
use super::candidates::{self, Candidate};
use super::session::Session;
use crate::mcp::input::Binding;
use crate::model::names::Site;
use crate::plan::Plan;
use crate::plan::change::{Change, Wanted};
use crate::plan::observe::{self, Observer};
use crate::resolve::select::{Found, Selected, Skipped};
use crate::resource::disk::Disk;
use crate::resource::{Address, Content};
use crate::store::lockfile::{self, Lock, Locked};
use crate::store::record::RecordKey;
use crate::store::state::State;
use crate::sys::blob::Blob;
use crate::sys::machine::LOCK_FILE;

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
                let locked = Locked::of(record, sources[&record.source].0.clone(), root);
                let key = (id, assistant);
                if !lock.entries.get(&key).is_some_and(|known| known.agrees_with(&locked)) {
                    lock.entries.insert(key, locked);
                }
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
        restores: false,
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
    session.warn_once(lock.passed_over());
    let mut by_source: IndexMap<_, Vec<_>> = IndexMap::new();
    for ((id, assistant), locked) in lock.entries.iter().filter(|((_, it), _)| it.is_known()) {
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
        .map(|((name, _), origin)| session.at_origin(name, origin))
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
    for Candidate { record, package, is_locked, .. } in &mut candidates {
        *is_locked = true;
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
