//! An entry of opencode's `mcp` or `mcp.servers`.

use super::{FieldRole, RuleContext, Value, address, command, keys, secrets, variables};
use crate::formats::json::Node;
use crate::formats::shape::Shape::{Bool, Either, False, Object, OneOf, Text, UpTo};
use crate::formats::shape::{
    ANY_OBJECT, KeyShape, NodeAt, POSITIVE, STRING_MAP, STRINGS, optional, required,
};
use crate::model::diagnostic::Diagnostic;

const TYPE: &[KeyShape] = &[required("type", OneOf(&["local", "remote"]))];
const COMMON: &[KeyShape] = &[
    optional("enabled", Bool),
    optional("disabled", Bool),
    optional("timeout", Either(&[POSITIVE, ANY_OBJECT])),
    optional("protocol", OneOf(&["legacy", "auto", "2026-07-28"])),
];
const LOCAL: &[KeyShape] =
    &[required("command", STRINGS), optional("environment", STRING_MAP), optional("cwd", Text)];
const REMOTE: &[KeyShape] = &[
    required("url", Text),
    optional("headers", STRING_MAP),
    optional("oauth", Either(&[False, Object(OAUTH)])),
];
const OAUTH: &[KeyShape] = &[
    optional("clientId", Text),
    optional("clientSecret", Text),
    optional("scope", Text),
    optional("callbackPort", UpTo(65535)),
    optional("redirectUri", Text),
];

/// The entries below the `mcp` key, in either layout.
pub fn opencode_servers<'a>(mcp: &NodeAt<'a>) -> Vec<NodeAt<'a>> {
    let is_entry = |place: &NodeAt| {
        let scalar = |key| place.node.get(key).is_some_and(|value| value.as_object().is_none());
        scalar("type") || scalar("enabled") || place.node.as_object().is_none()
    };
    let entries = |place: NodeAt<'a>| match place.key {
        "servers" if !is_entry(&place) => place.fields(),
        "timeout" if !is_entry(&place) => Vec::new(),
        _ => vec![place],
    };
    mcp.fields().into_iter().flat_map(entries).collect()
}

/// Checks the entry `node`, which stands under the key `name` at `path`.
pub fn opencode_server(name: &str, node: &Node, path: &str, out: &mut Vec<Diagnostic>) {
    secrets::credentials_in(&NodeAt::new(node, path), out);
    opencode_loading(name, node, path, out);
}

/// As [`opencode_server`], without the search for credentials, which an install leaves to its scan.
pub fn opencode_loading(name: &str, node: &Node, path: &str, out: &mut Vec<Diagnostic>) {
    let server = NodeAt::new(node, path);
    let is_switch = node.get("enabled").and_then(Node::as_bool).is_some();
    if is_switch && server.fields().len() == 1 {
        // This turns a server from another config file on or off.
        return;
    }
    let is_nested = path.strip_suffix(name) == Some("mcp.servers.");
    let outcome = if is_nested || is_switch {
        "opencode drops this server"
    } else {
        "opencode refuses the whole config"
    };
    if !Object(TYPE).check(&server, outcome, out) {
        return;
    }
    let is_local = node.get("type").and_then(Node::as_str) == Some("local");
    let tables = [if is_local { LOCAL } else { REMOTE }, COMMON];
    let is_readable =
        tables.iter().filter(|keys| !Object(keys).check(&server, outcome, out)).count() == 0;
    keys::check(&server, &tables, &keys::OPENCODE, out);
    // A catalog's entry is respelt for the place that it goes to.
    if path.starts_with("mcp.") {
        check_layout(&server, is_nested, out);
    }
    if is_readable {
        check_values(&server, &values(&server, is_local), out);
    }
}

/// `mcp` and `mcp.servers` have different spellings, and one version passes over the wrong one.
fn check_layout(server: &NodeAt, is_nested: bool, out: &mut Vec<Diagnostic>) {
    const NEST: &str = "move the server to `mcp.servers`";
    for field in server.fields() {
        let (flag, is_object) = (field.node.as_bool(), field.node.as_object().is_some());
        let (message, fix) = match (is_nested, field.key) {
            (false, "disabled") if flag == Some(true) => {
                ("opencode 2 ignores `disabled` here", "write `\"enabled\": false`")
            }
            (true, "enabled") if flag == Some(false) => {
                ("opencode 2 ignores `enabled` here", "write `\"disabled\": true`")
            }
            (false, "protocol") => ("opencode ignores `protocol` here", NEST),
            (false, "timeout") if is_object => {
                ("opencode 2 drops a server with such a `timeout` here", NEST)
            }
            (true, "timeout") if !is_object => (
                "opencode 1 drops a server with such a `timeout` here",
                "write `{\"catalog\": <ms>, \"execution\": <ms>}`",
            ),
            _ => continue,
        };
        out.push(field.key_warning("ignored-key", message).fix(fix));
    }
}

fn values<'a>(server: &NodeAt<'a>, is_local: bool) -> Vec<Value<'a>> {
    if is_local {
        let mut values = command::values(server.get("command").iter().flat_map(NodeAt::items));
        values.extend(Value::in_map(FieldRole::Variable, server, "environment"));
        return values;
    }
    Value::of_remote(server, &[("url", FieldRole::Url)])
}

fn check_values(server: &NodeAt, values: &[Value], out: &mut Vec<Diagnostic>) {
    let is_empty = |command: &NodeAt| command.node.as_array().is_some_and(<[_]>::is_empty);
    out.extend(server.get("command").filter(is_empty).as_ref().map(command::blank));
    command::check(values, &RuleContext::default(), out);
    for value in values {
        variables::check_opencode(value, out);
        match value.role {
            FieldRole::Url => address::check_opencode(value, out),
            FieldRole::Header => address::check_header(value, out),
            _ => {}
        }
    }
}
