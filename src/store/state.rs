//! `state.json`: what is installed, and what was made only to hold it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::grants::Grant;
use super::record::{Record, RecordKey};
use super::relocation::{self, Move};
use super::unknown::Unknown;
use crate::assistants::quirks;
use crate::formats::document::Scaffold;
use crate::migrate;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::model::text;
use crate::resource::Address;
use crate::sys::machine::Machine;
use crate::sys::{atomic, blob};

const VERSION: u32 = 2;

#[derive(Debug, Clone, Default)]
pub struct State {
    /// The number of the last transaction. Writing it here is what commits that transaction.
    pub serial: u64,
    pub records: BTreeMap<RecordKey, Arc<Record>>,
    /// By file: what must be taken down to give back its original bytes.
    pub scaffolds: BTreeMap<PathBuf, Scaffold>,
    /// Folders that rigger made; each goes when it is empty.
    pub folders: BTreeSet<PathBuf>,
    /// Whether it differs from the file, having been migrated or completed from a lock.
    pub unsaved: bool,
    /// Files of agent-rigger's whose hashes are of what was found, which may hold an edit.
    pub unverified: BTreeSet<PathBuf>,
    /// agent-rigger's project servers whose project is not known yet; their paths are relative.
    pub unplaced: Vec<Record>,
    /// The version 1 file that this was read from, until a save has backed it up.
    pub superseded: Option<Arc<str>>,
    /// The home that it was first copied from, which is that of any log that names none.
    pub first_home: Option<PathBuf>,
    pub unknown: Unknown,
}

#[derive(Serialize, Deserialize)]
struct StateFile {
    version: u32,
    serial: u64,
    /// The home that the paths refer to. It is written before the grants, which need it.
    home: Option<PathBuf>,
    /// Made from the records, and written before them.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    grants: Vec<Grant>,
    records: Vec<Arc<Record>>,
    #[serde(default)]
    scaffolds: BTreeMap<PathBuf, Scaffold>,
    #[serde(default)]
    folders: BTreeSet<PathBuf>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    unverified: BTreeSet<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unplaced: Vec<Record>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_home: Option<PathBuf>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
pub struct Versioned {
    pub version: u32,
}

pub fn path(machine: &Machine) -> PathBuf {
    machine.own_dir().join("state.json")
}

impl State {
    pub fn load(machine: &Machine) -> Result<Self> {
        Self::parse(machine, blob::read_text(&path(machine))?.as_deref())
    }

    /// `None` is a machine on which nothing was installed yet.
    pub fn parse(machine: &Machine, text: Option<&str>) -> Result<Self> {
        let Some(text) = text else { return Ok(Self::default()) };
        let mut state = Self::decode(machine, text::without_bom(text))?;
        migrate::refresh(machine, &mut state);
        Ok(state)
    }

    fn decode(machine: &Machine, text: &str) -> Result<Self> {
        let path = path(machine);
        let mut file = match serde_json::from_str::<StateFile>(text) {
            Ok(file) if file.version == VERSION => file,
            outcome => {
                return match serde_json::from_str::<Versioned>(text) {
                    Ok(Versioned { version: migrate::VERSION }) => migrate::read(machine, text),
                    Ok(Versioned { version }) if version > VERSION => {
                        Err(too_new(&path, version).into())
                    }
                    _ => Err(invalid(&path, outcome.err()).into()),
                };
            }
        };
        let records = file.records.into_iter().map(|record| (record.key(), record)).collect();
        file.unknown.0.remove("grants");
        let mut state = Self {
            serial: file.serial,
            records,
            scaffolds: file.scaffolds,
            folders: file.folders,
            unverified: file.unverified,
            unplaced: file.unplaced,
            first_home: file.first_home,
            unknown: file.unknown,
            ..Self::default()
        };
        let home = file.home.or_else(|| relocation::evident_home(machine, &state));
        if let Some(moved) = home.and_then(|home| Move::since(machine, &home)) {
            moved.state(&mut state);
        }
        Ok(state)
    }

    pub fn save(&self, machine: &Machine) -> Result<()> {
        self.superseded.as_ref().map_or(Ok(()), |text| migrate::back_up(machine, text))?;
        let file = StateFile {
            version: VERSION,
            serial: self.serial,
            home: Some(machine.home.clone()),
            grants: self.records.values().filter_map(|record| Grant::of(record)).collect(),
            records: self.records.values().cloned().collect(),
            scaffolds: self.scaffolds.clone(),
            folders: self.folders.clone(),
            unverified: self.unverified.clone(),
            unplaced: self.unplaced.clone(),
            first_home: self.first_home.clone(),
            unknown: self.unknown.clone(),
        };
        atomic::replace(&path(machine), &[serde_json::to_vec(&file)?, b"\n".to_vec()].concat())
    }

    pub fn at<'a>(&'a self, site: &'a Site) -> impl Iterator<Item = &'a Arc<Record>> + Clone {
        self.records.values().filter(move |record| record.site == *site)
    }

    pub fn has(&self, site: &Site, id: &QualifiedId, assistant: AssistantId) -> bool {
        self.records.contains_key(&RecordKey { site: site.clone(), id: id.clone(), assistant })
    }

    /// The record takes over the unknown keys of the one that it replaces.
    pub fn insert(&mut self, mut record: Arc<Record>) {
        let key = record.key();
        if let Some(former) = self.records.get(&key) {
            if !former.unknown.is_empty() {
                Arc::make_mut(&mut record).unknown = former.unknown.clone();
            }
            for old in former.claims.iter().filter(|claim| !claim.unknown.is_empty()) {
                let claims = Arc::make_mut(&mut record).claims.iter_mut();
                for claim in claims.filter(|claim| claim.address == old.address) {
                    claim.unknown = old.unknown.clone();
                }
            }
        }
        self.records.insert(key, record);
    }

    /// Nobody here saw what held the resource being made, so it goes when it is empty.
    pub fn claim_surroundings(&mut self, root: &Path, address: &Address) {
        let file = address.file();
        self.folders.extend(
            file.ancestors()
                .skip(1)
                .take_while(|folder| *folder != root && folder.starts_with(root))
                .map(Path::to_owned),
        );
        let seed =
            address.document().map(|document| quirks::of(document).seed()).unwrap_or_default();
        let path = match address {
            Address::Path(_) => return,
            Address::Member { path, mark, .. } => {
                [path.as_slice(), std::slice::from_ref(mark)].concat()
            }
            _ => address.keys().to_vec(),
        };
        self.scaffolds.entry(file.to_owned()).or_default().claim(&path, &seed);
    }
}

pub fn too_new(path: &Path, version: u32) -> Failure {
    Failure::request(format!(
        "{} has version {version}, which a newer rigger wrote",
        path.display()
    ))
    .hint("upgrade rigger")
}

pub fn invalid(path: &Path, error: Option<serde_json::Error>) -> Failure {
    let place = error
        .map(|error| format!(" at line {}, column {}", error.line(), error.column()))
        .unwrap_or_default();
    Failure::request(format!("{} is invalid{place}", path.display()))
        .hint("restore the file, or move it away; what is installed then counts as your own, and backups stay")
}
