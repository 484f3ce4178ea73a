//! `rigger.lock`: what a project has installed, for teammates to reproduce.
//!
//! Each entry is a block that stands alone, so that branches which touch different entries merge.

mod unknown;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use self::unknown::UnknownKeys;
use super::record::{Origin, Record};
use super::{Versioned, ensure_known_version};
use crate::formats::document::check_toml_size;
use crate::formats::json::SyntaxError;
use crate::mcp::input::{Binding, Bindings};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId};
use crate::model::text;
use crate::resource::Address;
use crate::source::{Locator, Place, Revision};
use crate::sys::digest::Digest;
use crate::sys::machine::{LOCK_FILE, Machine, real_path, slashed};

const VERSION: u32 = 1;
const HEADER: &str = "# Written by rigger. Commit it; `rigger sync` makes a clone match it.";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Lock {
    pub entries: BTreeMap<(QualifiedId, AssistantId), Locked>,
    /// What the file said of each entry beyond `Locked`. It outlives an update of the entry.
    written: BTreeMap<(QualifiedId, AssistantId), Written>,
    unknown: UnknownKeys,
}

#[derive(Debug, Clone, PartialEq)]
struct Written {
    /// In its block's `assistants`.
    position: usize,
    unknown: UnknownKeys,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Locked {
    /// Its location may be relative to the project, or start with `~`.
    pub source: Origin,
    /// Never a command: those are personal.
    pub bindings: Bindings,
    pub requires: BTreeSet<QualifiedId>,
    /// The project had these resources before the entry came, so no teammate's `remove` takes them.
    preexisting: BTreeSet<String>,
}

#[derive(Deserialize)]
struct LockFile {
    version: u32,
    #[serde(default)]
    entry: Vec<Block>,
    #[serde(flatten)]
    unknown: unknown::Names,
}

#[derive(Deserialize)]
struct Block {
    id: QualifiedId,
    assistants: Vec<AssistantId>,
    source: String,
    #[serde(default)]
    registered: bool,
    #[serde(rename = "ref")]
    pin: Option<String>,
    version: Option<String>,
    commit: Option<String>,
    sha256: Option<String>,
    plugin_commit: Option<String>,
    #[serde(default)]
    requires: BTreeSet<QualifiedId>,
    #[serde(default)]
    secrets: BTreeMap<String, String>,
    #[serde(default)]
    launched: Vec<String>,
    #[serde(default)]
    settings: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    preexisting: BTreeSet<String>,
    #[serde(flatten)]
    unknown: unknown::Names,
}

impl Block {
    fn flaw(&self) -> Option<&'static str> {
        let is_remote = || {
            Locator::parse(&self.source, Path::new("/"), Path::new("/"))
                .is_ok_and(|locator| !matches!(locator.place, Place::Path(_)))
        };
        if self.assistants.is_empty() {
            Some("the entry names no assistant")
        } else if !self.secrets.values().all(|variable| text::is_identifier(variable)) {
            Some("a secret must name a variable")
        } else if self.commit.is_none() && self.sha256.is_none() && is_remote() {
            Some("the entry has no commit or sha256, so nothing pins its content")
        } else {
            None
        }
    }
}

/// A binding as teammates get it.
fn shared(bindings: &Bindings) -> Bindings {
    let share = |binding: &Binding| {
        if matches!(binding, Binding::Command(_)) { Binding::Launcher } else { binding.clone() }
    };
    bindings.iter().map(|(name, binding)| (name.clone(), share(binding))).collect()
}

/// A locked source as this machine reaches it.
pub fn resolve(source: &Origin, root: &Path, machine: &Machine) -> Result<Origin> {
    Ok(Origin {
        location: Locator::parse(&source.location, root, &machine.home)?.location(),
        ..source.clone()
    })
}

impl Locked {
    /// `location` is the record's source in its portable form.
    pub fn of(record: &Record, location: String, root: &Path) -> Self {
        let kept = record.claims.iter().filter(|claim| claim.preexisting);
        Self {
            source: Origin { location, ..record.source.clone() },
            bindings: shared(&record.bindings),
            requires: record.requires.clone(),
            preexisting: kept.filter_map(|claim| resource_id(&claim.address, root)).collect(),
        }
    }

