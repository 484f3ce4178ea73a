//! What Claude Code loads beyond the usual places: local servers, and plugins.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::documents;
use super::registry::{MARKETPLACES, PLUGINS, PluginRegistry, marketplace_location};
use crate::assistants::product::ClientSite;
use crate::assistants::shelf::{Enabled, Shelf, ShelfContent};
use crate::catalog::plugin::MARKETPLACE_FILE;
use crate::formats::document::Format;
use crate::model::names::Site;
use crate::resource::Document;
use crate::resource::disk::Disk;

pub fn others(at: &ClientSite<'_>) -> Vec<Shelf> {
    let mut shelves = vec![Shelf::new(at.path("CLAUDE.md"), ShelfContent::Instructions)];
    if let Some(root) = at.site.project() {
        let local = Site::Local(root.to_owned());
        let keys = documents::server_table(at.disk, &local);
        let servers = Shelf::servers(documents::servers(at.disk, &local), &keys, None);
        shelves.push(Shelf { is_personal: true, ..servers });
        let files = ["CLAUDE.md", "CLAUDE.local.md"].map(|file| root.join(file));
        shelves.extend(files.map(|file| Shelf::new(file, ShelfContent::Instructions)));
    }
    let enabled = plugins(at, documents::settings_files(at.machine, at.site));
    shelves.extend(enabled.into_iter().map(Shelf::plugin));
    shelves
}

/// The plugins that these settings name. Copilot has the same keys.
pub fn plugins(at: &ClientSite<'_>, settings: impl IntoIterator<Item = Document>) -> Vec<Enabled> {
    let mut plugins = Vec::new();
    for document in settings {
        // Reading it for its hooks names a fault.
        let settings = at.read(&document).unwrap_or_default();
        for (id, switch) in settings[PLUGINS].as_object().into_iter().flatten() {
            let (folder, source, listing) = locate(at, &settings, id);
            let (name, address, is_on) =
                (id.clone(), document.key(&[PLUGINS, id]), switch != false);
            plugins.push(Enabled { name, address, is_on, folder, source, listing });
        }
    }
    plugins
}

/// The projects that Claude Code has been started in.
pub fn projects(disk: &Disk<'_>) -> Vec<PathBuf> {
    let state = disk.value(&documents::servers(disk, &Site::User)).unwrap_or_default();
    state["projects"].as_object().into_iter().flatten().map(|(root, _)| root.into()).collect()
}

/// The plugin's folder, its marketplace's location, and its entry there.
fn locate(
    at: &ClientSite<'_>,
    settings: &Value,
    id: &str,
) -> (Option<PathBuf>, Option<String>, Value) {
    let (disk, (name, market)) = (at.disk, id.split_once('@').unwrap_or((id, "")));
    let home = at.product.dir(at.machine, &Site::User);
    let registry = PluginRegistry { disk, dir: home.join("plugins") };
    let users =
        disk.value(&Document::new(home.join("settings.json"), Format::Jsonc)).unwrap_or_default();
    let known = registry.listed_marketplace(market).unwrap_or_default();
    let entries = [&known, &users[MARKETPLACES][market], &settings[MARKETPLACES][market]];
    let entry = entries.iter().position(|it| it.is_object());
    let source = entry.and_then(|index| marketplace_location(entries[index]));
    let within = |base: &Path, path: &str| {
        Some(disk.real(&base.join(path)))
            .filter(|it| it.starts_with(disk.real(base)) && it.is_dir())
    };
    // A marketplace that is a folder is loaded where it lies. A project's may only be its own.
    let folder = entry.filter(|index| entries[*index]["source"]["source"] == "directory");
    let in_place = match (folder, at.site.project()) {
        (Some(2), Some(root)) => source.and_then(|path| within(root, path)),
        (folder, _) => folder.and(source).map(PathBuf::from),
    };
    let top = in_place.clone().or_else(|| known["installLocation"].as_str().map(PathBuf::from));
    let read =
        |top: PathBuf| at.read(&Document::new(top.join(MARKETPLACE_FILE), Format::Json)).ok();
    let marketplace = top.and_then(read).unwrap_or_default();
    let mut listings = marketplace["plugins"].as_array().into_iter().flatten();
    let listing = listings.find(|it| it["name"] == name).cloned().unwrap_or_default();
    let copy = || {
        let installs = registry.installs(id);
        let is_here = |it: &&Value| it["projectPath"].as_str().map(Path::new) == at.site.project();
        let install = installs.iter().find(is_here).or(installs.first())?;
        install["installPath"].as_str().map(PathBuf::from).filter(|it| it.is_dir())
    };
    let folder = in_place.and_then(|top| within(&top, listing["source"].as_str()?)).or_else(copy);
    (folder, source.map(str::to_owned), listing)
}
