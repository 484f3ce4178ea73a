//! opencode's config files, which it reads as layers.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::version::OpencodeVersion;
use crate::assistants::output::Output;
use crate::assistants::product::{ClientSite, Product, UserDir};
use crate::assistants::render::variables::VarSyntax;
use crate::formats::document::Format;
use crate::model::error::skip;
use crate::model::names::Site;
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Document, QuirksId};
use crate::sys::machine::Machine;

pub const PRODUCT: Product = Product {
    title: "opencode",
    programs: &["opencode"],
    user_dir: UserDir::InConfig("opencode"),
    project_dir: Some(".opencode"),
};

/// The user's config that only version 1 reads.
const FORMER_CONFIG: &str = "config.json";

/// Where the main config of a site lies.
fn dir(machine: &Machine, site: &Site) -> PathBuf {
    match site {
        Site::User => PRODUCT.dir(machine, site),
        Site::Project(root) | Site::Local(root) => root.clone(),
    }
}

/// Version 2 has two settings among the servers of `mcp`.
pub fn is_server(name: &str, entry: &Value) -> bool {
    !matches!(name, "servers" | "timeout") || entry["type"].is_string()
}

/// The config files of a site, the one that wins last.
pub fn config_files(machine: &Machine, site: &Site) -> Vec<Document> {
    let names: &[&str] = match site {
        Site::User => &[FORMER_CONFIG, "opencode.json", "opencode.jsonc"],
        Site::Project(_) | Site::Local(_) => &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
        ],
    };
    names.iter().map(|name| config_at(dir(machine, site).join(name))).collect()
}

pub fn config_at(file: PathBuf) -> Document {
    Document { file, format: Format::Jsonc, quirks: Some(QuirksId::Opencode) }
}

pub fn is_former(document: &Document) -> bool {
    document.file.ends_with(FORMER_CONFIG)
}

pub fn is_unread(machine: &Machine, document: &Document) -> bool {
    is_former(document) && OpencodeVersion::Two.is_installed(machine)
}

/// The file to edit. opencode 1 merges its files deeply, so one that has the key already comes
/// first. Otherwise it is one that both versions read.
pub fn config_holding(at: &ClientSite<'_>, key_paths: &[&[&str]]) -> Result<Document> {
    let mut winner = None;
    let mut files = config_files(at.machine, at.site).into_iter().rev();
    if let Site::Local(root) = at.site {
        // The untracked file that wins over most. If there is none, the entry is skipped later.
        let checkout = at.disk.checkout(root);
        let is_free = |it: &Document| !checkout.tracks(&at.disk.real(&it.file)).unwrap_or(false);
        return Ok(files.find(is_free).unwrap_or_else(|| config_at(root.join("opencode.json"))));
    }
    for document in files.filter(|it| at.disk.exists(&it.file) && !at.is_personal(&it.file)) {
        let value = at.read(&document)?;
        let holds = key_paths.iter().any(|keys| lookup(&value, keys).is_some());
        if holds && !is_unread(at.machine, &document) {
            return Ok(document);
        }
        if !is_former(&document) {
            winner.get_or_insert(document);
        }
    }
    Ok(winner.unwrap_or_else(|| config_at(dir(at.machine, at.site).join("opencode.json"))))
}

/// The files that opencode reads together with `document`, itself included.
pub fn layers_around(disk: &Disk<'_>, document: &Document) -> Vec<Document> {
    let is_it = |layer: &Document| disk.real(&layer.file) == disk.real(&document.file);
    let mut layers = config_files(disk.machine, &Site::User);
    if !layers.iter().any(is_it) {
        layers.extend(config_files(disk.machine, &Site::Project(root_of(document).to_owned())));
    }
    if !layers.iter().any(is_it) {
        layers.push(document.clone());
    }
    layers
}

fn root_of(document: &Document) -> &Path {
    let mut folders = document.file.ancestors().skip(1);
    folders.find(|dir| !dir.ends_with(".opencode")).unwrap_or(&document.file)
}

/// Whether it is the config of a project's personal entries.
pub fn is_personal(disk: &Disk<'_>, document: &Document) -> bool {
    disk.exists(&document.file)
        && disk.checkout(root_of(document)).is_personal(&disk.real(&document.file))
}

pub fn add_instructions(out: &mut Output<'_>, path: &str) -> Result<()> {
    out.value(config_holding(out, &[&["instructions"]])?.member(&["instructions"], path), path);
    Ok(())
}

/// opencode replaces references in the raw text of its config, keys included.
pub fn refuse_substitution_in_keys(value: &Value) -> Result<()> {
    match value {
        Value::Object(fields) => {
            fields.iter().try_for_each(|(key, field)| {
                match VarSyntax::Opencode.reserved().iter().find(|opening| key.contains(**opening))
                {
                    Some(opening) => {
                        skip(format!("a name holds \"{opening}\", which opencode would expand"))
                    }
                    None => refuse_substitution_in_keys(field),
                }
            })
        }
        Value::Array(items) => items.iter().try_for_each(refuse_substitution_in_keys),
        _ => Ok(()),
    }
}
