//! An entry of Claude Code's `mcpServers`.

use super::{FieldRole, RuleContext, Value, address, command, keys, secrets, variables};
use crate::formats::json::Node;
use crate::formats::shape::Shape::{Bool, Filled, List, Map, Matching, Object, OneOf, Text};
use crate::formats::shape::{
    ANY_OBJECT, KeyShape, NodeAt, POSITIVE, STRING_MAP, STRINGS, optional, required,
};
use crate::model::diagnostic::Diagnostic;

const DROPPED: &str = "Claude Code drops this server";

const COMMON: &[KeyShape] = &[
    optional("timeout", POSITIVE),
    optional("alwaysLoad", Bool),
    optional("bareElicitationCapability", Bool),
];
const STDIO: &[KeyShape] =
    &[required("command", Filled), optional("args", STRINGS), optional("env", STRING_MAP)];
const REMOTE: &[KeyShape] =
    &[required("url", Text), optional("headers", STRING_MAP), optional("headersHelper", Text)];
const WEB: &[KeyShape] = &[
    optional("oauth", Object(OAUTH)),
    optional("tools", List(&Object(TOOL))),
    optional("toolPermissions", Map(&OneOf(&["allow", "ask", "blocked"]))),
    optional("discoveryCache", Bool),
];
const OAUTH: &[KeyShape] = &[
    optional("clientId", Text),
    optional("callbackPort", POSITIVE),
    optional("authServerMetadataUrl", Matching(is_https, "an https:// URL")),
    optional(
        "scopes",
        Matching(|scopes| !scopes.is_empty(), "one string of space-separated scopes"),
    ),
];
const TOOL: &[KeyShape] = &[
    required("name", Text),
    optional("permission_policy", OneOf(&["always_allow", "always_ask", "always_deny"])),
];
const SDK: &[KeyShape] = &[required("name", Text)];
const IDE: &[KeyShape] = &[required("url", Text), required("ideName", Text)];
const PROXY: &[KeyShape] = &[required("url", Text), required("id", Text)];

fn is_https(url: &str) -> bool {
    url.starts_with("https://") && url::Url::parse(url).is_ok()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ClaudeTransport {
    Stdio,
    Http,
    WebSocket,
    /// One that only Claude Code itself may set up.
    Internal,
}

fn transport(server: &Node) -> Option<(ClaudeTransport, &'static [&'static [KeyShape]])> {
    Some(match server.get("type").map_or(Some("stdio"), Node::as_str)? {
        "stdio" => (ClaudeTransport::Stdio, &[STDIO, COMMON]),
        "http" | "streamable-http" | "sse" => (ClaudeTransport::Http, &[REMOTE, WEB, COMMON]),
        "ws" => (ClaudeTransport::WebSocket, &[REMOTE, COMMON]),
        "sdk" => (ClaudeTransport::Internal, &[SDK]),
        "sse-ide" | "ws-ide" => (ClaudeTransport::Internal, &[IDE]),
        "claudeai-proxy" => (ClaudeTransport::Internal, &[PROXY]),
        _ => return None,
    })
}

/// Only the schema: whether Claude Code can read the entry at all.
pub fn check_claude_shape(server: &NodeAt, out: &mut Vec<Diagnostic>) -> bool {
    if !ANY_OBJECT.check(server, DROPPED, out) {
        return false;
    }
    let has = |key| server.node.get(key).is_some();
    if has("url") && !has("type") && !has("command") {
        let error = server.error("missing-type", format!("`url` needs a `type`; {DROPPED}"));
        out.push(server.at_absent("type", error.fix(r#"add "type": "http""#)));
        return false;
    }
    let Some((_, tables)) = transport(server.node) else {
        const TYPE: KeyShape =
            required("type", OneOf(&["stdio", "http", "streamable-http", "sse", "ws"]));
        return Object(&[TYPE]).check(server, DROPPED, out);
    };
    tables.iter().filter(|keys| !Object(keys).check(server, DROPPED, out)).count() == 0
}

/// Checks the entry `node`, which stands under the key `name` at `path`.
pub fn claude_server(
    name: &str,
    node: &Node,
    path: &str,
    context: &RuleContext,
    out: &mut Vec<Diagnostic>,
) {
    secrets::credentials_in(&NodeAt::new(node, path), out);
    claude_loading(name, node, path, context, out);
}

/// As [`claude_server`], without the search for credentials, which an install leaves to its scan.
pub fn claude_loading(
    name: &str,
    node: &Node,
    path: &str,
    context: &RuleContext,
    out: &mut Vec<Diagnostic>,
) {
    let server = NodeAt::new(node, path);
    let is_readable = check_claude_shape(&server, out);
    let Some((transport, tables)) = transport(node) else { return };
    if transport == ClaudeTransport::Internal {
        let message = format!("this transport is for Claude Code's own use; {DROPPED}");
        let error = server.get("type").map(|kind| kind.error("internal-transport", message));
        return out.extend(error.map(|error| error.fix("use `stdio`, `http`, `sse` or `ws`")));
    }
    let values = values(&server, transport);
    // Without a `type`, the keys of a remote server are not mistakes of their own.
    if is_readable || node.get("url").is_none() {
        keys::check(&server, tables, &keys::CLAUDE, out);
    }
    if !is_readable {
        return;
    }
    check_name(name, &server, context, out);
    command::check(&values, context, out);
    for value in &values {
        variables::check_claude(name, value, context, out);
        match (value.role, transport) {
            (FieldRole::Url, ClaudeTransport::WebSocket) => {
                address::check_claude(value, address::WS, out)
            }
            (FieldRole::Url, _) => address::check_claude(value, address::HTTP, out),
            (FieldRole::Header, _) => address::check_header(value, out),
            _ => {}
        }
    }
    let port = server.get("oauth").and_then(|oauth| oauth.get("callbackPort"));
    if let Some(port) = port.filter(|port| port.node.as_f64().is_some_and(|port| port > 65535.0)) {
        let message = "there is no such port, so signing in fails";
        out.push(port.warning("invalid-port", message).fix("use a port up to 65535"));
    }
}

fn values<'a>(server: &NodeAt<'a>, transport: ClaudeTransport) -> Vec<Value<'a>> {
    if transport == ClaudeTransport::Stdio {
        let arguments = server.get("args").map(|args| args.items()).unwrap_or_default();
        let mut values = command::values(server.get("command").into_iter().chain(arguments));
        values.extend(Value::in_map(FieldRole::Variable, server, "env"));
        return values;
    }
    Value::of_remote(
        server,
        &[("url", FieldRole::Url), ("headersHelper", FieldRole::HeadersHelper)],
    )
}

fn check_name(name: &str, server: &NodeAt, context: &RuleContext, out: &mut Vec<Diagnostic>) {
    // Plugins use names such as `google drive` as labels, and those work.
    let is_label = context.plugin.is_some() && name.trim() == name;
    if name.is_empty() || name.contains(char::is_control) || name.contains(' ') && !is_label {
        let message = "Claude Code renames or refuses a server whose name is empty or has spaces";
        out.push(server.warning("server-name", message).fix("use letters, digits, `-` and `_`"));
    }
}
