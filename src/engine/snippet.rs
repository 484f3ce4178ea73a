//! Makes tables of `[servers]` from copied servers. Settings are written out, and secrets are
//! references.

use std::path::Path;

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::manifest::servers;
use super::selection::{self, Requested};
use super::session::Session;
use crate::assistants::startup::is_switched_off;
use crate::catalog::snippet::blanks::Blanks;
use crate::catalog::snippet::command_line::{is_launcher, is_url};
use crate::catalog::snippet::normal::Normal;
use crate::catalog::snippet::{Snippet, SnippetServer, shell};
use crate::formats::document::StepRef;
use crate::formats::paths;
use crate::formats::variables::{self, BRACED};
use crate::mcp::input::{Binding, Input, InputKind, ValueType};
use crate::mcp::rules;
use crate::mcp::server::ServerShape;
use crate::model::error::{Failure, FailureKind};
use crate::model::{names, text};
use crate::resolve::answers::Answers;
use crate::resolve::bind::WORKSPACE;
use crate::security::credentials::{self, Certainty};
use crate::source::Locator;
use crate::store::manifest::{self, SERVER_LINE_KEYS};
use crate::sys::blob::Blob;
use crate::sys::machine::{is_manifest, is_standard_variable, slashed};

/// Keys that say nothing of how a server runs.
const LABELS: [&str; 7] = ["name", "source", "gallery", "version", "_meta", "enabled", "disabled"];
/// A snippet approves none of its own tools, and cannot say what only a manifest may.
const NOT_TAKEN: [&str; 6] = ["alwaysAllow", "autoApprove", "trust", "registry", "bundle", "via"];

/// The servers in the file that `argument` names, unless that file is a source.
pub fn in_file(session: &Session<'_>, argument: &str) -> Option<Result<Snippet>> {
    let path = session.machine.absolute(Path::new(argument));
    let ends = |ending: &str| argument.to_lowercase().ends_with(ending);
    let is_path = argument.contains(['/', '\\', '.']);
    if !is_path || !path.is_file() || ends(".json") || paths::is_bundle(&path) || is_manifest(&path)
    {
        return None;
    }
    let text = Blob::open(&path).and_then(|file| file.text()).ok()?;
    // A Codex agent may have servers too.
    let is_for_codex = ends(".toml")
        && text.contains("[mcp_servers")
        && !text.contains(crate::catalog::CODEX_PROMPT);
    let locator =
        Locator::parse(&path.to_string_lossy(), &session.machine.cwd, &session.machine.home);
    if !is_for_codex && session.peek(&locator.ok()?).is_some() {
        return None;
    }
    // A file that mentions no server gets the error of a source.
    let snippet = Snippet::read(&text);
    (snippet.is_ok() || text.contains("mcp")).then(|| Ok(snippet?))
}

/// Whether `mcp add` was given a name and then a command or URL, and not ids and sources.
pub fn is_server(session: &Session<'_>, words: &[String]) -> Result<bool> {
    let [name, target, ..] = words else { return Ok(false) };
    let machine = &session.machine;
    if !names::is_segment(name) || name.starts_with('.') {
        return Ok(false);
    }
    if is_url(target) {
        let is_source = url::Url::parse(target).is_ok_and(|url| {
            let path = url.path().trim_end_matches('/');
            ["github.com", "gitlab.com"].contains(&url.host_str().unwrap_or_default())
                && !path.starts_with("/api/")
                || path.ends_with(".git")
                || paths::is_bundle(Path::new(path))
        });
        return Ok(!is_source || credentials::holds_credential("", target) && target.contains('?'));
    }
    let is_program = match target.contains(['/', '\\']) {
        true => which::which(machine.absolute(Path::new(target))).is_ok(),
        false => is_launcher(target) || machine.program(target).is_some(),
    };
    if !is_program || !words.iter().all(|word| names::is_segment(word)) {
        return Ok(is_program);
    }
    // A catalog may have servers that are called `git` or `docker`.
    match selection::look_up(session, &session.state()?, words, false) {
        Err(error) if Failure::describe(&error).kind != FailureKind::Request => Err(error),
        found => Ok(found.is_err()),
    }
}

