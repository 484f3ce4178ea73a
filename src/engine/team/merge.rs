//! Resolves the conflicts that git leaves where two branches each changed the set-up.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::adoption::readable;
use super::sync;
use crate::engine::candidates;
use crate::engine::session::Session;
use crate::formats::blocks;
use crate::formats::merge::{self, Hunk, Sides};
use crate::model::error::{Failure, Kind};
use crate::model::text;
use crate::plan::local_edits::{self, Originals};
use crate::plan::unmerged::Unmerged;
use crate::plan::{self, Desired, Plan};
use crate::resource::disk::{Conflicted, Disk, Resolution};
use crate::resource::{Address, Document};
use crate::source::Unfinished;
use crate::store::lockfile::Lock;
use crate::store::record::Claim;
use crate::sys::machine::LOCK_FILE;

/// What a sync plans from in place of the conflicted files. Nothing is written until it applies.
#[derive(Default)]
pub struct Merge {
    pub resolutions: Vec<Resolution>,
    /// The texts of the versions that the sides had.
    pub originals: Originals,
    /// What was chosen.
    pub remarks: Vec<String>,
}

/// The merge that gets a sync past `error`. That error comes back if no merge is to blame.
pub fn resolve(session: &Session<'_>, error: anyhow::Error) -> Result<Merge> {
    let is_refusal = Failure::describe(&error).kind == Kind::Request;
    let git = is_refusal.then(|| Unfinished::around(&session.root)).flatten();
    if git.is_none() && !error.is::<Conflicted>() {
        return Err(error);
    }
    let mut resolver = Resolver { session, git, merge: Merge::default(), left: Vec::new() };
    let former = resolver.lock()?;
    if resolver.left.is_empty() {
        resolver.shared_files(&former)?;
    }
    let Resolver { mut merge, left, git, .. } = resolver;
    if !left.is_empty() {
        let message = "the merge has conflicts that only you can decide; nothing was changed";
        let hint = "resolve those by hand, then run `rigger sync` again; it resolves the others";
        return Err(Failure::request(message).details(left).hint(hint).into());
    }
    if merge.resolutions.is_empty() && merge.originals.is_empty() {
        return Err(error);
    }
    let was_conflicted =
        |it: &&Resolution| git.as_ref().is_none_or(|git| git.is_conflicted(&it.file));
    let files = merge.resolutions.iter().filter(was_conflicted);
    let files = text::join(files.map(|it| session.machine.show(&it.file, &session.site)), ", ");
    if !files.is_empty() {
        let remark = format!("this resolves git's conflicts in {files}; `git add` them afterwards");
        merge.remarks.insert(0, remark);
    }
    Ok(merge)
}

/// A file that both sides changed.
struct File {
    path: PathBuf,
    text: Arc<str>,
    /// The ways to take it apart, the more reliable first.
    readings: Vec<Sides>,
    /// Where its markers are. Without any, git's own result may stand.
    places: Option<String>,
}

struct Resolver<'a> {
    session: &'a Session<'a>,
    git: Option<Unfinished>,
    merge: Merge,
    /// A line for each conflict that a person must resolve.
    left: Vec<String>,
}

