//! Plans a request: finds every address that it touches, and decides each one.

mod personal;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::change::{Change, Manner, Verdict, Wanted, decide};
use super::local_edits::{self, Merged};
use super::observe::{self, Observer};
use super::ownership::{self, ResolvedClaim};
use super::work::{Exact, Lowering, Work};
use super::{Cause, Conflict, Desired, Item, Plan, Request, lock};
use crate::assistants;
use crate::assistants::added_keys::Role;
use crate::formats::document;
use crate::model::effect::Note;
use crate::model::names::Site;
use crate::model::text;
use crate::resource::disk::{Disk, Resolution};
use crate::resource::{Address, Content, Document, Fingerprint, QuirksId, Resource};
use crate::source::Revision;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;
use crate::sys::blob::Blob;
use crate::sys::parallel;

const PARALLEL_FROM: usize = 32;

/// Everyone with an interest in one address.
#[derive(Default)]
struct Slot<'a> {
    /// The owners of these, and of `former`, are the plan's items.
    wanted: Vec<(&'a ResolvedClaim<'a>, &'a Resource)>,
    /// Claims of records that the request replaces or drops.
    former: Vec<&'a ResolvedClaim<'a>>,
    /// Claims of records that it leaves alone.
    retained: Vec<&'a ResolvedClaim<'a>>,
    /// Whether what is there is to go anyway, so that it is neither a conflict nor the user's.
    is_leftover: bool,
}

impl<'a> Slot<'a> {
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

    let mut slots: IndexMap<&Address, Slot<'_>> = IndexMap::new();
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
        slot.verdict(&observer, address, state, request)
    });
    let mut draft = Draft::new(state, request, &keys, records, &others);
    for ((address, slot), (verdict, edited)) in slots.iter().zip(verdicts?) {
        draft.mark_merged(slot, &edited);
        draft.settle(address, slot, verdict);
    }
    draft.finish();

    let Draft { items, mut changes, mut conflicts, preexisting, .. } = draft;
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
    for Resolution { file, text, is_shared, .. } in &disk.resolutions {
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
        let (ranks, exact) = (&ownership::ranks(ours.chain(&retained)), &Exact::new());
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
        for (claim, why) in ownership::overridden(disk, wanted, value_of)? {
            let (key, address) = (Some(keys[claim.owner].clone()), claim.address.clone());
            conflicts.push(Conflict { key, address, cause: Cause::Ineffective(why) });
        }
    }
    let new_from_folders = request.put.iter().zip(&items).filter(|(Desired { spec, .. }, item)| {
        spec.source.revision == Revision::default()
            && local_edits::is_prose(spec.nature)
            && item.before != item.after
    });
    let originals = new_from_folders.flat_map(|(put, _)| local_edits::worth_saving(put)).collect();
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
    Ok(match decide(observer, &address, &[], text.map(wanted).transpose()?, manner)? {
        Verdict::Settled => None,
        Verdict::Change(change) | Verdict::Blocked(change) => Some(*change),
    })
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

/// The plan while its addresses are being settled.
struct Draft<'a> {
    request: &'a Request,
    /// The records outside the request.
    others: &'a [&'a Arc<Record>],
    items: Vec<Item>,
    changes: Vec<Change>,
    conflicts: Vec<Conflict>,
    preexisting: HashSet<&'a Address>,
    /// By index in `others`: those whose claims change, as they will be.
    amended: BTreeMap<usize, Record>,
}

