//! A commit whose files are fetched when they are needed.
//!
//! Any file can be read at any time. Readers that say beforehand what they will read get it in one
//! batch; for those that do not, the batches grow, so that there is never one for each file.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, OnceLock};

use git2::Oid;

use super::commit::Commit;
use super::{Store, TreeNode, attributes, join};
use crate::model::error::Failure;
use crate::model::limits;
use crate::source::remote::Supply;
use crate::sys::blob::Blob;
use crate::sys::parallel::locked;

/// After so many batches, the rest of the commit is fetched.
const MOST_BATCHES: usize = 6;
/// A folder of so few files gets its small ones with the first batch, which mostly saves a second.
const FEW_FILES: usize = 256;
/// The most that those small files may hold together.
const SPARE_BYTES: usize = 2 << 20;

pub struct Partial {
    commit: Commit,
    supply: Supply,
    /// Held during a fetch.
    fetches: Mutex<Fetches>,
    missed: OnceLock<Failure>,
}

#[derive(Default)]
struct Fetches {
    count: usize,
    /// Whether a file was fetched that nobody had announced.
    has_strayed: bool,
    /// A dead remote is waited for once.
    failure: Option<Failure>,
}

/// A file or a link.
struct CommitLeaf {
    path: String,
    id: Oid,
    node: TreeNode,
}

impl Partial {
    pub fn new(commit: Commit, supply: Supply) -> Self {
        Self { commit, supply, fetches: Mutex::default(), missed: OnceLock::new() }
    }

    /// The first batch: the links below `dir`, and the files that `is_wanted` by their path from there.
    pub fn fetch_outline(&self, dir: &str, is_wanted: fn(&str) -> bool) -> Result<(), Failure> {
        let below = |leaf: &CommitLeaf| is_wanted(leaf.path[dir.len()..].trim_start_matches('/'));
        let wanted = self.leaves(dir).filter(|leaf| leaf.node == TreeNode::Link || below(leaf));
        let absent = self.absent(wanted);
        if !absent.is_empty() {
            let spare = ["", dir].into_iter().find_map(|dir| self.spare(dir));
            self.fetch(&mut locked(&self.fetches), &absent, spare)?;
        }
        self.note_if_whole();
        Ok(())
    }

    /// The folder and the size up to which its files come along, if it is small and mostly absent.
    fn spare(&self, dir: &str) -> Option<(Oid, usize)> {
        let leaves = Vec::from_iter(self.leaves(dir).take(FEW_FILES + 1));
        let absent = leaves.iter().filter(|leaf| !self.commit.has(leaf.id)).count();
        let is_worth_it = leaves.len() <= FEW_FILES && absent * 2 > leaves.len();
        // A server comes to a commit's files after those that are named, and so holds none back.
        let top = if dir.is_empty() { self.supply.commit } else { self.commit.object(dir)?.0 };
        is_worth_it.then(|| (top, SPARE_BYTES / leaves.len()))
    }

    /// What is at `path` or below it. No link is followed, and the reader reports what is unreadable.
    fn leaves(&self, path: &str) -> impl Iterator<Item = CommitLeaf> {
        let mut pending = VecDeque::from([path.to_owned()]);
        let paths = std::iter::from_fn(move || {
            let path = pending.pop_front()?;
            let found = self.commit.object(&path);
            let has_room =
                pending.len() < limits::TREE_FILES && path.matches('/').count() < limits::NESTING;
            if matches!(found, Some((_, TreeNode::Dir))) && has_room {
                let children = self.commit.children(&path).unwrap_or_default().into_iter();
                let usable = children.filter(|(_, node)| !matches!(node, TreeNode::Refused(_)));
                pending.extend(usable.map(|(name, _)| join(&path, &name)));
            }
            Some(found.map(|(id, node)| CommitLeaf { path, id, node }))
        });
        let is_leaf = |leaf: &CommitLeaf| matches!(leaf.node, TreeNode::File | TreeNode::Link);
        paths.take(limits::TREE_FILES).flatten().filter(is_leaf)
    }

