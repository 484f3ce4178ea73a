//! `mcp test`: starts each installed server from its assistant's config, as that assistant would.

mod commands;
pub mod pins;
mod prepare;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use self::commands::SecretCommands;
use self::prepare::{Prepared, ServerUnderTest};
use crate::assistants;
use crate::engine::checks::policy::report;
use crate::engine::installed;
use crate::engine::inventory::{self, InventoryItem};
use crate::engine::session::Session;
use crate::engine::team;
use crate::engine::transaction::{Ending, Report};
use crate::mcp::probe::{self, Healthy, ProbeTarget, Unhealthy};
use crate::model::error::{Failure, Skip, or_skip};
use crate::model::names::{AssistantId, QualifiedId, Scope};
use crate::model::text;
use crate::policy::Violation;
use crate::resource::disk::Disk;
use crate::store::record::Record;
use crate::sys::{interrupt, parallel};

/// Preparing waits on password managers, not on cores.
const PREPARED_AT_ONCE: usize = 16;

#[derive(Debug, Serialize)]
pub struct ServerResult {
    /// `None` for a server that rigger did not install.
    pub id: Option<QualifiedId>,
    pub assistant: AssistantId,
    pub scope: Scope,
    /// Its name in the config; a plugin may bring several.
    pub server: String,
    pub config: String,
    #[serde(flatten)]
    pub verdict: ServerVerdict,
    /// If its tools are pinned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pin: Option<pins::Pin>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum ServerVerdict {
    Ok(Box<Healthy>),
    Failed(Unhealthy),
    Skipped { reason: String },
}

/// The servers of the entries that `ids` name, or of all that are installed here.
pub fn test(session: &Session<'_>, ids: &[String], timeout: Duration) -> Result<Vec<ServerResult>> {
    let (state, sites) = team::reported_state(session)?;
    let records = installed::named(session, &state, &sites, ids)?;
    let tested = test_records(session, &records, timeout)?;
    if tested.is_empty() && !ids.is_empty() {
        let message = format!("{} put no server in an assistant's config", ids.join(", "));
        return Err(Failure::request(message).hint("`rigger mcp ls` lists the servers").into());
    }
    Ok(tested)
}

/// Also the servers that rigger did not install, once the user has agreed to start them.
pub fn test_all(session: &Session<'_>, timeout: Duration) -> Result<Vec<ServerResult>> {
    let (servers, records) = super::loaded_servers(session)?;
    let is_other = |it: &&InventoryItem| it.record.is_none() || it.plugin.is_some();
    let (mut others, mut passed_over) = (Vec::new(), Vec::new());
    for item in servers.iter().filter(is_other).filter(|it| it.is_on && it.server.is_some()) {
        let (name, file) = (item.shown_name(), session.machine.show(&item.file, &item.site));
        match ServerUnderTest::of_item(item) {
            Some(subject) => {
                let commands = item.commands().into_iter().map(|it| inventory::shown_line(&it));
                let url = item.url().map(|url| inventory::masked("", url));
                let variables = item.variables().into_iter().map(|name| format!("env {name}"));
                let started = text::join(commands.chain(url).chain(variables), "; ");
                session.dialog.warn(&format!("unmanaged: {name} in {file}: {started}"));
                others.push(subject);
            }
            None => passed_over.push(name),
        }
    }
    if !passed_over.is_empty() {
        session.dialog.warn(&format!(
            "not tested, since a plugin or an agent starts them: {}",
            text::some_of(&passed_over)
        ));
    }
    if !others.is_empty() && !session.options.yes {
        if !session.dialog.is_interactive() {
            let failure =
                Failure::request("there is no terminal on which to agree to start these servers");
            return Err(failure.hint("pass --yes to start them, or leave out --all").into());
        }
        if !session
            .dialog
            .confirm(&format!("Start {} too?", text::count(others.len(), "unmanaged server")))?
        {
            others.clear();
        }
    }
    let managed = records.iter().flat_map(|record| ServerUnderTest::all_of(record));
    test_subjects(session, &Vec::from_iter(managed.chain(others)), timeout)
}

/// The servers that a transaction installed, or found installed already.
pub fn test_installed(
    session: &Session<'_>,
    report: &Report,
    timeout: Duration,
) -> Result<Vec<ServerResult>> {
    let is_in_place = matches!(report.ending, Ending::Applied | Ending::NothingToDo);
    let items = report.proposal.plan.items.iter().filter(|_| is_in_place);
    let records: Vec<_> = items.filter_map(|item| item.after.as_deref()).collect();
    test_records(session, &records, timeout)
}

