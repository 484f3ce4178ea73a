//! The lines that a command's ids name, and the sources of lines.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use wildmatch::WildMatch;

use super::Origins;
use super::declaration::Basis;
use crate::catalog::Catalog;
use crate::engine::catalogs::CatalogRef;
use crate::engine::installed;
use crate::engine::session::Session;
use crate::model::names::Nature;
use crate::source::Want;
use crate::store::lockfile;
use crate::store::manifest::{Assistants, Pattern, Source};
use crate::store::record::{Origin, Record};
use crate::store::state::State;

pub struct NamedLines<'s> {
    /// Each with those of its assistants that `--assistant` lets through.
    pub lines: IndexMap<Pattern, Assistants>,
    pub records: Vec<&'s Record>,
}

/// What `ids` name at the site: installed entries, and lines, such as a pack's. No ids means all.
pub fn named<'s>(
    session: &Session<'_>,
    basis: &Basis,
    state: &'s State,
    ids: &[String],
) -> Result<NamedLines<'s>> {
    let (manifest, sites) = (&basis.manifest, std::slice::from_ref(&basis.site));
    let all = installed::all(session, state, sites);
    let installed: HashSet<_> =
        state.at(&basis.site).map(|record| Pattern::from(&record.id)).collect();
    let is_covered = |pattern: &&Pattern| match session.options.nature {
        None => true,
        Some(Nature::Pack) => pattern.id().is_some() && basis.lock.requests.contains_key(*pattern),
        Some(nature) => pattern.entry.starts_with(&format!("{nature}:")),
    };
    let others = manifest.lines.keys().filter(|pattern| !installed.contains(*pattern));
    let others: Vec<_> = others.filter(is_covered).collect();
    let (mut lines, mut of_records) = (BTreeSet::new(), Vec::new());
    for typed in ids {
        let wildcard = typed.contains('*').then(|| WildMatch::new(typed));
        let is_named = |pattern: &&Pattern| match (&wildcard, pattern.id()) {
            (Some(wildcard), _) => wildcard.matches(&pattern.to_string()),
            (None, id) => id.is_some_and(|id| id.answers_to(typed)),
        };
        let found: Vec<_> = others.iter().copied().filter(is_named).collect();
        let names_record = || all.iter().any(|record| installed::is_named(&record.id, typed));
        if found.is_empty() || (wildcard.is_none() && found.len() > 1) || names_record() {
            of_records.push(typed.clone());
        }
        if wildcard.is_some() || of_records.last() != Some(typed) {
            lines.extend(found);
        }
    }
    let records = match (ids, &of_records[..]) {
        ([], _) => {
            lines.extend(others);
            all
        }
        (_, []) => Vec::new(),
        _ => installed::named(session, state, sites, &of_records)?,
    };
    let own: HashSet<_> = records.iter().map(|record| Pattern::from(&record.id)).collect();
    let is_for_all = ids.is_empty() && session.options.nature.is_none();
    let mut named = IndexMap::new();
    for (pattern, line) in &manifest.lines {
        let mut assistants = manifest.assistants_of(line).clone();
        assistants.retain(|assistant| session.is_flagged(*assistant));
        if (is_for_all || lines.contains(pattern) || own.contains(pattern))
            && !assistants.is_empty()
        {
            named.insert(pattern.clone(), assistants);
        }
    }
    Ok(NamedLines { lines: named, records })
}

type OpenedLines<'p> = (Vec<&'p Pattern>, Result<Arc<Catalog>>);

/// Groups `lines` by their catalog, and opens each once: at the locked version where `is_locked`
/// and the lock has one, else at the newest that the line allows.
pub fn open<'p>(
    session: &Session<'_>,
    basis: &Basis,
    lines: impl IntoIterator<Item = &'p Pattern>,
    is_locked: bool,
) -> Result<Vec<OpenedLines<'p>>> {
    let Basis { site, manifest, lock, team, .. } = basis;
    let (cover, usual) = (basis.cover(), lock.sources());
    let origins = Origins::of(&session.machine, manifest)?;
    let lines = Vec::from_iter(lines);
    let (names, teams) =
        (BTreeSet::from_iter(lines.iter().map(|it| it.source.as_str())), team.sources());
    let new = names.into_iter().filter(|it| !usual.contains_key(it) && !teams.contains_key(it));
    let new = Vec::from_iter(new.filter_map(|name| manifest.source(name)));
    session.look_ahead(new.iter().map(|source| source.url.as_str()));
    let (mut known, mut groups) = (HashMap::default(), IndexMap::<CatalogRef, Vec<_>>::new());
    for pattern in lines {
        let deciding = pattern.id().and_then(|id| Some(cover.deciding(&id)?.or_own(&id)));
        let Some(source) = manifest.source_of(deciding.as_ref().unwrap_or(pattern)) else {
            continue;
        };
        let (name, portable) = (pattern.source.as_str(), origins.get(Some(source.clone())));
        let members = cover.members(pattern);
        let own = members.iter().flat_map(|id| lock.of_id(id)).map(|(_, it)| &it.source);
        let any = lock.entries.iter().filter(|((id, _), _)| id.catalog == name);
        let mut locked = own.chain(usual.get(name)).chain(any.map(|(_, it)| &it.source));
        let is_it = |origin: &&Origin| Some(Source::from(*origin)) == portable;
        // A person's copy of the team's entry keeps to the team's version.
        let of_team = team.requests.get(pattern).map(|it| it.members.clone());
        let of_team = of_team.unwrap_or_else(|| pattern.id().into_iter().collect());
        let shared =
            of_team.iter().flat_map(|id| team.of_id(id)).map(|(_, it)| &it.source).find(is_it);
        let exact = shared.or_else(|| locked.find(is_it)).cloned();
        let key = (name, source, exact, is_locked || shared.is_some());
        if !known.contains_key(&key) {
            let (_, source, exact, is_locked) = &key;
            let resolve = |origin| lockfile::resolve(origin, manifest.dir(), &session.machine);
            let origin = exact.as_ref().or(usual.get(name)).map(resolve).transpose()?;
            let mut wanted = session
                .declared(manifest, name, source, origin.as_ref())?
                .at(&session.machine, site);
            if let Some(Origin { revision, .. }) = exact.as_ref().filter(|_| *is_locked) {
                wanted.want = Want::Exact(revision.clone());
            }
            known.insert(key.clone(), wanted);
        }
        groups.entry(known[&key].clone()).or_default().push(pattern);
    }
    let (refs, lines): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
    Ok(lines.into_iter().zip(session.open(&refs)).collect())
}
