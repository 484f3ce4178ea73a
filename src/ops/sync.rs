//! `sync`: the project is made to match its lock.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::engine::candidates::{self, Candidate};
use crate::engine::checks::scan::Screening;
use crate::engine::session::Session;
use crate::engine::team::{self, adoption};
use crate::engine::transaction::{self, Proposal, Report};
use crate::mcp::input::Binding;
use crate::model::error::Failure;
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::plan::{self, Plan, Request};
use crate::resolve::answers::Answers;
use crate::resolve::select::Skipped;
use crate::resource::disk::Disk;
use crate::source::{PARALLEL_FETCHES, Place};
use crate::store::lockfile::{self, Lock};
use crate::store::record::{Origin, Record};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;
use crate::sys::parallel;

struct Locked {
    lock: Lock,
    candidates: Vec<Candidate>,
    skipped: Vec<Skipped>,
}

impl Locked {
    fn read(session: &Session<'_>, disk: &Disk<'_>, state: &mut State) -> Result<Self> {
        let lock = match team::read_lock(disk, &session.root)? {
            Some(lock) => lock,
            // The lock goes with its last entry, so a teammate's pull may have taken it away.
            None if state.at(&session.project()).any(|record| !record.migrated) => Lock::default(),
            None => {
                let failure = Failure::request(format!(
                    "there is no {LOCK_FILE} in {}",
                    session.root.display()
                ));
                return Err(failure
                    .hint("`rigger install --scope project <id>` starts one")
                    .into());
            }
        };
        // This person's secret commands are in their records, which may be under the old name.
        adoption::follow_move(disk, state, &session.root, &lock)?;
        let mut skipped = Vec::new();
        let candidates = team::locked_candidates(session, state, &lock, |_, _| true, &mut skipped)?;
        Ok(Self { lock, candidates, skipped })
    }

    fn answered(mut self, session: &Session<'_>, answers: &Answers) -> Result<Self> {
        candidates::check_flags_are_used(session, answers, &self.candidates)?;
        for Candidate { record, package, .. } in &mut self.candidates {
            for input in &package.inputs {
                let Some(answer) = answers.for_input(input, &session.machine, &record.site)? else {
                    continue;
                };
                match (record.bindings.get_mut(&input.name), answer) {
                    (
                        Some(locked @ (Binding::Launcher | Binding::Command(_))),
                        own @ Binding::Command(_),
                    ) => *locked = own,
                    (Some(locked), answer) if *locked == answer => {}
                    (locked, _) => {
                        return Err(not_personal(&record.id, &input.name, locked.as_deref()).into());
                    }
                }
            }
        }
        Ok(self)
    }

    fn request(
        &self,
        session: &Session<'_>,
        disk: &Disk<'_>,
        state: &mut State,
        overwrite: bool,
    ) -> Result<Request> {
        let mut skipped = self.skipped.clone();
        let put = candidates::desire(disk, &self.candidates, &mut skipped)?;
        if let Some(Skipped { id, assistant, reason }) = skipped.first() {
            return Err(Failure::request(format!(
                "{LOCK_FILE} has {id} for {assistant}, but {reason}"
            ))
            .into());
        }
        adoption::adopt(disk, state, &session.root, &self.lock, &put)?;
        let project = session.project();
        let unlocked = state.at(&project).filter(|record| {
            !record.migrated
                && record.assistant.is_known()
                && !self.lock.entries.contains_key(&(record.id.clone(), record.assistant))
        });
        Ok(Request { put, drop: unlocked.map(|record| record.key()).collect(), overwrite })
    }
}

/// Every answer but a secret's command is in the project's files, so it is the whole team's.
fn not_personal(id: &QualifiedId, input: &str, locked: Option<&Binding>) -> Failure {
    let for_team =
        format!("`rigger install {id} --scope project` with that flag changes it for the team");
    let hint = match locked {
        Some(Binding::Variable(variable)) => format!("export {variable}; or {for_team}"),
        _ => for_team,
    };
    Failure::request(format!(
        "{LOCK_FILE} decides \"{input}\" of {id}, and sync does not change the lock"
    ))
    .hint(hint)
}

pub fn sync(session: &Session<'_>, answers: &Answers) -> Result<Report> {
    let read = |disk: &Disk<'_>, state: &mut State| {
        Locked::read(session, disk, state)?.answered(session, answers)
    };
    // Fetching comes first, so that other runs need not wait for it.
    let mut locked = read(&Disk::new(&session.machine), &mut session.settled_state()?)?;
    let mut screening = Screening::default();
    transaction::run(session, |disk, state| {
        if team::read_lock(disk, &session.root)?.unwrap_or_default() != locked.lock {
            locked = read(disk, state)?;
        }
        adoption::follow_move(disk, state, &session.root, &locked.lock)?;
        let known = state.records.clone();
        let request = locked.request(session, disk, state, session.options.overwrite)?;
        let mut proposal = Proposal::of("sync", &session.project(), disk, state, &request)?;
        // To this person, an entry that came with the clone is new.
        for item in &mut proposal.plan.items {
            item.before = item.before.take().filter(|_| known.contains_key(&item.key));
        }
        proposal.remarks.extend(foreign_sources(session, &locked)?);
        screening.check(session, &proposal.plan, &locked.candidates)?;
        Ok(proposal)
    })
}

