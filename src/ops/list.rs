//! `ls`: what the catalogs or one source offer, and what of it is installed.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde::Serialize;

use crate::engine::session::Session;
use crate::engine::updates::{self, Unreachable};
use crate::engine::{installed, selection};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Nature, QualifiedId, Scope};
use crate::resolve::select::FoundEntry;
use crate::source::{Locator, Revision};
use crate::store::record::Record;
use crate::store::state::State;
use crate::sys::parallel;

#[derive(Debug, Default)]
pub struct Filter {
    /// A source, or else text to look for in ids and descriptions, whatever the case.
    pub subject: Option<String>,
    /// Text to look for in the source's entries.
    pub text: Option<String>,
    /// Only what is installed; no catalog is read.
    pub installed: bool,
}

#[derive(Debug, Serialize)]
pub struct EntryRow {
    pub id: QualifiedId,
    pub nature: Nature,
    pub description: Option<String>,
    /// What the catalog offers; `None` where no catalog that was read has the entry.
    pub available: Option<Revision>,
    /// Whether installing the whole source passes over it.
    #[serde(rename = "onlyByName", skip_serializing_if = "std::ops::Not::not")]
    pub only_by_name: bool,
    pub installed: Vec<Installation>,
}

#[derive(Debug, Serialize)]
pub struct Installation {
    pub assistant: AssistantId,
    pub scope: Scope,
    pub revision: Revision,
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    pub enabled: bool,
    /// Whether the content on offer is another.
    pub outdated: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct EntryList {
    pub entries: Vec<EntryRow>,
    pub unreachable: Vec<Unreachable>,
}

impl EntryRow {
    pub fn has_update(&self) -> bool {
        self.installed.iter().any(|installed| installed.outdated)
    }
}

pub fn list(session: &Session<'_>, filter: &Filter) -> Result<EntryList> {
    let state = session.settled_state()?;
    let subject = filter.subject.as_deref().unwrap_or_default();
    if filter.text.is_some() || Locator::is_explicit(subject) {
        return list_source(session, &state, subject, filter);
    }
    let (offered, unreachable) =
        if filter.installed { Default::default() } else { super::offered(session)? };
    let records = installed::all(session, &state, &session.reported_sites(&state));
    let entries = rows(session, &offered, &records, subject);
    // `owner/repo` could be text too, or the start of an id.
    let is_source = entries.is_empty()
        && selection::is_source(session, &state, subject)
        && subject.split_once('/').is_none_or(|(name, _)| session.config.catalog(name).is_none());
    if is_source && !filter.installed {
        list_source(session, &state, subject, filter)
    } else {
        Ok(EntryList { entries, unreachable })
    }
}

fn list_source(
    session: &Session<'_>,
    state: &State,
    source: &str,
    filter: &Filter,
) -> Result<EntryList> {
    if !selection::is_source(session, state, source) {
        let hint = "quote text of several words; a source is a path, owner/repo or a URL";
        return Err(Failure::request(format!("\"{source}\" is not a source")).hint(hint).into());
    }
    let mut found = selection::look_up(session, state, &[source.to_owned()], false)?;
    if !found.named {
        found.entries = found.catalogs.iter().flat_map(FoundEntry::all).collect();
    }
    let sources: HashMap<_, _> =
        found.entries.iter().map(|it| (it.id(), it.catalog.snapshot.locator.location())).collect();
    let mut records = installed::all(session, state, &session.reported_sites(state));
    records.retain(|record| sources.get(&record.id) == Some(&record.source.location));
    let mut entries =
        rows(session, &found.entries, &records, filter.text.as_deref().unwrap_or_default());
    entries.retain(|row| !(filter.installed && row.installed.is_empty()));
    Ok(EntryList { entries, unreachable: Vec::new() })
}

fn rows(
    session: &Session<'_>,
    offered: &[FoundEntry],
    records: &[&Record],
    text: &str,
) -> Vec<EntryRow> {
    let fits = |found: &FoundEntry| {
        let entry = found.entry();
        entry.assistants().any(|assistant| session.is_flagged(assistant))
            && session.covers(entry.nature())
    };
    let row = |found: &FoundEntry| EntryRow {
        id: found.id(),
        nature: found.entry().nature(),
        description: found.catalog.description(found.entry()),
        available: Some(found.catalog.snapshot.revision.clone()),
        only_by_name: found.catalog.withheld.contains_key(&found.entry().id),
        installed: Vec::new(),
    };
    let rows: Vec<_> = parallel::map(offered, 100, |found| fits(found).then(|| row(found)));
    let mut rows: IndexMap<_, _> =
        rows.into_iter().flatten().map(|row| (row.id.clone(), row)).collect();
    let mut changed = HashSet::default();
    for of_catalog in offered.chunk_by(|a, b| a.catalog.name == b.catalog.name) {
        let catalog = &of_catalog[0].catalog;
        let own = records.iter().copied().filter(|record| record.id.catalog == catalog.name);
        changed.extend(updates::changed(session, catalog, &Vec::from_iter(own)));
    }
    for record in records {
        let unlisted = || EntryRow {
            id: record.id.clone(),
            nature: record.nature,
            description: None,
            available: None,
            only_by_name: false,
            installed: Vec::new(),
        };
        let installation = Installation {
            assistant: record.assistant,
            scope: record.site.scope(),
            revision: record.source.revision.clone(),
            alias: record.alias.clone(),
            enabled: !record.disabled,
            outdated: changed.contains(&record.key()),
        };
        rows.entry(record.id.clone()).or_insert_with(unlisted).installed.push(installation);
    }
    let former = offered.iter().filter(|it| it.catalog.former_ids.contains(&it.entry().id));
    let former: HashSet<_> = former.map(FoundEntry::id).collect();
    rows.retain(|id, row| !(former.contains(id) && row.installed.is_empty()));
    let text = text.to_lowercase();
    let matches = |row: &EntryRow| {
        text.is_empty()
            || [Some(row.id.to_string()), row.description.clone()]
                .iter()
                .flatten()
                .any(|field| field.to_lowercase().contains(&text))
    };
    rows.into_values().filter(matches).collect()
}
