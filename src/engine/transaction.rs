//! Plan, confirm, apply: the one path that every change to an assistant takes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::candidates::Candidate;
use super::checks;
use super::checks::tools::{self, MissingTool, ToolCheck};
use super::checks::triage::Triage;
use super::session::Session;
use crate::apply::lock::{ProjectLock, RunLock};
use crate::apply::{self, Label, Stale};
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, Site};
use crate::model::text;
use crate::plan::change::Change;
use crate::plan::{Conflict, ConflictCause, Plan};
use crate::resolve::select::Skipped;
use crate::resource::disk::Disk;
use crate::resource::{Address, Fingerprint};
use crate::store::state::State;
use crate::sys::machine::{Machine, real_path};
use crate::sys::own_copy;

/// How often a plan is made again because a file changed under it.
const ATTEMPTS: usize = 4;

pub struct Proposal {
    pub label: Label,
    pub plan: Plan,
    /// The content behind the plan, for the checks.
    pub candidates: Arc<[Candidate]>,
    pub skipped: Vec<Skipped>,
    /// Optional entries that have a fault.
    pub left_out: Vec<Skipped>,
    pub tools: Vec<ToolCheck>,
    /// Entries that an update leaves as they are.
    pub kept: Vec<Kept>,
    /// Lines about the plan as a whole.
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, serde::Serialize)]
pub struct Kept {
    pub id: QualifiedId,
    pub reason: String,
    /// Whether it makes the command fail: the user must act before the entry can be updated.
    pub is_failure: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Applied,
    NothingToDo,
    DryRun,
    Declined,
}

pub struct Report {
    pub proposal: Proposal,
    pub ending: Ending,
    /// Where the content that `--overwrite` replaced is kept.
    pub backup: Option<PathBuf>,
    pub missing_tools: Vec<MissingTool>,
    /// The paths that the plan depended on, beside those that its entries claim.
    pub consulted: Vec<PathBuf>,
}

impl Proposal {
    pub fn new(label: Label, plan: Plan) -> Self {
        Self {
            label,
            plan,
            candidates: Arc::default(),
            skipped: Vec::new(),
            left_out: Vec::new(),
            tools: Vec::new(),
            kept: Vec::new(),
            remarks: Vec::new(),
        }
    }

    fn changes_anything(&self) -> bool {
        !self.plan.work.is_empty() || self.plan.changed().next().is_some()
    }

    fn asks_consent(&self) -> bool {
        self.tools.iter().any(|tool| !tool.has_consent)
    }

    /// What the user agreed to; a plan made again needs no new agreement if this is the same.
    fn substance(&self) -> Vec<(Address, Option<Fingerprint>, bool)> {
        let substance = |Change { address, after, overwrites, .. }: &Change| {
            (address.clone(), after.as_ref().map(|after| after.fingerprint.clone()), *overwrites)
        };
        self.plan.work.changes.iter().map(substance).collect()
    }
}

