//! Gives the packages that servers download an exact version, and keeps it in their records.

mod lookup;

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use serde_json::Value;

use super::candidates::{self, Candidate};
use super::session::Session;
use super::transaction::Kept;
use super::updates::{Outdated, Unreachable, Updates};
use crate::catalog::entry::{EntryBody, McpSource};
use crate::mcp::packages::{PackageRef, Pins};
use crate::model::effect::Ecosystem;
use crate::model::error::Failure;
use crate::model::graph::reachable;
use crate::model::names::{QualifiedId, Site};
use crate::model::text;
use crate::source::Revision;
use crate::store::coverage::Coverage;
use crate::store::manifest::SERVERS;
use crate::store::record::{Record, RecordKey};
use crate::sys::blob;
use crate::sys::machine::LOCK_FILE;

/// Which requests are looked up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PinLookup {
    /// None. A new request still shows as a difference from the lock.
    Never,
    /// Those that the lock does not have.
    New,
    /// Those that the lock has no version of.
    Unresolved,
    All,
}

/// Gives each candidate the pins that its lines ask for. Returns the entries that keep a version
/// because its lookup failed.
pub fn settle(
    session: &Session<'_>,
    cover: &Coverage<'_>,
    candidates: &mut [Candidate],
    lookup: PinLookup,
) -> Result<Vec<Kept>> {
    let (required, mut open) = (required_by_pinned(cover, candidates), Vec::new());
    for (index, candidate) in candidates.iter_mut().enumerate() {
        let is_pinned = is_pinned(cover, &required, candidate);
        let Candidate { spec, package, .. } = candidate;
        let (id, own) = (&spec.key.id, std::mem::take(&mut spec.pins));
        for wanted in if is_pinned { package.unpinned() } else { Vec::new() } {
            if let Some(why) = &wanted.obstacle {
                Arc::make_mut(package).cautions.push(as_given(&wanted, why));
                continue;
            }
            let key = wanted.key();
            let exact = cover.lock.entries.get(&(id.clone(), spec.key.assistant));
            let locked = exact.into_iter().chain(cover.lock.of_id(id).map(|(_, it)| it));
            let mut known = [&own].into_iter().chain(locked.map(|it| &it.pins));
            let known = known.find_map(|pins| pins.get(&key));
            let version = known.filter(|version| wanted.accepts(version));
            let is_due = match lookup {
                PinLookup::Never | PinLookup::New
                    if let (Some(bad), None) = (known, version)
                        && !bad.is_empty() =>
                {
                    return Err(foreign(&spec.key, &wanted, bad).into());
                }
                PinLookup::Never => false,
                PinLookup::New => known.is_none(),
                PinLookup::Unresolved => version.is_none(),
                PinLookup::All => true,
            };
            spec.pins.insert(key, version.cloned().unwrap_or_default());
            if is_due && version.is_none() && is_projects_own(&spec.key.site, &wanted) {
                Arc::make_mut(package)
                    .cautions
                    .push(as_given(&wanted, "the project has its own copy"));
            } else if is_due && session.policies.allow_lookup(&wanted, &spec.source.location) {
                open.push((index, wanted));
            }
        }
    }
    let (replies, mut kept) = (lookup::all(session, open.iter().map(|it| &it.1))?, Vec::new());
    for (index, wanted) in open {
        let (Candidate { spec, package, .. }, key) = (&mut candidates[index], wanted.key());
        match (&replies[&key], &*spec.pins[&key]) {
            (Ok(version), _) => _ = spec.pins.insert(key, version.clone()),
            (Err(why), "") => Arc::make_mut(package).cautions.push(as_given(&wanted, why)),
            (Err(why), version) => {
                let reason = format!("{} stays at {version}: {why}", wanted.name);
                kept.push(Kept {
                    id: spec.key.id.clone(),
                    reason,
                    is_failure: !session.options.offline,
                });
            }
        }
    }
    kept.dedup_by(|a, b| a.id == b.id);
    Ok(kept)
}

/// A catalog's and a plugin's servers stay verbatim unless a line says otherwise.
fn is_pinned(cover: &Coverage<'_>, required: &HashSet<QualifiedId>, candidate: &Candidate) -> bool {
    let id = &candidate.spec.key.id;
    let lines = cover.lines_of(id).into_iter();
    let said = lines.filter_map(|line| cover.manifest.lines[line].pins_packages).next_back();
    let is_published =
        matches!(candidate.found.entry().body, EntryBody::Mcp(McpSource::Published(_)));
    said.unwrap_or(id.catalog == SERVERS || is_published || required.contains(id))
}

