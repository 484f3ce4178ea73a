//! What a manifest takes from others: a nested project's from the root's, and a person's from the
//! team's.

use std::path::{Path, PathBuf};

use super::{Manifest, ManifestLine, Pattern, SERVERS, Source, server_id};
use crate::mcp::input::Bindings;
use crate::model::names::QualifiedId;
use crate::source::{Locator, SourcePlace};
use crate::store::lockfile::{self, Lock, LockedEntry};
use crate::sys::machine::{LOCK_FILE, MANIFEST_FILE};

/// The folders above `root` that have a manifest, the nearest first. The search ends at the top of
/// the repository, and below the home.
pub fn enclosing<'r>(root: &'r Path, home: &Path) -> Vec<&'r Path> {
    let below_top = root.ancestors().take_while(|dir| !dir.join(".git").exists());
    let above = below_top.filter_map(Path::parent).take_while(|dir| !home.starts_with(dir));
    above.filter(|dir| dir.join(MANIFEST_FILE).is_file()).collect()
}

/// The projects below `root`, apart from those that git ignores or that are repositories themselves.
pub fn nested(root: &Path) -> Vec<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).git_global(false).require_git(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| {
        entry.file_type().is_some_and(|kind| kind.is_dir())
            && !matches!(entry.file_name().to_str(), Some(".git" | "node_modules"))
            && !entry.path().join(".git").exists()
    });
    let folders = walk.build().flatten().filter(|entry| entry.depth() > 0).map(|it| it.into_path());
    folders
        .filter(|dir| [MANIFEST_FILE, LOCK_FILE].iter().any(|it| dir.join(it).is_file()))
        .collect()
}

impl Manifest {
    /// An empty manifest at `path`, with this one's sources and assistants.
    pub fn passed_on(&self, path: &Path, home: &Path) -> Self {
        let mut heir = Self { assistants: self.assistants.clone(), ..Self::empty(path) };
        for (name, source) in &self.sources {
            let source = match Locator::parse(&source.url, self.dir(), home) {
                Ok(locator @ Locator { place: SourcePlace::Path(_), .. }) => Source {
                    url: lockfile::portable_location(&locator, heir.dir(), home),
                    pin: source.pin.clone().or(locator.pin),
                },
                _ => source.clone(),
            };
            heir.sources.insert(name.clone(), source);
        }
        if heir.dir() == self.dir() {
            heir.servers.clone_from(&self.servers);
        }
        heir
    }

    /// What a person installed stays theirs after the team has dropped its source, or its manifest.
    pub fn fall_back_on(&mut self, own: &Lock) {
        for (name, origin) in own.sources().into_iter().filter(|(name, _)| *name != SERVERS) {
            let (url, pin) = (origin.location, origin.pin);
            self.sources.entry(name.to_owned()).or_insert(Source { url, pin });
        }
        for (id, assistant) in own.entries.keys() {
            self.locked_for.entry(id.into()).or_default().insert(*assistant);
        }
        self.locked_for
            .extend(own.requests.iter().map(|(k, it)| (k.clone(), it.assistants.clone())));
    }

    /// Makes a person's manifest add to the team's. Its assistants also get the team's lines, and
    /// its own line for one of the team's entries says only what differs.
    pub fn lay_over(&mut self, team: &Self, locked: &Lock) {
        let added = &self.assistants - &team.assistants;
        self.assistants.extend(&team.assistants);
        for ((id, assistant), entry) in &locked.entries {
            let new = || team.line_for(id, entry);
            let line = self.team_lines.entry(id.into()).or_insert_with(new);
            line.assistants.get_or_insert_with(|| self.assistants.clone()).insert(*assistant);
        }
        for (pattern, line) in &mut self.lines {
            let Some(team) = self.team_lines.get(pattern) else { continue };
            if line.enabled == Some(false) && team.enabled.is_none() {
                self.warnings.push(format!(
                    "{pattern} is the team's, and stays on for the team's assistants"
                ));
            }
            line.inherit(team);
        }
        for (pattern, line) in team.lines.iter().filter(|_| !added.is_empty()) {
            // A line that names no more than the team's assistants is meant for those only.
            let served = team.assistants_of(line);
            let is_for_all = line.assistants.is_none()
                || served.is_superset(&team.assistants) && *served != team.assistants;
            let assistants = Some(if is_for_all { &added - served } else { Default::default() });
            if !self.lines.contains_key(pattern) {
                self.lines.insert(pattern.clone(), ManifestLine { assistants, ..line.clone() });
            }
            self.inherited.insert(pattern.clone());
        }
        self.servers.retain(|name, _| self.lines.contains_key(&Pattern::from(&server_id(name))));
    }

