//! The installed entries: whether they are intact, in sight of their clients, and still placed.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;

use super::{
    Class, Diagnosis, DoctorFinding, Grade, Inspection, Remedy, command_for, references, who,
};
use crate::assistants;
use crate::assistants::mapper::Mapping;
use crate::engine::candidates::{self, Candidate};
use crate::engine::session::{Options, Session};
use crate::model::error::{Skip, or_skip};
use crate::model::names::Nature;
use crate::model::text;
use crate::plan::audit::{self, ClaimFault, Health};
use crate::plan::{self, Desired, Request};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::source::SourcePlace;
use crate::store::record::{Claim, Record, RecordKey};
use crate::sys::parallel;

const PARALLEL_FROM: usize = 16;

pub fn examine(inspection: &Inspection<'_>, out: &mut Diagnosis) {
    drift(inspection, out);
    vanished_projects(inspection, out);
    for record in &inspection.records {
        out.findings.extend(hidden(inspection, record));
        out.findings.extend(missing_libs(inspection, record));
    }
    let sourceless = inspection.records.iter().filter(|record| record.source.location.is_empty());
    for name in
        sourceless.map(|record| &record.id.catalog).collect::<std::collections::BTreeSet<_>>()
    {
        if inspection.session.config.catalog(name).is_none() {
            out.notes.push(format!("the source of \"{name}\" is unknown; for updates, run: rigger catalog add {name} <url>"));
        }
    }
    out.notes.extend(inspection.state.unplaced.iter().map(|record| {
        format!(
            "agent-rigger put {} in an unnamed project; run rigger there to take it over",
            record.id
        )
    }));
}

fn drift(inspection: &Inspection<'_>, out: &mut Diagnosis) {
    let alone = |record: &&Record| audit::audit(inspection.disk, &[record]).map(|all| all.concat());
    // One file that cannot be read must not hide the faults of the other entries.
    let audits: Vec<_> = match audit::audit(inspection.disk, &inspection.records) {
        Ok(all) => all.into_iter().map(Ok).collect(),
        Err(_) => inspection.records.iter().map(alone).collect(),
    };
    let mut intact = Vec::new();
    for (record, audit) in inspection.records.iter().zip(audits) {
        let finding = |fault: &ClaimFault| {
            let place = fault.address.describe(&inspection.session.machine, &record.site);
            let why = fault.why.trim_end_matches(audit::SEE_DOCTOR);
            let hint = way_back(inspection, record, fault);
            DoctorFinding::report(Class::Drift, format!("{}: {place} {why}", who(record)), hint)
        };
        match audit {
            Ok(faults) if faults.is_empty() => intact.push(*record),
            Ok(faults) => {
                let (explained, restorable): (Vec<_>, Vec<_>) =
                    references::examine(inspection, record).unwrap_or_default().into_iter().unzip();
                let others = faults.iter().filter(|fault| !explained.contains(&fault.address));
                out.findings.extend(others.map(finding).chain(restorable));
            }
            Err(error) => out.findings.push(DoctorFinding::of_error(Class::Config, &error)),
        }
    }
    if let Err(error) = misfits(inspection, intact, out) {
        out.findings.push(DoctorFinding::of_error(Class::Manifest, &error));
    }
}

fn way_back(inspection: &Inspection<'_>, record: &Record, fault: &ClaimFault) -> String {
    let overwrite = if fault.health == Health::Missing { "" } else { " --overwrite" };
    let source = record.source.locator(&inspection.session.machine).map(|locator| locator.place);
    if fault.why.ends_with(audit::SEE_DOCTOR) {
        "write the reference there by hand; --overwrite may keep the value in the history"
            .to_owned()
    } else if fault.why == audit::TRACKED {
        format!("to give the place up: {}", command_for("remove", record))
    } else if matches!(source, Ok(SourcePlace::Path(folder)) if !folder.exists()) {
        format!("the source is gone; to remove it: {}{overwrite}", command_for("remove", record))
    } else {
        let verb = if record.nature == Nature::Lib { "update" } else { "install" };
        format!("to restore it: {}{overwrite}", command_for(verb, record))
    }
}

