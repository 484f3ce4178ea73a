//! What the installed entries need from the machine: variables, commands and tools.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

use super::{Class, Diagnosis, DoctorFinding, Inspection, who};
use crate::assistants::render::{adapter, scripts};
use crate::assistants::{self, launcher};
use crate::catalog::Catalog;
use crate::engine::checks::tools;
use crate::engine::session::Session;
use crate::mcp::rules;
use crate::model::names::{Nature, QualifiedId};
use crate::model::text;
use crate::ops::bound_variables;
use crate::plan::diff::strings;
use crate::resolve::select::FoundEntry;
use crate::resource::Address;
use crate::resource::disk::lookup;
use crate::store::record::Record;
use crate::sys::{machine, own_copy};

pub fn examine(
    inspection: &Inspection<'_>,
    catalogs: &[Arc<Catalog>],
    out: &mut Diagnosis,
) -> Result<()> {
    // One fault of a server is one finding, however many assistants have it.
    let mut faults: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for record in &inspection.records {
        for address in record.claims.iter().map(|claim| &claim.address) {
            match address {
                Address::Key { document, path } => {
                    let readable = inspection.disk.confine(&document.file, &record.site);
                    let all =
                        readable.and_then(|_| inspection.disk.value(document)).unwrap_or_default();
                    if let Some(server) = lookup(&all, path).filter(|value| value.is_object()) {
                        let unset = unset_variables(inspection, record, server).into_iter();
                        for fault in unset.chain(missing_program(inspection, record, server)) {
                            faults.entry((&record.id, fault)).or_default().insert(record.assistant);
                        }
                    }
                }
                Address::Member { path, mark, .. }
                    if path.first().is_some_and(|key| key == "hooks") =>
                {
                    out.findings.extend(stalled_hook(inspection, record, mark));
                }
                // Copilot's hook file, or opencode's plugin.
                Address::Path(file)
                    if file.extension().is_some_and(|it| it == "json" || it == "js") =>
                {
                    let readable = inspection.disk.confine(file, &record.site);
                    let text = readable.and_then(|_| inspection.disk.text(file)).ok().flatten();
                    let mut calls = adapter::calls_in(text.as_deref().unwrap_or_default());
                    out.findings
                        .extend(calls.find_map(|it| stalled_adapter(inspection, record, &it)));
                }
                _ => {}
            }
        }
    }
    out.findings.extend(faults.into_iter().map(|((id, fault), assistants)| DoctorFinding {
        message: format!("{id} ({}): {}", text::join(assistants, ", "), fault.message),
        ..fault
    }));
    missing_tools(inspection, catalogs, out)
}

/// A client without defaults in its references spells an optional variable like a required one,
/// so there only those count that the user bound.
fn unset_variables(
    inspection: &Inspection<'_>,
    record: &Record,
    server: &Value,
) -> Vec<DoctorFinding> {
    let (assistant, strings) = (assistants::get(record.assistant), strings(server));
    let references: Vec<_> = strings.iter().flat_map(|text| rules::references(text)).collect();
    let is_optional =
        |name: &str| references.iter().any(|found| found.name == name && found.fallback.is_some());
    let bound =
        bound_variables(record).filter(|name| strings.iter().any(|text| text.contains(name)));
    let referred = references.iter().map(|found| found.name).filter(|name| {
        text::is_identifier(name)
            && !machine::is_standard_variable(name)
            && record.inputs.iter().any(|input| input == name)
    });
    let is_unset = |name: &&str| {
        !is_optional(name)
            && !inspection.session.machine.is_exported(name)
            && !inspection
                .sites
                .iter()
                .any(|site| (assistant.sets_variable)(inspection.disk, site, name))
    };
    let finding = |name| {
        let hint = format!("export {name} where the assistant starts");
        DoctorFinding::report(Class::Variable, format!("{name} is not set"), hint)
    };
    bound.chain(referred).filter(is_unset).map(finding).collect()
}

/// Whether `program` can be told to be absent. One that the client fills in cannot.
fn is_missing(inspection: &Inspection<'_>, record: &Record, program: &str) -> bool {
    let path = Path::new(program);
    match record.site.project() {
        _ if program.contains(['$', '{', '=', '~']) => false,
        _ if path.is_absolute() => !path.exists(),
        _ if path.components().count() == 1 => {
            inspection.session.machine.program(program).is_none()
        }
        root => root.is_some_and(|root| !root.join(path).exists()),
    }
}

