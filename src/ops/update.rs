//! `update`: installed entries move to their sources' newest versions, in one transaction.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use crate::engine::checks::scan::Screening;
use crate::engine::checks::tools;
use crate::engine::session::Session;
use crate::engine::team::Adoption;
use crate::engine::transaction::{self, Kept, Proposal, Report};
use crate::engine::updates::{self, Updates};
use crate::engine::{candidates, installed};
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, Site};
use crate::plan::Request;
use crate::resolve::answers::Answers;
use crate::resolve::select::{Found, Selector, Skipped};
use crate::store::state::State;

/// Without a chosen scope, a machine that has nothing but this project's entries updates those.
fn site_to_update(session: &Session<'_>, state: &State) -> Site {
    let has_none = state.at(&session.site).next().is_none();
    session.reported_sites(state).pop().filter(|_| has_none).unwrap_or_else(|| session.site.clone())
}

pub fn update(session: &Session<'_>, ids: &[String], answers: &Answers) -> Result<Report> {
    session.ensure_confirmable()?;
    let recorded = session.verified_state()?;
    let site = &site_to_update(session, &recorded);
    let mut adoption = Adoption::past_lost_versions();
    let state = adoption.state(session, site)?;
    let records = installed::named(session, &state, std::slice::from_ref(site), ids)?;

    let (mut roots, mut catalogs, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for (records, catalog) in session.open_for(&records, Session::upstream) {
        let catalog = match catalog {
            Ok(catalog) => catalog,
            Err(error) => {
                let Failure { message, details, hint, .. } = Failure::describe(&error);
                let hint = session.repin_hint(&records, &error).or(hint);
                [message]
                    .iter()
                    .chain(&details)
                    .chain(&hint)
                    .for_each(|line| session.dialog.warn(line));
                kept.extend(records.iter().map(|record| Kept {
                    id: record.id.clone(),
                    reason: "its source could not be read".to_owned(),
                    is_failure: true,
                }));
                continue;
            }
        };
        for record in records {
            match Found::new(&catalog, &record.id.entry) {
                Some(found) => roots.push((found, record.assistant)),
                None => kept.push(Kept {
                    id: record.id.clone(),
                    reason: format!(
                        "{} no longer has it; kept until `rigger remove {} --scope {}`",
                        catalog.snapshot.revision,
                        record.id,
                        site.scope()
                    ),
                    is_failure: false,
                }),
            }
        }
        catalogs.push(catalog);
    }

    let is_installed = |id: &QualifiedId, assistant| state.has(site, id, assistant);
    let selector =
        Selector { scope: site.scope(), catalogs: &catalogs, is_installed: &is_installed };
    let mut selection = selector.select(roots)?;
    let mut candidates = candidates::load(
        session,
        site,
        selection.entries.into_values().collect(),
        &mut selection.skipped,
    )?;
    candidates::keep_inherited_requirements(&mut candidates, &state);
    candidates::check_flags_are_used(session, answers, &candidates)?;
    candidates::answer(session, &state, answers, &mut candidates)?;
    crate::engine::shared_resources::add(session, &state, &selector, answers, &mut candidates)?;

    let mut screening = Screening::default();
    let known = state.clone();
    transaction::run(session, |disk, state| {
        adoption.complete(session, disk, state, site)?;
        let (mut skipped, mut kept) = (selection.skipped.clone(), kept.clone());
        let mut put = candidates::desire(disk, &candidates, &mut skipped)?;
        // Another run may have removed an entry since; an update must not bring it back.
        put.retain(|desired| {
            state.records.contains_key(&desired.record.key())
                || !known.records.contains_key(&desired.record.key())
        });
        let (no_longer_fit, skipped): (Vec<_>, Vec<_>) =
            skipped.into_iter().partition(|skip| is_installed(&skip.id, skip.assistant));
        kept.extend(no_longer_fit.into_iter().map(|Skipped { id, assistant, reason }| Kept {
            id,
            reason: format!("kept as it is for {assistant}: {reason}"),
            is_failure: false,
        }));
        loop {
            let mut request = Request {
                put: put.clone(),
                drop: Vec::new(),
                overwrite: session.options.overwrite,
            };
            candidates::drop_orphaned_libs(&mut request, state, site);
            let mut proposal = adoption.propose("update", site, disk, state, request)?;
            proposal.remarks.extend(session.remark_on_project(site).filter(|_| ids.is_empty()));
            let held_back = hold_back(session, &proposal, state, &mut put);
            if held_back.is_empty() {
                screening.check(session, &proposal.plan, &candidates)?;
                kept.dedup_by(|a, b| a.id == b.id);
                return Ok(Proposal {
                    skipped,
                    kept,
                    tools: tools::checks(&session.machine, selection.tools.values()),
                    ..proposal
                });
            }
            kept.extend(held_back);
        }
    })
}

/// Takes the entries with a conflict out of `put`, and those that would lack a requirement then.
fn hold_back(
    session: &Session<'_>,
    proposal: &Proposal,
    state: &State,
    put: &mut Vec<crate::plan::Desired>,
) -> Vec<Kept> {
    let site = &proposal.label.site;
    let mut reasons = BTreeMap::new();
    for conflict in &proposal.plan.conflicts {
        let remedy =
            if conflict.cause.yields_to_overwrite() { "; --overwrite replaces it" } else { "" };
        if let Some(key) = &conflict.key {
            reasons.entry(key.clone()).or_insert_with(|| {
                format!("kept: {}{remedy}", transaction::describe(&session.machine, site, conflict))
            });
        }
    }
    let never_installed: HashSet<_> = reasons
        .keys()
        .filter(|key| !state.records.contains_key(key))
        .map(|key| (key.id.clone(), key.assistant))
        .collect();
    let mut kept = Vec::new();
    put.retain(|desired| {
        let record = &desired.record;
        let lacking = || {
            record
                .requires
                .iter()
                .find(|id| never_installed.contains(&((*id).clone(), record.assistant)))
                .map(|id| format!("kept: it now requires {id}"))
        };
        let reason = reasons.remove(&record.key()).or_else(lacking);
        kept.extend(reason.clone().map(|reason| Kept {
            id: record.id.clone(),
            reason,
            is_failure: true,
        }));
        reason.is_none()
    });
    kept
}

pub fn outdated(session: &Session<'_>, ids: &[String]) -> Result<Updates> {
    let (state, sites) = crate::engine::team::reported_state(session)?;
    Ok(updates::available(session, &installed::named(session, &state, &sites, ids)?))
}
