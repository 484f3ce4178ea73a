//! `check`: whether the machine still holds what the records say. It works offline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::assistants;
use crate::catalog::Catalog;
use crate::engine::checks::triage::Triage;
use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::engine::updates::{self, Updates};
use crate::engine::{candidates, installed, team};
use crate::model::names::{Nature, QualifiedId, Site};
use crate::plan::PlanItem;
use crate::plan::audit::{self, ClaimFault, Health};
use crate::plan::diff::{self, FileDiff};
use crate::resolve::select::{FoundEntry, Selection, Selector};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

pub type Diffs = Vec<(Address, Vec<FileDiff>)>;

pub struct CheckedEntry {
    pub key: RecordKey,
    pub is_disabled: bool,
    pub faults: Vec<ClaimFault>,
    /// From what is there to what was installed.
    pub diffs: Diffs,
}

impl CheckedEntry {
    pub fn health(&self) -> Health {
        self.faults.iter().map(|fault| fault.health).max().unwrap_or(Health::Ok)
    }
}

/// An entry that its catalog requires of everyone, and that an assistant does not have.
pub struct Lack {
    pub key: RecordKey,
    /// Why the assistant cannot have it, if it cannot.
    pub obstacle: Option<String>,
    pub is_disabled: bool,
}

pub struct CheckReport {
    pub entries: Vec<CheckedEntry>,
    pub lacking: Vec<Lack>,
    pub updates: Updates,
    /// Catalogs that are at hand but cannot be read.
    pub broken: Vec<anyhow::Error>,
}

pub fn check(
    session: &Session<'_>,
    ids: &[String],
    remote: bool,
    with_diff: bool,
) -> Result<CheckReport> {
    let (state, sites) = team::reported_state(session)?;
    let records = installed::named(session, &state, &sites, ids)?;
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
        .filter(|(_, faults)| with_diff && !faults.is_empty())
        .map(|(record, _)| *record)
        .collect();
    let mut diffs = diffs(session, &state, &faulty)?;
    let entries = records.iter().zip(faults).map(|(record, faults)| CheckedEntry {
        diffs: diffs.remove(&record.key()).unwrap_or_default(),
        key: record.key(),
        is_disabled: record.disabled,
        faults,
    });
    let updates = if remote { updates::available(session, &records) } else { Updates::default() };
    let (mut lacks, mut broken) = (Vec::new(), Vec::new());
    if ids.is_empty() {
        let catalogs = session.catalogs_at_hand(remote, &mut broken)?;
        for catalog in catalogs.iter().filter(|catalog| !catalog.meta.required.is_empty()) {
            lacks.extend(lacking(session, &state, &sites, &catalogs, catalog)?);
        }
    }
    Ok(CheckReport { entries: entries.collect(), lacking: lacks, updates, broken })
}

fn lacking(
    session: &Session<'_>,
    state: &State,
    sites: &[Site],
    catalogs: &[Arc<Catalog>],
    catalog: &Arc<Catalog>,
) -> Result<Vec<Lack>> {
    // Any scope meets the requirement, whichever is being checked.
    let here = state.records.values().filter(|record| {
        record.site.applies_in(&session.root) && session.is_flagged(record.assistant)
    });
    let of_catalog = here.clone().filter(|record| record.id.catalog == catalog.name);
    let mut assistants: BTreeSet<_> = of_catalog.clone().map(|record| record.assistant).collect();
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|site| (site.is_local(), !of_catalog.clone().any(|it| it.site == **site)));
    for site in &sites {
        let manifest = session.manifest(site)?;
        let chosen =
            manifest.assistants.iter().filter(|_| manifest.sources.contains_key(&catalog.name));
        assistants.extend(chosen.filter(|assistant| session.is_flagged(**assistant)));
    }
    if assistants.is_empty() {
        assistants.extend(here.clone().map(|record| record.assistant));
    }
    if assistants.is_empty() {
        let guess = assistants::only_one_with_folder(&session.machine);
        let guess = vec![guess.unwrap_or(assistants::DEFAULT)];
        assistants.extend(session.preset_assistants()?.unwrap_or(guess));
    }
    let had = |is_off| -> HashSet<_> {
        here.clone()
            .filter(|it| it.disabled == is_off)
            .map(|it| (it.id.clone(), it.assistant))
            .collect()
    };
    let (on, off) = (had(false), had(true));
    let mut lacking: BTreeMap<_, Lack> = BTreeMap::new();
    for site in sites {
        let roots = FoundEntry::required(catalog).flat_map(|found| {
            assistants.iter().map(move |assistant| (found.successor(), *assistant))
        });
        let selector = Selector { scope: site.scope(), catalogs, is_installed: &|_, _| true };
        let Selection { mut entries, mut skipped, .. } = selector.select(roots)?;
        let counts = |id: &QualifiedId, assistant| {
            let nature = catalog.entries.get(&id.entry).map(|entry| entry.nature());
            nature.is_some_and(|it| it != Nature::Lib && session.covers(it))
                && !on.contains(&(id.clone(), assistant))
        };
        entries.retain(|(id, assistant), _| counts(id, *assistant));
        let (selected, triage) = (entries.values().cloned().collect(), &mut Triage::default());
        // An entry that is broken is lacking all the same.
        let _ = candidates::load(session, site, selected, &mut skipped, triage)
            .and_then(|read| candidates::desire(&Disk::new(&session.machine), &read, &mut skipped));
        skipped.retain(|skip| counts(&skip.id, skip.assistant));
        let mut obstacles: BTreeMap<_, _> = entries.into_keys().map(|key| (key, None)).collect();
        obstacles.extend(skipped.into_iter().map(|it| ((it.id, it.assistant), Some(it.reason))));
        for (entry @ (id, assistant), obstacle) in &obstacles {
            if lacking.get(entry).is_none_or(|known| known.obstacle.is_some() && obstacle.is_none())
            {
                let key = RecordKey { site: site.clone(), id: id.clone(), assistant: *assistant };
                let (obstacle, is_disabled) = (obstacle.clone(), off.contains(entry));
                lacking.insert(entry.clone(), Lack { key, obstacle, is_disabled });
            }
        }
    }
    Ok(lacking.into_values().collect())
}

fn diffs(
    session: &Session<'_>,
    state: &State,
    records: &[&Record],
) -> Result<HashMap<RecordKey, Diffs>> {
    if records.is_empty() {
        return Ok(HashMap::default());
    }
    let intent = Intent { restore: records, ..Intent::default() };
    let plan = intent.compare(session, &Site::User, state.clone())?;
    let of_item = |item: &PlanItem| {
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