/// What to install, and the answers that are not written into its tables.
pub fn requested(
    session: &Session<'_>,
    snippet: &Snippet,
    flags: &Answers,
) -> Result<(Requested, Answers)> {
    snippet.warnings.iter().for_each(|warning| session.dialog.warn(warning));
    let drafts = snippet.servers.iter().map(|written| ServerDraft::of(session, written, flags));
    let mut drafts = drafts.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
    if drafts.is_empty() {
        let failure = Failure::request("the snippet has its servers switched off");
        return Err(failure.hint("take out its `disabled` or `enabled` key").into());
    }
    // A name that was written comes before one that was made.
    drafts.sort_by_key(|draft| draft.is_derived);
    let manifest = session.manifest(&session.site)?;
    let mut rest = flags.to_bindings();
    let (mut tables, mut missing) = (IndexMap::<String, _>::new(), Vec::new());
    for ServerDraft { name, is_derived, is_typed, mut table, inputs } in drafts {
        if is_typed {
            for variable in
                variables_in(&table).filter(|it| inputs.iter().all(|own| own.name != *it))
            {
                rest.entry(variable.clone()).or_insert(Binding::Variable(variable));
            }
        }
        for input in &inputs {
            let given = flags.for_input(input, &session.machine, &session.site)?;
            let answer = match given.or_else(|| rest.get(&input.name).cloned()) {
                None => session.answer(
                    (&session.site, &manifest::server_id(&name)),
                    input,
                    true,
                    true,
                )?,
                given => Ok(given),
            };
            match (answer, &input.kind) {
                (Err(failure), _) => missing.push(failure.message),
                (Ok(Some(Binding::Values(values))), _) => {
                    rest.remove(&input.name);
                    write_out(&mut table, input, &values.concat())?;
                }
                (Ok(None), InputKind::Setting(setting)) => {
                    write_out(
                        &mut table,
                        input,
                        &text::join(setting.default.iter().flatten(), ""),
                    )?;
                }
                (Ok(answer), _) => rest.extend(answer.map(|it| (input.name.clone(), it))),
            }
        }
        make_portable(session, &mut table);
        let table = table.as_object().cloned().unwrap_or_default();
        let is_taken = |it: &String| {
            tables.keys().any(|other| other.eq_ignore_ascii_case(it))
                || (is_derived || *it != name)
                    && manifest.servers.get(it).is_some_and(|own| *own != table)
        };
        let mut free = (2..).map(|number| format!("{name}-{number}"));
        let free = is_taken(&name).then(|| free.find(|it| !is_taken(it))).flatten();
        if let Some(free) = &free {
            session.dialog.warn(&format!("another server is called {name}, so this one is {free}"));
        }
        tables.insert(free.unwrap_or(name), table);
    }
    if let Some((first, others)) = missing.split_first() {
        let hint = "if you do not need one, take it out of what you paste";
        return Err(Failure::request(first).details(others).hint(hint).into());
    }
    Ok((servers::requested(session, tables)?, rest.into()))
}

/// A credential that is written out in a server.
pub struct PastedSecret {
    /// The name of the secret that takes its place.
    pub secret: String,
    pub place: String,
    pub value: String,
}

/// What [`requested`] refuses unless each has an answer.
pub fn pasted(session: &Session<'_>, written: &SnippetServer) -> Vec<PastedSecret> {
    let (name, Ok(normal)) = (names::slug(&written.name), written.normal()) else {
        return Vec::new();
    };
    let mut blanks = Blanks::new(&name);
    let places = blanks.withhold(&mut normal.config().into(), least_withheld(session, &name));
    let pasted = |(secret, place): (String, String)| {
        Some(PastedSecret { value: blanks.replaced(&secret)?.to_owned(), secret, place })
    };
    places.into_iter().filter_map(pasted).collect()
}

fn least_withheld(session: &Session<'_>, name: &str) -> Certainty {
    let is_forced = session.options.forces(&manifest::server_id(name));
    if is_forced { Certainty::Certain } else { Certainty::Possible }
}

/// A table with a `${NAME}` for each of its inputs.
struct ServerDraft {
    name: String,
    /// Whether nobody wrote the name just so.
    is_derived: bool,
    /// See [`SnippetServer::is_typed`].
    is_typed: bool,
    table: Value,
    inputs: Vec<Input>,
}

impl ServerDraft {
    /// `None` is a server that the snippet switches off.
    fn of(session: &Session<'_>, written: &SnippetServer, flags: &Answers) -> Result<Option<Self>> {
        if credentials::looks_like_pasted_token(&written.name) {
            let failure = Failure::request("the server's name looks like a token");
            return Err(failure.hint("the name comes first; --as gives a snippet another").into());
        }
        let name = names::slug(&written.name);
        let mut normal = written
            .normal()
            .map_err(|why| Failure::request(format!("the server \"{name}\": {why}")))?;
        if normal.server.extras_as_json().any(|(key, value)| is_switched_off(&key, &value)) {
            session.dialog.warn(&format!("left out: the snippet has {name} switched off"));
            return Ok(None);
        }
        let mut table = Value::Object(tidied(session, &name, &mut normal));
        let least = least_withheld(session, &name);
        let is_certain = !credentials::in_server(&table, Certainty::Certain).is_empty();
        let mut blanks = Blanks::new(&name);
        let mut pasted = blanks.withhold(&mut table, least);
        // An answer takes the token's place, since a link cannot be edited.
        pasted.retain(|(secret, _)| flags.iter().all(|(answered, _)| answered != secret));
        if !pasted.is_empty() {
            return Err(refusal(&name, &pasted, is_certain).into());
        }
        let mut inputs = normal.inputs;
        inputs.append(&mut blanks.inputs);
        let is_derived = written.is_derived || name != written.name;
        Ok(Some(Self { name, is_derived, is_typed: written.is_typed, table, inputs }))
    }
}

