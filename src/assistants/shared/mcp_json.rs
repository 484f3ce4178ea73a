//! A server in Claude Code's form. Copilot reads a project's `.mcp.json` too, so there each must
//! ask for the very same entry.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::assistants::launcher;
use crate::assistants::output::Output;
use crate::assistants::render::entry::{EntryKeys, ProtocolMark};
use crate::assistants::render::servers::{self, Servers};
use crate::formats::document::Format;
use crate::mcp::rules;
use crate::mcp::server::{Position, Protocol, Server, ServerShape, Transport};
use crate::mcp::template::Bound;
use crate::model::error::skip;
use crate::model::names::AssistantId;
use crate::resource::disk::Disk;
use crate::resource::{Document, QuirksId};

const RESERVED_SERVERS: &[&str] = &["workspace", "claude-in-chrome", "computer-use", "__proto__"];

/// Other clients' keys for where a server runs. They stay in the entry,
/// since a project's file has other readers.
const IGNORED_KEYS: &[&str] = &["cwd", "envFile", "env_vars"];

pub const OTHER_READERS: &str = "another assistant that reads .mcp.json may offer all tools, unless this is installed for it too";

/// Claude Code sends these to no remote server: a reference to one arrives empty.
pub const WITHHELD_FROM_REMOTES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_CLIENT_SECRET",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "NPM_TOKEN",
    "CARGO_REGISTRY_TOKEN",
];

pub const SERVERS: Servers = Servers {
    entry: EntryKeys {
        remotes: &[
            (Protocol::Http, ProtocolMark::Type("http")),
            (Protocol::Sse, ProtocolMark::Type("sse")),
            (Protocol::WebSocket, ProtocolMark::Type("ws")),
        ],
        ..EntryKeys::USUAL
    },
    withholds: |position, name| {
        (matches!(position, Position::Url | Position::Header(_))
            && WITHHELD_FROM_REMOTES.contains(&name))
        .then_some("Claude Code blanks it for remote servers")
    },
    garbles: |position, value| {
        (matches!(position, Position::Header(_)) && value.contains("${"))
            .then_some("the value contains \"${\", which Claude Code expands again in a header")
    },
    other_extra: |shape, key, value| match (shape, key) {
        (ServerShape::Claude, "oauth") if value == false => None,
        (ServerShape::Claude, _) => Some(value),
        (_, "timeout") if value.is_number() => Some(value),
        (_, "oauth") => servers::shared_oauth(value, "scopes"),
        _ => None,
    },
    ..Servers::USUAL
};

pub fn document(root: &Path) -> Document {
    let quirks = Some(QuirksId::ClaudeProjectServers);
    Document { file: root.join(".mcp.json"), format: Format::Json, quirks }
}

/// Copilot reads `.github/mcp.json` only while there is no `.mcp.json`.
pub fn would_hide(disk: &Disk<'_>, root: &Path) -> Option<PathBuf> {
    Some(root.join(".github").join("mcp.json"))
        .filter(|file| disk.exists(file) && !disk.exists(&document(root).file))
}

pub fn server_name(out: &mut Output<'_>, name: &str) -> Result<String> {
    let accepted = name.trim_start_matches(['-', '.']).replace('.', "-");
    if accepted.is_empty() || RESERVED_SERVERS.contains(&accepted.as_str()) {
        return skip(format!("Claude Code reserves the server name \"{name}\""));
    }
    if accepted != name {
        out.remark(format!("named {accepted}, since Claude Code does not accept \"{name}\""));
    }
    Ok(accepted)
}

pub fn entry(out: &mut Output<'_>, name: &str, server: &Server<Bound>) -> Result<Value> {
    let mut server = server.clone();
    let helper = match &mut server.transport {
        Transport::Remote { headers, .. } => launcher::header_helper(out, headers)?,
        Transport::Stdio { .. } => None,
    };
    let mut entry = SERVERS.encode(out, &server)?;
    if out.assistant == AssistantId::Claude {
        for key in IGNORED_KEYS.iter().filter(|key| entry.contains_key(**key)) {
            out.remark(format!("left out: \"{key}\" has no effect in Claude Code"));
        }
    }
    if let Some(command) = helper {
        entry.insert("headersHelper".to_owned(), command.into());
    }
    let entry = Value::Object(entry);
    servers::enforce(out, &entry, |node, found| {
        rules::claude_loading(name, node, "config", &rules::RuleContext::default(), found)
    })?;
    Ok(entry)
}
