//! Which installed entries their sources have newer versions of.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::Session;
use super::{candidates, renamed, withdrawn};
use crate::assistants;
use crate::catalog::schema::Revocation;
use crate::catalog::{Catalog, prefetch};
use crate::model::names::{QualifiedId, Scope, words};
use crate::resolve::select::FoundEntry;
use crate::source::Revision;
use crate::store::record::{Record, RecordKey};
use crate::sys::parallel;

/// An installed entry whose source has moved on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outdated {
    pub id: QualifiedId,
    pub scope: Scope,
    /// The package or image that the versions are of, if they are not the source's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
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
    pub withdrawn: Vec<Withdrawn>,
    pub unreachable: Vec<Unreachable>,
}

/// An installed entry that its catalog has taken back.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Withdrawn {
    pub id: QualifiedId,
    pub scope: Scope,
    pub status: Withdrawal,
    pub reason: String,
}

words! { Withdrawal, "status" { Revoked = "revoked", Vanished = "vanished", Deprecated = "deprecated", } }

impl Updates {
    pub(super) fn fail(&mut self, catalog: &str, error: &anyhow::Error) {
        self.unreachable.push(Unreachable { catalog: catalog.into(), error: format!("{error:#}") });
    }

    pub fn has_revoked(&self) -> bool {
        self.withdrawn.iter().any(|entry| entry.status == Withdrawal::Revoked)
    }
}

/// The records whose content `catalog` has changed. What cannot be compared counts as changed.
pub fn changed(
    session: &Session<'_>,
    catalog: &Arc<Catalog>,
    records: &[&Record],
) -> HashSet<RecordKey> {
    let revision = &catalog.snapshot.revision;
    let may_differ = |record: &&Record| {
        !is_same_content(revision, &record.source.revision)
            || (*revision == Revision::default() && record.content.is_some())
    };
    let records: Vec<_> = records.iter().copied().filter(may_differ).collect();
    let unhashed: Vec<_> = records.iter().copied().filter(|it| it.content.is_none()).collect();
    let former = candidates::as_recorded(session, &unhashed, &mut Vec::new(), |_, _| Ok(()));
    let former = former.unwrap_or_default().into_iter().map(|it| (it.spec.key, it.spec.content));
    let former: HashMap<_, _> = former.collect();
    let wanted = records
        .iter()
        .filter_map(|it| Some((&**catalog, catalog.entries.get(&it.id.entry)?, it.assistant)));
    prefetch::entries(wanted, &session.sources);
    let is_changed = |record: &&Record| {
        let found = FoundEntry::new(catalog, &record.id.entry)?;
        let package = catalog.package(
            found.entry(),
            assistants::recipient(record.assistant),
            &session.sources,
        );
        let now = package.and_then(|package| candidates::content_hash(&found, &package)).ok();
        let then = record.content.or_else(|| *former.get(&record.key())?);
        (now.is_none() || now != then).then(|| record.key())
    };
    let changed: Vec<_> = parallel::map(&records, 16, is_changed);
    changed.into_iter().flatten().collect()
}

fn withdrawal(catalog: &Catalog, revoked: &[Revocation], record: &Record) -> Option<Withdrawn> {
    let (id, revision) = (record.id.clone(), &catalog.snapshot.revision);
    let (status, reason) = match catalog.entries.get(&id.entry) {
        _ if let Some(why) = withdrawn::reason(revoked, &id, &record.source.revision) => {
            (Withdrawal::Revoked, why)
        }
        None => (Withdrawal::Vanished, format!("{revision} no longer has it")),
        Some(entry) => (Withdrawal::Deprecated, entry.deprecation()?),
    };
    Some(Withdrawn { id, scope: record.site.scope(), status, reason })
}

fn is_same_content(a: &Revision, b: &Revision) -> bool {
    (&a.commit, &a.sha256) == (&b.commit, &b.sha256)
}

/// Only what has been taken back. No content is compared, and no launcher is asked.
pub fn revoked(session: &Session<'_>, records: &[&Record]) -> Updates {
    let mut updates = Updates::default();
    for (records, catalog) in session.open_for(records, Session::upstream) {
        let read = |catalog: Arc<Catalog>| {
            let (revoked, unknown) = withdrawn::known_revocations(session, &catalog);
            updates
                .withdrawn
                .extend(records.iter().filter_map(|it| withdrawal(&catalog, &revoked, it)));
            unknown.map_or(Ok(()), Err)
        };
        if let Err(error) = catalog.and_then(read) {
            updates.fail(&records[0].id.catalog, &error);
        }
    }
    super::registry::servers::compare(session, records, &mut updates);
    updates
}

pub fn available(session: &Session<'_>, records: &[&Record]) -> Updates {
    let mut updates = Updates::default();
    for (records, catalog) in session.open_for(records, Session::upstream) {
        let compare = |catalog| {
            let changed = changed(session, &catalog, &records);
            catalog.check_fetched()?;
            Ok((catalog, changed))
        };
        let (catalog, changed) = match catalog.and_then(compare) {
            Ok(compared) => compared,
            Err(error) => {
                updates.fail(&records[0].id.catalog, &error);
                continue;
            }
        };
        let (locator, wanted) = (&catalog.snapshot.locator, &catalog.snapshot.revision);
        let newest = locator
            .pin
            .as_ref()
            .and_then(|_| session.sources.newest(locator).ok())
            .filter(|newest| !is_same_content(newest, wanted));
        let revoked = withdrawn::revocations(session, &catalog);
        for record in records {
            let is_there = catalog.entries.contains_key(&record.id.entry);
            if is_there || renamed::find(session, &catalog, record).is_none() {
                updates.withdrawn.extend(withdrawal(&catalog, &revoked, record));
                if !is_there {
                    continue;
                }
            }
            let installed = record.source.revision.clone();
            let wanted = Some(wanted.clone()).filter(|_| changed.contains(&record.key()));
            if wanted.is_some() || newest.is_some() {
                updates.outdated.push(Outdated {
                    id: record.id.clone(),
                    scope: record.site.scope(),
                    package: None,
                    installed,
                    wanted,
                    beyond_pin: newest.clone(),
                    pin: locator.pin.clone(),
                });
            }
        }
    }
    super::registry::servers::compare(session, records, &mut updates);
    super::pinning::compare(session, records, &mut updates);
    updates.outdated.sort();
    updates.outdated.dedup();
    updates.withdrawn.sort();
    updates.withdrawn.dedup();
    updates
}
