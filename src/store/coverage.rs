//! Which lines of a manifest ask for which entries of its lock. No source is needed to tell.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::lockfile::{EntryKey, Lock, Resolution};
use super::manifest::{Assistants, Manifest, ManifestLine, Pattern};
use crate::model::graph::reachable;
use crate::model::names::QualifiedId;

pub struct Coverage<'a> {
    pub manifest: &'a Manifest,
    pub lock: &'a Lock,
    /// The packs and patterns that each entry is a member of.
    groups: HashMap<&'a QualifiedId, Vec<(&'a Pattern, &'a ManifestLine)>>,
}

impl<'a> Coverage<'a> {
    pub fn new(manifest: &'a Manifest, lock: &'a Lock) -> Self {
        let mut groups: HashMap<_, Vec<_>> = HashMap::default();
        for (pattern, line) in &manifest.lines {
            let members = lock.requests.get(pattern).into_iter().flat_map(|it| &it.members);
            for id in members.filter(|id| !pattern.is(id) && !line.excepts(id)) {
                groups.entry(id).or_default().push((pattern, line));
            }
        }
        Self { manifest, lock, groups }
    }

    pub fn groups_of(&self, id: &QualifiedId) -> impl Iterator<Item = &'a Pattern> {
        self.groups.get(id).into_iter().flatten().map(|(pattern, _)| *pattern)
    }

    /// The lines that ask for `id`. Its own comes last, and so has the say.
    pub fn lines_of(&self, id: &QualifiedId) -> Vec<&'a Pattern> {
        let own = self.manifest.lines.get_key_value(&Pattern::from(id));
        self.groups_of(id).chain(own.map(|(pattern, _)| pattern)).collect()
    }

    /// The line that says where `id` comes from: its own if that is held, else a held pack's.
    pub fn deciding(&self, id: &QualifiedId) -> Option<&'a Pattern> {
        let lines = self.lines_of(id);
        let held = lines.iter().rev().find(|line| self.manifest.lines[**line].is_held());
        held.or(lines.last()).copied()
    }

    /// The assistants that the packs and patterns ask `id` for.
    pub fn assistants_of_groups(&self, id: &QualifiedId) -> Assistants {
        let lines = self.groups.get(id).into_iter().flatten();
        lines.flat_map(|(_, line)| self.manifest.assistants_of(line)).copied().collect()
    }

    /// The assistants that lines ask `id` for, whether or not they can have it.
    pub fn assistants_of(&self, id: &QualifiedId) -> Assistants {
        match self.manifest.own_line(id) {
            Some(ManifestLine { assistants: Some(own), .. }) => own.clone(),
            Some(_) => &self.assistants_of_groups(id) | &self.manifest.assistants,
            None => self.assistants_of_groups(id),
        }
    }

    pub fn members(&self, pattern: &Pattern) -> BTreeSet<QualifiedId> {
        let mut members = match self.lock.requests.get(pattern) {
            Some(resolution) => resolution.members.clone(),
            None => pattern.id().into_iter().collect(),
        };
        members.retain(|id| self.manifest.lines.get(pattern).is_some_and(|it| !it.excepts(id)));
        members
    }

    /// What a lock holds for this line once it is resolved as it stands; `None` where the entry's
    /// own blocks say it all.
    pub fn resolution(&self, pattern: &Pattern) -> Option<Resolution> {
        let line = self.manifest.lines.get(pattern)?;
        let assistants = self.manifest.assistants_of(line).clone();
        if pattern.id().is_some_and(|id| self.lock.assistants_of(&id).is_superset(&assistants)) {
            return None;
        }
        let mut members = self.members(pattern);
        members.retain(|id| self.lock.of_id(id).next().is_some());
        let decides_alone = |id: &&QualifiedId| {
            !pattern.is(id) && self.manifest.own_line(id).is_some_and(|it| it.assistants.is_some())
        };
        let apart = members.iter().filter(decides_alone).map(|id| id.entry.clone());
        let except = line.except.iter().cloned().chain(apart).collect();
        Some(Resolution { assistants, except, members })
    }

    /// Whether the lock has the outcome of this line as it stands, its source aside.
    pub fn is_resolved(&self, pattern: &Pattern) -> bool {
        self.resolution(pattern).as_ref() == self.lock.requests.get(pattern)
    }

    /// The locked entries that these lines ask for, with what those require.
    pub fn wanted_by(&self, lines: impl IntoIterator<Item = &'a Pattern>) -> HashSet<EntryKey> {
        let mut asked = Vec::new();
        for id in lines.into_iter().flat_map(|pattern| self.members(pattern)) {
            asked.extend(self.assistants_of(&id).into_iter().map(|it| (id.clone(), it)));
        }
        self.lock.with_requirements(asked)
    }

    pub fn wanted(&self) -> HashSet<EntryKey> {
        self.wanted_by(self.manifest.lines.keys())
    }
}

impl Lock {
    /// Those of `keys` that are locked, and all that they require.
    pub fn with_requirements(&self, keys: impl IntoIterator<Item = EntryKey>) -> HashSet<EntryKey> {
        let is_locked = |key: &EntryKey| self.entries.contains_key(key);
        reachable(keys.into_iter().filter(is_locked), |key @ &(_, assistant)| {
            self.entries[key]
                .requires
                .iter()
                .map(move |id| (id.clone(), assistant))
                .filter(is_locked)
        })
    }
}