    /// One line that says all that this manifest and its lock say of an entry, but for whom.
    fn line_for(&self, id: &QualifiedId, locked: &LockedEntry) -> ManifestLine {
        let usual = self.source(&id.catalog).and_then(|source| source.pin);
        let mut line = ManifestLine {
            alias: locked.alias.clone(),
            url: self.own_line(id).and_then(|line| line.url.clone()),
            pin: locked.source.pin.clone().filter(|pin| Some(pin) != usual.as_ref()),
            enabled: locked.disabled.then_some(false),
            ..ManifestLine::default()
        };
        line.narrow(&locked.limit);
        locked.bindings.iter().for_each(|(name, answer)| line.set_answer(name, Some(answer)));
        line
    }

    /// The line that an install starts from. To install is to switch on, whatever the team says.
    pub fn new_line(&self, pattern: &Pattern) -> ManifestLine {
        let team = self.team_lines.get(pattern).cloned().unwrap_or_default();
        ManifestLine { assistants: None, enabled: None, ..team }
    }

    /// A key that a personal line leaves out would be read as the team's. So where the team has
    /// one, the line takes the value from the person's `own` lock, even if that is the default.
    pub fn spell_out(&mut self, own: &Lock) {
        for (pattern, line) in &mut self.lines {
            let Some((id, team)) = pattern.id().zip(self.team_lines.get(pattern)) else { continue };
            line.assistants.get_or_insert_with(|| self.assistants.clone());
            let Some((_, locked)) = own.of_id(&id).next() else { continue };
            let mut plain = ManifestLine {
                alias: team.alias.as_ref().map(|_| id.name().to_owned()),
                url: team.url.as_ref().map(|_| locked.source.location.clone()),
                pin: team.pin.as_ref().and(locked.source.pin.clone()),
                enabled: team.enabled.map(|_| !locked.disabled),
                ..ManifestLine::default()
            };
            team.answers()
                .for_each(|(name, _)| plain.set_answer(&name, locked.bindings.get(&name)));
            line.inherit(&plain);
        }
    }
}

impl ManifestLine {
    /// Takes from `base` the keys that this line leaves out. A limit on tools only narrows.
    fn inherit(&mut self, base: &Self) {
        // A ref means nothing at another address.
        if self.url.is_none() || self.url == base.url {
            self.url.clone_from(&base.url);
            self.pin = self.pin.take().or_else(|| base.pin.clone());
        }
        self.alias = self.alias.take().or_else(|| base.alias.clone());
        self.assistants = self.assistants.take().or_else(|| base.assistants.clone());
        self.enabled = self.enabled.or(base.enabled);
        self.narrow(&base.limit());
        let own: Bindings = self.answers().collect();
        for (name, answer) in base.answers().filter(|(name, _)| !own.contains_key(name)) {
            self.set_answer(&name, Some(&answer));
        }
    }

    /// The keys that [`Self::inherit`] would not give back.
    pub(super) fn without(&self, base: &Self) -> Self {
        let mut line = self.clone();
        if self.url == base.url {
            line.url = None;
            line.pin.take_if(|_| self.pin == base.pin);
        }
        line.alias.take_if(|_| self.alias == base.alias);
        line.assistants.take_if(|_| self.assistants == base.assistants);
        line.enabled.take_if(|_| self.enabled == base.enabled);
        line.tools.take_if(|_| self.tools == base.tools);
        if self.excluded_tools == base.excluded_tools {
            line.excluded_tools.clear();
        }
        for (name, _) in self.answers().filter(|own| base.answers().any(|it| it == *own)) {
            line.set_answer(&name, None);
        }
        line
    }
}
