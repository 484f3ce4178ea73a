//! Claude Code's server files: `.mcp.json`, and the tables of servers in a plugin.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::{Context, Result};
use serde_json::Value;

use super::entry::{Body, Entry, McpSource};
use super::plugin::declared;
use super::references::References;
use super::server::ServerSpec;
use super::{Catalog, Manifest};
use crate::formats::json::{self, Dialect};
use crate::formats::shape::Place;
use crate::model::error::Failure;
use crate::model::{names, text};
use crate::security::credentials::{self, Certainty};
use crate::source::Snapshot;

/// A server as its file has it.
pub struct WrittenServer {
    pub name: String,
    pub config: Value,
    span: Range<usize>,
}

/// The servers in `text`. `file` names it in messages.
pub fn read(file: &str, text: &str) -> Result<Vec<WrittenServer>> {
    let root = json::parse(text, Dialect::Jsonc).with_context(|| file.to_owned())?;
    let Some(root) = root.as_ref().map(|root| Place::new(root, "")) else { return Ok(Vec::new()) };
    // VS Code's key. A server of that name has text among its values.
    let is_table = |table: &Place| table.fields().iter().all(|it| it.node.as_object().is_some());
    let table = declared::wrapped_servers(&root).or_else(|| root.get("servers").filter(is_table));
    in_table(file, &table.unwrap_or(root))
}

/// A table that holds a literal credential is refused.
pub fn in_table(file: &str, table: &Place) -> Result<Vec<WrittenServer>> {
    let mut servers = Vec::new();
    for server in table.fields().into_iter().filter(|server| server.key != "$schema") {
        let (name, config) = (server.key.to_owned(), server.node.to_value());
        if let Some(field) = credentials::in_server(&config, Certainty::Certain).first() {
            let at = field.path();
            let message =
                format!("{file}: the server \"{name}\" holds a literal credential at {at}");
            let hint =
                "write ${VAR_NAME} in its place, and revoke the value if the file was shared";
            return Err(Failure::environment(message).hint(hint).into());
        }
        servers.push(WrittenServer { name, config, span: server.node.span.clone() });
    }
    Ok(servers)
}

impl Catalog {
    /// The servers in `file`, all of which are known to be usable.
    pub fn of_servers(name: &str, snapshot: Snapshot, file: Manifest) -> Result<Self> {
        let (mut catalog, mut names) = (Self::new(name, snapshot), UniqueNames::default());
        for server in read(&file.path, &file.text)? {
            let source = own_source(&server.name, &server.config).map_err(Failure::request)?;
            catalog.add([server.entry_of(source, &mut names)]);
        }
        Ok(Self { manifest: Some(file), ..catalog })
    }
}

impl WrittenServer {
    /// An `Err` is the reason why the server cannot be used.
    pub fn entry(&self, names: &mut UniqueNames) -> Result<Entry, String> {
        Ok(self.entry_of(source(&self.name, &self.config)?, names))
    }

    fn entry_of(&self, source: McpSource, names: &mut UniqueNames) -> Entry {
        let id = format!("mcp:{}", names.claim(&self.name));
        let entry = Entry::universal(id, description(&self.config), Body::Mcp(source));
        Entry { span: self.span.clone(), ..entry }
    }
}

fn source(name: &str, config: &Value) -> Result<McpSource, String> {
    let mut references = References::default();
    let server = references.server(name, config)?;
    Ok(McpSource::Config(Box::new(ServerSpec { server, inputs: references.into_inputs() })))
}

/// A server of a manifest, which may also be a bundle behind a URL.
pub fn own_source(name: &str, config: &Value) -> Result<McpSource, String> {
    match (config["bundle"].as_str(), config["sha256"].as_str()) {
        (None, _) => source(name, config),
        (Some(url), Some(hash)) if url.contains("://") && text::is_hex(hash, 64) => {
            Ok(McpSource::Bundle { location: url.to_owned(), sha256: Some(hash.to_lowercase()) })
        }
        _ => Err("`bundle` takes a URL, with its `sha256`".to_owned()),
    }
}

/// The server's own description, else its URL or its command line.
fn description(config: &Value) -> Option<String> {
    let arguments = config["args"].as_array().into_iter().flatten();
    let words = [&config["url"], &config["command"]].into_iter().chain(arguments);
    let line = || text::join(words.filter_map(Value::as_str), " ");
    Some(config["description"].as_str().map_or_else(line, str::to_owned)).filter(|s| !s.is_empty())
}

/// Names that every assistant accepts, kept apart where two would become one.
#[derive(Default)]
pub struct UniqueNames(HashSet<String>);

impl UniqueNames {
    pub fn claim(&mut self, written: &str) -> String {
        let mut name = names::slug(written);
        while !self.0.insert(name.clone()) {
            name = format!("{name}-{}", self.0.len() + 1);
        }
        name
    }
}
