//! The one model of a plugin: what it holds for one assistant, whichever formats it comes in.

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::Value;

use super::contents::PartNames;
use super::declared::{self, MCP_FILE, ServerSource};
use super::form::Form;
use super::format::read_json;
use super::marketplace::{Marketplace, PluginListing};
use super::origin::inner_path;
use super::servers;
use crate::bundle::manifest::UserOption;
use crate::catalog::item::{self, SourceItem};
use crate::catalog::mcp_file::{self, UniqueNames};
use crate::catalog::mentions::{Mention, MentionTarget};
use crate::catalog::package::Package;
use crate::catalog::references::{PLUGIN_ROOT, UserOptions};
use crate::catalog::{join, last_name, naming};
use crate::formats::json::Node;
use crate::formats::shape::NodeAt;
use crate::model::names::{self, AssistantId, Nature};
use crate::source::{EntryKind, Tree};
use crate::sys::blob::{Blob, Files};

const NATURES: [Nature; 4] = [Nature::Skill, Nature::Agent, Nature::Command, Nature::Context];

pub struct Plugin<'a> {
    pub name: &'a str,
    pub form: Form,
    /// Where its files are said to be in the scan's findings.
    pub place: &'a str,
    /// Its skills, agents, commands and rules, under their final names.
    pub items: Vec<SourceItem>,
    pub options: UserOptions,
    /// In Claude Code's terms, under their written names; of two with one name, the later.
    pub servers: IndexMap<String, Value>,
    /// The paths and URLs of its bundles.
    pub bundles: Vec<String>,
    pub names: &'a PartNames,
}

impl<'a> Plugin<'a> {
    /// The form for `assistant`, in the folder `root`, with internal parts and without servers.
    /// `source` is the tree that the marketplace is in.
    pub fn read(
        marketplace: &'a Marketplace,
        source: &Tree,
        name: &'a str,
        root: Option<Tree>,
        assistant: Option<AssistantId>,
    ) -> Result<Self> {
        let main = &marketplace.plugins[name];
        let listing = main.for_client(assistant);
        let form = Form::read(root, listing, assistant)?;
        let mut plugin = Self {
            name,
            place: listing.folder().unwrap_or(name),
            items: Vec::new(),
            form,
            options: UserOptions::new(),
            servers: IndexMap::new(),
            bundles: Vec::new(),
            names: &marketplace.names,
        };
        let is_native = assistant == Some(AssistantId::Claude) && plugin.form.format.is_claude();
        let mut left_out = Vec::new();
        for nature in NATURES {
            let mut items = Vec::new();
            // The other clients share one folder of skills, which is Codex's.
            if nature == Nature::Skill && assistant.is_some() && !is_native {
                let codex = Some(AssistantId::Codex);
                let other = main.for_client(codex);
                items = plugin.borrow(source, listing, other, codex, nature, &mut left_out);
            }
            if items.is_empty() {
                items = plugin.form.items(nature, name, &mut left_out);
            }
            if nature == Nature::Context && (plugin.form.is_special || !std::ptr::eq(listing, main))
            {
                items.iter_mut().for_each(|item| item.only_for = assistant);
            }
            if items.is_empty() && !is_native && listing.folder() != main.folder() {
                items = plugin.borrow(source, listing, main, None, nature, &mut left_out);
                // The plugin's root is another folder here.
                items.retain(|item| !item.text.contains(PLUGIN_ROOT));
            }
            plugin.add_items(items, &mut left_out);
        }
        plugin.form.left_out.extend(left_out.into_iter().collect::<IndexSet<_>>());
        Ok(plugin)
    }

    /// The parts that the listing `other` has for `assistant`, with paths from the folder of `own`.
    fn borrow(
        &self,
        source: &Tree,
        own: &PluginListing,
        other: &PluginListing,
        assistant: Option<AssistantId>,
        nature: Nature,
        left_out: &mut Vec<String>,
    ) -> Vec<SourceItem> {
        let (root, way) = match own.folder().zip(other.folder()) {
            Some((here, there)) if here != there => {
                let up = here.split_terminator('/').map(|_| "../").collect::<String>();
                (source.subtree(there).ok(), join(&up, there))
            }
            None if !std::ptr::eq(own, other) => return Vec::new(),
            _ => (self.form.root.clone(), String::new()),
        };
        let Ok(form) = Form::read(root, other, assistant) else { return Vec::new() };
        let mut items = form.items(nature, self.name, left_out);
        items.iter_mut().for_each(|item| item.path = join(&way, &item.path));
        items
    }

    /// `items` are of one nature.
    fn add_items(&mut self, items: Vec<SourceItem>, left_out: &mut Vec<String>) {
        let (mut skills, mut unique) = (IndexSet::new(), UniqueNames::default());
        for mut item in items {
            if item.nature == Nature::Skill && !skills.insert(naming::key(item.nature, &item.name))
            {
                left_out
                    .push(format!("the skill in {}: another is named {}", item.path, item.name));
                continue;
            }
            item.written = unique.claim(&item.written);
            item.name = self.names.of(self.name, item.nature, &item.written);
            self.items.push(item);
        }
    }

    /// Leaves out what is installed only by name.
    pub fn withhold_internal(&mut self) {
        for item in self.items.extract_if(.., |item| item.is_internal) {
            self.form.picks_skills |= item.nature == Nature::Skill;
            self.form
                .left_out
                .push(format!("{}, which is marked internal; name it to install it", item.id()));
        }
    }

