//! How a transaction ended, as people and scripts see it.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexSet;
use serde::Serialize;

use super::Outcome;
use super::output::{self, Tone};
use super::plan_view::{EntryView, PlanView};
use super::terminal::Terminal;
use crate::assistants;
use crate::assistants::mapper::NoteKind;
use crate::engine::checks::tools::MissingTool;
use crate::engine::transaction::{Ending, Report};
use crate::model::names::Nature;
use crate::model::text;
use crate::plan::Action;
use crate::resource::Address;
use crate::sys::machine::LOCK_FILE;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultView<'a> {
    outcome: Ending,
    #[serde(flatten)]
    plan: PlanView,
    files_written: usize,
    /// What the assistants' own commands did.
    calls: Vec<&'a str>,
    backup: Option<&'a std::path::Path>,
    missing_tools: &'a [MissingTool],
    next_steps: IndexSet<String>,
}

/// Prints the result, and gives the command's outcome.
pub fn show(terminal: &Terminal, report: &Report) -> Result<Outcome> {
    if let Some(view) = ResultView::of(terminal, report) {
        if terminal.json { output::json(&view)? } else { view.print() }
    }
    Ok(if report.proposal.kept.iter().any(|kept| kept.is_failure) {
        Outcome::Failed
    } else {
        Outcome::Done
    })
}

impl<'a> ResultView<'a> {
    pub fn of(terminal: &Terminal, report: &'a Report) -> Option<Self> {
        let is_applied = report.ending == Ending::Applied;
        let jobs = report.proposal.plan.work.jobs.iter().filter(|_| is_applied);
        Some(Self {
            outcome: report.ending,
            plan: terminal.take_plan()?,
            files_written: if is_applied { files_written(report) } else { 0 },
            calls: jobs.map(|job| job.summary.as_str()).collect(),
            backup: report.backup.as_deref(),
            missing_tools: &report.missing_tools,
            next_steps: next_steps(report),
        })
    }

    pub fn print(&self) {
        if self.outcome == Ending::DryRun {
            self.print_kept();
            return output::line("Dry run: nothing was written.");
        }
        output::parts(&[(Tone::Heading, "--- Result ---")]);
        match (self.outcome, self.plan.command) {
            (Ending::Declined, _) => {
                return output::tagged(Tone::Caution, "[aborted]", "Nothing was changed.");
            }
            (_, "remove") => self.print_removal(),
            (_, "update") => self.print_update(),
            (Ending::NothingToDo, _) => output::tagged(Tone::Good, "[ok]", "Already up to date"),
            _ => output::tagged(
                Tone::Good,
                "[ok]",
                format!("Applied {} file(s).", self.files_written),
            ),
        }
        self.calls.iter().for_each(|call| output::tagged(Tone::Good, "[ok]", call));
        // An undo may give back a record whose files left with a pull.
        let is_adopted =
            |entry: &EntryView| entry.action == Action::Adopt && self.plan.command != "undo";
        for (id, _) in self.plan.grouped(is_adopted).keys() {
            output::tagged(Tone::Good, "[ok]", format!("adopted {id}, which was there already"));
        }
        if let Some(backup) = self.backup {
            output::tagged(
                Tone::Caution,
                "[backup]",
                format!("{}; `rigger undo` puts it back", backup.display()),
            );
        }
        self.missing_tools.iter().for_each(|tool| output::warning(tool.to_string()));
        if !self.next_steps.is_empty() {
            output::line("");
            output::parts(&[(Tone::Heading, "Next:")]);
            self.next_steps.iter().for_each(|step| output::line(format!("  {step}")));
        }
    }

    fn print_removal(&self) {
        let removed: HashSet<_> = self
            .plan
            .entries
            .iter()
            .filter(|entry| entry.to.is_none())
            .map(|entry| &entry.id)
            .collect();
        output::tagged(Tone::Good, "[ok]", format!("Removed {} entry(s).", removed.len()));
        for (id, _) in self
            .plan
            .grouped(|entry| entry.action == Action::Purge && entry.notes.is_empty())
            .keys()
        {
            output::tagged(Tone::Good, "[ok]", format!("{id} purged (already absent)"));
        }
    }

    fn print_update(&self) {
        if self.plan.entries.is_empty() && self.plan.kept.is_empty() {
            output::tagged(Tone::Good, "[ok]", "Nothing is installed at this scope.");
        }
        let changed =
            self.plan.grouped(|entry| entry.action != Action::Unchanged || entry.from != entry.to);
        let changed_ids: HashSet<_> = changed.keys().map(|(id, _)| *id).collect();
        let mut shown = HashSet::new();
        for ((id, action), entries) in changed.iter().filter(|((id, _), _)| shown.insert(*id)) {
            let tag = if matches!(action, Action::Remove | Action::Purge) {
                "[removed]"
            } else {
                "[updated]"
            };
            let same = if *action == Action::Unchanged { " (same content)" } else { "" };
            output::tagged(
                Tone::Good,
                tag,
                format!("{id}  {}{same}", entries[0].versions()).trim_end(),
            );
        }
        for ((id, _), entries) in self.plan.grouped(|entry| !changed_ids.contains(&entry.id)) {
            output::tagged(
                Tone::Quiet,
                "[up-to-date]",
                format!("{id}  {}", entries[0].versions()).trim_end(),
            );
        }
        self.print_kept();
    }

    fn print_kept(&self) {
        for kept in &self.plan.kept {
            output::prose(Tone::Caution, "[skipped] ", format!("{}: {}", kept.id, kept.reason));
        }
    }
}

/// The files that rigger wrote or removed itself, not counting the lock.
fn files_written(report: &Report) -> usize {
    let work = &report.proposal.plan.work;
    let paths = work.changes.iter().filter(
        |change| matches!(&change.address, Address::Path(path) if !path.ends_with(LOCK_FILE)),
    );
    let in_paths = paths.map(|change| {
        let fingerprint = change
            .after
            .as_ref()
            .map(|after| &after.fingerprint)
            .or(change.before.as_ref().map(|before| &before.fingerprint));
        fingerprint
            .and_then(|fingerprint| fingerprint.files())
            .map_or(1, std::collections::BTreeMap::len)
    });
    in_paths.sum::<usize>()
        + work.rewrites.iter().filter(|rewrite| rewrite.direct != rewrite.before).count()
}

fn next_steps(report: &Report) -> IndexSet<String> {
    let (plan, label) = (&report.proposal.plan, &report.proposal.label);
    // A sync is a teammate's first contact with entries that the clone already holds.
    let items = plan
        .items
        .iter()
        .filter(|item| label.command == "sync" || item.action() != Action::Unchanged);
    let mut steps: IndexSet<_> = items
        .flat_map(|item| &item.notes)
        .filter(|note| note.kind == NoteKind::NextStep)
        .map(|note| note.text.clone())
        .collect();
    let is_loaded = |item: &&crate::plan::Item| {
        !item.changes.is_empty()
            && item.after.as_ref().is_some_and(|record| record.nature != Nature::Lib)
    };
    let to_restart: IndexSet<_> = plan
        .items
        .iter()
        .filter(is_loaded)
        .map(|item| assistants::get(item.key.assistant).title())
        .collect();
    if !to_restart.is_empty() {
        steps.insert(format!("restart {} to load the changes", text::join(to_restart, ", ")));
    }
    steps
}
