//! Plans the reversal of a transaction: for `undo`, for a rollback, and after a killed run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::change::{Change, Manner, Verdict, Wanted, decide};
use super::observe::Observer;
use super::work::{Exact, Lowering};
use super::{Conflict, ConflictCause, Plan, PlanItem, ownership};
use crate::assistants::{added_keys, quirks};
use crate::model::names::Site;
use crate::model::text;
use crate::resource::disk::Disk;
use crate::resource::keys::Leaf;
use crate::resource::{Address, Content, Fingerprint};
use crate::store::history::{self, LoggedChange, Steps, Transaction};
use crate::store::state::State;
use crate::sys::digest::Digest;

/// What to do where the user has changed something since.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnEdit {
    /// Lists the conflict, and plans the rest.
    Keep,
    Overwrite,
}

/// Reverses as much of the transaction as has happened, so it can be planned again at any point.
pub fn plan(
    disk: &Disk<'_>,
    state: &State,
    transaction: &Transaction,
    steps: &Steps,
    on_edit: OnEdit,
) -> Result<Plan> {
    let observer = Observer::new(disk);
    let former: BTreeMap<_, _> = steps.former.iter().map(|record| (record.key(), record)).collect();
    let keys: BTreeSet<_> = former.keys().chain(&steps.written).collect();
    let mut state = state.clone();
    let is_changed = |root: &Path| keys.iter().any(|key| key.site.project() == Some(root));
    state.open_if(disk.machine, |project| is_changed(&project.root))?;
    let changed = keys.iter().filter_map(|key| state.records.get(key)).chain(&steps.former);
    let state = &*state.around(disk, changed.map(AsRef::as_ref))?;
    let untouched =
        state.records.iter().filter(|(key, _)| !keys.contains(key)).map(|(_, record)| record);
    let mut claims = ownership::resolve_unconfined(disk, untouched)?;
    // Entries that came with a pull may have come to need what a finished transaction added.
    let is_finished = state.serial >= transaction.summary.serial;
    let needed: HashSet<_> =
        claims.iter().filter(|_| is_finished).map(|claim| &claim.address).collect();
    // A project that was moved or deleted must not come back in its old place.
    let gone = transaction.summary.site.project().filter(|root| !root.exists());

    let installed = installed_values(steps);
    // These get their exact text back, or stay as they are.
    let resolved = steps.documents.iter().filter(|logged| logged.is_whole);
    let resolved: BTreeSet<_> = resolved.map(|logged| logged.file.as_path()).collect();
    let (mut changes, mut conflicts, mut shared_files) =
        (Vec::new(), Vec::new(), HashSet::default());
    for (index, logged) in steps.changes.iter().enumerate() {
        let file = logged.address.file();
        if gone.is_some_and(|root| file.starts_with(root)) || resolved.contains(file) {
            continue;
        }
        let Some(wanted) = former_content(transaction, index, logged) else { continue };
        let address = disk.resolve(&logged.address, &transaction.summary.site)?;
        // A pull may have put the team's file in the place of a personal one.
        let is_teams = match &transaction.summary.site {
            Site::Local(root) if is_finished && gone.is_none() => {
                disk.checkout(root).is_committed(address.file())?
            }
            _ => false,
        };
        if is_teams || (wanted.is_none() && needed.contains(&address)) {
            shared_files.insert(address.file().to_owned());
            continue;
        }
        let ours = Vec::from_iter(logged.after.as_ref());
        let manner = Manner { delegated: logged.delegated, ..Manner::default() };
        let (change, is_blocked) = match decide(&observer, &address, &ours, wanted, manner)? {
            Verdict::Settled => continue,
            Verdict::Blocked(change) => (change, true),
            // A rollback makes no backup of what it takes away.
            Verdict::Change(change) => {
                let is_blocked = change.overwrites && !is_finished;
                (change, is_blocked)
            }
        };
        if is_blocked && on_edit == OnEdit::Keep {
            let cause = ConflictCause::Edited(change.edited_parts(&ours));
            conflicts.push(Conflict { key: None, address, cause });
        } else {
            let before = logged.before.as_ref().filter(|_| logged.value.is_some());
            let restores = before.is_some_and(|before| !installed.contains(before));
            changes.push(Change { restores, ..*change });
        }
    }

    let by_address: HashMap<_, _> =
        changes.iter().enumerate().map(|(index, change)| (&change.address, index)).collect();
    let mut items = Vec::new();
    for key in &keys {
        let (before, after) = (state.records.get(key), former.get(key).copied());
        let held = ownership::resolve_unconfined(disk, before.into_iter().chain(after))?;
        let changes: BTreeSet<_> =
            held.iter().filter_map(|claim| by_address.get(&claim.address).copied()).collect();
        items.push(PlanItem {
            key: (*key).clone(),
            before: before.cloned(),
            after: after.cloned(),
            changes: changes.into_iter().collect(),
            notes: Vec::new(),
        });
    }

    claims.append(&mut ownership::resolve_unconfined(disk, &steps.former)?);
    let mut scaffolds = state.scaffolds.clone();
    scaffolds.extend(
        steps.documents.iter().map(|logged| (logged.file.clone(), logged.scaffold_after.clone())),
    );
    let mut exact = exact_texts(disk, steps)?;
    exact.retain(|file, _| !shared_files.contains(file));
    let lowering = Lowering {
        observer: &observer,
        ranks: &ownership::ranks(&claims),
        scaffolds: &scaffolds,
        exact: &exact,
    };
    let mut work = lowering.work(changes)?;
    for file in resolved.into_iter().filter(|file| exact.contains_key(*file)) {
        lowering.rewrite_whole(&mut work, file)?;
    }
    Ok(Plan { items, conflicts, work, folders: steps.folders.clone(), ..Plan::default() })
}

