//! Everything that the assistants load here, and whether rigger's records explain it.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use crate::assistants::clients::claude::registry::PLUGINS;
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::session::{AssistantChoice, Session};
use super::team::Adoption;
use crate::assistants::added_keys::KeyRole;
use crate::assistants::loaded::{self, Sighting, Sightings};
pub use crate::assistants::loaded::{Kind, Loaded, Unread, masked, shown_line};
use crate::assistants::{self, clients, walk};
use crate::model::names::{AssistantId, Site, words};
use crate::plan::observe::Observer;
use crate::resource::disk::Disk;
use crate::resource::{Address, Document};
use crate::store::record::{Claim, Record};
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;
use crate::sys::parallel;

words! {
    Standing, "standing" {
        /// It is as a record or the lock says.
        Managed = "managed",
        /// rigger installed something there, and it has been changed since.
        Edited = "edited",
        Unmanaged = "unmanaged",
    }
}

pub struct InventoryItem {
    pub loaded: Loaded,
    pub site: Site,
    /// Those in use here that load it. A shared folder may have none.
    pub assistants: Vec<AssistantId>,
    /// The assistant whose own file it is in.
    pub keeper: Option<AssistantId>,
    pub standing: Standing,
    pub record: Option<Arc<Record>>,
    /// The record's claim on it, until that has been compared with what is there.
    uncompared: Option<(Address, Claim)>,
}

impl Deref for InventoryItem {
    type Target = Loaded;

    fn deref(&self) -> &Loaded {
        &self.loaded
    }
}

pub struct Inventory {
    pub items: Vec<InventoryItem>,
    /// What may hold further items.
    pub unread: Vec<Unread>,
    pub records: Vec<Arc<Record>>,
    /// The configs and instructions that the assistants read.
    pub files: Vec<(Site, PathBuf)>,
    /// Those of `files` that are configs.
    pub configs: Vec<(Site, Document)>,
}

/// The chosen scope, else all that are in force here.
pub fn sites(session: &Session<'_>) -> Vec<Site> {
    match session.scope_was_chosen() {
        true => vec![session.site.clone()],
        false => vec![Site::User, session.project(), session.local()],
    }
}

pub fn take(session: &Session<'_>, sites: &[Site]) -> Result<Inventory> {
    Ok(take_quickly(session, sites)?.compared(session, |_| true))
}

/// As [`take`], but no skill, agent or command is hashed: one that a record claims stands as
/// managed until it is [compared](Inventory::compared).
pub fn take_quickly(session: &Session<'_>, sites: &[Site]) -> Result<Inventory> {
    Ok(with_lock(session, session.settled_state()?, sites))
}

/// Also for each project that rigger or Claude Code knows of.
pub fn take_everywhere(session: &Session<'_>) -> Result<Inventory> {
    let (mut state, disk) = (session.settled_state()?, Disk::new(&session.machine));
    state.open_if(&session.machine, |_| true)?;
    let recorded = state.records.keys().filter_map(|key| key.site.project().map(PathBuf::from));
    let roots = recorded.chain(clients::claude::shelves::projects(&disk));
    let roots = roots.chain([session.root.clone()]).filter(|root| root.is_dir());
    let roots = BTreeSet::from_iter(roots.map(|root| disk.real(&root)));
    let projects = roots.into_iter().flat_map(|it| [Site::Project(it.clone()), Site::Local(it)]);
    let mut sites = Vec::from_iter([Site::User].into_iter().chain(projects));
    sites.retain(|site| session.options.scope.is_none_or(|scope| scope == site.scope()));
    Ok(with_lock(session, state, &sites).compared(session, |_| true))
}

/// A clone has no records, so the lock says what is rigger's.
fn with_lock(session: &Session<'_>, mut state: State, sites: &[Site]) -> Inventory {
    let (disk, project) = (Disk::new(&session.machine), session.project());
    let adopted = match sites.contains(&project) && session.has_lock() {
        true => Adoption::default().complete(session, &disk, &mut state, &project),
        false => Ok(()),
    };
    let mut inventory = survey(session, &state, sites);
    let unread = |error| Unread::new(&project, session.root.join(LOCK_FILE), &format!("{error:#}"));
    inventory.unread.extend(adopted.err().map(unread));
    inventory
}

/// For a `state` that has been completed from the lock.
pub fn with_state(session: &Session<'_>, state: &State, sites: &[Site]) -> Inventory {
    survey(session, state, sites).compared(session, |_| true)
}

