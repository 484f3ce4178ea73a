//! A server for both versions of opencode.

use anyhow::Result;
use serde_json::Value;

use super::config::{config_holding, is_server, refuse_substitution_in_keys};
use super::layout::ServerLayout;
use super::version::OpencodeVersion;
use crate::assistants::description::*;
use crate::assistants::render::servers;
use crate::assistants::startup::{Environment, Startup};
use crate::mcp::probe::Revisions;
use crate::mcp::rules;
use crate::mcp::server::{Protocol, Server, ServerShape, Transport};
use crate::mcp::template::Bound;
use crate::model::error::skip;
use crate::resource::disk::lookup;

pub const ENTRY: EntryKeys = EntryKeys {
    shape: ServerShape::Opencode,
    local_type: Some("local"),
    remotes: &[
        (Protocol::Http, ProtocolMark::Type("remote")),
        (Protocol::Sse, ProtocolMark::Type("remote")),
    ],
    ..EntryKeys::USUAL
};

pub const SERVERS: Servers = Servers {
    key: "mcp",
    entry: ENTRY,
    extras: &[("cwd", Holds::Text)],
    syntax: VarSyntax::Opencode,
    garbles: |_, value| {
        value.contains(|c: char| c == '"' || c == '\\' || c.is_ascii_control()).then_some(
            "the value contains a quote, a backslash or a line break, which opencode pastes into its config unescaped",
        )
    },
    other_extra: |shape, key, value| match (shape, key) {
        (ServerShape::Opencode, _) | (_, "timeout" | "cwd") => Some(value),
        (_, "oauth") => servers::shared_oauth(value, "scope"),
        _ => None,
    },
    adjust: |out, transport| match transport {
        Transport::Remote { protocol: Protocol::Sse, .. } => {
            OpencodeVersion::Two.cannot_use(out, "opencode 2 has no SSE transport")
        }
        _ => Ok(()),
    },
    import: |entry| ServerLayout::Flat.respell(entry),
    install,
    start,
    filter: ToolFilter::Custom(|out, name, tools, _| {
        super::permission::limit_tools(out, name, tools)
    }),
    ..Servers::USUAL
};

fn install(
    servers: &Servers,
    out: &mut Output<'_>,
    name: &str,
    server: &Server<Bound>,
) -> Result<()> {
    let mut config = servers.encode(out, server)?;
    let flat = ServerLayout::Flat.keys(name);
    let document = config_holding(out, &[&flat, &ServerLayout::Nested.keys(name)])?;
    let value = out.read(&document)?;
    let table = &value["mcp"]["servers"];
    let has_nested_layout = table.is_object() && !is_server("servers", table);
    let is_nested = has_nested_layout && (name == "servers" || lookup(&value, &flat).is_none());
    let layout = if is_nested || ServerLayout::must_nest(&config) {
        ServerLayout::Nested
    } else {
        ServerLayout::Flat
    };
    layout.respell(&mut config);
    let config = Value::Object(config);
    refuse_substitution_in_keys(&config)?;
    servers::enforce(out, &config, |node, found| {
        rules::opencode_loading(name, node, "config", found)
    })?;
    if reads_environment(out, server) {
        out.next_step(
            "with opencode 2, run `opencode service stop` after you export or change a variable: its service keeps the environment of its first start",
        );
    }
    out.value(document.key(&layout.keys(name)), config);
    Ok(())
}

/// Whether the server, or the launcher on its behalf, depends on what the user has exported.
fn reads_environment(out: &Output<'_>, server: &Server<Bound>) -> bool {
    let mut reads = !out.launches().is_empty();
    server.visit(|_, text| reads |= text.variables().any(|variable| variable.input.is_some()));
    reads
}

fn start(servers: &Servers, entry: &JsonObject, env: &mut Environment<'_>) -> Result<Startup> {
    if Value::from(entry.clone()).to_string().contains("{file:") {
        return skip("the entry reads a file with {file:…}, which rigger does not");
    }
    let is_two = || OpencodeVersion::Two.is_installed(env.disk.machine);
    let is_nested = env.keys.len() > 2;
    let mut entry = entry.clone();
    // Version 2 obeys only the switch of the entry's own layout.
    let other_switch = if is_nested { "enabled" } else { "disabled" };
    if entry.contains_key(other_switch) && is_two() {
        entry.shift_remove(other_switch);
    }
    let revisions = match entry.get("protocol").and_then(Value::as_str) {
        Some("legacy") | None => Revisions::Earlier,
        Some(_) if !is_nested || OpencodeVersion::One.is_installed(env.disk.machine) => {
            Revisions::Earlier
        }
        Some("auto") => Revisions::Both,
        Some(_) => Revisions::Current,
    };
    let falls_back_to_sse = entry.contains_key("url") && !is_two();
    Ok(Startup { falls_back_to_sse, revisions, ..servers.expand(&entry, env)? })
}
