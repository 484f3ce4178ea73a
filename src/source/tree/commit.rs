//! A tree that is a git commit, read straight from the object database.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use anyhow::{Context, ensure};
use foldhash::{HashMap, HashSet};
use git2::{Oid, Repository};

use super::attributes::{self, AttributeRules, Conversion};
use super::spill::Spill;
use super::{PathRefusal, Store, TreeNode, join};
use crate::model::error::Failure;
use crate::model::limits;
use crate::sys::blob::Blob;
use crate::sys::memo::Memo;
use crate::sys::parallel::locked;

const LINK_BYTES: u64 = 4096;
/// How much of a commit's content stays in memory.
const HELD_BYTES: u64 = 32 * 1024 * 1024;

pub struct Commit {
    git_dir: PathBuf,
    root: Oid,
    label: String,
    remedy: String,
    /// libgit2 reads one object at a time per handle, so each busy thread gets its own.
    idle: Mutex<Vec<Repository>>,
    /// By path. Without it, finding each of n skills would parse their folder n times.
    listings: RwLock<HashMap<String, Arc<FolderListing>>>,
    /// By the folder that holds the file.
    attributes: Memo<String, Arc<AttributeRules>>,
    /// Each assistant asks for the same files.
    blobs: Mutex<HashMap<BlobKey, Blob>>,
    held_bytes: AtomicU64,
    spill: Mutex<Spill>,
}

type BlobKey = (Oid, Conversion);
type FolderListing = BTreeMap<Box<[u8]>, CommitEntry>;

#[derive(Clone, Copy)]
struct CommitEntry {
    id: Oid,
    node: TreeNode,
    executable: bool,
}

impl Commit {
    pub fn open(
        git_dir: &Path,
        commit: Oid,
        label: String,
        remedy: String,
    ) -> anyhow::Result<Self> {
        let repository = Repository::open_bare(git_dir)?;
        let root = repository.find_commit(commit)?.tree_id();
        Ok(Self {
            git_dir: git_dir.to_owned(),
            root,
            label,
            remedy,
            idle: Mutex::new(vec![repository]),
            listings: RwLock::default(),
            attributes: Memo::default(),
            blobs: Mutex::default(),
            held_bytes: AtomicU64::default(),
            spill: Mutex::default(),
        })
    }

    /// What is at `path`, if its folder can be read.
    pub fn object(&self, path: &str) -> Option<(Oid, TreeNode)> {
        match path {
            "" => Some((self.root, TreeNode::Dir)),
            _ => self.entry(path).ok()?.map(|entry| (entry.id, entry.node)),
        }
    }

    pub fn has(&self, id: Oid) -> bool {
        self.with_repository(|repository| Ok(repository.odb()?.exists(id))).unwrap_or(false)
    }

    /// Whether the repository has every file of the commit.
    pub fn is_whole(&self) -> bool {
        let (mut pending, mut seen) = (vec![self.root], HashSet::default());
        while let Some(id) = pending.pop() {
            let Ok(listing) = self.read_listing("", id) else { return false };
            for entry in listing.values().filter(|entry| seen.insert(entry.id)) {
                match entry.node {
                    TreeNode::Dir => pending.push(entry.id),
                    TreeNode::File | TreeNode::Link if !self.has(entry.id) => return false,
                    _ => {}
                }
            }
        }
        true
    }

    fn with_repository<T>(
        &self,
        work: impl FnOnce(&Repository) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let spare = locked(&self.idle).pop();
        let repository = spare.map_or_else(|| Repository::open_bare(&self.git_dir), Ok)?;
        let result = work(&repository);
        locked(&self.idle).push(repository);
        result
    }

    /// Hands `work` the repository and the object's size, if that is small enough to inflate.
    fn load<T>(
        &self,
        path: &str,
        id: Oid,
        limit: u64,
        work: impl FnOnce(&Repository, u64) -> Result<T, git2::Error>,
    ) -> anyhow::Result<T> {
        let unreadable = |error: git2::Error| {
            let (place, cause) = (self.describe(path), error.message());
            Failure::environment(format!("cannot read {place} from git: {cause}"))
                .hint(&self.remedy)
        };
        self.with_repository(|repository| {
            let size = repository.odb()?.read_header(id).map_err(unreadable)?.0 as u64;
            ensure!(size <= limit, "{} is over the limit of {limit} bytes", self.describe(path));
            Ok(work(repository, size).map_err(unreadable)?)
        })
    }

    fn read_listing(&self, dir: &str, id: Oid) -> anyhow::Result<FolderListing> {
        self.load(dir, id, limits::FILE_BYTES, |repository, _| {
            let tree = repository.find_tree(id)?;
            Ok(tree
                .iter()
                .map(|entry| (entry.name_bytes().into(), CommitEntry::of(&entry)))
                .collect())
        })
    }

