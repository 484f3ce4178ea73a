//! A server for Codex, which expands nothing and gives a server only the variables that it names.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::shell::{self, Shim};
use super::{Codex, config_in};
use crate::assistants::mapper::Mapper;
use crate::assistants::render::servers;
use crate::assistants::{Assistant, launched, launcher};
use crate::mcp::server::{Extra, Protocol, Server, Shape, Transport, insert_map};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::{Failure, skip};
use crate::model::text;
use crate::sys::blob::Blob;
use crate::sys::platform;

type Entry = Map<String, Value>;

/// Codex gives these to every server.
pub const INHERITED: [&str; 8] =
    ["HOME", "PATH", "LANG", "TERM", "USER", "LOGNAME", "SHELL", "TMPDIR"];

const CREDENTIAL_KEYS: [&str; 4] =
    ["bearer_token_env_var", "env_http_headers", "http_headers", "http_headers_helper"];

pub fn entry(to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<Entry> {
    let mut server = server.clone();
    let mut entry = match &server.transport {
        Transport::Stdio { command, args, env } => {
            let cwd = match server.extras.shift_remove("cwd") {
                Some(Extra::Text(cwd)) => Some(cwd),
                _ => None,
            };
            stdio(to, [command].into_iter().chain(args).collect(), env, cwd.as_ref())?
        }
        Transport::Remote { protocol: Protocol::Http, url, headers } => {
            remote(to, name, url, headers.clone())?
        }
        Transport::Remote { protocol, .. } => {
            return skip(format!("Codex has no {} transport", protocol.as_str()));
        }
    };
    if server.shape == Shape::Claude
        && let Some(Extra::Scalar(timeout)) = server.extras.get("timeout")
        && let Some(milliseconds) = timeout.as_u64()
    {
        entry.insert("tool_timeout_sec".into(), milliseconds.div_ceil(1000).into());
        server.extras.shift_remove("timeout");
    }
    let server = server.try_map(|_, bound| anyhow::Ok(bound.to_string()))?;
    servers::carry_extras(to, &server, &mut entry, |key, value| {
        let is_list = value.as_array().is_some_and(|tools| tools.iter().all(Value::is_string));
        match key {
            "enabled" if value == false => Some(value),
            "startup_timeout_sec" | "tool_timeout_sec" if value.is_u64() => Some(value),
            "enabled_tools" | "disabled_tools" if is_list => Some(value),
            _ => None,
        }
    })?;
    Ok(entry)
}

/// The variable that `bound` is, after `prefix`. Codex has no place for a default.
fn sole_variable<'b>(bound: &'b Bound, prefix: &str) -> Option<&'b Variable> {
    let variable = match bound.segments() {
        [Segment::Variable(variable)] if prefix.is_empty() => variable,
        [Segment::Text(text), Segment::Variable(variable)] if text == prefix => variable,
        _ => return None,
    };
    variable.fallback.as_deref().is_none_or(str::is_empty).then_some(variable)
}

