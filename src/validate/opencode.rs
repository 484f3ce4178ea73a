//! opencode's config. One value of the wrong shape stops opencode from starting.

use std::path::Path;

use super::document;
use super::report::{FileKind, FileReport};
use crate::formats::json::JsonDialect;
use crate::formats::shape::Shape::{self, Bool, Either, List, Map, Matching, Object, OneOf, Text};
use crate::formats::shape::{ANY_OBJECT, KeyShape, NodeAt, STRINGS, optional, required};
use crate::mcp::rules;
use crate::model::diagnostic::Diagnostic;
use crate::model::text;

const FILES: [&str; 4] =
    ["opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"];
const FATAL: &str = "opencode refuses the whole config";

const CONFIG: &[KeyShape] = &[
    optional("mcp", ANY_OBJECT),
    optional("model", Text),
    optional("instructions", STRINGS),
    optional("plugin", List(&Shape::Any)),
    optional("tools", Map(&Bool)),
    optional("agent", Map(&Object(AGENT))),
];
const AGENT: &[KeyShape] = &[
    optional("mode", OneOf(&["subagent", "primary", "all"])),
    optional("tools", Map(&Bool)),
    optional("color", Matching(is_color, "`#rrggbb` or a theme color, such as `accent`")),
];
const ACTION: Shape = OneOf(&["allow", "ask", "deny"]);
const RULE: &[KeyShape] =
    &[required("action", Text), required("resource", Text), required("effect", ACTION)];
/// These tools take an action, never a table of patterns.
const WITHOUT_PATTERNS: [&str; 5] = ["todowrite", "question", "webfetch", "websearch", "doom_loop"];

fn is_color(color: &str) -> bool {
    color.strip_prefix('#').is_some_and(|digits| text::is_hex(digits, 6))
        || ["primary", "secondary", "accent", "success", "warning", "error", "info"]
            .contains(&color)
}

pub fn check(path: &Path) -> Vec<FileReport> {
    let mut files: Vec<_> = if path.is_dir() {
        FILES
            .iter()
            .filter_map(|name| document::open_below(path, name, FileKind::Opencode))
            .collect()
    } else if FILES.iter().any(|name| path.ends_with(name)) {
        vec![document::open(path.to_owned(), FileKind::Opencode)]
    } else {
        Vec::new()
    };
    for file in &mut files {
        file.diagnostics.extend(check_text(&file.text));
    }
    files
}

pub fn check_text(text: &str) -> Vec<Diagnostic> {
    let mut out = Vec::new();
    // opencode takes a file of no bytes as an empty config.
    if !text.is_empty()
        && let Some(root) = document::parse(text, JsonDialect::Jsonc, FATAL, &mut out)
    {
        check_config(&NodeAt::new(&root, ""), &mut out);
    }
    out
}

fn check_config(config: &NodeAt, out: &mut Vec<Diagnostic>) {
    Object(CONFIG).check(config, FATAL, out);
    for server in config.get("mcp").iter().flat_map(rules::opencode_servers) {
        rules::opencode_server(server.key, server.node, &server.path, out);
    }
    let agents = config.fields_of("agent");
    for permission in agents.iter().chain([config]).filter_map(|owner| owner.get("permission")) {
        check_permission(&permission, out);
    }
    if let Some(servers) = config.get("mcpServers") {
        let warning = servers.key_warning("ignored-key", "opencode ignores `mcpServers`");
        out.push(warning.fix("move the servers to `mcp`, as `local` or `remote` entries"));
    }
    if let Some(permissions) = config.get("permissions") {
        let message = "opencode 1 refuses a config with `permissions`; only opencode 2 reads it";
        let fix = "both versions read the table `permission`";
        out.push(permissions.key_warning("unknown-key", message).fix(fix));
        for rule in permissions.items() {
            Object(RULE).check(&rule, "opencode 2 drops this rule", out);
        }
    }
}

fn check_permission(permission: &NodeAt, out: &mut Vec<Diagnostic>) {
    Either(&[ACTION, ANY_OBJECT]).check(permission, FATAL, out);
    for tool in permission.fields() {
        let takes_patterns = !WITHOUT_PATTERNS.contains(&tool.key);
        let shape = if takes_patterns { Either(&[ACTION, Map(&ACTION)]) } else { ACTION };
        shape.check(&tool, FATAL, out);
        check_order(&tool, out);
    }
    check_order(permission, out);
}

/// The last match wins, so a `*` undoes every rule above it.
fn check_order(table: &NodeAt, out: &mut Vec<Diagnostic>) {
    let rules = table.fields();
    let Some(at) = rules.iter().position(|rule| rule.key == "*") else { return };
    let Some(action) = rules[at].node.as_str() else { return };
    for rule in rules[..at].iter().filter(|rule| rule.node.as_str() != Some(action)) {
        let warning = rule.key_warning("shadowed-rule", "the later `*` rule overrides this one");
        out.push(warning.fix("put `*` first: the last match wins"));
    }
}
