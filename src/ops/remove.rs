//! `remove`: the named entries leave the installed state.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use crate::engine::candidates;
use crate::engine::session::Session;
use crate::engine::team::Adoption;
use crate::engine::transaction::{self, Report};
use crate::model::error::Failure;
use crate::model::names::{Nature, QualifiedId, Site};
use crate::plan::Request;
use crate::resolve::select;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

/// No ids means everything at the site.
pub fn remove(session: &Session<'_>, ids: &[String]) -> Result<Report> {
    session.ensure_confirmable()?;
    let mut adoption = Adoption::past_lost_versions();
    transaction::run(session, |disk, state| {
        adoption.complete(session, disk, state, &session.site)?;
        let drop: Vec<_> = installed(session, state, std::slice::from_ref(&session.site), ids)?
            .iter()
            .map(|record| record.key())
            .collect();
        if !session.options.force {
            check_not_needed(state, &session.site, &drop)?;
        }
        let mut request = Request { put: Vec::new(), drop, overwrite: session.options.overwrite };
        candidates::drop_orphaned_libs(&mut request, state, &session.site);
        let mut proposal = adoption.propose("remove", &session.site, disk, state, request)?;
        proposal
            .remarks
            .extend(session.remark_on_project(&session.site).filter(|_| ids.is_empty()));
        Ok(proposal)
    })
}

/// The records that `typed_ids` name, for every assistant unless `--assistant` narrows it. An id
/// may be `catalog/*`; no ids means every record.
pub fn installed<'s>(
    session: &Session<'_>,
    state: &'s State,
    sites: &[Site],
    typed_ids: &[String],
) -> Result<Vec<&'s Record>> {
    let records = state
        .records
        .values()
        .map(AsRef::as_ref)
        .filter(|record| sites.contains(&record.site) && session.is_flagged(record.assistant))
        .filter(|record| session.covers(record.nature));
    let known: BTreeSet<_> = records.clone().map(|record| &record.id).collect();
    let mut chosen = HashSet::new();
    for typed in typed_ids {
        let exact =
            QualifiedId::try_from(typed.clone()).ok().and_then(|id| known.get(&id).copied());
        let found: Vec<_> = match (exact, typed.strip_suffix("/*")) {
            (Some(id), _) => vec![id],
            (_, Some(catalog)) => {
                known.iter().copied().filter(|id| id.catalog == catalog).collect()
            }
            _ => select::unambiguous(typed, known.iter().copied())?.into_iter().collect(),
        };
        if found.is_empty() {
            return Err(not_installed(session, state, typed, &known).into());
        }
        chosen.extend(found);
    }
    Ok(records.filter(|record| typed_ids.is_empty() || chosen.contains(&record.id)).collect())
}

fn not_installed(
    session: &Session<'_>,
    state: &State,
    typed: &str,
    known: &BTreeSet<&QualifiedId>,
) -> Failure {
    let elsewhere = state.records.values().find(|record| {
        record.id.answers_to(typed)
            && session.covers(record.nature)
            && (record.site == Site::User || record.site == session.project())
    });
    let hint = match (elsewhere, select::suggestion(typed, known.iter().copied())) {
        (Some(record), _) => format!(
            "it is installed with --scope {} --assistant {}",
            record.site.scope(),
            record.assistant
        ),
        _ if session.options.nature == Some(Nature::Pack)
            || typed.rsplit('/').next().is_some_and(|id| id.starts_with("pack:")) =>
        {
            "a pack is not recorded; name its entries, or <catalog>/* for all".to_owned()
        }
        (_, Some(near)) => format!("did you mean {near}?"),
        _ if session.site == Site::User
            && session.root.join(crate::sys::machine::LOCK_FILE).exists() =>
        {
            "for this project's entries, add --scope project".to_owned()
        }
        _ => "`rigger ls --installed` lists what is".to_owned(),
    };
    Failure::request(format!("\"{typed}\" is not installed.")).hint(hint)
}

fn check_not_needed(state: &State, site: &Site, dropped: &[RecordKey]) -> Result<()> {
    let dropped: HashSet<_> = dropped.iter().map(|key| (&key.id, key.assistant)).collect();
    let mut needs = Vec::new();
    for record in state.at(site).filter(|record| !dropped.contains(&(&record.id, record.assistant)))
    {
        let needed = record.requires.iter().filter(|id| dropped.contains(&(id, record.assistant)));
        needs.extend(
            needed.map(|id| {
                format!("{id} is still required by {} ({})", record.id, record.assistant)
            }),
        );
    }
    if needs.is_empty() {
        return Ok(());
    }
    let failure = Failure::request(needs.remove(0)).details(needs);
    Err(failure.hint("remove those too, or pass --force to leave them without it").into())
}
