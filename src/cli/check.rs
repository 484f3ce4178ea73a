//! `check` and `outdated`.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use super::flags::ReadFlags;
use super::list::{self, id_column};
use super::output::{self, Tone};
use super::{Outcome, plan_view};
use crate::engine::session::Session;
use crate::engine::updates::{Updates, Withdrawal, Withdrawn};
use crate::model::names::{QualifiedId, Site};
use crate::model::text;
use crate::ops;
use crate::ops::check::{CheckReport, CheckedEntry, Lack};
use crate::plan::audit::Health;
use crate::store::record::RecordKey;
use crate::sys::machine::Machine;

#[derive(Debug, Args)]
#[command(after_help = "\
Exits with 3 if anything is missing or was edited.

Examples:
  rigger check
  rigger check team/skill:review --diff")]
pub struct CheckArgs {
    /// Installed ids; with none, yours and this project's
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// Also ask the sources for updates
    #[arg(long)]
    pub remote: bool,
    /// Show how each edited file or entry differs from what was installed
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    pub reading: ReadFlags,
}

#[derive(Debug, Args)]
#[command(after_help = "\
Exits with 3 if a catalog has revoked an installed entry.

Example:
  rigger outdated --scope project")]
pub struct OutdatedArgs {
    /// Installed ids; with none, yours and this project's
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    reading: ReadFlags,
}

pub fn check(args: &CheckArgs) -> Result<Outcome> {
    let session = args.reading.session()?;
    let findings = ops::check::check(&session, &args.ids, args.remote, args.diff)?;
    let faulty = findings.entries.iter().filter(|entry| entry.health() != Health::Ok).count()
        + missing_required(&findings).len()
        + findings.updates.withdrawn.iter().filter(|it| it.status == Withdrawal::Revoked).count();
    if args.reading.json {
        output::json(&as_json(&session.machine, &findings, faulty))?;
    } else {
        print(&session, &findings, faulty, args.diff);
    }
    findings.broken.iter().for_each(output::error);
    Ok(Outcome::of(faulty > 0, !findings.broken.is_empty()))
}

/// The required entries that an assistant could have.
fn missing_required(findings: &CheckReport) -> BTreeSet<&QualifiedId> {
    findings.lacking.iter().filter(|it| it.obstacle.is_none()).map(|it| &it.key.id).collect()
}

fn print(session: &Session<'_>, findings: &CheckReport, faulty: usize, with_diff: bool) {
    let width = id_column(findings.entries.iter().map(|entry| &entry.key.id));
    // The assistants for which an entry is intact share a line.
    let lines = plan_view::grouped(findings.entries.iter(), |entry| {
        let alone = (entry.health() != Health::Ok).then_some(entry.key.assistant);
        (&entry.key.site, &entry.key.id, entry.is_disabled, alone)
    });
    for entries in lines.values() {
        let assistants = list::assistants(entries.iter().map(|entry| entry.key.assistant));
        print_entry(&session.machine, entries[0], &assistants, width);
    }
    for Lack { key: RecordKey { site, id, assistant }, obstacle, is_disabled } in &findings.lacking
    {
        let scope = site.scope();
        let rest = match obstacle {
            Some(why) => format!(", but {assistant} cannot have it: {why}"),
            None if *is_disabled => {
                format!(", and off for {assistant}; run: rigger enable {id} --scope {scope}")
            }
            None => format!("; run: rigger install {id} --assistant {assistant} --scope {scope}"),
        };
        let (tone, tag) =
            if obstacle.is_some() { (Tone::Caution, "[lacks]") } else { (Tone::Bad, "[miss ]") };
        output::tagged(tone, tag, format!("{id}  required by its catalog{rest}"));
    }
    print_updates(&findings.updates);
    match (findings.entries.len(), faulty) {
        (0, 0) if session.config.catalogs().is_empty() => {
            output::line("Nothing is installed, and there is no catalog configured.")
        }
        (0, 0) => output::line("Nothing is installed."),
        (all, 0) => output::line(format!("{} checked, all intact.", text::count(all, "entry"))),
        (_, faulty) => {
            output::line(format!("{} to look at.", text::count(faulty, "entry")));
            if findings.entries.iter().any(|entry| entry.health() != Health::Ok) {
                let see = if with_diff { "" } else { "`rigger check --diff` shows edits; " };
                output::line(format!("{see}`rigger install <id> --overwrite` restores one."));
            }
        }
    }
}

