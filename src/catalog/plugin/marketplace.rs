//! The plugins that a source lists or holds, and the marketplace that Claude Code is given.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::contents::PartNames;
use super::dependencies;
use super::form::Form;
use super::format::{CLAUDE, FORMATS, PluginFormat, read_object};
use super::origin::{PluginSource, inner_path};
use super::{HOOKS_FILE, MARKETPLACE_FILE, MCP_FILE};
use crate::catalog::entry::{Entry, EntryBody};
use crate::catalog::last_name;
use crate::catalog::loose::PlaceRank;
use crate::catalog::references::PLUGIN_ROOT;
use crate::catalog::survey::Survey;
use crate::model::limits::MARKETPLACE_PLUGINS;
use crate::model::names::{self, AssistantId};
use crate::source::{Locator, Tree};
use crate::sys::blob::Blob;

pub struct Marketplace {
    /// The name that Claude Code knows it by.
    pub name: String,
    /// The name that its author gave it.
    pub(super) published: Option<String>,
    /// Claude Code's `marketplace.json` as the source has it, if it does.
    pub(super) text: Option<Blob>,
    /// The copy for Claude Code, in which a plugin that rigger copies is at `./plugins/<name>`.
    pub(super) rewritten: Blob,
    pub plugins: IndexMap<String, PluginListing>,
    pub(super) names: PartNames,
}

pub struct PluginListing {
    pub origin: PluginSource,
    /// Any key of `plugin.json` may be among them.
    pub fields: Value,
    pub format: &'static PluginFormat,
    /// Whether it lies in the source, but not among the plugins that the author offers.
    pub is_unlisted: bool,
    /// Whether it is a second name for an earlier plugin.
    pub is_alias: bool,
    /// The same plugin as the source has it for other clients.
    others: Vec<PluginListing>,
}

type Listings = IndexMap<String, PluginListing>;

impl Marketplace {
    /// The marketplace beside a `catalog.json`, under the name that its author gave it.
    pub fn of_catalog(tree: &Tree) -> Result<Option<Self>> {
        let Some(file) = read_file(tree, MARKETPLACE_FILE)? else {
            return Ok(None);
        };
        let name = file["name"].as_str().filter(|name| names::is_segment(name));
        let name = name.with_context(|| format!("{MARKETPLACE_FILE} has no usable \"name\""))?;
        let mut plugins = Listings::new();
        for (name, listing) in listings(&file, &CLAUDE) {
            plugins.entry(name).or_insert(listing);
        }
        Ok(Some(Self::new(name.to_owned(), &file, tree.file(MARKETPLACE_FILE)?, plugins)))
    }

    /// One that lists only the plugin `name`, which is the whole tree.
    pub(super) fn of_one(name: &str, listing: &Value) -> Self {
        let mut listing = listing.as_object().cloned().unwrap_or_default();
        listing.extend([("name".to_owned(), name.into()), ("source".to_owned(), "./".into())]);
        let file = json!({ "plugins": [listing] });
        Self::new(name.to_owned(), &file, None, listings(&file, &CLAUDE).collect())
    }

    /// The plugins of all the source's marketplaces, and those that only have a manifest.
    pub fn of_source(
        tree: &Tree,
        survey: &Survey,
        catalog: &str,
        locator: &Locator,
        warnings: &mut Vec<String>,
    ) -> Self {
        let (mut plugins, mut claudes) = (Listings::new(), Value::Null);
        for (format, path) in
            FORMATS.iter().flat_map(|it| it.marketplaces.iter().map(move |path| (*it, path)))
        {
            let file = read_file(tree, path)
                .map_err(|error| warnings.push(format!("left out: {error:#}")));
            let Ok(Some(file)) = file else { continue };
            for (name, mut listing) in listings(&file, format) {
                if let Some(folder) = own_folder(tree, &name, &listing, locator) {
                    listing.origin = PluginSource::Folder(folder);
                }
                add(&mut plugins, name, listing);
            }
            if format.is_claude() && !plugins.is_empty() {
                claudes = file;
            }
        }
        add_unlisted(&mut plugins, tree, survey, &locator.name());
        let text = tree.file(MARKETPLACE_FILE).ok().flatten().filter(|_| !claudes.is_null());
        Self::new(own_name(catalog), &claudes, text, plugins)
    }

