//! Server files, and the servers that a plugin declares in all its places together.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::{LARGEST_FILE, MCP_FILE, manifest};
use crate::catalog::plugin::declared::{self, ServerSource};
use crate::formats::json::{JsonDialect, Node};
use crate::formats::paths;
use crate::formats::shape::{ANY_OBJECT, NodeAt};
use crate::mcp::rules::{self, PluginContext, PluginOptions, RuleContext};
use crate::model::diagnostic::Diagnostic;
use crate::model::text;
use crate::validate::report::{FileKind, FileReport};
use crate::validate::{bundle, document};

const NONE_LOAD: &str = "no server loads from this file";

/// A project's `.mcp.json`.
pub fn check_project(mut file: FileReport) -> FileReport {
    let out = &mut file.diagnostics;
    if !text::without_bom(&file.text).trim().is_empty()
        && let Some(root) = document::parse(&file.text, JsonDialect::Strict, NONE_LOAD, out)
    {
        let root = NodeAt::new(&root, "");
        let servers = entries(&root, out);
        if !servers.is_empty() && root.get("mcpServers").is_none() {
            let message = "outside a plugin, Claude Code reads servers only from `mcpServers`";
            let warning = root.warning("misplaced-server", message);
            out.push(warning.fix(r#"wrap them in {"mcpServers": …}"#));
        }
        let context = RuleContext { shared: true, plugin: None };
        servers.iter().for_each(|s| rules::claude_server(s.key, s.node, &s.path, &context, out));
    }
    file
}

/// The servers of a file, whether it wraps them in `mcpServers` or not.
fn entries<'a>(root: &NodeAt<'a>, out: &mut Vec<Diagnostic>) -> Vec<NodeAt<'a>> {
    let Some(wrapped) = declared::wrapped_servers(root) else { return table(root, out) };
    let is_server = |place: &NodeAt| ["command", "url"].iter().any(|key| place.get(key).is_some());
    for stray in root.fields().iter().filter(|f| f.key != "mcpServers" && is_server(f)) {
        let message = "a server beside `mcpServers` is never loaded";
        out.push(stray.key_warning("misplaced-server", message).fix("move it into `mcpServers`"));
    }
    table(&wrapped, out)
}

fn table<'a>(table: &NodeAt<'a>, out: &mut Vec<Diagnostic>) -> Vec<NodeAt<'a>> {
    if let Some(items) = table.node.as_array() {
        if !items.is_empty() {
            let warning =
                table.warning("server-list", "servers in a list are named 0, 1 and so on");
            out.push(warning.fix("write an object, with each server under its name"));
        }
        return table.dotted_items();
    }
    ANY_OBJECT.check(table, NONE_LOAD, out);
    let mut earlier = BTreeMap::new();
    for field in table.node.as_object().unwrap_or_default() {
        if let Some(lost) = earlier.insert(&field.key, field) {
            let message = "a later server has the same name, so this one is lost";
            let warning = table.child(lost).key_warning("duplicate-server", message);
            out.push(warning.fix("rename or remove one of them"));
        }
    }
    table.fields()
}

/// The servers of a plugin, checked as they are loaded.
pub struct Loader<'a> {
    /// `None` for a plugin that is not on disk.
    root: Option<&'a Path>,
    context: RuleContext<'a>,
    /// Each server so far, with the place it came from.
    loaded: BTreeMap<String, (String, Value)>,
    pub files: Vec<FileReport>,
    /// Whether a bundle or an unread file may hold further servers.
    pub has_unseen: bool,
}

impl<'a> Loader<'a> {
    /// The problems of what the manifest itself holds go to `out`.
    pub fn load(
        root: Option<&'a Path>,
        options: Option<&'a PluginOptions>,
        sources: Vec<ServerSource>,
        out: &mut Vec<Diagnostic>,
    ) -> Self {
        let context = RuleContext { shared: true, plugin: Some(PluginContext { root, options }) };
        let mut this =
            Self { root, context, loaded: BTreeMap::new(), files: Vec::new(), has_unseen: false };
        for source in sources {
            match source {
                ServerSource::File(path) | ServerSource::Bundle(_, path) if paths::climbs(path) => {
                }
                ServerSource::File(path) if path == MCP_FILE || manifest::is_json_path(path) => {
                    this.load_file(path)
                }
                ServerSource::Bundle(at, path) if manifest::is_bundle(path) => {
                    this.load_bundle(&at, path, out)
                }
                ServerSource::Inline(map) => this.load_inline(&map, out),
                // The schema has refused the path.
                _ => {}
            }
        }
        this
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.loaded.keys().map(String::as_str)
    }