impl<'a> Resolver<'a> {
    fn disk(&self) -> Disk<'a> {
        Disk::new(&self.session.machine).resolving(&self.merge.resolutions)
    }

    /// git merges lines, which can interleave two entries or repeat one. So a file is merged again
    /// from its true versions, unless a person has edited it since; then only its markers tell.
    fn read(&self, path: &Path, find: fn(&str) -> Vec<Hunk<'_>>) -> Result<File> {
        let disk = Disk::new(&self.session.machine);
        let path = disk.confine(path, &self.session.site)?;
        let text = disk.text(&path)?.unwrap_or_default();
        let (hunks, mut readings) = (find(&text), Vec::new());
        let versions = self.git.as_ref().and_then(|git| git.versions(&path));
        if let (Some(git), Some([base, ours, theirs])) = (&self.git, &versions)
            && merge::choose([base, ours, theirs]).is_none()
            && git.is_untouched(&path, &text)
        {
            let [base, ours, theirs] = [base, ours, theirs].map(|it| merge::styled_like(it, &text));
            readings.push(Sides { base, ours, theirs });
        }
        let places = (!hunks.is_empty()).then(|| merge::places(&text, &hunks));
        readings.extend(places.as_ref().map(|_| Sides::of(&text, &hunks, versions.as_ref())));
        Ok(File { path, text, readings, places })
    }

    fn settle(&mut self, file: &File, text: String, is_shared: bool) {
        let (file, conflicted) = (file.path.clone(), Arc::clone(&file.text));
        self.merge.resolutions.push(Resolution { file, conflicted, text, is_shared });
    }

    fn leave(&mut self, file: &File, why: &str) {
        let name = self.session.machine.show(&file.path, &self.session.site);
        self.left.extend(file.places.iter().map(|places| format!("{name}, {places}: {why}")));
    }

    /// Returns the locks from before the merge.
    fn lock(&mut self) -> Result<Vec<Lock>> {
        let path = self.session.root.join(LOCK_FILE);
        let file = self.read(&path, merge::hunks)?;
        let parse = |text: &String| {
            if text.is_empty() { Ok(Lock::default()) } else { Lock::parse(&path, text) }
        };
        let versions = self.git.as_ref().and_then(|git| git.versions(&file.path));
        let mut former: Vec<_> = versions.iter().flatten().flat_map(parse).collect();
        let Some(sides) = file.readings.first() else { return Ok(former) };
        let (ours, theirs) = (parse(&sides.ours)?, parse(&sides.theirs)?);
        let (base, mut merged) = (parse(&sides.base).unwrap_or_default(), ours.clone());
        let mut contested = BTreeSet::new();
        for key in ours.entries.keys().chain(theirs.entries.keys()) {
            match merge::choose([&base, &ours, &theirs].map(|lock| lock.entries.get(key))) {
                Some(Some(locked)) => drop(merged.entries.insert(key.clone(), locked.clone())),
                Some(None) => drop(merged.entries.remove(key)),
                None => drop(contested.insert(&key.0)),
            }
        }
        if contested.is_empty() {
            self.settle(&file, merged.render(), false);
        } else {
            self.leave(&file, &format!("both sides changed {}", text::join(contested, ", ")));
        }
        former.extend([ours, theirs]);
        Ok(former)
    }

    fn shared_files(&mut self, former_locks: &[Lock]) -> Result<()> {
        let session = self.session;
        let (state, site) = (session.settled_state()?, &session.site);
        let lock = plan::lock::read(&self.disk(), &session.root)?.unwrap_or_default();
        let wanted = sync::read(session, &state, site, &lock)?;
        let former = former_locks.iter().flat_map(|side| {
            readable(session, &state, side, |key, locked, _| {
                lock.entries.get(&(key.id.clone(), key.assistant)) != Some(locked)
            })
        });
        let former: Vec<_> = former.collect();

        // What an entry writes depends on these files, so one side stands in for each at first.
        let mut files: IndexMap<PathBuf, (File, Option<Document>)> = IndexMap::new();
        let (wanted, former) = loop {
            let mut disk = self.disk();
            for (file, document) in files.values().filter(|(file, _)| !file.readings.is_empty()) {
                let unmerged = Unmerged::new(&session.machine, &file.path, document.as_ref());
                disk = disk.assuming(&file.path, unmerged.stand_in(&file.readings));
            }
            let desire = |entries| candidates::desire(&disk, entries, &mut Vec::new());
            let (rendered, known) = ([&wanted, &former].map(|it| desire(it)), files.len());
            let claims = rendered.iter().flatten().flat_map(|entries| claims(entries));
            let shared = claims.chain(state.at(site).flat_map(|record| &record.claims));
            let shared =
                shared.map(|claim| &claim.address).filter(|it| !matches!(it, Address::Path(_)));
            let shared = shared.map(|it| (it.file().to_owned(), it.document().cloned()));
            for (path, document) in shared.chain(disk.unreadable()) {
                if !files.contains_key(&disk.real(&path)) {
                    let find = if document.is_some() { merge::hunks } else { blocks::conflicts };
                    files.insert(disk.real(&path), (self.read(&path, find)?, document));
                }
            }
            if files.len() == known {
                let [wanted, former] = rendered;
                break (wanted?, former.unwrap_or_default());
            }
        };

        let disk = self.disk();
        for (file, document) in files.values().filter(|(file, _)| !file.readings.is_empty()) {
            let mut unmerged = Unmerged::new(&session.machine, &file.path, document.as_ref());
            let recorded = state.at(site).flat_map(|record| &record.claims);
            let others = claims(&former).chain(recorded).map(|claim| (claim, false));
            for (claim, is_wanted) in claims(&wanted).map(|claim| (claim, true)).chain(others) {
                let address = disk.resolve(&claim.address, site)?;
                if address.file() == file.path && !claim.preexisting {
                    unmerged.know(address, &claim.fingerprint, is_wanted);
                }
            }
            match file.readings.iter().find_map(|sides| unmerged.resolve(sides)) {
                Some(text) => self.settle(file, text, true),
                None => self.leave(file, "both sides changed text that rigger did not write"),
            }
        }
        self.merge.originals = local_edits::originals(&former);
        Ok(())
    }
}

fn claims(entries: &[Desired]) -> impl Iterator<Item = &Claim> {
    entries.iter().flat_map(|desired| &desired.resources).map(|(claim, _)| claim)
}

/// A line for each Markdown file whose own text stays conflicted, though its blocks are in order.
pub fn left_in_own_text(
    session: &Session<'_>,
    disk: &Disk<'_>,
    plan: &Plan,
) -> Result<Vec<String>> {
    let claims = plan.items.iter().flat_map(|item| &item.after).flat_map(|record| &record.claims);
    let blocks = claims.filter(|claim| matches!(claim.address, Address::Block { .. }));
    let mut lines = Vec::new();
    for file in BTreeSet::from_iter(blocks.map(|claim| claim.address.file())) {
        let has_markers = |text: &str| !merge::hunks(text).is_empty();
        // Markers may be an example, unless git agrees.
        if has_markers(&disk.text(file)?.unwrap_or_default())
            && has_markers(&disk.text_outside_blocks(file)?)
            && Unfinished::around(&session.root)
                .is_some_and(|git| git.is_conflicted(&disk.real(file)))
        {
            let file = session.machine.show(file, &session.site);
            lines.push(format!("{file} has a conflict in your own text; resolve that by hand"));
        }
    }
    Ok(lines)
}
