//! A marketplace, and the plugins that it keeps in subfolders.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::loading::check_inline_servers;
use super::servers::Loader;
use super::{PLUGIN_FILE, manifest, names, options, plugin, source};
use crate::catalog::plugin::declared::listed_servers;
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::Shape::{Any, Bool, Either, Filled, List, Object, Text};
use crate::formats::shape::{ANY_OBJECT, KeyShape, NodeAt, STRINGS, optional, required};
use crate::model::diagnostic::Diagnostic;
use crate::sys::parallel;
use crate::validate::document;
use crate::validate::report::{FileKind, FileReport};

const OUTCOME: &str = "Claude Code refuses the marketplace";
/// Fewer entries are checked sooner than threads start.
const PARALLEL_FROM: usize = 16;

const KEYS: &[KeyShape] = &[
    required("name", Filled),
    required("owner", manifest::PERSON),
    required("plugins", List(&Any)),
    optional("$schema", Text),
    optional("version", Text),
    optional("description", Text),
    optional("metadata", Object(METADATA)),
    optional("renames", ANY_OBJECT),
    optional("forceRemoveDeletedPlugins", Bool),
    optional("allowCrossMarketplaceDependenciesOn", STRINGS),
];
const METADATA: &[KeyShape] =
    &[optional("pluginRoot", Text), optional("version", Text), optional("description", Text)];
/// Beside the keys of `plugin.json`.
const ENTRY: &[KeyShape] = &[
    required("source", Either(&[Text, ANY_OBJECT])),
    optional("category", Text),
    optional("tags", STRINGS),
    optional("strict", Bool),
    optional("relevance", Object(&[required("signals", ANY_OBJECT)])),
    optional("headers", ANY_OBJECT),
    optional("headersHelper", Text),
];

/// The marketplace's file first, then those of its plugins.
pub fn check(root: &Path, mut file: FileReport) -> Vec<FileReport> {
    let out = &mut file.diagnostics;
    let mut files = Vec::new();
    if let Some(node) = document::parse(&file.text, JsonDialect::Strict, OUTCOME, out) {
        let marketplace = NodeAt::new(&node, "");
        Object(KEYS).check(&marketplace, OUTCOME, out);
        if node.as_object().is_some() {
            check_header(&marketplace, out);
            files = check_entries(root, &marketplace, out);
        }
        if names::is_official(&marketplace) {
            let lists = files.iter_mut().map(|file| &mut file.diagnostics).chain([out]);
            lists.for_each(|list| list.retain(|found| found.code != "reserved-name"));
        }
    }
    files.insert(0, file);
    files
}

