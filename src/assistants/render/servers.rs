//! What mapping a server has in common for every client.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::assistants::launcher;
use crate::assistants::mapper::Mapper;
use crate::formats::json::{self, Dialect, Node};
use crate::mcp::input::Binding;
use crate::mcp::server::{Position, Server, Transport};
use crate::mcp::template::{Bound, Segment, Template, Variable};
use crate::model::diagnostic::Diagnostic;
use crate::model::error::{Failure, skip};
use crate::model::text;
use crate::resolve::bind::Binder;
use crate::security::credentials;

pub fn map(
    to: &mut Mapper<'_>,
    name: &str,
    server: &Server<Template>,
    binder: &Binder<'_>,
) -> Result<()> {
    server.visit(|position, template| {
        if let (Position::Header(header), Some(secret)) =
            (position, binder.missing_secret(template))
        {
            to.remark(format!(
                "left out: header {header}; --secret-env {secret}=<VAR_NAME> adds it"
            ));
        }
        if let (Position::Env(_) | Position::Header(_), Some(setting)) =
            (position, template.sole_input().filter(|_| binder.is_unset_setting(template)))
        {
            to.remark(format!(
                "left out: {}; --set {setting}=<value> adds it",
                position.describe()
            ));
        }
    });
    let server = binder.server(server)?;
    let server = server.try_map(|_, text| anyhow::Ok(with_defaults(to, text, binder)))?;
    describe(to, &server, binder);
    let server = launcher::wrap(to, server)?;
    to.assistant.server(to, name, &server)
}

/// Writes out the default of each unbound variable, where the client cannot fall back on it.
fn with_defaults(to: &mut Mapper<'_>, text: &Bound, binder: &Binder<'_>) -> Bound {
    let settle = |segment: &Segment| match segment {
        Segment::Variable(Variable { input: Some(input), fallback: Some(fallback), .. })
            if !binder.bindings.contains_key(input) && !to.assistant.can_fall_back_on(fallback) =>
        {
            to.remark(format!("{input} is fixed at \"{fallback}\", since nothing is bound to it"));
            Segment::Text(fallback.clone())
        }
        _ => segment.clone(),
    };
    text.segments().iter().map(settle).collect()
}

/// Tells the plan what will run, and which variable goes to it.
fn describe(to: &mut Mapper<'_>, server: &Server<Bound>, binder: &Binder<'_>) {
    let mut flag = String::new();
    let word = |word: &Bound| {
        let Some(text) = word.as_text() else { return word.to_string() };
        let shown = credentials::mask_argument(&flag, text);
        flag = credentials::as_flag(text).to_owned();
        text::shell_word(&shown).into_owned()
    };
    match &server.transport {
        Transport::Stdio { command, args, env } => {
            to.effect(format!(
                "runs: {}",
                text::join([command].into_iter().chain(args).map(word), " ")
            ));
            for (name, value) in env {
                to.effect(format!(
                    "env: {name} = {}",
                    credentials::mask_argument(name, &value.to_string())
                ));
            }
            if let Some(program) =
                command.as_text().filter(|program| !program.contains(['/', '\\']))
                && to.machine.program(program).is_none()
            {
                to.next_step(format!("install `{program}`, which is not on PATH"));
            }
        }
        Transport::Remote { url, headers, .. } => {
            to.effect(format!("connects to: {url}"));
            for (name, value) in headers {
                to.effect(format!("header: {name}: {value}"));
            }
        }
    }
    for (key, extra) in &server.extras {
        to.effect(format!("{key}: {}", extra.to_json()));
    }
    server.visit(|_, text| {
        // Clients start a server in the folder that they were opened in.
        let is_relative =
            |path: &str| path == "." || path.starts_with("./") || path.contains("=./");
        if text.as_text().is_some_and(is_relative) {
            to.next_step_in_project(
                "open the assistant in the project's root: the server has a relative path",
            );
        }
        for variable in text.variables().filter(|variable| variable.input.is_some()) {
            let is_expected = variable.fallback.is_none()
                || variable.input.as_ref().is_some_and(|input| binder.bindings.contains_key(input));
            if is_expected && !to.machine.is_exported(&variable.name) {
                to.next_step(format!("export {} before you start the assistant", variable.name));
            }
        }
        for input in text.fetched() {
            match binder.bindings.get(input) {
                Some(Binding::Command(command)) => {
                    to.effect(format!("at each start, fetches {input} with: {command}"))
                }
                _ if to.machine.is_exported(input) => {}
                _ => to.next_step(format!(
                    "export {input}, or bind it with `rigger sync --secret-cmd {input}=<command>`"
                )),
            }
        }
    });
}

/// How a client writes references.
pub struct Spelling<'a> {
    pub reference: &'a dyn Fn(Position<'_>, &Variable) -> Result<String>,
    /// Text that the client would take for a reference, and has no escape for.
    pub reserved: &'a [&'a str],
}

