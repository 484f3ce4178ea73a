//! A server for Codex, which expands nothing and gives a server only the variables that it names.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::merging;
use super::shell::{self, Shim};
use super::startup::{self, INHERITED};
use crate::assistants::description::*;
use crate::assistants::launcher;
use crate::mcp::dialect::{self, OAUTH_KEYS};
use crate::mcp::server::{Extra, Protocol, Server, ServerShape, Transport, insert_map};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::{Failure, skip};
use crate::sys::blob::Blob;
use crate::sys::platform;

pub const SERVERS: Servers = Servers {
    file: ScopedPath::both("config.toml"),
    syntax: VarSyntax::Script,
    format: Format::Toml,
    key: "mcp_servers",
    extras: &[
        ("startup_timeout_sec", Holds::Count),
        ("tool_timeout_sec", Holds::Count),
        ("oauth_resource", Holds::Text),
        ("required", Holds::Flag),
    ],
    other_extra: |_, key, value| (key == "enabled" && value == false).then_some(value),
    oauth: |oauth| {
        let keys = OAUTH_KEYS.iter().filter(|[key, _]| ["clientId", "callbackPort"].contains(key));
        let table = keys.filter_map(|[ours, theirs]| Some((*theirs, oauth.get(ours)?.clone())));
        Some(("oauth", Value::from_iter(table)))
    },
    import: |entry| {
        dialect::from_codex(entry);
        shell::unwrap(entry);
    },
    install,
    start: startup::read,
    filter: ToolFilter::Keys("enabled_tools", "disabled_tools"),
    ..Servers::USUAL
};

fn install(
    servers: &Servers,
    out: &mut Output<'_>,
    name: &str,
    server: &Server<Bound>,
) -> Result<()> {
    let mut server = server.clone();
    let mut entry = match &server.transport {
        Transport::Stdio { command, args, env } => {
            let cwd = match server.extras.shift_remove("cwd") {
                Some(Extra::Text(cwd)) => Some(cwd),
                _ => None,
            };
            stdio(out, [command].into_iter().chain(args).collect(), env, cwd.as_ref())?
        }
        Transport::Remote { protocol: Protocol::Http, url, headers } => {
            remote(out, name, url, headers.clone())?
        }
        Transport::Remote { protocol, .. } => {
            return skip(format!("Codex has no {} transport", protocol.as_str()));
        }
    };
    if server.shape == ServerShape::Claude
        && let Some(Extra::Scalar(timeout)) = server.extras.get("timeout")
        && let Some(milliseconds) = timeout.as_u64()
    {
        entry.insert("tool_timeout_sec".into(), milliseconds.div_ceil(1000).into());
        server.extras.shift_remove("timeout");
    }
    let server = server.map(|_, bound| bound.to_string());
    servers.carry_extras(out, &server, &mut entry)?;
    merging::check_other_scope(out, servers, name, &entry)?;
    out.value(servers.document(out)?.key(&[servers.key, name]), entry);
    Ok(())
}

fn stdio(
    out: &mut Output<'_>,
    words: Vec<&Bound>,
    env: &IndexMap<String, Bound>,
    cwd: Option<&Bound>,
) -> Result<JsonObject> {
    let texts = words.iter().copied().chain(env.values()).chain(cwd);
    let sources: IndexSet<_> = texts.flat_map(Bound::variables).map(|v| v.name.as_str()).collect();
    let mut shim = Shim { cwd: cwd.filter(|cwd| cwd.as_text().is_none()), ..Shim::default() };
    let mut literals = IndexMap::new();
    for (name, value) in env {
        if let Some(text) = value.as_text().filter(|_| !sources.contains(name.as_str())) {
            literals.insert(name.clone(), text.to_owned());
        } else if value.sole_variable("").is_none_or(|variable| variable.name != *name) {
            shim.exports.insert(name, value);
        }
    }
    let literal_words: Option<Vec<_>> = words.iter().map(|word| word.as_text()).collect();
    if literal_words.is_none() {
        shim.words = words;
    }
    let mut line: Vec<_> = literal_words.into_iter().flatten().map(str::to_owned).collect();
    let for_launcher = launcher::variables(out);
    let sources: Vec<_> = sources.into_iter().filter(|name| !INHERITED.contains(name)).collect();
    if shim.is_needed() {
        check_for_shell(sources.first().copied().unwrap_or(platform::HOME_VARIABLE))?;
        let is_spent = |name: &&str| !env.contains_key(*name) && !for_launcher.contains(*name);
        shim.unset = sources.iter().copied().filter(is_spent).collect();
        line.splice(..0, ["sh".to_owned(), "-c".to_owned(), shim.script()?, "sh".to_owned()]);
        out.remark("starts through `sh`, since Codex cannot fill in a variable itself");
    }
    let mut line = line.into_iter();
    let mut entry = JsonObject::from_iter([("command".to_owned(), line.next().into())]);
    // Even an empty list, or a project's server would inherit the arguments of the user's.
    entry.insert("args".into(), line.collect());
    entry.extend(cwd.and_then(Bound::as_text).map(|cwd| ("cwd".to_owned(), cwd.into())));
    let forwarded = sources.into_iter().map(str::to_owned).chain(for_launcher);
    insert_names(&mut entry, "env_vars", forwarded.collect());
    insert_map(&mut entry, "env", &literals);
    Ok(entry)
}

