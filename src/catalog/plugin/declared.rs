//! Where Claude Code finds the parts of a plugin. Installing and `validate` both look here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::formats::json::NodeKind;
use crate::formats::paths;
use crate::formats::shape::NodeAt;
use crate::model::names::{is_segment, words};

pub const MARKETPLACE_FILE: &str = ".claude-plugin/marketplace.json";
pub const PLUGIN_FILE: &str = ".claude-plugin/plugin.json";
pub const HOOKS_FILE: &str = "hooks/hooks.json";
pub const MCP_FILE: &str = ".mcp.json";

words! {
    /// Where a marketplace gets a plugin that is in none of its folders.
    SourceKind, "source" {
        Github = "github",
        Url = "url",
        GitSubdir = "git-subdir",
        Npm = "npm",
        Archive = "archive",
        Command = "command",
    }
}

/// Whether `text` is `owner/name`.
pub fn is_github_repo(text: &str) -> bool {
    text.split_once('/').is_some_and(|(owner, name)| is_segment(owner) && is_segment(name))
}

pub enum ServerSource<'a> {
    File(&'a str),
    /// A path or a URL.
    Bundle(NodeAt<'a>, &'a str),
    Inline(NodeAt<'a>),
}

/// What the manifest's `mcpServers` adds to [`MCP_FILE`], in loading order. Of two servers with one
/// name, the later counts.
pub fn listed_servers<'a>(manifest: &NodeAt<'a>) -> Vec<ServerSource<'a>> {
    let source = |item: NodeAt<'a>| match item.node.as_str() {
        Some(path) if paths::has_bundle_ending(path) => Some(ServerSource::Bundle(item, path)),
        Some(path) => Some(ServerSource::File(path)),
        None => item.node.as_object().map(|_| ServerSource::Inline(item)),
    };
    manifest.get("mcpServers").iter().flat_map(NodeAt::one_or_many).filter_map(source).collect()
}

/// A server file's `mcpServers`. If that is absent or falsy, the servers are at the top.
pub fn wrapped_servers<'a>(file: &NodeAt<'a>) -> Option<NodeAt<'a>> {
    file.get("mcpServers").filter(|servers| match servers.node.kind {
        NodeKind::Null | NodeKind::Bool(false) => false,
        _ => servers.node.as_str() != Some("") && servers.node.as_f64() != Some(0.0),
    })
}

/// Each option, with the server that it is limited to if it is a channel's.
pub fn options<'a>(manifest: &NodeAt<'a>) -> Vec<(Option<&'a str>, NodeAt<'a>)> {
    let mut options: Vec<_> =
        manifest.fields_of("userConfig").into_iter().map(|it| (None, it)).collect();
    for channel in manifest.items_of("channels") {
        let server = channel.string("server").map_or("", |(_, name)| name);
        options.extend(channel.fields_of("userConfig").into_iter().map(|it| (Some(server), it)));
    }
    options
}

/// Each handler of a hooks document, after its event and its matcher, which may be empty.
pub fn hooks<'a>(document: &NodeAt<'a>) -> Vec<(&'a str, &'a str, NodeAt<'a>)> {
    let mut handlers = Vec::new();
    for event in document.get("hooks").as_ref().unwrap_or(document).fields() {
        for group in event.one_or_many() {
            let matcher = group.string("matcher").map_or("", |(_, matcher)| matcher);
            let listed = group.get("hooks").into_iter().flat_map(|list| list.one_or_many());
            handlers.extend(listed.map(|handler| (event.key, matcher, handler)));
        }
    }
    handlers
}

/// A server of `apm.yml` in the shape of `.mcp.json`; `None` if only a registry knows it.
pub fn apm_server(
    server: &serde_json::Value,
) -> Option<serde_json::Map<String, serde_json::Value>> {
    let mut config = server.as_object()?.clone();
    config.retain(|key, value| match key.as_str() {
        "name" | "registry" | "version" | "package" => false,
        "tools" => *value != serde_json::json!(["*"]),
        _ => !value.is_null(),
    });
    let transport = config.shift_remove("transport");
    config.extend(transport.map(|kind| ("type".to_owned(), kind)));
    (config.contains_key("command") || config.contains_key("url")).then_some(config)
}