/// The members of the lines with `pin = true`, and all that those require.
fn required_by_pinned(cover: &Coverage<'_>, candidates: &[Candidate]) -> HashSet<QualifiedId> {
    let lines = cover.manifest.lines.iter().filter(|(_, line)| line.pins_packages == Some(true));
    reachable(lines.flat_map(|(pattern, _)| cover.members(pattern)), |id| {
        let new = candidates.iter().filter(|it| it.spec.key.id == *id);
        let locked = cover.lock.of_id(id).flat_map(|(_, locked)| &locked.requires);
        Vec::from_iter(new.flat_map(|it| &it.spec.requires).chain(locked).cloned())
    })
}

/// Without a version, `npx` runs the project's copy. The registry's may be another's package.
fn is_projects_own(site: &Site, package: &PackageRef) -> bool {
    let is_bare = package.ecosystem == Ecosystem::Npm && package.wanted.is_empty();
    let Some(root) = site.project().filter(|_| is_bare) else { return false };
    let file = blob::read_text(&root.join("package.json")).ok().flatten().unwrap_or_default();
    let file: Value = serde_json::from_str(text::without_bom(&file)).unwrap_or_default();
    let name = package.name.as_str();
    file["name"] == name
        || ["dependencies", "devDependencies", "bin"].iter().any(|it| !file[it][name].is_null())
        || root.join("node_modules/.bin").join(name).exists()
}

fn as_given(package: &PackageRef, why: &str) -> String {
    format!("{} could not be pinned, so it is installed as given: {why}", package.shown())
}

fn foreign(RecordKey { id, site, .. }: &RecordKey, package: &PackageRef, result: &str) -> Failure {
    let request = package.shown();
    Failure::request(format!(
        "{LOCK_FILE} pins {id} to \"{result}\", which is not a version of {request}"
    ))
    .hint(format!("`rigger update {id} --scope {}` resolves it again", site.scope()))
}

/// Adds the pins that `update` would move.
pub fn compare(session: &Session<'_>, records: &[&Record], updates: &mut Updates) {
    let pinned: Vec<_> = records.iter().copied().filter(|it| !it.pins.is_empty()).collect();
    // The comparison of sources has reported those that cannot be read.
    let read = candidates::as_recorded(session, &pinned, &mut Vec::new(), |_, _| Ok(()));
    let (read, mut open, mut errors) = (read.unwrap_or_default(), Vec::new(), BTreeSet::new());
    for Candidate { spec, package, .. } in &read {
        let wanted =
            package.unpinned().into_iter().filter(|it| is_followed(&spec.key.site, &spec.pins, it));
        let wanted = wanted.filter(|it| session.policies.allow_lookup(it, &spec.source.location));
        open.extend(wanted.map(|wanted| (spec, wanted)));
    }
    let replies = lookup::all(session, open.iter().map(|it| &it.1)).unwrap_or_else(|error| {
        open.iter().map(|it| (it.1.key(), Err(format!("{error:#}")))).collect()
    });
    for (spec, wanted) in open {
        let (installed, id) = (&spec.pins[&wanted.key()], &spec.key.id);
        match &replies[&wanted.key()] {
            Ok(version) if version != installed => updates.outdated.push(Outdated {
                id: id.clone(),
                scope: spec.key.site.scope(),
                package: Some(wanted.name),
                installed: revision(installed),
                wanted: Some(revision(version)),
                beyond_pin: None,
                pin: None,
            }),
            Err(why) if !installed.is_empty() && !session.options.offline => {
                errors.insert((id.catalog.clone(), format!("{}: {why}", wanted.name)));
            }
            _ => {}
        }
    }
    updates
        .unreachable
        .extend(errors.into_iter().map(|(catalog, error)| Unreachable { catalog, error }));
}

fn is_followed(site: &Site, pins: &Pins, package: &PackageRef) -> bool {
    let version = pins.get(&package.key()).filter(|_| package.obstacle.is_none());
    version.is_some_and(|version| !version.is_empty() || !is_projects_own(site, package))
}

fn revision(version: &str) -> Revision {
    match version.strip_prefix("sha256:") {
        Some(hash) => Revision { sha256: Some(hash.to_owned()), ..Revision::default() },
        None if version.is_empty() => revision("unpinned"),
        None => Revision { version: Some(version.to_owned()), ..Revision::default() },
    }
}
