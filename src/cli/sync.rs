//! `sync`, for one site or for all the projects of a repository.

use std::time::SystemTime;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};

use super::Outcome;
use super::flags::{InputFlags, Writing};
use super::output::{self, Tone};
use super::plan_view::{self, Detail, EntryView, Operation};
use super::result_view::{self, ResultView};
use crate::apply::Label;
use crate::engine::session::Session;
use crate::engine::transaction::{self, Ending, Proposal};
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::ops;
use crate::ops::sync::{Differences, stamp};
use crate::plan::Plan;
use crate::store::manifest;
use crate::sys::machine::LOCAL_MANIFEST_FILE;

#[derive(Debug, Args)]
#[command(mut_arg("assistant", |arg| arg.hide(true).conflicts_with("check")), after_help = "\
Examples:
  rigger sync
  rigger sync --check         # in CI: exit 3 on any difference
  rigger sync --scope user    # on a new machine")]
pub struct SyncArgs {
    /// Write nothing, and exit 3 if manifest, lock and files disagree, or break a policy
    #[arg(long)]
    check: bool,
    /// Refuse to change the lock
    #[arg(long)]
    locked: bool,
    /// Also the projects in the folders below
    #[arg(long, short = 'r')]
    recursive: bool,
    #[command(flatten)]
    inputs: InputFlags,
    #[command(flatten)]
    writing: Writing,
}

pub fn run(mut args: SyncArgs) -> Result<Outcome> {
    if !args.writing.place.assistant.is_empty() {
        let failure = Failure::request("sync follows the manifest, for every assistant in it");
        return Err(failure.hint("leave out --assistant").into());
    }
    args.writing.dry_run |= args.check;
    let mut session = args.writing.session()?;
    if !session.scope_was_chosen() {
        session.site = if session.is_in_dotfiles() { Site::User } else { session.project() };
    }
    let (outcome, document) =
        if args.recursive { all(&args, &session)? } else { one(&args, session)? };
    if args.writing.json {
        output::json(&document)?;
    }
    Ok(outcome)
}

/// Each project is a transaction of its own.
fn all(args: &SyncArgs, top: &Session<'_>) -> Result<(Outcome, Value)> {
    let mut roots = manifest::nested(&top.root);
    if top.site.team().is_none() {
        return Err(Failure::request("--recursive is for projects")
            .hint("leave out --scope")
            .into());
    }
    if top.has_lock() || roots.is_empty() {
        roots.insert(0, top.root.clone());
    }
    let (mut worst, mut documents) = (Outcome::Done, Vec::new());
    for root in roots {
        let name = Some(top.machine.show(&root, &top.site)).filter(|name| !name.is_empty());
        let (name, mut writing) = (name.unwrap_or_else(|| ".".to_owned()), args.writing.clone());
        if !writing.json {
            output::heading(format!("=== {name} ==="));
        }
        writing.place.project = Some(root.clone());
        let synced = writing.session().and_then(|session| one(args, session));
        let (outcome, mut document) = synced.with_context(|| format!("in {name}"))?;
        document["root"] = json!(root.display().to_string());
        documents.push(document);
        if outcome != Outcome::Done {
            worst = outcome;
        }
    }
    Ok((worst, json!({ "projects": documents })))
}