fn survey(session: &Session<'_>, state: &State, sites: &[Site]) -> Inventory {
    let disk = &Disk::new(&session.machine);
    let shared = |site: &Site| site.project().map_or(Site::User, |it| Site::Project(it.into()));
    let places = BTreeSet::from_iter(sites.iter().map(shared));
    let records = state.records.values().filter(|it| places.contains(&shared(&it.site)));
    let records = Vec::from_iter(records);
    let Sightings { sightings, mut unread, mut files, mut configs } =
        loaded::survey(disk, &Vec::from_iter(places), |id| session.is_flagged(id));

    let mut in_use = BTreeSet::from_iter(assistants::detected(&session.machine));
    in_use.extend(records.iter().map(|record| record.assistant));
    in_use.extend(sightings.iter().filter_map(|it| it.keeper));
    let is_named =
        |id: &AssistantId| session.options.assistants.contains(&AssistantChoice::One(*id));
    let owners = owners(disk, &records, &sightings);
    let mut items = Vec::new();
    for (Sighting { loaded, site, mut readers, keeper }, owner) in sightings.into_iter().zip(owners)
    {
        let record = owner.as_ref().map(|(record, ..)| *record);
        let standing = record.map_or(Standing::Unmanaged, |_| Standing::Managed);
        let uncompared = owner.map(|(_, address, claim)| (address, claim.clone()));
        // A personal entry may lie in a folder of the project.
        let site = record.filter(|it| it.site.is_local()).map_or(site, |it| it.site.clone());
        readers.retain(|id| session.is_flagged(*id));
        if sites.contains(&site) && !readers.is_empty() {
            let assistants = readers.into_iter().filter(|id| in_use.contains(id) || is_named(id));
            let (assistants, record) = (assistants.collect(), record.cloned());
            items.push(InventoryItem {
                loaded,
                site,
                assistants,
                keeper,
                standing,
                record,
                uncompared,
            });
        }
    }
    items.sort_by(|a, b| (&a.site, a.kind, &a.name).cmp(&(&b.site, b.kind, &b.name)));
    unread.retain(|it| sites.contains(&it.site));
    files.retain(|(site, _)| sites.contains(site));
    configs.retain(|(site, _)| sites.contains(site));
    let is_shown = |it: &&Arc<Record>| sites.contains(&it.site) && session.is_flagged(it.assistant);
    let records = records.into_iter().filter(is_shown).cloned().collect();
    let is_prompt =
        Vec::from_iter(items.iter().map(|it| it.prompt.is_some() && it.plugin.is_none()));
    Inventory { items, unread, records, files, configs }
        .compared(session, |index| !is_prompt[index])
}

/// For each sighting, the record that claims its place.
fn owners<'r>(
    disk: &Disk<'_>,
    records: &[&'r Arc<Record>],
    sightings: &[Sighting],
) -> Vec<Option<(&'r Arc<Record>, Address, &'r Claim)>> {
    let resolve = |address: &Address| disk.resolve(address, &Site::User).ok();
    let mut claims = HashMap::default();
    for (record, claim) in records.iter().flat_map(|it| it.claims.iter().map(move |c| (*it, c))) {
        claims.extend(resolve(&claim.address).map(|address| (address, (record, claim))));
    }
    let mut members = HashSet::default();
    let claimed = |Sighting { loaded, .. }: &Sighting| {
        let own = resolve(&loaded.address).filter(|_| !claims.is_empty())?;
        // A claim is on the first member with its mark, and on no second.
        if loaded.kind == Kind::Hook && loaded.plugin.is_none() && !members.insert(own.clone()) {
            return claims.get_key_value(&Address::Path(own.file().to_owned()));
        }
        let whole = || claims.get_key_value(&Address::Path(walk::real(disk, own.file())));
        claims.get_key_value(&own).or_else(whole)
    };
    let owned =
        |(address, (record, claim)): (&Address, &(_, _))| (*record, address.clone(), *claim);
    sightings.iter().map(claimed).map(|owner| owner.map(owned)).collect()
}

impl Inventory {
    /// Tells the edited from the managed, among the items at the chosen indices.
    #[must_use]
    pub fn compared(mut self, session: &Session<'_>, is_chosen: impl Fn(usize) -> bool) -> Self {
        let disk = Disk::new(&session.machine);
        let (observer, mut due) = (Observer::new(&disk), IndexMap::new());
        // A plugin's parts share one claim.
        for (index, item) in self.items.iter_mut().enumerate().filter(|(it, _)| is_chosen(*it)) {
            if let Some(((address, claim), record)) =
                item.uncompared.take().zip(item.record.clone())
            {
                due.entry(address).or_insert((claim, record, Vec::new())).2.push(index);
            }
        }
        let due = Vec::from_iter(due);
        let edited: Vec<_> = parallel::map(&due, 64, |(address, (claim, record, indices))| {
            Some(indices).filter(|_| !is_intact(&observer, address, claim, record))
        });
        for index in edited.into_iter().flatten().flatten() {
            self.items[*index].standing = Standing::Edited;
        }
        self
    }
}

fn is_intact(observer: &Observer<'_>, address: &Address, claim: &Claim, record: &Record) -> bool {
    // What a plugin runs is in its folder, and not in the setting that enables it.
    let is_switch = address.keys().first().is_some_and(|key| key == PLUGINS);
    let mut folders =
        record.claims.iter().filter(|it| is_switch && it.fingerprint.files().is_some());
    let found = observer.observe(address, &[&claim.fingerprint]).ok().flatten();
    found.is_some_and(|it| {
        it.is(&claim.fingerprint) && !it.split.is_some_and(|it| it.has(KeyRole::Effective))
    }) && folders.all(|it| !it.address.file().exists() || observer.finds(it, &record.site))
}
