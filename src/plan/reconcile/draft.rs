//! Turns the verdict on each address into the plan's items, changes, notes and conflicts.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashSet;

use super::Claimants;
use crate::assistants;
use crate::assistants::added_keys::KeyRole;
use crate::model::effect::Note;
use crate::model::text;
use crate::plan::change::{Change, Verdict};
use crate::plan::{Conflict, ConflictCause, PlanItem, Request};
use crate::resource::Address;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

/// The plan while its addresses are being settled.
pub(super) struct PlanDraft<'a> {
    request: &'a Request,
    /// The records outside the request.
    others: &'a [&'a Arc<Record>],
    pub items: Vec<PlanItem>,
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    pub preexisting: HashSet<&'a Address>,
    /// By index in `others`: those whose claims change, as they will be.
    amended: BTreeMap<usize, Record>,
}

impl<'a> PlanDraft<'a> {
    pub fn new(
        state: &State,
        request: &'a Request,
        keys: &[&RecordKey],
        records: Vec<Record>,
        others: &'a [&'a Arc<Record>],
    ) -> Self {
        let mut put = request.put.iter().zip(records);
        let item = |&key: &&RecordKey| {
            let (desired, record) = put.next().unzip();
            PlanItem {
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
            preexisting: HashSet::default(),
            amended: BTreeMap::new(),
        }
    }

    pub fn settle(&mut self, address: &'a Address, slot: &Claimants<'_>, verdict: Verdict) {
        self.share(address, slot);
        match verdict {
            Verdict::Settled if slot.wanted.is_empty() => self.explain_leaving(slot),
            Verdict::Settled if slot.is_leftover || self.request.replaces.contains(address) => {}
            Verdict::Settled if slot.ours().is_empty() => self.mark_preexisting(address, slot),
            Verdict::Settled => {}
            Verdict::Change(change) => self.add(slot, *change),
            Verdict::Blocked(change) => {
                let cause = match &slot.ours()[..] {
                    [] => ConflictCause::Foreign,
                    ours => ConflictCause::Edited(change.edited_parts(ours)),
                };
                for item in slot.items() {
                    self.conflict(item, address, cause.clone());
                }
                self.add(slot, *change);
            }
        }
    }

    /// Checks that all who want or hold the address agree on its content.
    fn share(&mut self, address: &Address, slot: &Claimants<'_>) {
        let Some(&(first, resource)) = slot.wanted.first() else { return };
        let fingerprint = &first.claim.fingerprint;
        for (other, _) in &slot.wanted {
            if other.claim.fingerprint != *fingerprint {
                let cause = ConflictCause::Contested(Box::new(self.items[first.owner].key.clone()));
                self.conflict(other.owner, address, cause);
            }
        }
        for other in slot.retained.iter().filter(|it| !it.claim.is_for(resource, fingerprint)) {
            let record = self.others[other.owner];
            let Record { id, assistant, site, .. } = &**record;
            let follows =
                id == first.id || (resource.catalog_wide && id.catalog == first.id.catalog);
            if !follows && !self.request.overwrite {
                self.conflict(first.owner, address, ConflictCause::Taken(Box::new(record.key())));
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
    fn explain_leaving(&mut self, slot: &Claimants<'_>) {
        let why = match slot.retained.first().map(|other| self.others[other.owner]) {
            _ if slot.ours().is_empty() => "keeps what you had before it was installed".to_owned(),
            Some(other) => format!("keeps what {} ({}) still needs", other.id, other.assistant),
            None => return,
        };
        for item in slot.items() {
            self.note(item, Note::Remark(why.clone()));
        }
    }

    fn mark_preexisting(&mut self, address: &'a Address, slot: &Claimants<'_>) {
        self.preexisting.insert(address);
        for (wanted, _) in &slot.wanted {
            if let Some(record) = &mut self.items[wanted.owner].after {
                Arc::make_mut(record).claims[wanted.position].preexisting = true;
            }
        }
    }

    pub fn mark_merged(&mut self, slot: &Claimants<'_>, edited: &[String]) {
        for (wanted, _) in slot.wanted.iter().filter(|_| !edited.is_empty()) {
            if let Some(record) = &mut self.items[wanted.owner].after {
                Arc::make_mut(record).claims[wanted.position].merged = true;
            }
            let text = format!("merges your edits to {}", text::some_of(edited));
            self.note(wanted.owner, Note::Caution(text));
        }
    }

    fn add(&mut self, slot: &Claimants<'_>, mut change: Change) {
        change.overwrites |= self.request.unverified.contains(&change.address);
        for former in slot.former.iter().filter(|_| change.before.is_some()) {
            if self.request.put.get(former.owner).is_some_and(|desired| desired.restricts) {
                let rule = former.address.part().unwrap_or_else(|| "the entry's rules".to_owned());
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
                keys.extend(split.iter().flat_map(|split| split.names(KeyRole::Off)));
                if !keys.is_empty() && is_replaced(old) {
                    moved.push((old.address.clone(), ConflictCause::Edited(keys)));
                }
            }
            for (address, cause) in moved {
                self.conflict(item, &address, cause);
            }
        }
    }

    /// Lists the conflict, unless the request allows what it is about.
    fn conflict(&mut self, item: usize, address: &Address, cause: ConflictCause) {
        let key = self.items[item].key.clone();
        let is_allowed = (self.request.overwrite && cause.yields_to_overwrite())
            || (matches!(cause, ConflictCause::Foreign) && self.request.replaces.contains(address))
            || (matches!(cause, ConflictCause::Edited(_)) && self.request.lost.contains(&key));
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
    pub fn finish(&mut self) {
        self.refuse_moves_that_lose_keys();
        self.conflicts.extend(self.request.conflicts.iter().cloned());
        for (other, record) in std::mem::take(&mut self.amended) {
            self.items.push(PlanItem {
                key: record.key(),
                before: Some(Arc::clone(self.others[other])),
                after: (!record.claims.is_empty()).then(|| Arc::new(record)),
                changes: Vec::new(),
                notes: Vec::new(),
            });
        }
        for PlanItem { key, changes, notes, .. } in &mut self.items {
            let step =
                assistants::get(key.assistant).before_writing.filter(|_| !changes.is_empty());
            let cautions = self.request.cautions.iter().filter(|(about, _)| about == key);
            for text in step.into_iter().chain(cautions.map(|(_, text)| text.as_str())) {
                notes.push(Note::Caution(text.to_owned()));
            }
        }
    }
}
