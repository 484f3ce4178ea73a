//! Which installed entries their sources have newer versions of.

use serde::Serialize;

use super::session::Session;
use crate::model::names::{QualifiedId, Scope};
use crate::source::Revision;
use crate::store::record::Record;

/// An installed entry whose source has moved on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outdated {
    pub id: QualifiedId,
    pub scope: Scope,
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
    for (records, catalog) in session.open_for(records, Session::upstream) {
        let catalog = match catalog {
            Ok(catalog) => catalog,
            Err(error) => {
                let (catalog, error) = (records[0].id.catalog.clone(), format!("{error:#}"));
                updates.unreachable.push(Unreachable { catalog, error });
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