    pub fn has_read(&self, path: &Path) -> bool {
        self.files.iter().any(|file| file.path == path)
    }

    fn load_file(&mut self, relative: &str) {
        let Some(root) = self.root else { return };
        if self.has_read(&document::below(root, relative)) {
            return;
        }
        let Some(mut file) = document::open_below(root, relative, FileKind::Mcp) else { return };
        if file.text.len() > LARGEST_FILE {
            file = document::skipped(file.path, file.kind, "is larger than 1 MiB");
        } else if document::passes_link(root, relative) {
            file = document::skipped(file.path, file.kind, "is behind a link");
        }
        let out = &mut file.diagnostics;
        match document::parse_without_bom(&file.text, NONE_LOAD, out) {
            Some(root) => {
                let servers = entries(&NodeAt::new(&root, ""), out);
                if self.is_variant(&servers) {
                    self.loaded.clear();
                }
                self.add(relative, &servers, out);
            }
            None => self.has_unseen = true,
        }
        self.files.push(file);
    }

    /// A repository may keep `.mcp.json` for another use, and give the plugin a file that starts
    /// the same programs with other arguments.
    fn is_variant(&self, servers: &[NodeAt]) -> bool {
        let restates = |server: &&NodeAt| {
            self.loaded.get(server.key).is_some_and(|(origin, earlier)| {
                let command = server.node.get("command").map(Node::to_value);
                origin == MCP_FILE
                    && command.is_some()
                    && command.as_ref() == earlier.get("command")
            })
        };
        servers.iter().filter(restates).count() == self.loaded.len()
    }

    fn load_inline(&mut self, map: &NodeAt, out: &mut Vec<Diagnostic>) {
        let first = out.len();
        let servers = table(map, out);
        self.add(&map.path, &servers, out);
        document::soften(out[first..].iter_mut().filter(|d| d.code == "internal-transport"));
    }

    fn add(&mut self, origin: &str, servers: &[NodeAt], out: &mut Vec<Diagnostic>) {
        for server in servers {
            // Items of a list have no key, and go by their index.
            let is_item =
                server.key.is_empty() && server.path.ends_with(|c: char| c.is_ascii_digit());
            let name = if is_item { &server.path } else { server.key };
            rules::claude_server(name, server.node, &server.path, &self.context, out);
            let value = server.node.to_value();
            if let Some((earlier, _)) = self.loaded.get(name).filter(|(_, other)| *other != value) {
                let message =
                    format!("this replaces a different server of that name in `{earlier}`");
                let warning = server.key_warning("duplicate-server", message);
                out.push(warning.fix("rename or remove one of them"));
            }
            self.loaded.insert(name.to_owned(), (origin.to_owned(), value));
        }
    }

    fn load_bundle(&mut self, place: &NodeAt, path: &str, out: &mut Vec<Diagnostic>) {
        self.has_unseen = true;
        if url::Url::parse(path).is_ok_and(|url| rules::is_cleartext(&url)) {
            let message = "anyone on the network can replace a bundle that is downloaded this way";
            out.push(place.warning("cleartext-url", message).fix("use https://"));
        }
        let Some(root) = self.root.filter(|root| !document::passes_link(root, path)) else {
            return;
        };
        let file = document::below(root, path);
        if path.starts_with("./") && file.is_file() {
            out.extend(bundle_fault(&file).map(|fault| {
                let message = format!("this bundle gives no server: {fault}");
                let fix = "`rigger validate` on the bundle itself lists every problem";
                place.warning("invalid-bundle", message).fix(fix)
            }));
        }
    }
}

/// The first reason why the bundle at `path` cannot be used.
fn bundle_fault(path: &Path) -> Option<String> {
    match bundle::check(path) {
        Ok(files) => (files.into_iter().flat_map(|file| file.diagnostics))
            .find(Diagnostic::is_error)
            .map(|error| format!("{}: {}", error.path, error.message)),
        Err(error) => Some(format!("{error:#}")),
    }
}
