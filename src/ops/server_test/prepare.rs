//! From an entry in an assistant's config to something that can be probed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::commands::SecretCommands;
use crate::assistants::render::servers::Servers;
use crate::assistants::startup::{Environment, Startup};
use crate::assistants::{self, launcher};
use crate::engine::inventory::InventoryItem;
use crate::engine::secrets;
use crate::mcp::input::Binding;
use crate::mcp::probe::{Endpoint, ProbeTarget, Revisions};
use crate::mcp::server::{Protocol, Transport};
use crate::model::error::{Failure, skip};
use crate::model::names::{AssistantId, Scope, Site};
use crate::model::text;
use crate::ops::bound_variables;
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Address, Document};
use crate::security::credentials;
use crate::store::record::Record;
use crate::sys::platform;

/// Masking a shorter value that nobody called a secret would only garble the report.
const SHORTEST_GUESS: usize = 6;

/// One server in one config.
pub struct ServerUnderTest<'a> {
    /// `None` for a server that rigger did not install.
    pub record: Option<&'a Record>,
    pub site: &'a Site,
    pub assistant: AssistantId,
    pub document: &'a Document,
    pub name: &'a str,
    keys: &'a [String],
    servers: &'static Servers,
}

pub struct Prepared {
    pub target: ProbeTarget,
    /// Those that the client speaks with this server.
    pub revisions: Revisions,
    /// Unset variables that the server gets as empty text.
    pub blank: BTreeSet<String>,
}

impl<'a> ServerUnderTest<'a> {
    pub fn all_of(record: &'a Record) -> impl Iterator<Item = Self> {
        record.claims.iter().filter_map(move |claim| {
            let Address::Key { document, path } = &claim.address else { return None };
            let (name, table) = path.split_last()?;
            let servers = assistants::get(record.assistant).servers.as_ref()?;
            [table.first()?, table.last()?].iter().any(|key| *key == servers.key).then_some(Self {
                record: Some(record),
                site: &record.site,
                assistant: record.assistant,
                document,
                name,
                keys: path,
                servers,
            })
        })
    }

    /// `None` for a plugin's server, which has no entry in a config.
    pub fn of_item(item: &'a InventoryItem) -> Option<Self> {
        let Address::Key { document, path } = &item.address else { return None };
        let assistant =
            item.keeper.or(item.assistants.first().copied()).filter(|_| item.plugin.is_none())?;
        let servers = assistants::get(assistant).servers.as_ref()?;
        let (site, name) = (&item.site, &item.name);
        Some(Self { record: None, site, assistant, document, name, keys: path, servers })
    }

    pub fn prepare(&self, disk: &Disk<'_>, commands: &SecretCommands) -> Result<Prepared> {
        let (entry, mut environment) = (self.entry(disk)?, self.environment(disk));
        let assistant = assistants::get(self.assistant);
        let Startup { server, cwd, header_helper, falls_back_to_sse, revisions, roots_variable } =
            (self.servers.start)(self.servers, &entry, &mut environment)?;
        let opened_in = environment.folder();
        // The client itself reads this, so it counts even if no server inherits it.
        let extra_roots = std::env::var_os(roots_variable)
            .or_else(|| environment.variables.get(roots_variable).map(Into::into))
            .filter(|file| !file.is_empty())
            .map(|file| opened_in.join(file));
        let cwd = cwd.map_or_else(|| opened_in.to_owned(), |cwd| opened_in.join(cwd));
        let mut words = header_helper.as_deref().and_then(shlex::split).unwrap_or_default();
        if let Transport::Stdio { args, env, .. } = &server.transport {
            environment.variables.extend(env.clone());
            // The call may stand in the script of a shell that sets variables first.
            words = args
                .iter()
                .filter_map(|arg| shlex::split(arg))
                .flatten()
                .chain(args.clone())
                .collect();
        }
        let fetched = self.secret_commands(&words, &mut environment);
        refuse_missing(&environment, assistant.title())?;
        let mut secrets = known_secrets(&environment);
        secrets.extend(literal_secrets(&entry.into()));
        let Environment { mut variables, blank, .. } = environment;
        let fetch = |(name, command): (&str, &str)| {
            let value = secrets::secret(name, commands.run_once(command, &variables, &cwd))?;
            secrets.push(value.clone());
            Ok((secrets::handover_variable(command), value))
        };
        let handed_over = fetched.into_iter().map(fetch).collect::<Result<Vec<_>>>()?;
        variables.extend(handed_over);

        let endpoint = match server.transport {
            Transport::Stdio { command, args, .. } => {
                Endpoint::Stdio { command, args, env: variables.into_iter().collect(), cwd }
            }
            Transport::Remote { protocol: Protocol::WebSocket, .. } => {
                return skip("rigger cannot test a WebSocket server");
            }
            Transport::Remote { protocol, url, mut headers } => {
                let printed = match header_helper {
                    Some(helper) => run_helper(&helper, commands, &variables, &cwd)?,
                    None => IndexMap::new(),
                };
                headers.extend(printed.clone());
                let sensitive = headers.iter().filter(|(name, _)| {
                    printed.contains_key(*name) || credentials::is_sensitive_name(name)
                });
                secrets.extend(
                    sensitive.map(|(_, value)| credentials::without_scheme(value).to_owned()),
                );
                let headers = headers.into_iter().collect();
                match protocol {
                    Protocol::Sse => Endpoint::Sse { url, headers },
                    _ => Endpoint::Http { url, headers },
                }
            }
        };
        Ok(Prepared {
            target: ProbeTarget { endpoint, falls_back_to_sse, extra_roots, secrets },
            revisions,
            blank,
        })
    }

