//! Carries out a plan under the run lock and a journal. It knows no nature and no client.
//!
//! The journal is on disk before the first write, and the new `state.json` is the commit. A
//! journal without its commit is rolled back, by this run or by the next.

mod conceal;
mod documents;
mod faults;
pub mod jobs;
pub mod lock;
mod paths;
pub mod recovery;
pub mod rewrite;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::conceal::Concealer;
use self::lock::RunLock;
use crate::formats::document::check_toml_size;
use crate::formats::patch::Patch;
use crate::migrate;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::plan::Plan;
use crate::plan::change::Change;
use crate::plan::work::Work;
use crate::resource::disk::Disk;
use crate::resource::{Address, Content};
use crate::store::history::{self, LoggedChange, LoggedDocument, RunSummary, Steps};
use crate::store::originals;
use crate::store::state::State;
use crate::sys::digest::Digest;
use crate::sys::machine::{Machine, is_manifest_or_lock};
use crate::sys::{atomic, interrupt, parallel, platform};

/// Each document waits for the disk, which takes several as fast as one.
const SYNCS_AT_ONCE: usize = 8;

/// A file changed between planning and writing. Nothing was lost, and planning again will do.
#[derive(Debug, thiserror::Error)]
#[error("{} changed while rigger was working", .0.display())]
pub struct Stale(pub PathBuf);

/// What the history says of a transaction.
#[derive(Debug, Clone)]
pub struct Label {
    pub command: &'static str,
    pub site: Site,
    pub undoes: Option<u64>,
}

/// Refuses work on a file that is read-only, or that rigger could not read afterwards.
pub fn vet(work: &Work) -> Result<()> {
    let mut files = indexmap::IndexSet::new();
    for change in &work.changes {
        let file = change.address.file();
        if matches!(change.address, Address::Path(_)) && !is_manifest_or_lock(file) {
            continue;
        }
        files.insert(file);
        if let Some(Content::File(lock)) = change.after.as_ref().map(|after| &after.content) {
            atomic::ensure_readable(file, lock.size() as usize)?;
            check_toml_size(&lock.text()?).with_context(|| {
                Failure::request(format!("{} would grow past a limit", file.display()))
                    .hint("install fewer entries in this project")
            })?;
        }
    }
    for rewrite in &work.rewrites {
        atomic::ensure_readable(&rewrite.file, rewrite.after.as_deref().map_or(0, str::len))?;
    }
    files.sort_unstable();
    Ok(rewrite::ensure_writable(files)?)
}

/// Applies all of `plan` or none of it, and returns the folder that holds what it displaced.
pub fn apply(
    machine: &Machine,
    lock: &RunLock,
    mut state: State,
    plan: &Plan,
    label: &Label,
) -> Result<PathBuf> {
    let _deferred = interrupt::defer()?;
    state.serial = history::next_serial(machine, state.serial)?;
    let journal = history::journal_dir(machine);
    let new_folders = paths::missing_folders(&plan.work);
    let summary = summary(machine, state.serial, plan, label);
    let outcome = write_journal(&journal, &summary, &steps(plan, &new_folders)).and_then(|()| {
        perform(machine, &plan.work, &new_folders, Some(&journal), &journal)?;
        interrupt::check()?;
        commit(machine, state, plan, new_folders)
    });
    match outcome {
        Ok(()) => {
            // The transaction stands; if filing it fails, the next run does that.
            Ok(recovery::file_away(machine, &summary).unwrap_or(journal))
        }
        Err(error) => Err(roll_back(machine, lock, &plan.work, error)),
    }
}

fn roll_back(
    machine: &Machine,
    lock: &RunLock,
    work: &Work,
    error: anyhow::Error,
) -> anyhow::Error {
    interrupt::forget();
    let failure = Failure::describe(&error);
    let recovered = recovery::recover(machine, lock);
    // The journal holds no copy of a shared file, so only this run knows the style that it had.
    for rewrite in work.rewrites.iter().filter(|_| recovered.is_ok()) {
        if let Some(document) = &rewrite.delegated {
            let _ = documents::respell(machine, document, rewrite.before.as_deref());
        }
    }
    match recovered {
        Ok(_) if error.is::<Stale>() => error,
        Ok(kept) => {
            failure.details(["everything was rolled back".to_owned()]).details(kept.kept).into()
        }
        Err(second) => failure
            .details([format!("rolling back failed too: {second:#}")])
            .hint("the next rigger command finishes the rollback")
            .into(),
    }
}

fn summary(machine: &Machine, serial: u64, plan: &Plan, label: &Label) -> RunSummary {
    let entries: indexmap::IndexSet<_> =
        plan.changed().map(|item| (item.action().sign(), &item.key.id)).collect();
    // A repair removes things that belong to no entry, and some may be handwritten.
    let owned: BTreeSet<_> = plan.items.iter().flat_map(|item| &item.changes).collect();
    let displaces_work = |(index, change): (usize, &Change)| {
        let is_stray =
            |found| !owned.contains(&index) && !paths::is_lock(change.address.file(), found);
        change.overwrites || change.before.as_ref().is_some_and(is_stray)
    };
    RunSummary {
        home: Some(machine.home.clone()),
        backup: Some(plan.work.changes.iter().enumerate().any(displaces_work)),
        serial,
        at: format!("{:.0}", jiff::Timestamp::now()),
        command: label.command.to_owned(),
        site: label.site.clone(),
        entries: entries.iter().map(|(sign, id)| format!("{sign} {id}")).collect(),
        undoes: label.undoes,
    }
}