    /// Whether `record` is of this very version, with these answers.
    pub fn is_met_by(&self, record: &Record) -> bool {
        self.source.revision == record.source.revision
            && self.source.plugin_commit == record.source.plugin_commit
            && self.source.pin == record.source.pin
            && self.bindings == shared(&record.bindings)
    }

    /// Whether its source is a part of the project, so that any pull may have changed it.
    pub fn follows_project(&self) -> bool {
        self.source.location.starts_with('.') && self.source.revision == Revision::default()
    }

    /// What was there before differs from clone to clone, and the first to install has the say.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.source, &self.bindings, &self.requires)
            == (&other.source, &other.bindings, &other.requires)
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

/// Whether a teammate can reach the source: it is a URL, or lies inside the project.
pub fn is_reachable(locator: &Locator, root: &Path) -> bool {
    match &locator.place {
        Place::Path(path) => real_path(path).starts_with(root),
        _ => !locator.location().starts_with("file:"),
    }
}

/// A local source without the user's name, where it lies in the project or the home.
pub fn portable_location(locator: &Locator, root: &Path, home: &Path) -> String {
    let Place::Path(path) = &locator.place else { return locator.location() };
    let below = |path: &Path, base: &Path, start: &str| {
        Some(format!("{start}/{}", slashed(path.strip_prefix(base).ok()?)))
    };
    let Some(place) = below(&real_path(path), root, ".").or_else(|| below(path, home, "~")) else {
        return locator.location();
    };
    match &locator.subdir {
        Some(subdir) => format!("{}//{subdir}", place.trim_end_matches('/')),
        None => place,
    }
}

impl Lock {
    pub fn parse(path: &Path, source: &str) -> Result<Self> {
        let source = text::without_bom(source);
        let invalid = |why: String| {
            let is_conflicted = source.lines().any(|line| line.starts_with("<<<<<<<"));
            let hint = if is_conflicted {
                "the lock holds git's conflict markers; take one side with `git checkout --ours rigger.lock`, run `rigger sync`, and install the other side's entries again"
            } else {
                "restore it from git"
            };
            Failure::request(format!("{} is invalid at {why}", path.display())).hint(hint)
        };
        check_toml_size(source).map_err(|error| invalid(error.to_string()))?;
        let file = toml_edit::de::from_str::<LockFile>(source);
        let version = match &file {
            Ok(file) => file.version,
            Err(_) => {
                toml_edit::de::from_str(source).map_or(VERSION, |file: Versioned| file.version)
            }
        };
        ensure_known_version(path, version, VERSION)?;
        let file = file.map_err(|error| {
            let start = error.span().unwrap_or_default().start;
            invalid(SyntaxError::at(source, start, error.message()).to_string())
        })?;
        let mut lock = Self::default();
        let mut unknown_keys = Vec::new();
        if !file.unknown.is_empty() || file.entry.iter().any(|block| !block.unknown.is_empty()) {
            let document: toml_edit::DocumentMut = source.replace("\r\n", "\n").parse()?;
            lock.unknown = UnknownKeys::of(&document, None, &file.unknown);
            let tables = document.get("entry").cloned().unwrap_or_default().into_array_of_tables();
            for (table, block) in tables.unwrap_or_default().iter().zip(&file.entry) {
                unknown_keys.push(UnknownKeys::of(table, Some("entry"), &block.unknown));
            }
        }
        for (index, block) in file.entry.into_iter().enumerate() {
            if let Some(flaw) = block.flaw() {
                return Err(invalid(format!("{}: {flaw}", block.id)).into());
            }
            let secrets = block
                .secrets
                .into_iter()
                .map(|(name, variable)| (name, Binding::Variable(variable)));
            let launched = block.launched.into_iter().map(|name| (name, Binding::Launcher));
            let settings =
                block.settings.into_iter().map(|(name, values)| (name, Binding::Values(values)));
            let revision = Revision {
                version: block.version,
                commit: block.commit,
                sha256: block.sha256,
                ..Revision::default()
            };
            let locked = Locked {
                source: Origin {
                    location: block.source,
                    pin: block.pin,
                    registered: block.registered,
                    plugin_commit: block.plugin_commit,
                    revision,
                    ..Origin::default()
                },
                bindings: secrets.chain(launched).chain(settings).collect(),
                requires: block.requires,
                preexisting: block.preexisting,
            };
            for (position, assistant) in block.assistants.into_iter().enumerate() {
                let unknown = unknown_keys.get(index).cloned().unwrap_or_default();
                lock.written.insert((block.id.clone(), assistant), Written { position, unknown });
                if lock
                    .entries
                    .insert((block.id.clone(), assistant), locked.clone())
                    .is_some_and(|other| other != locked)
                {
                    return Err(invalid(format!(
                        "{} is locked twice for {assistant}; keep one block",
                        block.id
                    ))
                    .into());
                }
            }
        }
        Ok(lock)
    }

