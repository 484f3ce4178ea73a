//! Reads `rigger.lock`. In version 1 each entry's block names its source in full.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::unknown::{KeyNames, UnknownKeys};
use super::{Lock, LockedEntry, Resolution, TableOrigin, VERSION};
use crate::formats::document::check_toml_size;
use crate::formats::json::SyntaxError;
use crate::mcp::input::Binding;
use crate::mcp::packages::Pins;
use crate::mcp::tools::{Definitions, Limit};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId};
use crate::model::text;
use crate::source::{Locator, Revision, SourcePlace};
use crate::store::manifest::{Assistants, Pattern};
use crate::store::record::Origin;
use crate::store::{Versioned, ensure_known_version};
use crate::sys::digest::Digest;

#[derive(Deserialize)]
struct LockFile {
    version: u32,
    #[serde(default)]
    source: Vec<SourceBlock>,
    #[serde(default)]
    request: Vec<RequestBlock>,
    #[serde(default)]
    entry: Vec<EntryBlock>,
    #[serde(default)]
    tools: Vec<ToolsBlock>,
    #[serde(flatten)]
    unknown: KeyNames,
}

#[derive(Deserialize)]
struct SourceBlock {
    name: String,
    url: String,
    #[serde(flatten)]
    version: LockedVersion,
    #[serde(flatten)]
    unknown: KeyNames,
}

#[derive(Deserialize)]
struct LockedVersion {
    #[serde(default)]
    registered: bool,
    #[serde(rename = "ref")]
    pin: Option<String>,
    version: Option<String>,
    commit: Option<String>,
    sha256: Option<String>,
}

#[derive(Deserialize)]
struct RequestBlock {
    id: Pattern,
    assistants: Assistants,
    #[serde(default)]
    except: BTreeSet<String>,
    #[serde(default)]
    members: BTreeSet<QualifiedId>,
    #[serde(flatten)]
    unknown: KeyNames,
}

#[derive(Deserialize)]
struct EntryBlock {
    id: QualifiedId,
    assistants: Vec<AssistantId>,
    /// With `version`, in place of its `[[source]]`.
    source: Option<String>,
    #[serde(flatten)]
    version: LockedVersion,
    plugin_commit: Option<String>,
    hash: Option<Digest>,
    #[serde(rename = "as")]
    alias: Option<String>,
    enabled: Option<bool>,
    #[serde(default)]
    pins: Pins,
    #[serde(flatten)]
    limit: Limit,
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
    unknown: KeyNames,
}

#[derive(Deserialize)]
struct ToolsBlock {
    id: QualifiedId,
    server: String,
    #[serde(default)]
    tool: Definitions,
    #[serde(flatten)]
    unknown: KeyNames,
}

impl LockedVersion {
    fn of(&self, location: &str) -> Result<Origin, &'static str> {
        let is_remote = || {
            Locator::parse(location, Path::new("/"), Path::new("/"))
                .is_ok_and(|locator| !matches!(locator.place, SourcePlace::Path(_)))
        };
        if self.commit.is_none() && self.sha256.is_none() && is_remote() {
            return Err("there is no commit or sha256, so nothing pins the content");
        }
        let revision = Revision {
            version: self.version.clone(),
            commit: self.commit.clone(),
            sha256: self.sha256.clone(),
            ..Revision::default()
        };
        let (location, pin) = (location.to_owned(), self.pin.clone());
        Ok(Origin { location, pin, registered: self.registered, revision, ..Origin::default() })
    }
}

