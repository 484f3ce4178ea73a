//! The project's lock, as it follows a plan.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;

use super::Item;
use crate::model::names::Site;
use crate::resource::disk::Disk;
use crate::store::lockfile::{self, Lock, Locked};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;

pub fn read(disk: &Disk<'_>, root: &Path) -> Result<Option<Lock>> {
    let path = root.join(LOCK_FILE);
    disk.confine(&path, &Site::Project(root.to_owned()))?;
    disk.text(&path)?.map(|text| Lock::parse(&path, &text)).transpose()
}

/// The lock after `items` if that differs, and their sources that teammates cannot reach.
pub(super) fn after(
    disk: &Disk<'_>,
    state: &State,
    root: &Path,
    items: &[Item],
) -> Result<Option<(Lock, BTreeSet<String>)>> {
    let site = Site::Project(root.to_owned());
    let former = read(disk, root)?;
    let mut records = IndexMap::new();
    if former.is_none() {
        records.extend(state.at(&site).map(|record| (record.key(), Some(record))));
    }
    for item in items.iter().filter(|item| item.key.site == site) {
        records.insert(item.key.clone(), item.after.as_ref());
    }
    let former = former.unwrap_or_default();
    let (mut lock, mut locations, mut private) = (former.clone(), HashMap::new(), BTreeSet::new());
    for (key, record) in records {
        let key = (key.id, key.assistant);
        let Some(record) = record.filter(|record| !record.source.location.is_empty()) else {
            lock.entries.remove(&key);
            continue;
        };
        if !locations.contains_key(&record.source) {
            let locator = record.source.locator(disk.machine)?;
            let location = lockfile::portable_location(&locator, root, &disk.machine.home);
            if !lockfile::is_reachable(&locator, root) {
                private.insert(location.clone());
            }
            locations.insert(&record.source, location);
        }
        let locked = Locked::of(record, locations[&record.source].clone(), root);
        if !lock.entries.get(&key).is_some_and(|known| known.agrees_with(&locked)) {
            lock.entries.insert(key, locked);
        }
    }
    Ok((lock != former).then_some((lock, private)))
}