fn print_entry(machine: &Machine, entry: &CheckedEntry, assistants: &str, width: usize) {
    let (tone, tag) = match entry.health() {
        Health::Ok => (Tone::Good, "[ ok  ]"),
        Health::Missing => (Tone::Bad, "[miss ]"),
        Health::Drifted => (Tone::Caution, "[drift]"),
    };
    let scope = match entry.key.site {
        Site::User => "",
        Site::Project(_) => " · project",
        Site::Local(_) => " · local",
    };
    output::parts(&[
        (tone, tag),
        (Tone::Plain, &format!(" {:width$}", entry.key.id.to_string())),
        (Tone::Quiet, &format!("  {assistants}{scope}")),
    ]);
    if entry.is_disabled {
        output::line("        is disabled");
    }
    for fault in &entry.faults {
        output::line(format!(
            "        {} {}",
            fault.address.describe(machine, &entry.key.site),
            fault.why
        ));
    }
    for (_, diffs) in &entry.diffs {
        plan_view::print_diff(diffs, usize::MAX);
    }
}

fn as_json(machine: &Machine, findings: &CheckReport, faulty: usize) -> Value {
    let entry = |entry: &CheckedEntry| {
        let faults = entry.faults.iter().map(|fault| {
            let diff: Vec<_> = entry.diffs.iter().filter(|(address, _)| *address == fault.address).flat_map(|(_, diffs)| diffs).collect();
            let file = machine.show(fault.address.file(), &entry.key.site);
            json!({ "status": fault.health, "file": file, "part": fault.address.part(), "message": fault.why, "diff": diff })
        });
        let key = &entry.key;
        json!({ "id": key.id, "assistant": key.assistant, "scope": key.site.scope(), "status": entry.health(), "enabled": !entry.is_disabled, "faults": faults.collect::<Vec<_>>() })
    };
    let lack = |it: &Lack| json!({ "id": it.key.id, "assistant": it.key.assistant, "obstacle": it.obstacle });
    json!({
        "ok": faulty == 0 && findings.broken.is_empty(),
        "entries": findings.entries.iter().map(entry).collect::<Vec<_>>(),
        "missingRequired": missing_required(findings),
        "lacking": findings.lacking.iter().map(lack).collect::<Vec<_>>(),
        "withdrawn": findings.updates.withdrawn,
        "outdated": findings.updates.outdated,
        "unreachable": findings.updates.unreachable,
    })
}

pub fn print_updates(updates: &Updates) {
    for entry in &updates.outdated {
        let (id, installed) = (&entry.id, &entry.installed);
        if let Some(wanted) = &entry.wanted {
            let package = entry.package.as_ref().map(|name| format!("{name} ")).unwrap_or_default();
            output::tagged(
                Tone::Caution,
                "[update available]",
                format!("{id}  {package}{}", plan_view::versions(Some(installed), Some(wanted))),
            );
        }
        if let (Some(newest), Some(pin)) = (&entry.beyond_pin, &entry.pin) {
            output::tagged(
                Tone::Quiet,
                "[pinned]",
                format!("{id}  {newest} is out, beyond the pin {pin}"),
            );
        }
    }
    for Withdrawn { id, scope, status, reason } in &updates.withdrawn {
        let (tone, step) = match status {
            Withdrawal::Revoked => (Tone::Bad, format!("; run: rigger update --scope {scope}")),
            Withdrawal::Vanished | Withdrawal::Deprecated => (Tone::Caution, String::new()),
        };
        output::tagged(tone, &format!("[{status}]"), format!("{id}  {reason}{step}"));
    }
    for source in &updates.unreachable {
        output::tagged(Tone::Bad, "[unreachable]", format!("{}: {}", source.catalog, source.error));
    }
}

pub fn outdated(args: &OutdatedArgs) -> Result<Outcome> {
    let updates = ops::update::outdated(&args.reading.session()?, &args.ids)?;
    if args.reading.json {
        output::json(&updates)?;
    } else if updates.outdated.is_empty()
        && updates.withdrawn.is_empty()
        && updates.unreachable.is_empty()
    {
        output::tagged(Tone::Good, "[up-to-date]", "Nothing has a newer version.");
    } else {
        print_updates(&updates);
    }
    Ok(Outcome::of(updates.has_revoked(), !updates.unreachable.is_empty()))
}