impl Spelling<'_> {
    pub fn text(&self, client: &str, position: Position<'_>, bound: &Bound) -> Result<String> {
        let spell = |segment: &Segment| match segment {
            Segment::Text(text) => {
                match self.reserved.iter().find(|reserved| text.contains(**reserved)) {
                    Some(reserved) => skip(format!(
                        "{} holds \"{reserved}\", which {client} would expand",
                        position.describe()
                    )),
                    None => Ok(text.clone()),
                }
            }
            Segment::Variable(variable) => (self.reference)(position, variable),
            Segment::Fetched(input) => {
                let failure = Failure::request(format!(
                    "{client} cannot fetch \"{input}\" by a command for {}",
                    position.describe()
                ));
                Err(failure
                    .hint(format!("export it, and pass --secret-env {input}=<VAR_NAME>"))
                    .into())
            }
        };
        bound.segments().iter().map(spell).collect()
    }

    pub fn server(&self, to: &Mapper<'_>, server: &Server<Bound>) -> Result<Server<String>> {
        server.try_map(|position, bound| self.text(to.assistant.title(), position, bound))
    }
}

/// Refuses a variable that would not arrive, and names a mapping that would.
pub fn unusable_variable(variable: &Variable, why: &str) -> anyhow::Error {
    let Variable { name, input, .. } = variable;
    let input = input.as_deref().unwrap_or(name);
    Failure::request(format!("{name} cannot supply \"{input}\": {why}"))
        .hint(format!(
            "export the value under another name, and pass --secret-env {input}=MCP_{name}"
        ))
        .into()
}

/// Objects to each variable whose present value the client would garble; `garbles` says how.
pub fn check_values(
    to: &mut Mapper<'_>,
    server: &Server<Bound>,
    garbles: impl Fn(Position<'_>, &str) -> Option<&'static str>,
) {
    server.visit(|position, text| {
        for Variable { name, input, .. } in text.variables() {
            let Some(why) = std::env::var(name).ok().and_then(|value| garbles(position, &value)) else {
                continue;
            };
            let input = input.as_deref().unwrap_or(name);
            let failure = Failure::request(format!("{name} cannot supply \"{input}\": {why}"));
            to.object(failure.hint(format!(
                "export a value without such characters, or install it with --secret-cmd {input}='printenv {name}'"
            )));
        }
    });
}

/// Copies the extra keys that `keep` lets through, perhaps changed, and lists the rest as left out.
pub fn carry_extras(
    to: &mut Mapper<'_>,
    server: &Server<String>,
    config: &mut Map<String, Value>,
    keep: impl Fn(&str, Value) -> Option<Value>,
) -> Result<()> {
    let client = to.assistant.title();
    for (key, value) in server.extras_as_json() {
        let is_off = (key == "enabled" && value == false) || (key == "disabled" && value == true);
        match keep(&key, value) {
            Some(value) => drop(config.insert(key, value)),
            None if is_off => {
                return skip(format!(
                    "it is declared switched off, which does not carry over to {client}"
                ));
            }
            None if key == "headersHelper" => {
                return skip(format!("it signs in through a headersHelper, which {client} lacks"));
            }
            None if matches!(key.as_str(), "enabled" | "disabled") => {}
            None => to.remark(format!("left out: \"{key}\" does not carry over to {client}")),
        }
    }
    Ok(())
}

/// The OAuth keys that Claude Code and opencode share, with the scope under the name `scope_key`.
pub fn shared_oauth(oauth: Value, scope_key: &str) -> Option<Value> {
    let Value::Object(oauth) = oauth else { return None };
    let shared = oauth.into_iter().filter_map(|(key, value)| match key.as_str() {
        "clientId" | "callbackPort" => Some((key, value)),
        "scope" | "scopes" => Some((scope_key.to_owned(), value)),
        _ => None,
    });
    Some(shared.collect())
}

/// Holds the finished entry to the client's rules: one bad entry can disable a whole config.
pub fn enforce(
    to: &mut Mapper<'_>,
    config: &Value,
    rules: impl Fn(&Node<'_>, &mut Vec<Diagnostic>),
) -> Result<()> {
    let text = config.to_string();
    let mut found = Vec::new();
    if let Some(node) = json::parse(&text, Dialect::Strict)? {
        rules(&node, &mut found);
    }
    if let Some(error) = found.iter().find(|diagnostic| diagnostic.is_error()) {
        let failure = Failure::environment(format!(
            "{} would not load it: {}: {}",
            to.assistant.title(),
            error.path,
            error.message
        ));
        return Err(Failure { hint: error.fix.clone(), ..failure }.into());
    }
    for warning in found.iter().filter(|warning| SHOWN_IN_PLANS.contains(&warning.code)) {
        to.caution(&warning.message);
    }
    Ok(())
}

/// The warnings that concern the person who installs; the others are for the author.
const SHOWN_IN_PLANS: &[&str] = &["cleartext-url"];