/// `propose` may be called several times, each time on the machine as it then is. It must
/// [sift](Triage::sift) what it puts.
pub fn run(
    session: &Session<'_>,
    mut triage: Triage,
    mut propose: impl FnMut(&Disk<'_>, &mut State, &mut Triage) -> Result<Proposal>,
) -> Result<Report> {
    let (machine, options, dialog) = (&session.machine, &session.options, session.dialog);
    // On a machine where nothing was ever written, a refused or declined run leaves no lock file.
    let mut lock = if RunLock::was_ever_taken(machine) { session.lock_if_writing()? } else { None };
    let on_wait = |held: &Path| dialog.wait_for(held);
    let (mut agreed, mut attempts, mut passed) = (None, 0, HashSet::default());
    loop {
        // Without it, the plan could see half of what a run in another home is writing.
        let root = session.site.project().filter(|_| lock.is_none() && !options.dry_run);
        let reading = root.map(|root| ProjectLock::acquire(root, on_wait));
        let mut state = session.state()?;
        let disk = session.disk();
        let proposal = propose(&disk, &mut state, &mut triage);
        // A question may take long. Without one, keeping the lock saves planning a second time.
        let reading = reading.filter(|_| options.yes);
        if lock.is_none() && !options.dry_run && RunLock::was_ever_taken(machine) {
            drop(reading);
            lock = Some(session.lock()?);
            continue;
        }
        let mut proposal = proposal?;
        if lock.as_mut().is_some_and(|lock| lock.cover(&proposal.label.site, on_wait)) {
            continue;
        }
        checks::policy::check(session, &state, &proposal)?;
        checks::run(session, &proposal.plan, &proposal.candidates, &mut passed, &mut triage)?;
        triage.settle_conflicts(machine, &proposal);
        if triage.is_stale() {
            continue;
        }
        if !proposal.plan.conflicts.is_empty() {
            return Err(refusal(machine, &proposal.label.site, &proposal.plan.conflicts).into());
        }
        triage.conclude(&state, &mut proposal)?;
        apply::vet(&proposal.plan.work)?;
        let substance = Some(proposal.substance());
        if agreed != substance {
            dialog.show(machine, &proposal);
            let question = if proposal.changes_anything() {
                Some("Apply this plan?")
            } else {
                (proposal.asks_consent() && dialog.is_interactive()).then_some("Run these checks?")
            };
            let ended = |proposal, ending| {
                Ok(Report {
                    proposal,
                    ending,
                    backup: None,
                    missing_tools: Vec::new(),
                    consulted: Vec::new(),
                })
            };
            if options.dry_run {
                return ended(proposal, Ending::DryRun);
            }
            agreed = substance;
            if let Some(question) = question.filter(|_| !options.yes) {
                session.ensure_confirmable()?;
                if !dialog.confirm(question)? {
                    return ended(proposal, Ending::Declined);
                }
                // Time has passed, so the machine is looked at again.
                continue;
            }
        }
        let has_consent = options.yes || dialog.is_interactive();
        let writes =
            !proposal.plan.is_empty() || state.unsaved || (has_consent && proposal.asks_consent());
        if writes && lock.is_none() {
            let (taken, site) = (lock.insert(session.lock_beside(reading)?), &proposal.label.site);
            let is_guarded =
                *site == Site::User || (*site == session.site && taken.is_carried_over());
            if !is_guarded || session.state()?.serial != state.serial {
                continue;
            }
        }
        let outcome = lock.as_ref().map_or(Ok(None), |lock| {
            with_own_copy(machine, &proposal.plan, || match writes {
                true => commit(machine, lock, state, &proposal),
                false => Ok(None),
            })
        });
        attempts += 1;
        match outcome {
            Err(error) if error.is::<Stale>() && attempts < ATTEMPTS => {
                dialog.warn(&format!("{error:#}; planning again"))
            }
            outcome => {
                let backup = outcome?
                    .filter(|_| proposal.plan.work.changes.iter().any(|change| change.overwrites));
                let ending =
                    if proposal.changes_anything() { Ending::Applied } else { Ending::NothingToDo };
                let missing_tools =
                    tools::run(machine, &proposal.tools, lock.filter(|_| has_consent))?;
                return Ok(Report {
                    proposal,
                    ending,
                    backup,
                    missing_tools,
                    consulted: disk.consulted(),
                });
            }
        }
    }
}

/// The copy is there before any config calls it, and goes after the last one has stopped.
fn with_own_copy<T>(
    machine: &Machine,
    plan: &Plan,
    write: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let marker = real_path(&own_copy::marker(machine));
    let change = plan.work.changes.iter().find(|change| change.address.file() == marker);
    if change.map_or_else(|| marker.exists(), |change| !change.is_removal()) {
        own_copy::refresh(machine)?;
    }
    let outcome = write();
    if change.is_some() && !marker.exists() {
        own_copy::remove(machine);
    }
    outcome
}

fn commit(
    machine: &Machine,
    lock: &RunLock,
    state: State,
    proposal: &Proposal,
) -> Result<Option<PathBuf>> {
    if proposal.changes_anything() || proposal.label.undoes.is_some() {
        return apply::apply(machine, lock, state, &proposal.plan, &proposal.label).map(Some);
    }
    // Only records change, such as the commit that they name; there is nothing to undo.
    apply::commit(machine, state, &proposal.plan, Vec::new()).map(|()| None)
}

/// Names both sides of a conflict.
pub fn describe(machine: &Machine, site: &Site, conflict: &Conflict) -> String {
    let place = conflict.address.describe(machine, site);
    match &conflict.cause {
        ConflictCause::Foreign => format!("{place} already exists, and rigger did not install it"),
        ConflictCause::Edited(files) if files.is_empty() => {
            format!("{place} was edited after rigger installed it")
        }
        ConflictCause::Edited(files) => {
            format!("{place} was edited after rigger installed it ({})", text::some_of(files))
        }
        ConflictCause::Taken(other)
            if let Some(root) =
                other.site.project().filter(|root| site.project() != Some(root)) =>
        {
            let (id, root) = (&other.id, root.display());
            format!("{place} also serves {id} in {root}, so update that project first")
        }
        ConflictCause::Taken(other) => {
            format!("{place} belongs to {} ({})", other.id, other.assistant)
        }
        ConflictCause::Contested(other) => format!(
            "{place} is also wanted by {} ({}), with other content",
            other.id, other.assistant
        ),
        ConflictCause::Ineffective(why) => format!("{place} would not work as written: {why}"),
    }
}

pub fn refusal(machine: &Machine, site: &Site, conflicts: &[Conflict]) -> Failure {
    let line = |conflict: &Conflict| match (&conflict.key, describe(machine, site, conflict)) {
        (Some(key), line) => format!("{} ({}): {line}", key.id, key.assistant),
        (None, line) => line,
    };
    let mut causes = conflicts.iter().map(|conflict| &conflict.cause);
    let hint = match causes.find(|cause| !cause.yields_to_overwrite()) {
        Some(ConflictCause::Contested(_)) => "choose one of the two entries",
        Some(_) => "change that setting of yours, then run the command again",
        None => {
            "--overwrite replaces it and keeps a backup; add --dry-run --diff to see what that would change"
        }
    };
    Failure::request(format!("{}; nothing was changed", text::count(conflicts.len(), "conflict")))
        .details(conflicts.iter().map(line))
        .hint(hint)
}
