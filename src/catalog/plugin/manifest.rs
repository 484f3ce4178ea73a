//! What one plugin holds, by its `plugin.json`, its marketplace's listing and the usual folders.

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;

use super::declared::{self, PLUGIN_FILE, ServerSource};
use super::marketplace::Listing;
use super::origin::{PluginSource, inner_path};
use crate::bundle::manifest::UserOption;
use crate::catalog::join;
use crate::catalog::mcp_file;
use crate::catalog::package::Package;
use crate::catalog::references::UserOptions;
use crate::catalog::skills::{self, Skill};
use crate::formats::json::{self, Dialect, Node};
use crate::formats::shape::Place;
use crate::source::{EntryKind, Tree};
use crate::sys::blob::{Blob, Files};

pub struct Plugin<'a> {
    pub name: &'a str,
    /// `None` where only Claude Code can fetch the files.
    root: Option<Tree>,
    /// Where its files are said to be in the scan's findings.
    pub place: &'a str,
    /// `plugin.json`, then the listing, which adds to it.
    manifests: [Value; 2],
    /// Plugins that are all the top of one repository share its `skills`, and each lists its own.
    pub picks_skills: bool,
    pub options: UserOptions,
    /// As they are written; of two with one name, the later.
    pub servers: IndexMap<String, Value>,
    /// The paths and URLs of its bundles.
    pub bundles: Vec<String>,
}

impl<'a> Plugin<'a> {
    /// What it reads goes to `package` for the scan, as does what cannot be found.
    pub fn read(
        name: &'a str,
        root: Option<Tree>,
        place: &'a str,
        listing: &Listing,
        package: &mut Package,
    ) -> Result<Self> {
        let own = root.as_ref().map(|root| read_json(root, PLUGIN_FILE)).transpose()?.flatten();
        let is_top = matches!(&listing.origin, PluginSource::Folder(dir) if dir.is_empty());
        let mut plugin = Self {
            name,
            root,
            place,
            manifests: [own.unwrap_or_default(), listing.fields.clone()],
            picks_skills: is_top && !listing.fields["skills"].is_null(),
            options: UserOptions::new(),
            servers: IndexMap::new(),
            bundles: Vec::new(),
        };
        plugin.text(PLUGIN_FILE, package)?;
        let nodes: Vec<_> = plugin.tables().map(Node::of).collect();
        let tables: Vec<_> = nodes.iter().map(|node| Place::new(node, "")).collect();
        for (_, option) in tables.iter().flat_map(declared::options) {
            // serde's message may quote a value, which may be a secret.
            let read = UserOption::deserialize(option.node.to_value()).ok().with_context(|| {
                format!(
                    "the option \"{}\" is malformed; `rigger validate` shows its author how",
                    option.key
                )
            })?;
            plugin.options.insert(option.key.to_owned(), read);
        }
        for source in declared::server_sources(&tables) {
            plugin.load_servers(source, package)?;
        }
        for key in ["mcpServers", "hooks", "skills", "agents", "commands"] {
            for path in plugin.declared(key).filter_map(Value::as_str) {
                let is_download = path.contains("://") && plugin.bundles.iter().any(|b| b == path);
                if plugin.root.is_some() && !is_download && plugin.kind(path)?.is_none() {
                    package.left_out.push(format!("{key} at {path}: not found in the plugin"));
                }
            }
        }
        Ok(plugin)
    }

    /// Each value under `key`, which may hold one or a list.
    pub fn declared(&self, key: &'a str) -> impl Iterator<Item = &Value> {
        self.tables().flat_map(move |table| one_or_many(&table[key]))
    }

    /// The objects that may declare a component.
    fn tables(&self) -> impl Iterator<Item = &Value> {
        self.manifests.iter().flat_map(|fields| [fields, &fields["experimental"]])
    }

    /// The paths under `key` that stay inside the plugin.
    pub fn paths(&self, key: &'a str) -> impl Iterator<Item = String> {
        self.declared(key).filter_map(Value::as_str).filter_map(inner_path)
    }