fn write_journal(dir: &Path, summary: &RunSummary, steps: &Steps) -> Result<()> {
    let log = history::encode(summary, steps)?;
    platform::create_private_dir(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    atomic::replace_if(&history::log_path(dir), &log, || Ok(faults::point("journal")?))?;
    atomic::sync_name(dir);
    Ok(())
}

fn steps(plan: &Plan, new_folders: &[PathBuf]) -> Steps {
    let concealer = Concealer::of(plan);
    let changes = plan.work.changes.iter().map(|change| {
        let (before, value) = change.displaced();
        let value = value.map(|value| concealer.value(change.address.file(), value));
        let after = change.after.as_ref().map(|after| after.fingerprint.clone());
        LoggedChange {
            address: change.address.clone(),
            before,
            value,
            after,
            delegated: change.delegated,
        }
    });
    let documents = plan.work.rewrites.iter().map(|rewrite| LoggedDocument {
        file: rewrite.file.clone(),
        after: rewrite.after.as_deref().map(Digest::of),
        back: rewrite.before.as_deref().map(|before| {
            let before = concealer.text(&rewrite.file, before);
            Patch::between(rewrite.after.as_deref().unwrap_or_default(), &before)
        }),
        scaffold_before: rewrite.scaffold_before.clone(),
        scaffold_after: rewrite.scaffold_after.clone(),
        is_whole: rewrite.is_whole,
    });
    // A record whose missing file is put back counts too, or `undo` would leave that file to it.
    let altered =
        plan.items.iter().filter(|item| item.before != item.after || !item.changes.is_empty());
    Steps {
        changes: changes.collect(),
        documents: documents.collect(),
        folders: new_folders.to_vec(),
        former: altered.clone().filter_map(|item| item.before.clone()).collect(),
        written: altered.filter(|item| item.after.is_some()).map(|item| item.key.clone()).collect(),
    }
}

/// Documents wait for the disk beside the files that they do not name. A client's commands come last.
fn perform(
    machine: &Machine,
    work: &Work,
    new_folders: &[PathBuf],
    backups: Option<&Path>,
    journal: &Path,
) -> Result<()> {
    for folder in new_folders {
        faults::point("folder")?;
        fs_err::create_dir_all(folder)?;
    }
    let swap = |turn| paths::swap_all(machine, work, backups, turn);
    swap(paths::Turn::First)?;
    let write = |rewrite| documents::write_direct(machine, rewrite);
    let write_all = || parallel::try_on_threads(&work.rewrites, SYNCS_AT_ONCE, write).map(drop);
    let swap_rest = || swap(paths::Turn::Rest);
    let both: [&(dyn Fn() -> Result<()> + Sync); 2] = [&swap_rest, &write_all];
    parallel::try_on_threads(&both, both.len(), |write| write())?;
    swap(paths::Turn::Last)?;
    let mut delegated =
        work.rewrites.iter().filter(|it| it.delegated.is_some()).map(|it| it.file.as_path());
    for file in delegated.clone() {
        // A new file has nothing to keep, and a mount cannot be replaced.
        let _ = std::fs::hard_link(file, rewrite::second_name(file));
    }
    jobs::run_all(&work.jobs, journal)?;
    delegated.try_for_each(rewrite::reinstate)?;
    work.rewrites.iter().try_for_each(|rewrite| documents::restyle(machine, rewrite))
}

/// Saves the state after `plan`. Folders that it left empty are taken away here.
pub fn commit(
    machine: &Machine,
    state: State,
    plan: &Plan,
    new_folders: Vec<PathBuf>,
) -> Result<()> {
    let records = plan.items.iter().flat_map(|item| item.before.iter().chain(&item.after));
    let mut state = state.around(&Disk::new(machine), records.map(AsRef::as_ref))?.into_owned();
    for item in &plan.items {
        if let Some(record) = &item.after {
            state.insert(record.clone());
        } else {
            state.records.remove(&item.key);
        }
    }
    for rewrite in &plan.work.rewrites {
        state.scaffolds.insert(rewrite.file.clone(), rewrite.scaffold_after.clone());
    }
    state.scaffolds.retain(|_, scaffold| !scaffold.is_empty());
    state.folders.extend(new_folders.into_iter().chain(plan.folders.iter().cloned()));
    let removals = plan.work.changes.iter().filter(|change| change.after.is_none());
    // What the user has deleted by hand is no change, and may still have left its folder behind.
    let dropped = plan.items.iter().filter(|item| item.after != item.before);
    let given_up = dropped.flat_map(|item| &item.before).flat_map(|record| &record.claims);
    let vacated: BTreeSet<_> = removals
        .map(|change| &change.address)
        .chain(given_up.map(|claim| &claim.address))
        .flat_map(|address| address.file().ancestors().skip(1))
        .collect();
    paths::prune(&mut state.folders, |folder| vacated.contains(folder))?;
    faults::point("state")?;
    migrate::back_up(machine, &state)?;
    state.save(machine)?;
    // Without these copies, an edit is a conflict in place of a merge.
    let _ = originals::save(machine, &plan.originals);
    Ok(())
}
