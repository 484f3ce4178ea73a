//! What a command means for the manifest, and what the manifest then means for the request.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::answers;
use super::editor::{self, LineChange, ManifestEditor};
use super::expand::Expansion;
use crate::engine::candidates::Candidate;
use crate::engine::pinning::{self, PinLookup};
use crate::engine::session::Session;
use crate::engine::transaction::Kept;
use crate::mcp::input::Binding;
use crate::model::names::{QualifiedId, Site};
use crate::plan::lock::ManifestOutcome;
use crate::plan::{self, Request};
use crate::resource::disk::Disk;
use crate::store::coverage::Coverage;
use crate::store::lockfile::{self, EntryKey, Lock};
use crate::store::manifest::{self, Manifest, Pattern, Source};
use crate::store::record::RecordKey;
use crate::store::state::State;

#[derive(Default)]
pub struct Declaration {
    pub changes: Vec<LineChange>,
    /// The lines that were resolved against their sources.
    pub lines: IndexMap<Pattern, Expansion>,
    /// Entries that must go, each with the reason.
    pub revoked: HashMap<EntryKey, String>,
    /// Whether all that no line asks for goes, and not only what this command leaves behind.
    pub prunes_all: bool,
    /// Whether the entries were read as the manifest asks. Those of other commands come from their
    /// records, and must not undo a hand edit that is yet to be synced.
    pub describes_entries: bool,
    /// Entries that lose their place to another one.
    pub displaced: Vec<RecordKey>,
}

/// A site's manifest and lock as a command finds them.
pub struct Basis {
    pub site: Site,
    /// As the file has it.
    pub file: std::sync::Arc<Manifest>,
    /// The same; or without a file, a line for each locked entry.
    pub manifest: Manifest,
    pub lock: Lock,
    /// For a local site, the project's lock; else empty.
    pub team: Lock,
    lock_text: Option<std::sync::Arc<str>>,
}

impl Basis {
    /// Without a lock, the records stand in for one if they are `trusted`.
    pub fn read(
        session: &Session<'_>,
        disk: &Disk<'_>,
        trusted: Option<&State>,
        site: &Site,
    ) -> Result<Self> {
        let (machine, file) = (&session.machine, session.manifest_on(disk, site)?);
        let lock = match (plan::lock::read_at(disk, site)?, trusted) {
            (None, Some(state)) => plan::lock::of_records(machine, state, site)?,
            (lock, _) => lock.unwrap_or_default(),
        };
        let mut editor =
            ManifestEditor { manifest: Manifest::clone(&file), lock, former: &file, machine };
        if file.text.is_none() {
            editor.start_from_lock()?;
        }
        let ManifestEditor { manifest, lock, .. } = editor;
        let lock_text = disk.text(&lockfile::path(machine, site))?;
        let team = if site.is_local() { plan::lock::read(disk, &session.root)? } else { None };
        Ok(Self {
            site: site.clone(),
            file,
            manifest,
            lock,
            team: team.unwrap_or_default(),
            lock_text,
        })
    }

    /// Whether the team has this entry from the same source at another version than this person.
    pub fn lags_team(&self, id: &QualifiedId) -> bool {
        let versions = |lock: &Lock| lock.of_id(id).next().map(|(_, it)| it.source.clone());
        versions(&self.team).zip(versions(&self.lock)).is_some_and(|(team, own)| {
            Source::from(&team) == Source::from(&own) && team.revision != own.revision
        })
    }

    pub fn has_lock_file(&self) -> bool {
        self.lock_text.is_some()
    }

    /// Whether `disk` still has the two files as they were read.
    pub fn is_on(&self, disk: &Disk<'_>) -> Result<bool> {
        Ok(disk.text(&self.file.path)?.as_deref() == self.file.text.as_deref()
            && disk.text(&lockfile::path(disk.machine, &self.site))? == self.lock_text)
    }

