//! The conversation with a server, in either generation of the protocol.
//!
//! `initialize` goes first. A current server must answer it, if only with an error, whereas an
//! older one may ignore `server/discover`, die of it, or stop answering altogether.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::ProbeClient;
use super::problem::{ProbeProblem, ProblemKind};
use super::{Endpoint, Healthy, Revisions};
use crate::mcp::tools::{self, Definitions};
use crate::model::limits;

/// The revision that replaced `initialize` and sessions with metadata on every request.
pub const CURRENT: &str = "2026-07-28";
const EARLIER: [&str; 5] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];

/// How long a running server gets for `server/discover` when it has passed already.
const BRIEFLY: Duration = Duration::from_secs(1);
/// The same, when the verdict depends on it.
const PATIENTLY: Duration = Duration::from_secs(5);

#[derive(Deserialize, Default)]
struct ServerInfo {
    name: Option<String>,
    version: Option<String>,
}

#[derive(Deserialize, Default)]
struct Capabilities {
    tools: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialized {
    protocol_version: String,
    capabilities: Capabilities,
    #[serde(default)]
    server_info: ServerInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Discovered {
    supported_versions: Vec<String>,
    capabilities: Capabilities,
    #[serde(rename = "_meta", default)]
    meta: DiscoveredMeta,
}

#[derive(Deserialize, Default)]
struct DiscoveredMeta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo", default)]
    server_info: ServerInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage {
    tools: Vec<ServerTool>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct ServerTool {
    name: String,
    #[serde(flatten)]
    fields: serde_json::Map<String, Value>,
}

pub fn examine(client: &mut ProbeClient) -> Result<Healthy, ProbeProblem> {
    let params = json!({"protocolVersion": EARLIER[0], "capabilities": {}, "clientInfo": rigger()});
    match client.request("initialize", params, None) {
        Ok(initialized) => examine_earlier(client, initialized),
        Err(refusal) if refusal.kind == ProblemKind::Refusal && has_current_revision(client) => {
            examine_current(client, refusal)
        }
        Err(problem) => Err(problem),
    }
}

fn has_current_revision(client: &ProbeClient) -> bool {
    !matches!(client.target.endpoint, Endpoint::Sse { .. })
}

fn examine_earlier(
    client: &mut ProbeClient,
    initialized: Initialized,
) -> Result<Healthy, ProbeProblem> {
    let Initialized { protocol_version, capabilities, server_info } = initialized;
    let revision = EARLIER.into_iter().find(|known| *known == protocol_version);
    client.revision = Some(revision.ok_or_else(|| unknown_revision(&protocol_version))?);
    client.notify("notifications/initialized");
    let mut healthy = describe(client, server_info, capabilities)?;
    if has_current_revision(client) && discover(client, Some(BRIEFLY)).is_ok() {
        healthy.protocol = CURRENT.to_owned();
        healthy.revisions = Revisions::Both;
    }
    Ok(healthy)
}

fn examine_current(
    client: &mut ProbeClient,
    refusal: ProbeProblem,
) -> Result<Healthy, ProbeProblem> {
    let mut discovered = discover(client, Some(PATIENTLY));
    if let Err(ProbeProblem { kind: ProblemKind::Exited, .. }) = discovered {
        client.reconnect()?;
        discovered = discover(client, None);
    }
    match discovered {
        Ok(found) => describe(client, found.meta.server_info, found.capabilities),
        Err(problem) if problem.kind == ProblemKind::Decisive => Err(problem),
        Err(_) => Err(refusal),
    }
}

fn discover(
    client: &mut ProbeClient,
    patience: Option<Duration>,
) -> Result<Discovered, ProbeProblem> {
    client.revision = Some(CURRENT);
    let found: Discovered = client.request("server/discover", base_params(client), patience)?;
    if found.supported_versions.iter().any(|revision| revision == CURRENT) {
        Ok(found)
    } else {
        Err(unknown_revision(&found.supported_versions.join(", ")))
    }
}

fn unknown_revision(revisions: &str) -> ProbeProblem {
    let cause = format!("speaks an unknown protocol revision: {revisions}");
    ProbeProblem::of(ProblemKind::Decisive, cause).hint("a newer rigger may know it")
}

fn describe(
    client: &mut ProbeClient,
    who: ServerInfo,
    can: Capabilities,
) -> Result<Healthy, ProbeProblem> {
    let startup_ms = client.connected.elapsed().as_millis() as u64;
    let (tools, definitions) =
        if can.tools.is_some() { list_tools(client)? } else { Default::default() };
    Ok(Healthy {
        startup_ms,
        name: who.name,
        version: who.version,
        protocol: client.revision.unwrap_or_default().to_owned(),
        revisions: if client.revision == Some(CURRENT) {
            Revisions::Current
        } else {
            Revisions::Earlier
        },
        warning: None,
        tools,
        definitions,
    })
}

fn list_tools(client: &mut ProbeClient) -> Result<(Vec<String>, Definitions), ProbeProblem> {
    let (mut names, mut definitions, mut size) = (Vec::new(), Definitions::new(), 0);
    let mut params = base_params(client);
    for _ in 0..limits::MCP_TOOL_PAGES {
        let page: ToolPage = client.request("tools/list", params.clone(), None)?;
        for ServerTool { name, fields } in page.tools {
            size += size_of::<ServerTool>() + name.len() + json!(fields).to_string().len();
            tools::define(&mut definitions, &name, fields);
            names.push(name);
        }
        match page.next_cursor.filter(|cursor| !cursor.is_empty()) {
            None => return Ok((names, definitions)),
            Some(_) if size as u64 > limits::MCP_MESSAGE_BYTES => break,
            Some(cursor) if params["cursor"] == cursor => break,
            Some(cursor) => params["cursor"] = cursor.into(),
        }
    }
    Err(ProbeProblem::new("the server's list of tools never ends"))
}

fn base_params(client: &ProbeClient) -> Value {
    if client.revision != Some(CURRENT) {
        return json!({});
    }
    json!({"_meta": {
        "io.modelcontextprotocol/protocolVersion": CURRENT,
        "io.modelcontextprotocol/clientInfo": rigger(),
        "io.modelcontextprotocol/clientCapabilities": {},
    }})
}

fn rigger() -> Value {
    json!({"name": "rigger", "version": env!("CARGO_PKG_VERSION")})
}