/// Looks past a shell that only sets variables, and past the launcher.
fn missing_program(
    inspection: &Inspection<'_>,
    record: &Record,
    server: &Value,
) -> Option<DoctorFinding> {
    let servers = assistants::get(record.assistant).servers.as_ref()?;
    let (mut written, mut meant) = (server.as_object()?.clone(), server.as_object()?.clone());
    servers.entry.read(&mut written);
    servers.decode(&mut meant);
    let args = written.get("args").map(strings).unwrap_or_default();
    let line = [strings(written.get("command")?), args].concat();
    let (["sh", "-c", _, "sh", first, ..] | [first, ..]) = line[..] else { return None };
    let launched = record.launches.iter().filter_map(|launch| launch.words.first()?.as_deref());
    let after_options =
        line.iter().skip_while(|word| **word != "--opened-in").skip_while(|word| **word != "--");
    let mut launched = Vec::from_iter(launched.chain(after_options.copied().nth(1)));
    if line.contains(&launcher::EXPAND_FLAG) {
        launched = Vec::from_iter(meant.get("command").into_iter().flat_map(strings).take(1));
    }
    let program =
        [first].into_iter().chain(launched).find(|name| is_missing(inspection, record, name))?;
    let message = format!("`{program}` is not found, so the server cannot start");
    let is_own = Path::new(program) == own_copy::path(&inspection.session.machine);
    Some(not_found(record, program, is_own, message))
}

/// An update puts back rigger's own program; the user must install any other.
fn not_found(record: &Record, program: &str, is_own: bool, message: String) -> DoctorFinding {
    if is_own {
        return DoctorFinding::with_command(Class::Command, message, "update", record);
    }
    DoctorFinding::report(
        Class::Command,
        message,
        format!("install `{program}`, or put it on PATH"),
    )
}

fn stalled_adapter(
    inspection: &Inspection<'_>,
    record: &Record,
    command: &str,
) -> Option<DoctorFinding> {
    let mut needed = adapter::programs(command)?.into_iter();
    let program = needed.find(|program| cannot_interpret(inspection, record, program))?;
    let message = format!("{}: `{program}` is not found, so the hook cannot start", who(record));
    Some(not_found(record, &program, Path::new(&program).is_absolute(), message))
}

fn stalled_hook(
    inspection: &Inspection<'_>,
    record: &Record,
    command: &str,
) -> Option<DoctorFinding> {
    const OUTCOME: &str = "the hook cannot start, and the action that it guards goes through";
    let command = &command.replace(scripts::PYTHON_ANYWHERE, "python3");
    if adapter::programs(command).is_some() {
        return stalled_adapter(inspection, record, command);
    }
    let words = shlex::split(command)?;
    let message = |why: &str| format!("{}: {why}, so {OUTCOME}", who(record));
    match words.first()? {
        program if cannot_interpret(inspection, record, program) && !is_builtin(program) => {
            Some(not_found(record, program, false, message(&format!("`{program}` is not found"))))
        }
        // agent-rigger wrote `bun run <path>` without quotes.
        _ if record.migrated && record.nature == Nature::Hook && words.len() > 3 => {
            let message = message("the script's path is not quoted");
            Some(DoctorFinding::with_command(Class::Command, message, "update", record))
        }
        _ => None,
    }
}

fn cannot_interpret(inspection: &Inspection<'_>, record: &Record, program: &str) -> bool {
    is_missing(inspection, record, program)
        && inspection.session.machine.interpreter(program).is_none()
}

fn is_builtin(word: &str) -> bool {
    const BUILTINS: &str = ". : [[ case cd command exec exit export for if set source";
    word.starts_with('(') || BUILTINS.split(' ').any(|builtin| builtin == word)
}

/// The tools that an installed entry requires, or that its catalog requires of everyone.
fn missing_tools(
    inspection: &Inspection<'_>,
    registered: &[Arc<Catalog>],
    out: &mut Diagnosis,
) -> Result<()> {
    let session = inspection.session;
    let is_tool = |id: &QualifiedId| id.entry.starts_with("tool:");
    let mut needing = inspection.records.clone();
    needing.retain(|record| !record.source.registered && record.requires.iter().any(is_tool));
    let ad_hoc = session.open_for(&needing, Session::as_installed).into_iter().flat_map(|it| it.1);
    let catalogs: BTreeMap<_, _> = registered
        .iter()
        .cloned()
        .chain(ad_hoc)
        .map(|catalog| (catalog.name.clone(), catalog))
        .collect();
    let of_everyone = catalogs.values().flat_map(|catalog| {
        catalog
            .meta
            .required
            .iter()
            .map(|reference| QualifiedId::from_reference(reference, &catalog.name))
    });
    let required = inspection.records.iter().flat_map(|record| record.requires.iter().cloned());
    let ids: BTreeSet<_> = required.chain(of_everyone).collect();
    let found: Vec<_> = ids
        .iter()
        .filter_map(|id| FoundEntry::new(catalogs.get(&id.catalog)?, &id.entry))
        .collect();
    let checks = tools::checks(&session.machine, &found);
    out.notes.extend(checks.iter().filter(|check| !check.has_consent).map(|check| {
        format!(
            "the check of {0} has no consent, and was not run; `rigger install {0}` asks for it",
            check.id
        )
    }));
    for tool in tools::run(&session.machine, &checks, None)? {
        match tool.required {
            true => out.findings.push(DoctorFinding::report(Class::Tool, tool.to_string(), None)),
            false => out.notes.push(tool.to_string()),
        }
    }
    Ok(())
}
