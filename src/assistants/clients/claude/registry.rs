//! Claude Code's own list of marketplaces and plugins, which only `claude plugin` changes.
//!
//! Claude Code loads a folder that its settings name, and lists it by itself. A call is needed only
//! to fetch a plugin that has no folder, and to correct what is listed already.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::assistants::document_rules::ExistsAfter;
use crate::catalog::plugin::MARKETPLACE_FILE;
use crate::formats::document::Format;
use crate::model::names::Site;
use crate::resource::Document;
use crate::resource::disk::{Disk, lookup};
use crate::security::credentials;
use crate::sys::machine::Machine;

pub const MARKETPLACES: &str = "extraKnownMarketplaces";
pub const PLUGINS: &str = "enabledPlugins";

/// A plugin goes before its marketplace does, and comes after it.
#[derive(Clone, Copy)]
pub enum Stage {
    UninstallPlugin,
    Marketplace,
    InstallPlugin,
    Server,
}

/// The arguments of some `claude` calls, and what they do.
pub struct Calls {
    pub stage: Stage,
    pub arguments: Vec<Vec<String>>,
    pub summary: String,
}

impl Calls {
    pub fn new(stage: Stage, arguments: &[Vec<&str>], summary: String) -> Self {
        let owned = |call: &Vec<&str>| call.iter().map(|&word| word.to_owned()).collect();
        Self { stage, arguments: arguments.iter().map(owned).collect(), summary }
    }
}

pub fn marketplace_folder(machine: &Machine, marketplace: &str) -> PathBuf {
    machine.own_dir().join("marketplaces").join(marketplace)
}

/// What `claude plugin marketplace add` takes for this entry of `extraKnownMarketplaces`.
pub fn marketplace_location(entry: &Value) -> Option<&str> {
    ["url", "repo", "path"].into_iter().find_map(|key| entry["source"][key].as_str())
}

pub struct PluginRegistry<'a> {
    pub disk: &'a Disk<'a>,
    /// Claude Code's `plugins` folder.
    pub dir: PathBuf,
}

impl PluginRegistry<'_> {
    /// The calls for a marketplace whose entry in the settings becomes `after`.
    pub fn marketplace(&self, name: &str, after: Option<&Value>) -> Option<Calls> {
        let listed = self.listed_marketplace(name);
        let (call, verb) = match after {
            None => listed.map(|_| (vec!["plugin", "marketplace", "remove", name], "removed"))?,
            Some(entry) => {
                let location = marketplace_location(entry)?;
                let loads_as_it_is = match &listed {
                    // The first session after a move would load from the place that is listed.
                    Some(listed) => marketplace_location(listed) == Some(location),
                    None => marketplace_folder(self.disk.machine, name) == Path::new(location),
                };
                if loads_as_it_is || credentials::mask(location) != location {
                    return None;
                }
                (vec!["plugin", "marketplace", "add", location], "added")
            }
        };
        let summary = format!("claude {verb} the marketplace {name}");
        Some(Calls::new(Stage::Marketplace, &[call], summary))
    }

    /// The calls for a plugin whose entry in the settings becomes `after`.
    pub fn plugin(
        &self,
        id: &str,
        site: &Site,
        after: Option<&Value>,
        exists_after: &ExistsAfter<'_>,
    ) -> Option<Calls> {
        let (name, marketplace) = id.split_once('@')?;
        let folder = marketplace_folder(self.disk.machine, marketplace);
        // Uninstalling deletes the options and the data, which another scope may still need.
        if exists_after(&folder.join("plugins").join(name)) {
            return None;
        }
        let (manifest, mut calls) = (folder.join(MARKETPLACE_FILE), Vec::new());
        let goes_with_marketplace = self.disk.exists(&manifest) && !exists_after(&manifest);
        let (action, stage) = match after {
            Some(Value::Bool(true)) => {
                if exists_after(&manifest) && self.listed_marketplace(marketplace).is_none() {
                    calls.push(vec!["plugin", "marketplace", "add", folder.to_str()?]);
                }
                ("install", Stage::InstallPlugin)
            }
            None if !goes_with_marketplace && self.lists_plugin(id, site) => {
                ("uninstall", Stage::UninstallPlugin)
            }
            _ => return None,
        };
        let scope = site.scope().as_str();
        calls.push(vec!["plugin", action, id, "-s", scope]);
        let summary = format!("claude {action}ed the plugin {id} ({scope} scope)");
        Some(Calls::new(stage, &calls, summary))
    }

    pub(super) fn listed_marketplace(&self, name: &str) -> Option<Value> {
        self.read("known_marketplaces.json", &[name])
    }

    fn lists_plugin(&self, id: &str, site: &Site) -> bool {
        let is_here = |install: &Value| {
            install["projectPath"].as_str().map(Path::new) == site.project()
                && (install["scope"] == "local") == site.is_local()
        };
        self.installs(id).iter().any(is_here)
    }

    pub(super) fn installs(&self, id: &str) -> Vec<Value> {
        let installs = self.read("installed_plugins.json", &["plugins", id]);
        installs.and_then(|it| it.as_array().cloned()).unwrap_or_default()
    }

    fn read(&self, file: &str, keys: &[&str]) -> Option<Value> {
        let all = self.disk.value(&Document::new(self.dir.join(file), Format::Json)).ok()?;
        lookup(&all, keys).cloned()
    }
}