    pub fn cover(&self) -> Coverage<'_> {
        Coverage::new(&self.manifest, &self.lock)
    }

    pub fn key(&self, (id, assistant): EntryKey) -> RecordKey {
        RecordKey { site: self.site.clone(), id, assistant }
    }

    pub fn changed(&self, changes: &[LineChange]) -> Manifest {
        let mut manifest = self.manifest.clone();
        editor::change_lines(&mut manifest, &self.cover(), changes);
        manifest
    }
}

impl Declaration {
    /// Gives `candidates` what their lines say, the lines that this command adds included.
    pub fn answer(
        &self,
        session: &Session<'_>,
        basis: &Basis,
        state: &State,
        candidates: &mut [Candidate],
    ) -> Result<()> {
        let (manifest, lock) = self.laid_over(basis);
        answers::apply(&session.machine, &Coverage::new(&manifest, &lock), state, candidates)
    }

    /// As [`Self::answer`], for the versions of their packages.
    pub fn pin(
        &self,
        session: &Session<'_>,
        basis: &Basis,
        candidates: &mut [Candidate],
        lookup: PinLookup,
    ) -> Result<Vec<Kept>> {
        let (manifest, lock) = self.laid_over(basis);
        pinning::settle(session, &Coverage::new(&manifest, &lock), candidates, lookup)
    }

    /// Has the packs and patterns keep the secrets' answers of the members that `request` lacks.
    pub fn keep_answers(&mut self, basis: &Basis, candidates: &[Candidate], request: &Request) {
        let put: HashSet<_> = request.put.iter().map(|it| &it.spec.key.id).collect();
        for Candidate { spec, .. } in candidates.iter().filter(|it| !put.contains(&it.spec.key.id))
        {
            let id = &spec.key.id;
            let is_group = |(pattern, line): &(&Pattern, &Expansion)| {
                !pattern.is(id) && line.members.contains(id)
            };
            let Some((pattern, _)) = self.lines.iter().find(is_group) else { continue };
            // The line's answer would hold for its other members too.
            let is_shared = |name: &String| {
                request.put.iter().any(|it| it.spec.bindings.contains_key(name))
                    || basis.lock.entries.values().any(|it| it.bindings.contains_key(name))
            };
            let secrets = spec
                .bindings
                .iter()
                .filter(|(name, it)| !matches!(it, Binding::Values(_)) && !is_shared(name));
            self.changes.extend(
                secrets.map(|(name, it)| {
                    LineChange::Answer(pattern.clone(), name.clone(), it.clone())
                }),
            );
        }
    }

    fn laid_over(&self, basis: &Basis) -> (Manifest, Lock) {
        let (manifest, mut lock) = (basis.changed(&self.changes), basis.lock.clone());
        editor::note_members(&manifest, &mut lock, &self.lines);
        (manifest, lock)
    }

