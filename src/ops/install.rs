//! `install`: the named entries, or a source's, join the installed state.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::assistants;
use crate::catalog::snippet::Snippet;
use crate::engine::checks::triage::Essential;
use crate::engine::intent::Intent;
use crate::engine::registry::servers::{self, ServerTables};
use crate::engine::selection::{self, Requested};
use crate::engine::session::Session;
use crate::engine::transaction::Report;
use crate::model::names::{AssistantId, Nature};
use crate::resolve::answers::Answers;
use crate::resolve::select::FoundEntry;

#[derive(Debug, Default)]
pub struct InstallRequest {
    /// Sources and ids, in any mix.
    pub arguments: Vec<String>,
    pub except: Vec<String>,
    pub alias: Option<String>,
    pub pins_packages: bool,
    pub answers: Answers,
    pub worktree: bool,
}

/// `None` where the user picked nothing.
pub fn install(session: &Session<'_>, install: &InstallRequest) -> Result<Option<Report>> {
    session.ensure_confirmable()?;
    let state = session.verified_state()?;
    let mut arguments = install.arguments.clone();
    let wanted = |argument: &String| servers::wanted(session, &state, argument);
    let published: Vec<_> = arguments.iter().filter_map(wanted).collect();
    arguments.retain(|argument| wanted(argument).is_none());
    let mut roots = match arguments.is_empty() && !published.is_empty() {
        true => Requested { named: true, ..Requested::default() },
        false => selection::named_by(session, &state, &arguments, install.worktree)?,
    };
    let tables = ServerTables::add(session, &published, &install.answers)?;
    tables.join(session, &mut roots)?;
    if roots.entries.is_empty() {
        return Ok(None);
    }
    roots.lines.pins_packages = install.pins_packages;
    roots.leave_out(&install.except)?;
    install.alias.iter().try_for_each(|name| roots.rename(name))?;
    let (answers, essential) = (install.answers.clone(), Essential::Chosen);
    apply(session, &roots, Intent { answers, essential, tables, ..Intent::default() }).map(Some)
}

/// Puts the snippet's servers into the manifest, new or in place of those with their names.
pub fn add_servers(
    session: &Session<'_>,
    mut snippet: Snippet,
    install: &InstallRequest,
) -> Result<Report> {
    install.alias.iter().try_for_each(|name| snippet.rename(name))?;
    snippet.servers.retain(|server| !install.except.contains(&server.name));
    let (roots, answers) = crate::engine::snippet::requested(session, &snippet, &install.answers)?;
    session.ensure_confirmable()?;
    session.verified_state()?;
    install_roots(session, &roots, &answers, Essential::Chosen)
}

fn choose_assistants(session: &Session<'_>, entries: &[FoundEntry]) -> Result<Vec<AssistantId>> {
    if let Some(preset) = session.preset_assistants()? {
        return Ok(preset);
    }
    let entries = entries.iter().map(FoundEntry::entry);
    let is_alone = entries.len() == 1;
    let installable = entries.filter(|entry| entry.nature() != Nature::Tool || is_alone);
    let targeted: BTreeSet<_> = installable.flat_map(|entry| entry.assistants()).collect();
    let targeted = Vec::from_iter(targeted);
    let own = BTreeSet::from_iter(targeted.iter().map(|id| id.reads_as()));
    if own.len() == 1 {
        Ok(Vec::from_iter(own))
    } else if session.may_ask() && !targeted.is_empty() {
        let mut detected = assistants::detected(&session.machine);
        detected.retain(|id| targeted.contains(id));
        let offered = if detected.is_empty() { &targeted } else { &detected };
        session.dialog.choose_assistants(offered, &detected)
    } else {
        Ok(vec![assistants::DEFAULT])
    }
}

pub fn install_roots(
    session: &Session<'_>,
    roots: &Requested,
    answers: &Answers,
    essential: Essential,
) -> Result<Report> {
    apply(session, roots, Intent { essential, answers: answers.clone(), ..Intent::default() })
}

fn apply<'a>(session: &Session<'_>, roots: &'a Requested, intent: Intent<'a>) -> Result<Report> {
    let install = Some((roots, choose_assistants(session, &roots.entries)?));
    Intent { install, ..intent }.apply(session, "install", &session.site)
}
