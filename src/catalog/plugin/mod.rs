//! Plugins of every format. Claude Code gets its own whole; all else is taken apart.

mod bundled;
mod contents;
pub mod declared;
mod dependencies;
mod form;
pub(super) mod format;
mod hooks;
mod manifest;
mod marketplace;
pub mod native;
mod origin;
pub mod prompts;
mod servers;
mod translate;

use std::sync::Arc;

use anyhow::{Context, Result};

use self::contents::PartNames;
pub use self::contents::PluginContents;
pub use self::declared::{HOOKS_FILE, MARKETPLACE_FILE, MCP_FILE, PLUGIN_FILE};
use self::manifest::Plugin;
pub use self::marketplace::Marketplace;
use self::marketplace::PluginListing;
use self::origin::PluginSource;
use super::Catalog;
use super::entry::Entry;
use super::item::SourceItem;
use super::layout::missing;
use super::package::{Package, Recipient};
use crate::model::error::skip;
use crate::model::names::{self, AssistantId, Nature};
use crate::source::{EntryKind, Sources, Tree};

pub(super) fn package(
    catalog: &Catalog,
    entry: &Entry,
    Recipient { assistant, takes_common_hooks, .. }: Recipient,
    sources: &Sources,
) -> Result<Package> {
    let entry = catalog
        .entries
        .values()
        .find(|it| it.was_called(&entry.id) && !catalog.entries.contains_key(&entry.id))
        .unwrap_or(entry);
    let (name, tree, is_claude) = (entry.name(), catalog.tree()?, assistant == AssistantId::Claude);
    let marketplace = marketplace_of(catalog)?;
    let listed = marketplace.as_deref().and_then(|all| Some((all, all.plugins.get(name)?)));
    let Some((marketplace, listing)) = listed else {
        let wanted = match assistant {
            AssistantId::Opencode => format!("{assistant}/plugins/{name}.ts"),
            _ => format!("plugin \"{name}\" in {MARKETPLACE_FILE}"),
        };
        return missing(entry, assistant, &wanted);
    };
    let (listing, mut package) = (listing.for_client(Some(assistant)), Package::default());
    package.read.extend(marketplace.text.clone().map(|text| (MARKETPLACE_FILE.to_owned(), text)));
    let root = match &listing.origin {
        PluginSource::Folder(dir) if tree.kind(dir)? == Some(EntryKind::Dir) => {
            Some(tree.subtree(dir)?)
        }
        PluginSource::Folder(dir) => return missing(entry, assistant, dir),
        PluginSource::Git(git) => {
            let (root, commit) = git.fetch(catalog, sources)?;
            root.prefetch([""]);
            package.plugin_commit = commit;
            Some(root)
        }
        PluginSource::ClaudeOnly(_) if is_claude && listing.format.is_claude() => None,
        PluginSource::ClaudeOnly(what) if listing.format.is_claude() => {
            return skip(format!("only Claude Code can get it from {what}"));
        }
        PluginSource::ClaudeOnly(what) => return skip(format!("rigger does not fetch {what}")),
        PluginSource::Unusable(reason) => return skip(reason),
    };
    let mut plugin = Plugin::read(marketplace, tree, name, root, Some(assistant))?;
    plugin.withhold_internal();
    plugin.load_options()?;
    plugin.load_servers(&mut package)?;
    plugin.report(&mut package)?;
    let is_native = is_claude && plugin.form.format.is_claude();
    let needed = plugin.form.manifests.iter();
    for other in needed.flat_map(|it| dependencies::names(it, marketplace.published.as_deref())) {
        if entry.requires.iter().all(|required| names::entry_name(required) != other) {
            package.cautions.push(dependencies::unmet(name, &other, is_native));
        }
    }
    if is_native {
        native::add(&plugin, marketplace, &listing.origin, &mut package)?;
    } else {
        if takes_common_hooks {
            hooks::add(&plugin, &mut package);
        }
        translate::add(&plugin, &mut package)?;
        translate::name_the_rest(&plugin, &mut package, takes_common_hooks);
        package.former = former(marketplace, tree, &plugin).map(Box::new);
    }
    plugin.form.root.as_ref().map_or(Ok(()), Tree::check_fetched)?;
    Ok(package)
}