    /// What reading `leaves` takes and the cache lacks, with the attributes that reach them.
    fn absent(&self, leaves: impl Iterator<Item = CommitLeaf>) -> Vec<Oid> {
        let (mut ids, mut folders) = (BTreeSet::new(), BTreeSet::new());
        for CommitLeaf { path, id, .. } in leaves {
            ids.insert(id);
            let ends = path.match_indices('/').map(|(at, _)| at).chain([0]);
            folders.extend(ends.map(|end| path[..end].to_owned()));
        }
        let rules = folders.iter().filter_map(|it| self.commit.object(&join(it, attributes::FILE)));
        ids.extend(rules.filter(|(_, node)| *node == TreeNode::File).map(|(id, _)| id));
        ids.into_iter().filter(|id| !self.commit.has(*id)).collect()
    }

    fn fetch(
        &self,
        fetches: &mut Fetches,
        ids: &[Oid],
        spare: Option<(Oid, usize)>,
    ) -> Result<(), Failure> {
        if fetches.failure.is_none() {
            fetches.count += 1;
            let fetched = match fetches.count > MOST_BATCHES {
                true => self.supply.everything(),
                false => self.supply.files(ids, spare),
            };
            let lost = || ids.iter().any(|id| !self.commit.has(*id)).then(|| self.supply.lost());
            fetches.failure = fetched.err().or_else(lost);
        }
        fetches.failure.clone().map_or(Ok(()), Err)
    }

    fn note_if_whole(&self) {
        if self.commit.is_whole() {
            self.supply.note_whole();
        }
    }

    /// Before the file or link at `path` is read. A second one that comes unannounced is taken for
    /// one of many, and brings all that have its ending.
    fn require(&self, path: &str) -> Result<(), Failure> {
        let own = || {
            let found = self.commit.object(path);
            found.map(|(id, node)| CommitLeaf { path: path.to_owned(), id, node }).into_iter()
        };
        let is_here = || self.absent(own()).is_empty();
        if is_here() {
            return Ok(());
        }
        let mut fetches = locked(&self.fetches);
        // Another thread may have fetched it while this one waited.
        if is_here() {
            return Ok(());
        }
        let mut leaves = Vec::from_iter(own());
        if std::mem::replace(&mut fetches.has_strayed, true) && fetches.failure.is_none() {
            let ending = std::path::Path::new(path).extension();
            let is_alike = |it: &CommitLeaf| std::path::Path::new(&it.path).extension() == ending;
            leaves.extend(self.leaves("").filter(is_alike));
        }
        let fetched = self.fetch(&mut fetches, &self.absent(leaves.into_iter()), None);
        let named = |failure: Failure| failure.details([format!("needed: {path}")]);
        fetched.map_err(|failure| self.missed.get_or_init(|| named(failure)).clone())
    }
}

impl Store for Partial {
    fn node(&self, path: &str) -> anyhow::Result<Option<TreeNode>> {
        self.commit.node(path)
    }

    fn children(&self, dir: &str) -> anyhow::Result<Vec<(String, TreeNode)>> {
        self.commit.children(dir)
    }

    fn target(&self, link: &str) -> anyhow::Result<Option<String>> {
        self.require(link)?;
        self.commit.target(link)
    }

    fn read(&self, file: &str) -> anyhow::Result<Blob> {
        self.require(file)?;
        self.commit.read(file)
    }

    fn byte_limit(&self) -> u64 {
        self.commit.byte_limit()
    }

    fn describe(&self, path: &str) -> String {
        self.commit.describe(path)
    }

    fn prefetch(&self, paths: &mut dyn Iterator<Item = String>) {
        // Before the lock, since finding a path may fetch a link.
        let paths = BTreeSet::from_iter(paths);
        let mut fetches = locked(&self.fetches);
        let absent = self.absent(paths.iter().flat_map(|path| self.leaves(path)));
        if !absent.is_empty() && self.fetch(&mut fetches, &absent, None).is_ok() {
            self.note_if_whole();
        }
    }

    fn missed(&self) -> Option<&Failure> {
        self.missed.get()
    }
}
