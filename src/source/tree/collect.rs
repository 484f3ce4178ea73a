//! Gathers every file below a folder, within the limits.

use std::path::Path;

use foldhash::HashSet;

use super::{EntryKind, PathRefusal, Resolved, Tree, TreeNode, is_lfs_pointer, join};
use crate::model::error::Failure;
use crate::model::limits;
use crate::sys::blob::Files;
use crate::sys::platform;

/// What cannot be installed, by its path from the folder that was asked for.
type Refused = Vec<(String, Failure)>;

impl Tree {
    /// As [`Tree::files`], but it lists what that fails on: a submodule, an LFS pointer, a bad link.
    pub fn readable_files(&self, dir: &str) -> anyhow::Result<(Files, Refused)> {
        match self.locate(dir)? {
            Some((real, EntryKind::Dir)) => gather(self, &real),
            _ => Ok((self.files(dir)?, Refused::new())),
        }
    }
}

pub fn files(tree: &Tree, dir: &str) -> anyhow::Result<Files> {
    let (files, refused) = gather(tree, dir)?;
    refused.into_iter().next().map_or(Ok(files), |(_, failure)| Err(failure.into()))
}

/// Lists first and reads after, so that a tree that multiplies itself is refused cheaply.
fn gather(tree: &Tree, dir: &str) -> anyhow::Result<(Files, Refused)> {
    let (found, refused, open) = Default::default();
    let mut walk = TreeWalk { tree, top: dir, found, refused, open, seen: 0, links: 0 };
    walk.visit(dir, "")?;
    tree.store.prefetch(&mut walk.found.iter().map(|file| file.real.clone()));
    let mut files = Files::new();
    // Links may name one file many times; it is read and held once.
    walk.found.sort_unstable();
    let mut bytes = 0;
    for names in walk.found.chunk_by(|a, b| a.real == b.real) {
        let blob = tree.store.read(&names[0].real)?;
        if is_lfs_pointer(&blob)? {
            let failure = PathRefusal::LfsPointer.at(&tree.store.describe(&names[0].real));
            walk.refused.extend(names.iter().map(|file| (file.path.clone(), failure.clone())));
            continue;
        }
        bytes += blob.size() * names.len() as u64;
        if bytes > tree.store.byte_limit() {
            return Err(walk.too_much(&format!("{} MiB", tree.store.byte_limit() >> 20)).into());
        }
        files.extend(names.iter().map(|file| (file.path.clone(), blob.clone())));
    }
    Ok((files, walk.refused))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CollectedFile {
    real: String,
    /// From the folder that was asked for, through links.
    path: String,
}

struct TreeWalk<'a> {
    tree: &'a Tree,
    top: &'a str,
    found: Vec<CollectedFile>,
    refused: Refused,
    /// The folders being visited, outermost first.
    open: Vec<String>,
    seen: usize,
    links: usize,
}

impl TreeWalk<'_> {
    fn visit(&mut self, dir: &str, path: &str) -> anyhow::Result<()> {
        let children = self.tree.store.children(dir)?;
        self.seen += children.len();
        self.open.push(dir.to_owned());
        self.check_limits()?;
        let mut folded = HashSet::default();
        for (name, node) in children {
            let failure =
                |refusal: PathRefusal| refusal.at(&self.tree.store.describe(&join(dir, &name)));
            if platform::NAMES_IGNORE_CASE && !folded.insert(name.to_lowercase()) {
                return Err(failure(PathRefusal::CaseClash).into());
            }
            let mut refuse = |refusal| self.refused.push((join(path, &name), failure(refusal)));
            // A link must not bring in what its owner keeps out of git.
            let is_private = |real: &str| {
                !Path::new(real).starts_with(self.top)
                    && self.tree.store.is_ignored(real)
                    && !self.tree.store.is_ignored(self.top)
            };
            match self.tree.follow(dir, &name, node)? {
                Resolved::At(real, _) if is_private(&real) => refuse(PathRefusal::Ignored),
                Resolved::At(real, EntryKind::File) => {
                    self.found.push(CollectedFile { real, path: join(path, &name) });
                }
                Resolved::At(real, EntryKind::Dir) if self.open.contains(&real) => {
                    refuse(PathRefusal::Loop);
                }
                Resolved::At(real, EntryKind::Dir) => {
                    self.links += usize::from(node == TreeNode::Link);
                    self.visit(&real, &join(path, &name))?;
                }
                Resolved::Nothing => refuse(PathRefusal::Dangling),
                Resolved::Refused(refusal) => refuse(refusal),
            }
        }
        self.open.pop();
        Ok(())
    }

    fn check_limits(&self) -> Result<(), Failure> {
        let limits = [
            (self.seen, limits::TREE_FILES, "files"),
            (self.open.len(), limits::NESTING, "levels of folders"),
            (self.links, limits::FOLDER_LINKS, "links to folders"),
        ];
        match limits.iter().find(|(count, limit, _)| count > limit) {
            Some((_, limit, what)) => Err(self.too_much(&format!("{limit} {what}"))),
            None => Ok(()),
        }
    }

    fn too_much(&self, limit: &str) -> Failure {
        let place = self.tree.store.describe(self.top);
        Failure::environment(format!("{place} holds more than the limit of {limit}"))
    }
}