fn insert_names(entry: &mut JsonObject, key: &str, names: IndexSet<String>) {
    if !names.is_empty() {
        entry.insert(key.to_owned(), names.into_iter().collect());
    }
}

fn check_for_shell(variable: &str) -> Result<()> {
    if platform::IS_UNIX {
        return Ok(());
    }
    let failure =
        Failure::request(format!("Codex cannot fill in {variable} without a POSIX shell"));
    Err(failure.hint("export it under the name that the server reads, or use --secret-cmd").into())
}

fn remote(
    out: &mut Output<'_>,
    name: &str,
    url: &Bound,
    mut headers: IndexMap<String, Bound>,
) -> Result<JsonObject> {
    let mut entry = JsonObject::from_iter([("url".to_owned(), fixed_url(url)?.into())]);
    let launcher = launcher::header_helper(out, &mut headers)?;
    let (mut literal, mut whole, mut composed) =
        (IndexMap::new(), IndexMap::new(), IndexMap::new());
    for (header, value) in headers {
        let bearer =
            value.sole_variable("Bearer ").filter(|_| header.eq_ignore_ascii_case("authorization"));
        if let Some(text) = value.as_text() {
            literal.insert(header, text.to_owned());
        } else if let Some(variable) = value.sole_variable("") {
            whole.insert(header, variable.name.clone());
        } else if let Some(variable) = bearer {
            entry.insert("bearer_token_env_var".into(), variable.name.as_str().into());
        } else {
            composed.insert(header, value);
        }
    }
    insert_map(&mut entry, "http_headers", &literal);
    insert_map(&mut entry, "env_http_headers", &whole);
    if *out.site == Site::User && platform::IS_UNIX {
        header_program(out, name, &mut entry, &composed, launcher.as_deref());
    } else if let Some((header, value)) = composed.first() {
        return Err(composed_header(header, value).into());
    } else if let Some(call) = launcher {
        entry.insert("http_headers_helper".into(), call.into());
        out.remark("Codex gives the secret's command only HOME and PATH here");
    }
    Ok(entry)
}

/// Codex gives variables only to a helper that is a program's absolute path.
fn header_program(
    out: &mut Output<'_>,
    name: &str,
    entry: &mut JsonObject,
    headers: &IndexMap<String, Bound>,
    launcher: Option<&str>,
) {
    if headers.is_empty() && launcher.is_none() {
        return;
    }
    let file = out.own_dir().join("codex-headers").join(name);
    entry.insert("http_headers_helper".into(), file.to_string_lossy().into());
    let sources = headers.values().flat_map(Bound::variables).map(|variable| variable.name.clone());
    let forwarded = sources.chain(launcher::variables(out)).collect();
    insert_names(entry, "http_headers_helper_env_vars", forwarded);
    out.file(file, Blob::new(shell::header_program(headers, launcher).into_bytes(), true));
}

fn composed_header(header: &str, value: &Bound) -> Failure {
    let input = value.variables().find_map(|variable| variable.input.as_deref()).unwrap_or("REF");
    Failure::request(format!("Codex cannot build the header \"{header}: {value}\" here"))
        .hint(format!("pass --secret-cmd {input}='<a command that prints it>', or use user scope"))
}

fn fixed_url(url: &Bound) -> Result<String> {
    let spell = |segment: &Segment| match segment {
        Segment::Text(text) => Some(text.clone()),
        Segment::Variable(Variable { name, input, fallback }) => {
            fallback.clone().filter(|default| !default.is_empty() && input.as_ref() == Some(name))
        }
        Segment::Fetched(_) => None,
    };
    match url.segments().iter().map(spell).collect() {
        Some(url) => Ok(url),
        None => skip("the URL holds a variable, which Codex cannot fill in; a header would work"),
    }
}