    /// Adds to `request` the manifest that asks for its outcome, and drops what that leaves unasked.
    /// With `keeps_manifest`, the lines stay as they are and only the lock follows.
    pub fn complete(
        &self,
        session: &Session<'_>,
        basis: &Basis,
        state: &State,
        keeps_manifest: bool,
        held_back: &dyn Fn(&RecordKey) -> bool,
        request: &mut Request,
    ) -> Result<()> {
        let (site, machine, before) = (&basis.site, &session.machine, basis.cover());
        for (key, reason) in &self.revoked {
            let key = basis.key(key.clone());
            if state.records.contains_key(&key) && !held_back(&key) {
                request.cautions.push((key.clone(), reason.clone()));
                request.drop.push(key);
            }
        }
        let here = |key: &RecordKey| (key.site == *site).then(|| (key.id.clone(), key.assistant));
        let mut dropped: Vec<_> =
            request.drop.iter().chain(&self.displaced).filter_map(here).collect();
        dropped.extend(
            self.revoked.keys().filter(|key| !held_back(&basis.key((*key).clone()))).cloned(),
        );
        let put: Vec<_> = request.put.iter().filter_map(|it| here(&it.spec.key)).collect();
        let mut lock = basis.lock.clone();
        let records = request.put.iter().map(|it| it.spec.clone().record(Vec::new(), Vec::new()));
        plan::lock::put(&mut lock, machine, site, records.filter(|record| record.site == *site))?;
        dropped.iter().for_each(|key| _ = lock.entries.remove(key));

        // What was to be replaced stays until its successor can come.
        let mut changes = self.changes.clone();
        changes.retain(|change| match change {
            LineChange::Replace(_, new) => put.iter().any(|(id, _)| new.is(id)),
            _ => true,
        });
        let mut lines = self.lines.clone();
        for Expansion { assistants, members } in lines.values_mut() {
            let mut keys =
                members.iter().flat_map(|id| assistants.iter().map(|it| (id.clone(), *it)));
            if keys.any(|key| !lock.entries.contains_key(&key) && held_back(&basis.key(key))) {
                assistants.clear();
            }
        }
        let manifest = basis.changed(&changes);
        editor::note_members(&manifest, &mut lock, &lines);
        let mut editor = ManifestEditor { manifest, lock, former: &basis.file, machine };
        let was_wanted = before.wanted();
        if !keeps_manifest {
            editor.stop_asking(&dropped);
            let is_new =
                |key: &&EntryKey| !was_wanted.contains(key) && !self.is_for_pruning(basis, key);
            editor.ask_for(&Vec::from_iter(put.iter().filter(is_new).cloned()), false);
        }
        let wanted = Coverage::new(&editor.manifest, &editor.lock).wanted();
        let is_orphan = |key: &EntryKey| {
            !wanted.contains(key)
                && key.1.is_known()
                && (self.prunes_all || was_wanted.contains(key))
                && !held_back(&basis.key(key.clone()))
        };
        let orphans = editor.lock.entries.extract_if(.., |key, _| is_orphan(key)).map(|it| it.0);
        let orphans: BTreeSet<_> = orphans.collect();
        request.put.retain(|it| here(&it.spec.key).is_none_or(|key| !orphans.contains(&key)));
        let leaving = orphans.iter().map(|key| basis.key(key.clone()));
        let is_installed = |key: &RecordKey| state.records.get(key).is_some_and(|it| !it.migrated);
        request.drop.extend(leaving.filter(is_installed));
        let mut seen = HashSet::default();
        request.drop.retain(|key| seen.insert(key.clone()));

        if !keeps_manifest {
            let ids = put.iter().filter(|key| !orphans.contains(key)).map(|(id, _)| id).collect();
            editor.describe_switches(&ids);
            let ids = if self.describes_entries { ids } else { BTreeSet::new() };
            editor.describe(&ids);
            let fixed = changes.iter().filter_map(|change| match change {
                LineChange::Source(name, _) => Some(name.as_str()),
                _ => None,
            });
            editor.place(&ids, &fixed.collect(), |line| self.lines.contains_key(line))?;
            // The user's default is in their config, and one --assistant must not change it.
            let sets_default = site.team().is_some()
                || (*site == Site::User && session.options.assistants.is_empty());
            editor.finish(&before, sets_default, || {
                site.team().is_some_and(|root| !manifest::nested(root).is_empty())
            });
        }
        let ManifestEditor { manifest, mut lock, .. } = editor;
        editor::note_resolutions(&manifest, &mut lock, &basis.lock, |pattern| {
            let asked = manifest.lines.get(pattern).map(|line| manifest.assistants_of(line));
            let is_whole = self.lines.get(pattern).zip(asked);
            is_whole.is_some_and(|(line, asked)| line.is_for_all(asked))
                || !basis.manifest.lines.contains_key(pattern)
                || before.is_resolved(pattern)
        });
        request.declared = Some(ManifestOutcome {
            site: site.clone(),
            manifest: if keeps_manifest {
                basis.file.text.clone()
            } else {
                manifest.text_after(&basis.file)?
            },
            requests: lock.requests,
            tools: Default::default(),
            unlocked: orphans.into_iter().chain(dropped).collect(),
            former: basis.lock.clone(),
            is_written_anyway: false,
        });
        Ok(())
    }

    /// A locked entry whose line was deleted by hand is not asked for again by an update of all.
    fn is_for_pruning(&self, basis: &Basis, key: &EntryKey) -> bool {
        self.prunes_all && basis.file.text.is_some() && basis.lock.entries.contains_key(key)
    }
}
