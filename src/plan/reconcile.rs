//! Plans a request: finds every address that it touches, and decides each one.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::change::{Change, Manner, Verdict, Wanted, decide};
use super::observe::Observer;
use super::ownership::{self, Holding};
use super::work::{Exact, Lowering, Work};
use super::{Cause, Conflict, Item, Plan, Request};
use crate::assistants::added_keys::Role;
use crate::assistants::mapper::{Note, NoteKind};
use crate::formats::document;
use crate::model::names::Nature;
use crate::resource::disk::Disk;
use crate::resource::{Address, Document, Fingerprint, Resource};
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;
use crate::sys::parallel;

const PARALLEL_FROM: usize = 32;

/// Everyone with an interest in one address. The numbers are indices of items.
#[derive(Default)]
struct Slot<'a> {
    wanted: Vec<(usize, &'a Holding<'a>, &'a Resource)>,
    /// Claims of records that the request replaces or drops.
    former: Vec<(usize, &'a Holding<'a>)>,
    /// Claims of records that it leaves alone.
    retained: Vec<&'a Holding<'a>>,
}

impl<'a> Slot<'a> {
    fn recorded(&self) -> impl Iterator<Item = &'a Holding<'a>> {
        self.former.iter().map(|(_, holding)| *holding).chain(self.retained.iter().copied())
    }

    fn ours(&self) -> Vec<&'a Fingerprint> {
        self.recorded()
            .map(Holding::claim)
            .filter(|claim| !claim.preexisting)
            .map(|claim| &claim.fingerprint)
            .collect()
    }

    fn verdict(
        &self,
        observer: &Observer<'_>,
        address: &Address,
        is_strict: bool,
    ) -> Result<Verdict> {
        let ours = self.ours();
        let wanted = self.wanted.first().map(|(_, holding, resource)| Wanted {
            content: resource.content.clone(),
            fingerprint: holding.claim().fingerprint.clone(),
        });
        if wanted.is_none() && (ours.is_empty() || !self.retained.is_empty()) {
            return Ok(Verdict::Settled);
        }
        let delegated = self.wanted.iter().any(|(_, _, resource)| resource.delegated)
            || self.recorded().any(|holding| holding.claim().delegated);
        decide(observer, address, &ours, wanted, Manner { delegated, is_strict })
    }

    fn items(&self) -> impl Iterator<Item = usize> {
        self.wanted.iter().map(|(item, ..)| *item).chain(self.former.iter().map(|(item, _)| *item))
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
    let keys: Vec<_> = request
        .put
        .iter()
        .map(|desired| desired.record.key())
        .chain(request.drop.iter().cloned())
        .collect();
    let recorded = keys.iter().filter_map(|key| state.records.get(key)).map(AsRef::as_ref);
    let state = &*state.around(disk, request.put.iter().map(|it| &it.record).chain(recorded))?;
    let in_request: HashSet<_> = keys.iter().collect();
    let wanted = request
        .put
        .iter()
        .map(|desired| ownership::holdings(disk, &desired.record, true))
        .collect::<Result<Vec<_>>>()?;
    let former_of = |key| {
        state
            .records
            .get(key)
            .map_or(Ok(Vec::new()), |record| ownership::holdings(disk, record, true))
    };
    let former = keys.iter().map(former_of).collect::<Result<Vec<_>>>()?;
    let retained = ownership::all_holdings(
        disk,
        state.records.iter().filter(|(key, _)| !in_request.contains(key)).map(|(_, record)| record),
    )?;

    let mut slots: IndexMap<&Address, Slot<'_>> = IndexMap::new();
    for (item, (holdings, desired)) in wanted.iter().zip(&request.put).enumerate() {
        for (holding, resource) in holdings.iter().zip(&desired.resources) {
            slots.entry(&holding.address).or_default().wanted.push((item, holding, resource));
        }
    }
    for (item, holding) in former
        .iter()
        .enumerate()
        .flat_map(|(item, holdings)| holdings.iter().map(move |holding| (item, holding)))
    {
        slots.entry(&holding.address).or_default().former.push((item, holding));
    }
    for holding in &retained {
        if let Some(slot) = slots.get_mut(&holding.address) {
            slot.retained.push(holding);
        }
    }

    let observer = Observer::new(disk);
    let slots: Vec<_> = slots.into_iter().collect();
    let verdict = |(address, slot): &(&Address, Slot<'_>)| {
        slot.verdict(&observer, address, request.overwrite)
    };
    let verdicts: Result<Vec<_>> = parallel::map(&slots, PARALLEL_FROM, verdict);
    let mut draft = Draft::new(request, &keys);
    for ((address, slot), verdict) in slots.iter().zip(verdicts?) {
        draft.settle(address, slot, verdict);
    }

    draft.refuse_moves_that_lose_keys();

    let mut conflicts = std::mem::take(&mut draft.conflicts);
    let changes = std::mem::take(&mut draft.changes);
    let work = if conflicts.is_empty() && is_for_applying {
        let is_ours = |holding: &&Holding<'_>| !draft.preexisting.contains(&holding.address);
        let ranks = ownership::ranks(wanted.iter().flatten().filter(is_ours).chain(&retained));
        Lowering {
            observer: &observer,
            ranks: &ranks,
            scaffolds: &state.scaffolds,
            exact: &Exact::new(),
        }
        .work(changes)?
    } else {
        Work { changes, ..Work::default() }
    };
    if conflicts.is_empty() {
        conflicts = without_effect(disk, &work, wanted.iter().flatten())?;
    }
    Ok(Plan { items: draft.into_items(state), conflicts, work, folders: Vec::new() })
}