    /// `file` is Claude Code's own marketplace, or null.
    fn new(name: String, file: &Value, text: Option<Blob>, plugins: Listings) -> Self {
        let published = file["name"].as_str().map(str::to_owned);
        let listed = plugins.iter().filter_map(|(name, listing)| {
            let PluginListing { origin, fields, format, .. } =
                listing.for_client(Some(AssistantId::Claude));
            let mut fields = if format.is_claude() { fields.clone() } else { json!({}) };
            // Claude Code takes no other letters in a plugin's id.
            let name = names::ascii(name);
            fields["name"] = name.as_str().into();
            dependencies::unqualify(&mut fields, published.as_deref());
            match origin {
                PluginSource::Unusable(_) => return None,
                PluginSource::ClaudeOnly(_) if !format.is_claude() => return None,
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
        let rewritten = Blob::from_text(&format!("{rewritten:#}\n"));
        Self { name, published, text, rewritten, plugins, names: PartNames::default() }
    }

    /// One entry for each plugin. Nothing is fetched, and a broken plugin fails only once it is
    /// installed.
    pub fn entries(&self, tree: &Tree) -> Vec<Entry> {
        let entry = |(name, listing): (&String, &PluginListing)| {
            let form = Form::read(listing.root(tree), listing, None).ok();
            let manifests =
                || [&listing.fields].into_iter().chain(form.iter().map(|it| &it.manifests[0]));
            let description = manifests().find_map(|fields| fields["description"].as_str());
            let siblings = manifests()
                .flat_map(|fields| dependencies::names(fields, self.published.as_deref()))
                .filter(|other| other != name && self.plugins.contains_key(other));
            Entry {
                requires: siblings.map(|other| format!("plugin:{other}")).collect(),
                ..Entry::universal(
                    format!("plugin:{name}"),
                    description.map(Into::into),
                    EntryBody::Plugin,
                )
            }
        };
        self.plugins.iter().map(entry).collect()
    }
}

impl PluginListing {
    fn new(origin: PluginSource, fields: Value, format: &'static PluginFormat) -> Self {
        Self { origin, fields, format, is_unlisted: false, is_alias: false, others: Vec::new() }
    }

    pub fn forms(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    pub fn for_client(&self, assistant: Option<AssistantId>) -> &Self {
        self.forms()
            .find(|it| assistant.is_some() && it.format.made_for == assistant)
            .unwrap_or(self)
    }

    /// Its folder, if it lies in the source.
    pub fn folder(&self) -> Option<&str> {
        match &self.origin {
            PluginSource::Folder(dir) => Some(dir),
            _ => None,
        }
    }

    pub fn root(&self, tree: &Tree) -> Option<Tree> {
        tree.subtree(self.folder()?).ok()
    }

    fn covers(&self, folder: Option<&str>) -> bool {
        folder.is_some() && self.forms().any(|form| form.folder() == folder)
    }
}

fn read_file(tree: &Tree, path: &str) -> Result<Option<Value>> {
    let Some(file) = read_object(tree, path)?.map(Value::from) else { return Ok(None) };
    let (count, limit) = (file["plugins"].as_array().map_or(0, Vec::len), MARKETPLACE_PLUGINS);
    anyhow::ensure!(count <= limit, "{path} lists more plugins than the limit of {limit}");
    Ok(Some(file))
}

fn listings(
    file: &Value,
    format: &'static PluginFormat,
) -> impl Iterator<Item = (String, PluginListing)> {
    let plugin_root = file["metadata"]["pluginRoot"].as_str().unwrap_or_default();
    file["plugins"].as_array().into_iter().flatten().filter_map(move |fields| {
        // Codex wraps a folder in an object.
        let source = match &fields["source"] {
            source if source["source"] == "local" => &source["path"],
            source if source["url"].as_str().is_some_and(|url| url.starts_with("./")) => {
                &source["url"]
            }
            source => source,
        };
        let listing =
            PluginListing::new(PluginSource::read(source, plugin_root), fields.clone(), format);
        Some((usable(fields["name"].as_str()?), listing))
    })
}

fn usable(name: &str) -> String {
    let is_usable = names::is_segment(name) && !name.starts_with(['-', '.']);
    if is_usable { name.to_owned() } else { names::slug(name) }
}

/// A name or a folder that another marketplace has too is the same plugin.
fn add(plugins: &mut Listings, name: String, mut listing: PluginListing) {
    let is_twin = |known: &PluginListing| known.covers(listing.folder());
    if let Some(known) = plugins.get_mut(&name) {
        // Within one folder, the manifests tell the forms apart.
        let is_new = !is_twin(known) && !known.forms().any(|form| form.format.is(listing.format));
        if is_new && listing.folder().is_some() {
            known.others.push(listing);
        }
    } else if !plugins.values().any(|known| is_twin(known) && !known.format.is(listing.format)) {
        let parts = |it: &PluginListing| {
            ["skills", "agents", "commands", "mcpServers", "hooks", "lspServers"]
                .map(|key| it.fields[key].clone())
        };
        let is_alias =
            plugins.values().any(|known| is_twin(known) && parts(known) == parts(&listing));
        listing.is_alias = is_alias;
        plugins.insert(name, listing);
    }
}

/// Adds the folders that have a manifest and no listing. They are the source's plugins only if it
/// has neither a marketplace nor a plugin at its top.
fn add_unlisted(plugins: &mut Listings, tree: &Tree, survey: &Survey, root_name: &str) {
    let mut is_settled = !plugins.is_empty();
    let inner = survey.plugins.iter().map(String::as_str).filter(|dir| {
        !dir.is_empty()
            && matches!(PlaceRank::of(dir), PlaceRank::Usual | PlaceRank::Deep)
            && !survey.skills.iter().any(|it| it == dir)
    });
    for dir in [""].into_iter().chain(inner) {
        if plugins.values().any(|known| known.covers(Some(dir))) {
            continue;
        }
        let Ok(root) = tree.subtree(dir) else { continue };
        let found = FORMATS
            .iter()
            .find_map(|format| Some((*format, format.manifest(&root).transpose()?.ok())));
        let implied = (dir.is_empty() && !is_settled && is_plugin_without_manifest(tree))
            .then_some((&CLAUDE, None));
        let Some((format, manifest)) = found.or(implied) else { continue };
        let name = manifest.as_ref().and_then(|it| it.fields.get("name")?.as_str());
        let mut name =
            usable(name.unwrap_or(if dir.is_empty() { root_name } else { last_name(dir) }));
        let mut listing =
            PluginListing::new(PluginSource::Folder(dir.to_owned()), json!({}), format);
        if let (Some((only, known)), 1, "") = (plugins.first(), plugins.len(), dir)
            && !known.format.is(format)
        {
            name.clone_from(only);
        }
        listing.is_unlisted = is_settled;
        is_settled |= dir.is_empty();
        add(plugins, name, listing);
    }
}

/// The folder of the source that a listing means by a repository's address: one that has a plugin
/// of the listed name, or any if the address is the source's own. A pin stays a pin.
fn own_folder(
    tree: &Tree,
    name: &str,
    listing: &PluginListing,
    locator: &Locator,
) -> Option<String> {
    let source = &listing.fields["source"];
    let is_tip = |reference| {
        ["main", "master", "HEAD"].contains(&reference) || locator.pin.as_deref() == Some(reference)
    };
    let is_pinned =
        source["sha"].is_string() || source["ref"].as_str().is_some_and(|it| !is_tip(it));
    if is_pinned || !matches!(listing.origin, PluginSource::Git(_)) {
        return None;
    }
    let folder = inner_path(source["path"].as_str().unwrap_or_default())?;
    let root = tree.subtree(&folder).ok()?;
    let plain = |address: &str| {
        address.trim_end_matches('/').trim_end_matches(".git").replace(':', "/").to_lowercase()
    };
    let address = plain(source["repo"].as_str().or(source["url"].as_str())?);
    let repository: Vec<_> = address.rsplit('/').take(2).collect();
    let is_own_address = plain(&locator.location()).rsplit('/').take(2).eq(repository);
    let has_name = |format: &&'static PluginFormat| {
        format
            .manifest(&root)
            .ok()
            .flatten()
            .is_some_and(|it| it.fields.get("name") == Some(&name.into()))
    };
    (is_own_address || FORMATS.iter().any(has_name)).then_some(folder)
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
