//! Keeps a project's personal entries and the team's in files of their own.
//!
//! A file that git tracks is the team's. Any other belongs to whichever side came first.

mod moved;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

pub use self::moved::follow_move;
use super::manifest::declaration::Basis;
use super::session::Session;
use crate::model::error::Failure;
use crate::model::names::Site;
use crate::model::text;
use crate::plan::{Desired, Request};
use crate::resolve::select::Skipped;
use crate::resource::disk::Disk;
use crate::resource::{Address, Fingerprint};
use crate::store::record::{Claim, Record, RecordKey};
use crate::store::state::State;

/// The files and folders of its project that `record` claims.
fn paths(disk: &Disk<'_>, record: &Record) -> Vec<PathBuf> {
    let in_project = |claim: &Claim| disk.in_project(&claim.address, record.site.project()?);
    record.claims.iter().filter_map(in_project).collect()
}

/// The records at `site` as they will be after `request`.
fn after(state: &State, request: &Request, site: &Site) -> Vec<Arc<Record>> {
    let put = request.put.iter().filter(|it| it.spec.key.site == *site);
    let mut records: Vec<_> = put.map(|desired| Arc::new(desired.record())).collect();
    let keys = records.iter().map(|record| record.key());
    let replaced: HashSet<_> = keys.chain(request.drop.iter().cloned()).collect();
    records.extend(state.at(site).filter(|record| !replaced.contains(&record.key())).cloned());
    records
}

fn holders(disk: &Disk<'_>, records: &[Arc<Record>]) -> HashMap<PathBuf, BTreeSet<RecordKey>> {
    let mut holders: HashMap<_, BTreeSet<_>> = HashMap::default();
    for record in records {
        for path in paths(disk, record) {
            holders.entry(path).or_default().insert(record.key());
        }
    }
    holders
}

/// The files and folders that are there only because of personal entries.
fn made_for_personal(disk: &Disk<'_>, state: &State, root: &Path) -> HashSet<PathBuf> {
    let made = |claim: &Claim| {
        let path = disk.in_project(&claim.address, root).filter(|_| !claim.preexisting)?;
        let is_whole = matches!(claim.address, Address::Path(_));
        (is_whole || state.scaffolds.get(&path)?.started_file()).then_some(path)
    };
    let local = Site::Local(root.to_owned());
    state.at(&local).flat_map(|record| &record.claims).filter_map(made).collect()
}

/// Leaves out the personal entries that would write in a file of the team's entries, or change what
/// those have in the home, such as a plugin. Nor may one hide a file of the user's from git: a pull
/// overwrites an ignored file unasked.
pub fn skip_taken(
    disk: &Disk<'_>,
    state: &State,
    root: &Path,
    request: &mut Request,
    skipped: &mut Vec<Skipped>,
) {
    if !request.put.iter().any(|desired| desired.spec.key.site.is_local()) {
        return;
    }
    let team = after(state, request, &Site::Project(root.to_owned()));
    let by_path = holders(disk, &team);
    let claims = team.iter().flat_map(|record| record.claims.iter().map(move |it| (it, record)));
    let by_address: HashMap<_, _> = claims.map(|held| (&held.0.address, held)).collect();
    let (checkout, made) = (disk.checkout(root), made_for_personal(disk, state, root));
    request.put.retain(|Desired { spec, resources, .. }| {
        let RecordKey { site: site @ Site::Local(_), id, assistant } = &spec.key else {
            return true;
        };
        let reason = resources.iter().find_map(|(Claim { address, fingerprint, .. }, resource)| {
            if let Some(path) = disk.in_project(address, root) {
                let name = disk.machine.show(&path, site);
                if let Some(other) = by_path.get(&path).and_then(BTreeSet::first) {
                    return Some(format!("the project's {} uses {name}", other.id));
                }
                let would_hide =
                    !made.contains(&path) && checkout.shows_untracked(&path).unwrap_or(true);
                return would_hide.then(|| {
                    format!(
                        "{name} is yours and untracked, and a pull could overwrite it once it is \
                         hidden from git; if it is personal, have git ignore it first"
                    )
                });
            }
            let (held, other) = by_address.get(address)?;
            let place = address.describe(disk.machine, site);
            (!held.is_for(resource, fingerprint))
                .then(|| format!("the project's {} has other content at {place}", other.id))
        });
        let Some(reason) = reason else { return true };
        skipped.push(Skipped { id: id.clone(), assistant: *assistant, reason });
        false
    });
}

