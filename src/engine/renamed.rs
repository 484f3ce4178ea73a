//! Finds an installed part whose id has changed, because a namesake has come or gone.

use std::sync::Arc;

use super::candidates;
use super::session::Session;
use crate::assistants;
use crate::catalog::Catalog;
use crate::catalog::entry::{Entry, EntryBody, PartSource};
use crate::model::names::{Nature, QualifiedId};
use crate::resolve::select::FoundEntry;
use crate::source::Revision;
use crate::store::record::Record;

/// What a part of a source without a catalog stays, whichever id it gets: its plugin or its path,
/// and the name that its author gave it.
fn identity(entry: &Entry) -> Option<(Nature, &str, &str)> {
    let (place, written) = match &entry.body {
        EntryBody::Skill { at: Some(path) } => (path, entry.name()),
        EntryBody::Part(part) => match &**part {
            PartSource::Loose { item, .. } => (&item.path, &*item.written),
            PartSource::Plugin { plugin, written, .. } => (plugin, &**written),
        },
        _ => return None,
    };
    Some((entry.nature(), place, written))
}

/// The entry of `catalog` that `record` is, if that has another id.
pub fn find(session: &Session<'_>, catalog: &Arc<Catalog>, record: &Record) -> Option<FoundEntry> {
    let (id, now) = (&record.id, catalog.entries.get(&record.id.entry));
    // A plain id that is kept for a loose skill may have gone to its namesake.
    let is_kept_plain = |it: &Entry| {
        matches!(it.body, EntryBody::Skill { at: Some(_) }) && catalog.on_request.contains(&it.id)
    };
    if now.is_some_and(|it| !is_kept_plain(it)) {
        return None;
    }
    let could_be = |it: &FoundEntry| it.entry().id != id.entry && may_be(it.entry(), id);
    let mut parts = FoundEntry::all(catalog).filter(could_be).peekable();
    parts.peek()?;
    if record.source.revision != Revision::default() {
        let former = session.open_one(session.as_installed(record).ok()?).ok()?;
        let was = identity(former.entries.get(&id.entry)?)?;
        let has_moved = now.and_then(identity) != Some(was);
        return parts.find(|it| has_moved && identity(it.entry()) == Some(was));
    }
    // A plain folder has no former version, so only the content can tell.
    let is_it = |found: &FoundEntry| {
        let recipient = assistants::recipient(record.assistant);
        let package = catalog.package(found.entry(), recipient, &session.sources).ok();
        let hash = package.and_then(|it| candidates::content_hash(found, &it).ok());
        hash.is_some() && hash == record.content
    };
    parts.find(|it| now.is_none() && is_it(it))
}

/// Whether `entry` could have had `id` before a namesake came or went.
fn may_be(entry: &Entry, id: &QualifiedId) -> bool {
    identity(entry).is_some_and(|(nature, _, written)| {
        id.entry.starts_with(&format!("{nature}:"))
            && format!("-{}", id.name()).ends_with(&format!("-{written}"))
    })
}

/// What to say of an id that `catalog` lacks, if it has that name under other ids.
pub fn other_ids(catalog: &Catalog, id: &QualifiedId) -> Option<String> {
    let ids = catalog.entries.values().filter(|it| may_be(it, id)).map(|it| catalog.qualify(it));
    let ids = crate::model::text::join(ids, " or ");
    (!ids.is_empty()).then(|| format!("then install {ids} with `--as {}`", id.name()))
}
