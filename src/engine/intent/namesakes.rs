//! Entries that would be installed beside another of their name.

use foldhash::{HashMap, HashSet};

use crate::catalog::entry::{EntryBody, PartSource};
use crate::engine::candidates::Candidate;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId};
use crate::plan::{Desired, Request};
use crate::resource::{Address, QuirksId};
use crate::store::record::{Claim, RecordKey};
use crate::store::state::State;
use crate::sys::machine::{Machine, slashed};

/// Objects to a new file or folder whose name differs from another entry's only in case.
pub fn refuse_case_clashes(
    machine: &Machine,
    state: &State,
    candidates: &[Candidate],
    request: &mut Request,
) {
    let is_new = |it: &&Candidate| !it.is_locked;
    let new: HashSet<_> = candidates.iter().filter(is_new).map(|it| &it.spec.key).collect();
    if new.is_empty() {
        return;
    }
    let path = |claim: &Claim| match &claim.address {
        Address::Path(path) => Some(slashed(path)),
        _ => None,
    };
    let leaving: HashSet<_> = request.drop.iter().collect();
    let put: HashSet<_> = request.put.iter().map(|it| it.spec.key.clone()).collect();
    let mut taken = HashMap::default();
    for (key, record) in state.records.iter().filter(|(key, _)| !leaving.contains(key)) {
        // An entry that is put again takes its places below, if it still wants them.
        for path in record.claims.iter().filter(|_| !put.contains(key)).filter_map(path) {
            taken.insert(path.to_lowercase(), (path, key.id.clone()));
        }
    }
    let mut ordered = Vec::from_iter(&mut request.put);
    ordered.sort_by_key(|it| !state.records.contains_key(&it.spec.key));
    for Desired { spec, resources, objections, .. } in ordered {
        let RecordKey { id, site, .. } = &spec.key;
        let held = state.records.get(&spec.key).into_iter().flat_map(|it| &it.claims);
        let held: HashSet<_> = held.filter_map(path).collect();
        for own in resources.iter().filter_map(|(claim, _)| path(claim)) {
            let (other, owner) =
                taken.entry(own.to_lowercase()).or_insert_with(|| (own.clone(), id.clone()));
            if *other != own && !held.contains(&own) && new.contains(&spec.key) {
                let [own, other] = [&own, &*other].map(|it| machine.show(it.as_ref(), site));
                let why = format!("{own} and {other} of {owner} are one name on macOS and Windows");
                objections.push(Failure::request(why).hint("give one another name with --as"));
            }
        }
    }
}

/// Says where Claude Code would have a part both alone and inside its plugin.
pub fn note_doubles(state: &State, candidates: &[Candidate], request: &mut Request) {
    let is_plugin = |claim: &Claim| {
        claim.address.document().is_some_and(|it| it.quirks == Some(QuirksId::ClaudeSettings))
    };
    let put: HashMap<_, _> = request.put.iter().map(|it| (&it.spec.key, it)).collect();
    let claims = |key: &RecordKey| match put.get(key) {
        Some(desired) => desired.resources.iter().map(|(claim, _)| claim).collect(),
        None if request.drop.contains(key) => Vec::new(),
        None => Vec::from_iter(state.records.get(key).into_iter().flat_map(|it| &it.claims)),
    };
    for Candidate { found, spec, .. } in candidates {
        let key = &spec.key;
        if key.assistant != AssistantId::Claude || state.records.contains_key(key) {
            continue;
        }
        let pairs = match &found.entry().body {
            EntryBody::Part(part) if let PartSource::Plugin { plugin, .. } = &**part => {
                vec![[format!("plugin:{plugin}"), key.id.entry.clone()]]
            }
            _ => (found.catalog.parts_of(found.entry()).into_iter())
                .map(|[_, part]| [key.id.entry.clone(), part])
                .collect(),
        };
        for pair in pairs {
            let [plugin, part] = pair
                .map(|it| RecordKey { id: QualifiedId::new(&key.id.catalog, &it), ..key.clone() });
            if claims(&plugin).into_iter().any(is_plugin) && !claims(&part).is_empty() {
                let (plugin, id, scope) = (plugin.id, part.id, key.site.scope());
                let text = format!(
                    "Claude Code gets {id} twice, alone and in {plugin}; \
                     `rigger remove {id} --assistant claude --scope {scope}` leaves one"
                );
                request.cautions.push((key.clone(), text));
            }
        }
    }
}