/// Completes a request that is to be applied. A personal entry goes where git has given its place
/// to an entry of the team's, or nothing asks for it any more. Otherwise the team's entry is
/// refused, since git would not see it.
pub fn make_way(
    session: &Session<'_>,
    disk: &Disk<'_>,
    state: &mut State,
    request: &mut Request,
) -> Result<()> {
    let root = &*session.root;
    let (checkout, local) = (disk.checkout(root), Site::Local(root.to_owned()));
    if !checkout.lists_anything() && state.at(&local).next().is_none() {
        return Ok(());
    }
    let personal = holders(disk, &after(state, request, &local));
    let own: HashSet<_> = state.at(&local).flat_map(|record| paths(disk, record)).collect();
    let wanted =
        LazyCell::new(|| Some(Basis::read(session, disk, None, &local).ok()?.cover().wanted()));
    let is_spent = |key: &RecordKey| {
        wanted.as_ref().is_some_and(|wanted| !wanted.contains(&(key.id.clone(), key.assistant)))
    };
    let mut displaced = BTreeSet::new();
    for desired in request.put.iter_mut().filter(|it| it.spec.key.site.team().is_some()) {
        for path in paths(disk, &desired.record()) {
            let name = disk.machine.show(&path, &local);
            match personal.get(&path) {
                Some(keys) if checkout.tracks(&path)? || keys.iter().all(is_spent) => {
                    displaced.extend(keys.iter().cloned());
                }
                Some(keys) => desired.objections.push(in_use(&name, keys)),
                None if !own.contains(&path) && checkout.is_personal(&path) => {
                    let (line, list) = (checkout.pattern(&path), checkout.list().display());
                    let message = format!("{name} is kept out of git for another personal entry");
                    desired.objections.push(Failure::request(message).hint(format!(
                        "remove that entry in the worktree that has it; if none does, delete the \
                         line {line} from {list}"
                    )));
                }
                None => {}
            }
        }
    }
    for key in displaced {
        let text = "your personal entry goes, since the project's entries now use its place";
        request.cautions.push((key.clone(), text.to_owned()));
        request.drop.push(key);
    }
    release_committed(disk, state, root, request)
}

fn in_use(name: &str, keys: &BTreeSet<RecordKey>) -> Failure {
    let ids = text::join(BTreeSet::from_iter(keys.iter().map(|key| &key.id)), " ");
    let assistants = text::join(BTreeSet::from_iter(keys.iter().map(|key| key.assistant)), ",");
    Failure::request(format!("{name} holds personal entries of yours, and is kept out of git"))
        .hint(format!(
            "take them out first: rigger remove {ids} --scope local --assistant {assistants}"
        ))
}

/// A pull replaces ignored files. What it brought may equal what a personal entry wrote, and must
/// not go with that entry.
fn release_committed(
    disk: &Disk<'_>,
    state: &mut State,
    root: &Path,
    request: &mut Request,
) -> Result<()> {
    let checkout = disk.checkout(root);
    let keys = request.put.iter().map(|desired| &desired.spec.key).chain(&request.drop);
    for key in keys.filter(|key| key.site.is_local()) {
        let Some(record) = state.records.get_mut(key) else { continue };
        for claim in &mut Arc::make_mut(record).claims {
            let Some(path) = disk.in_project(&claim.address, root) else { continue };
            if !checkout.is_committed(&path)? {
                continue;
            }
            // Files that only the personal version has must not stay behind for the next commit.
            let files = claim.fingerprint.files().cloned().map(|mut files| {
                files.retain(|name, _| !checkout.tracks(&path.join(name)).unwrap_or(true));
                files
            });
            match files.filter(|files| !files.is_empty()) {
                Some(files) => claim.fingerprint = Fingerprint::Tree(files.into()),
                None => claim.preexisting = true,
            }
            let name = disk.machine.show(&path, &key.site);
            let text = format!("what git tracks of {name} stays, since it is the team's now");
            request.cautions.push((key.clone(), text));
        }
    }
    Ok(())
}
