//! `exec`: fetches a server's secrets for a call that this person has confirmed, and fills in the
//! project's path and the variables that the assistant cannot.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::assistants;
use crate::assistants::launcher::{self, ConfirmedLaunch, LauncherVariable, PROJECT_ROOT};
use crate::assistants::relay;
use crate::engine::secrets::{self, Printed};
use crate::migrate;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Scope, Site};
use crate::plan;
use crate::resource::disk::Disk;
use crate::store::record::Record;
use crate::sys::machine::{Machine, real_path};
use crate::sys::platform;

/// A launcher call, as an assistant's config spells it.
pub struct LauncherCall<'a> {
    pub id: &'a QualifiedId,
    pub scope: Scope,
    pub assistant: Option<AssistantId>,
    pub home: Option<&'a Path>,
    /// Where the assistant was opened, if the server needs the project's path.
    pub opened_in: Option<&'a Path>,
    pub cwd: Option<&'a str>,
    /// Whether `words` are in the form of [`relay`].
    pub expands: bool,
    /// `NAME=template` pairs.
    pub assignments: &'a [String],
    /// The server's command line, empty for a header helper.
    pub words: &'a [String],
}

/// The names and values of the call's assignments.
pub fn values(call: &LauncherCall<'_>) -> Result<Vec<(String, String)>> {
    let machine = machine(call)?;
    let grant = find_grant(&machine, call)?;
    fetch_and_fill(&grant, call).with_context(|| call.id.to_string())
}

/// Becomes the server. It returns only where that fails, or where the platform must wait instead.
pub fn become_server(call: &LauncherCall<'_>) -> Result<u8> {
    let machine = machine(call)?;
    let grant = (!call.assignments.is_empty()).then(|| find_grant(&machine, call)).transpose()?;
    // A secret goes only to the programs of the project that it was confirmed for.
    let granted = grant.as_ref().and_then(|grant| grant.site.project());
    let root = (call.opened_in)
        .map(|dir| granted.map_or_else(|| project_root(&machine, call, dir), |it| Ok(it.into())))
        .transpose()?;
    let fill = |text: &str| match &root {
        Some(root) => text.replace(PROJECT_ROOT, &root.to_string_lossy()),
        None => text.to_owned(),
    };
    let read = |LauncherVariable { name, fallback }: LauncherVariable<'_>| {
        let value = exported(name).or(fallback.map(str::to_owned));
        Ok(value.ok_or_else(|| unset(name, name, call.scope))?)
    };
    let (variables, words) = match call.expands {
        true => relay::unpack(call.words, read).with_context(|| call.id.to_string())?,
        false => (Default::default(), call.words.to_vec()),
    };
    let mut words = words.iter().map(|word| fill(word));
    let program = &words.next().context("no command follows --")?;
    // Windows does not find `npx.cmd` by itself.
    let found = (!platform::IS_UNIX).then(|| machine.program(program)).flatten();
    let mut server = Command::new(found.unwrap_or_else(|| program.into()));
    server.args(words);
    for (name, value) in std::env::vars_os().filter(|_| root.is_some()) {
        if let Some(value) = value.to_str().filter(|value| value.contains(PROJECT_ROOT)) {
            server.env(name, fill(value));
        }
    }
    server.envs(variables.iter().map(|(name, value)| (name, fill(value))));
    if let Some(cwd) = call.cwd.map(fill) {
        ensure!(Path::new(&cwd).is_dir(), "the server's working folder {cwd} does not exist");
        server.current_dir(cwd);
    }
    if let Some(grant) = &grant {
        let values = fetch_and_fill(grant, call).with_context(|| call.id.to_string())?;
        server.envs(values.iter().map(|(name, value)| (name, fill(value))));
        for (_, command) in secrets::commands(&grant.bindings, &grant.launches) {
            server.env_remove(secrets::handover_variable(command));
        }
    }
    platform::exec(&mut server).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Failure::environment(format!("command not found: {program}"))
            .hint("install it, or add its folder to the assistant's PATH")
            .into(),
        _ => anyhow::Error::from(error).context(format!("cannot start {program}")),
    })
}

fn machine(call: &LauncherCall<'_>) -> Result<Machine> {
    match call.home {
        Some(home) => Ok(Machine::bare(home.to_owned(), std::env::current_dir()?)),
        None => Machine::detect(assistants::folder_variables()),
    }
}

