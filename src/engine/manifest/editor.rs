//! Edits a manifest, so that it asks for just what a command leaves installed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::expand::Expansion;
use super::{Origins, answers};
use crate::mcp::input::Binding;
use crate::model::names::{Nature, QualifiedId};
use crate::store::coverage::Coverage;
use crate::store::lockfile::{EntryKey, Lock, Resolution};
use crate::store::manifest::{Assistants, Manifest, ManifestLine, Pattern, SERVERS, Source};
use crate::sys::machine::Machine;

/// What a command says about whole lines.
#[derive(Debug, Clone)]
pub enum LineChange {
    Ask {
        pattern: Pattern,
        assistants: Assistants,
        except: Vec<String>,
    },
    /// The line no longer serves these assistants.
    Drop(Pattern, Assistants),
    Switch(Pattern, bool),
    /// The packages of its servers are pinned.
    Pin(Pattern),
    /// `None` gives the entry its own name back.
    Rename(Pattern, Option<String>),
    /// The second takes the place of the first, with its answers.
    Replace(Pattern, Pattern),
    /// The source stays at this, and the entries that come from elsewhere are held.
    Source(String, Source),
    Server(String, Map<String, Value>),
    /// No assistant could take the entry with this answer, which an update must not forget.
    Answer(Pattern, String, Binding),
    /// The name now stands for another server, which gets none of the former's secrets.
    Unanswer(Pattern),
}

/// Everything is explicit afterwards; [`ManifestEditor::finish`] takes out what need not be said.
pub fn change_lines(manifest: &mut Manifest, cover: &Coverage<'_>, changes: &[LineChange]) {
    let mut gone = HashSet::default();
    for change in changes {
        match change {
            LineChange::Ask { pattern, assistants, except } => {
                let mut asked = pattern.id().map(|id| cover.assistants_of(&id)).unwrap_or_default();
                let known = manifest.lines.get(pattern).map(|line| manifest.assistants_of(line));
                let is_new = known.is_none_or(|known| !known.is_superset(assistants));
                asked.extend(known.into_iter().flatten().chain(assistants));
                let new = manifest.new_line(pattern);
                let line = manifest.lines.entry(pattern.clone()).or_insert(new);
                if is_new {
                    line.assistants = Some(asked);
                }
                line.except.retain(|name| !except.contains(name));
                line.except.extend(except.iter().cloned());
            }
            LineChange::Drop(pattern, assistants) => {
                let known = manifest.lines.get(pattern).map(|line| manifest.assistants_of(line));
                if let Some(left) = known.map(|it| it - assistants).filter(|left| !left.is_empty())
                {
                    manifest.lines[pattern].assistants = Some(left);
                } else {
                    gone.insert(pattern);
                }
            }
            LineChange::Switch(pattern, is_on) => {
                if let Some(line) = manifest.lines.get_mut(pattern) {
                    line.enabled = (!is_on).then_some(false);
                }
            }
            LineChange::Pin(pattern) => {
                if let Some(line) = manifest.lines.get_mut(pattern) {
                    line.pins_packages = (pattern.source != SERVERS).then_some(true);
                }
            }
            LineChange::Rename(pattern, alias) => {
                if let Some(line) = manifest.lines.get_mut(pattern) {
                    line.alias.clone_from(alias);
                }
            }
            LineChange::Replace(old, new) => {
                if let Some(line) = manifest.lines.shift_remove(old) {
                    manifest.lines.entry(new.clone()).or_insert(line);
                }
            }
            LineChange::Source(name, source) => {
                manifest.sources.entry(name.clone()).or_insert_with(|| source.clone());
            }
            LineChange::Answer(pattern, name, answer) => {
                if let Some(line) = manifest.lines.get_mut(pattern) {
                    line.set_answer(name, Some(answer));
                }
            }
            LineChange::Unanswer(pattern) => {
                if let Some(line) = manifest.lines.get_mut(pattern) {
                    line.secrets.clear();
                    line.launched.clear();
                }
            }
            LineChange::Server(name, config) => {
                manifest.servers.insert(name.clone(), config.clone());
            }
        }
    }
    manifest.remove_lines(|pattern| gone.contains(pattern));
}

/// Notes in `lock` which entries the lines have come to stand for.
pub fn note_members(manifest: &Manifest, lock: &mut Lock, lines: &IndexMap<Pattern, Expansion>) {
    for (pattern, expansion) in lines {
        let Some(line) = manifest.lines.get(pattern) else { continue };
        let known = &mut lock.requests.entry(pattern.clone()).or_default().members;
        if expansion.is_for_all(manifest.assistants_of(line)) {
            known.clear();
        }
        known.extend(expansion.members.iter().cloned());
    }
}

