//! Which of two revisions of a source is the newer.

use std::cmp::Ordering;

use git2::Repository;

use super::{Locator, Revision, SourcePlace, Sources, Want, refs};

impl Sources {
    /// By release, else by ancestry, else by date. `None` where none of these tells.
    pub fn compare(&self, locator: &Locator, revisions: [&Revision; 2]) -> Option<Ordering> {
        if let [Some(one), Some(other)] = revisions.map(|it| refs::release(it.version.as_ref()?))
            && one != other
        {
            return Some(one.cmp(&other));
        }
        for revision in revisions {
            self.open(locator, &Want::Exact(revision.clone())).ok()?;
        }
        let repository = match &locator.place {
            SourcePlace::Git(address) => {
                Repository::open_bare(self.cache.repository(address)).ok()?
            }
            SourcePlace::Path(path) => Repository::discover(path).ok()?,
            _ => return None,
        };
        let [one, other] = revisions.map(|it| repository.find_commit(refs::commit_of(it)?).ok());
        let (one, other) = (one?, other?);
        // The cache may hold a commit without its history.
        let rank = |own: &git2::Commit<'_>, rival: &git2::Commit<'_>| {
            let follows = own.parent_ids().any(|parent| parent == rival.id())
                || repository.graph_descendant_of(own.id(), rival.id()).unwrap_or(false);
            (follows, own.time().seconds())
        };
        Some(rank(&one, &other).cmp(&rank(&other, &one))).filter(|order| order.is_ne())
    }
}