fn test_records(
    session: &Session<'_>,
    records: &[&Record],
    timeout: Duration,
) -> Result<Vec<ServerResult>> {
    let subjects: Vec<_> =
        records.iter().flat_map(|record| ServerUnderTest::all_of(record)).collect();
    test_subjects(session, &subjects, timeout)
}

fn test_subjects(
    session: &Session<'_>,
    subjects: &[ServerUnderTest<'_>],
    timeout: Duration,
) -> Result<Vec<ServerResult>> {
    let (disk, commands) = (&Disk::new(&session.machine), &SecretCommands::new(timeout));
    let _deferred = interrupt::defer()?;
    let _progress = crate::sys::progress::spinner("Testing servers");
    let (forbidden, mut outcomes) = (forbidden(session)?, Vec::new());
    for group in subjects.chunks(PREPARED_AT_ONCE) {
        let prepare = |subject: &ServerUnderTest<'_>| match forbidden
            .get(&(disk.real(&subject.document.file), subject.name.to_owned()))
        {
            Some(violation) => Err(Failure::request(format!("not started: {violation}")).into()),
            None => subject.prepare(disk, commands),
        };
        outcomes.extend(parallel::on_threads(group, group.len(), prepare));
        interrupt::check()?;
    }
    let outcomes: Vec<_> = outcomes.into_iter().map(ready_or_judged).collect();
    let mut distinct: IndexMap<_, ProbeTarget> = IndexMap::new();
    for prepared in outcomes.iter().flatten() {
        let known = distinct.entry(prepared.identity()).or_insert_with(|| prepared.target.clone());
        known.secrets.extend_from_slice(&prepared.target.secrets);
    }
    let (identities, targets): (Vec<_>, Vec<_>) = distinct.into_iter().unzip();
    let results = probe::probe_all(&targets, timeout, interrupt::raised());
    let results: IndexMap<_, _> = identities.into_iter().zip(results).collect();
    interrupt::check()?;
    let tested = |(subject, outcome): (&ServerUnderTest<'_>, &Result<Prepared, ServerVerdict>)| {
        ServerResult {
            id: subject.record.map(|record| record.id.clone()),
            assistant: subject.assistant,
            scope: subject.site.scope(),
            server: subject.name.to_owned(),
            config: session.machine.show(&subject.document.file, subject.site),
            pin: None,
            verdict: outcome.as_ref().map_or_else(Clone::clone, |prepared| {
                verdict(prepared, results[&prepared.identity()].clone(), subject.assistant)
            }),
        }
    };
    let mut tested: Vec<_> = subjects.iter().zip(&outcomes).map(tested).collect();
    pins::compare(session, &mut tested)?;
    Ok(tested)
}

/// The servers that a policy forbids, by their config and name.
fn forbidden(session: &Session<'_>) -> Result<IndexMap<(PathBuf, String), Violation>> {
    if !session.policies.are_in_force()? {
        return Ok(IndexMap::new());
    }
    let (disk, (servers, _)) = (session.disk(), super::loaded_servers(session)?);
    let violation = |item: &InventoryItem| {
        let first = report::of_item(session, item).into_iter().next()?;
        Some(((disk.real(item.address.file()), item.name.clone()), first))
    };
    Ok(servers.iter().filter_map(violation).collect())
}

fn ready_or_judged(outcome: Result<Prepared>) -> Result<Prepared, ServerVerdict> {
    match or_skip(outcome) {
        Ok(Ok(prepared)) => Ok(prepared),
        Ok(Err(Skip(reason))) => Err(ServerVerdict::Skipped { reason }),
        Err(error) => {
            let Failure { message, hint, .. } = Failure::describe(&error);
            Err(ServerVerdict::Failed(Unhealthy { cause: message, hint, stderr_tail: Vec::new() }))
        }
    }
}

fn verdict(
    prepared: &Prepared,
    result: Result<Healthy, Unhealthy>,
    client: AssistantId,
) -> ServerVerdict {
    match result {
        Ok(healthy) => {
            match healthy.revisions.mismatch(prepared.revisions, assistants::get(client).title()) {
                Some(failure) => ServerVerdict::Failed(failure),
                None => ServerVerdict::Ok(Box::new(healthy)),
            }
        }
        Err(failure) if prepared.blank.is_empty() => ServerVerdict::Failed(failure),
        Err(failure) => {
            let unset =
                format!("not set, so passed as empty: {}", text::join(&prepared.blank, ", "));
            let hint = Some(text::join(failure.hint.iter().chain([&unset]), "; "));
            ServerVerdict::Failed(Unhealthy { hint, ..failure })
        }
    }
}
