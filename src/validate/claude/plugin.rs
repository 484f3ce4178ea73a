//! A plugin: its manifest, and the files that it loads.

use std::path::Path;

use super::servers::Loader;
use super::{MCP_FILE, components, manifest, markdown, names, options};
use crate::catalog::plugin::declared::{ServerSource, listed_servers};
use crate::formats::json::JsonDialect;
use crate::formats::shape::{ANY_OBJECT, NodeAt, Shape, did_you_mean};
use crate::mcp::rules::PluginOptions;
use crate::model::diagnostic::Diagnostic;
use crate::validate::document;
use crate::validate::report::{FileKind, FileReport};

pub const OUTCOME: &str = "the plugin does not load";

/// The manifest first, then the other files that were read.
pub fn check(root: &Path, mut manifest: FileReport) -> Vec<FileReport> {
    let FileReport { text, diagnostics: out, .. } = &mut manifest;
    let node = document::parse(text, JsonDialect::Strict, OUTCOME, out);
    let mut files = match node.as_ref().map(|node| NodeAt::new(node, "")) {
        Some(place) if ANY_OBJECT.check(&place, OUTCOME, out) => {
            check_manifest(root, &place, text, out)
        }
        _ => check_default_files(root, None),
    };
    files.insert(0, manifest);
    files
}

/// What a plugin loads when no manifest says more.
pub fn check_default_files(root: &Path, options: Option<&PluginOptions>) -> Vec<FileReport> {
    let sources = vec![ServerSource::File(MCP_FILE)];
    let loader = Loader::load(Some(root), options, sources, &mut Vec::new());
    let hooks = components::check_hooks(root, None);
    loader.files.into_iter().chain(hooks).chain(markdown::check(root)).collect()
}

/// What can be said of a manifest without the plugin's files.
pub fn check_fields(place: &NodeAt, out: &mut Vec<Diagnostic>) {
    Shape::Object(manifest::KEYS).check(place, OUTCOME, out);
    names::check_plugin(place, out);
    manifest::check_metadata(place, out);
    manifest::check_unknown_keys(place, &[manifest::KEYS], out);
    options::check(place, out);
}

fn check_manifest(
    root: &Path,
    place: &NodeAt,
    text: &str,
    out: &mut Vec<Diagnostic>,
) -> Vec<FileReport> {
    check_fields(place, out);
    for owner in place.get("experimental").iter().chain([place]) {
        components::check_paths(root, owner, out);
    }

    let declared = options::declared(place);
    let mut sources = listed_servers(place);
    sources.insert(0, ServerSource::File(MCP_FILE));
    let loader = Loader::load(Some(root), Some(&declared), sources, out);
    if !loader.has_unseen {
        let texts: Vec<_> = loader.files.iter().map(|file| &*file.text).chain([text]).collect();
        options::check_unused(root, place, &texts, out);
        check_channels(place, &loader, out);
    }
    let strays = stray_files(root, &loader);
    loader
        .files
        .into_iter()
        .chain(strays)
        .chain(components::check_hooks(root, Some(place)))
        .chain(markdown::check(root))
        .collect()
}

fn check_channels(manifest: &NodeAt, loader: &Loader, out: &mut Vec<Diagnostic>) {
    for (place, server) in manifest.items_of("channels").iter().filter_map(|c| c.string("server")) {
        if !server.is_empty() && loader.names().all(|name| name != server) {
            let warning = place.warning("unknown-server", "the plugin has no server of this name");
            out.push(Diagnostic { fix: did_you_mean(server, loader.names()), ..warning });
        }
    }
}

/// Server files under a name that Claude Code does not look for.
fn stray_files(root: &Path, loader: &Loader) -> Vec<FileReport> {
    // Beside other servers, a top-level `mcp.json` is there for another client.
    let has_servers = loader.has_unseen || loader.names().next().is_some();
    let top_level = (!has_servers).then_some("mcp.json");
    let candidates = [".claude-plugin/.mcp.json", ".claude-plugin/mcp.json"].into_iter();
    let report = |relative| {
        let path = document::below(root, relative);
        (path.is_file() && !loader.has_read(&path)).then(|| {
            let message = "nothing refers to this file, so its servers never load";
            let fix = format!("move it to {MCP_FILE}, or name `./{relative}` in `mcpServers`");
            let warning = Diagnostic::warning("unused-file", "file", 0..0, message).fix(fix);
            FileReport::whole(path, FileKind::Mcp, warning)
        })
    };
    candidates.chain(top_level).filter_map(report).collect()
}
