//! Decides what one entry's fault costs. A fault in an essential entry ends the run. An optional
//! entry is left out with the reason, along with whatever requires it, and the rest lands.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;

use crate::catalog::{CATALOG_FILE, Catalog};
use crate::engine::selection::Requested;
use crate::engine::transaction::{self, Kept, Proposal};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::model::text;
use crate::plan::{Conflict, ConflictCause, Desired};
use crate::resolve::select::{FoundEntry, Selection, Selector, Skipped};
use crate::store::record::RecordKey;
use crate::store::state::State;
use crate::sys::machine::Machine;

/// How many lines the other faults add to the error of a run in which nothing lands.
const SHOWN: usize = 30;

/// Which entries of an install are essential.
#[derive(Debug, Clone, Copy, Default)]
pub enum Essential {
    /// All, except where a source without a catalog is installed whole.
    #[default]
    Chosen,
    /// Those that their catalog requires.
    Required,
}

/// By default, every entry is essential.
#[derive(Default)]
pub struct Triage {
    /// `None` stands for all.
    essential: Option<HashSet<QualifiedId>>,
    /// An update also goes on past an essential entry's conflict.
    is_update: bool,
    /// The entries that were selected only because another requires them.
    dependencies: HashSet<QualifiedId>,
    left_out: IndexMap<RecordKey, String>,
    /// What the run would have ended with, had those entries been essential.
    failures: Vec<Failure>,
    is_stale: bool,
}

/// Whether the entry's source has a `catalog.json`, and so was written for rigger.
pub fn is_curated(found: &FoundEntry) -> bool {
    found.catalog.manifest.as_ref().is_some_and(|manifest| manifest.path == CATALOG_FILE)
}

/// The entries that `meta.required` names.
fn required(catalogs: &[Arc<Catalog>]) -> Vec<FoundEntry> {
    catalogs.iter().flat_map(FoundEntry::required).collect()
}

fn find(catalogs: &[Arc<Catalog>], id: &QualifiedId) -> Option<FoundEntry> {
    let mut namesakes = catalogs.iter().filter(|catalog| catalog.name == id.catalog);
    namesakes.find_map(|catalog| FoundEntry::new(catalog, &id.entry))
}

impl Triage {
    pub fn for_install(requested: &Requested, essential: Essential) -> Self {
        let Requested { catalogs, entries, named, .. } = requested;
        match essential {
            Essential::Required => Self::all_optional_but(required(catalogs), catalogs),
            Essential::Chosen if *named || entries.iter().all(is_curated) => Self::default(),
            Essential::Chosen => {
                let curated = entries.iter().filter(|found| is_curated(found));
                Self::all_optional_but(curated.cloned().collect(), catalogs)
            }
        }
    }

    /// `typed` are the ids on the command line.
    pub fn for_update(catalogs: &[Arc<Catalog>], typed: &[String]) -> Self {
        let mut essential = required(catalogs);
        let is_named = |found: &FoundEntry| typed.iter().any(|typed| found.id().answers_to(typed));
        essential.extend(catalogs.iter().flat_map(FoundEntry::all).filter(is_named));
        Self { is_update: true, ..Self::all_optional_but(essential, catalogs) }
    }

    /// The members and requirements of an essential entry are essential too.
    fn all_optional_but(mut pending: Vec<FoundEntry>, catalogs: &[Arc<Catalog>]) -> Self {
        let mut essential = HashSet::default();
        while let Some(found) = pending.pop() {
            if essential.insert(found.id()) {
                let references = found.entry().requires.iter().chain(found.entry().members());
                let ids = references.map(|id| QualifiedId::from_reference(id, &found.catalog.name));
                pending.extend(ids.filter_map(|id| find(catalogs, &id)));
            }
        }
        Self { essential: Some(essential), ..Self::default() }
    }

    pub fn is_essential(&self, id: &QualifiedId) -> bool {
        self.essential.as_ref().is_none_or(|essential| essential.contains(id))
    }

