//! What a sync installs: the lock, with the lines that changed since resolved anew.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::engine::candidates::{self, Candidate};
use crate::engine::checks::triage::Triage;
use crate::engine::manifest::declaration::{Basis, Declaration};
use crate::engine::manifest::expand::{self, Ask, Expanded, Expander};
use crate::engine::manifest::{self, answers, editor, lines};
use crate::engine::pinning::{self, PinLookup};
use crate::engine::registry::ways;
use crate::engine::session::Session;
use crate::engine::team;
use crate::model::error::Failure;
use crate::model::names::QualifiedId;
use crate::plan::Spec;
use crate::resolve::select::{Selection, Selector};
use crate::store::coverage::Coverage;
use crate::store::manifest::{Pattern, Source};
use crate::store::record::RecordKey;
use crate::store::state::State;
use crate::sys::machine::LOCK_FILE;
use crate::sys::memo::Memo;

#[derive(Default)]
pub struct Synced {
    pub candidates: Vec<Candidate>,
    /// What the changed lines could not get, and the programs that they need.
    pub selection: Selection,
    pub declaration: Declaration,
    /// The candidates that are just what the lock says.
    pub as_locked: HashSet<RecordKey>,
    /// The changed lines, where they were not to be resolved.
    stale: Vec<Pattern>,
    /// What a sync would change in the lock.
    pub differences: BTreeSet<String>,
}

impl Synced {
    fn compare(&mut self, basis: &Basis) {
        let (file, lock) = (basis.file.file_name(), &basis.lock);
        let mut found = BTreeSet::new();
        for pattern in &self.stale {
            found.insert(format!("{LOCK_FILE} does not have {pattern} as {file} asks for it"));
        }
        let read: HashMap<_, _> =
            self.candidates.iter().map(|it| (&it.spec.key, &it.spec)).collect();
        for (entry @ (id, assistant), locked) in &lock.entries {
            let key = basis.key(entry.clone());
            found.extend(match read.get(&key) {
                None if !assistant.is_known() => None,
                None => Some(format!(
                    "{LOCK_FILE} has {id} for {assistant}, which {file} does not ask for"
                )),
                Some(_) if !self.as_locked.contains(&key) => {
                    Some(format!("{LOCK_FILE} does not have {id} as {file} asks for it"))
                }
                Some(spec) if locked.content.is_some_and(|hash| Some(hash) != spec.content) => {
                    Some(format!("{LOCK_FILE} has another hash for {id} than its content has"))
                }
                Some(_) => None,
            });
        }
        for pattern in lock.requests.keys().filter(|it| !basis.manifest.lines.contains_key(*it)) {
            found.insert(format!("{LOCK_FILE} has {pattern}, which {file} does not ask for"));
        }
        self.differences = found;
    }
}

