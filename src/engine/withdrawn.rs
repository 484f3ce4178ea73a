//! What catalogs have taken back. A revocation is read from the newest release, whatever the pin.

use std::sync::Arc;

use foldhash::HashMap;

use super::catalogs::CatalogRef;
use super::session::Session;
use crate::catalog::schema::Revocation;
use crate::catalog::{CATALOG_FILE, Catalog};
use crate::model::names::QualifiedId;
use crate::resolve::select::Selection;
use crate::source::{Locator, Revision, Want};
use crate::store::lockfile::EntryKey;

/// What `catalog` and its newest release revoke.
pub fn revocations(session: &Session<'_>, catalog: &Catalog) -> Vec<Revocation> {
    let (revoked, unknown) = known_revocations(session, catalog);
    if let Some(error) = unknown.filter(|_| !session.options.offline) {
        session.warn_once(vec![format!(
            "the newest release of \"{}\" cannot be read, so what it revokes is unknown: {error:#}",
            catalog.name
        )]);
    }
    revoked
}

/// As [`revocations`], with the error that kept the newest release from being read.
pub fn known_revocations(
    session: &Session<'_>,
    catalog: &Catalog,
) -> (Vec<Revocation>, Option<anyhow::Error>) {
    let mut revoked = Vec::from_iter(catalog.meta.revoked.iter().map(Revocation::from));
    let locator = &catalog.snapshot.locator;
    let is_catalog = catalog.manifest.as_ref().is_some_and(|file| file.path == CATALOG_FILE);
    if is_catalog && catalog.snapshot.revision.commit.is_some() {
        let open = |newest: Revision| {
            if newest.commit == catalog.snapshot.revision.commit {
                return Ok(Vec::new());
            }
            let newest = Locator { pin: None, ..locator.clone() };
            let newest =
                session.open_one(CatalogRef::new(&catalog.name, newest, Want::Released, true))?;
            Ok(newest.meta.revoked.iter().map(Revocation::from).collect())
        };
        match session.sources.newest(locator).and_then(open) {
            Ok(more) => revoked.extend(more),
            Err(error) => return (revoked, Some(error)),
        }
    }
    (revoked, None)
}

/// Why `id` must go at this version, if it must.
pub fn reason(revoked: &[Revocation], id: &QualifiedId, revision: &Revision) -> Option<String> {
    let applies = |it: &&Revocation| {
        (it.id == "*" || it.id == id.entry)
            && it.versions.as_ref().is_none_or(|versions| revision.is_within(versions))
    };
    let Revocation { versions, reason, .. } = revoked.iter().find(applies)?;
    let what = versions.as_ref().map_or_else(|| "the entry".to_owned(), |_| revision.to_string());
    let why = reason.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
    Some(format!("the catalog has revoked {what}{why}"))
}

/// The revoked entries, and those that cannot work without one.
pub fn revoked_among(session: &Session<'_>, selection: &Selection) -> HashMap<EntryKey, String> {
    let (mut lists, mut gone) = (HashMap::default(), HashMap::default());
    for (key, selected) in &selection.entries {
        let catalog = &selected.found.catalog;
        let list =
            lists.entry(Arc::as_ptr(catalog)).or_insert_with(|| revocations(session, catalog));
        if let Some(why) = reason(list, &key.0, &catalog.snapshot.revision) {
            gone.insert(key.clone(), why);
        }
    }
    // A requirement is selected before what needs it, so one pass reaches the end of a chain.
    for (key, selected) in selection.entries.iter().filter(|_| !lists.values().all(Vec::is_empty)) {
        if let Some(id) =
            selected.requires.iter().find(|id| gone.contains_key(&((*id).clone(), key.1)))
        {
            gone.entry(key.clone()).or_insert_with(|| format!("the required {id} is revoked"));
        }
    }
    gone
}