    fn listing(&self, dir: &str) -> anyhow::Result<Arc<FolderListing>> {
        if let Some(known) = self.listings.read().unwrap_or_else(PoisonError::into_inner).get(dir) {
            return Ok(known.clone());
        }
        let id = if dir.is_empty() { self.root } else { self.existing(dir)?.id };
        let listing = Arc::new(self.read_listing(dir, id)?);
        let mut listings = self.listings.write().unwrap_or_else(PoisonError::into_inner);
        listings.insert(dir.to_owned(), listing.clone());
        Ok(listing)
    }

    fn entry(&self, path: &str) -> anyhow::Result<Option<CommitEntry>> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok(self.listing(dir)?.get(name.as_bytes()).copied())
    }

    fn existing(&self, path: &str) -> anyhow::Result<CommitEntry> {
        self.entry(path)?.with_context(|| format!("{} does not exist", self.describe(path)))
    }

    /// The rules that reach `file`, nearest first, each with the file's path from there.
    fn rules_for<'a>(&self, file: &'a str) -> anyhow::Result<Vec<(Arc<AttributeRules>, &'a str)>> {
        let inner = file.rmatch_indices('/').map(|(at, _)| (&file[..at], &file[at + 1..]));
        let mut found = Vec::new();
        for (dir, rest) in inner.chain([("", file)]) {
            let entry = self.listing(dir)?.get(attributes::FILE.as_bytes()).copied();
            if entry.is_some_and(|entry| entry.node == TreeNode::File) {
                let parse = || {
                    let text = self.text(&join(dir, attributes::FILE), limits::FILE_BYTES)?;
                    anyhow::Ok(Arc::new(AttributeRules::parse(&text)))
                };
                found.push((self.attributes.try_get(dir.to_owned(), parse)?, rest));
            }
        }
        Ok(found)
    }

    /// A link's target or a file of rules, as it is stored.
    fn text(&self, path: &str, limit: u64) -> anyhow::Result<String> {
        let id = self.existing(path)?.id;
        self.load(path, id, limit, |repository, _| {
            Ok(String::from_utf8_lossy(repository.odb()?.read(id)?.data()).into_owned())
        })
    }

    /// `None` if there is no room left in memory.
    fn hold(&self, path: &str, (id, conversion): &BlobKey) -> anyhow::Result<Option<Blob>> {
        self.load(path, *id, limits::FILE_BYTES, |repository, size| {
            let grow = |held| Some(held + size).filter(|held| *held <= HELD_BYTES);
            if self.held_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, grow).is_err() {
                return Ok(None);
            }
            Ok(Some(Blob::new(conversion.apply(repository.odb()?.read(*id)?.data()), false)))
        })
    }

    /// One object at a time, because libgit2 inflates each one whole.
    fn spill(&self, path: &str, (id, conversion): &BlobKey) -> anyhow::Result<Blob> {
        let mut spill = locked(&self.spill);
        let before = spill.len;
        let blob = self.load(path, *id, limits::FILE_BYTES, |repository, _| {
            Ok(spill.add(&conversion.apply(repository.odb()?.read(*id)?.data())))
        })?;
        if spill.len / HELD_BYTES > before / HELD_BYTES {
            // What was read of a pack stays mapped until its last handle is closed.
            locked(&self.idle).clear();
        }
        blob.context("cannot write to the folder for temporary files")
    }
}

impl CommitEntry {
    fn of(entry: &git2::TreeEntry) -> Self {
        let node = match entry.filemode() {
            0o040_000 => TreeNode::Dir,
            0o120_000 => TreeNode::Link,
            0o160_000 => TreeNode::Refused(PathRefusal::Submodule),
            _ => TreeNode::File,
        };
        Self { id: entry.id(), node, executable: entry.filemode() == 0o100_755 }
    }
}

impl Store for Commit {
    fn node(&self, path: &str) -> anyhow::Result<Option<TreeNode>> {
        Ok(self.entry(path)?.map(|entry| entry.node))
    }

    fn children(&self, dir: &str) -> anyhow::Result<Vec<(String, TreeNode)>> {
        Ok(self.listing(dir)?.iter().map(|(name, entry)| entry.node.named(name)).collect())
    }

    fn target(&self, link: &str) -> anyhow::Result<Option<String>> {
        Ok(Some(self.text(link, LINK_BYTES)?).filter(|target| !target.starts_with('/')))
    }

    fn read(&self, file: &str) -> anyhow::Result<Blob> {
        let CommitEntry { id, executable, .. } = self.existing(file)?;
        let key = (id, Conversion::of(&self.rules_for(file)?));
        let known = locked(&self.blobs).get(&key).cloned();
        let mut blob = match known {
            Some(blob) => blob,
            None => {
                let blob = self.hold(file, &key)?.map_or_else(|| self.spill(file, &key), Ok)?;
                locked(&self.blobs).entry(key).or_insert(blob).clone()
            }
        };
        blob.executable = executable;
        Ok(blob)
    }

    fn byte_limit(&self) -> u64 {
        limits::GIT_TREE_BYTES
    }

    fn describe(&self, path: &str) -> String {
        match path {
            "" => self.label.trim_end_matches('/').to_owned(),
            _ => format!("{}{path}", self.label),
        }
    }
}