fn without_effect<'a>(
    disk: &Disk<'_>,
    work: &Work,
    wanted: impl Iterator<Item = &'a Holding<'a>>,
) -> Result<Vec<Conflict>> {
    let value_of = |document: &Document| match work
        .rewrites
        .iter()
        .find(|rewrite| rewrite.file == disk.real(&document.file))
    {
        Some(rewrite) => Ok(Arc::new(document::read(
            document.format,
            rewrite.after.as_deref().unwrap_or_default(),
        )?)),
        None => disk.value(document),
    };
    let conflict = |(holding, why): (&Holding<'_>, String)| Conflict {
        key: Some(holding.record.key()),
        address: holding.address.clone(),
        cause: Cause::Ineffective(why),
    };
    Ok(ownership::ineffective(disk, wanted, value_of)?.into_iter().map(conflict).collect())
}

/// The plan while its addresses are being settled.
struct Draft<'a> {
    overwrite: bool,
    items: Vec<DraftItem>,
    changes: Vec<Change>,
    conflicts: Vec<Conflict>,
    preexisting: HashSet<&'a Address>,
    /// Records outside the request whose claims change: by claim, its new hash, or `None` if lost.
    amended: BTreeMap<RecordKey, BTreeMap<usize, Option<Fingerprint>>>,
}

struct DraftItem {
    key: RecordKey,
    after: Option<Record>,
    changes: Vec<usize>,
    notes: Vec<Note>,
}

impl<'a> Draft<'a> {
    fn new(request: &Request, keys: &[RecordKey]) -> Self {
        let item = |(index, key): (usize, &RecordKey)| {
            let desired = request.put.get(index);
            DraftItem {
                key: key.clone(),
                after: desired.map(|desired| desired.record.clone()),
                changes: Vec::new(),
                notes: desired.map(|desired| desired.notes.clone()).unwrap_or_default(),
            }
        };
        let items = keys.iter().enumerate().map(item).collect();
        Self {
            overwrite: request.overwrite,
            items,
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
            Verdict::Settled if slot.ours().is_empty() => self.mark_preexisting(address, slot),
            Verdict::Settled => {}
            Verdict::Change(change) => self.add(slot, *change),
            Verdict::Blocked(change) => {
                if !self.overwrite {
                    let ours = slot.ours();
                    let cause = if ours.is_empty() {
                        Cause::Foreign
                    } else {
                        Cause::Edited(change.edited_parts(&ours))
                    };
                    slot.items()
                        .collect::<std::collections::BTreeSet<_>>()
                        .into_iter()
                        .for_each(|item| self.conflict(item, address, cause.clone()));
                }
                self.add(slot, *change);
            }
        }
    }

