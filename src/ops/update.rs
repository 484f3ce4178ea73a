//! `update`: installed entries move to their sources' newest versions, in one transaction.

use anyhow::Result;

use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::engine::transaction::Report;
use crate::engine::updates::{self, Updates};
use crate::engine::{installed, team};
use crate::model::names::Site;
use crate::resolve::answers::Answers;

pub fn update(session: &Session<'_>, ids: &[String], answers: &Answers) -> Result<Report> {
    session.ensure_confirmable()?;
    let (state, mut site) = (session.verified_state()?, session.site.clone());
    // Without a chosen scope, a machine that has nothing but this project's entries updates those.
    if site == Site::User
        && state.at(&site).next().is_none()
        && session.manifest(&site)?.text.is_none()
    {
        site = session.reported_sites(&state).into_iter().take(2).next_back().unwrap_or(site);
    }
    let intent = Intent { update: Some(ids), answers: answers.clone(), ..Intent::default() };
    intent.apply(session, "update", &site)
}

pub fn outdated(session: &Session<'_>, ids: &[String]) -> Result<Updates> {
    let (state, sites) = team::reported_state(session)?;
    Ok(updates::available(session, &installed::named(session, &state, &sites, ids)?))
}
