//! Claude Code plugins: whole for Claude Code, and taken apart for the other assistants.

mod bundled;
pub mod declared;
mod manifest;
mod marketplace;
mod native;
mod origin;
mod translate;

use std::sync::Arc;

use anyhow::Result;

pub use self::declared::{HOOKS_FILE, MARKETPLACE_FILE, MCP_FILE, PLUGIN_FILE};
use self::manifest::Plugin;
pub use self::marketplace::Marketplace;
use self::origin::PluginSource;
use super::Catalog;
use super::entry::Entry;
use super::layout::missing;
use super::package::Package;
use crate::model::error::skip;
use crate::model::names::AssistantId;
use crate::source::{EntryKind, Sources, Tree};

pub(super) fn package(
    catalog: &Catalog,
    entry: &Entry,
    assistant: AssistantId,
    sources: &Sources,
) -> Result<Package> {
    let (name, tree, is_native) = (entry.name(), catalog.tree()?, assistant == AssistantId::Claude);
    let marketplace = catalog
        .marketplace
        .try_get((), || Marketplace::of_catalog(tree).map(|m| m.map(Arc::new)))?;
    let listed = marketplace.as_deref().and_then(|all| Some((all, all.plugins.get(name)?)));
    let Some((marketplace, listing)) = listed else {
        let wanted = match assistant {
            AssistantId::Opencode => format!("{assistant}/plugins/{name}.ts"),
            _ => format!("plugin \"{name}\" in {MARKETPLACE_FILE}"),
        };
        return missing(entry, assistant, &wanted);
    };
    let mut package = Package::default();
    package.read.extend(marketplace.text.clone().map(|text| (MARKETPLACE_FILE.to_owned(), text)));
    let (root, place): (Option<Tree>, &str) = match &listing.origin {
        PluginSource::Folder(dir) if tree.kind(dir)? == Some(EntryKind::Dir) => {
            (Some(tree.subtree(dir)?), dir)
        }
        PluginSource::Folder(dir) => return missing(entry, assistant, dir),
        PluginSource::Git(git) => {
            let (root, commit) = git.fetch(catalog, sources)?;
            package.plugin_commit = commit;
            (Some(root), name)
        }
        PluginSource::ClaudeOnly(_) if is_native => (None, name),
        PluginSource::ClaudeOnly(what) => {
            return skip(format!("only Claude Code can get it from {what}"));
        }
        PluginSource::Unusable(reason) => return skip(reason),
    };
    let plugin = Plugin::read(name, root, place, listing, &mut package)?;
    let unmet = plugin.dependencies().filter(|other| {
        !entry.requires.iter().any(|required| crate::model::names::entry_name(required) == *other)
    });
    let caution = |other| format!("{name} depends on the plugin {other}; install that one as well");
    package.cautions.extend(unmet.map(caution));
    if is_native {
        native::add(&plugin, marketplace, &listing.origin, &mut package)?;
    } else {
        translate::add(&plugin, &mut package)?;
    }
    Ok(package)
}