fn check_header(marketplace: &NodeAt, out: &mut Vec<Diagnostic>) {
    names::check_marketplace(marketplace, out);
    manifest::check_unknown_keys(marketplace, &[KEYS], out);
    let metadata = marketplace.get("metadata");
    metadata.iter().for_each(|metadata| manifest::check_unknown_keys(metadata, &[METADATA], out));
    if metadata.iter().chain([marketplace]).all(|owner| manifest::lacks(owner, "description")) {
        out.push(manifest::missing_metadata(marketplace, "description", r#""What it offers""#));
    }
    let is_empty = |plugins: &NodeAt| plugins.node.as_array().is_some_and(<[_]>::is_empty);
    let empty = marketplace.get("plugins").filter(is_empty);
    out.extend(empty.map(|plugins| plugins.warning("no-plugins", "there is nothing to install")));
}

fn check_entries(root: &Path, marketplace: &NodeAt, out: &mut Vec<Diagnostic>) -> Vec<FileReport> {
    let entries = marketplace.get("plugins").map(|plugins| plugins.items()).unwrap_or_default();
    check_duplicates(&entries, out);
    let plugin_root = marketplace.node.get("metadata").and_then(|m| m.get("pluginRoot")?.as_str());
    let check = |entry| {
        let mut out = Vec::new();
        (check_entry(root, plugin_root, entry, &mut out), out)
    };
    let checked: Vec<_> = parallel::map(&entries, PARALLEL_FROM, check);
    let (mut files, mut seen) = (Vec::new(), HashSet::default());
    for (entry_files, diagnostics) in checked {
        out.extend(diagnostics);
        // Several entries may share a folder.
        files.extend(entry_files.into_iter().filter(|file| seen.insert(file.path.clone())));
    }
    files
}

fn check_duplicates(entries: &[NodeAt], out: &mut Vec<Diagnostic>) {
    let names: Vec<_> = entries.iter().filter_map(|entry| entry.string("name")).collect();
    let mut counts = HashMap::<_, usize>::default();
    names.iter().for_each(|(_, name)| *counts.entry(name).or_default() += 1);
    for (place, _) in names.iter().filter(|(_, name)| counts[name] > 1) {
        let error = place.error("duplicate-plugin", "another plugin has the same name");
        out.push(error.fix("rename or remove one of them"));
    }
}

fn check_entry(
    root: &Path,
    plugin_root: Option<&str>,
    entry: &NodeAt,
    out: &mut Vec<Diagnostic>,
) -> Vec<FileReport> {
    if !ANY_OBJECT.check(entry, OUTCOME, out) {
        return Vec::new();
    }
    check_entry_fields(entry, OUTCOME, out);
    let folder = entry.string("source").and_then(|(place, path)| {
        source::local_folder(root, plugin_root, &place, path).map_err(|why| out.push(why)).ok()
    });
    let folder = folder.map(|folder| document::below(root, &folder));
    if let Some(source) = entry.get("source").filter(|source| source.node.as_object().is_some()) {
        source::check_remote(&source, out);
    }
    let mut files =
        folder.iter().flat_map(|folder| check_plugin(folder, entry, out)).collect::<Vec<_>>();
    files.extend(check_own_servers(folder.as_deref(), entry, out));
    // `claude plugin validate` reads only the manifest and the hooks of a listed plugin.
    let unread =
        files.iter_mut().filter(|it| !matches!(it.kind, FileKind::Plugin | FileKind::Hooks));
    document::soften(unread.flat_map(|file| &mut file.diagnostics));
    files
}

/// What can be said of an entry without the plugin's files.
pub fn check_entry_fields(entry: &NodeAt, outcome: &str, out: &mut Vec<Diagnostic>) {
    Object(manifest::KEYS).check(entry, outcome, out);
    Object(ENTRY).check(entry, outcome, out);
    manifest::check_unknown_keys(entry, &[manifest::KEYS, ENTRY], out);
    names::check_entry(entry, out);
    options::check(entry, out);
}

fn check_plugin(folder: &Path, entry: &NodeAt, out: &mut Vec<Diagnostic>) -> Vec<FileReport> {
    let Some(manifest) = document::open_below(folder, PLUGIN_FILE, FileKind::Plugin) else {
        return plugin::check_default_files(folder, Some(&options::declared(entry)));
    };
    if let Some((place, listed)) = entry.string("version")
        && let Ok(Some(own)) = json::parse(&manifest.text, JsonDialect::Strict)
        && let Some(own) = own.get("version").and_then(|version| version.as_str())
        && own != listed
    {
        let message = format!("plugin.json says `{own}`, and that is what gets installed");
        out.push(place.warning("version-mismatch", message).fix("keep the version in one place"));
    }
    plugin::check(folder, manifest)
}

/// Of an entry's own servers, only the schema can fail the marketplace.
fn check_own_servers(
    folder: Option<&Path>,
    entry: &NodeAt,
    out: &mut Vec<Diagnostic>,
) -> Vec<FileReport> {
    let mut refused = Vec::new();
    check_inline_servers(entry, &mut refused);
    let refused: HashSet<_> = refused.into_iter().map(|error| error.path).collect();
    let first = out.len();
    let loader = Loader::load(folder, None, listed_servers(entry), out);
    document::soften(out[first..].iter_mut().filter(|found| !refused.contains(&found.path)));
    loader.files
}