fn stdio(
    to: &mut Mapper<'_>,
    words: Vec<&Bound>,
    env: &IndexMap<String, Bound>,
    cwd: Option<&Bound>,
) -> Result<Entry> {
    let texts = words.iter().copied().chain(env.values()).chain(cwd);
    let sources: IndexSet<_> = texts.flat_map(Bound::variables).map(|v| v.name.as_str()).collect();
    let mut shim = Shim { cwd: cwd.filter(|cwd| cwd.as_text().is_none()), ..Shim::default() };
    let mut literals = IndexMap::new();
    for (name, value) in env {
        match value.as_text().filter(|_| !sources.contains(name.as_str())) {
            Some(text) => drop(literals.insert(name.clone(), text.to_owned())),
            None if sole_variable(value, "").is_some_and(|variable| variable.name == *name) => {}
            None => drop(shim.exports.insert(name, value)),
        }
    }
    let literal_words: Option<Vec<_>> = words.iter().map(|word| word.as_text()).collect();
    if literal_words.is_none() {
        shim.words = words;
    }
    let mut line: Vec<_> = literal_words.into_iter().flatten().map(str::to_owned).collect();
    let for_launcher = launcher_variables(to);
    let sources: Vec<_> = sources.into_iter().filter(|name| !INHERITED.contains(name)).collect();
    if shim.is_needed() {
        check_for_shell(sources.first().copied().unwrap_or(platform::HOME_VARIABLE))?;
        let is_spent = |name: &&str| !env.contains_key(*name) && !for_launcher.contains(*name);
        shim.unset = sources.iter().copied().filter(is_spent).collect();
        line.splice(..0, ["sh".to_owned(), "-c".to_owned(), shim.script()?, "sh".to_owned()]);
        to.remark("starts through `sh`, since Codex cannot fill in a variable itself");
    }
    let mut line = line.into_iter();
    let mut entry = Entry::from_iter([("command".to_owned(), line.next().into())]);
    // Even an empty list, or a project's server would inherit the arguments of the user's.
    entry.insert("args".into(), line.collect());
    entry.extend(cwd.and_then(Bound::as_text).map(|cwd| ("cwd".to_owned(), cwd.into())));
    let forwarded = sources.into_iter().map(str::to_owned).chain(for_launcher);
    insert_names(&mut entry, "env_vars", forwarded.collect());
    insert_map(&mut entry, "env", &literals);
    Ok(entry)
}

fn insert_names(entry: &mut Entry, key: &str, names: IndexSet<String>) {
    if !names.is_empty() {
        entry.insert(key.to_owned(), names.into_iter().collect());
    }
}

fn launcher_variables(to: &Mapper<'_>) -> IndexSet<String> {
    let session = launched::SESSION_VARIABLES.iter().filter(|_| launched::is_launched(to));
    launched::inputs(to).into_iter().chain(session.map(|name| (*name).to_owned())).collect()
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
    to: &mut Mapper<'_>,
    name: &str,
    url: &Bound,
    mut headers: IndexMap<String, Bound>,
) -> Result<Entry> {
    let mut entry = Entry::from_iter([("url".to_owned(), fixed_url(url)?.into())]);
    let launcher = launcher::header_helper(to, &mut headers)?;
    let (mut literal, mut whole, mut composed) =
        (IndexMap::new(), IndexMap::new(), IndexMap::new());
    for (header, value) in headers {
        let bearer = sole_variable(&value, "Bearer ")
            .filter(|_| header.eq_ignore_ascii_case("authorization"));
        if let Some(text) = value.as_text() {
            literal.insert(header, text.to_owned());
        } else if let Some(variable) = sole_variable(&value, "") {
            whole.insert(header, variable.name.clone());
        } else if let Some(variable) = bearer {
            entry.insert("bearer_token_env_var".into(), variable.name.as_str().into());
        } else {
            composed.insert(header, value);
        }
    }
    insert_map(&mut entry, "http_headers", &literal);
    insert_map(&mut entry, "env_http_headers", &whole);
    if to.site.project().is_none() && platform::IS_UNIX {
        header_program(to, name, &mut entry, &composed, launcher.as_deref());
    } else if let Some((header, value)) = composed.first() {
        return Err(composed_header(header, value).into());
    } else if let Some(call) = launcher {
        entry.insert("http_headers_helper".into(), shell::command_line(&call).into());
        to.remark("Codex gives the secret's command only HOME and PATH here");
    }
    Ok(entry)
}

/// Codex gives variables only to a helper that is a program's absolute path.
fn header_program(
    to: &mut Mapper<'_>,
    name: &str,
    entry: &mut Entry,
    headers: &IndexMap<String, Bound>,
    launcher: Option<&[String]>,
) {
    if headers.is_empty() && launcher.is_none() {
        return;
    }
    let file = to.own_dir().join("codex-headers").join(name);
    entry.insert("http_headers_helper".into(), file.to_string_lossy().into());
    let sources = headers.values().flat_map(Bound::variables).map(|variable| variable.name.clone());
    let forwarded = sources.chain(launcher_variables(to)).collect();
    insert_names(entry, "http_headers_helper_env_vars", forwarded);
    to.file(file, Blob::new(shell::header_program(headers, launcher).into_bytes(), true));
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
        None => skip("its URL holds a variable, which Codex cannot fill in; a header would work"),
    }
}

