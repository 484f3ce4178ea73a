//! `rigger.lock`: what a manifest resolved to, for teammates and other machines to reproduce.

mod merge;
mod read;
mod unknown;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::unknown::UnknownKeys;
use super::manifest::{Assistants, Pattern};
use super::record::{Origin, Record};
use crate::mcp::input::{Binding, Bindings};
use crate::mcp::packages::Pins;
use crate::mcp::tools::{Definitions, Limit};
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::Address;
use crate::source::{Locator, Revision, SourcePlace};
use crate::sys::digest::Digest;
use crate::sys::machine::{LOCK_FILE, Machine, real_path, slashed};

const VERSION: u32 = 2;
const HOME: &str = "${HOME}";

pub type EntryKey = (QualifiedId, AssistantId);

/// What `mcp test --pin` saw, by entry and server. No update changes it.
pub type PinnedTools = BTreeMap<(QualifiedId, String), Definitions>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lock {
    pub entries: BTreeMap<EntryKey, LockedEntry>,
    /// For the manifest's lines whose outcome the entries alone do not tell.
    pub requests: BTreeMap<Pattern, Resolution>,
    pub tools: PinnedTools,
    /// What the file said of each entry beyond `Locked`. It outlives an update of the entry.
    written: BTreeMap<EntryKey, TableOrigin>,
    written_sources: BTreeMap<String, Origin>,
    /// By a source's name, a request's id, or a server's entry and name.
    unknown_in_blocks: BTreeMap<String, UnknownKeys>,
    unknown: UnknownKeys,
}

#[derive(Debug, Clone, PartialEq)]
struct TableOrigin {
    /// In its block's `assistants`.
    position: usize,
    unknown: UnknownKeys,
}

/// What a line asked for, and the entries that it got. A pack or pattern has one, and so has an
/// entry that some of its assistants cannot take.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Resolution {
    pub assistants: Assistants,
    pub except: BTreeSet<String>,
    pub members: BTreeSet<QualifiedId>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockedEntry {
    /// Its location may be relative to the manifest, or start with `~`.
    pub source: Origin,
    /// Never a command: those are personal.
    pub bindings: Bindings,
    pub requires: BTreeSet<QualifiedId>,
    /// `None` for an entry that has not been read since version 1.
    pub content: Option<Digest>,
    pub alias: Option<String>,
    pub pins: Pins,
    pub limit: Limit,
    pub disabled: bool,
    /// The project had these resources before the entry came, so no teammate's `remove` takes them.
    preexisting: BTreeSet<String>,
}

/// A local site's lock is nobody's business but rigger's, so it stays out of the project.
pub fn path(machine: &Machine, site: &Site) -> PathBuf {
    let dir = match site {
        Site::User => machine.own_dir(),
        Site::Project(root) => root.clone(),
        Site::Local(root) => {
            machine.own_dir().join("local").join(Digest::of(slashed(root)).short())
        }
    };
    dir.join(LOCK_FILE)
}

/// A binding as teammates get it.
fn shared(binding: &Binding) -> Binding {
    if matches!(binding, Binding::Command(_)) { Binding::Launcher } else { binding.clone() }
}

/// A binding as a lock has it. The user's goes into dotfiles, so it does not spell out the home.
pub fn portable_binding(binding: &Binding, machine: &Machine, site: &Site) -> Binding {
    let portable = |value: &String| match Path::new(value).strip_prefix(&machine.home) {
        Ok(rest) => format!("{HOME}/{}", slashed(rest)).trim_end_matches('/').to_owned(),
        Err(_) => value.clone(),
    };
    match binding {
        Binding::Values(values) if *site == Site::User => {
            Binding::Values(values.iter().map(portable).collect())
        }
        _ => shared(binding),
    }
}

/// A locked source as this machine reaches it.
pub fn resolve(source: &Origin, root: &Path, machine: &Machine) -> Result<Origin> {
    Ok(Origin {
        location: Locator::parse(&source.location, root, &machine.home)?.location(),
        ..source.clone()
    })
}

impl LockedEntry {
    /// `location` is the record's source in its portable form.
    pub fn of(record: &Record, location: String, machine: &Machine) -> Self {
        let kept = record.claims.iter().filter(|claim| claim.preexisting);
        let kept = kept.filter_map(|claim| resource_id(&claim.address, record.site.team()?));
        let portable =
            |(name, it): (&String, _)| (name.clone(), portable_binding(it, machine, &record.site));
        Self {
            source: Origin { location, ..record.source.clone() },
            bindings: record.bindings.iter().map(portable).collect(),
            requires: record.requires.clone(),
            content: record.content,
            alias: record.alias.clone(),
            pins: record.pins.clone(),
            limit: record.limit.clone(),
            disabled: record.disabled,
            preexisting: kept.collect(),
        }
    }