/// Records the outcome of the lines that are `resolved`, and forgets those that are gone.
pub fn note_resolutions(
    manifest: &Manifest,
    lock: &mut Lock,
    former: &Lock,
    resolved: impl Fn(&Pattern) -> bool,
) {
    let cover = Coverage::new(manifest, lock);
    let outcome = |pattern: &Pattern| match resolved(pattern) {
        true => cover.resolution(pattern),
        false => former.requests.get(pattern).cloned(),
    };
    let requests = manifest.lines.keys().filter_map(|it| Some((it.clone(), outcome(it)?)));
    lock.requests = requests.collect();
}

pub struct ManifestEditor<'a> {
    pub manifest: Manifest,
    /// With the command's entries put and dropped.
    pub lock: Lock,
    pub former: &'a Manifest,
    pub machine: &'a Machine,
}

impl ManifestEditor<'_> {
    fn cover(&self) -> Coverage<'_> {
        Coverage::new(&self.manifest, &self.lock)
    }

    /// Gives an empty manifest the lines that lead to the lock.
    pub fn start_from_lock(&mut self) -> Result<()> {
        for (pattern, Resolution { assistants, except, .. }) in &self.lock.requests {
            let (assistants, except) = (Some(assistants.clone()), except.iter().cloned().collect());
            self.manifest.lines.insert(
                pattern.clone(),
                ManifestLine { assistants, except, ..ManifestLine::default() },
            );
        }
        let keys: Vec<_> = self.lock.entries.keys().cloned().collect();
        let ids = keys.iter().map(|(id, _)| id).collect();
        self.ask_for(&keys, true);
        self.describe_switches(&ids);
        self.describe(&ids);
        for key @ (id, _) in keys.iter().filter(|(id, _)| id.catalog != SERVERS) {
            if !self.lock.entries[key].pins.is_empty() {
                own_line(&mut self.manifest, &self.lock, id, &Assistants::new()).pins_packages =
                    Some(true);
            }
        }
        self.place(&ids, &HashSet::default(), |_| true)
    }

    /// Stops asking for these entries: in their own lines, and in their packs and patterns.
    pub fn stop_asking(&mut self, dropped: &[EntryKey]) {
        let cover = self.cover();
        let mut edits = Vec::new();
        for (id, gone) in by_id(dropped) {
            let asked = cover.assistants_of(id);
            // Assistants that could not have it are no reason for a line.
            let left = Some(&asked - &gone).filter(|_| self.lock.of_id(id).next().is_some());
            if !asked.is_disjoint(&gone) {
                let groups: Vec<_> = cover.groups_of(id).cloned().collect();
                edits.push((id, left.unwrap_or_default(), groups));
            }
        }
        let mut gone = HashSet::default();
        for (id, left, groups) in edits {
            if left.is_empty() {
                gone.insert(Pattern::from(id));
                for group in groups {
                    self.manifest.lines[&group].except.push(id.entry.clone());
                }
            } else {
                self.manifest.lines.entry(id.into()).or_default().assistants = Some(left);
            }
        }
        self.manifest.remove_lines(|pattern| gone.contains(pattern));
    }

    /// Gives a line to each of these entries that nothing asks for. With `directly`, being
    /// required by another does not count.
    pub fn ask_for(&mut self, keys: &[EntryKey], directly: bool) {
        let cover = self.cover();
        let wanted = cover.wanted();
        let mut strays: Vec<_> = keys.iter().filter(|key| !wanted.contains(key)).cloned().collect();
        strays.retain(|key| self.lock.entries.contains_key(key));
        let required = strays
            .iter()
            .flat_map(|key| self.lock.entries[key].requires.iter().map(|id| (id.clone(), key.1)));
        let required: HashSet<_> = required.collect();
        let is_lib = |id: &QualifiedId| id.entry.split(':').next() == Some(Nature::Lib.as_str());
        strays.retain(|key| !required.contains(key) || (directly && !is_lib(&key.0)));
        let line =
            |(id, new): (&QualifiedId, Assistants)| (id.into(), &cover.assistants_of(id) | &new);
        for (pattern, assistants) in Vec::from_iter(by_id(&strays).into_iter().map(line)) {
            self.manifest.lines.entry(pattern).or_default().assistants = Some(assistants);
        }
    }

    /// Makes the lines say whether these entries are on.
    pub fn describe_switches(&mut self, ids: &BTreeSet<&QualifiedId>) {
        let (manifest, lock) = (self.manifest.clone(), &self.lock);
        let (cover, mut spent) = (Coverage::new(&manifest, lock), HashSet::default());
        let on = lock.entries.iter().filter(|(_, locked)| !locked.disabled);
        let needed: HashSet<_> = on.flat_map(|(_, locked)| &locked.requires).collect();
        for id in ids {
            let Some(is_on) = lock.of_id(id).next().map(|(_, it)| !it.disabled) else { continue };
            let (lines, asked) = (cover.lines_of(id), cover.assistants_of(id));
            let is_said =
                if lines.is_empty() { needed.contains(id) } else { manifest.is_enabled(lines) };
            if is_said == is_on {
                continue;
            }
            let line = own_line(&mut self.manifest, lock, id, &asked);
            line.enabled = Some(is_on).filter(|it| *it != manifest.is_enabled(cover.groups_of(id)));
            // A line that only switched a pack's member off has done its job.
            let is_bare = *line
                == ManifestLine { assistants: line.assistants.clone(), ..ManifestLine::default() };
            if is_bare && !asked.is_empty() && cover.assistants_of_groups(id) == asked {
                spent.insert(Pattern::from(*id));
            }
        }
        self.manifest.remove_lines(|pattern| spent.contains(pattern));
    }

    /// Makes the lines say how these entries are named and answered.
    pub fn describe(&mut self, ids: &BTreeSet<&QualifiedId>) {
        let (manifest, lock) = (self.manifest.clone(), &self.lock);
        let cover = Coverage::new(&manifest, lock);
        for id in ids {
            let Some((_, first)) = lock.of_id(id).next() else { continue };
            let (lines, asked) = (cover.lines_of(id), cover.assistants_of(id));
            if !first.limit.is_none() && self.manifest.limit(lines.iter().copied()).is_none() {
                own_line(&mut self.manifest, lock, id, &asked).narrow(&first.limit);
            }
            if first.alias.is_some() {
                own_line(&mut self.manifest, lock, id, &asked).alias.clone_from(&first.alias);
            }
            let said =
                manifest.own_line(id).into_iter().flat_map(|line| line.answers().map(|it| it.0));
            let locked = lock.of_id(id).flat_map(|(_, locked)| locked.bindings.keys().cloned());
            for name in BTreeSet::from_iter(said.chain(locked)) {
                let answer = answers::agreed(&cover, id, &name);
                let declared = self.manifest.answers(lines.iter().copied()).remove(&name);
                let is_implied = answer.is_some_and(|it| answers::is_implied(&name, it));
                if declared.as_ref() == answer || (declared.is_none() && is_implied) {
                    continue;
                }
                let suits_all = |group: &&&Pattern| {
                    let members = cover.members(group);
                    let others = members.iter().flat_map(|id| lock.of_id(id));
                    others.filter_map(|it| it.1.bindings.get(&name)).all(|it| Some(it) == answer)
                };
                let by_groups = self.manifest.answers(cover.groups_of(id)).remove(&name);
                let last = lines.last().filter(|line| !line.is(id)).filter(suits_all);
                let (line, inherited) = match last {
                    Some(group) => (&mut self.manifest.lines[*group], None),
                    None => (own_line(&mut self.manifest, lock, id, &asked), by_groups),
                };
                line.set_answer(&name, answer.filter(|_| !is_implied || inherited.is_some()));
            }
        }
    }

    /// Makes the lines say where these entries come from. The `fixed` sources stay as they are, and
    /// so does a pack or pattern that the command has not `named`.
    pub fn place(
        &mut self,
        ids: &BTreeSet<&QualifiedId>,
        fixed: &HashSet<&str>,
        named: impl Fn(&Pattern) -> bool,
    ) -> Result<()> {
        let (manifest, lock) = (self.manifest.clone(), &self.lock);
        let (cover, origins) =
            (Coverage::new(&manifest, lock), Origins::of(self.machine, &manifest)?);
        let usual = lock.sources();
        let mut moved: BTreeMap<&str, IndexMap<Pattern, Source>> = BTreeMap::new();
        for id in ids {
            let (Some(deciding), Some((_, locked))) = (cover.deciding(id), lock.of_id(id).last())
            else {
                continue;
            };
            let said = origins.get(manifest.source_of(&deciding.or_own(id)));
            if lock.of_id(id).any(|(_, it)| Some(Source::from(&it.source)) == said) {
                continue;
            }
            let group =
                cover.groups_of(id).filter(|it| it.source == id.catalog && named(it)).last();
            let line =
                group.filter(|_| manifest.own_line(id).is_none()).cloned().unwrap_or_else(|| {
                    own_line(&mut self.manifest, lock, id, &cover.assistants_of(id));
                    Pattern::from(*id)
                });
            moved
                .entry(&id.catalog)
                .or_default()
                .entry(line)
                .or_insert(Source::from(&locked.source));
        }
        let follows_another = |line: &Pattern| {
            line.id().and_then(|id| cover.deciding(&id)).is_some_and(|deciding| deciding != line)
        };
        for (name, mut targets) in moved {
            for pattern in
                manifest.lines.keys().filter(|it| it.source == name && !follows_another(it))
            {
                if let Some(source) = origins.get(manifest.source_of(pattern)) {
                    targets.entry(pattern.clone()).or_insert(source);
                }
            }
            // A line can name another ref than its source's, but not the absence of one.
            let is_possible =
                |it: &Source| it.pin.is_none() || targets.values().all(|it| it.pin.is_some());
            let is_used =
                |it: &Source| fixed.contains(name) || targets.values().any(|other| other == it);
            let current = origins.get(manifest.source(name));
            let choices = current.clone().into_iter().chain(usual.get(name).map(Source::from));
            let mut choices = choices.filter(is_used).chain(targets.values().cloned());
            let Some(source) = choices.find(is_possible) else { continue };
            for (pattern, target) in targets {
                let line = &mut self.manifest.lines[&pattern];
                if follows_another(&pattern) {
                    line.url = Some(target.url).filter(|url| *url != source.url);
                    line.pin = target.pin;
                } else if origins.get(manifest.source_of(&pattern)) != Some(target.clone())
                    || current.as_ref() != Some(&source)
                {
                    line.url = Some(target.url).filter(|url| *url != source.url);
                    line.pin = target.pin.filter(|pin| Some(pin) != source.pin.as_ref());
                }
            }
            if current.as_ref() != Some(&source) {
                self.manifest.sources.insert(name.to_owned(), source);
            }
        }
        Ok(())
    }

    /// Takes out the lines and sources that lost their last entry, and what the file's default
    /// says already. `sets_default` lets a new file take the commonest assistants as that. Sources
    /// stay where the project `has_heirs`, which may use them.
    pub fn finish(
        &mut self,
        before: &Coverage<'_>,
        sets_default: bool,
        has_heirs: impl Fn() -> bool,
    ) {
        let cover = self.cover();
        let is_empty = |cover: &Coverage<'_>, pattern: &Pattern| {
            cover.members(pattern).iter().all(|id| cover.lock.of_id(id).next().is_none())
        };
        let is_spent = |pattern: &&Pattern| {
            let is_waiting = self.former.lines.contains_key(*pattern) && is_empty(before, pattern);
            is_empty(&cover, pattern) && !is_waiting
        };
        let spent: HashSet<_> = self.manifest.lines.keys().filter(is_spent).cloned().collect();
        self.manifest.remove_lines(|pattern| spent.contains(pattern));
        let used = |manifest: &Manifest| -> HashSet<String> {
            manifest.lines.keys().map(|pattern| pattern.source.clone()).collect()
        };
        let (was_used, is_used) = (used(self.former), used(&self.manifest));
        let keeps_all = !was_used.is_subset(&is_used) && has_heirs();
        self.manifest.sources.retain(|name, _| {
            let is_spare = self.former.sources.contains_key(name) && !was_used.contains(name);
            keeps_all || is_spare || is_used.contains(name)
        });
        if self.former.text.is_none() && self.former.assistants.is_empty() && sets_default {
            let mut counts: BTreeMap<&Assistants, usize> = BTreeMap::new();
            for assistants in self.manifest.lines.values().flat_map(|line| &line.assistants) {
                *counts.entry(assistants).or_default() += 1;
            }
            let commonest = counts.into_iter().rev().max_by_key(|(_, count)| *count);
            self.manifest.assistants = commonest.map(|it| it.0.clone()).unwrap_or_default();
        }
        let (cover, default) = (self.cover(), &self.manifest.assistants);
        let is_default = |(pattern, line): &(&Pattern, &ManifestLine)| {
            line.assistants.as_ref() == Some(default)
                && self.former.lines.get(*pattern).is_none_or(|it| it.assistants != line.assistants)
                && pattern.id().is_none_or(|id| cover.assistants_of_groups(&id).is_subset(default))
        };
        let plain: Vec<_> =
            self.manifest.lines.iter().filter(is_default).map(|it| it.0.clone()).collect();
        for pattern in plain {
            self.manifest.lines[&pattern].assistants = None;
        }
        self.manifest.spell_out(&self.lock);
    }
}

/// The line of `id` alone, which is made if the entry came through another.
fn own_line<'m>(
    manifest: &'m mut Manifest,
    lock: &Lock,
    id: &QualifiedId,
    asked: &Assistants,
) -> &'m mut ManifestLine {
    let assistants = if asked.is_empty() { lock.assistants_of(id) } else { asked.clone() };
    let new = || ManifestLine { assistants: Some(assistants), ..Default::default() };
    manifest.lines.entry(id.into()).or_insert_with(new)
}

fn by_id(keys: &[EntryKey]) -> BTreeMap<&QualifiedId, Assistants> {
    let mut ids: BTreeMap<_, Assistants> = BTreeMap::new();
    for (id, assistant) in keys {
        ids.entry(id).or_default().insert(*assistant);
    }
    ids
}
