//! `update`: installed entries move to their sources' newest versions, in one transaction.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use super::remove;
use crate::catalog::Catalog;
use crate::engine::candidates;
use crate::engine::catalogs::Opening;
use crate::engine::checks::scan::Screening;
use crate::engine::checks::tools;
use crate::engine::session::Session;
use crate::engine::team::Adoption;
use crate::engine::transaction::{self, Kept, Proposal, Report};
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, Site};
use crate::plan::Request;
use crate::resolve::answers::Answers;
use crate::resolve::select::{Found, Selector, Skipped};
use crate::source::Revision;
use crate::store::record::{Origin, Record};
use crate::store::state::State;

/// The records of one source, with that source as it is now.
pub struct Upstream<'r> {
    pub records: Vec<&'r Record>,
    pub catalog: Result<Arc<Catalog>>,
}

/// Opens each source that `opening_of` gives for the records, once.
pub fn upstreams<'r>(
    session: &Session<'_>,
    records: &[&'r Record],
    opening_of: impl Fn(&Record) -> Result<Opening>,
) -> Vec<Upstream<'r>> {
    let mut by_origin: IndexMap<(&Site, &str, &Origin), Vec<&Record>> = IndexMap::new();
    for record in records {
        by_origin
            .entry((&record.site, &record.id.catalog, &record.source))
            .or_default()
            .push(record);
    }
    let (mut by_opening, mut unknown): (IndexMap<Opening, Vec<&Record>>, Vec<_>) =
        Default::default();
    for records in by_origin.into_values() {
        match opening_of(records[0]) {
            Ok(opening) => by_opening.entry(opening).or_default().extend(records),
            Err(error) => unknown.push(Upstream { records, catalog: Err(error) }),
        }
    }
    let (openings, groups): (Vec<_>, Vec<_>) = by_opening.into_iter().unzip();
    groups
        .into_iter()
        .zip(session.open(&openings))
        .map(|(records, catalog)| Upstream { records, catalog })
        .chain(unknown)
        .collect()
}

/// Without a chosen scope, a machine that has nothing but this project's entries updates those.
fn site_to_update(session: &Session<'_>, state: &State) -> Site {
    let has_none = state.at(&session.site).next().is_none();
    session.reported_sites(state).pop().filter(|_| has_none).unwrap_or_else(|| session.site.clone())
}

pub fn update(session: &Session<'_>, ids: &[String], answers: &Answers) -> Result<Report> {
    session.ensure_confirmable()?;
    let recorded = session.state()?;
    crate::migrate::review::fetch(session, &recorded);
    let site = &site_to_update(session, &recorded);
    let mut adoption = Adoption::past_lost_versions();
    let state = adoption.state(session, site)?;
    let records = remove::installed(session, &state, std::slice::from_ref(site), ids)?;

    let (mut roots, mut catalogs, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    for Upstream { records, catalog } in
        upstreams(session, &records, |record| session.upstream(record))
    {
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

/// An installed entry whose source has moved on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outdated {
    pub id: QualifiedId,
    pub scope: crate::model::names::Scope,
    pub installed: Revision,
    /// What `update` would install, if that is newer.
    pub wanted: Option<Revision>,
    /// The newest release, where the pin keeps `update` from it.
    pub beyond_pin: Option<Revision>,
    pub pin: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Unreachable {
    pub catalog: String,
    pub error: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Updates {
    pub outdated: Vec<Outdated>,
    pub unreachable: Vec<Unreachable>,
}

pub fn is_same_content(a: &Revision, b: &Revision) -> bool {
    (&a.commit, &a.sha256) == (&b.commit, &b.sha256)
}

pub fn available(session: &Session<'_>, records: &[&Record]) -> Updates {
    let mut updates = Updates::default();
    for Upstream { records, catalog } in
        upstreams(session, records, |record| session.upstream(record))
    {
        let catalog = match catalog {
            Ok(catalog) => catalog,
            Err(error) => {
                updates.unreachable.push(Unreachable {
                    catalog: records[0].id.catalog.clone(),
                    error: format!("{error:#}"),
                });
                continue;
            }
        };
        let (locator, wanted) = (&catalog.snapshot.locator, &catalog.snapshot.revision);
        let newest = locator
            .pin
            .as_ref()
            .and_then(|_| session.sources.newest(locator).ok())
            .filter(|newest| !is_same_content(newest, wanted));
        for record in
            records.into_iter().filter(|record| catalog.entries.contains_key(&record.id.entry))
        {
            let installed = record.source.revision.clone();
            let wanted = Some(wanted.clone()).filter(|wanted| !is_same_content(wanted, &installed));
            if wanted.is_some() || newest.is_some() {
                updates.outdated.push(Outdated {
                    id: record.id.clone(),
                    scope: record.site.scope(),
                    installed,
                    wanted,
                    beyond_pin: newest.clone(),
                    pin: locator.pin.clone(),
                });
            }
        }
    }
    updates.outdated.sort();
    updates.outdated.dedup();
    updates
}

pub fn outdated(session: &Session<'_>, ids: &[String]) -> Result<Updates> {
    let (state, sites) = crate::engine::team::reported_state(session)?;
    Ok(available(session, &remove::installed(session, &state, &sites, ids)?))
}
