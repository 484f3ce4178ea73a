//! `sync`: a site is made to match its manifest and lock.

pub mod stamp;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::engine::checks::policy::report;
use crate::engine::intent::{Intent, Sync};
use crate::engine::session::Session;
use crate::engine::team;
use crate::engine::transaction::Report;
use crate::model::error::Failure;
use crate::model::text;
use crate::plan::{self, Plan};
use crate::policy::Violation;
use crate::resolve::answers::Answers;
use crate::resource::disk::Disk;
use crate::source::{PARALLEL_FETCHES, SourcePlace};
use crate::store::lockfile;
use crate::store::record::{Origin, Record};
use crate::sys::machine::LOCK_FILE;
use crate::sys::parallel;

/// With `is_locked`, a lock that would have to change is an error.
pub fn sync(session: &Session<'_>, answers: &Answers, is_locked: bool) -> Result<Report> {
    let sync = Some(if is_locked { Sync::Locked } else { Sync::Resolving });
    let intent = Intent { sync, answers: answers.clone(), ..Intent::default() };
    intent.apply(session, "sync", &session.site).or_else(|error| {
        let merge = team::merge::resolve(session, error, is_locked)?;
        Intent { merge, ..intent }.apply(session, "sync", &session.site)
    })
}

#[derive(Default)]
pub struct Differences {
    pub plan: Plan,
    /// Where the lock is behind the manifest.
    pub unresolved: BTreeSet<String>,
    /// What is wrong with the lock itself, each with its remedy. `sync` fixes none of these.
    pub lock_faults: BTreeSet<String>,
    pub violations: BTreeSet<Violation>,
    /// Why the files could not be compared: a policy forbids reading a source.
    pub refusal: Option<String>,
}

/// Locked commits that are not what the version beside them names.
fn mislabelled_commits(session: &Session<'_>, plan: &Plan) -> Result<Vec<String>> {
    let mut sources: BTreeMap<&Origin, Vec<&Record>> = BTreeMap::new();
    for record in plan.items.iter().filter_map(|item| item.after.as_deref()) {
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
        let scope = session.site.scope();
        let update = format!("`rigger update --scope {scope}` locks what the source has now");
        Ok(Some(format!(
            "{LOCK_FILE} has {} at {}, but {why}; {}",
            source.location,
            source.revision.commit.as_deref().unwrap_or_default(),
            remedy.unwrap_or(update)
        )))
    };
    let faults = parallel::try_on_threads(&Vec::from_iter(sources), PARALLEL_FETCHES, fault)?;
    Ok(faults.into_iter().flatten().collect())
}

fn repacked_bundles(session: &Session<'_>) -> Result<BTreeSet<String>> {
    let lock = plan::lock::read(&Disk::new(&session.machine), &session.root)?.unwrap_or_default();
    let is_repacked = |source: &Origin| {
        let locator = lockfile::resolve(source, &session.root, &session.machine)
            .and_then(|source| source.locator(&session.machine));
        let local = locator.ok().filter(|locator| matches!(locator.place, SourcePlace::Path(_)));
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
    let intent = Intent { sync: Some(Sync::Locked), ..Intent::default() };
    let is_governed = session.policies.are_in_force()?;
    let mut violations =
        if is_governed { report::of_lock(session, &session.site)? } else { BTreeSet::new() };
    match intent.differences(session, &session.site, session.state()?) {
        Ok((plan, unresolved)) => {
            let mut lock_faults = team::sync::foreign_sources(session, &plan)?;
            lock_faults.extend(mislabelled_commits(session, &plan)?);
            if is_governed {
                violations.extend(report::of_compared(session, &plan)?);
            }
            Ok(Differences { plan, unresolved, lock_faults, violations, refusal: None })
        }
        Err(error) if Failure::is_forbidden(&error) => {
            let why = if violations.is_empty() {
                format!("{error:#}")
            } else {
                "a source is forbidden".to_owned()
            };
            let refusal = Some(format!("the files were not compared: {why}"));
            Ok(Differences { violations, refusal, ..Differences::default() })
        }
        Err(error) => match repacked_bundles(session)? {
            lock_faults if lock_faults.is_empty() => Err(error),
            lock_faults => Ok(Differences { lock_faults, violations, ..Differences::default() }),
        },
    }
}
