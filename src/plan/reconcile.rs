//! Plans a request: finds every address that it touches, and decides each one.

mod draft;
mod personal;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;

use self::draft::PlanDraft;
use super::change::{Change, Manner, Verdict, Wanted, decide};
use super::local_edits::{self, Merged};
use super::observe::{self, Observer};
use super::ownership::{self, ResolvedClaim};
use super::work::{Exact, Lowering, Work, offer_paste};
use super::{Conflict, ConflictCause, Desired, Plan, Request, lock};
use crate::formats::document;
use crate::model::names::Site;
use crate::resource::disk::{Disk, ResolvedConflict};
use crate::resource::{Address, Content, Document, Fingerprint, QuirksId, Resource};
use crate::source::Revision;
use crate::store::state::State;
use crate::sys::blob::Blob;
use crate::sys::parallel;

const PARALLEL_FROM: usize = 32;

/// Everyone with an interest in one address.
#[derive(Default)]
struct Claimants<'a> {
    /// The owners of these, and of `former`, are the plan's items.
    wanted: Vec<(&'a ResolvedClaim<'a>, &'a Resource)>,
    /// Claims of records that the request replaces or drops.
    former: Vec<&'a ResolvedClaim<'a>>,
    /// Claims of records that it leaves alone.
    retained: Vec<&'a ResolvedClaim<'a>>,
    /// Whether what is there is to go anyway, so that it is neither a conflict nor the user's.
    is_leftover: bool,
}

impl<'a> Claimants<'a> {
    fn ours(&self) -> Vec<&'a Fingerprint> {
        let claims = self.former.iter().chain(&self.retained).map(|held| held.claim);
        claims.filter(|claim| !claim.preexisting).map(|claim| &claim.fingerprint).collect()
    }

    fn verdict(
        &self,
        observer: &Observer<'_>,
        address: &Address,
        state: &State,
        request: &Request,
    ) -> Result<(Verdict, Vec<String>)> {
        let ours = self.ours();
        let wanted = self.wanted.first().map(|(wanted, resource)| Wanted {
            content: resource.content.clone(),
            fingerprint: wanted.claim.fingerprint.clone(),
        });
        if wanted.is_none() && (ours.is_empty() || !self.retained.is_empty()) {
            return Ok((Verdict::Settled, Vec::new()));
        }
        let delegated = self.wanted.iter().any(|(_, resource)| resource.delegated)
            || self.former.iter().chain(&self.retained).any(|held| held.claim.delegated);
        let owns_path = ours.is_empty() && self.is_leftover;
        let manner = Manner { delegated, is_strict: request.overwrite, owns_path };
        let verdict = decide(observer, address, &ours, wanted, manner)?;
        if let Verdict::Blocked(change) = &verdict
            && let Some(found) = change.before.as_ref().filter(|_| !request.overwrite)
            && let Some(Merged { wanted, edited }) = local_edits::merge(
                change,
                &ours,
                &request.originals,
                self.may_merge(state, request),
            )
        {
            let known = [ours.as_slice(), &[&found.fingerprint]].concat();
            match decide(observer, address, &known, Some(wanted), manner)? {
                Verdict::Blocked(_) => {}
                merged => return Ok((merged, edited)),
            }
        }
        Ok((verdict, Vec::new()))
    }

    /// Whether an edit here is carried over. An entry that is only installed again is to be as its
    /// source has it, so there an edit is a conflict.
    fn may_merge(&self, state: &State, request: &Request) -> bool {
        let mut held = self.former.iter().chain(&self.retained);
        let mut is_due = request.keeps_edits || held.any(|held| held.claim.merged);
        for (wanted, _) in &self.wanted {
            let spec = &request.put[wanted.owner].spec;
            let former = state.records.get(&spec.key);
            // Without a hash of what was installed, a difference need not be an edit.
            let is_unknown =
                request.lost.contains(&spec.key) || former.is_some_and(|it| it.migrated);
            if is_unknown || !local_edits::is_prose(spec.nature) {
                return false;
            }
            is_due |= former.is_some_and(|former| former.source.revision != spec.source.revision)
                || !self.ours().contains(&&wanted.claim.fingerprint);
        }
        let is_own = |held: &&ResolvedClaim<'_>| self.wanted.iter().any(|(it, _)| it.id == held.id);
        is_due && self.former.iter().chain(&self.retained).all(is_own)
    }

    fn items(&self) -> BTreeSet<usize> {
        let wanted = self.wanted.iter().map(|(wanted, _)| wanted);
        wanted.chain(&self.former).map(|claim| claim.owner).collect()
    }
}

