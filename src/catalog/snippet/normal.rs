//! The one reading of a copied server: what its author meant, in terms that hold for every client.

use serde_json::{Map, Value};

use super::SnippetServer;
use super::blanks::{Blanks, script};
use crate::catalog::server::check_size;
use crate::formats::paths::program;
use crate::formats::variables::{self, BRACED};
use crate::mcp::input::Input;
use crate::mcp::server::{Extra, Protocol, Server, ServerShape, Transport};
use crate::mcp::{dialect, rules};
use crate::model::text;
use crate::security::credentials::{self, is_among};
use crate::sys::machine::is_standard_variable;

/// Keys that mark a snippet for Cline or its forks, whose `timeout` is up to 3600 seconds.
const CLINE_KEYS: [&str; 3] = ["alwaysAllow", "autoApprove", "transportType"];

pub struct Normal {
    /// With a `${NAME}` for each of `inputs`.
    pub server: Server<String>,
    pub inputs: Vec<Input>,
}

impl Normal {
    pub fn config(&self) -> Map<String, Value> {
        let mut config = self.server.to_config(self.server.shape);
        config.extend(self.server.extras_as_json());
        config
    }
}

impl SnippetServer {
    /// An `Err` is the reason why the server cannot be used.
    pub fn normal(&self) -> Result<Normal, String> {
        check_size(&self.config)?;
        let mut entry = self.config.as_object().ok_or("the entry is not an object")?.clone();
        entry.retain(|_, value| !value.is_null());
        timeout_in_milliseconds(&mut entry);
        dialect::from_any(&mut entry);
        values_as_text(&mut entry);
        split_command(&mut entry);
        let is_untyped = entry.get("type").is_none_or(|kind| kind == "remote");
        let (mut config, mut blanks) = (Value::Object(entry), Blanks::new(&self.name));
        blanks.fill(&mut config, &self.inputs, self.is_typed);
        if let Some(name) = script::leave_to_shell(&mut config, &blanks.inputs).first() {
            return Err(would_run(name));
        }
        let entry = config.as_object().cloned().unwrap_or_default();
        let mut server = Server::from_config(&entry).map_err(|it| it.to_string())?;
        if server.shape == ServerShape::Opencode
            && let Some(field) =
                credentials::fields(&config).iter().find(|it| it.text.contains("{file:"))
        {
            return Err(format!(
                "only opencode reads {} from a file; write {{env:NAME}} there, and pass \
                 --secret-cmd NAME='cat <file>'",
                field.path()
            ));
        }
        match &mut server.transport {
            Transport::Stdio { command, args, env } => {
                // A bridge such as mcp-remote fills its arguments in from its own environment.
                let is_reparsed = is_among("cmd powershell pwsh", program(command));
                for argument in args.iter_mut() {
                    let is_code = |name: &&str| {
                        is_reparsed && env.get(*name).is_some_and(|it| has_shell_syntax(it))
                    };
                    let mut names = variables::references(argument, BRACED).map(|it| it.name);
                    if let Some(name) = names.find(is_code) {
                        return Err(would_run(name));
                    }
                    drop(names);
                    *argument = variables::replace(argument, BRACED, |found| {
                        env.get(found.name).map_or(found.written, String::as_str).to_owned()
                    });
                }
                // Some clients start `docker` with only the variables that the entry names.
                for name in inherited(command, args) {
                    env.entry(name.to_owned()).or_insert_with(|| format!("${{{name}:-}}"));
                }
            }
            Transport::Remote { protocol, url, .. } => {
                let path = url.split(['?', '#']).next().unwrap_or_default();
                if is_untyped && path.trim_end_matches('/').ends_with("/sse") {
                    *protocol = Protocol::Sse;
                    // opencode's shape cannot say so.
                    server.shape = ServerShape::Claude;
                }
            }
        }
        server.extras.retain(|key, value| key != "oauth" || *value != Extra::Map([].into()));
        Ok(Normal { server, inputs: blanks.inputs })
    }
}

fn would_run(name: &str) -> String {
    format!(
        "a shell would run the value of ${{{name}}} as code; write the shell's own form: \
         \"${name}\" in sh, $env:{name} in PowerShell, or !{name}! after cmd /v:on"
    )
}

/// Apart from its references.
fn has_shell_syntax(value: &str) -> bool {
    variables::replace(value, BRACED, |_| "").contains(|c| "&|<>^%\"`$;()\n".contains(c))
}

/// No server answers within a second, so a smaller number counts seconds.
fn timeout_in_milliseconds(entry: &mut Map<String, Value>) {
    let is_clines = CLINE_KEYS.iter().any(|key| entry.contains_key(*key));
    let most = if is_clines { 3600.0 } else { 999.0 };
    let timeout = entry.get("timeout").and_then(Value::as_f64).filter(|it| *it <= most);
    let seconds = timeout.or_else(|| entry.shift_remove("tool_timeout_sec")?.as_f64());
    if let Some(seconds) = seconds {
        entry.insert("timeout".to_owned(), ((seconds * 1000.0) as u64).into());
    }
    if let Some(milliseconds) = entry.shift_remove("startup_timeout_ms").and_then(|it| it.as_u64())
    {
        entry.insert("startup_timeout_sec".to_owned(), milliseconds.div_ceil(1000).into());
    }
}

/// `"PORT": 8080` is common, and few clients take it.
fn values_as_text(entry: &mut Map<String, Value>) {
    let is_list = |key: &str| ["args", "env", "environment", "headers"].contains(&key);
    for (_, list) in entry.iter_mut().filter(|(key, _)| is_list(key)) {
        let values: Vec<_> = match list {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(fields) => fields.values_mut().collect(),
            _ => Vec::new(),
        };
        for value in values.into_iter().filter(|it| it.is_number() || it.is_boolean()) {
            *value = value.to_string().into();
        }
    }
}

/// Cursor takes a whole command line as `command`.
fn split_command(entry: &mut Map<String, Value>) {
    let line = entry.get("command").and_then(Value::as_str).filter(|it| rules::is_whole_line(it));
    let words = line.and_then(shlex::split).unwrap_or_default();
    let Some((command, first)) = words.split_first() else { return };
    let rest = entry.get("args").and_then(Value::as_array).into_iter().flatten().cloned();
    let args = first.iter().cloned().map(Value::from).chain(rest).collect();
    entry.extend([("command".to_owned(), command.as_str().into()), ("args".to_owned(), args)]);
}

/// The names in `docker run -e NAME`.
fn inherited<'a>(command: &str, args: &'a [String]) -> impl Iterator<Item = &'a str> {
    let name = |pair: &'a [String]| match pair[0].as_str() {
        "-e" | "--env" => Some(pair[1].as_str()),
        _ => pair[1].strip_prefix("--env="),
    };
    let args = if rules::is_container_tool(command) { args } else { &[] };
    args.windows(2)
        .filter_map(name)
        .filter(|it| text::is_identifier(it) && !is_standard_variable(it))
}
