//! `ls`: what the catalogs offer, and what of it is installed.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;

use crate::engine::installed;
use crate::engine::session::Session;
use crate::engine::updates::{Unreachable, is_same_content};
use crate::model::names::{AssistantId, Nature, QualifiedId, Scope};
use crate::resolve::select::Found;
use crate::source::{Revision, Want};
use crate::sys::parallel;

#[derive(Debug, Default)]
pub struct Filter {
    /// Looked for in ids and descriptions, whatever the case.
    pub text: Option<String>,
    /// Only what is installed; no catalog is read.
    pub installed: bool,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub id: QualifiedId,
    pub nature: Nature,
    pub description: Option<String>,
    /// What the catalog offers; `None` where no catalog that was read has the entry.
    pub available: Option<Revision>,
    pub installed: Vec<Installation>,
}

#[derive(Debug, Serialize)]
pub struct Installation {
    pub assistant: AssistantId,
    pub scope: Scope,
    pub revision: Revision,
}

#[derive(Debug, Default, Serialize)]
pub struct Listing {
    pub entries: Vec<Row>,
    pub unreachable: Vec<Unreachable>,
}

impl Row {
    pub fn has_update(&self) -> bool {
        self.available.as_ref().is_some_and(|available| {
            self.installed.iter().any(|installed| !is_same_content(&installed.revision, available))
        })
    }
}

pub fn list(session: &Session<'_>, filter: &Filter) -> Result<Listing> {
    let state = session.settled_state()?;
    let sites = session.reported_sites(&state);
    let catalogs = if filter.installed { &[] } else { session.config.catalogs() };
    let openings = catalogs
        .iter()
        .map(|catalog| session.registered(catalog, Want::Released))
        .collect::<Result<Vec<_>>>()?;
    let (mut offered, mut unreachable) = (Vec::new(), Vec::new());
    for (opening, catalog) in openings.iter().zip(session.open(&openings)) {
        match catalog {
            Ok(catalog) => offered.extend(Found::all(&catalog)),
            Err(error) => unreachable
                .push(Unreachable { catalog: opening.name.clone(), error: format!("{error:#}") }),
        }
    }
    let fits = |found: &&Found| {
        let entry = found.entry();
        entry.assistants().any(|assistant| session.is_flagged(assistant))
            && session.covers(entry.nature())
    };
    let row = |found: &Found| Row {
        id: found.id(),
        nature: found.entry().nature(),
        description: found.catalog.description(found.entry()),
        available: Some(found.catalog.snapshot.revision.clone()),
        installed: Vec::new(),
    };
    let rows: Vec<_> = parallel::map(&offered, 100, |found| fits(&found).then(|| row(found)));
    let mut rows: IndexMap<_, _> =
        rows.into_iter().flatten().map(|row| (row.id.clone(), row)).collect();
    for record in installed::all(session, &state, &sites) {
        let unlisted = || Row {
            id: record.id.clone(),
            nature: record.nature,
            description: None,
            available: None,
            installed: Vec::new(),
        };
        let installation = Installation {
            assistant: record.assistant,
            scope: record.site.scope(),
            revision: record.source.revision.clone(),
        };
        rows.entry(record.id.clone()).or_insert_with(unlisted).installed.push(installation);
    }
    let text = filter.text.as_deref().unwrap_or_default().to_lowercase();
    let matches = |row: &Row| {
        text.is_empty()
            || [Some(row.id.to_string()), row.description.clone()]
                .iter()
                .flatten()
                .any(|field| field.to_lowercase().contains(&text))
    };
    Ok(Listing { entries: rows.into_values().filter(matches).collect(), unreachable })
}