    /// Checks that all who want or hold the address agree on its content.
    fn share(&mut self, address: &Address, slot: &Slot<'_>) {
        let Some(&(first, holding, resource)) = slot.wanted.first() else { return };
        let (id, fingerprint) = (&holding.record.id, &holding.claim().fingerprint);
        for (item, _, _) in
            slot.wanted.iter().filter(|(_, other, _)| other.claim().fingerprint != *fingerprint)
        {
            self.conflict(*item, address, Cause::Contested(Box::new(holding.record.key())));
        }
        for other in
            slot.retained.iter().filter(|other| !other.claim().is_for(resource, fingerprint))
        {
            let key = other.record.key();
            let follows = key.id == *id || (resource.catalog_wide && key.id.catalog == id.catalog);
            if !follows && !self.overwrite {
                self.conflict(first, address, Cause::Taken(Box::new(key)));
                continue;
            }
            let text = match follows {
                true => format!(
                    "also changes it for {} ({}, {} scope), which shares these files",
                    key.id,
                    key.assistant,
                    key.site.scope()
                ),
                false => format!("takes its place from {} ({})", key.id, key.assistant),
            };
            self.note(first, NoteKind::Caution, text);
            self.amended
                .entry(key)
                .or_default()
                .insert(other.index, follows.then(|| fingerprint.clone()));
        }
    }

    /// Says why something that an entry gives up stays where it is.
    fn explain_leaving(&mut self, slot: &Slot<'_>) {
        let why = match slot.retained.first() {
            _ if slot.ours().is_empty() => "keeps what you had before it was installed".to_owned(),
            Some(other) => {
                format!("keeps what {} ({}) still needs", other.record.id, other.record.assistant)
            }
            None => return,
        };
        slot.items().for_each(|item| self.note(item, NoteKind::Remark, why.clone()));
    }

    fn mark_preexisting(&mut self, address: &'a Address, slot: &Slot<'_>) {
        self.preexisting.insert(address);
        for (item, holding, _) in &slot.wanted {
            if let Some(claim) = self.items[*item]
                .after
                .as_mut()
                .and_then(|record| record.claims.get_mut(holding.index))
            {
                claim.preexisting = true;
            }
        }
    }

    fn add(&mut self, slot: &Slot<'_>, change: Change) {
        let index = self.changes.len();
        for (item, holding) in
            slot.former.iter().filter(|(_, holding)| holding.record.nature == Nature::Guardrail)
        {
            if change.before.is_some() && self.items[*item].after.is_some() {
                let rule = holding.address.part().unwrap_or_else(|| "its rules".to_owned());
                let verb = if change.is_removal() { "drops" } else { "changes" };
                self.note(
                    *item,
                    NoteKind::Caution,
                    format!("may widen permissions: {verb} {rule}"),
                );
            }
        }
        let lost = change.lost_keys();
        for item in slot.items() {
            if !lost.is_empty() {
                let text =
                    format!("moves to the backup the keys that you added: {}", lost.join(", "));
                self.note(item, NoteKind::Caution, text);
            }
            let changes = &mut self.items[item].changes;
            changes.extend((changes.last() != Some(&index)).then_some(index));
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
                if !self.overwrite && !keys.is_empty() && is_replaced(old) {
                    moved.push((old.address.clone(), Cause::Edited(keys)));
                }
            }
            for (address, cause) in moved {
                self.conflict(item, &address, cause);
            }
        }
    }

    fn conflict(&mut self, item: usize, address: &Address, cause: Cause) {
        self.conflicts.push(Conflict {
            key: Some(self.items[item].key.clone()),
            address: address.clone(),
            cause,
        });
    }

    fn note(&mut self, item: usize, kind: NoteKind, text: String) {
        let (notes, note) = (&mut self.items[item].notes, Note { kind, text });
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    fn into_items(self, state: &State) -> Vec<Item> {
        let amended = self.amended.into_iter().filter_map(|(key, amendments)| {
            let mut record = Record::clone(state.records.get(&key)?);
            for (index, fingerprint) in amendments.into_iter().rev() {
                match fingerprint {
                    Some(fingerprint) => record.claims[index].fingerprint = fingerprint,
                    None => drop(record.claims.remove(index)),
                }
            }
            Some(DraftItem {
                key,
                after: Some(record).filter(|record| !record.claims.is_empty()),
                changes: Vec::new(),
                notes: Vec::new(),
            })
        });
        let finish = |DraftItem { key, after, changes, notes }| Item {
            before: state.records.get(&key).cloned(),
            after: after.map(Arc::new),
            key,
            changes,
            notes,
        };
        self.items.into_iter().chain(amended).map(finish).collect()
    }
}
