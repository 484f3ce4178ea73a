//! Claude Code's server files: `.mcp.json`, and the tables of servers in a plugin.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::entry::{Body, Entry, McpSource};
use super::references::References;
use super::server::ServerSpec;
use crate::formats::json::{self, Dialect, Node};
use crate::formats::shape::Place;
use crate::model::error::Failure;
use crate::model::{names, text};
use crate::security::credentials::{self, Certainty};

pub const MCP_FILE: &str = ".mcp.json";

#[derive(Default)]
pub struct Servers {
    pub entries: Vec<Entry>,
    /// The servers that cannot be used, each with its reason.
    pub left_out: Vec<String>,
}

/// One entry for each server in `text`. `file` names it in messages.
pub fn entries(file: &str, text: &str) -> Result<Servers> {
    let mut servers = Servers::default();
    let Some(root) = parse(file, text)? else { return Ok(servers) };
    let mut names = Names::default();
    for place in table(&root) {
        let config = place.node.to_value();
        refuse_credentials(file, place.key, &config)?;
        let mut references = References::default();
        match references.server(place.key, &config) {
            Ok(server) => {
                let spec = ServerSpec { server, inputs: references.into_inputs() };
                let entry = Entry::universal(
                    format!("mcp:{}", names.claim(place.key)),
                    description(&config),
                    Body::Mcp(McpSource::Config(Box::new(spec))),
                );
                servers.entries.push(Entry { span: place.node.span.clone(), ..entry });
            }
            Err(reason) => servers.left_out.push(format!("server {}: {reason}", place.key)),
        }
    }
    Ok(servers)
}

/// The servers in `text` by name, as they are written.
pub fn configs(file: &str, text: &str) -> Result<Vec<(String, Value)>> {
    let root = parse(file, text)?;
    let places = root.iter().flat_map(table);
    Ok(places.map(|place| (place.key.to_owned(), place.node.to_value())).collect())
}

fn parse<'a>(file: &str, text: &'a str) -> Result<Option<Node<'a>>> {
    json::parse(text, Dialect::Jsonc).with_context(|| file.to_owned())
}

/// The servers stand under `mcpServers`, or else at the top.
fn table<'a>(root: &'a Node<'a>) -> Vec<Place<'a>> {
    let root = Place::new(root, "");
    let mut servers = root.get("mcpServers").unwrap_or(root).fields();
    servers.retain(|server| server.key != "$schema");
    servers
}

/// Its own description, else its URL or its command line.
fn description(config: &Value) -> Option<String> {
    let arguments = config["args"].as_array().into_iter().flatten();
    let words = [&config["url"], &config["command"]].into_iter().chain(arguments);
    let line = || text::join(words.filter_map(Value::as_str), " ");
    Some(config["description"].as_str().map_or_else(line, str::to_owned)).filter(|s| !s.is_empty())
}

/// Names that every assistant accepts, kept apart where two would become one.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn claim(&mut self, written: &str) -> String {
        let mut name = names::slug(written);
        while !self.0.insert(name.clone()) {
            name = format!("{name}-{}", self.0.len() + 1);
        }
        name
    }
}

pub fn refuse_credentials(file: &str, server: &str, config: &Value) -> Result<(), Failure> {
    let found = credentials::in_server(config, Certainty::Certain);
    let Some(field) = found.first() else { return Ok(()) };
    Err(Failure::environment(format!(
        "{file}: the server \"{server}\" holds a literal credential at {}",
        field.path()
    ))
    .hint("write ${VAR_NAME} in its place, and revoke the value if the file was shared"))
}
