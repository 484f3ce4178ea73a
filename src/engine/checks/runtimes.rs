//! Refuses a server that this machine could not start. Only a plan that will write asks, so
//! checking a project against its lock needs no runtime.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;
use semver::Version;

use crate::bundle::manifest::Platform;
use crate::catalog::package::Runtime;
use crate::engine::candidates::Candidate;
use crate::engine::checks::triage::Triage;
use crate::engine::session::Session;
use crate::formats::range::VersionRange;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::model::text;
use crate::sys::machine::Machine;
use crate::sys::process;

pub fn check(session: &Session<'_>, candidates: &[&Candidate], triage: &mut Triage) -> Result<()> {
    let mut verdicts = HashMap::default();
    for candidate in candidates {
        let key = &candidate.spec.key;
        if let Err(failure) = verdicts.entry(&key.id).or_insert_with(|| verdict(session, candidate))
        {
            triage.fault(key, failure.clone().into())?;
        }
    }
    Ok(())
}

fn verdict(
    session: &Session<'_>,
    Candidate { spec, package, .. }: &Candidate,
) -> Result<(), Failure> {
    let (id, needs) = (&spec.key.id, &package.needs);
    if let Some(platforms) = &needs.other_platforms {
        let failure = Failure::environment(format!("{id} does not run on {}", Platform::current()));
        let listed = format!("the entry is made for: {}", text::join(platforms, ", "));
        return Err(failure.details([listed]).hint("ask its author for another build"));
    }
    for lack in needs.runtimes.iter().filter_map(|runtime| lack(&session.machine, runtime)) {
        if !session.options.forces(id) {
            let hint = "install it first; if your assistant has another PATH, pass --force";
            return Err(Failure::environment(format!("{id} {lack}")).hint(hint));
        }
        session.dialog.warn(&format!("{id} {lack}"));
    }
    if needs.varies_by_platform && matches!(spec.key.site, Site::Project(_)) {
        session.dialog.warn(&format!(
            "{id} starts differently on each platform, and the project's config is for {}",
            Platform::current()
        ));
    }
    Ok(())
}

/// What is wrong, as the end of a sentence about the entry. A range that is prose asks nothing.
fn lack(machine: &Machine, Runtime { program, versions }: &Runtime) -> Option<String> {
    let Some(path) = machine.program(program) else {
        return Some(format!("needs `{program}`, which is not on PATH"));
    };
    let versions = versions.as_deref()?;
    let range = VersionRange::parse(versions)?;
    let found = match version_of(&path) {
        Some(version) if range.allows(&version) => return None,
        Some(version) => format!("is {version}"),
        None => "does not tell its version".to_owned(),
    };
    Some(format!("needs {program} {versions}, but {} {found}", path.display()))
}

const TIMEOUT: Duration = Duration::from_secs(10);

fn version_of(program: &Path) -> Option<Version> {
    parse_version(&process::answer(Command::new(program).arg("--version"), TIMEOUT)?)
}

/// Reads `v22.1.0` and `Python 3.13.0rc1`; a release candidate counts as its release.
fn parse_version(said: &str) -> Option<Version> {
    let numbers = said.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let mut numbers = numbers.map_while(|digits| digits.parse().ok());
    Some(Version::new(numbers.next()?, numbers.next()?, numbers.next().unwrap_or(0)))
}
