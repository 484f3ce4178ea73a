//! `doctor`: what is wrong on this machine, beyond what `check` compares. Only `repair` writes.

mod configs;
mod entries;
mod leftovers;
mod programs;
mod references;
mod remote;
mod repair;
mod requirements;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

pub use self::programs::Program;
pub use self::repair::{Repaired, repair};
use crate::engine::session::Session;
use crate::engine::team::Adoption;
use crate::engine::updates::Updates;
use crate::engine::{installed, inventory};
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// A client rejects or ignores it.
    Config,
    Credential,
    Variable,
    Command,
    Tool,
    /// An installed context that its client no longer reads.
    Hidden,
    Drift,
    /// Installed, but in no record.
    Untracked,
    /// A link into the store that leads nowhere.
    Dangling,
    /// A store entry that nothing uses.
    Phantom,
    /// The records themselves.
    Manifest,
    Lock,
    Hygiene,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Grade {
    /// `--fix` repairs it.
    Fix,
    /// `--fix` repairs it only if a person agrees: it may still matter to them.
    Confirm,
    /// The user must fix it.
    Report,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Remedy {
    /// Moves it into the history.
    Remove(PathBuf),
    Forget(Vec<RecordKey>),
    RollBack,
    Restore(references::Restoration),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DoctorFinding {
    pub class: Class,
    pub grade: Grade,
    pub message: String,
    pub hint: Option<String>,
    #[serde(skip)]
    remedy: Option<Remedy>,
}

impl DoctorFinding {
    fn report(class: Class, message: String, hint: impl Into<Option<String>>) -> Self {
        Self { class, grade: Grade::Report, message, hint: hint.into(), remedy: None }
    }

    /// The hint is the rigger command `verb`, on `record` alone.
    fn with_command(class: Class, message: String, verb: &str, record: &Record) -> Self {
        Self::report(class, message, format!("run: {}", command_for(verb, record)))
    }

    fn fixable(class: Class, grade: Grade, message: String, remedy: Remedy) -> Self {
        Self { class, grade, message, hint: None, remedy: Some(remedy) }
    }

    fn of_error(class: Class, error: &anyhow::Error) -> Self {
        let Failure { message, hint, .. } = Failure::describe(error);
        Self::report(class, message, hint)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Diagnosis {
    pub assistants: Vec<Program>,
    pub programs: Vec<Program>,
    pub findings: Vec<DoctorFinding>,
    /// Worth knowing, and no fault.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub updates: Updates,
}

/// What every examination looks at.
struct Inspection<'a> {
    session: &'a Session<'a>,
    disk: &'a Disk<'a>,
    state: &'a State,
    sites: &'a [Site],
    /// The records of those sites that the flags let through.
    records: Vec<&'a Record>,
}

impl Inspection<'_> {
    /// What any record claims, at any site.
    fn claimed(&self) -> impl Iterator<Item = &Address> {
        self.state.records.values().flat_map(|record| &record.claims).map(|claim| &claim.address)
    }

    fn show(&self, path: &Path) -> String {
        let machine = &self.session.machine;
        let is_own_project = !machine.home.starts_with(&self.session.root);
        machine.show(path, &if is_own_project { self.session.project() } else { Site::User })
    }
}

/// The record as a message names it.
fn who(record: &Record) -> String {
    format!("{} ({})", record.id, record.assistant)
}

/// A rigger command that acts on `record` alone.
fn command_for(verb: &str, record: &Record) -> String {
    let scope = record.site.scope();
    format!("rigger {verb} {} --scope {scope} --assistant {}", record.id, record.assistant)
}

pub fn diagnose(session: &Session<'_>, remote: bool) -> Result<Diagnosis> {
    std::thread::scope(|scope| {
        let machine = &session.machine;
        let versions = scope.spawn(|| programs::survey(machine));
        let diagnosis = examine(session, remote)?;
        let (assistants, programs) =
            versions.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok(Diagnosis { assistants, programs, ..diagnosis })
    })
}

/// The diagnosis without the programs' versions.
fn examine(session: &Session<'_>, remote: bool) -> Result<Diagnosis> {
    let (disk, mut out) = (Disk::new(&session.machine), Diagnosis::default());
    let sites = inventory::sites(session);
    let state = whole_state(session, &disk, &sites, remote);
    let state = state
        .inspect_err(|error| out.findings.push(DoctorFinding::of_error(Class::Manifest, error)));
    let is_known = state.as_ref().is_ok_and(|state| state.unreadable.is_empty());
    let state = state.unwrap_or_default();
    let records = installed::all(session, &state, &sites);
    let inspection = Inspection { session, disk: &disk, state: &state, sites: &sites, records };

    let mut broken = Vec::new();
    let catalogs = session.catalogs_at_hand(remote, &mut broken)?;
    out.findings.extend(broken.iter().map(|error| DoctorFinding::of_error(Class::Manifest, error)));
    let configs = configs::examine(&inspection, &mut out);
    entries::examine(&inspection, &mut out);
    requirements::examine(&inspection, &catalogs, &mut out)?;
    // Without all the records, what they hold would look unused.
    if is_known {
        leftovers::examine(&inspection, &configs, &mut out);
        if remote {
            remote::examine(&inspection, &catalogs, &mut out);
        }
    }
    out.findings.sort();
    out.findings.dedup();
    Ok(out)
}

fn whole_state(
    session: &Session<'_>,
    disk: &Disk<'_>,
    sites: &[Site],
    remote: bool,
) -> Result<State> {
    let mut state = if remote { session.verified_state()? } else { session.state()? };
    state.open_if(&session.machine, |_| true)?;
    for site in sites {
        Adoption::default().complete(session, disk, &mut state, site)?;
    }
    Ok(state)
}