/// The project whose lock has the entry, though a submodule lies between; else the nearest one.
fn project_root(machine: &Machine, call: &LauncherCall<'_>, opened_in: &Path) -> Result<PathBuf> {
    let opened_in = real_path(&machine.absolute(opened_in));
    let disk = Disk::new(machine);
    let has_entry = |dir: &&Path| {
        let lock = plan::lock::read(&disk, dir).ok().flatten();
        lock.is_some_and(|lock| lock.entries.keys().any(|(id, _)| id == call.id))
    };
    if let Some(root) =
        opened_in.ancestors().filter(|_| call.scope == Scope::Project).find(has_entry)
    {
        return Ok(root.to_owned());
    }
    let nearest = Machine::bare(machine.home.clone(), opened_in.clone()).project_root(None)?;
    // A home that is kept in git is no project, and a server must not be handed all of it.
    Ok(if real_path(&machine.home).starts_with(&nearest) { opened_in } else { nearest })
}

/// The record in which this person has confirmed the call.
fn find_grant(machine: &Machine, call: &LauncherCall<'_>) -> Result<Arc<Record>> {
    let sites = match call.scope {
        Scope::User => vec![Site::User],
        scope => {
            let opened_in = std::env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from);
            let folders = [machine.cwd.clone()].into_iter().chain(opened_in);
            let root = |folder| Machine::bare(machine.home.clone(), folder).project_root(None);
            folders.map(|folder| Ok(Site::new(scope, &root(folder)?))).collect::<Result<_>>()?
        }
    };
    let mut state = migrate::load(machine)?;
    state.open_if(machine, |project| sites.iter().any(|it| it.project() == Some(&project.root)))?;
    let mut grants = Vec::from_iter(state.records.into_values());
    grants.retain(|record| {
        record.id == *call.id
            && call.assistant.is_none_or(|assistant| assistant == record.assistant)
            && record.launches.iter().any(|launch| launch.allows(call.assignments, call.words))
    });
    let site = sites.iter().find(|site| grants.iter().any(|grant| grant.site == **site));
    grants.retain(|grant| Some(&grant.site) == site);
    let id = call.id;
    let Some(grant) = grants.pop() else {
        let message = format!("{id}: you have not confirmed this call, so no secret was fetched");
        return Err(Failure::request(message)
            .hint(match call.scope {
                Scope::Project => "run `rigger sync` in the project, and read its plan".to_owned(),
                Scope::User => format!("install it again: rigger install {id}"),
                Scope::Local => format!("install it again: rigger install {id} --scope local"),
            })
            .into());
    };
    // Assistants can share a project's file, so the call cannot say whose it is.
    let own = secrets::commands(&grant.bindings, &grant.launches);
    if grants.iter().any(|other| secrets::commands(&other.bindings, &other.launches) != own) {
        let failure = Failure::request(format!("{id}: its assistants have different commands"));
        return Err(failure.hint("bind one for all: rigger sync --secret-cmd REF=COMMAND").into());
    }
    Ok(grant)
}

fn exported(variable: &str) -> Option<String> {
    let variable = if platform::names_home(variable) { platform::HOME_VARIABLE } else { variable };
    std::env::var(variable).ok().filter(|value| !value.is_empty())
}

fn fetch_and_fill(grant: &Record, call: &LauncherCall<'_>) -> Result<Vec<(String, String)>> {
    let this_call = ConfirmedLaunch { assignments: call.assignments.to_vec(), words: Vec::new() };
    let mut wanted = secrets::commands(&grant.bindings, &[this_call]);
    wanted.retain(|(_, command)| exported(&secrets::handover_variable(command)).is_none());
    // All are started before any is waited for, which needs no thread.
    let running: Vec<_> =
        wanted.iter().map(|(_, command)| secrets::shell(command).spawn()).collect();
    let finished: Vec<_> = running.into_iter().map(|child| finish(child?)).collect();
    let mut fetched = foldhash::HashMap::default();
    for ((name, _), printed) in wanted.iter().zip(finished) {
        fetched.insert(*name, secrets::secret(name, printed)?);
    }
    let mut value_of = |LauncherVariable { name, fallback }: LauncherVariable<'_>| {
        let variable = secrets::variable_for(&grant.bindings, name);
        let found = fetched.get(name).cloned().or_else(|| exported(&variable));
        Ok(found
            .or(fallback.map(str::to_owned))
            .ok_or_else(|| unset(&variable, name, call.scope))?)
    };
    let pairs = call.assignments.iter().filter_map(|assignment| assignment.split_once('='));
    pairs
        .map(|(name, template)| Ok((name.into(), launcher::fill(template, &mut value_of)?)))
        .collect()
}

fn unset(variable: &str, name: &str, scope: Scope) -> Failure {
    let command = match scope {
        Scope::Project => "sync",
        Scope::User => "update",
        Scope::Local => "update --scope local",
    };
    Failure::environment(format!("the variable {variable} is not set")).hint(format!(
        "export it before you start the assistant, or run: rigger {command} --secret-cmd {name}=<command>"
    ))
}

fn finish(mut child: Child) -> io::Result<Printed> {
    Ok(Printed { bytes: secrets::read_output(child.stdout.take())?, status: child.wait()? })
}
