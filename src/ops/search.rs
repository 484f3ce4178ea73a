//! `search`: the catalogs' entries and the registry's servers that match, best first.

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use crate::catalog::server_json::Kind;
use crate::engine::registry::in_one_line;
use crate::engine::session::Session;
use crate::engine::updates::Unreachable;
use crate::model::error::Failure;
use crate::model::names::{Nature, Site};
use crate::registry::{ServerVersion, Status};
use crate::resolve::select::FoundEntry;
use crate::store::manifest::Provenance;
use crate::store::state::State;
use crate::sys::parallel;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    /// What `install` takes: an entry's id, or a registry's name.
    pub id: String,
    pub nature: Nature,
    /// `None` for a server of the registry.
    pub catalog: Option<String>,
    pub description: Option<String>,
    pub version: Option<String>,
    /// The ways that a server of the registry can run.
    pub via: Vec<Kind>,
    pub deprecated: bool,
    pub status_message: Option<String>,
    pub installed: bool,
    #[serde(skip)]
    score: u32,
}

#[derive(Debug, Serialize)]
pub struct Results {
    pub results: Vec<Hit>,
    /// How many match, beyond the limit too.
    pub total: usize,
    pub registry: String,
    pub unreachable: Vec<Unreachable>,
}

pub fn search(session: &Session<'_>, typed: &[String], limit: usize) -> Result<Results> {
    let words: Vec<_> =
        typed.iter().flat_map(|text| text.split_whitespace()).map(str::to_lowercase).collect();
    if words.is_empty() {
        return Err(Failure::request("name what to search for")
            .hint("rigger search postgres")
            .into());
    }
    let (registry, state) = (session.registry()?, session.settled_state()?);
    let sites = session.reported_sites(&state);
    let (mut offered, mut unreachable) = super::offered(session)?;
    offered.retain(|found| {
        found.entry().nature() != Nature::Lib
            && found.entry().assistants().any(|assistant| session.is_flagged(assistant))
    });
    let hits: Vec<_> =
        parallel::map(&offered, 100, |found| of_catalog(found, &words, &state, &sites));
    let mut hits = Vec::from_iter(hits.into_iter().flatten());
    let address = registry.address.to_string();
    match registry.search(&words) {
        Ok(matches) => {
            if matches.is_cut_short {
                session.dialog.warn("the registry has more than was read; try a rarer word");
            }
            hits.extend(matches.servers.into_iter().filter_map(|it| of_registry(it, &words)));
        }
        Err(error) => {
            let error = in_one_line(Failure::describe(&error));
            unreachable.push(Unreachable { catalog: "registry".to_owned(), error });
        }
    }
    for site in &sites {
        for from in session.manifest(site)?.servers.values().filter_map(Provenance::of) {
            hits.iter_mut().for_each(|hit| hit.installed |= hit.id == from.name);
        }
    }
    // What cannot be installed, or should not be, comes last. The user's own catalogs win a tie.
    hits.sort_by_cached_key(|hit| {
        let is_listed = hit.catalog.is_none();
        let is_poor = hit.deprecated || (is_listed && hit.via.is_empty());
        (is_poor, Reverse(hit.score), is_listed, hit.id.clone())
    });
    let total = hits.len();
    hits.truncate(limit);
    Ok(Results { results: hits, total, registry: address, unreachable })
}

fn of_catalog(found: &FoundEntry, words: &[String], state: &State, sites: &[Site]) -> Option<Hit> {
    let (id, description) = (found.id(), found.catalog.description(found.entry()));
    Some(Hit {
        score: score(words, id.name(), &id.to_string(), description.as_deref())?,
        id: id.to_string(),
        nature: found.entry().nature(),
        description,
        version: found.catalog.snapshot.revision.version.clone(),
        via: Vec::new(),
        deprecated: false,
        status_message: None,
        installed: sites.iter().any(|site| state.at(site).any(|record| record.id == id)),
        catalog: Some(id.catalog.clone()),
    })
}

fn of_registry(
    ServerVersion { server, status, status_message }: ServerVersion,
    words: &[String],
) -> Option<Hit> {
    // Most names start so, and that says nothing about GitHub.
    let is_whole_name = words.iter().any(|word| word.starts_with("io.github."));
    let name = server.name.strip_prefix("io.github.").filter(|_| !is_whole_name);
    let title = server.title.as_deref().unwrap_or_default();
    let names = format!("{} {title}", name.unwrap_or(&server.name));
    let mut via: Vec<_> = server.ways.iter().map(|way| way.kind).collect();
    via.sort();
    via.dedup();
    Some(Hit {
        score: score(words, &server.local_name(), &names, server.description.as_deref())?,
        id: server.name,
        nature: Nature::Mcp,
        catalog: None,
        description: server.description,
        version: server.version,
        via,
        deprecated: status == Status::Deprecated,
        status_message,
        installed: false,
    })
}

/// `None` unless every word is somewhere. `names` is all else that it goes by.
fn score(words: &[String], name: &str, names: &str, description: Option<&str>) -> Option<u32> {
    let [name, names, description] =
        [name, names, description.unwrap_or_default()].map(str::to_lowercase);
    let of_word = |word: &String| {
        let within = |text: &str, whole, part| {
            let is_whole = text.split(|c: char| !c.is_alphanumeric()).any(|it| it == word);
            if is_whole { whole } else { u32::from(text.contains(word)) * part }
        };
        let in_name = if name == *word { 100 } else { within(&name, 60, 40) };
        Some(in_name + within(&names, 20, 10) + within(&description, 6, 3)).filter(|it| *it > 0)
    };
    words.iter().map(of_word).sum()
}
