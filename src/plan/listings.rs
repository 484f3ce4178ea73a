//! One `marketplace.json` for all the plugins of a marketplace. They may come from several versions
//! of a source, or from two sources of one name, and Claude Code loads none that the file lacks.

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::Value;

use super::{Desired, observe};
use crate::assistants::clients::claude::registry::PLUGINS;
use crate::catalog::plugin::MARKETPLACE_FILE;
use crate::formats::document::Format;

use crate::resource::disk::Disk;
use crate::resource::{Content, Document, Resource};
use crate::store::record::Claim;
use crate::sys::blob::Blob;

/// An entry's plugin, and the file as its source would have it.
struct Wish<'a> {
    plugin: String,
    claim: &'a mut Claim,
    resource: &'a mut Resource,
}

/// Makes each entry want the installed file, with the listings of all of `put` brought up to date.
pub fn merge(disk: &Disk<'_>, put: &mut [Desired]) -> Result<()> {
    let mut by_file: IndexMap<PathBuf, Vec<Wish<'_>>> = IndexMap::new();
    for wish in put.iter_mut().filter_map(wish) {
        by_file.entry(wish.claim.address.file().to_owned()).or_default().push(wish);
    }
    for (file, wishes) in by_file {
        let installed = disk.value(&Document::new(file, Format::Json)).unwrap_or_default();
        let mut merged = installed["plugins"].is_array().then(|| Value::clone(&installed));
        for same in wishes.chunk_by(|a, b| a.claim.fingerprint == b.claim.fingerprint) {
            let Content::File(blob) = &same[0].resource.content else { continue };
            let own: Value = serde_json::from_str(&blob.text()?)?;
            let merged = merged.get_or_insert_with(|| own.clone());
            same.iter().for_each(|wish| copy_listing(&wish.plugin, &own, merged));
        }
        let content =
            Content::File(Blob::from_text(&format!("{:#}\n", merged.unwrap_or_default())));
        let fingerprint = observe::of_content(&wishes[0].claim.address, &content)?;
        for Wish { claim, resource, .. } in wishes {
            (claim.fingerprint, resource.content) = (fingerprint.clone(), content.clone());
        }
    }
    Ok(())
}

fn wish(desired: &mut Desired) -> Option<Wish<'_>> {
    let plugin = desired.resources.iter().find_map(|(claim, _)| match claim.address.keys() {
        [section, id] if section == PLUGINS => Some(id.split_once('@')?.0.to_owned()),
        _ => None,
    })?;
    let mut resources = desired.resources.iter_mut();
    let (claim, resource) =
        resources.find(|(it, _)| it.address.file().ends_with(MARKETPLACE_FILE))?;
    Some(Wish { plugin, claim, resource })
}

fn copy_listing(name: &str, from: &Value, to: &mut Value) {
    let listing = from["plugins"].as_array().into_iter().flatten().find(|it| it["name"] == name);
    let (Some(listing), Some(all)) = (listing, to["plugins"].as_array_mut()) else { return };
    match all.iter_mut().find(|other| other["name"] == name) {
        Some(former) => former.clone_from(listing),
        None => all.push(listing.clone()),
    }
}
