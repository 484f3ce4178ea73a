//! A marketplace's list of plugins, and the copy of it that Claude Code is given.

use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::manifest::{self, Plugin};
use super::origin::PluginSource;
use super::{HOOKS_FILE, MARKETPLACE_FILE, MCP_FILE, PLUGIN_FILE};
use crate::catalog::entry::{Body, Entry};
use crate::catalog::package::Package;
use crate::catalog::references::PLUGIN_ROOT;
use crate::model::names;
use crate::source::Tree;
use crate::sys::blob::Blob;

pub struct Marketplace {
    /// The name that Claude Code knows it by.
    pub name: String,
    /// `marketplace.json` as the source has it; a lone plugin has none.
    pub(super) text: Option<Blob>,
    /// The copy for Claude Code, in which a plugin that rigger copies is at `./plugins/<name>`.
    pub(super) rewritten: Blob,
    pub plugins: IndexMap<String, Listing>,
}

pub struct Listing {
    pub origin: PluginSource,
    /// Any key of `plugin.json` may be among them.
    pub fields: Value,
}

impl Marketplace {
    /// The marketplace beside a `catalog.json`, under the name that its author gave it.
    pub fn of_catalog(tree: &Tree) -> Result<Option<Self>> {
        let Some(file) = manifest::read_json(tree, MARKETPLACE_FILE)? else { return Ok(None) };
        let name = file["name"].as_str().filter(|name| names::is_segment(name));
        let name = name.with_context(|| format!("{MARKETPLACE_FILE} has no usable \"name\""))?;
        Ok(Some(Self::new(name.to_owned(), file, tree.file(MARKETPLACE_FILE)?)))
    }

    /// The marketplace that a source is, or one made for the lone plugin that it is.
    pub fn of_source(tree: &Tree, catalog: &str, root_name: &str) -> Result<Option<Self>> {
        let name = own_name(catalog);
        if let Some(file) = manifest::read_json(tree, MARKETPLACE_FILE)? {
            let listed = Self::new(name.clone(), file, tree.file(MARKETPLACE_FILE)?);
            if !listed.plugins.is_empty() {
                return Ok(Some(listed));
            }
        }
        let manifest = manifest::read_json(tree, PLUGIN_FILE)?;
        if manifest.is_none() && !is_plugin_without_manifest(tree) {
            return Ok(None);
        }
        let plugin = manifest.as_ref().and_then(|fields| fields["name"].as_str());
        let file = json!({ "plugins": [{ "name": plugin.unwrap_or(root_name), "source": "./" }] });
        Ok(Some(Self::new(name, file, None)))
    }

    fn new(name: String, file: Value, text: Option<Blob>) -> Self {
        let plugin_root = file["metadata"]["pluginRoot"].as_str().unwrap_or_default();
        let mut plugins = IndexMap::new();
        for fields in file["plugins"].as_array().into_iter().flatten() {
            let Some(written) = fields["name"].as_str() else { continue };
            let is_usable = names::is_segment(written) && !written.starts_with(['-', '.']);
            let name = if is_usable { written.to_owned() } else { names::slug(written) };
            let origin = PluginSource::read(&fields["source"], plugin_root);
            plugins.entry(name).or_insert_with(|| Listing { origin, fields: fields.clone() });
        }
        let listed = plugins.iter().filter_map(|(name, Listing { origin, fields })| {
            let mut fields = fields.clone();
            fields["name"] = name.as_str().into();
            match origin {
                PluginSource::Unusable(_) => return None,
                PluginSource::ClaudeOnly(_) => {}
                _ => fields["source"] = format!("./plugins/{name}").into(),
            }
            Some(fields)
        });
        let owner = file["owner"]["name"].as_str().filter(|owner| !owner.is_empty());
        let rewritten = json!({
            "name": name,
            "owner": { "name": owner.unwrap_or("rigger") },
            "plugins": listed.collect::<Value>(),
        });
        Self { name, text, rewritten: Blob::from_text(&format!("{rewritten:#}\n")), plugins }
    }

    /// Whether the plugin `name` lies in another repository.
    pub fn must_fetch(&self, name: &str) -> bool {
        self.plugins.get(name).is_some_and(|listing| matches!(listing.origin, PluginSource::Git(_)))
    }

    /// One entry for each plugin. Nothing is fetched, and a broken plugin fails only once it is
    /// installed.
    pub fn entries(&self, tree: &Tree) -> Vec<Entry> {
        let entry = |(name, listing): (&String, &Listing)| {
            let own = listing
                .folder(tree)
                .and_then(|root| manifest::read_json(&root, PLUGIN_FILE).ok()?);
            let manifests = || [&listing.fields].into_iter().chain(&own);
            let description = manifests().find_map(|fields| fields["description"].as_str());
            let siblings = manifests()
                .flat_map(manifest::dependencies)
                .filter(|other| other != name && self.plugins.contains_key(*other));
            Entry {
                requires: siblings.map(|other| format!("plugin:{other}")).collect(),
                ..Entry::universal(
                    format!("plugin:{name}"),
                    description.map(Into::into),
                    Body::Plugin,
                )
            }
        };
        self.plugins.iter().map(entry).collect()
    }

    /// The skills that the plugins in this source bring.
    pub fn skill_names(&self, tree: &Tree) -> HashSet<String> {
        let skills = self.plugins.iter().filter_map(|(name, listing)| {
            let root = Some(listing.folder(tree)?);
            Plugin::read(name, root, "", listing, &mut Package::default()).ok()?.skills().ok()
        });
        skills.flatten().map(|skill| skill.name).collect()
    }
}

impl Listing {
    fn folder(&self, tree: &Tree) -> Option<Tree> {
        match &self.origin {
            PluginSource::Folder(dir) => tree.subtree(dir).ok(),
            _ => None,
        }
    }
}

/// A published name will not do: Claude Code refuses a copy under many of them, and the person may
/// have added the original. It also refuses "official" next to its own or its maker's name.
fn own_name(catalog: &str) -> String {
    format!("rigger-{}", catalog.to_ascii_lowercase().replace("official", "upstream"))
}

/// `plugin.json` is optional, and these give a plugin away.
fn is_plugin_without_manifest(tree: &Tree) -> bool {
    let mentions_root =
        |file| tree.text(file).ok().flatten().is_some_and(|text| text.contains(PLUGIN_ROOT));
    mentions_root(MCP_FILE) || mentions_root(HOOKS_FILE)
}