pub fn read(
    session: &Session<'_>,
    basis: &Basis,
    state: &State,
    is_frozen: bool,
) -> Result<Synced> {
    let (site, machine, has_file) = (&basis.site, &session.machine, basis.file.text.is_some());
    if !has_file && !basis.has_lock_file() && state.at(site).all(|record| record.migrated) {
        let (file, dir) = (basis.file.file_name(), basis.file.dir().display());
        let failure = Failure::request(format!("there is no {LOCK_FILE} in {dir}, and no {file}"));
        let own = if site.team().is_some() {
            "; `rigger sync --scope user` follows your own"
        } else {
            ""
        };
        let hint = format!("`rigger install --scope {} <id>` starts them{own}", site.scope());
        return Err(failure.hint(hint).into());
    }
    session.warn_once(basis.lock.passed_over());
    let mut synced = Synced::default();
    let mut kept = basis.lock.clone();
    if has_file {
        // An entry that has given its place to the team's stays locked, and is no difference.
        let can_follow = |id: &QualifiedId| !is_frozen || state.at(site).any(|it| it.id == *id);
        synced.stale = manifest::stale_lines(machine, basis, can_follow)?;
        let stale = if is_frozen { Vec::new() } else { std::mem::take(&mut synced.stale) };
        let mut expanded = expand(session, basis, &stale)?;
        // Whether a personal entry has a place depends on git, so each sync looks again. A fault in
        // a line that has not changed is no reason to stop.
        if site.is_local()
            && !is_frozen
            && let Ok(mut all) =
                expand(session, basis, &Vec::from_iter(basis.manifest.lines.keys().cloned()))
        {
            all.selection.skipped = expanded.selection.skipped;
            expanded = all;
        }
        let Expanded { mut selection, lines, revoked } = expanded;
        // An entry keeps its locked version for as long as its source is the same.
        let sources = Memo::default();
        let unmoved = selection.entries.extract_if(.., |key, selected| {
            let locator = &selected.found.catalog.snapshot.locator;
            let source = sources
                .get(locator.clone(), || manifest::portable(machine, &basis.manifest, locator));
            kept.entries.get(key).is_some_and(|locked| Source::from(&locked.source) == source)
                && !basis.lags_team(&key.0)
        });
        let mut needed: Vec<_> = unmoved.map(|(key, _)| key).collect();
        kept.entries
            .retain(|key, _| !selection.entries.contains_key(key) && !revoked.contains_key(key));
        editor::note_members(&basis.manifest, &mut kept, &lines);
        needed.extend(Coverage::new(&basis.manifest, &kept).wanted());
        let wanted = kept.with_requirements(needed);
        kept.entries.retain(|key, _| wanted.contains(key));
        let selected = std::mem::take(&mut selection.entries).into_values().collect();
        synced.candidates = candidates::load(
            session,
            site,
            selected,
            &mut selection.skipped,
            &mut Triage::default(),
        )?;
        synced.declaration =
            Declaration { lines, revoked, prunes_all: true, ..Declaration::default() };
        synced.selection = selection;
    }
    let mut locked = team::sync::read(session, state, site, &kept)?;
    let said = |Candidate { spec, .. }: &Candidate| {
        let Spec { bindings, alias, pins, limit, disabled, .. } = spec;
        (bindings.clone(), alias.clone(), pins.clone(), limit.clone(), *disabled)
    };
    let before: Vec<_> = locked.iter().map(said).collect();
    locked.append(&mut synced.candidates);
    if has_file {
        ways::settle(session, basis, &Default::default(), &mut locked)?;
        let mut lock = basis.lock.clone();
        editor::note_members(&basis.manifest, &mut lock, &synced.declaration.lines);
        let cover = Coverage::new(&basis.manifest, &lock);
        answers::apply(machine, &cover, state, &mut locked)?;
        answers::default_the_rest(machine, &cover, &mut locked)?;
        let lookup = if is_frozen { PinLookup::Never } else { PinLookup::New };
        pinning::settle(session, &cover, &mut locked, lookup)?;
    }
    let off: HashSet<_> =
        locked.iter().filter(|it| it.spec.disabled).map(|it| &it.spec.key.id).collect();
    for Candidate { spec, .. } in locked.iter().filter(|it| !it.spec.disabled) {
        let lacking = spec.requires.iter().filter(|id| off.contains(id));
        session.warn_once(
            lacking.map(|id| format!("{} requires {id}, which is disabled", spec.key.id)).collect(),
        );
    }
    for (candidate, before) in locked.iter_mut().zip(before) {
        candidate.is_locked = said(candidate) == before;
        if candidate.is_locked {
            synced.as_locked.insert(candidate.spec.key.clone());
        }
    }
    locked.sort_by(|a, b| a.spec.key.cmp(&b.spec.key));
    synced.candidates = locked;
    if is_frozen {
        synced.compare(basis);
    }
    Ok(synced)
}

/// A line is read at the version that the lock has of its source, unless that lacks the entry.
fn expand(session: &Session<'_>, basis: &Basis, stale: &[Pattern]) -> Result<Expanded> {
    if stale.is_empty() {
        return Ok(Expanded::default());
    }
    let (manifest, site) = (&basis.manifest, &basis.site);
    let (mut asks, mut catalogs, mut left) = (Vec::new(), Vec::new(), Vec::from_iter(stale));
    for is_locked in [true, false] {
        for (patterns, catalog) in
            lines::open(session, basis, std::mem::take(&mut left), is_locked)?
        {
            let catalog = catalog?;
            for pattern in patterns {
                let assistants = manifest.assistants_of(&manifest.lines[pattern]).clone();
                match expand::roots(&catalog, pattern).filter(|roots| !roots.is_empty()) {
                    Some(roots) => asks.push(Ask { pattern: pattern.clone(), assistants, roots }),
                    None if is_locked => left.push(pattern),
                    None => return Err(expand::unknown(manifest, &catalog, pattern)),
                }
            }
            catalogs.push(catalog);
        }
    }
    let wanted = basis.cover().wanted();
    let is_installed = &|id: &QualifiedId, assistant| wanted.contains(&(id.clone(), assistant));
    let selector = &Selector { scope: site.scope(), catalogs: &catalogs, is_installed };
    Expander {
        lock: &basis.lock,
        keeps_versions: true,
        session,
        site,
        manifest,
        selector,
        typed: &Default::default(),
    }
    .expand(&asks, &mut Triage::default())
}
