//! `disable` and `enable`.

use anyhow::Result;

use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::engine::transaction::Report;

pub fn switch(session: &Session<'_>, ids: &[String], is_on: bool) -> Result<Report> {
    session.ensure_confirmable()?;
    let command = if is_on { "enable" } else { "disable" };
    Intent { switch: Some((ids, is_on)), ..Intent::default() }.apply(
        session,
        command,
        &session.site,
    )
}