/// A project's personal layer follows the project, unless a scope was chosen.
fn one(args: &SyncArgs, mut session: Session<'_>) -> Result<(Outcome, Value)> {
    if args.check {
        return check(&session, &args.writing);
    }
    let sync = |session: &Session<'_>, is_locked| {
        let (answers, start) = (args.inputs.answers()?, SystemTime::now());
        let Writing { json, dry_run, overwrite, verbose, .. } = args.writing;
        let is_plain =
            !(json || dry_run || overwrite || verbose) && answers.iter().next().is_none();
        if is_plain && let Some(steps) = stamp::current(session) {
            let label = Label { command: "sync", site: session.site.clone(), undoes: None };
            session.dialog.show(&session.machine, &Proposal::new(label, Plan::default()));
            result_view::print_unchanged(&steps);
            return Ok((Ending::NothingToDo, Value::Null));
        }
        let report = ops::sync::sync(session, &answers, is_locked)?;
        let view = ResultView::of(&report);
        let document = if json { json!(view) } else { Value::Null };
        if let Some(view) = view.filter(|_| !json) {
            view.print();
            if is_plain && !output::has_warned() {
                stamp::save(session, &report, start, view.steps());
            }
        }
        anyhow::Ok((report.ending, document))
    };
    let has_local = session.site.team().is_some()
        && session.options.scope.is_none()
        && manifest::path(&session.machine, &session.local()).exists();
    let (mut ending, mut document) = (Ending::NothingToDo, json!({}));
    if !has_local || session.has_lock() {
        (ending, document) = sync(&session, args.locked)?;
    }
    if has_local && ending != Ending::Declined {
        session.site = session.local();
        if !args.writing.json {
            output::heading(format!("=== {LOCAL_MANIFEST_FILE} ==="));
        }
        document["local"] = sync(&session, false)?.1;
    }
    Ok((Outcome::Done, document))
}

fn check(session: &Session<'_>, writing: &Writing) -> Result<(Outcome, Value)> {
    let subject = if session.site.team().is_some() { "The project" } else { "What is installed" };
    let Differences { plan, unresolved, lock_faults, violations, refusal } =
        ops::sync::differences(session)?;
    let detail = if writing.diff { Detail::Diff } else { Detail::Summary };
    let mut differing = plan_view::entries(&session.machine, &plan, detail);
    differing.retain(|entry| !entry.changes.is_empty());
    let describe = |conflict| transaction::describe(&session.machine, &session.site, conflict);
    let sync_fixes_it = plan.conflicts.is_empty()
        && lock_faults.is_empty()
        && refusal.is_none()
        && violations.is_empty();
    let conflicts = unresolved
        .into_iter()
        .chain(plan.conflicts.iter().map(describe))
        .chain(lock_faults)
        .chain(refusal);
    let conflicts: Vec<_> = conflicts.collect();
    let is_in_sync = differing.is_empty() && conflicts.is_empty();
    if !writing.json {
        differing.iter().for_each(print_differences);
        conflicts.iter().for_each(|conflict| output::tagged(Tone::Bad, "[drift]", conflict));
        violations.iter().for_each(|it| output::tagged(Tone::Bad, "[policy]", it.to_string()));
        if !violations.is_empty() {
            let count = crate::model::text::count(violations.len(), "violation");
            output::line(format!("{subject} has {count} of policy."));
        } else if is_in_sync {
            output::ok(format!("{subject} matches rigger.lock."));
        } else if sync_fixes_it {
            let scope =
                session.options.scope.map(|it| format!(" --scope {it}")).unwrap_or_default();
            let fix = match plan.work.changes.iter().any(|change| change.overwrites) {
                true => format!("`rigger sync{scope} --overwrite` fixes it, and keeps a backup"),
                false => format!("`rigger sync{scope}` fixes it"),
            };
            output::line(format!("{subject} differs from rigger.lock; {fix}."));
        }
    }
    let document = json!({
        "inSync": is_in_sync, "entries": differing, "conflicts": conflicts, "violations": violations,
    });
    Ok((Outcome::of(!is_in_sync || !violations.is_empty(), false), document))
}

fn print_differences(entry: &EntryView) {
    for change in &entry.changes {
        let (tag, what) = match change.operation {
            Operation::Add => ("[miss ]", "is missing"),
            Operation::Remove => ("[drift]", "is not in the lock"),
            _ if change.lost_keys.is_empty() => ("[drift]", "differs"),
            _ => ("[drift]", &*format!("has added keys: {}", change.lost_keys.join(", "))),
        };
        let part = change.part.as_ref().map(|part| format!("{part} in ")).unwrap_or_default();
        let line = format!("{} ({}): {part}{} {what}", entry.id, entry.assistant, change.file);
        output::tagged(Tone::Bad, tag, line);
        plan_view::print_diff(&change.diff, usize::MAX);
    }
}
