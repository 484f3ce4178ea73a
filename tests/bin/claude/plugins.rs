//! `claude plugin`, for marketplaces that are folders. It makes no copy in the plugin cache.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Outcome;
use super::files::{self, edit, read, remove_key};

const SCOPES: [&str; 3] = ["user", "project", "local"];
const NOW: &str = "2027-01-01T00:00:00.000Z";

fn known_file() -> PathBuf {
    files::config_dir().join("plugins/known_marketplaces.json")
}

fn installed_file() -> PathBuf {
    files::config_dir().join("plugins/installed_plugins.json")
}

fn settings_file(scope: &str) -> PathBuf {
    match scope {
        "user" => files::config_dir().join("settings.json"),
        "project" => files::cwd().join(".claude/settings.json"),
        _ => files::project_root().join(".claude/settings.local.json"),
    }
}

fn set(file: &Path, keys: &[&str], value: Value) -> Outcome<()> {
    edit(file, |document| {
        *keys.iter().fold(document, |parent, key| &mut parent[key]) = value;
        Ok(())
    })
}

/// Leaves the emptied object behind, and the file alone if the key is not there.
fn unset(file: &Path, object: &str, key: &str) -> Outcome<()> {
    if read(file)?[object].get(key).is_none() {
        return Ok(());
    }
    edit(file, |document| {
        remove_key(&mut document[object], key);
        Ok(())
    })
}

fn manifest(folder: &Path) -> Outcome<Value> {
    let manifest = read(&folder.join(".claude-plugin/marketplace.json"))?;
    let missing = format!("Marketplace file not found in {}", folder.display());
    manifest["name"].is_string().then_some(manifest).ok_or(missing)
}

fn location(marketplace: &str) -> Outcome<PathBuf> {
    let known = read(&known_file())?;
    let location = known[marketplace]["installLocation"].as_str().map(PathBuf::from);
    location.ok_or_else(|| format!("Marketplace '{marketplace}' not found"))
}

pub fn add_marketplace(source: &str, scope: &str) -> Outcome {
    let folder =
        dunce::canonicalize(source).map_err(|_| format!("Path does not exist: {source}"))?;
    let manifest = manifest(&folder)?;
    let name = manifest["name"].as_str().unwrap();
    let source = json!({"source": "directory", "path": folder});
    let known = json!({"source": source, "installLocation": folder, "lastUpdated": NOW});
    set(&known_file(), &[name], known)?;
    set(&settings_file(scope), &["extraKnownMarketplaces", name], json!({"source": source}))?;
    Ok(format!("Successfully added marketplace: {name}"))
}

pub fn update_marketplace(name: &str) -> Outcome {
    manifest(&location(name)?)?;
    Ok(format!("Successfully updated marketplace: {name}"))
}

/// Once no scope declares the marketplace, it is forgotten and its plugins are uninstalled.
pub fn remove_marketplace(name: &str, scope: Option<&str>) -> Outcome {
    location(name)?;
    let mut is_declared = false;
    for each in SCOPES {
        if scope.is_none_or(|scope| scope == each) {
            unset(&settings_file(each), "extraKnownMarketplaces", name)?;
        }
        is_declared |= read(&settings_file(each))?["extraKnownMarketplaces"].get(name).is_some();
    }
    if !is_declared {
        forget_marketplace(name)?;
    }
    Ok(format!("Successfully removed marketplace: {name}"))
}

fn forget_marketplace(name: &str) -> Outcome<()> {
    let installed = read(&installed_file())?;
    let ids = installed["plugins"].as_object().into_iter().flat_map(|plugins| plugins.keys());
    for id in ids.filter(|id| id.ends_with(&format!("@{name}"))) {
        unset(&installed_file(), "plugins", id)?;
        for scope in SCOPES {
            unset(&settings_file(scope), "enabledPlugins", id)?;
        }
    }
    edit(&known_file(), |known| {
        remove_key(known, name);
        Ok(())
    })
}

/// The installations of a plugin: those at `scope` of this project, and the others.
fn installations(id: &str, scope: &str) -> Outcome<(Vec<Value>, Vec<Value>)> {
    let all = read(&installed_file())?["plugins"][id].as_array().cloned().unwrap_or_default();
    Ok(all.into_iter().partition(|record| {
        record["scope"] == scope
            && (scope == "user" || record["projectPath"] == json!(files::cwd()))
    }))
}

fn record_installation(id: &str, scope: &str) -> Outcome<()> {
    let (name, marketplace) = id.split_once('@').ok_or("name the marketplace: plugin@market")?;
    let folder = location(marketplace)?;
    let manifest = manifest(&folder)?;
    let entry = manifest["plugins"].as_array().into_iter().flatten().find(|p| p["name"] == name);
    let source = entry.map(|entry| entry["source"].as_str().unwrap_or_default());
    let source =
        source.ok_or(format!("Plugin \"{name}\" not found in marketplace \"{marketplace}\"."))?;
    let plugin = read(&folder.join(source).join(".claude-plugin/plugin.json"))?;
    let version = plugin["version"].as_str().unwrap_or("unknown");
    let cache = files::config_dir().join("plugins/cache").join(marketplace).join(name);
    let mut record = json!({
        "scope": scope, "installPath": cache.join(version), "version": version,
        "installedAt": NOW, "lastUpdated": NOW,
    });
    if scope != "user" {
        record["projectPath"] = json!(files::cwd());
    }
    let (_, mut records) = installations(id, scope)?;
    records.push(record);
    set(&installed_file(), &["version"], json!(2))?;
    set(&installed_file(), &["plugins", id], records.into())
}

pub fn install(id: &str, scope: &str) -> Outcome {
    record_installation(id, scope)?;
    set(&settings_file(scope), &["enabledPlugins", id], json!(true))?;
    Ok(format!("Successfully installed plugin: {id} (scope: {scope})"))
}

pub fn update(id: &str, scope: Option<&str>) -> Outcome {
    for each in SCOPES.into_iter().filter(|each| scope.is_none_or(|scope| scope == *each)) {
        if !installations(id, each)?.0.is_empty() {
            record_installation(id, each)?;
            return Ok(format!("{id} is at the latest version."));
        }
    }
    Err(format!("Plugin \"{id}\" is not installed"))
}

pub fn uninstall(id: &str, scope: &str) -> Outcome {
    let (here, others) = installations(id, scope)?;
    if here.is_empty() {
        return Err(format!("Plugin \"{id}\" is not installed at {scope} scope"));
    }
    if others.is_empty() {
        unset(&installed_file(), "plugins", id)?;
    } else {
        set(&installed_file(), &["plugins", id], others.into())?;
    }
    unset(&settings_file(scope), "enabledPlugins", id)?;
    Ok(format!("Successfully uninstalled plugin: {id} (scope: {scope})"))
}