    /// The parts that `mention` may mean, of this plugin or another of the source.
    pub fn mentioned(&self, mention: &Mention<'_>) -> Vec<MentionTarget> {
        let (plugin, part) = mention.key();
        let is_own = plugin == self.name || self.form.manifests[0]["name"] == plugin;
        let owner = if is_own { self.name } else { &plugin };
        // Some authors put the plugin's name in front of each agent's, and mention it without.
        let spellings = [part.clone(), naming::prefixed(&plugin, &part)];
        let find = |nature| {
            let is_meant = |item: &&SourceItem| {
                let file = item::stem(last_name(&item.path), nature);
                item.nature == nature && (spellings.contains(&item.written) || file == Some(&part))
            };
            let Some(item) = self.items.iter().filter(|_| is_own).find(is_meant) else {
                let name = spellings.iter().find_map(|it| self.names.find(owner, nature, it))?;
                return Some(MentionTarget { nature, name: name.to_owned(), declared: None });
            };
            let named = MentionTarget::new(nature, &item.name, &item.text);
            Some(MentionTarget {
                declared: named.declared.filter(|it| names::slug(it) == item.name),
                ..named
            })
        };
        [Nature::Skill, Nature::Command, Nature::Agent].into_iter().filter_map(find).collect()
    }

    /// The name that a server is installed under.
    pub fn server_name(&self, written: &str) -> String {
        self.names.of(self.name, Nature::Mcp, &names::slug(written))
    }

    pub fn load_options(&mut self) -> Result<()> {
        let nodes: Vec<_> = self.form.tables().map(Node::of).collect();
        let tables: Vec<_> = nodes.iter().map(|node| NodeAt::new(node, "")).collect();
        for (_, option) in tables.iter().flat_map(declared::options) {
            // serde's message may quote a value, which may be a secret.
            let read = UserOption::deserialize(option.node.to_value()).ok().with_context(|| {
                format!(
                    "the option \"{}\" is malformed; `rigger validate` shows its author how",
                    option.key
                )
            })?;
            self.options.insert(option.key.to_owned(), read);
        }
        Ok(())
    }

    /// What it reads goes to `package` for the scan.
    pub fn load_servers(&mut self, package: &mut Package) -> Result<()> {
        let nodes: Vec<_> = self.form.tables().map(Node::of).collect();
        let tables: Vec<_> = nodes.iter().map(|node| NodeAt::new(node, "")).collect();
        let mut sources: Vec<_> = tables.iter().flat_map(declared::listed_servers).collect();
        let is_claude = self.form.format.is_claude();
        if is_claude || self.form.has_claude_form && sources.is_empty() {
            sources.insert(0, ServerSource::File(MCP_FILE));
        }
        for source in sources {
            let found = match source {
                ServerSource::Bundle(_, path) => {
                    self.bundles.push(path.to_owned());
                    continue;
                }
                ServerSource::File(path) => {
                    let Some(text) = self.text(path, package)? else { continue };
                    mcp_file::read(&join(self.place, path), &text)?
                }
                ServerSource::Inline(table) => mcp_file::in_table("mcpServers", &table)?,
            };
            for mut server in found {
                if !is_claude {
                    let is_file = |path: &str| matches!(self.kind(path), Ok(Some(EntryKind::File)));
                    servers::adapt(&mut server.config, is_file);
                    // Some extensions are built for each release, and their repository lacks that.
                    let is_absent = |path: &&str| matches!(self.kind(path), Ok(None));
                    if let Some(path) = servers::own_program(&server.config).filter(is_absent) {
                        let name = &server.name;
                        package
                            .left_out
                            .push(format!("server {name}: {path} is not in the source"));
                        continue;
                    }
                }
                self.servers.insert(server.name, server.config);
            }
        }
        Ok(())
    }

    /// Gives `package` the manifest for the scan, and all that is left out.
    pub fn report(&self, package: &mut Package) -> Result<()> {
        self.text(self.form.manifest_path, package)?;
        package.left_out.extend(self.form.left_out.iter().cloned());
        for key in ["mcpServers", "hooks", "skills", "agents", "commands", "rules"] {
            for path in self.form.declared(key).filter_map(Value::as_str) {
                let is_download = path.contains("://") && self.bundles.iter().any(|b| b == path);
                if self.form.root.is_some() && !is_download && self.kind(path)?.is_none() {
                    package.left_out.push(format!("{key} at {path}: not found in the plugin"));
                }
            }
        }
        Ok(())
    }

    /// How Claude Code begins the names of a server's tools.
    pub fn tool_prefix(&self, server: &str) -> String {
        let plugin = self.form.manifests[0]["name"].as_str().unwrap_or(self.name);
        format!("mcp__plugin_{plugin}_{server}")
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
    }

    pub fn kind(&self, path: &str) -> Result<Option<EntryKind>> {
        match (&self.form.root, inner_path(path)) {
            (Some(root), Some(path)) => root.kind(&path),
            _ => Ok(None),
        }
    }

    pub fn file(&self, path: &str) -> Result<Option<Blob>> {
        match (&self.form.root, inner_path(path)) {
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

    pub fn files(&self, package: &mut Package) -> Result<Files> {
        let Some(root) = &self.form.root else { return Ok(Files::new()) };
        let files = crate::catalog::unused::files(root, "", package)?;
        package.note_read(self.place, &files);
        Ok(files)
    }

    /// The documents of a component: its usual file, the files under `key`, and what is inline.
    pub fn documents(&self, key: &str, usual_file: &str) -> Result<Vec<Value>> {
        let paths: IndexSet<_> =
            [usual_file.to_owned()].into_iter().chain(self.form.paths(key)).collect();
        let mut documents = Vec::new();
        if let Some(root) = &self.form.root {
            for path in &paths {
                documents.extend(read_json(root, path)?);
            }
        }
        documents.extend(self.form.declared(key).filter(|value| value.is_object()).cloned());
        Ok(documents)
    }
}
