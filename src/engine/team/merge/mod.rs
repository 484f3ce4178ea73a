//! Resolves the conflicts that git leaves where two branches each changed the set-up.
//!
//! Nothing is written here. The session reads each file as it will be, and the sync's plan writes it.

mod declared;
mod shared;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub use self::shared::left_in_own_text;
use crate::engine::session::Session;
use crate::formats::merge::{self, Hunk, Sides};
use crate::formats::{blocks, repeats};
use crate::model::error::{Failure, FailureKind};
use crate::model::text;
use crate::plan::local_edits::Originals;
use crate::resource::disk::{Conflicted, Disk, ResolvedConflict};
use crate::source::Unfinished;
use crate::store::lockfile;
use crate::sys::machine::real_path;
use crate::sys::parallel::locked;

#[derive(Default)]
pub struct Merge {
    /// The texts of the versions that the sides had.
    pub originals: Originals,
    /// What was chosen.
    pub remarks: Vec<String>,
}

/// Gets a sync past `error`, which comes back if no merge is to blame, or if a lock that
/// `must_stay` is.
pub fn resolve(session: &Session<'_>, error: anyhow::Error, must_stay: bool) -> Result<Merge> {
    let lock = real_path(&lockfile::path(&session.machine, &session.site));
    let is_refusal = Failure::describe(&error).kind == FailureKind::Request;
    let git = lock.parent().filter(|_| is_refusal).and_then(Unfinished::around);
    if git.is_none() && !error.is::<Conflicted>() && !repeats::may_explain(&format!("{error:#}")) {
        return Err(error);
    }
    let (merge, left, repeating) = Default::default();
    let mut resolver = Resolver { session, git, merge, left, repeating };
    let former = if must_stay { Vec::new() } else { resolver.manifest_and_lock()? };
    if resolver.left.is_empty() {
        resolver.shared_files(&former)?;
    }
    let Resolver { mut merge, left, git, repeating, .. } = resolver;
    if !left.is_empty() {
        let message = "the merge has conflicts that only you can decide; nothing was changed";
        let hint = "resolve those by hand, then run `rigger sync` again; it resolves the others";
        return Err(Failure::request(message).details(left).hint(hint).into());
    }
    let resolutions = locked(&session.resolutions);
    if resolutions.is_empty() && merge.originals.is_empty() {
        return Err(error);
    }
    for file in &repeating {
        let file = session.machine.show(file, &session.site);
        merge.remarks.push(format!("{file} has the same thing twice; this keeps the first"));
    }
    let files = resolutions.iter().map(|it| &it.file).filter(|file| !repeating.contains(file));
    let files = files.filter(|file| git.as_ref().is_none_or(|git| git.is_conflicted(file)));
    let files = text::join(files.map(|file| session.machine.show(file, &session.site)), ", ");
    if !files.is_empty() {
        let remark = format!("this resolves git's conflicts in {files}; `git add` them afterwards");
        merge.remarks.insert(0, remark);
    }
    Ok(merge)
}

/// A file that both sides changed.
struct ConflictedFile {
    path: PathBuf,
    text: Arc<str>,
    /// The ways to take it apart, the more reliable first.
    readings: Vec<Sides>,
    /// Where its markers are. Without any, git's own result may stand.
    places: Option<String>,
    /// Whether it has no markers, and cannot be read because it says something twice.
    repeats: bool,
}

struct Resolver<'a> {
    session: &'a Session<'a>,
    git: Option<Unfinished>,
    merge: Merge,
    /// A line for each conflict that a person must resolve.
    left: Vec<String>,
    /// The settled files that only said something twice.
    repeating: Vec<PathBuf>,
}

impl Resolver<'_> {
    /// git merges lines, which can interleave two entries or repeat one. So a file is merged again
    /// from its true versions, unless a person has edited it since; then only its markers tell.
    fn read(&self, path: &Path, find: fn(&str) -> Vec<Hunk<'_>>) -> Result<ConflictedFile> {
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
        let once = |text: &str| match path.extension() {
            Some(ending) if ending == "toml" || ending == "lock" => repeats::out_of_toml(text),
            _ => blocks::without_repeats(text),
        };
        for side in readings.iter_mut().flat_map(|it| [&mut it.ours, &mut it.theirs]) {
            *side = once(side).unwrap_or_else(|| std::mem::take(side));
        }
        let whole = once(&text).filter(|_| hunks.is_empty());
        let repeats = whole.is_some();
        readings.extend(whole.map(|it| Sides { base: it.clone(), ours: it.clone(), theirs: it }));
        Ok(ConflictedFile { path, text, readings, places, repeats })
    }

    fn settle(&mut self, file: &ConflictedFile, text: String, is_shared: bool) {
        self.repeating.extend(file.repeats.then(|| file.path.clone()));
        let (file, conflicted) = (file.path.clone(), Arc::clone(&file.text));
        locked(&self.session.resolutions).push(ResolvedConflict {
            file,
            conflicted,
            text,
            is_shared,
        });
    }

    fn leave(&mut self, file: &ConflictedFile, why: &str) {
        let name = self.session.machine.show(&file.path, &self.session.site);
        self.left.extend(file.places.iter().map(|places| format!("{name}, {places}: {why}")));
    }
}