    /// How Claude Code begins the names of a server's tools.
    pub fn tool_prefix(&self, server: &str) -> String {
        let plugin = self.manifests[0]["name"].as_str().unwrap_or(self.name);
        format!("mcp__plugin_{plugin}_{server}")
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.manifests.iter().flat_map(dependencies)
    }

    pub fn kind(&self, path: &str) -> Result<Option<EntryKind>> {
        match (&self.root, inner_path(path)) {
            (Some(root), Some(path)) => root.kind(&path),
            _ => Ok(None),
        }
    }

    pub fn file(&self, path: &str) -> Result<Option<Blob>> {
        match (&self.root, inner_path(path)) {
            (Some(root), Some(path)) => root.file(&path),
            _ => Ok(None),
        }
    }

    pub fn text(&self, path: &str, package: &mut Package) -> Result<Option<String>> {
        let Some(blob) = self.file(path)? else { return Ok(None) };
        let text = blob.text().with_context(|| join(self.place, path))?;
        package.read.insert(join(self.place, path), blob);
        Ok(Some(text))
    }

    pub fn files(&self, dir: &str, package: &mut Package) -> Result<Files> {
        let Some(root) = &self.root else { return Ok(Files::new()) };
        let files = crate::catalog::unused::files(root, dir, package)?;
        package.note_read(&join(self.place, dir), &files);
        Ok(files)
    }

    /// The documents of a component: its usual file, the files under `key`, and what is inline.
    pub fn documents(&self, key: &'a str, usual_file: &str) -> Result<Vec<Value>> {
        let paths: IndexSet<_> =
            [usual_file.to_owned()].into_iter().chain(self.paths(key)).collect();
        let mut documents = Vec::new();
        for (root, path) in self.root.iter().flat_map(|root| paths.iter().map(move |p| (root, p))) {
            documents.extend(read_any_json(root, path)?);
        }
        documents.extend(self.declared(key).filter(|value| value.is_object()).cloned());
        Ok(documents)
    }

    /// Listed folders add to `skills`. A plugin with neither may be one skill itself.
    pub fn skills(&self) -> Result<Vec<Skill>> {
        let Some(root) = &self.root else { return Ok(Vec::new()) };
        let usual = (!self.picks_skills).then(|| "skills".to_owned());
        let mut dirs = IndexSet::new();
        for top in usual.into_iter().chain(self.paths("skills")) {
            dirs.extend(skills::folders(root, &top, 1)?);
        }
        if dirs.is_empty() {
            dirs.extend(skills::folders(root, "", 0)?);
        }
        Ok(dirs.iter().map(|dir| Skill::read(root, dir, self.name)).collect())
    }

    fn load_servers(&mut self, source: ServerSource, package: &mut Package) -> Result<()> {
        let servers = match source {
            ServerSource::Bundle(_, path) => {
                self.bundles.push(path.to_owned());
                return Ok(());
            }
            ServerSource::File(path) => {
                let Some(text) = self.text(path, package)? else { return Ok(()) };
                mcp_file::read(&join(self.place, path), &text)?
            }
            ServerSource::Inline(table) => mcp_file::in_table("mcpServers", &table)?,
        };
        self.servers.extend(servers.into_iter().map(|server| (server.name, server.config)));
        Ok(())
    }
}

pub fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The names of the plugins that a manifest needs; `name@marketplace` is one from elsewhere.
pub fn dependencies(fields: &Value) -> impl Iterator<Item = &str> {
    let listed = one_or_many(&fields["dependencies"]).iter();
    listed.filter_map(|other| other.as_str().or_else(|| other["name"].as_str()))
}

/// A file that must hold an object.
pub fn read_json(tree: &Tree, path: &str) -> Result<Option<Value>> {
    let value = read_any_json(tree, path)?;
    ensure!(
        value.as_ref().is_none_or(Value::is_object),
        "{} is not an object",
        tree.describe(path)
    );
    Ok(value)
}

fn read_any_json(tree: &Tree, path: &str) -> Result<Option<Value>> {
    let Some(text) = tree.text(path)? else { return Ok(None) };
    let root = json::parse(&text, Dialect::Jsonc).with_context(|| tree.describe(path))?;
    Ok(root.as_ref().map(Node::to_value))
}
