//! Finishes what a journal describes: files it in the history if it was committed, and rolls it
//! back if not. Recovery may itself be killed, and simply runs again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::lock::RunLock;
use super::{documents, faults, jobs, paths, perform};
use crate::disk::Disk;
use crate::error::Failure;
use crate::machine::Machine;
use crate::plan::reversal::{self, OnEdit};
use crate::store::history::{self, Steps, Summary, Transaction};
use crate::store::state::{self, State};
use crate::{atomic, platform};

pub struct RolledBack {
    pub command: String,
    /// A line for each thing that was edited meanwhile, and so was left as it is.
    pub kept: Vec<String>,
}

pub fn is_needed(machine: &Machine) -> bool {
    history::journal_dir(machine).exists()
}

pub fn recover(machine: &Machine, _lock: &RunLock) -> Result<Option<RolledBack>> {
    if !is_needed(machine) {
        return Ok(None);
    }
    let dir = history::journal_dir(machine);
    let Some(transaction) = Transaction::open(&dir)? else {
        return discard(&dir).map(|()| None);
    };
    let state = State::load(machine)?;
    if state.serial >= transaction.summary.serial {
        return file_away(machine, &transaction.summary).map(|_| None);
    }
    let unfinished = || {
        Failure::environment(format!(
            "an unfinished `{}` cannot be rolled back",
            transaction.summary.command
        ))
        .hint(format!("mend that and run again; {} holds what it had displaced", dir.display()))
    };
    roll_back(machine, &state, &transaction).with_context(unfinished).map(Some)
}

fn roll_back(machine: &Machine, state: &State, transaction: &Transaction) -> Result<RolledBack> {
    let (dir, steps) = (&transaction.dir, transaction.steps()?);
    jobs::end_orphans(dir);
    atomic::remove(&atomic::staging(&state::path(machine)))?;
    let files: BTreeSet<_> = steps.changes.iter().map(|change| change.address.file()).collect();
    files.into_iter().try_for_each(paths::clear_leftovers)?;

    let plan = reversal::plan(&Disk::new(machine), state, transaction, &steps, OnEdit::Keep)?;
    perform(&plan.work, &paths::missing_folders(&plan.work), None, dir)?;
    tidy_after_clients(&steps)?;
    paths::prune(&mut steps.folders.iter().cloned().collect(), |_| true)?;

    faults::point("forget")?;
    let kept = plan.conflicts.iter().map(|conflict| {
        format!("{} was edited meanwhile, and is left as it is", conflict.address.file().display())
    });
    let mut kept: Vec<_> = kept.collect();
    if kept.is_empty() {
        discard(dir)?;
    } else {
        let saved = history::finished_dir(machine, state.serial)
            .with_extension(jiff::Timestamp::now().as_millisecond().to_string());
        platform::create_private_dir(&history::history_dir(machine))?;
        fs_err::rename(dir, &saved)?;
        kept.push(format!("whatever the run had displaced is in {}", saved.display()));
    }
    Ok(RolledBack { command: transaction.summary.command.clone(), kept })
}

/// A client that removed its entry leaves the empty section that held it.
fn tidy_after_clients(steps: &Steps) -> Result<()> {
    for logged in &steps.documents {
        let delegated = steps
            .changes
            .iter()
            .find(|change| change.delegated && change.address.file() == logged.file);
        if let Some(document) = delegated.and_then(|change| change.address.document()) {
            documents::tidy(document, &logged.scaffold_after)?;
        }
    }
    Ok(())
}

/// Moves a committed journal into the history, and drops the oldest of that.
pub(super) fn file_away(machine: &Machine, summary: &Summary) -> Result<PathBuf> {
    faults::point("history")?;
    let dir = history::finished_dir(machine, summary.serial);
    platform::create_private_dir(&history::history_dir(machine))?;
    // After `state.json` was removed, the numbers start again, and the old ones mean nothing.
    let (stale, earlier): (Vec<_>, Vec<_>) =
        history::finished_dirs(machine)?.into_iter().partition(|old| *old >= dir);
    stale.iter().try_for_each(|old| discard(old))?;
    fs_err::rename(history::journal_dir(machine), &dir)?;
    // An undo must not push out what the next undo needs.
    if summary.undoes.is_none() {
        for old in earlier.iter().rev().skip(history::KEPT - 1).rev() {
            // What cannot be deleted stops nothing, and the next run tries again.
            let _ = discard(old);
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
