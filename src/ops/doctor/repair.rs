//! `doctor --fix`: one transaction that `undo` reverses, apart from taking secrets out of configs.

use anyhow::Result;

use super::{Diagnosis, Finding, Grade, Remedy, examine};
use crate::apply::Label;
use crate::engine::session::Session;
use crate::engine::transaction::{self, Ending, Proposal, Report};
use crate::model::names::Site;
use crate::plan::change::Change;
use crate::plan::observe::Observer;
use crate::plan::{self, Request};
use crate::resource::Address;
use crate::resource::disk::Disk;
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
    let (mut remedies, mut restorations) = (Vec::new(), Vec::new());
    for finding in &diagnosis.findings {
        match &finding.remedy {
            None | Some(Remedy::RollBack) => {}
            Some(_) if !is_agreed(session, finding)? => {}
            Some(Remedy::Restore(restoration)) => restorations.push(restoration),
            Some(remedy) => remedies.push(remedy.clone()),
        }
    }
    let is_restored = !restorations.is_empty() && !session.options.dry_run;
    if is_restored {
        let _lock = session.lock()?;
        restorations.into_iter().try_for_each(|restoration| restoration.apply(&session.machine))?;
    }
    let report = match remedies.is_empty() {
        true => None,
        false => Some(transaction::run(session, |disk, state| propose(disk, state, &remedies))?),
    };
    if is_restored || report.as_ref().is_some_and(|report| report.ending == Ending::Applied) {
        diagnosis.findings = examine(session, remote)?.findings;
    }
    let is_mended = |finding: &Finding| {
        finding.remedy.is_some() && diagnosis.findings.binary_search(finding).is_err()
    };
    Ok(Repaired { mended: first.into_iter().filter(is_mended).collect(), report })
}

fn is_agreed(session: &Session<'_>, finding: &Finding) -> Result<bool> {
    let (dialog, options) = (session.dialog, &session.options);
    let is_restoration = matches!(finding.remedy, Some(Remedy::Restore(_)));
    match finding.grade {
        // Any other repair is confirmed with the plan.
        Grade::Fix if options.yes || !is_restoration => Ok(true),
        Grade::Fix | Grade::Confirm if dialog.is_interactive() && !options.dry_run => {
            dialog.warn(&finding.message);
            dialog.confirm(match is_restoration {
                true => "Put the reference back, and keep no copy of the value?",
                false => "Remove it?",
            })
        }
        Grade::Fix | Grade::Confirm => Ok(dialog.is_interactive()),
        Grade::Report => Ok(false),
    }
}

fn propose(disk: &Disk<'_>, state: &mut State, remedies: &[Remedy]) -> Result<Proposal> {
    state.open_if(disk.machine, |_| true)?;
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
