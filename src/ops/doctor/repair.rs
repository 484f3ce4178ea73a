//! `doctor --fix`: one transaction that `undo` reverses, apart from taking secrets out of configs.

use anyhow::Result;

use super::{Diagnosis, DoctorFinding, Grade, Remedy, examine};
use crate::engine::intent::Intent;
use crate::engine::session::Session;
use crate::engine::transaction::{Ending, Report};
use crate::model::names::Site;

#[derive(Default)]
pub struct Repaired {
    /// `None` where there was nothing to plan.
    pub report: Option<Report>,
    pub fixed: Vec<DoctorFinding>,
}

/// Fixes what it may, and leaves the rest in `diagnosis`.
pub fn repair(session: &Session<'_>, remote: bool, diagnosis: &mut Diagnosis) -> Result<Repaired> {
    session.ensure_confirmable()?;
    let first = diagnosis.findings.clone();
    // An unfinished run makes everything else uncertain, so it is settled first.
    if first.iter().any(|finding| finding.remedy == Some(Remedy::RollBack)) {
        drop(session.lock_if_writing()?);
        diagnosis.findings = examine(session, remote)?.findings;
    }
    let (mut intent, mut restorations) = (Intent::default(), Vec::new());
    for finding in &diagnosis.findings {
        match &finding.remedy {
            None | Some(Remedy::RollBack) => {}
            Some(_) if !is_agreed(session, finding)? => {}
            Some(Remedy::Restore(restoration)) => restorations.push(restoration),
            Some(Remedy::Forget(keys)) => intent.forget.extend_from_slice(keys),
            Some(Remedy::Remove(path)) => intent.delete.push(path.clone()),
        }
    }
    let is_restored = !restorations.is_empty() && !session.options.dry_run;
    if is_restored {
        let _lock = session.lock()?;
        restorations.into_iter().try_for_each(|restoration| restoration.apply(&session.machine))?;
    }
    let has_work = !intent.forget.is_empty() || !intent.delete.is_empty();
    let report = has_work.then(|| intent.apply(session, "doctor", &Site::User)).transpose()?;
    if is_restored || report.as_ref().is_some_and(|report| report.ending == Ending::Applied) {
        diagnosis.findings = examine(session, remote)?.findings;
    }
    let is_fixed = |finding: &DoctorFinding| {
        finding.remedy.is_some() && diagnosis.findings.binary_search(finding).is_err()
    };
    Ok(Repaired { fixed: first.into_iter().filter(is_fixed).collect(), report })
}

fn is_agreed(session: &Session<'_>, finding: &DoctorFinding) -> Result<bool> {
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
