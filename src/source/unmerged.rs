//! What git knows of a merge, rebase, cherry-pick or stash that stopped at a conflict.

use std::path::{Path, PathBuf};

use git2::{Commit, Index, Oid, Repository};

use crate::formats::merge;

pub struct Unfinished {
    repository: Repository,
    index: Index,
    top: PathBuf,
}

impl Unfinished {
    /// `None` unless the repository around `folder` has conflicts that await `git add`.
    pub fn around(folder: &Path) -> Option<Self> {
        let repository = Repository::discover(folder).ok()?;
        let index = repository.index().ok().filter(Index::has_conflicts)?;
        let top = dunce::canonicalize(repository.workdir()?).ok()?;
        Some(Self { repository, index, top })
    }

    pub fn is_conflicted(&self, file: &Path) -> bool {
        file.strip_prefix(&self.top).is_ok_and(|path| self.index.conflict_get(path).is_ok())
    }

    /// The base, ours and theirs, each empty where it lacks the file.
    pub fn versions(&self, file: &Path) -> Option<[String; 3]> {
        let path = file.strip_prefix(&self.top).ok()?;
        let blobs = match self.index.conflict_get(path) {
            Ok(it) => [it.ancestor, it.our, it.their].map(|stage| stage.map(|stage| stage.id)),
            Err(_) => self.commits()?.map(|it| Some(it.tree().ok()?.get_path(path).ok()?.id())),
        };
        let [base, ours, theirs] =
            blobs.map(|id| id.map_or(Some(String::new()), |id| self.text(id)));
        Some([base?, ours?, theirs?])
    }

    /// Whether `file` still has the `text` that git gave it.
    pub fn is_untouched(&self, file: &Path, text: &str) -> bool {
        let as_merged = || {
            let tree = self.repository.revparse_single("AUTO_MERGE").ok()?.peel_to_tree().ok()?;
            self.text(tree.get_path(file.strip_prefix(&self.top).ok()?).ok()?.id())
        };
        as_merged().is_some_and(|merged| merge::plain(&merged) == merge::plain(text))
    }

    fn commits(&self) -> Option<[Commit<'_>; 3]> {
        let commit = |name: &str| self.repository.revparse_single(name).ok()?.peel_to_commit().ok();
        let ours = commit("HEAD")?;
        if let Some(theirs) = commit("MERGE_HEAD") {
            let base = self.repository.merge_base(ours.id(), theirs.id()).ok()?;
            return Some([self.repository.find_commit(base).ok()?, ours, theirs]);
        }
        // `REBASE_HEAD` outlives its rebase.
        let is_rebasing = self.repository.path().join("rebase-merge").exists();
        let picked = commit(if is_rebasing { "REBASE_HEAD" } else { "CHERRY_PICK_HEAD" })?;
        Some([picked.parent(0).ok()?, ours, picked])
    }

    fn text(&self, blob: Oid) -> Option<String> {
        String::from_utf8(self.repository.find_blob(blob).ok()?.content().to_vec()).ok()
    }
}
