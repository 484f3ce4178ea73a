//! A site's manifest and lock, as they follow a plan.

use std::borrow::Borrow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;

use super::PlanItem;
use crate::model::names::Site;
use crate::resource::disk::Disk;
use crate::store::lockfile::{self, EntryKey, Lock, LockedEntry, PinnedTools, Resolution};
use crate::store::manifest::{self, Pattern};
use crate::store::record::Record;
use crate::store::state::State;
use crate::sys::machine::Machine;

#[derive(Debug)]
pub struct ManifestOutcome {
    pub site: Site,
    /// The manifest's text afterwards.
    pub manifest: Option<String>,
    /// The lock before, whether or not it has a file.
    pub former: Lock,
    pub requests: BTreeMap<Pattern, Resolution>,
    /// In place of what the lock has of these servers.
    pub tools: PinnedTools,
    /// Entries that leave the lock, installed or not.
    pub unlocked: Vec<EntryKey>,
    /// Whether a missing manifest is written even if nothing else changes.
    pub is_written_anyway: bool,
}

pub fn read(disk: &Disk<'_>, root: &Path) -> Result<Option<Lock>> {
    read_at(disk, &Site::Project(root.to_owned()))
}

pub fn read_at(disk: &Disk<'_>, site: &Site) -> Result<Option<Lock>> {
    let path = lockfile::path(disk.machine, site);
    disk.confine(&path, site)?;
    disk.merged_text(&path)?.map(|text| Lock::parse(&path, &text)).transpose()
}

/// The lock that the site's records amount to.
pub fn of_records(machine: &Machine, state: &State, site: &Site) -> Result<Lock> {
    let mut lock = Lock::default();
    put(&mut lock, machine, site, state.at(site).cloned())?;
    Ok(lock)
}

/// Locks `records`, and returns the sources among them that teammates cannot reach.
pub fn put(
    lock: &mut Lock,
    machine: &Machine,
    site: &Site,
    records: impl IntoIterator<Item = impl Borrow<Record>>,
) -> Result<BTreeSet<String>> {
    let dir = &manifest::dir(machine, site);
    let (mut locations, mut private) = (HashMap::<_, String>::default(), BTreeSet::new());
    for record in records {
        let record = record.borrow();
        let location = if record.source.location.is_empty() {
            continue;
        } else if let Some(known) = locations.get(&record.source.location) {
            known
        } else {
            let locator = record.source.locator(machine)?;
            let location = lockfile::portable_location(&locator, dir, &machine.home);
            if site
                .team()
                .is_some_and(|root| !lockfile::is_reachable(&locator, root, &machine.home))
            {
                private.insert(location.clone());
            }
            &*locations.entry(record.source.location.clone()).or_insert(location)
        };
        let locked = LockedEntry::of(record, location.clone(), machine);
        match lock.entries.entry((record.id.clone(), record.assistant)) {
            Entry::Occupied(mut known) if known.get().agrees_with(&locked) => {
                known.get_mut().content = known.get().content.or(locked.content);
            }
            slot => _ = slot.insert_entry(locked),
        }
    }
    Ok(private)
}

/// The files to write or remove, and the sources that teammates cannot reach.
pub(super) type LockWrites = (Vec<(PathBuf, Option<String>)>, BTreeSet<String>);

pub(super) fn after(
    disk: &Disk<'_>,
    declared: &ManifestOutcome,
    items: &[PlanItem],
) -> Result<LockWrites> {
    let ManifestOutcome { site, former, .. } = declared;
    let mut lock = former.clone();
    let items = items.iter().filter(|item| item.key.site == *site);
    let records = items.clone().filter_map(|item| item.after.as_deref());
    let private = put(&mut lock, disk.machine, site, records)?;
    let gone = items.clone().filter(|item| item.after.is_none());
    for key in gone.map(|it| (it.key.id.clone(), it.key.assistant)).chain(declared.unlocked.clone())
    {
        lock.entries.remove(&key);
    }
    lock.requests.clone_from(&declared.requests);
    lock.tools.extend(declared.tools.clone());
    let mut tools = std::mem::take(&mut lock.tools);
    // What agent-rigger installed may have pinned tools and no entry in the lock.
    let has_left = |id: &crate::model::names::QualifiedId| {
        let is_dropped = items.clone().any(|item| item.key.id == *id && item.after.is_none());
        lock.of_id(id).next().is_none() && (is_dropped || former.of_id(id).next().is_some())
    };
    let left: BTreeSet<_> =
        tools.keys().map(|key| &key.0).filter(|id| has_left(id)).cloned().collect();
    tools.retain(|(id, _), _| !left.contains(id));
    lock.tools = tools;

    let paths = [manifest::path(disk.machine, site), lockfile::path(disk.machine, site)];
    let (old_manifest, old_lock) = (disk.text(&paths[0])?, disk.text(&paths[1])?);
    let is_changed = !lock.agrees_with(former) || (site.team().is_some() && old_lock.is_none());
    // What an earlier release installed stays without the two files until something changes.
    if !is_changed && old_manifest.is_none() && !declared.is_written_anyway {
        return Ok(LockWrites::default());
    }
    let is_edited = declared.manifest.as_deref() != old_manifest.as_deref();
    let mut files = Vec::new();
    // A link, as from dotfiles, must not be left dangling.
    if is_edited {
        let kept = || paths[0].is_symlink().then(|| format!("{}\n", manifest::HEADER));
        files.push((disk.real(&paths[0]), declared.manifest.clone().or_else(kept)));
    }
    if is_changed || is_edited || old_lock.is_none() {
        let text = (!lock.is_empty() || paths[1].is_symlink()).then(|| lock.render());
        files.push((disk.real(&paths[1]), text));
    }
    Ok((files, if is_changed { private } else { BTreeSet::new() }))
}
