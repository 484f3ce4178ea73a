//! Records that share a resource must move together: one file cannot be at two versions.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::candidates::{self, Candidate};
use super::session::Session;
use crate::model::names::{AssistantId, Nature};
use crate::resolve::answers::Answers;
use crate::resolve::select::{Found, Selector};
use crate::resource::disk::Disk;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

/// Adds the installed records whose shared resources `candidates` would change: the same entry for
/// another assistant, or another plugin of the same marketplace.
pub fn add(
    session: &Session<'_>,
    state: &State,
    selector: &Selector<'_>,
    answers: &Answers,
    candidates: &mut Vec<Candidate>,
) -> Result<()> {
    let Some(site) = candidates.first().map(|candidate| candidate.record.site.clone()) else {
        return Ok(());
    };
    let mut considered: HashSet<_> =
        candidates.iter().map(|candidate| candidate.record.key()).collect();
    loop {
        let others: Vec<_> = state
            .at(&site)
            .map(AsRef::as_ref)
            .filter(|record| !considered.contains(&record.key()))
            .collect();
        let roots = affected(&Disk::new(&session.machine), &others, candidates)?;
        if roots.is_empty() {
            break;
        }
        let key =
            |found: &Found, assistant| RecordKey { site: site.clone(), id: found.id(), assistant };
        let selection = selector.select(roots.clone())?;
        let selected = selection
            .entries
            .into_values()
            .filter(|selected| considered.insert(key(&selected.found, selected.assistant)))
            .collect();
        considered.extend(roots.iter().map(|(found, assistant)| key(found, *assistant)));
        let mut added = candidates::load(session, &site, selected, &mut Vec::new())?;
        candidates::keep_inherited_requirements(&mut added, state);
        candidates::answer(session, state, answers, &mut added)?;
        candidates.append(&mut added);
        candidates.sort_by_cached_key(|candidate| candidate.record.key());
    }
    Ok(())
}

/// What records must have in common to share a resource by design.
fn family(record: &Record) -> (&str, &str) {
    (&record.id.catalog, if record.nature == Nature::Plugin { "" } else { &record.id.entry })
}

fn affected(
    disk: &Disk<'_>,
    others: &[&Record],
    candidates: &[Candidate],
) -> Result<Vec<(Found, AssistantId)>> {
    let mut families: HashMap<_, Vec<&Record>> = HashMap::new();
    for record in others {
        families.entry(family(record)).or_default().push(record);
    }
    let mut roots = Vec::new();
    for candidate in candidates {
        let Some(relatives) = families.get(&family(&candidate.record)) else { continue };
        for desired in candidates::desire(disk, std::slice::from_ref(candidate), &mut Vec::new())? {
            let is_changed = |relative: &&&Record| {
                desired.record.claims.iter().zip(&desired.resources).any(|(wanted, resource)| {
                    (resource.catalog_wide || relative.id == desired.record.id)
                        && relative.claims.iter().any(|held| {
                            held.address == wanted.address
                                && !held.is_for(resource, &wanted.fingerprint)
                        })
                })
            };
            let as_root = |relative: &&Record| {
                Some((
                    Found::new(&candidate.found.catalog, &relative.id.entry)?,
                    relative.assistant,
                ))
            };
            roots.extend(relatives.iter().filter(is_changed).filter_map(as_root));
        }
    }
    Ok(roots)
}