/// Intact entries in a form that the client refuses or misreads, as an earlier release wrote them.
/// A source that is not in the cache is passed over.
fn misfits(
    inspection: &Inspection<'_>,
    mut intact: Vec<&Record>,
    out: &mut Diagnosis,
) -> Result<()> {
    intact.retain(|record| !record.migrated);
    let options = Options { offline: true, dry_run: true, ..inspection.session.options.clone() };
    let cached = Session::new(options, inspection.session.dialog)?;
    let sources = cached.open_for(&intact, Session::as_installed).into_iter();
    for (records, _) in sources.filter(|(_, catalog)| catalog.is_ok()) {
        // A folder may have changed in any way since, which is for `update` to report.
        let candidates = candidates::as_installed(&cached, &records).unwrap_or_default();
        let (disk, state) = (inspection.disk, inspection.state);
        let found: Vec<_> = parallel::map(&candidates, PARALLEL_FROM, |candidate| {
            let (why, verb) = misfit(disk, candidate)?;
            let record = state.records.get(&candidate.spec.key)?;
            let message = format!("{} {why}", who(record));
            Some(DoctorFinding::with_command(Class::Drift, message, verb, record))
        });
        out.findings.extend(found.into_iter().flatten());
    }
    Ok(())
}

/// What is wrong with the entry's form, and the command for that.
fn misfit(disk: &Disk<'_>, candidate: &Candidate) -> Option<(String, &'static str)> {
    let Candidate { spec, package, .. } = candidate;
    let RecordKey { site, id, assistant } = &spec.key;
    let mapping =
        Mapping { disk, site, id, assistant: *assistant, package, bindings: &spec.bindings };
    match or_skip(mapping.map()).ok()? {
        Err(Skip(reason)) => Some((format!("would be skipped now: {reason}"), "remove")),
        // Most entries have only one form, and their files need not be hashed.
        Ok(mapped) if mapped.unadapted.is_empty() => None,
        Ok(mapped) => audit::is_unadapted(disk, &Desired::new(spec.clone(), mapped, false).ok()?)
            .then(|| ("is in a form that the assistant refuses or misreads".to_owned(), "update")),
    }
}

fn hidden(inspection: &Inspection<'_>, record: &Record) -> Option<DoctorFinding> {
    let root = record.site.project()?;
    let assistant = assistants::get(record.assistant);
    let blocks =
        record.claims.iter().filter(|claim| matches!(claim.address, Address::Block { .. }));
    let (file, hider) = blocks.map(|claim| claim.address.file()).find_map(|file| {
        let hider = assistant.hides(inspection.disk, root, file)?;
        let has_text = |it: &Claim| matches!(&it.address, Address::Block { file, id } if *file == hider && *id == record.id.to_string());
        (!record.claims.iter().any(has_text)).then_some((file, hider))
    })?;
    let (file, hider, title) = (inspection.show(file), inspection.show(&hider), assistant.title());
    let message = format!("{}: {title} now reads {hider} in place of {file}", who(record));
    Some(DoctorFinding::with_command(Class::Hidden, message, "install", record))
}

fn missing_libs(inspection: &Inspection<'_>, record: &Record) -> Vec<DoctorFinding> {
    let libs = record.requires.iter().filter(|id| id.entry.starts_with("lib:"));
    let missing = libs.filter(|id| {
        !inspection.state.records.contains_key(&RecordKey { id: (*id).clone(), ..record.key() })
    });
    let finding = |id| {
        let message = format!("{} requires {id}, which is not installed", who(record));
        DoctorFinding::with_command(Class::Manifest, message, "install", record)
    };
    missing.map(finding).collect()
}

/// The folder may only have moved, or be unmounted. Forgetting is harmless unless it takes
/// something with it that lies outside the project.
fn vanished_projects(inspection: &Inspection<'_>, out: &mut Diagnosis) {
    let mut projects: BTreeMap<&Path, Vec<&Record>> = BTreeMap::new();
    for record in inspection.state.records.values() {
        if let Some(root) = record.site.project().filter(|root| !inspection.disk.exists(root)) {
            projects.entry(root).or_default().push(record);
        }
    }
    for (root, records) in projects {
        let entries: HashSet<_> = records.iter().map(|record| &record.id).collect();
        let entries = text::count(entries.len(), "entry");
        let message =
            format!("{} no longer exists, and the records name {entries} in it", root.display());
        let drop: Vec<_> = records.iter().map(|record| record.key()).collect();
        let request = Request { drop: drop.clone(), ..Request::default() };
        out.findings.push(match plan::compare(inspection.disk, inspection.state, &request) {
            Ok(plan) if plan.conflicts.is_empty() => {
                let grade = if plan.work.changes.is_empty() { Grade::Fix } else { Grade::Confirm };
                DoctorFinding::fixable(Class::Manifest, grade, message, Remedy::Forget(drop))
            }
            _ => {
                let hint = "files that the project shares were edited; make the folder again, and run `rigger remove` in it";
                DoctorFinding::report(Class::Manifest, message, hint.to_owned())
            }
        });
    }
}
