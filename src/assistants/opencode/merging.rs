//! opencode merges a project's server into the user's server of the same name, key by key.

use anyhow::Result;
use serde_json::Value;

use super::config_files;
use crate::assistants::quirks::{Held, ValueOf};
use crate::disk::{Disk, lookup};
use crate::names::Site;
use crate::resource::Document;

/// The project servers among `held` that would inherit the credentials of a different server.
pub fn spoilt(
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
            lookup(config, &["mcp", name]).or_else(|| lookup(config, &["mcp", "servers", name]))
        });
        let key = namesakes.find_map(|theirs| inherited(theirs, ours))?;
        Some(format!(
            "opencode would add the {key} of your own server {name} to it, and so pass that on; rename yours"
        ))
    };
    Ok(held.iter().enumerate().filter_map(|(index, held)| Some((index, why(held)?))).collect())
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
