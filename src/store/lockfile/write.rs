//! Writes `rigger.lock`: sorted blocks that stand alone, so that branches merge.

use std::collections::BTreeMap;

use toml_edit::{Array, Value};

use super::unknown::UnknownKeys;
use super::{Lock, LockedEntry, Resolution, VERSION};
use crate::mcp::input::Binding;
use crate::mcp::tools::{Definitions, quoted};
use crate::store::record::Origin;

const HEADER: &str = "# Written by rigger. Commit it; `rigger sync` makes a clone match it.";

#[derive(Default)]
struct LockTable(Vec<String>);

impl LockTable {
    fn add(&mut self, key: &str, value: impl Into<Value>) {
        self.0.push(format!("{key} = {}", value.into()));
    }

    fn add_list(&mut self, key: &str, items: impl IntoIterator<Item = impl ToString>) {
        let list: Array = items.into_iter().map(|item| item.to_string()).collect();
        if !list.is_empty() {
            self.add(key, list);
        }
    }

    fn add_origin(
        &mut self,
        key: &str,
        Origin { location, pin, registered, revision, .. }: &Origin,
    ) {
        self.add(key, location);
        if *registered {
            self.add("registered", true);
        }
        let (version, commit, sha256) = (&revision.version, &revision.commit, &revision.sha256);
        for (key, value) in
            [("ref", pin), ("version", version), ("commit", commit), ("sha256", sha256)]
        {
            value.iter().for_each(|value| self.add(key, value));
        }
    }

    fn add_entry(&mut self, locked: &LockedEntry, source: &Origin) {
        if without_plugin(&locked.source) != *source {
            self.add_origin("source", &locked.source);
        }
        locked.source.plugin_commit.iter().for_each(|commit| self.add("plugin_commit", commit));
        locked.content.iter().for_each(|hash| self.add("hash", hash.to_string()));
        locked.alias.iter().for_each(|name| self.add("as", name));
        for (request, version) in &locked.pins {
            self.add(&format!("pins.{}", toml_edit::Key::new(request)), version);
        }
        locked.limit.kept.iter().for_each(|names| self.add("tools", Array::from_iter(names)));
        self.add_list("excludeTools", &locked.limit.excluded);
        if locked.disabled {
            self.add("enabled", false);
        }
        let mut launched = Vec::new();
        for (name, binding) in &locked.bindings {
            let key = toml_edit::Key::new(name);
            match binding {
                Binding::Variable(variable) => self.add(&format!("secrets.{key}"), variable),
                Binding::Values(values) => {
                    self.add(&format!("settings.{key}"), Array::from_iter(values));
                }
                Binding::Command(_) | Binding::Launcher => launched.push(name),
            }
        }
        self.add_list("launched", launched);
        self.add_list("requires", &locked.requires);
        self.add_list("preexisting", &locked.preexisting);
    }

    fn add_resolution(&mut self, Resolution { assistants, except, members }: &Resolution) {
        self.add("assistants", Array::from_iter(assistants.iter().map(|id| id.as_str())));
        self.add_list("except", except);
        // One to a line, so that a new member is one line of a diff.
        let lines = members.iter().map(|id| format!("    {},\n", Value::from(id.to_string())));
        self.0.push(format!("members = [\n{}]", lines.collect::<String>()));
    }

    /// A line for each field, so that a diff shows just what changed.
    fn add_tools(&mut self, tools: &Definitions) {
        for (name, fields) in tools {
            let name = quoted(name);
            let line = |(key, text): (&String, &String)| {
                format!("tool.{name}.{} = {}", toml_edit::Key::new(key), quoted(text))
            };
            self.0.extend(fields.iter().map(line));
            self.0.extend(fields.is_empty().then(|| format!("tool.{name} = {{}}")));
        }
    }

    fn text(self, list: &str, unknown: &UnknownKeys) -> String {
        format!("\n[[{list}]]\n{}{}", unknown.among(self.0), unknown.tables)
    }
}

fn without_plugin(origin: &Origin) -> Origin {
    Origin { plugin_commit: None, ..origin.clone() }
}

impl Lock {
    /// For each source's name, the version that most of its entries have. The one in the file
    /// counts double, so that a small change does not rewrite every block.
    pub fn sources(&self) -> BTreeMap<&str, Origin> {
        let all =
            Vec::from_iter(self.entries.iter().map(|((id, _), it)| (&id.catalog, &it.source)));
        let mut counts: BTreeMap<(&str, Origin), usize> = BTreeMap::new();
        for run in all.chunk_by(PartialEq::eq) {
            *counts.entry((run[0].0, without_plugin(run[0].1))).or_default() += run.len();
        }
        let mut ranked = Vec::from_iter(counts);
        ranked.sort_by_key(|((name, origin), count)| {
            let is_written = self.written_sources.get(*name) == Some(origin);
            (count << usize::from(is_written), is_written, origin.pin.is_none())
        });
        ranked.into_iter().map(|(source, _)| source).collect()
    }

    /// Whether it holds nothing, and so needs no file.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
            && self.requests.is_empty()
            && self.tools.is_empty()
            && self.unknown.names.is_empty()
    }

    pub fn render(&self) -> String {
        let none = UnknownKeys::default();
        let unknown_in = |block: &str| self.unknown_in_blocks.get(block).unwrap_or(&none);
        let version = self.unknown.among(vec![format!("version = {VERSION}")]);
        let (mut out, sources) = (format!("{HEADER}\n{version}"), self.sources());
        for (name, origin) in &sources {
            let mut block = LockTable::default();
            block.add("name", *name);
            block.add_origin("url", origin);
            out += &block.text("source", unknown_in(name));
        }
        for (pattern, resolution) in &self.requests {
            let mut block = LockTable::default();
            block.add("id", pattern.to_string());
            block.add_resolution(resolution);
            out += &block.text("request", unknown_in(&pattern.to_string()));
        }
        let mut entries: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key @ (id, assistant), locked) in &self.entries {
            let (position, unknown) =
                self.written.get(key).map_or((usize::MAX, &none), |it| (it.position, &it.unknown));
            entries.entry((id, locked, unknown)).or_default().push((position, *assistant));
        }
        let mut entries = Vec::from_iter(entries);
        // By assistant and not by hash, so that a release does not reorder an entry's blocks.
        entries.sort_by_key(|((id, ..), assistants)| (*id, assistants[0].1));
        for ((id, locked, unknown), mut assistants) in entries {
            // Only the release that knows an assistant knows its place in the list.
            if assistants.iter().any(|(_, assistant)| !assistant.is_known()) {
                assistants.sort();
            }
            let mut block = LockTable::default();
            block.add("id", id.to_string());
            block.add_list("assistants", assistants.iter().map(|(_, assistant)| assistant));
            block.add_entry(locked, &sources[&*id.catalog]);
            out += &block.text("entry", unknown);
        }
        for ((id, server), tools) in &self.tools {
            let mut block = LockTable::default();
            block.add("id", id.to_string());
            block.add("server", server);
            block.add_tools(tools);
            out += &block.text("tools", unknown_in(&format!("{id} {server}")));
        }
        out + &self.unknown.tables
    }
}