/// Codex merges a project's server into the user's of the same name, key by key.
pub fn check_other_scope(to: &mut Mapper<'_>, name: &str, entry: &Entry) {
    let own = to.disk.real(&to.dir(".codex"));
    for dir in other_dirs(to).into_iter().filter(|dir| to.disk.real(dir) != own) {
        let config = config_in(&dir);
        // A file that Codex cannot read merges with nothing.
        let Ok(value) = to.disk.value(&config) else { continue };
        let Some(other) = value["mcp_servers"][name].as_object() else { continue };
        let (user, project) =
            if to.site.project().is_some() { (other, entry) } else { (entry, other) };
        let place = format!("mcp_servers.{name} in {}", to.machine.show(&config.file, to.site));
        if let Some(harm) = harm_of_merging(user, project) {
            let failure =
                Failure::request(format!("Codex would merge it with {place}, and {harm}"));
            to.object(failure.hint("remove or rename that server first"));
        }
        let inherited: Vec<_> = user.keys().filter(|key| !project.contains_key(*key)).collect();
        if !inherited.is_empty() {
            let keys = text::join(inherited, ", ");
            to.caution(format!("Codex merges it with {place}; the project's inherits {keys}"));
        }
    }
}

fn harm_of_merging(user: &Entry, project: &Entry) -> Option<&'static str> {
    let either_has = |key| user.contains_key(key) || project.contains_key(key);
    if either_has("url") && either_has("command") {
        return Some("then reject its whole config");
    }
    let is_redirected = project.get("url").is_some_and(|url| user.get("url") != Some(url));
    let is_inherited = |key: &&str| user.get(*key).is_some_and(|v| project.get(*key) != Some(v));
    (is_redirected && CREDENTIAL_KEYS.iter().any(is_inherited))
        .then_some("send the headers of the user's server to the project's URL")
}

/// For a project, the user's folder; for the user, those of this project and of every trusted one.
fn other_dirs(to: &Mapper<'_>) -> IndexSet<PathBuf> {
    let user_dir = Codex.user_dir(to.machine);
    if to.site.project().is_some() {
        return IndexSet::from([user_dir]);
    }
    let config = to.disk.value(&config_in(&user_dir)).unwrap_or_default();
    let known = config["projects"].as_object().into_iter().flatten();
    let trusted = known.filter(|(_, project)| project["trust_level"] == "trusted");
    let roots = trusted.map(|(root, _)| Path::new(root).to_owned());
    roots.chain(to.machine.project_root(None).ok()).map(|root| root.join(".codex")).collect()
}

/// The way back: the variables that Codex forwards by name become references.
pub fn in_catalog_terms(entry: &mut Entry) {
    let mut take = |key| entry.shift_remove(key).unwrap_or_default();
    let table = |value: Value| value.as_object().cloned().unwrap_or_default();
    let (mut env, mut headers) = (table(take("env")), table(take("http_headers")));
    for item in take("env_vars").as_array().into_iter().flatten() {
        if let Some(name) = item.as_str().or(item["name"].as_str()) {
            env.entry(name).or_insert(format!("${{{name}}}").into());
        }
    }
    for (header, variable) in table(take("env_http_headers")) {
        headers.extend(variable.as_str().map(|name| (header, format!("${{{name}}}").into())));
    }
    if let Some(name) = take("bearer_token_env_var").as_str() {
        headers.insert("Authorization".to_owned(), format!("Bearer ${{{name}}}").into());
    }
    let tables = [("env", env), ("headers", headers)].into_iter().filter(|(_, it)| !it.is_empty());
    entry.extend(tables.map(|(key, table)| (key.to_owned(), table.into())));
}
