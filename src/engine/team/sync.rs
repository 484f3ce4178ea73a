//! The whole lock as what is wanted.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::adoption::adopt;
use super::moved::follow_move;
use super::{locked_records, read_locked, refuse_unread};
use crate::engine::candidates::{self, Candidate};
use crate::engine::session::Session;
use crate::mcp::input::Binding;
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, Site};
use crate::plan::{self, Plan, Request};
use crate::resolve::answers::Answers;
use crate::resolve::select::Skipped;
use crate::resource::disk::Disk;
use crate::store::lockfile::Lock;
use crate::store::record::Record;
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;

pub fn lock(disk: &Disk<'_>, state: &mut State, root: &Path) -> Result<Lock> {
    let lock = plan::lock::read(disk, root)?;
    // The lock goes with its last entry, so a teammate's pull may have taken it away.
    if lock.is_none() && state.at(&Site::Project(root.to_owned())).all(|record| record.migrated) {
        let failure = Failure::request(format!("there is no {LOCK_FILE} in {}", root.display()));
        return Err(failure.hint("`rigger install --scope project <id>` starts one").into());
    }
    let lock = lock.unwrap_or_default();
    // This person's secret commands are in their records, which may be under the old name.
    follow_move(disk, state, root, &lock)?;
    Ok(lock)
}

/// Every locked entry, with the commands for its secrets that `answers` gives.
pub fn read(
    session: &Session<'_>,
    state: &State,
    lock: &Lock,
    answers: &Answers,
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Candidate>> {
    let records = locked_records(session, state, lock, |_, _, _| true)?;
    let mut read = read_locked(session, &records, skipped, refuse_unread)?;
    candidates::check_flags_are_used(session, answers, &read)?;
    for Candidate { spec, package, .. } in &mut read {
        for input in &package.inputs {
            let answer = answers.for_input(input, &session.machine, &spec.key.site)?;
            match (spec.bindings.get_mut(&input.name), answer) {
                (_, None) => {}
                (
                    Some(locked @ (Binding::Launcher | Binding::Command(_))),
                    Some(own @ Binding::Command(_)),
                ) => *locked = own,
                (Some(locked), Some(answer)) if *locked == answer => {}
                (locked, _) => {
                    return Err(not_personal(&spec.key.id, &input.name, locked.as_deref()).into());
                }
            }
        }
    }
    Ok(read)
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

/// Adopts the locked entries, which `request` puts, and makes it drop the others.
pub fn complete(
    session: &Session<'_>,
    disk: &Disk<'_>,
    state: &mut State,
    lock: &Lock,
    skipped: &[Skipped],
    request: &mut Request,
) -> Result<()> {
    if let Some(Skipped { id, assistant, reason }) = skipped.first() {
        let message = format!("{LOCK_FILE} has {id} for {assistant}, but {reason}");
        return Err(Failure::request(message).into());
    }
    let keys = request.put.iter().map(|desired| &desired.spec.key);
    request.unseen = keys.filter(|key| !state.records.contains_key(key)).cloned().collect();
    adopt(disk, state, &session.root, lock, &request.put)?;
    for record in state.at(&session.project()) {
        let is_locked = lock.entries.contains_key(&(record.id.clone(), record.assistant));
        if !is_locked && !record.migrated && record.assistant.is_known() {
            request.drop.push(record.key());
        }
    }
    Ok(())
}

/// Entries that bear the name of one of the project's catalogs, and come from somewhere else.
pub fn foreign_sources(session: &Session<'_>, plan: &Plan) -> Result<BTreeSet<String>> {
    let mut faults = BTreeSet::new();
    for Record { id, source, .. } in plan.items.iter().filter_map(|item| item.after.as_deref()) {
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
