//! Claude Code's server files: `.mcp.json`, and the tables of servers in a plugin.

use anyhow::{Context, Result};
use foldhash::HashSet;
use serde_json::Value;

use super::entry::{Entry, EntryBody, McpSource};
use super::plugin::declared;
use super::references::References;
use super::server::ServerSpec;
use super::snippet::{self, Snippet, SnippetServer};
use super::{Catalog, CatalogText};
use crate::formats::json::{self, JsonDialect};
use crate::formats::shape::NodeAt;
use crate::mcp::input::Input;
use crate::model::error::Failure;
use crate::model::{names, text};
use crate::security::credentials::{self, Certainty};
use crate::source::Snapshot;

/// The servers in `text`. `file` names it in messages.
pub fn read(file: &str, text: &str) -> Result<Vec<SnippetServer>> {
    let root = json::parse(text, JsonDialect::Jsonc).with_context(|| file.to_owned())?;
    let Some(root) = root.as_ref().map(|root| NodeAt::new(root, "")) else { return Ok(Vec::new()) };
    // VS Code's key. A server of that name has text among its values.
    let is_table = |table: &NodeAt| table.fields().iter().all(|it| it.node.as_object().is_some());
    let table = declared::wrapped_servers(&root).or_else(|| root.get("servers").filter(is_table));
    in_table(file, &table.unwrap_or(root))
}

/// A table that holds a literal credential is refused.
pub fn in_table(file: &str, table: &NodeAt) -> Result<Vec<SnippetServer>> {
    let mut servers = Vec::new();
    for server in table.fields().into_iter().filter(|server| server.key != "$schema") {
        let written = SnippetServer::new(server.key, server.node.to_value());
        refuse_credentials(file, &written)?;
        servers.push(SnippetServer { span: server.node.span.clone(), ..written });
    }
    Ok(servers)
}

fn refuse_credentials(
    file: &str,
    SnippetServer { name, config, .. }: &SnippetServer,
) -> Result<(), Failure> {
    let Some(field) = credentials::in_server(config, Certainty::Certain).into_iter().next() else {
        return Ok(());
    };
    let at = field.path();
    Err(Failure::environment(format!(
        "{file}: the server \"{name}\" holds a literal credential at {at}"
    ))
    .hint("write ${NAME} in its place, export NAME or pass --secret-env NAME=<VAR_NAME>, and revoke the value if the file was shared"))
}

/// The entries of a file that is in any client's shape, or why a server cannot be used.
pub fn entries(file: &str, text: &str) -> Result<Vec<Result<Entry, String>>> {
    let (mut servers, mut names) = (Vec::new(), UniqueNames::default());
    match json::parse(text, JsonDialect::Jsonc) {
        Ok(root) => {
            servers.extend(root.iter().flat_map(|it| snippet::servers_in(&NodeAt::new(it, ""))))
        }
        Err(_) => {
            let pasted = Snippet::read(text).into_iter().flat_map(|snippet| snippet.servers);
            servers.extend(pasted.map(|server| SnippetServer { span: 0..text.len(), ..server }));
        }
    }
    if servers.is_empty() {
        // Claude Code's reading says what is wrong with each.
        servers = read(file, text)?;
    }
    let entry = |written: SnippetServer| {
        refuse_credentials(file, &written)?;
        let source = written
            .normal()
            .and_then(|normal| source(&written.name, &normal.config().into(), normal.inputs))
            .map_err(|reason| format!("server {}: {reason}", written.name));
        Ok(source.map(|it| written.entry_of(it, &mut names)))
    };
    servers.into_iter().map(entry).collect()
}

impl Catalog {
    /// The servers in `file`, all of which are known to be usable.
    pub fn of_servers(name: &str, snapshot: Snapshot, file: CatalogText) -> Result<Self> {
        let (mut catalog, mut names) = (Self::new(name, snapshot), UniqueNames::default());
        for server in read(&file.path, &file.text)? {
            let source = own_source(&server.name, &server.config).map_err(Failure::request)?;
            catalog.add([server.entry_of(source, &mut names)]);
        }
        Ok(Self { manifest: Some(file), ..catalog })
    }
}

impl SnippetServer {
    fn entry_of(&self, source: McpSource, names: &mut UniqueNames) -> Entry {
        let id = format!("mcp:{}", names.claim(&self.name));
        let entry = Entry::universal(id, description(&self.config), EntryBody::Mcp(source));
        Entry { span: self.span.clone(), ..entry }
    }
}

fn source(name: &str, config: &Value, declared: Vec<Input>) -> Result<McpSource, String> {
    let mut references = References::declaring(declared);
    let server = references.server(name, config)?;
    Ok(McpSource::Config(Box::new(ServerSpec { server, inputs: references.into_inputs() })))
}

/// A server of a manifest, which may also be a bundle behind a URL.
pub fn own_source(name: &str, config: &Value) -> Result<McpSource, String> {
    match (config["bundle"].as_str(), config["sha256"].as_str()) {
        (None, _) => source(name, config, Vec::new()),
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
