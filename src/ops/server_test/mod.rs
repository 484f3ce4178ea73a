//! `mcp test`: starts each installed server from its assistant's config, as that assistant would.

mod commands;
mod prepare;

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use self::commands::Commands;
use self::prepare::{Prepared, Subject};
use crate::assistants;
use crate::engine::installed;
use crate::engine::session::Session;
use crate::engine::team;
use crate::engine::transaction::{Ending, Report};
use crate::mcp::probe::{self, Healthy, Target, Unhealthy};
use crate::model::error::{Failure, Skip, or_skip};
use crate::model::names::{AssistantId, QualifiedId, Scope};
use crate::resource::disk::Disk;
use crate::store::record::Record;
use crate::sys::{interrupt, parallel};

/// Preparing waits on password managers, not on cores.
const PREPARED_AT_ONCE: usize = 16;

#[derive(Debug, Serialize)]
pub struct Tested {
    pub id: QualifiedId,
    pub assistant: AssistantId,
    pub scope: Scope,
    /// Its name in the config; a plugin may bring several.
    pub server: String,
    pub config: String,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum Verdict {
    Ok(Box<Healthy>),
    Failed(Unhealthy),
    Skipped { reason: String },
}

/// The servers of the entries that `ids` name, or of all that are installed here.
pub fn test(session: &Session<'_>, ids: &[String], timeout: Duration) -> Result<Vec<Tested>> {
    let (state, sites) = team::reported_state(session)?;
    let records = installed::named(session, &state, &sites, ids)?;
    let tested = test_records(session, &records, timeout)?;
    if tested.is_empty() && !ids.is_empty() {
        let message = format!("{} put no server in an assistant's config", ids.join(", "));
        return Err(Failure::request(message).hint("`rigger mcp ls` lists the servers").into());
    }
    Ok(tested)
}

/// The servers that a transaction installed, or found installed already.
pub fn test_installed(
    session: &Session<'_>,
    report: &Report,
    timeout: Duration,
) -> Result<Vec<Tested>> {
    let is_in_place = matches!(report.ending, Ending::Applied | Ending::NothingToDo);
    let items = report.proposal.plan.items.iter().filter(|_| is_in_place);
    let records: Vec<_> = items.filter_map(|item| item.after.as_deref()).collect();
    test_records(session, &records, timeout)
}

fn test_records(
    session: &Session<'_>,
    records: &[&Record],
    timeout: Duration,
) -> Result<Vec<Tested>> {
    let subjects: Vec<_> = records.iter().flat_map(|record| Subject::all_of(record)).collect();
    let (disk, commands) = (&Disk::new(&session.machine), &Commands::new(timeout));
    let _deferred = interrupt::defer()?;
    let _progress = crate::sys::progress::spinner("Testing servers");
    let mut outcomes = Vec::new();
    for group in subjects.chunks(PREPARED_AT_ONCE) {
        let prepare = |subject| Subject::prepare(subject, disk, commands);
        outcomes.extend(parallel::on_threads(group, group.len(), prepare));
        interrupt::check()?;
    }
    let outcomes: Vec<_> = outcomes.into_iter().map(ready_or_judged).collect();
    let ready = || outcomes.iter().flatten();
    let mut probed = Probed::default();
    probed.add(ready().map(|prepared| &prepared.target), timeout)?;
    let failed = ready().filter(|prepared| !probed.passed(&prepared.target));
    let fallbacks: Vec<_> = failed.filter_map(|prepared| prepared.fallback.as_ref()).collect();
    probed.add(fallbacks.into_iter(), timeout)?;
    let tested = |(subject, outcome): (&Subject<'_>, &Result<Prepared, Verdict>)| Tested {
        id: subject.record.id.clone(),
        assistant: subject.record.assistant,
        scope: subject.record.site.scope(),
        server: subject.name.to_owned(),
        config: session.machine.show(&subject.document.file, &subject.record.site),
        verdict: outcome.as_ref().map_or_else(Clone::clone, |prepared| {
            probed.verdict(prepared, subject.record.assistant)
        }),
    };
    Ok(subjects.iter().zip(&outcomes).map(tested).collect())
}

fn ready_or_judged(outcome: Result<Prepared>) -> Result<Prepared, Verdict> {
    match or_skip(outcome) {
        Ok(Ok(prepared)) => Ok(prepared),
        Ok(Err(Skip(reason))) => Err(Verdict::Skipped { reason }),
        Err(error) => {
            let Failure { message, hint, .. } = Failure::describe(&error);
            Err(Verdict::Failed(Unhealthy { cause: message, hint, stderr_tail: Vec::new() }))
        }
    }
}

/// Verdicts by what was started, so that a launch which assistants share is started once.
#[derive(Default)]
struct Probed(IndexMap<prepare::Identity, Verdict>);

impl Probed {
    fn add<'t>(&mut self, all: impl Iterator<Item = &'t Target>, timeout: Duration) -> Result<()> {
        let mut distinct: IndexMap<_, Target> = IndexMap::new();
        for target in all {
            let known = distinct.entry(prepare::identity(target)).or_insert_with(|| target.clone());
            known.secrets.extend_from_slice(&target.secrets);
        }
        let (identities, targets): (Vec<_>, Vec<_>) = distinct.into_iter().unzip();
        let results = probe::probe_all(&targets, timeout, interrupt::raised());
        let verdicts = results
            .into_iter()
            .map(|it| it.map(Box::new).map_or_else(Verdict::Failed, Verdict::Ok));
        self.0.extend(identities.into_iter().zip(verdicts));
        interrupt::check()
    }

    fn passed(&self, target: &Target) -> bool {
        matches!(self.0.get(&prepare::identity(target)), Some(Verdict::Ok(_)))
    }

    fn verdict(&self, prepared: &Prepared, client: AssistantId) -> Verdict {
        let Prepared { target, fallback, revisions, blank } = prepared;
        let fallback = fallback.as_ref().filter(|it| !self.passed(target) && self.passed(it));
        let mut verdict = self.0[&prepare::identity(fallback.unwrap_or(target))].clone();
        if let Verdict::Ok(healthy) = &verdict
            && let Some(failure) =
                healthy.revisions.mismatch(*revisions, assistants::get(client).title())
        {
            return Verdict::Failed(failure);
        }
        if let Verdict::Failed(Unhealthy { hint, .. }) = &mut verdict
            && !blank.is_empty()
        {
            let unset =
                format!("not set, so passed as empty: {}", crate::model::text::join(blank, ", "));
            *hint = Some(crate::model::text::join(hint.iter().chain([&unset]), "; "));
        }
        verdict
    }
}
