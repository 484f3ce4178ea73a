//! `remove`: the named entries leave the installed state.

use std::collections::HashSet;

use anyhow::Result;

use crate::engine::session::Session;
use crate::engine::team::Adoption;
use crate::engine::transaction::{self, Report};
use crate::engine::{candidates, installed};
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::plan::Request;
use crate::store::record::RecordKey;
use crate::store::state::State;

/// No ids means everything at the site.
pub fn remove(session: &Session<'_>, ids: &[String]) -> Result<Report> {
    session.ensure_confirmable()?;
    let mut adoption = Adoption::past_lost_versions();
    transaction::run(session, |disk, state| {
        adoption.complete(session, disk, state, &session.site)?;
        let drop: Vec<_> =
            installed::named(session, state, std::slice::from_ref(&session.site), ids)?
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