    pub fn is_left_out(&self, key: &RecordKey) -> bool {
        self.left_out.contains_key(key)
    }

    /// Whether an entry was left out since the last [`Self::sift`], so that the plan is out of date.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    fn leave_out(&mut self, key: &RecordKey, reason: String) {
        self.is_stale = true;
        self.left_out.entry(key.clone()).or_insert(reason);
    }

    /// Returns `error` if it must end the run.
    pub fn fault(&mut self, key: &RecordKey, error: anyhow::Error) -> Result<()> {
        let failure = Failure::describe(&error);
        if self.is_essential(&key.id) || failure.kind.is_final() {
            return Err(error);
        }
        // The plan's line names the entry already.
        let subject = format!("{} for {}: ", key.id, key.assistant);
        let cause = failure.message.strip_prefix(&subject).unwrap_or(&failure.message);
        let lines = [cause].into_iter().chain(failure.details.iter().map(String::as_str));
        self.leave_out(key, Vec::from_iter(lines).join("; "));
        self.failures.push(failure);
        Ok(())
    }

    /// For faults that are reported all at once: `failure` words the error for several entries, and
    /// `reason` the line for one.
    pub fn faults<T>(
        &mut self,
        mut faults: Vec<(&RecordKey, T)>,
        reason: impl Fn(&RecordKey, &T) -> String,
        failure: impl Fn(&[(&RecordKey, T)]) -> Failure,
    ) -> Result<()> {
        if faults.iter().any(|(key, _)| self.is_essential(&key.id)) {
            faults.retain(|(key, _)| self.is_essential(&key.id));
            return Err(failure(&faults).into());
        }
        if !faults.is_empty() {
            faults.iter().for_each(|(key, fault)| self.leave_out(key, reason(key, fault)));
            self.failures.push(failure(&faults));
        }
        Ok(())
    }

    /// [`Selector::select`], in which a root with a cycle or an unmet requirement is a fault.
    pub fn select(
        &mut self,
        selector: &Selector<'_>,
        site: &Site,
        roots: Vec<(FoundEntry, AssistantId)>,
    ) -> Result<Selection> {
        let selection = selector.select(roots.iter().cloned()).or_else(|_| {
            let mut sound = Vec::new();
            for root @ (found, assistant) in &roots {
                let key = RecordKey { site: site.clone(), id: found.id(), assistant: *assistant };
                match selector.select([root.clone()]) {
                    Ok(_) => sound.push(root.clone()),
                    Err(error) => self.fault(&key, error)?,
                }
            }
            selector.select(sound)
        })?;
        let asked = roots.iter().filter_map(|(it, to)| selection.expansions.get(&(it.id(), *to)));
        let asked: HashSet<_> = asked.flatten().collect();
        let selected = selection.entries.keys().map(|(id, _)| id);
        self.dependencies.extend(selected.filter(|id| !asked.contains(id)).cloned());
        Ok(selection)
    }

    /// Takes out of `put` what is left out, what would lack a requirement without that, and what
    /// only those required. An install with nothing left fails.
    pub fn sift(&mut self, state: &State, put: &mut Vec<Desired>) -> Result<()> {
        while !self.left_out.is_empty() {
            let count = put.len();
            for Desired { spec, .. } in put.iter() {
                let cannot_come = |id: &&QualifiedId| {
                    let key = RecordKey { id: (*id).clone(), ..spec.key.clone() };
                    self.is_left_out(&key) && !state.records.contains_key(&key)
                };
                if let Some(id) = spec.requires.iter().find(cannot_come) {
                    let is_new = !state.records.contains_key(&spec.key);
                    let subject = if is_new { "the entry" } else { "the new version" };
                    self.leave_out(&spec.key, format!("{subject} requires {id}"));
                }
            }
            let needs = put.iter().flat_map(|Desired { spec, .. }| {
                spec.requires.iter().map(|id| (id.clone(), spec.key.assistant))
            });
            let needs: HashSet<_> = needs.collect();
            put.retain(|Desired { spec, .. }| {
                let is_unneeded = self.dependencies.contains(&spec.key.id)
                    && !state.records.contains_key(&spec.key)
                    && !needs.contains(&(spec.key.id.clone(), spec.key.assistant));
                !is_unneeded && !self.is_left_out(&spec.key)
            });
            if put.len() == count {
                break;
            }
        }
        self.is_stale = false;
        if put.is_empty() && !self.is_update { self.refuse() } else { Ok(()) }
    }

    /// Leaves out one side of each conflict, where that is allowed.
    pub fn settle_conflicts(&mut self, machine: &Machine, proposal: &Proposal) {
        let (plan, site) = (&proposal.plan, &proposal.label.site);
        if plan.conflicts.is_empty() {
            return;
        }
        // An update can also leave in place what it would have dropped.
        let put = plan.items.iter().filter(|item| item.after.is_some() || self.is_update);
        let is_new: IndexMap<_, _> = put.map(|item| (&item.key, item.before.is_none())).collect();
        let mut settled = Vec::new();
        for conflict in &plan.conflicts {
            let Some(key) = &conflict.key else { continue };
            let mut sides = vec![conflict.clone()];
            if let ConflictCause::Contested(other) = &conflict.cause {
                let (other, cause) =
                    (Some((**other).clone()), ConflictCause::Contested(key.clone().into()));
                sides.push(Conflict { key: other, cause, ..conflict.clone() });
            }
            let sides = sides.iter().filter_map(|side| Some((side.key.as_ref()?, side)));
            if sides.clone().any(|(key, _)| self.is_left_out(key)) {
                continue;
            }
            // An optional entry yields to an essential one, and a new one to an installed one.
            let loser = sides
                .filter(|(key, _)| self.is_update || !self.is_essential(&key.id))
                .filter(|(key, _)| is_new.contains_key(key))
                .min_by_key(|(key, _)| (self.is_essential(&key.id), !is_new[key]));
            if let Some((key, conflict)) = loser {
                let yields = conflict.cause.yields_to_overwrite();
                let fix = if yields { "; --overwrite replaces it" } else { "" };
                self.leave_out(key, transaction::describe(machine, site, conflict) + fix);
                settled.push(conflict.clone());
            }
        }
        if !settled.is_empty() && !self.is_update {
            self.failures.push(transaction::refusal(machine, site, &settled));
        }
    }

    /// Names in the final proposal what is left out. An update that must leave an installed or
    /// essential entry behind counts as failed, since the user has to act.
    pub fn conclude(&self, state: &State, proposal: &mut Proposal) -> Result<()> {
        for (key @ RecordKey { id, assistant, .. }, reason) in &self.left_out {
            let id = id.clone();
            if !self.is_update || !(state.records.contains_key(key) || self.is_essential(&id)) {
                proposal.left_out.push(Skipped {
                    id,
                    assistant: *assistant,
                    reason: reason.clone(),
                });
            } else if !proposal.kept.iter().any(|kept| kept.id == id && kept.is_failure) {
                proposal.kept.push(Kept {
                    id,
                    reason: format!("kept: {reason}"),
                    is_failure: true,
                });
            }
        }
        proposal.left_out.sort_by(|a, b| (&a.id, a.assistant).cmp(&(&b.id, b.assistant)));
        let is_stuck = proposal.plan.is_empty() && proposal.kept.iter().any(|kept| kept.is_failure);
        if is_stuck { self.refuse() } else { Ok(()) }
    }

    /// Fails with the first fault, if there is one, and lists the others beneath it.
    fn refuse(&self) -> Result<()> {
        let Some((first, others)) = self.failures.split_first() else { return Ok(()) };
        let lines =
            others.iter().flat_map(|other| [&other.message].into_iter().chain(&other.details));
        let lines = lines.filter(|line| **line != first.message).cloned();
        Err(first.clone().details(text::first_lines(lines, SHOWN)).into())
    }
}
