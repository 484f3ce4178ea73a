//! What an update moves to, and what it has to leave as it is.

use std::sync::Arc;

use crate::catalog::Catalog;
use crate::engine::session::Session;
use crate::engine::transaction::Kept;
use crate::model::error::Failure;
use crate::model::names::AssistantId;
use crate::resolve::select::Found;
use crate::store::record::Record;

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