    fn entry(&self, disk: &Disk<'_>) -> Result<Map<String, Value>> {
        disk.confine(&self.document.file, self.site)?;
        let config = disk.value(self.document)?;
        let gone = || {
            let file = disk.machine.show(&self.document.file, self.site);
            let failure = Failure::environment(format!("the server is not in {file}"));
            let Some(Record { id, .. }) = self.record else { return failure };
            let command = match self.site.scope() {
                Scope::Project => "sync".to_owned(),
                Scope::User => format!("install {id}"),
                Scope::Local => format!("install {id} --scope local"),
            };
            failure.hint(format!("`rigger {command}` puts it there"))
        };
        Ok(lookup(&config, self.keys).and_then(Value::as_object).cloned().ok_or_else(gone)?)
    }

    /// What the assistant would have, had it been started from this shell.
    fn environment<'d>(&'d self, disk: &'d Disk<'d>) -> Environment<'d> {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            let name = name.into_string().ok()?;
            Some((
                if platform::IS_UNIX { name } else { name.to_uppercase() },
                value.into_string().ok()?,
            ))
        };
        let mut variables: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
        let machine = disk.machine;
        if machine.sandboxed {
            variables.retain(|name, _| !machine.ignored.contains(&name.as_str()));
            for name in [platform::HOME_VARIABLE, "RIGGER_HOME"] {
                variables.insert(name.to_owned(), machine.home.to_string_lossy().into_owned());
            }
        }
        let bound = self.record.into_iter().flat_map(bound_variables);
        Environment {
            disk,
            site: self.site,
            keys: self.keys,
            variables,
            bound: bound.map(str::to_owned).collect(),
            used: BTreeMap::new(),
            missing: BTreeSet::new(),
            blank: BTreeSet::new(),
        }
    }

    /// The commands that the launcher would run, if `words` call it. The variables that it would
    /// read are noted in `environment`.
    fn secret_commands(
        &self,
        words: &[String],
        environment: &mut Environment<'_>,
    ) -> BTreeSet<(&'a str, &'a str)> {
        let Some(record) = self.record else { return BTreeSet::new() };
        let (mut launches, bindings) = (record.launches.clone(), &record.bindings);
        launches.retain(|launch| launch.assignments.iter().all(|it| words.contains(it)));
        let assignments = launches.iter().flat_map(|launch| &launch.assignments);
        for reference in assignments.flat_map(|it| launcher::references(it)) {
            if !matches!(bindings.get(reference.name), Some(Binding::Command(_))) {
                let variable = secrets::variable_for(bindings, reference.name);
                environment.read(&variable, reference.fallback);
                environment.bound.insert(variable);
            }
        }
        secrets::commands(bindings, &launches)
    }
}

fn refuse_missing(environment: &Environment<'_>, client: &str) -> Result<(), Failure> {
    let missing = &environment.missing;
    let machine = environment.disk.machine;
    if let Some(name) = missing.iter().find(|name| machine.is_exported(name)) {
        return Err(Failure::environment(format!("{client} does not pass on the variable {name}"))
            .hint("install it again with --secret-cmd, or --secret-env and another name"));
    }
    let subject = match missing.len() {
        0 => return Ok(()),
        1 => format!("the variable {} is", text::join(missing, "")),
        _ => format!("the variables {} are", text::join(missing, ", ")),
    };
    Err(Failure::environment(format!("{subject} not set"))
        .hint("export it here, and wherever you start the assistant"))
}

/// What the entry reads, and whatever else the server gets under a secret's name.
fn known_secrets(environment: &Environment<'_>) -> Vec<String> {
    let Environment { used, variables, bound, .. } = environment;
    let read = used.iter().filter(|(name, _)| *name != platform::HOME_VARIABLE);
    let inherited = variables.iter().filter(|(name, _)| credentials::is_sensitive_name(name));
    read.chain(inherited)
        .filter(|(name, value)| bound.contains(*name) || value.len() >= SHORTEST_GUESS)
        .map(|(_, value)| value.clone())
        .collect()
}

/// What may be a credential among the entry's own values, which a server may well print.
fn literal_secrets(entry: &Value) -> Vec<String> {
    let of_field = |field: credentials::ServerField<'_>| {
        let mut spans = credentials::assignment_spans(&field.text);
        spans.extend(credentials::suspect_spans(field.name, &field.text));
        let whole = field.certainty().map(|_| credentials::without_scheme(&field.text).to_owned());
        Vec::from_iter(spans.into_iter().map(|span| field.text[span].to_owned()).chain(whole))
    };
    credentials::fields(entry).into_iter().flat_map(of_field).collect()
}

fn run_helper(
    helper: &str,
    commands: &SecretCommands,
    variables: &BTreeMap<String, String>,
    cwd: &Path,
) -> Result<IndexMap<String, String>> {
    let printed = secrets::output_text(commands.run(helper, variables, cwd)).map_err(|why| {
        Failure::environment(format!("the header helper {why}"))
            .hint("run the config's helper command in a terminal to see why")
    })?;
    // The parser's own error may quote a value.
    serde_json::from_str(&printed).ok().context("the header helper printed no JSON map of strings")
}

impl Prepared {
    /// The target without what only says who started it, so that assistants can share one start.
    pub fn identity(&self) -> (Endpoint, Option<(bool, Option<PathBuf>)>) {
        let ProbeTarget { mut endpoint, falls_back_to_sse, extra_roots, .. } = self.target.clone();
        let Endpoint::Stdio { args, env, .. } = &mut endpoint else {
            return (endpoint, Some((falls_back_to_sse, extra_roots)));
        };
        env.retain(|(name, _)| name != "CLAUDE_PROJECT_DIR");
        launcher::forget_assistant(args);
        (endpoint, None)
    }
}
