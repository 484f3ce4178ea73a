//! What an update moves to, and what it has to leave as it is.

use std::collections::HashMap;
use std::sync::Arc;

use crate::catalog::Catalog;
use crate::engine::session::Session;
use crate::engine::transaction::{self, Kept};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::plan::{Desired, Plan, Request};
use crate::resolve::select::Found;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

/// Adds the newest version of each record to `roots`, and returns those that have none.
pub fn find_newest(
    session: &Session<'_>,
    records: &[&Record],
    roots: &mut Vec<(Found, AssistantId)>,
    catalogs: &mut Vec<Arc<Catalog>>,
) -> Vec<Kept> {
    let mut kept = Vec::new();
    for (records, catalog) in session.open_for(records, Session::upstream) {
        if let Err(error) = &catalog {
            let Failure { message, details, hint, .. } = Failure::describe(error);
            let hint = session.repin_hint(&records, error).or(hint);
            for line in [message].iter().chain(&details).chain(&hint) {
                session.dialog.warn(line);
            }
        }
        for Record { id, assistant, site, .. } in records {
            let reason = match &catalog {
                Err(_) => "the source could not be read".to_owned(),
                Ok(catalog) if let Some(found) = Found::new(catalog, &id.entry) => {
                    roots.push((found, *assistant));
                    continue;
                }
                Ok(catalog) => format!(
                    "{} no longer has it; kept until `rigger remove {id} --scope {}`",
                    catalog.snapshot.revision,
                    site.scope()
                ),
            };
            kept.push(Kept { id: id.clone(), reason, is_failure: catalog.is_err() });
        }
        catalogs.extend(catalog);
    }
    kept
}

/// The entries to put that have a conflict, and those that would lack a requirement without them.
pub fn blocked(
    session: &Session<'_>,
    site: &Site,
    state: &State,
    request: &Request,
    plan: &Plan,
) -> Vec<(RecordKey, String)> {
    // Reversed, so that an entry's first conflict is the one that is kept.
    let conflicts = plan.conflicts.iter().rev();
    let conflicts: HashMap<_, _> =
        conflicts.filter_map(|it| Some((it.key.as_ref()?, it))).collect();
    let mut blocked = Vec::new();
    for Desired { spec, .. } in request.put.iter().filter(|_| !conflicts.is_empty()) {
        let cannot_come = |id: &&QualifiedId| {
            let key = RecordKey { id: (*id).clone(), ..spec.key.clone() };
            conflicts.contains_key(&key) && !state.records.contains_key(&key)
        };
        if let Some(conflict) = conflicts.get(&spec.key) {
            let why = transaction::describe(&session.machine, site, conflict);
            let fix =
                if conflict.cause.yields_to_overwrite() { "; --overwrite replaces it" } else { "" };
            blocked.push((spec.key.clone(), format!("kept: {why}{fix}")));
        } else if let Some(id) = spec.requires.iter().find(cannot_come) {
            blocked.push((spec.key.clone(), format!("kept: the new version requires {id}")));
        }
    }
    blocked
}
