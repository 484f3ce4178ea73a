//! Finishes what a journal describes: files it in the history if it was committed, and rolls it
//! back if not. Recovery may itself be killed, and simply runs again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::lock::RunLock;
use super::{documents, faults, jobs, paths, perform, rewrite};
use crate::migrate;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::plan::reversal::{self, OnEdit};
use crate::resource::disk::Disk;
use crate::store::history::{self, RunSummary, Steps, Transaction};
use crate::store::state::{self, State};
use crate::sys::machine::Machine;
use crate::sys::{atomic, platform};

#[derive(Default)]
pub struct Recovered {
    /// The command that was rolled back.
    pub command: Option<String>,
    /// A line for each thing that was left as it is, and for each backup that was made.
    pub kept: Vec<String>,
}

pub fn is_needed(machine: &Machine) -> bool {
    history::journal_dir(machine).exists() || rewrite::is_unfinished(machine)
}

/// Where a recovery would write.
pub fn site(machine: &Machine) -> Option<Site> {
    let journal = Transaction::open(machine, &history::journal_dir(machine), None);
    Some(journal.ok()??.summary.site)
}

pub fn recover(machine: &Machine, lock: &RunLock) -> Result<Recovered> {
    let mut recovered = Recovered::default();
    if !is_needed(machine) {
        return Ok(recovered);
    }
    recovered.kept.extend(rewrite::recover(machine, lock)?);
    let (dir, state) = (history::journal_dir(machine), migrate::load(machine)?);
    let read = |transaction: Transaction| anyhow::Ok((transaction.steps()?, transaction));
    let journal = Transaction::open(machine, &dir, state.first_home.as_deref());
    match journal.and_then(|journal| journal.map(read).transpose()) {
        Ok(None) => discard(&dir)?,
        Ok(Some((_, Transaction { summary, .. }))) if state.serial >= summary.serial => {
            file_away(machine, &summary)?;
        }
        Ok(Some((steps, transaction))) => {
            let command = &transaction.summary.command;
            let unfinished = || {
                Failure::environment(format!("an unfinished `{command}` cannot be rolled back"))
                    .hint(format!(
                        "fix that and run again; {} holds what it had displaced",
                        dir.display()
                    ))
            };
            let kept = roll_back(machine, &state, &transaction, &steps).with_context(unfinished)?;
            recovered.kept.extend(kept);
            recovered.command = Some(command.clone());
        }
        Err(error) if error.is::<history::Damaged>() => {
            let saved = history::set_aside(machine, &dir)?;
            recovered.kept.push(format!(
                "an interrupted run cannot be rolled back, as its log is damaged; `rigger check` shows what it left, and whatever it had displaced is in {}",
                saved.display()
            ));
        }
        Err(error) => return Err(error),
    }
    Ok(recovered)
}

fn roll_back(
    machine: &Machine,
    state: &State,
    transaction: &Transaction,
    steps: &Steps,
) -> Result<Vec<String>> {
    let dir = &transaction.dir;
    jobs::end_orphans(dir);
    atomic::remove(&atomic::staging(&state::path(machine)))?;
    let changed = steps.changes.iter().map(|change| change.address.file());
    let files: BTreeSet<_> = changed.chain(steps.documents.iter().map(|it| &*it.file)).collect();
    files.into_iter().try_for_each(paths::clear_leftovers)?;
    steps.documents.iter().try_for_each(|document| rewrite::reinstate(&document.file))?;

    let plan = reversal::plan(&Disk::new(machine), state, transaction, steps, OnEdit::Keep)?;
    perform(machine, &plan.work, &paths::missing_folders(&plan.work), None, dir)?;
    tidy_after_clients(machine, steps)?;
    paths::prune(&mut steps.folders.iter().cloned().collect(), |_| true)?;

    faults::point("forget")?;
    let kept = plan.conflicts.iter().map(|conflict| {
        format!("{} was edited meanwhile, and is left as it is", conflict.address.file().display())
    });
    let mut kept: Vec<_> = kept.collect();
    kept.extend(reversal::beyond_client(&Disk::new(machine), steps)?);
    let gone = transaction.summary.site.project().filter(|root| !root.exists());
    kept.extend(
        gone.map(|root| format!("{} is gone, so its files stay as they are", root.display())),
    );
    if kept.is_empty() {
        discard(dir)?;
    } else {
        let saved = history::set_aside(machine, dir)?;
        kept.push(format!("whatever the run had displaced is in {}", saved.display()));
    }
    Ok(kept)
}

/// A client that removed its entry leaves the empty section that held it.
fn tidy_after_clients(machine: &Machine, steps: &Steps) -> Result<()> {
    for logged in &steps.documents {
        let delegated = steps
            .changes
            .iter()
            .find(|change| change.delegated && change.address.file() == logged.file);
        if let Some(document) = delegated.and_then(|change| change.address.document()) {
            documents::tidy(machine, document, &logged.scaffold_after)?;
        }
    }
    Ok(())
}

/// Moves a committed journal into the history, and retires the oldest of that.
pub(super) fn file_away(machine: &Machine, summary: &RunSummary) -> Result<PathBuf> {
    faults::point("history")?;
    let dir = history::finished_dir(machine, summary.serial);
    platform::create_private_dir(&history::history_dir(machine))?;
    if dir.exists() {
        history::set_aside(machine, &dir)?;
    }
    fs_err::rename(history::journal_dir(machine), &dir)?;
    // An undo must not push out what the next undo needs.
    if summary.undoes.is_none() {
        let mut undoable = history::finished_dirs(machine)?;
        undoable.retain(|dir| history::serial_of(dir).is_some());
        for old in undoable.iter().rev().skip(history::KEPT).rev() {
            // What cannot be deleted stops nothing, and the next run tries again.
            let _ = history::retire(old);
        }
    }
    Ok(dir)
}

/// The log goes first, so that a half-deleted transaction cannot be taken for a whole one.
fn discard(dir: &Path) -> Result<()> {
    atomic::remove(&history::log_path(dir))?;
    faults::point("delete")?;
    Ok(atomic::clear(dir)?)
}