fn refusal(name: &str, pasted: &[(String, String)], is_certain: bool) -> Failure {
    let places = text::join(pasted.iter().map(|(_, place)| place), ", ");
    let flag = |(secret, _): &(String, String)| format!("--secret-env {secret}=<VAR_NAME>");
    let flags = text::join(pasted.iter().map(flag), " ");
    let otherwise = if is_certain { "" } else { "; if it is no secret, pass --force" };
    Failure::request(format!("the server \"{name}\" holds a literal credential at {places}"))
        .details(["rigger writes no secret to disk, only the name of its variable"])
        .hint(format!("export it, and add {flags}{otherwise}"))
}

fn tidied(session: &Session<'_>, name: &str, normal: &mut Normal) -> Map<String, Value> {
    let extras = &mut normal.server.extras;
    extras.retain(|key, value| {
        let is_empty = ["[]", "{}", "null"].contains(&&*value.to_json().to_string());
        if is_empty || LABELS.contains(&key.as_str()) {
            return false;
        }
        let is_taken = !NOT_TAKEN.contains(&key.as_str()) && !SERVER_LINE_KEYS.contains(&&**key);
        if !is_taken {
            session
                .dialog
                .warn(&format!("left out: \"{key}\" of {name}, which no snippet may set"));
        }
        is_taken
    });
    if extras.is_empty() {
        normal.server.shape = ServerShape::Claude;
    }
    normal.config()
}

/// The variables that the server cannot do without.
fn variables_in(table: &Value) -> impl Iterator<Item = String> {
    let names = credentials::fields(table).into_iter().flat_map(|field| {
        let required =
            variables::references(&field.text, BRACED).filter(|it| it.fallback.is_none());
        Vec::from_iter(required.map(|found| found.name.to_owned()))
    });
    names.filter(|name| text::is_identifier(name) && !is_standard_variable(name))
}

/// Without a value, a variable, header or lone argument that is only this setting goes.
fn write_out(table: &mut Value, input: &Input, value: &str) -> Result<(), Failure> {
    let reference = format!("${{{}}}", input.name);
    let is_path = matches!(&input.kind, InputKind::Setting(it) if it.value_type == ValueType::File);
    let value = match value.strip_prefix('.').filter(|it| it.is_empty() || it.starts_with('/')) {
        Some(below) if is_path => format!("{WORKSPACE}{below}"),
        _ => value.to_owned(),
    };
    let lists = table.as_object_mut().into_iter().flat_map(Map::values_mut);
    for list in lists.filter(|_| value.is_empty()) {
        match list {
            Value::Object(fields) => fields.retain(|_, it| *it != *reference),
            Value::Array(words) if is_path => words.retain(|it| *it != *reference),
            _ => {}
        }
    }
    let written = table.clone();
    let (fields, mut before) = (credentials::fields(&written), Vec::new());
    for field in &fields {
        let is_word = matches!(field.steps[..], [StepRef::Key("command" | "args"), ..]);
        let shells = if is_word { &before[..] } else { &[] };
        let filled = shell::fill(shells, &field.text, &reference, &value).ok_or_else(|| {
            let name = &input.name;
            Failure::request(format!(
                "{name} goes into a shell script, which could run a part of its value"
            ))
            .hint("give a value of letters, digits and _-./: only, or edit the script yourself")
        })?;
        if filled != field.text {
            *field.place_in(table) = filled.into();
        }
        before.extend(is_word.then_some(field.text.as_str()));
    }
    Ok(())
}

/// Spells paths so that they hold on another machine, and from another folder.
fn make_portable(session: &Session<'_>, table: &mut Value) {
    let (machine, project) = (&session.machine, session.site.project());
    let written = table.clone();
    let is_container = written["command"].as_str().is_some_and(rules::is_container_tool);
    for field in credentials::fields(&written) {
        let word = field.text.as_str();
        let is_command = matches!(field.steps[..], [StepRef::Key("command" | "args"), ..]);
        let is_file = is_command
            && !is_container
            && (word.contains('/') || rules::is_script(word))
            && project != Some(&machine.cwd)
            && machine.cwd.join(word).is_file();
        let mut text = match is_file || word.starts_with("~/") {
            true => machine.absolute(Path::new(word)).to_string_lossy().into_owned(),
            false => word.replace("=~/", "=${HOME}/"),
        };
        let folders = project.map(|root| (root, WORKSPACE)).into_iter();
        for (folder, name) in folders.chain([(machine.home.as_path(), "${HOME}")]) {
            if folder.parent().is_some() {
                text = paths::replace_folder(&text, &folder.to_string_lossy(), name);
                text = paths::replace_folder(&text, &slashed(folder), name);
            }
        }
        if text != word {
            *field.place_in(table) = text.into();
        }
    }
}
