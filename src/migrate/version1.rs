//! Reads the version 1 `state.json` of agent-rigger into ordinary records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::claims::Claimer;
use super::file::{Applied, LegacyRecord, StateFile};
use super::{contexts, layout, location_in};
use crate::assistants::added_keys;
use crate::assistants::clients::claude::documents;
use crate::mcp::input::{Binding, Bindings};
use crate::model::names::{Nature, QualifiedId, Scope, Site};
use crate::model::text;
use crate::resource::disk::{Disk, lookup};
use crate::security::credentials;
use crate::source::Revision;
use crate::store::config::Config;
use crate::store::record::{Origin, Record};
use crate::store::state::{self, State};
use crate::sys::machine::{Machine, real_path};
use crate::sys::memo::Memo;

pub const VERSION: u32 = 1;

pub fn read(machine: &Machine, text: &str) -> Result<State> {
    let StateFile { mut artifacts } = serde_json::from_str(text)
        .map_err(|error| state::invalid(&state::path(machine), Some(error)))?;
    artifacts.sort_by(|a, b| a.installed_at.cmp(&b.installed_at));
    let mut converter =
        Converter { claimer: Claimer::new(machine, &artifacts), configs: Memo::default() };
    let mut state = State::default();
    let (libs, others): (Vec<_>, Vec<_>) =
        artifacts.iter().partition(|artifact| artifact.nature == Nature::Lib);
    for artifact in others {
        match site_of(artifact) {
            Some(site) => add(machine, &mut state, converter.record(artifact, &site)?),
            None => {
                state.unplaced.push(converter.record(artifact, &Site::Project(PathBuf::new()))?)
            }
        }
    }
    converter.add_libs(&mut state, &libs)?;
    converter.claimer.finish(&mut state);
    state.version = VERSION;
    state.unsaved = true;
    Ok(state)
}

/// Settles what version 1 left open, from the machine as it now is.
pub fn refresh(machine: &Machine, state: &mut State) -> Result<()> {
    contexts::follow_edits(state);
    if !state.unplaced.is_empty() {
        state.open_if(machine, |_| true)?;
    }
    for record in std::mem::take(&mut state.unplaced) {
        match place(machine, state, &record) {
            Some(placed) if state.records.contains_key(&placed.key()) => {}
            Some(placed) => add(machine, state, placed),
            None => state.unplaced.push(record),
        }
    }
    Ok(())
}

struct Converter<'a> {
    claimer: Claimer<'a>,
    configs: Memo<Site, Arc<Config>>,
}

impl Converter<'_> {
    /// A lib had one record for all; it gets one for each site and assistant that requires it.
    fn add_libs(&mut self, state: &mut State, libs: &[&LegacyRecord]) -> Result<()> {
        let machine = self.claimer.disk.machine;
        let needs_of = |record: &Record| {
            let need = |id: &QualifiedId| (record.site.clone(), record.assistant, id.clone());
            record.requires.iter().map(need).collect::<Vec<_>>()
        };
        let mut needs: Vec<_> = state.records.values().flat_map(|r| needs_of(r)).collect();
        let mut met = BTreeSet::new();
        while let Some(need) = needs.pop() {
            let (site, assistant, id) = &need;
            let lib = libs.iter().filter(|lib| lib.id.0 == *id);
            if let Some(lib) = lib.max_by_key(|lib| lib.scope == site.scope())
                && met.insert(need.clone())
            {
                let record = Record { assistant: *assistant, ..self.record(lib, site)? };
                needs.extend(needs_of(&record));
                add(machine, state, record);
            }
        }
        for unneeded in libs.iter().filter(|lib| met.iter().all(|(.., id)| *id != lib.id.0)) {
            add(machine, state, self.record(unneeded, &Site::User)?);
        }
        Ok(())
    }

    fn record(&mut self, artifact: &LegacyRecord, site: &Site) -> Result<Record> {
        let source = self.origin(artifact, site);
        let secrets = match &artifact.applied {
            Some(Applied::ClaudeMcp(server) | Applied::OpencodeMcp(server)) => &server.secret_refs,
            _ => &BTreeMap::new(),
        };
        Ok(Record {
            site: site.clone(),
            id: artifact.id.0.clone(),
            assistant: artifact.assistant.id(),
            nature: artifact.nature,
            bindings: bindings(secrets),
            inputs: secrets.keys().cloned().collect(),
            requires: artifact.requires.iter().map(|id| id.0.clone()).collect(),
            launches: Vec::new(),
            content: None,
            alias: None,
            limit: Default::default(),
            pins: Default::default(),
            disabled: false,
            migrated: true,
            claims: self.claimer.claims(artifact, site, &source.location)?,
            source,
            unknown: Default::default(),
        })
    }

    /// A source that no config names can be registered later.
    fn origin(&self, artifact: &LegacyRecord, site: &Site) -> Origin {
        let machine = self.claimer.disk.machine;
        let config = |site: &Site| {
            let load = || Arc::new(Config::load(machine, site).unwrap_or_default());
            self.configs.get(site.clone(), load)
        };
        let location = |site| location_in(&config(site), machine, &artifact.id.0);
        let known = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Origin {
            location: location(site).or_else(|| location(&Site::User)).unwrap_or_default(),
            registered: true,
            revision: Revision {
                version: known(&artifact.version).filter(|version| *version != artifact.sha),
                commit: known(&artifact.sha),
                ..Revision::default()
            },
            ..Origin::default()
        }
    }
}