    /// Whether a project's `record` is of this very version, with these answers.
    pub fn is_met_by(&self, record: &Record) -> bool {
        let own = record.bindings.iter().map(|(name, binding)| (name.clone(), shared(binding)));
        self.source.revision == record.source.revision
            && self.source.plugin_commit == record.source.plugin_commit
            && self.source.pin == record.source.pin
            && self.alias == record.alias
            && self.pins == record.pins
            && self.limit == record.limit
            && self.disabled == record.disabled
            && self.bindings == own.collect()
    }

    /// Whether its source is a part of the project, so that any pull may have changed it.
    pub fn follows_project(&self) -> bool {
        self.source.location.starts_with('.') && self.source.revision == Revision::default()
    }

    /// What was there before differs from clone to clone, and the first to install has the say.
    /// A hash that is not known differs from none.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.source, &self.bindings, &self.requires, &self.alias, self.disabled)
            == (&other.source, &other.bindings, &other.requires, &other.alias, other.disabled)
            && self.pins == other.pins
            && self.limit == other.limit
            && self.content.zip(other.content).is_none_or(|(own, other)| own == other)
    }

    pub fn was_preexisting(&self, address: &Address, root: &Path) -> bool {
        !self.preexisting.is_empty()
            && resource_id(address, root).is_some_and(|id| self.preexisting.contains(&id))
    }
}

/// Names a resource of the project without giving its path.
fn resource_id(address: &Address, root: &Path) -> Option<String> {
    let file = slashed(address.file().strip_prefix(root).ok()?);
    Some(Digest::of(format!("{file} {}", address.part().unwrap_or_default())).short())
}

/// The root of the outermost project that `root` lies in.
fn outermost<'r>(root: &'r Path, home: &Path) -> &'r Path {
    super::manifest::enclosing(root, home).pop().unwrap_or(root)
}

/// Whether a teammate can reach the source: it is a URL, or lies inside the project.
pub fn is_reachable(locator: &Locator, root: &Path, home: &Path) -> bool {
    match &locator.place {
        SourcePlace::Path(path) => real_path(path).starts_with(outermost(root, home)),
        _ => !locator.location().starts_with("file:"),
    }
}

/// A local source without the user's name, where it lies in `root` or the home.
pub fn portable_location(locator: &Locator, root: &Path, home: &Path) -> String {
    let SourcePlace::Path(path) = &locator.place else { return locator.location() };
    let below = |path: &Path, base: &Path, start: &str| {
        Some(format!("{start}/{}", slashed(path.strip_prefix(base).ok()?)))
    };
    // The manifest, as the source of its servers, may be a link from elsewhere.
    let real = if crate::sys::machine::is_manifest(path) { path.clone() } else { real_path(path) };
    let top = outermost(root, home);
    let mut bases = root.ancestors().take_while(|dir| dir.starts_with(top)).enumerate();
    let relative = bases.find_map(|(up, base)| {
        below(&real, base, &if up == 0 { ".".to_owned() } else { vec![".."; up].join("/") })
    });
    let Some(place) = relative.or_else(|| below(path, home, "~")) else {
        return locator.location();
    };
    match &locator.subdir {
        Some(subdir) => format!("{}//{subdir}", place.trim_end_matches('/')),
        None => place,
    }
}

impl Lock {
    /// The entry for each of its assistants.
    pub fn of_id<'a>(
        &'a self,
        id: &'a QualifiedId,
    ) -> impl Iterator<Item = (AssistantId, &'a LockedEntry)> + Clone {
        let from = self.entries.range((id.clone(), AssistantId::ALL[0])..);
        from.take_while(move |((other, _), _)| other == id).map(|(key, locked)| (key.1, locked))
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let mut pairs = self.entries.iter().zip(&other.entries);
        self.requests == other.requests
            && self.tools == other.tools
            && self.entries.len() == other.entries.len()
            && pairs.all(|(own, other)| own.0 == other.0 && own.1.agrees_with(other.1))
    }

    pub fn assistants_of(&self, id: &QualifiedId) -> Assistants {
        self.of_id(id).map(|(assistant, _)| assistant).collect()
    }

    /// A warning for each assistant and key of a later release.
    pub fn passed_over(&self) -> Vec<String> {
        let entries = self.written.values().map(|written| &written.unknown);
        let tables = entries.chain(self.unknown_in_blocks.values()).chain([&self.unknown]);
        let keys: BTreeSet<_> = tables.flat_map(|unknown| &unknown.names).collect();
        let mut warnings =
            AssistantId::passed_over(LOCK_FILE, self.entries.keys().map(|key| key.1));
        warnings.extend(keys.iter().map(|key| {
            format!("{LOCK_FILE}: skipping the unknown key \"{key}\"; a newer rigger may know it")
        }));
        warnings
    }
}