/// The first release read only Claude Code's form, whole, and renamed nothing. A project's clone may
/// hold that, which `sync` must know for unedited.
fn former(marketplace: &Marketplace, tree: &Tree, now: &Plugin<'_>) -> Option<Package> {
    let main = Some(&marketplace.plugins[now.name]).filter(|it| it.format.is_claude())?;
    let is_renamed = now.items.iter().any(|item| item.name != item.written)
        || now.servers.keys().any(|name| now.server_name(name) != names::slug(name));
    if now.form.format.is_claude()
        && now.form.left_out.is_empty()
        && main.forms().count() == 1
        && !is_renamed
    {
        return None;
    }
    let (plain, mut package) = (PartNames::default(), Package::default());
    let root = main.root(tree).or_else(|| now.form.root.clone());
    let mut plugin = Plugin::read(marketplace, tree, now.name, root, None).ok()?;
    plugin.names = &plain;
    plugin.items.iter_mut().for_each(|item| item.name.clone_from(&item.written));
    plugin.load_options().and_then(|()| plugin.load_servers(&mut package)).ok()?;
    let is_same =
        |(old, new): (&SourceItem, &SourceItem)| (&old.name, &old.text) == (&new.name, &new.text);
    let has_same_items =
        plugin.items.len() == now.items.len() && plugin.items.iter().zip(&now.items).all(is_same);
    if has_same_items && plugin.servers == now.servers && !is_renamed {
        return None;
    }
    translate::add(&plugin, &mut package).ok()?;
    Some(package)
}

/// One part of a plugin, from the form of the first of `readers` that has it.
pub(super) fn part(
    catalog: &Catalog,
    name: &str,
    nature: Nature,
    written: &str,
    readers: [Option<AssistantId>; 2],
) -> Result<Package> {
    let (tree, marketplace) = (catalog.tree()?, marketplace_of(catalog)?);
    let marketplace = marketplace.context("the source has no plugins")?;
    for reader in readers {
        let root = marketplace.plugins[name].for_client(reader).root(tree);
        let mut plugin = Plugin::read(&marketplace, tree, name, root, reader)?;
        plugin.items.retain(|item| item.nature == nature && item.written == written);
        if !plugin.items.is_empty() {
            let mut package = Package::default();
            plugin.load_options()?;
            translate::add(&plugin, &mut package)?;
            return Ok(package);
        }
    }
    skip(format!("the plugin {name} has no such {nature} for this assistant"))
}

/// Whether `entry` is a plugin in a repository of its own.
pub(super) fn is_elsewhere(catalog: &Catalog, entry: &Entry) -> bool {
    with_listing(catalog, entry, |_, it| matches!(it.origin, PluginSource::Git(_))) == Some(true)
}

/// Puts such a plugin in the cache. Reading it reports any failure.
pub(super) fn prefetch(catalog: &Catalog, entry: &Entry, sources: &Sources) {
    with_listing(catalog, entry, |_, listing| {
        if let PluginSource::Git(git) = &listing.origin
            && let Ok((root, _)) = git.fetch(catalog, sources)
        {
            root.prefetch([""]);
        }
    });
}

/// What is read of a plugin in the source. One at the top lies among the repository's other files,
/// of which only Claude Code gets a copy.
pub(super) fn places(catalog: &Catalog, entry: &Entry, assistant: AssistantId) -> Vec<String> {
    let find = |marketplace: &Marketplace, listing: &PluginListing| {
        let listing = listing.for_client(Some(assistant));
        let is_copied = assistant == AssistantId::Claude && listing.format.is_claude();
        let folder = listing.folder().filter(|dir| is_copied || !dir.is_empty());
        let parts = marketplace.names.places.iter().filter(|((it, ..), _)| it == entry.name());
        parts.map(|(_, path)| path.clone()).chain(folder.map(str::to_owned)).collect()
    };
    with_listing(catalog, entry, find).unwrap_or_default()
}

pub(super) fn place_of_part(
    catalog: &Catalog,
    plugin: &str,
    nature: Nature,
    written: &str,
) -> Option<String> {
    let key = (plugin.to_owned(), nature, written.to_owned());
    marketplace_of(catalog).ok()??.names.places.get(&key).cloned()
}

fn with_listing<T>(
    catalog: &Catalog,
    entry: &Entry,
    read: impl FnOnce(&Marketplace, &PluginListing) -> T,
) -> Option<T> {
    let marketplace =
        (entry.nature() == Nature::Plugin).then(|| marketplace_of(catalog))?.ok()??;
    Some(read(&marketplace, marketplace.plugins.get(entry.name())?))
}

fn marketplace_of(catalog: &Catalog) -> Result<Option<Arc<Marketplace>>> {
    let read = || Ok(Marketplace::of_catalog(catalog.tree()?)?.map(Arc::new));
    catalog.marketplace.try_get((), read)
}