/// agent-rigger took a pasted token for a variable's name; that is not carried over.
fn bindings(secrets: &BTreeMap<String, String>) -> Bindings {
    let is_name =
        |name: &str| text::is_identifier(name) && !credentials::looks_like_pasted_token(name);
    let named = secrets.iter().filter(|(_, variable)| is_name(variable));
    named.map(|(input, variable)| (input.clone(), Binding::Variable(variable.clone()))).collect()
}

fn add(machine: &Machine, state: &mut State, record: Record) {
    for claim in record.claims.iter().filter(|claim| !claim.preexisting) {
        let file = claim.address.file();
        let root = record.site.project().filter(|root| file.starts_with(root));
        if let Ok(address) = Disk::new(machine).resolve(&claim.address, &Site::User) {
            let root = root.map_or_else(|| real_path(&machine.home), Path::to_owned);
            state.claim_surroundings(&root, &address);
            if let Some(scaffold) = state.scaffolds.get_mut(address.file())
                && file.is_symlink()
            {
                scaffold.keep_file();
            }
        }
    }
    state.insert(Arc::new(record));
}

/// `None` where no path tells the project.
fn site_of(artifact: &LegacyRecord) -> Option<Site> {
    // agent-rigger installed Claude Code's plugins for the user, whatever the scope said.
    let is_global = artifact.nature == Nature::Plugin && artifact.files.is_empty();
    if artifact.scope == Scope::User || is_global {
        return Some(Site::User);
    }
    Some(Site::Project(real_path(layout::project_root(artifact.nature, artifact.files.first()?)?)))
}

/// Finds the project of one of Claude Code's project servers: a known one whose `.mcp.json` holds
/// it as recorded, else one with other entries of its catalog that holds the name.
fn place(machine: &Machine, state: &State, record: &Record) -> Option<Record> {
    let (disk, claim) = (Disk::new(machine), record.claims.first()?);
    let of_catalog = state.records.keys().filter(|key| key.id.catalog == record.id.catalog);
    let siblings: BTreeSet<_> = of_catalog.filter_map(|key| key.site.project()).collect();
    let opened = disk.value(&documents::servers(&disk, &Site::User)).unwrap_or_default();
    let opened = opened["projects"].as_object().into_iter().flat_map(|projects| projects.keys());
    let others = machine.cwd.ancestors().chain(opened.map(Path::new));
    let found = |root: &Path| {
        let document = documents::servers(&disk, &Site::Project(root.to_owned()));
        let value = disk.value(&document).ok()?;
        Some(added_keys::keyless_fingerprint(&claim.address, lookup(&value, claim.address.keys())?))
    };
    let root = (siblings.iter().copied().chain(others.filter(|root| root.is_absolute())))
        .find(|root| found(root).as_ref() == Some(&claim.fingerprint))
        .or_else(|| siblings.iter().copied().find(|root| found(root).is_some()))?;
    let (root, mut placed) = (real_path(root), record.clone());
    for claim in &mut placed.claims {
        *claim.address.file_mut() = root.join(claim.address.file());
    }
    placed.site = Site::Project(root);
    let config = Config::load(machine, &placed.site).unwrap_or_default();
    if let Some(location) = location_in(&config, machine, &record.id) {
        placed.source.location = location;
    }
    Some(placed)
}