impl<'a> Draft<'a> {
    fn new(
        state: &State,
        request: &'a Request,
        keys: &[&RecordKey],
        records: Vec<Record>,
        others: &'a [&'a Arc<Record>],
    ) -> Self {
        let mut put = request.put.iter().zip(records);
        let item = |&key: &&RecordKey| {
            let (desired, record) = put.next().unzip();
            Item {
                key: key.clone(),
                before: state.records.get(key).filter(|_| !request.unseen.contains(key)).cloned(),
                after: record.map(Arc::new),
                changes: Vec::new(),
                notes: desired.map(|desired| desired.notes.clone()).unwrap_or_default(),
            }
        };
        Self {
            request,
            others,
            items: keys.iter().map(item).collect(),
            changes: Vec::new(),
            conflicts: Vec::new(),
            preexisting: HashSet::new(),
            amended: BTreeMap::new(),
        }
    }

    fn settle(&mut self, address: &'a Address, slot: &Slot<'_>, verdict: Verdict) {
        self.share(address, slot);
        match verdict {
            Verdict::Settled if slot.wanted.is_empty() => self.explain_leaving(slot),
            Verdict::Settled if slot.is_leftover => {}
            Verdict::Settled if slot.ours().is_empty() => self.mark_preexisting(address, slot),
            Verdict::Settled => {}
            Verdict::Change(change) => self.add(slot, *change),
            Verdict::Blocked(change) => {
                let cause = match &slot.ours()[..] {
                    [] => Cause::Foreign,
                    ours => Cause::Edited(change.edited_parts(ours)),
                };
                for item in slot.items() {
                    self.conflict(item, address, cause.clone());
                }
                self.add(slot, *change);
            }
        }
    }

    /// Checks that all who want or hold the address agree on its content.
    fn share(&mut self, address: &Address, slot: &Slot<'_>) {
        let Some(&(first, resource)) = slot.wanted.first() else { return };
        let fingerprint = &first.claim.fingerprint;
        for (other, _) in &slot.wanted {
            if other.claim.fingerprint != *fingerprint {
                let cause = Cause::Contested(Box::new(self.items[first.owner].key.clone()));
                self.conflict(other.owner, address, cause);
            }
        }
        for other in slot.retained.iter().filter(|it| !it.claim.is_for(resource, fingerprint)) {
            let record = self.others[other.owner];
            let Record { id, assistant, site, .. } = &**record;
            let follows =
                id == first.id || (resource.catalog_wide && id.catalog == first.id.catalog);
            if !follows && !self.request.overwrite {
                self.conflict(first.owner, address, Cause::Taken(Box::new(record.key())));
                continue;
            }
            let amended = self.amended.entry(other.owner).or_insert_with(|| Record::clone(record));
            let text = if follows {
                for claim in amended.claims.iter_mut().filter(|claim| *claim == other.claim) {
                    claim.fingerprint = fingerprint.clone();
                }
                let scope = site.scope();
                format!(
                    "also changes it for {id} ({assistant}, {scope} scope), which shares these files"
                )
            } else {
                amended.claims.retain(|claim| claim != other.claim);
                format!("takes its place from {id} ({assistant})")
            };
            self.note(first.owner, Note::Caution(text));
        }
    }

    /// Says why something that an entry gives up stays where it is.
    fn explain_leaving(&mut self, slot: &Slot<'_>) {
        let why = match slot.retained.first().map(|other| self.others[other.owner]) {
            _ if slot.ours().is_empty() => "keeps what you had before it was installed".to_owned(),
            Some(other) => format!("keeps what {} ({}) still needs", other.id, other.assistant),
            None => return,
        };
        for item in slot.items() {
            self.note(item, Note::Remark(why.clone()));
        }
    }

    fn mark_preexisting(&mut self, address: &'a Address, slot: &Slot<'_>) {
        self.preexisting.insert(address);
        for (wanted, _) in &slot.wanted {
            if let Some(record) = &mut self.items[wanted.owner].after {
                Arc::make_mut(record).claims[wanted.position].preexisting = true;
            }
        }
    }

    fn mark_merged(&mut self, slot: &Slot<'_>, edited: &[String]) {
        for (wanted, _) in slot.wanted.iter().filter(|_| !edited.is_empty()) {
            if let Some(record) = &mut self.items[wanted.owner].after {
                Arc::make_mut(record).claims[wanted.position].merged = true;
            }
            let text = format!("merges your edits to {}", text::some_of(edited));
            self.note(wanted.owner, Note::Caution(text));
        }
    }

    fn add(&mut self, slot: &Slot<'_>, mut change: Change) {
        change.overwrites |= self.request.unverified.contains(&change.address);
        for former in slot.former.iter().filter(|_| change.before.is_some()) {
            if self.request.put.get(former.owner).is_some_and(|desired| desired.restricts) {
                let rule = former.address.part().unwrap_or_else(|| "its rules".to_owned());
                let verb = if change.is_removal() { "drops" } else { "changes" };
                let text = format!("may widen permissions: {verb} {rule}");
                self.note(former.owner, Note::Caution(text));
            }
        }
        let (lost, deleted) = (change.lost_keys().join(", "), change.deleted_files(&slot.ours()));
        for item in slot.items() {
            if !deleted.is_empty() {
                let text = format!("puts back what was deleted: {}", text::some_of(&deleted));
                self.note(item, Note::Caution(text));
            }
            if !lost.is_empty() {
                let text = format!("moves to the backup the keys that you added: {lost}");
                self.note(item, Note::Caution(text));
            }
            self.items[item].changes.push(self.changes.len());
        }
        self.changes.push(change);
    }

    /// A server or hook that moves within its file would arrive without the keys added to it.
    fn refuse_moves_that_lose_keys(&mut self) {
        for item in 0..self.items.len() {
            let changes = || self.items[item].changes.iter().map(|index| &self.changes[*index]);
            let is_replaced = |old: &Change| {
                changes().any(|new| {
                    new.before.is_none()
                        && new.address.file() == old.address.file()
                        && new.value_after().is_some_and(|value| value.is_object())
                })
            };
            let mut moved = Vec::new();
            for old in changes().filter(|old| old.after.is_none() && old.has_added_keys()) {
                let split = old.before.as_ref().and_then(|found| found.split.as_ref());
                let mut keys = old.lost_keys();
                keys.extend(split.iter().flat_map(|split| split.names(Role::Off)));
                if !keys.is_empty() && is_replaced(old) {
                    moved.push((old.address.clone(), Cause::Edited(keys)));
                }
            }
            for (address, cause) in moved {
                self.conflict(item, &address, cause);
            }
        }
    }

    /// Lists the conflict, unless the request allows what it is about.
    fn conflict(&mut self, item: usize, address: &Address, cause: Cause) {
        let key = self.items[item].key.clone();
        let is_allowed = (self.request.overwrite && cause.yields_to_overwrite())
            || (matches!(cause, Cause::Edited(_)) && self.request.lost.contains(&key));
        if !is_allowed {
            self.conflicts.push(Conflict { key: Some(key), address: address.clone(), cause });
        }
    }

    fn note(&mut self, item: usize, note: Note) {
        let notes = &mut self.items[item].notes;
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Adds what concerns whole entries, once every address is settled.
    fn finish(&mut self) {
        self.refuse_moves_that_lose_keys();
        self.conflicts.extend(self.request.conflicts.iter().cloned());
        for (other, record) in std::mem::take(&mut self.amended) {
            self.items.push(Item {
                key: record.key(),
                before: Some(Arc::clone(self.others[other])),
                after: (!record.claims.is_empty()).then(|| Arc::new(record)),
                changes: Vec::new(),
                notes: Vec::new(),
            });
        }
        for Item { key, changes, notes, .. } in &mut self.items {
            let step =
                assistants::get(key.assistant).before_writing.filter(|_| !changes.is_empty());
            let cautions = self.request.cautions.iter().filter(|(about, _)| about == key);
            for text in step.into_iter().chain(cautions.map(|(_, text)| text.as_str())) {
                notes.push(Note::Caution(text.to_owned()));
            }
        }
    }
}
