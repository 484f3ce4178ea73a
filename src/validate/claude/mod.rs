//! Claude Code's files: a marketplace, a plugin, or a project's `.mcp.json`.

mod components;
pub mod loading;
mod manifest;
mod markdown;
mod marketplace;
mod names;
mod options;
mod plugin;
mod servers;
mod source;

use std::path::{self, Path};

use super::document;
use super::report::{FileKind, FileReport};
use crate::catalog::plugin::{MARKETPLACE_FILE, MCP_FILE, PLUGIN_FILE};

const FOLDER: &str = ".claude-plugin";
/// `claude plugin validate` skips a larger file, and a linked one, so neither can fail there.
const LARGEST_FILE: usize = 1024 * 1024;

pub fn check(path: &Path) -> Vec<FileReport> {
    if path.is_dir() { check_folder(path) } else { check_file(path) }
}

/// `claude plugin validate` takes a folder with `skills` for a plugin without a manifest.
pub fn check_without_manifest(root: &Path) -> Vec<FileReport> {
    let mut files = if root.join("skills").is_dir() { markdown::check(root) } else { Vec::new() };
    // These are Copilot's, whose YAML differs.
    files.retain(|file| !file.path.to_string_lossy().ends_with(".agent.md"));
    files
}

fn check_folder(root: &Path) -> Vec<FileReport> {
    let open = |name, kind| document::open_below(root, name, kind);
    let mut files = (open(MARKETPLACE_FILE, FileKind::Marketplace))
        .map_or_else(Vec::new, |file| marketplace::check(root, file));
    // The folder's own plugin counts in full, even where the marketplace lists it too.
    let own = match open(PLUGIN_FILE, FileKind::Plugin) {
        Some(manifest) => plugin::check(root, manifest),
        None if files.iter().any(|file| file.path == document::below(root, MCP_FILE)) => Vec::new(),
        None => open(MCP_FILE, FileKind::Mcp).map(servers::check_project).into_iter().collect(),
    };
    files.retain(|file| own.iter().all(|other| other.path != file.path));
    files.extend(own);
    files
}

fn check_file(path: &Path) -> Vec<FileReport> {
    let root = root_of(path);
    let open = |kind| document::open(path.to_owned(), kind);
    match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "marketplace.json" => marketplace::check(root, open(FileKind::Marketplace)),
        "plugin.json" => plugin::check(root, open(FileKind::Plugin)),
        name if name.ends_with("mcp.json") => {
            let alone = || servers::check_project(open(FileKind::Mcp));
            vec![within_plugin(root, path).unwrap_or_else(alone)]
        }
        _ => Vec::new(),
    }
}

/// The folder that the paths in `file` are relative to.
fn root_of(file: &Path) -> &Path {
    let parent = |path| Path::parent(path).filter(|up| !up.as_os_str().is_empty());
    match parent(file) {
        Some(folder) if folder.ends_with(FOLDER) => parent(folder).unwrap_or(Path::new(".")),
        Some(folder) => folder,
        None if path::absolute(".").is_ok_and(|here| here.ends_with(FOLDER)) => Path::new(".."),
        None => Path::new("."),
    }
}

/// A plugin's server file is judged with that plugin's options, however it was reached.
fn within_plugin(root: &Path, path: &Path) -> Option<FileReport> {
    let manifest = document::open_below(root, PLUGIN_FILE, FileKind::Plugin)?;
    let wanted = path::absolute(path).ok();
    plugin::check(root, manifest).into_iter().find(|file| path::absolute(&file.path).ok() == wanted)
}
