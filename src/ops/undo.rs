//! `undo` and `history`.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use super::session::Session;
use super::transaction::{self, Proposal, Report};
use crate::apply::Label;
use crate::error::Failure;
use crate::plan::reversal::{self, OnEdit};
use crate::store::history::{self, Summary, Transaction};

#[derive(Debug, Serialize)]
pub struct Past {
    #[serde(flatten)]
    pub summary: Summary,
    pub undone: bool,
    #[serde(skip)]
    transaction: Transaction,
}

/// Newest first.
fn past(session: &Session<'_>, serial: u64) -> Result<Vec<Past>> {
    let all = history::list(&session.machine)?;
    let undone: HashSet<_> =
        all.iter().filter_map(|transaction| transaction.summary.undoes).collect();
    let known = all.into_iter().filter(|transaction| transaction.summary.serial <= serial);
    Ok(known
        .map(|transaction| Past {
            summary: transaction.summary.clone(),
            undone: undone.contains(&transaction.summary.serial),
            transaction,
        })
        .collect())
}

pub fn history(session: &Session<'_>) -> Result<Vec<Past>> {
    past(session, session.settled_state()?.serial)
}

pub fn undo(session: &Session<'_>) -> Result<Report> {
    session.ensure_confirmable()?;
    let on_edit = if session.options.overwrite { OnEdit::Overwrite } else { OnEdit::Keep };
    transaction::run(session, |disk, state| {
        let last = past(session, state.serial)?
            .into_iter()
            .find(|past| !past.undone && past.summary.undoes.is_none());
        let Past { summary, transaction, .. } = last.ok_or_else(|| {
            Failure::request("there is nothing to undo").hint("`rigger history` lists what is kept")
        })?;
        let plan = reversal::plan(disk, state, &transaction, &transaction.steps()?, on_edit)?;
        let mut remarks = vec![format!("this reverses the {} of {}", summary.command, summary.at)];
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
