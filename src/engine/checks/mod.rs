//! What a transaction checks before it writes: content, runtimes and required programs.

mod runtimes;
mod scan;
mod scanners;
pub mod tools;

use std::collections::HashSet;

use anyhow::Result;

use super::candidates::Candidate;
use super::session::Session;
use crate::plan::Plan;
use crate::store::record::RecordKey;

/// Checks the entries that `plan` changes. A plan may be made more than once, so those that have
/// `passed` are not checked again.
pub fn run(
    session: &Session<'_>,
    plan: &Plan,
    candidates: &[Candidate],
    passed: &mut HashSet<RecordKey>,
) -> Result<()> {
    let changed: HashSet<_> = plan.changed().map(|item| &item.key).collect();
    let is_new = |Candidate { spec, .. }: &&Candidate| {
        changed.contains(&spec.key) && passed.insert(spec.key.clone())
    };
    let new: Vec<_> = candidates.iter().filter(is_new).collect();
    runtimes::check(session, &new)?;
    scan::check(session, &new)
}
