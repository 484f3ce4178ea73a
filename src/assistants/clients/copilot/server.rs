//! Copilot's servers. A project's are in `.mcp.json`, in Claude Code's form.

use anyhow::Result;

use super::trust::TRUST;
use crate::assistants::description::*;
use crate::assistants::render::variables;
use crate::assistants::shared::mcp_json;
use crate::assistants::startup::{Environment, Startup};
use crate::mcp::server::{Server, Transport};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::{Failure, skip};
use crate::model::text;

/// A reference to one of these reaches the server as its own text.
const HIDDEN_VARIABLES: &[&str] = &[
    "GITHUB_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "COPILOT_GITHUB_TOKEN",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
];

pub const SERVERS: Servers = Servers {
    file: ScopedPath::each("mcp-config.json", "mcp.json"),
    also_reads: &[Foreign::mcp_json(ForeignReading::Right)],
    extras: &[("timeout", Holds::Count), ("cwd", Holds::Text)],
    syntax: VarSyntax::Shell,
    steps: &[TRUST],
    withholds: |_, name| {
        HIDDEN_VARIABLES.contains(&name).then_some("Copilot hides it from servers")
    },
    oauth: |oauth| Some(("oauthClientId", oauth["clientId"].clone())),
    import: crate::mcp::dialect::from_copilot,
    install: install_server,
    start: start_server,
    filter: ToolFilter::Keys("tools", "excludeTools"),
    ..Servers::USUAL
};

fn install_server(
    servers: &Servers,
    out: &mut Output<'_>,
    name: &str,
    server: &Server<Bound>,
) -> Result<()> {
    let Some(root) = out.site.project() else {
        let protected = server.map(|at, text| protect(out, at, text));
        return servers.add(out, name, &protected);
    };
    let lists = |key: &str| {
        server
            .extras
            .get(key)
            .is_some_and(|it| it.to_json()[0].as_str().is_some_and(|it| it != "*"))
    };
    if lists("tools") && matches!(server.transport, Transport::Remote { .. }) {
        return skip(
            "with `tools` in .mcp.json, Claude Code would drop this remote server; user scope or `excludeTools` would work",
        );
    }
    if lists("tools") || lists("excludeTools") {
        out.remark(mcp_json::OTHER_READERS);
    }
    // The entry must be Claude Code's, but Copilot's own limits hold for it.
    servers.encode(out, server)?;
    server.try_map(|position, bound| check_unprotected(out, position, bound))?;
    let name = mcp_json::server_name(out, name)?;
    let entry = mcp_json::entry(out, &name, server)?;
    let document = match mcp_json::would_hide(out.disk, root) {
        Some(file) => Document::new(file, Format::Jsonc),
        None => Document { format: Format::Jsonc, ..mcp_json::document(root) },
    };
    out.value(document.key(&[servers.key, &name]), entry);
    Ok(())
}

/// Copilot also replaces a value in `env` that is the name of a variable.
fn start_server(
    servers: &Servers,
    entry: &JsonObject,
    env: &mut Environment<'_>,
) -> Result<Startup> {
    env.withhold(HIDDEN_VARIABLES);
    let mut entry = entry.clone();
    for (_, value) in entry.get_mut("env").and_then(|it| it.as_object_mut()).into_iter().flatten() {
        if let Some(name) = value.as_str().filter(|name| env.variables.contains_key(*name)) {
            *value = format!("${{{name}:-}}").into();
        }
    }
    servers.expand(&entry, env)
}

fn protect(out: &Output<'_>, position: Position<'_>, bound: &Bound) -> Bound {
    match variable_name(position, bound) {
        Some(text) if is_capitals(text) || out.machine.is_exported(text) => {
            let (name, fallback) = (variables::NEVER_SET.to_owned(), Some(text.to_owned()));
            Bound::from_iter([Segment::Variable(Variable { name, input: None, fallback })])
        }
        _ => bound.clone(),
    }
}

fn variable_name<'b>(position: Position<'_>, bound: &'b Bound) -> Option<&'b str> {
    bound.as_text().filter(|text| matches!(position, Position::Env(_)) && text::is_identifier(text))
}

fn is_capitals(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

fn check_unprotected(out: &mut Output<'_>, position: Position<'_>, bound: &Bound) -> Result<()> {
    let expands = |segment: &Segment| matches!(segment, Segment::Text(t) if variables::has_shell_reference(t));
    let (name, place) = (variable_name(position, bound), position.describe());
    if bound.segments().iter().any(expands) {
        return skip(format!(
            "Copilot would put a variable's value for the text of {place}; user scope can prevent that"
        ));
    }
    if let Some(name) = name.filter(|name| out.machine.is_exported(name)) {
        let failure = Failure::request(format!(
            "Copilot would put the value of your variable {name} in {place}"
        ));
        out.object(failure.hint(format!("unset {name}, or install it for Copilot at user scope")));
    } else if let Some(name) = name.filter(|name| is_capitals(name)) {
        out.caution(format!(
            "wherever a variable {name} is set, Copilot puts its value in {place}"
        ));
    }
    Ok(())
}
