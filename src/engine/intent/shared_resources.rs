//! Records that share a resource must move together: one file cannot be at two versions.

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::engine::candidates::{self, Candidate};
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
use crate::resolve::answers::Answers;
use crate::resolve::select::{FoundEntry, Selector};
use crate::resource::disk::Disk;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

/// Adds the installed records whose shared resources `candidates` would change: the same entry for
/// another assistant, or another plugin of the same marketplace.
pub fn add(
    session: &Session<'_>,
    state: &State,
    site: &Site,
    selector: &Selector<'_>,
    answers: &Answers,
    candidates: &mut Vec<Candidate>,
    triage: &mut Triage,
) -> Result<()> {
    let mut considered: HashSet<_> = candidates.iter().map(|it| it.spec.key.clone()).collect();
    let key =
        |found: &FoundEntry, assistant| RecordKey { site: site.clone(), id: found.id(), assistant };
    loop {
        let others = state.at(site).map(AsRef::as_ref);
        let others = others.filter(|record: &&Record| !considered.contains(&record.key()));
        let roots = affected(&Disk::new(&session.machine), others, candidates, triage)?;
        if roots.is_empty() {
            return Ok(());
        }
        let mut selected =
            Vec::from_iter(triage.select(selector, site, roots.clone())?.entries.into_values());
        selected.retain(|it| considered.insert(key(&it.found, it.assistant)));
        considered.extend(roots.iter().map(|(found, assistant)| key(found, *assistant)));
        let mut added = candidates::load(session, site, selected, &mut Vec::new(), triage)?;
        for Candidate { spec, .. } in &mut added {
            let record = state.records.get(&spec.key);
            spec.limit = record.map(|record| record.limit.clone()).unwrap_or_default();
            spec.alias = record.and_then(|record| record.alias.clone());
            spec.disabled = record.is_some_and(|record| record.disabled);
        }
        candidates::complete(session, state, answers, &mut added, triage)?;
        candidates.append(&mut added);
        candidates.sort_by(|a, b| a.spec.key.cmp(&b.spec.key));
    }
}

/// What entries must have in common to share a resource by design.
fn family(id: &QualifiedId, nature: Nature) -> (&str, &str) {
    (&id.catalog, if nature == Nature::Plugin { "" } else { &id.entry })
}

fn affected<'r>(
    disk: &Disk<'_>,
    others: impl Iterator<Item = &'r Record>,
    candidates: &[Candidate],
    triage: &mut Triage,
) -> Result<Vec<(FoundEntry, AssistantId)>> {
    let mut families: HashMap<_, Vec<&Record>> = HashMap::default();
    for record in others {
        families.entry(family(&record.id, record.nature)).or_default().push(record);
    }
    let mut roots = Vec::new();
    for candidate @ Candidate { found, spec, .. } in candidates {
        let Some(relatives) = families.get(&family(&spec.key.id, spec.nature)) else { continue };
        let alone = std::slice::from_ref(candidate);
        let desired = candidates::desire_with(disk, alone, &mut Vec::new(), triage)?;
        for Record { id, assistant, claims, .. } in relatives {
            let is_changed =
                desired.iter().flat_map(|it| &it.resources).any(|(wanted, resource)| {
                    (resource.catalog_wide || *id == spec.key.id)
                        && claims.iter().any(|held| {
                            held.address == wanted.address
                                && !held.is_for(resource, &wanted.fingerprint)
                        })
                });
            if is_changed && let Some(relative) = FoundEntry::new(&found.catalog, &id.entry) {
                roots.push((relative, *assistant));
            }
        }
    }
    Ok(roots)
}
