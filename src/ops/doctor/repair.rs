//! `doctor --fix`: one transaction, so that `undo` reverses it.

use anyhow::Result;

use super::{Diagnosis, Finding, Grade, Remedy, examine};
use crate::apply::Label;
use crate::disk::Disk;
use crate::names::Site;
use crate::ops::session::Session;
use crate::ops::transaction::{self, Ending, Proposal, Report};
use crate::plan::change::Change;
use crate::plan::observe::Observer;
use crate::plan::{self, Request};
use crate::resource::Address;
use crate::store::state::State;

#[derive(Default)]
pub struct Repaired {
    /// `None` where there was nothing to plan.
    pub report: Option<Report>,
    pub mended: Vec<Finding>,
}

/// Mends what it may, and leaves the rest in `diagnosis`.
pub fn repair(session: &Session<'_>, remote: bool, diagnosis: &mut Diagnosis) -> Result<Repaired> {
    session.ensure_confirmable()?;
    let first = diagnosis.findings.clone();
    // An unfinished run makes everything else uncertain, so it is settled first.
    if first.iter().any(|finding| finding.remedy == Some(Remedy::RollBack)) {
        drop(session.lock_if_writing()?);
        diagnosis.findings = examine(session, remote)?.findings;
    }
    let mut remedies = Vec::new();
    for finding in &diagnosis.findings {
        if is_agreed(session, finding)? {
            remedies.extend(finding.remedy.clone().filter(|remedy| *remedy != Remedy::RollBack));
        }
    }
    let report = match remedies.is_empty() {
        true => None,
        false => Some(transaction::run(session, |disk, state| propose(disk, state, &remedies))?),
    };
    if report.as_ref().is_some_and(|report| report.ending == Ending::Applied) {
        diagnosis.findings = examine(session, remote)?.findings;
    }
    let is_mended = |finding: &Finding| {
        finding.remedy.is_some() && diagnosis.findings.binary_search(finding).is_err()
    };
    Ok(Repaired { mended: first.into_iter().filter(is_mended).collect(), report })
}

fn is_agreed(session: &Session<'_>, finding: &Finding) -> Result<bool> {
    match finding.grade {
        Grade::Fix => Ok(true),
        Grade::Confirm if session.dialog.is_interactive() && !session.options.dry_run => {
            session.dialog.warn(&finding.message);
            session.dialog.confirm("Remove it?")
        }
        Grade::Confirm => Ok(session.dialog.is_interactive()),
        Grade::Report => Ok(false),
    }
}

fn propose(disk: &Disk<'_>, state: &State, remedies: &[Remedy]) -> Result<Proposal> {
    let forgotten = remedies.iter().flat_map(|remedy| match remedy {
        Remedy::Forget(keys) => keys.as_slice(),
        _ => &[],
    });
    let drop = forgotten.filter(|key| state.records.contains_key(key)).cloned().collect();
    let mut plan = plan::plan(disk, state, &Request { drop, ..Request::default() })?;
    let observer = Observer::new(disk);
    for remedy in remedies {
        let Remedy::Remove(path) = remedy else { continue };
        let address = disk.resolve(&Address::Path(path.clone()), &Site::User)?;
        if let before @ Some(_) = observer.observe(&address, &[])? {
            let keep = Vec::new();
            plan.work.changes.push(Change {
                address,
                before,
                after: None,
                keep,
                delegated: false,
                overwrites: false,
                restores: false,
            });
        }
    }
    Ok(Proposal::new(Label { command: "doctor", site: Site::User, undoes: None }, plan))
}
