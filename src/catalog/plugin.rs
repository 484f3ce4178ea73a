//! Claude Code plugins, as a marketplace lists them.

use anyhow::{Context, Result};
use serde_json::Value;

use super::entry::Entry;
use super::layout::missing;
use super::package::{ClaudePlugin, Package, Payload};
use super::{Catalog, join};
use crate::formats::document::{self, Format};
use crate::names::{self, AssistantId};
use crate::source::Sources;

const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

pub(super) fn package(
    catalog: &Catalog,
    entry: &Entry,
    assistant: AssistantId,
    _sources: &Sources,
) -> Result<Package> {
    let name = entry.name();
    if assistant != AssistantId::Claude {
        return missing(entry, assistant, &format!("{assistant}/plugins/{name}.ts"));
    }
    let tree = catalog.tree()?;
    let Some(text) = tree.text(MARKETPLACE)? else { return missing(entry, assistant, MARKETPLACE) };
    let mut manifest = document::read(Format::Json, &text).context(MARKETPLACE)?;
    let marketplace =
        manifest["name"].as_str().filter(|name| names::is_segment(name)).map(str::to_owned);
    let marketplace =
        marketplace.with_context(|| format!("{MARKETPLACE} has no usable \"name\""))?;
    let root = manifest
        .get_mut("metadata")
        .and_then(|metadata| metadata.as_object_mut()?.shift_remove("pluginRoot"));
    let mut source = None;
    for plugin in manifest.get_mut("plugins").and_then(Value::as_array_mut).into_iter().flatten() {
        let Some(listed) = plugin["name"].as_str().map(str::to_owned) else { continue };
        if listed == name {
            source = Some(plugin["source"].clone());
        }
        if plugin["source"].is_string() {
            plugin["source"] = format!("./plugins/{listed}").into();
        }
    }
    let Some(source) = source else {
        return missing(entry, assistant, &format!("plugin \"{name}\" in {MARKETPLACE}"));
    };
    let mut package = Package::default();
    let mut files = None;
    if let Some(path) = source.as_str() {
        let base = root
            .as_ref()
            .and_then(Value::as_str)
            .filter(|_| !path.starts_with('.'))
            .unwrap_or_default();
        let dir = join(base, path);
        let found = tree.files(&dir)?;
        if found.is_empty() {
            return missing(entry, assistant, &dir);
        }
        package.note_read(&dir, &found);
        files = Some(found);
    }
    package.add(name, Payload::ClaudePlugin(ClaudePlugin { marketplace, manifest, files }));
    Ok(package)
}