pub fn plan(disk: &Disk<'_>, state: &State, request: &Request) -> Result<Plan> {
    reconcile(disk, state, request, true)
}

/// A plan that only lists its changes. It cannot be applied, and needs no assistant to be present.
pub fn compare(disk: &Disk<'_>, state: &State, request: &Request) -> Result<Plan> {
    reconcile(disk, state, request, false)
}

fn reconcile(
    disk: &Disk<'_>,
    state: &State,
    request: &Request,
    is_for_applying: bool,
) -> Result<Plan> {
    let keys: Vec<_> = request.put.iter().map(|put| &put.spec.key).chain(&request.drop).collect();
    let records: Vec<_> = request.put.iter().map(Desired::record).collect();
    let recorded = keys.iter().filter_map(|key| state.records.get(*key)).map(AsRef::as_ref);
    let state = &*state.around(disk, records.iter().chain(recorded))?;
    let (mut wanted, mut former) = (Vec::new(), Vec::new());
    for (item, key) in keys.iter().enumerate() {
        let resources = request.put.get(item).map_or(&[][..], |put| &put.resources);
        for (position, (claim, resource)) in resources.iter().enumerate() {
            let (address, id) = (disk.resolve(&claim.address, &key.site)?, &key.id);
            wanted.push((ResolvedClaim { address, claim, owner: item, id, position }, resource));
        }
        let claims = state.records.get(*key).into_iter().flat_map(|record| &record.claims);
        former.append(&mut ownership::resolve(disk, &key.site, (item, &key.id), claims)?);
    }
    let in_request: HashSet<_> = keys.iter().collect();
    let others = state.records.iter().filter(|(key, _)| !in_request.contains(key));
    let others: Vec<_> = others.map(|(_, record)| record).collect();
    let retained = ownership::resolve_unconfined(disk, others.iter().copied())?;

    let mut slots: IndexMap<&Address, Claimants<'_>, foldhash::fast::RandomState> =
        IndexMap::default();
    for (claim, resource) in &wanted {
        slots.entry(&claim.address).or_default().wanted.push((claim, resource));
    }
    for claim in &former {
        slots.entry(&claim.address).or_default().former.push(claim);
    }
    for claim in &retained {
        if let Some(slot) = slots.get_mut(&claim.address) {
            slot.retained.push(claim);
        }
    }

    let mut delete = Vec::new();
    for path in &request.delete {
        match slots.get_mut(&Address::Path(path.clone())).filter(|slot| !slot.wanted.is_empty()) {
            Some(slot) => slot.is_leftover = true,
            None => delete.push(path),
        }
    }

    let observer = Observer::new(disk);
    let slots: Vec<_> = slots.into_iter().collect();
    let verdicts: Result<Vec<_>> = parallel::map(&slots, PARALLEL_FROM, |(address, slot)| {
        slot.verdict(&observer, address, state, request).map_err(|error| {
            let values = wanted.iter().filter_map(|(claim, resource)| match &resource.content {
                Content::Value(value) => Some((&claim.address, value)),
                _ => None,
            });
            offer_paste(error, values.filter(|(other, _)| other.file() == address.file()))
        })
    });
    let mut draft = PlanDraft::new(state, request, &keys, records, &others);
    for ((address, slot), (verdict, edited)) in slots.iter().zip(verdicts?) {
        draft.mark_merged(slot, &edited);
        draft.settle(address, slot, verdict);
    }
    draft.finish();

    let PlanDraft { items, mut changes, mut conflicts, preexisting, .. } = draft;
    for change in changes.iter_mut().filter(|_| request.edits_project_servers) {
        let quirks = change.address.document().and_then(|document| document.quirks);
        change.delegated &= quirks != Some(QuirksId::ClaudeProjectServers);
    }
    // Uninstalling a plugin through `claude` would delete its saved options and data.
    let disabled = items.iter().filter(|item| item.after.as_ref().is_some_and(|it| it.disabled));
    for index in disabled.flat_map(|item| &item.changes) {
        let quirks = changes[*index].address.document().and_then(|document| document.quirks);
        changes[*index].delegated &= quirks != Some(QuirksId::ClaudeSettings);
    }
    for path in delete {
        changes.extend(replace_own(&observer, path, None)?);
    }
    let mut private_sources = BTreeSet::new();
    if let Some(declared) = &request.declared {
        let (files, private) = lock::after(disk, declared, &items)?;
        for (file, text) in files {
            changes.extend(replace_own(&observer, &file, text)?);
        }
        private_sources = private;
    }
    // These files are written whole, since they cannot be read as they are.
    for ResolvedConflict { file, text, is_shared, .. } in &disk.resolutions {
        let mut changes_here = changes.iter_mut().filter(|it| it.address.file() == file);
        if *is_shared {
            changes_here.for_each(|change| change.delegated = false);
        } else if changes_here.next().is_none() {
            let text = Some(text.clone()).filter(|text| !text.is_empty());
            changes.extend(replace_own(&observer, file, text)?);
        }
    }
    if is_for_applying {
        let sites =
            keys.iter().map(|key| &key.site).chain(request.declared.iter().map(|it| &it.site));
        personal::exclude_manifests(&observer, sites.filter_map(Site::project), &mut changes)?;
    }
    let wanted = wanted.iter().map(|(claim, _)| claim);
    let work = if conflicts.is_empty() && is_for_applying {
        let ours = wanted.clone().filter(|claim| !preexisting.contains(&claim.address));
        let (ranks, exact) = (&ownership::ranks(ours.chain(&retained)), &Exact::default());
        let lowering = Lowering { observer: &observer, ranks, scaffolds: &state.scaffolds, exact };
        let mut work = lowering.work(changes)?;
        for resolution in disk.resolutions.iter().filter(|resolution| resolution.is_shared) {
            lowering.rewrite_whole(&mut work, &resolution.file)?.before =
                Some(Arc::clone(&resolution.conflicted));
        }
        work
    } else {
        Work { changes, ..Work::default() }
    };
    if conflicts.is_empty() {
        let value_of = |document: &Document| value_after(disk, &work, document);
        // One person's own settings do not keep the team's files from being written.
        let reader = |owner: usize| (keys[owner].assistant, vec![&keys[owner].site]);
        for (claim, why) in ownership::overridden(disk, wanted, reader, value_of)? {
            let (key, address) = (Some(keys[claim.owner].clone()), claim.address.clone());
            conflicts.push(Conflict { key, address, cause: ConflictCause::Ineffective(why) });
        }
    }
    let new_from_folders = request.put.iter().zip(&items).filter(|(Desired { spec, .. }, item)| {
        spec.source.revision == Revision::default()
            && local_edits::is_prose(spec.nature)
            && item.before != item.after
    });
    // Assistants mostly get the same texts, which collecting would hold and sort once for each.
    let mut originals = std::collections::BTreeMap::new();
    originals.extend(new_from_folders.flat_map(|(put, _)| local_edits::worth_saving(put)));
    Ok(Plan { items, conflicts, work, folders: Vec::new(), private_sources, originals })
}

/// The change that gives a path of rigger's own this text, or removes it.
fn replace_own(
    observer: &Observer<'_>,
    path: &Path,
    text: Option<String>,
) -> Result<Option<Change>> {
    let address = observer.disk.resolve(&Address::Path(path.to_owned()), &Site::User)?;
    let wanted = |text: String| {
        let content = Content::File(Blob::from_text(&text));
        observe::of_content(&address, &content).map(|fingerprint| Wanted { content, fingerprint })
    };
    let manner = Manner { owns_path: true, ..Manner::default() };
    Ok(decide(observer, &address, &[], text.map(wanted).transpose()?, manner)?.forced())
}

fn value_after(
    disk: &Disk<'_>,
    work: &Work,
    document: &Document,
) -> Result<Arc<serde_json::Value>> {
    let file = disk.real(&document.file);
    let Some(rewrite) = work.rewrites.iter().find(|rewrite| rewrite.file == file) else {
        return disk.value(document);
    };
    Ok(Arc::new(document::read(document.format, rewrite.after.as_deref().unwrap_or_default())?))
}
