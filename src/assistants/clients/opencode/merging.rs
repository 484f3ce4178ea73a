//! Two servers of one name: opencode 1 merges them key by key, and opencode 2 takes the later one.

use anyhow::Result;
use serde_json::Value;

use super::config::{config_files, is_personal, layers_around};
use super::layout::ServerLayout;
use crate::assistants::document_rules::{Held, ValueOf, reasons};
use crate::model::names::Site;
use crate::resource::Document;
use crate::resource::disk::{Disk, lookup};

/// The servers among `held` that another definition, in the same file or a later one, overrides.
pub fn replaced(
    disk: &Disk<'_>,
    document: &Document,
    value_of: &ValueOf<'_>,
    held: &[Held<'_>],
) -> Vec<(usize, String)> {
    let is_it = |layer: &Document| disk.real(&layer.file) == disk.real(&document.file);
    let layers = layers_around(disk, document).into_iter().skip_while(|layer| !is_it(layer));
    // A personal server is meant to override the team's.
    let layers: Vec<_> = layers
        .filter(|layer| is_it(layer) || !is_personal(disk, layer))
        .filter_map(|layer| Some((is_it(&layer), value_of(&layer).ok()?, layer.file)))
        .collect();
    let why = |held: &Held<'_>| {
        let ours = held.address.keys();
        let name = ours.last().filter(|_| ours[0] == "mcp")?;
        layers.iter().find_map(|(is_own_file, config, file)| {
            let overrides = |keys: &Vec<&str>| {
                !(*is_own_file && keys == ours)
                    && lookup(config, keys).is_some_and(|entry| entry["type"].is_string())
            };
            let other =
                ServerLayout::ALL.map(|layout| layout.keys(name)).into_iter().find(overrides)?;
            let file = disk.machine.show(file, &Site::User);
            Some(format!(
                "{} in {file} has the same name; rename or remove that one",
                other.join(".")
            ))
        })
    };
    reasons(held, why)
}

/// The project servers among `held` that would inherit the credentials of a different server.
pub fn inheriting(
    disk: &Disk<'_>,
    document: &Document,
    value_of: &ValueOf<'_>,
    held: &[Held<'_>],
) -> Result<Vec<(usize, String)>> {
    let layers = config_files(disk.machine, &Site::User);
    if layers.iter().any(|layer| disk.real(&layer.file) == disk.real(&document.file)) {
        return Ok(Vec::new());
    }
    // A config that does not parse starts no server at all.
    let users: Vec<_> = layers
        .iter()
        .filter_map(|layer| value_of(layer).ok())
        .filter(|config| config.get("mcp").is_some())
        .collect();
    if users.is_empty() {
        return Ok(Vec::new());
    }
    let project = value_of(document)?;
    let why = |held: &Held<'_>| {
        let (keys, name) = (held.address.keys(), held.address.keys().last()?.as_str());
        let ours = lookup(&project, keys).filter(|_| keys[0] == "mcp")?;
        let mut namesakes = users.iter().filter_map(|config| {
            ServerLayout::ALL.iter().find_map(|layout| lookup(config, &layout.keys(name)))
        });
        let key = namesakes.find_map(|theirs| inherited(theirs, ours))?;
        Some(format!(
            "opencode would add the {key} of your own server {name} to it, and so pass that on; rename yours"
        ))
    };
    Ok(reasons(held, why))
}

fn inherited(theirs: &Value, ours: &Value) -> Option<String> {
    let (destination, sections): (_, &[_]) = if ours["type"] == "remote" {
        ("url", &["headers", "oauth"])
    } else {
        ("command", &["environment"])
    };
    if theirs[destination] == ours[destination] {
        return None;
    }
    sections.iter().filter(|section| ours[**section] != false).find_map(|section| {
        let key =
            theirs[section].as_object()?.keys().find(|key| ours[section].get(key).is_none())?;
        Some(format!("{section}.{key}"))
    })
}
