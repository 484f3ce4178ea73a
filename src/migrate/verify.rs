//! agent-rigger kept no hashes of its files, so they are compared with the recorded commit as soon
//! as that can be read.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use crate::assistants;
use crate::catalog::Catalog;
use crate::catalog::package::Payload;
use crate::model::names::Site;
use crate::resource::{Address, FileHash, Fingerprint};
use crate::source::{Sources, Want};
use crate::store::config::Config;
use crate::store::record::{Claim, Origin, Record};
use crate::store::state::State;
use crate::sys::blob::Blob;
use crate::sys::machine::{Machine, slashed};

fn is_unverified(state: &State, claim: &Claim) -> bool {
    matches!(&claim.address, Address::Path(path) if state.unverified.contains(path))
}

/// The records that hold unverified files and name a commit, by source.
fn by_source(state: &State) -> BTreeMap<(&str, &Origin), Vec<&Record>> {
    let mut sources: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
    for record in state.records.values().filter(|record| record.migrated) {
        let source = &record.source;
        if !source.location.is_empty()
            && source.revision.commit.is_some()
            && record.claims.iter().any(|claim| is_unverified(state, claim))
        {
            sources.entry((record.id.catalog.as_str(), source)).or_default().push(record);
        }
    }
    sources
}

fn open(machine: &Machine, sources: &Sources, name: &str, origin: &Origin) -> Result<Catalog> {
    let want = Want::Exact(origin.revision.clone());
    Catalog::read(name, sources.open(&origin.locator(machine)?, &want)?)
}

/// Gives unverified claims the hashes of their commit, where `sources` can supply it.
pub fn verify(machine: &Machine, sources: &Sources, state: &mut State) {
    if state.unverified.is_empty() {
        return;
    }
    name_sources(machine, state);
    let mut installed: HashMap<PathBuf, Fingerprint> = HashMap::default();
    for ((name, origin), records) in by_source(state) {
        let Ok(catalog) = open(machine, sources, name, origin) else { continue };
        for record in records {
            let entry = catalog.entries.get(&record.id.entry);
            let package = entry.map(|entry| {
                catalog.package(entry, assistants::recipient(record.assistant), sources)
            });
            let Some(part) = package.and_then(|package| package.ok()?.parts.pop()) else {
                continue;
            };
            for claim in record.claims.iter().filter(|claim| is_unverified(state, claim)) {
                let path = claim.address.file();
                let Some(committed) = committed(machine, &catalog, &part.payload, claim) else {
                    continue;
                };
                // One store entry served both scopes, so it may be at either's commit.
                if committed == claim.fingerprint || !installed.contains_key(path) {
                    installed.insert(path.to_owned(), committed);
                }
            }
        }
    }
    if installed.is_empty() {
        return;
    }
    let migrated = state.records.values_mut().filter(|record| record.migrated);
    for claim in migrated.flat_map(|record| &mut Arc::make_mut(record).claims) {
        if let Some(fingerprint) = installed.get(claim.address.file()) {
            claim.fingerprint = fingerprint.clone();
        }
    }
    state.unverified.retain(|path| !installed.contains_key(path));
}

/// A catalog may have been registered since the takeover.
fn name_sources(machine: &Machine, state: &mut State) {
    let config = Config::load(machine, &Site::User).unwrap_or_default();
    for record in state.records.values_mut().filter(|record| record.source.location.is_empty()) {
        if let Some(location) = super::location_in(&config, machine, &record.id) {
            Arc::make_mut(record).source.location = location;
        }
    }
}

/// What agent-rigger copied to the place of `claim`. Executable bits are not held against it.
fn committed(
    machine: &Machine,
    catalog: &Catalog,
    payload: &Payload,
    claim: &Claim,
) -> Option<Fingerprint> {
    let mark = |blob: &Blob, found: Option<&FileHash>| {
        let executable = found.is_some_and(|found| found.executable);
        Some(FileHash { executable, ..FileHash::of(blob).ok()? })
    };
    let file = |blob: &Blob| {
        let found =
            if let Fingerprint::File(mark) = &claim.fingerprint { Some(mark) } else { None };
        mark(blob, found).map(Fingerprint::File)
    };
    match payload {
        Payload::Skill(files) | Payload::Lib { files, .. } => {
            let found = |name| claim.fingerprint.files()?.get(name);
            let marks =
                files.iter().map(|(name, blob)| Some((name.clone(), mark(blob, found(name))?)));
            marks.collect::<Option<_>>().map(Arc::new).map(Fingerprint::Tree)
        }
        Payload::Agent(text) => file(&Blob::from_text(text)),
        Payload::Module { code, .. } => file(code),
        // The whole folder was mirrored, other hooks' scripts included.
        Payload::Hook(_) => {
            let name = claim.address.file().strip_prefix(machine.own_dir().join("hooks")).ok()?;
            let read = |dir| catalog.tree().ok()?.file(&format!("{dir}/{}", slashed(name))).ok()?;
            file(&["claude/hooks", "hooks"].into_iter().find_map(read)?)
        }
        _ => None,
    }
}