/// What was rigger's own before the transaction.
fn installed_values(steps: &Steps) -> HashSet<&Fingerprint> {
    let claims = steps.former.iter().flat_map(|record| &record.claims);
    claims.filter(|claim| !claim.preexisting).map(|claim| &claim.fingerprint).collect()
}

/// A line for each displaced value that lacks keys now, which the client's command would drop.
pub fn beyond_client(disk: &Disk<'_>, steps: &Steps) -> Result<Vec<String>> {
    let (observer, mut lines) = (Observer::new(disk), Vec::new());
    for LoggedChange { address, value, .. } in &steps.changes {
        let Some(value) = value.as_ref().filter(|_| quirks::is_off_limits(address)) else {
            continue;
        };
        let found = observer.observe(address, &[])?.and_then(|found| found.value);
        let mut dropped = added_keys::dropped_by_client(address, value);
        dropped.retain(|leaf| !found.as_ref().is_some_and(|found| leaf.is_in(found)));
        if !dropped.is_empty() {
            lines.push(format!(
                "the assistant's own command cannot put back {} of {}",
                text::join(dropped.iter().map(Leaf::name), ", "),
                address.describe(disk.machine, &Site::User)
            ));
        }
    }
    Ok(lines)
}

/// What the address held before; the outer `None` where the change has displaced nothing yet.
fn former_content(
    transaction: &Transaction,
    index: usize,
    logged: &LoggedChange,
) -> Option<Option<Wanted>> {
    let Some(fingerprint) = logged.before.clone() else { return Some(None) };
    let content = match &logged.address {
        Address::Path(path) => {
            let saved = history::backup_path(&transaction.dir, index, path);
            saved.symlink_metadata().ok()?;
            Content::Saved(saved)
        }
        _ => Content::Value(logged.value.clone().unwrap_or_default()),
    };
    Some(Some(Wanted { content, fingerprint }))
}

fn exact_texts(disk: &Disk<'_>, steps: &Steps) -> Result<Exact> {
    let mut exact = Exact::default();
    for logged in &steps.documents {
        let text = disk.text(&logged.file)?;
        if text.as_deref().map(Digest::of) != logged.after {
            continue;
        }
        let former =
            logged.back.as_ref().map(|patch| patch.apply(text.as_deref().unwrap_or_default()));
        if let Some(former) = former.map_or(Some(None), |applied| applied.map(Some)) {
            exact.insert(
                logged.file.clone(),
                (former.map(Arc::from), logged.scaffold_before.clone()),
            );
        }
    }
    Ok(exact)
}