#[derive(Default)]
pub struct Differences {
    pub plan: Plan,
    /// What is wrong with the lock itself, each with its remedy. `sync` fixes none of these.
    pub lock_faults: BTreeSet<String>,
}

/// Entries that bear the name of one of the project's catalogs, and come from somewhere else.
fn foreign_sources(session: &Session<'_>, locked: &Locked) -> Result<BTreeSet<String>> {
    let mut faults = BTreeSet::new();
    for Candidate { record: Record { id, source, .. }, .. } in &locked.candidates {
        let catalog = session.config.catalog(&id.catalog).filter(|it| it.project.is_some());
        if let Some(catalog) = catalog
            && catalog.locator(&session.machine)?.location() != source.location
        {
            let (remedy, effect) = if source.registered {
                ("update", "moves it there")
            } else {
                ("remove", "drops it")
            };
            faults.insert(format!(
                "{id} is locked to {}, but the project's catalog \"{}\" is {}; \
                 `rigger {remedy} {id} --scope project` {effect}",
                source.location, catalog.name, catalog.url
            ));
        }
    }
    Ok(faults)
}

/// Locked commits that are not what the version beside them names.
fn mislabelled_commits(session: &Session<'_>, locked: &Locked) -> Result<Vec<String>> {
    let mut sources: BTreeMap<&Origin, Vec<&Record>> = BTreeMap::new();
    for Candidate { record, .. } in &locked.candidates {
        if record.source.revision.commit.is_some() {
            sources.entry(&record.source).or_default().push(record);
        }
    }
    if session.options.offline && !sources.is_empty() {
        session.dialog.warn("with --offline, locked commits are not compared with remote tags");
    }
    let fault = |(source, records): &(&Origin, Vec<&Record>)| {
        let locator = source.locator(&session.machine)?;
        let mismatch = session.sources.mismatch(&locator, &source.revision).map_err(|error| {
            let failure = Failure::describe(&error);
            let offline = "--offline checks the files without asking the remote";
            let hints = text::join(failure.hint.as_deref().into_iter().chain([offline]), "; ");
            failure.hint(hints)
        })?;
        let Some(why) = mismatch else { return anyhow::Ok(None) };
        let upstream = session.open_one(session.upstream(records[0])?);
        let remedy = upstream.err().and_then(|error| session.repin_hint(records, &error));
        let update = "`rigger update --scope project` locks what the source has now";
        Ok(Some(format!(
            "{LOCK_FILE} has {} at {}, but {why}; {}",
            source.location,
            source.revision.commit.as_deref().unwrap_or_default(),
            remedy.as_deref().unwrap_or(update)
        )))
    };
    let faults = parallel::try_on_threads(&Vec::from_iter(sources), PARALLEL_FETCHES, fault)?;
    Ok(faults.into_iter().flatten().collect())
}

fn repacked_bundles(session: &Session<'_>, disk: &Disk<'_>) -> Result<BTreeSet<String>> {
    let lock = team::read_lock(disk, &session.root)?.unwrap_or_default();
    let is_repacked = |source: &Origin| {
        let locator = lockfile::resolve(source, &session.root, &session.machine)
            .and_then(|source| source.locator(&session.machine));
        let local = locator.ok().filter(|locator| matches!(locator.place, Place::Path(_)));
        local
            .and_then(|locator| session.sources.newest(&locator).ok())
            .is_some_and(|now| now.sha256 != source.revision.sha256)
    };
    let bundles = lock
        .entries
        .values()
        .map(|locked| &locked.source)
        .filter(|source| source.revision.sha256.is_some());
    let fault = |Origin { location, .. }: &Origin| {
        format!("{location} is not the locked bundle; `rigger update --scope project` takes it")
    };
    Ok(bundles.filter(|source| is_repacked(source)).map(fault).collect())
}

/// How the project differs from its lock. It writes nothing, and needs no secret and no assistant.
pub fn differences(session: &Session<'_>) -> Result<Differences> {
    let (disk, mut state) = (Disk::new(&session.machine), session.state()?);
    let locked = match Locked::read(session, &disk, &mut state) {
        Ok(locked) => locked,
        Err(error) => {
            let repacked = repacked_bundles(session, &disk)?;
            return if repacked.is_empty() {
                Err(error)
            } else {
                Ok(Differences { lock_faults: repacked, ..Differences::default() })
            };
        }
    };
    let known = state.records.clone();
    let mut request = locked.request(session, &disk, &mut state, true)?;
    // A CI machine has an empty home; what belongs there counts only where it was installed.
    for desired in
        request.put.iter_mut().filter(|desired| !known.contains_key(&desired.record.key()))
    {
        desired.resources.retain(|resource| resource.address.file().starts_with(&session.root));
        desired.record.claims.retain(|claim| claim.address.file().starts_with(&session.root));
    }
    let mut lock_faults = foreign_sources(session, &locked)?;
    lock_faults.extend(mislabelled_commits(session, &locked)?);
    Ok(Differences { plan: plan::compare(&disk, &state, &request)?, lock_faults })
}
