//! `undo` and `history`.

use anyhow::Result;
use foldhash::HashSet;
use serde::Serialize;

use crate::apply::Label;
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::engine::transaction::{self, Proposal, Report};
use crate::model::error::Failure;
use crate::plan::Conflict;
use crate::plan::observe::Observer;
use crate::plan::reversal::{self, OnEdit};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::store::history::{self, RunSummary, Steps, Transaction};
use crate::store::state::State;
use crate::sys::machine::is_manifest_or_lock;

#[derive(Debug, Serialize)]
pub struct Past {
    #[serde(flatten)]
    pub summary: RunSummary,
    pub undone: bool,
}

/// Newest first. A log that cannot be read is left out, with a warning.
pub fn history(session: &Session<'_>) -> Result<Vec<Past>> {
    let (mut past, mut undone) = (Vec::new(), HashSet::default());
    for transaction in history::list(&session.machine, &session.settled_state()?)? {
        match transaction {
            Ok(Transaction { summary, .. }) => {
                undone.extend(summary.undoes);
                past.push(Past { undone: undone.contains(&summary.serial), summary });
            }
            Err(error) => session.dialog.warn(&format!("{error:#}")),
        }
    }
    Ok(past)
}

/// The newest change that is not undone. `problems` gets a line for each unreadable log on the way.
fn last(
    disk: &Disk<'_>,
    state: &State,
    problems: &mut Vec<String>,
) -> Result<(Transaction, Steps)> {
    let mut undone = HashSet::default();
    for transaction in history::list(disk.machine, state)? {
        if let Ok(Transaction { summary, .. }) = &transaction {
            undone.extend(summary.undoes);
            if summary.undoes.is_some() || undone.contains(&summary.serial) {
                continue;
            }
        }
        match transaction.and_then(|transaction| Ok((transaction.steps()?, transaction))) {
            Ok((steps, transaction)) => return Ok((transaction, steps)),
            Err(error) => problems.push(format!("{error}, so that later change stays")),
        }
    }
    let failure = Failure::request("there is nothing to undo").details(problems.drain(..));
    Err(failure.hint("`rigger history` lists what is kept").into())
}

/// A line for each file or folder that is whole neither in its backup nor in its place.
fn lost_backups(disk: &Disk<'_>, transaction: &Transaction, steps: &Steps) -> Result<Vec<String>> {
    let (observer, mut lost) = (Observer::new(disk), Vec::new());
    for (index, logged) in steps.changes.iter().enumerate() {
        let (Address::Path(path), Some(before)) = (&logged.address, &logged.before) else {
            continue;
        };
        let is_at = |place: &Address| {
            let found = observer.observe(place, &[before])?;
            anyhow::Ok(found.is_some_and(|found| found.is(before)))
        };
        let backup = Address::Path(history::backup_path(&transaction.dir, index, path));
        if !is_at(&backup)? && !is_at(&logged.address)? {
            let (backup, path) = (backup.file().display(), path.display());
            lost.push(format!("{backup}, the backup of {path}, is missing or incomplete"));
        }
    }
    Ok(lost)
}

pub fn undo(session: &Session<'_>) -> Result<Report> {
    session.ensure_confirmable()?;
    let on_edit = if session.options.overwrite { OnEdit::Overwrite } else { OnEdit::Keep };
    transaction::run(session, Triage::default(), |disk, state, _| {
        let mut problems = Vec::new();
        let (transaction, steps) = last(disk, state, &mut problems)?;
        let mut plan = reversal::plan(disk, state, &transaction, &steps, on_edit)?;
        // A later change that is passed over has rewritten these two as well.
        let is_own = |conflict: &Conflict| is_manifest_or_lock(conflict.address.file());
        if !problems.is_empty() && !plan.conflicts.is_empty() && plan.conflicts.iter().all(is_own) {
            plan = reversal::plan(disk, state, &transaction, &steps, OnEdit::Overwrite)?;
        }
        problems.extend(lost_backups(disk, &transaction, &steps)?);
        if !problems.is_empty() && !session.options.force {
            return Err(Failure::environment("the last change cannot be undone in full")
                .details(problems)
                .hint("put back what is missing, or pass --force to undo what can be undone")
                .into());
        }
        let summary = transaction.summary;
        let mut remarks = vec![format!("this reverses the {} of {}", summary.command, summary.at)];
        remarks.append(&mut problems);
        for line in reversal::beyond_client(disk, &steps)? {
            remarks.push(format!("{line}; the log in {} has a copy", transaction.dir.display()));
        }
        if let Some(root) = summary.site.project().filter(|root| !root.exists()) {
            remarks.push(format!("{} is gone, so its files stay as they are", root.display()));
        }
        Ok(Proposal {
            remarks,
            ..Proposal::new(
                Label { command: "undo", site: summary.site, undoes: Some(summary.serial) },
                plan,
            )
        })
    })
}
