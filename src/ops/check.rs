//! `check`: whether the machine still holds what the records say. It works offline.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;

use crate::assistants;
use crate::catalog::Catalog;
use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::engine::updates::{self, Updates};
use crate::engine::{installed, team};
use crate::model::names::{Nature, QualifiedId, Site};
use crate::plan::Item;
use crate::plan::audit::{self, Fault, Health};
use crate::plan::diff::{self, FileDiff};
use crate::resolve::select::{Found, Selected, Selector};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

#[derive(Debug, Default)]
pub struct Check {
    pub ids: Vec<String>,
    pub remote: bool,
    pub diff: bool,
}

pub type Diffs = Vec<(Address, Vec<FileDiff>)>;

pub struct Checked {
    pub key: RecordKey,
    pub faults: Vec<Fault>,
    /// From what is there to what was installed.
    pub diffs: Diffs,
}

impl Checked {
    pub fn health(&self) -> Health {
        self.faults.iter().map(|fault| fault.health).max().unwrap_or(Health::Ok)
    }
}

pub struct Findings {
    pub entries: Vec<Checked>,
    /// Entries that a catalog requires of everyone, and that are not installed.
    pub missing_required: Vec<QualifiedId>,
    pub updates: Updates,
    /// Catalogs that are at hand but cannot be read.
    pub broken: Vec<anyhow::Error>,
}

pub fn check(session: &Session<'_>, check: &Check) -> Result<Findings> {
    let (state, sites) = team::reported_state(session)?;
    let records = installed::named(session, &state, &sites, &check.ids)?;
    let disk = Disk::new(&session.machine);
    let mut faults = audit::audit_with_remarks(&disk, &records)?;
    // A fresh clone, as in CI, is intact without the parts that only a sync puts in the home.
    for (record, faults) in records.iter().zip(&mut faults) {
        for fault in faults.iter_mut().filter(|fault| fault.health == Health::Missing) {
            if record.site.team().is_some_and(|root| !fault.address.file().starts_with(root))
                && !session.state()?.records.contains_key(&record.key())
            {
                fault.health = Health::Ok;
                fault.why = "is not on this machine yet; `rigger sync` installs it".to_owned();
            }
        }
    }
    let faulty: Vec<_> = records
        .iter()
        .zip(&faults)
        .filter(|(_, faults)| check.diff && !faults.is_empty())
        .map(|(record, _)| *record)
        .collect();
    let mut diffs = diffs(session, &state, &faulty)?;
    let entries = records.iter().zip(faults).map(|(record, faults)| Checked {
        diffs: diffs.remove(&record.key()).unwrap_or_default(),
        key: record.key(),
        faults,
    });
    let mut findings = Findings {
        entries: entries.collect(),
        missing_required: Vec::new(),
        updates: Updates::default(),
        broken: Vec::new(),
    };
    if check.remote {
        findings.updates = updates::available(session, &records);
    }
    if check.ids.is_empty() {
        let catalogs = session.catalogs_at_hand(check.remote, &mut findings.broken)?;
        findings.missing_required =
            missing_required(session, &state, &sites, &catalogs, session.options.nature)?;
    }
    Ok(findings)
}

fn missing_required(
    session: &Session<'_>,
    state: &State,
    sites: &[Site],
    catalogs: &[Arc<Catalog>],
    nature: Option<Nature>,
) -> Result<Vec<QualifiedId>> {
    // Any scope meets the requirement, whichever is being checked.
    let here = state.records.values().filter(|record| {
        record.site.applies_in(&session.root) && session.is_flagged(record.assistant)
    });
    let installed: HashSet<_> = here.clone().map(|record| &record.id).collect();
    let mut assistants: BTreeSet<_> = here.map(|record| record.assistant).collect();
    if assistants.is_empty() {
        assistants
            .extend(session.preset_assistants()?.unwrap_or_else(|| vec![assistants::DEFAULT]));
    }
    let mut missing = BTreeSet::new();
    for (catalog, site) in
        catalogs.iter().flat_map(|catalog| sites.iter().map(move |site| (catalog, site)))
    {
        let required = catalog.meta.required.iter().filter_map(|reference| {
            Found::new(catalog, &QualifiedId::from_reference(reference, &catalog.name).entry)
        });
        let roots = required
            .flat_map(|found| assistants.iter().map(move |assistant| (found.clone(), *assistant)));
        let selection =
            Selector { scope: site.scope(), catalogs, is_installed: &|_, _| true }.select(roots)?;
        let counts = |selected: &Selected| {
            let (found, entry) = (&selected.found, selected.found.entry());
            entry.nature() != Nature::Lib
                && nature.is_none_or(|nature| nature == entry.nature())
                && !installed.contains(&found.id())
                // What an assistant cannot take is not missing from it.
                && !found.catalog.package(entry, assistants::recipient(selected.assistant), &session.sources).is_err_and(|error| error.is::<crate::model::error::Skip>())
        };
        missing.extend(
            selection
                .entries
                .values()
                .filter(|selected| counts(selected))
                .map(|selected| selected.found.id()),
        );
    }
    Ok(missing.into_iter().collect())
}

fn diffs(
    session: &Session<'_>,
    state: &State,
    records: &[&Record],
) -> Result<HashMap<RecordKey, Diffs>> {
    if records.is_empty() {
        return Ok(HashMap::new());
    }
    let intent = Intent { restore: records, ..Intent::default() };
    let plan = intent.compare(session, &Site::User, state.clone())?;
    let of_item = |item: &Item| {
        let changes = item
            .changes
            .iter()
            .filter_map(|index| plan.work.changes.get(*index))
            .filter(|change| change.before.is_some());
        (
            item.key.clone(),
            changes.map(|change| (change.address.clone(), diff::of(change))).collect(),
        )
    };
    Ok(plan.items.iter().map(of_item).collect())
}
