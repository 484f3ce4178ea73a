//! Whether a package may come from a private index. Its name is then nobody else's business.

use std::path::PathBuf;

use url::Url;

use crate::engine::inventory::{Inventory, InventoryItem};
use crate::engine::session::Session;
use crate::mcp::packages::{self, PackageRef};
use crate::model::effect::Ecosystem;
use crate::model::text::without_bom;
use crate::resource::disk::Disk;
use crate::security::credentials::is_among;
use crate::sys::platform;

const PUBLIC: &str = "registry.npmjs.org registry.yarnpkg.com pypi.org api.nuget.org";

fn is_public(address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| url.host_str().is_some_and(|it| is_among(PUBLIC, it)))
}

/// The variables that a client's servers get from its environment or its settings, unless they
/// name the public index.
pub fn passed_on(disk: &Disk<'_>, inventory: &Inventory) -> Vec<String> {
    let exported = std::env::vars_os().filter(|(_, it)| !it.to_str().is_some_and(is_public));
    let mut names = Vec::from_iter(exported.filter_map(|(name, _)| name.into_string().ok()));
    for settings in inventory.configs.iter().filter_map(|(_, it)| disk.value(it).ok()) {
        let set = settings["env"].as_object().into_iter().flatten();
        names.extend(set.filter(|it| !it.1.as_str().is_some_and(is_public)).map(|it| it.0.clone()));
    }
    names
}

/// What may lead the launcher to a private index. In doubt, something does.
pub fn private_by(
    session: &Session<'_>,
    disk: &Disk<'_>,
    passed_on: &[String],
    item: &InventoryItem,
    package: &PackageRef,
) -> Option<String> {
    let ecosystem = package.ecosystem;
    let is_option = |word: &&str| {
        let flag = word.split('=').next().unwrap_or(word).to_lowercase();
        let marks = ["registry", "index", "source", "config", "find-links", "pip-args", "env-file"];
        flag == "-i"
            || flag == "-f"
            || flag.starts_with("--") && marks.iter().any(|it| flag.contains(it))
    };
    // The launcher's options stand before the package, except for these two.
    let takes_later = ecosystem == Ecosystem::Nuget || package.launcher == "npm";
    for words in item.commands() {
        let words = Vec::from_iter(words.iter().flat_map(|word| word.split_whitespace()));
        let end =
            words.iter().position(|it| it.contains(&package.written)).filter(|_| !takes_later);
        for (at, word) in words[..end.unwrap_or(words.len())].iter().enumerate() {
            let value = word.split_once('=').map_or(words.get(at + 1).copied(), |it| Some(it.1));
            if is_option(word) && !value.is_some_and(is_public) {
                return word.split('=').next().map(str::to_owned);
            }
        }
        let mut assigned = words.iter().filter_map(|word| Some(word.split_once('=')?.0));
        if let Some(name) = assigned.find(|name| steers(ecosystem, name)) {
            return Some(name.to_owned());
        }
    }
    if item.written.get("envFile").is_some() {
        return Some("an envFile".to_owned());
    }
    let mut variables = item.variables().into_iter().chain(passed_on);
    variables.find(|name| steers(ecosystem, name)).cloned().or_else(|| {
        let is_private = |file: &PathBuf| match disk.text(file) {
            Ok(text) => text.is_some_and(|text| names_index(without_bom(&text), package)),
            Err(_) => true,
        };
        let file = configs(session, item, ecosystem).into_iter().find(is_private)?;
        Some(session.machine.show(&file, &item.site))
    })
}

fn steers(ecosystem: Ecosystem, variable: &str) -> bool {
    packages::steers(ecosystem, variable)
        || ecosystem == Ecosystem::Go && is_among("GOPRIVATE GONOPROXY GOPROXY", variable)
}

/// Where the ecosystem's tools keep their settings.
fn configs(session: &Session<'_>, item: &InventoryItem, ecosystem: Ecosystem) -> Vec<PathBuf> {
    let names: &[&str] = match ecosystem {
        Ecosystem::Npm => {
            &[".npmrc", ".yarnrc.yml", "bunfig.toml", ".bunfig.toml", "pnpm/rc", "npmrc"]
        }
        Ecosystem::Pypi => &[
            "uv.toml",
            "uv/uv.toml",
            "pyproject.toml",
            "pip.conf",
            "pip/pip.conf",
            ".pip/pip.conf",
            "pip/pip.ini",
        ],
        Ecosystem::Nuget => {
            &["nuget.config", "NuGet.Config", "NuGet/NuGet.Config", ".nuget/NuGet/NuGet.Config"]
        }
        Ecosystem::Go => &["go/env"],
        Ecosystem::Image => &[],
    };
    let machine = &session.machine;
    let mut folders = Vec::from_iter(machine.cwd.ancestors().map(PathBuf::from));
    if let Some(own) = item.written["cwd"].as_str() {
        // A variable in front stands for the project's root, or for the home.
        let below = if own.starts_with(['$', '~']) {
            own.split_once('/').map_or("", |it| it.1)
        } else {
            own
        };
        for start in [session.root.join(below), machine.home.join(below)] {
            folders.extend(start.ancestors().map(PathBuf::from));
        }
    }
    folders.extend([session.root.clone(), machine.home.clone(), machine.config_home()]);
    folders.push(platform::app_settings_dir(&machine.home));
    folders.extend(
        ["/etc", "/usr/local/etc"].map(PathBuf::from).into_iter().filter(|_| !machine.sandboxed),
    );
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
}

/// Whether a config names an index that is not the public one, other than for another npm scope.
fn names_index(config: &str, package: &PackageRef) -> bool {
    let scope = package.name.split_once('/').map(|(scope, _)| scope);
    // Of a `pyproject.toml`, only uv's tables count.
    let is_project = config.contains("[project") || config.contains("[tool.");
    let start = config.find("[tool.uv").or(Some(0).filter(|_| !is_project));
    let lines = start.into_iter().flat_map(|start| config[start..].lines()).map(str::trim);
    lines.filter(|line| !line.starts_with(['#', ';', '/'])).any(|line| {
        let own = line.trim_start_matches(['"', '\'']).split_once(":registry");
        let is_for_it = own.is_none_or(|(own, _)| Some(own) == scope);
        let mut words = line.split(|c: char| c.is_whitespace() || "\"'=,[]".contains(c));
        let is_index = |word: &str| word.contains("://") || word.starts_with("${");
        line.starts_with("GOPRIVATE") || is_for_it && words.any(|it| is_index(it) && !is_public(it))
    })
}