impl EntryBlock {
    fn locked(&self, sources: &BTreeMap<String, Origin>) -> Result<LockedEntry, &'static str> {
        if self.assistants.is_empty() {
            return Err("the entry names no assistant");
        }
        if !self.secrets.values().all(|variable| text::is_identifier(variable)) {
            return Err("a secret must name a variable");
        }
        let source = match &self.source {
            Some(location) => self.version.of(location)?,
            None => sources.get(&*self.id.catalog).ok_or("no [[source]] has its name")?.clone(),
        };
        let secrets = self.secrets.iter().map(|(name, it)| (name, Binding::Variable(it.clone())));
        let launched = self.launched.iter().map(|name| (name, Binding::Launcher));
        let settings = self.settings.iter().map(|(name, it)| (name, Binding::Values(it.clone())));
        let bindings = secrets.chain(launched).chain(settings);
        Ok(LockedEntry {
            source: Origin { plugin_commit: self.plugin_commit.clone(), ..source },
            bindings: bindings.map(|(name, binding)| (name.clone(), binding)).collect(),
            requires: self.requires.clone(),
            content: self.hash,
            alias: self.alias.clone(),
            pins: self.pins.clone(),
            limit: self.limit.clone(),
            disabled: self.enabled == Some(false),
            preexisting: self.preexisting.clone(),
        })
    }
}

impl Lock {
    pub fn parse(path: &Path, source: &str) -> Result<Self> {
        let source = text::without_bom(source);
        let invalid = |why: String| {
            Failure::request(format!("{} is invalid at {why}", path.display()))
                .hint("restore it from git")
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
        // Only a lock with unknown keys pays for the second parse.
        let document = std::cell::LazyCell::new(|| {
            source.replace("\r\n", "\n").parse::<toml_edit::DocumentMut>().unwrap_or_default()
        });
        let unknown_in = |list: &str, index: usize, names: &KeyNames| {
            let table = || document.get(list)?.as_array_of_tables()?.get(index);
            let table = if names.is_empty() { None } else { table() };
            table.map(|table| UnknownKeys::of(table, Some(list), names)).unwrap_or_default()
        };
        let (mut lock, mut sources) = (Self::default(), BTreeMap::new());
        if !file.unknown.is_empty() {
            lock.unknown = UnknownKeys::of(&document, None, &file.unknown);
        }
        for (index, SourceBlock { name, url, version, unknown }) in file.source.iter().enumerate() {
            let origin = version.of(url).map_err(|flaw| invalid(format!("{name}: {flaw}")))?;
            if sources.insert(name.clone(), origin.clone()).is_some_and(|other| other != origin) {
                return Err(
                    invalid(format!("the source {name} is locked twice; keep one block")).into()
                );
            }
            lock.keep_unknown(name.clone(), unknown_in("source", index, unknown));
        }
        for (index, block) in file.request.into_iter().enumerate() {
            let RequestBlock { id, assistants, except, members, unknown } = block;
            lock.keep_unknown(id.to_string(), unknown_in("request", index, &unknown));
            lock.requests.insert(id, Resolution { assistants, except, members });
        }
        for (index, block) in file.entry.iter().enumerate() {
            let id = &block.id;
            let locked = block.locked(&sources).map_err(|flaw| invalid(format!("{id}: {flaw}")))?;
            let unknown = unknown_in("entry", index, &block.unknown);
            for (position, assistant) in block.assistants.iter().enumerate() {
                let key = (id.clone(), *assistant);
                lock.written
                    .insert(key.clone(), TableOrigin { position, unknown: unknown.clone() });
                if lock.entries.insert(key, locked.clone()).is_some_and(|other| other != locked) {
                    let why = format!("{id} is locked twice for {assistant}; keep one block");
                    return Err(invalid(why).into());
                }
            }
        }
        for (index, ToolsBlock { id, server, tool, unknown }) in file.tools.into_iter().enumerate()
        {
            lock.keep_unknown(format!("{id} {server}"), unknown_in("tools", index, &unknown));
            let key = (id.clone(), server);
            if lock.tools.insert(key, tool.clone()).is_some_and(|other| other != tool) {
                return Err(
                    invalid(format!("the tools of {id} are pinned twice; keep one block")).into()
                );
            }
        }
        Ok(Self { written_sources: sources, ..lock })
    }

    fn keep_unknown(&mut self, block: String, keys: UnknownKeys) {
        if !keys.names.is_empty() {
            self.unknown_in_blocks.insert(block, keys);
        }
    }
}
