//! `remove`: the named entries leave the installed state.

use anyhow::Result;

use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::engine::transaction::Report;

/// No ids means everything at the site.
pub fn remove(session: &Session<'_>, ids: &[String]) -> Result<Report> {
    session.ensure_confirmable()?;
    Intent { remove: Some(ids), ..Intent::default() }.apply(session, "remove", &session.site)
}