    /// A warning for each assistant and key of a later release.
    pub fn passed_over(&self) -> Vec<String> {
        let tables = self.written.values().map(|written| &written.unknown).chain([&self.unknown]);
        let keys: BTreeSet<_> = tables.flat_map(|unknown| &unknown.names).collect();
        let mut warnings =
            AssistantId::passed_over(LOCK_FILE, self.entries.keys().map(|key| key.1));
        warnings.extend(keys.iter().map(|key| {
            format!("{LOCK_FILE}: skipping the unknown key \"{key}\"; a newer rigger may know it")
        }));
        warnings
    }

    /// `None` for a lock that holds nothing, which is no file.
    pub fn render(&self) -> Option<String> {
        let none = UnknownKeys::default();
        let mut blocks: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key @ (id, assistant), locked) in &self.entries {
            let (position, unknown) =
                self.written.get(key).map_or((usize::MAX, &none), |it| (it.position, &it.unknown));
            blocks.entry((id, locked, unknown)).or_default().push((position, *assistant));
        }
        let version = self.unknown.among(vec![format!("version = {VERSION}")]);
        let mut out = format!("{HEADER}\n{version}");
        for ((id, locked, unknown), assistants) in &mut blocks {
            // Only the release that knows an assistant knows its place in the list.
            if assistants.iter().any(|(_, assistant)| !assistant.is_known()) {
                assistants.sort();
            }
            let names: Vec<_> =
                assistants.iter().map(|(_, assistant)| assistant.as_str()).collect();
            let fields = fields(id, locked, &names).into_iter();
            let lines = fields.map(|(key, value)| format!("{key} = {value}")).collect();
            out += &format!("\n[[entry]]\n{}{}", unknown.among(lines), unknown.tables);
        }
        (!blocks.is_empty() || self.unknown != none).then(|| out + &self.unknown.tables)
    }
}

fn fields(
    id: &QualifiedId,
    locked: &Locked,
    assistants: &[&str],
) -> Vec<(String, toml_edit::Value)> {
    let Origin { location, pin, registered, revision, plugin_commit, .. } = &locked.source;
    let mut fields = vec![
        ("id".to_owned(), id.to_string().into()),
        ("assistants".to_owned(), assistants.iter().copied().collect()),
        ("source".to_owned(), location.into()),
    ];
    if *registered {
        fields.push(("registered".to_owned(), true.into()));
    }
    for (key, value) in [
        ("ref", pin),
        ("version", &revision.version),
        ("commit", &revision.commit),
        ("sha256", &revision.sha256),
        ("plugin_commit", plugin_commit),
    ] {
        fields.extend(value.as_ref().map(|value| (key.to_owned(), value.into())));
    }
    let mut launched = Vec::new();
    for (name, binding) in &locked.bindings {
        let key = toml_edit::Key::new(name);
        match binding {
            Binding::Variable(variable) => fields.push((format!("secrets.{key}"), variable.into())),
            Binding::Values(values) => {
                fields.push((format!("settings.{key}"), values.iter().collect()))
            }
            Binding::Command(_) | Binding::Launcher => launched.push(name.clone()),
        }
    }
    let requires = locked.requires.iter().map(ToString::to_string).collect();
    for (key, list) in [
        ("launched", launched),
        ("requires", requires),
        ("preexisting", locked.preexisting.iter().cloned().collect()),
    ] {
        if !list.is_empty() {
            fields.push((key.to_owned(), list.into_iter().collect()));
        }
    }
    fields
}
