//! A read-only file tree. Links are resolved here, the same way for a folder and for a commit.

mod attributes;
mod collect;
mod commit;
mod folder;
mod ignored;
mod memory;
mod partial;
mod spill;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;

pub(super) use self::memory::{MemoryFile, MemoryFiles};
use super::remote::Supply;
use crate::model::error::Failure;
use crate::model::limits;
use crate::sys::blob::{Blob, Files};
use crate::sys::platform;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";
const LFS_POINTER_BYTES: u64 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum EntryKind {
    File,
    Dir,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum TreeNode {
    File,
    Dir,
    Link,
    Refused(PathRefusal),
}

impl TreeNode {
    /// An entry of a listing. A name that is not safe to install is spelt as well as it can be.
    fn named(self, name: &[u8]) -> (String, Self) {
        match str::from_utf8(name) {
            Ok(name) if is_safe_name(name) => (name.to_owned(), self),
            _ => (String::from_utf8_lossy(name).into_owned(), Self::Refused(PathRefusal::Name)),
        }
    }
}

/// Where the bytes are. Paths start at the root and pass through no link.
trait Store: Send + Sync {
    fn node(&self, path: &str) -> anyhow::Result<Option<TreeNode>>;
    fn children(&self, dir: &str) -> anyhow::Result<Vec<(String, TreeNode)>>;
    /// A target that starts with `/` starts at the root. `None` leads outside.
    fn target(&self, link: &str) -> anyhow::Result<Option<String>>;
    fn read(&self, file: &str) -> anyhow::Result<Blob>;
    /// The most that the files below one folder may hold.
    fn byte_limit(&self) -> u64;
    fn describe(&self, path: &str) -> String;
    /// Only a folder on disk holds files that git ignores.
    fn is_ignored(&self, _path: &str) -> bool {
        false
    }
    fn consulted(&self) -> Option<Vec<PathBuf>> {
        None
    }
    /// Only a commit of a remote can lack files.
    fn prefetch(&self, _paths: &mut dyn Iterator<Item = String>) {}
    /// Why a file that was read could not be fetched.
    fn missed(&self) -> Option<&Failure> {
        None
    }
}

/// Where a path leads once its links are followed.
enum Resolved {
    At(String, EntryKind),
    Nothing,
    Refused(PathRefusal),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum PathRefusal {
    Outside,
    Loop,
    Dangling,
    Ignored,
    Submodule,
    /// A pipe, a socket or a device.
    Special,
    LfsPointer,
    Name,
    CaseClash,
}

/// Paths are relative, with `/` between names; `""` is the root. Clones share everything.
#[derive(Clone)]
pub struct Tree {
    store: Arc<dyn Store>,
    /// This tree's root inside the store.
    base: Arc<str>,
}

impl Tree {
    /// A folder as it is on disk.
    pub fn folder(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { store: Arc::new(folder::FolderTree::open(path)?), base: "".into() })
    }

    /// `label` comes before each path in messages; `remedy` is the hint for an unreadable object.
    pub(super) fn commit(
        git_dir: &Path,
        id: git2::Oid,
        label: String,
        remedy: String,
    ) -> anyhow::Result<Self> {
        let store = Arc::new(commit::Commit::open(git_dir, id, label, remedy)?);
        Ok(Self { store, base: "".into() })
    }

    /// As [`Tree::commit`], where `supply` has the files that the repository lacks. The links below
    /// `dir` and the files that `is_outline` picks there are fetched at once.
    pub(super) fn partial(
        git_dir: &Path,
        label: String,
        remedy: String,
        supply: Supply,
        dir: &str,
        is_outline: fn(&str) -> bool,
    ) -> anyhow::Result<Self> {
        let (commit, may_fetch) =
            (commit::Commit::open(git_dir, supply.commit, label, remedy)?, supply.may_fetch());
        let store = Arc::new(partial::Partial::new(commit, supply));
        let tree = Self { store: store.clone(), base: "".into() };
        if let Some((real, EntryKind::Dir)) = tree.locate(dir)? {
            let fetched = store.fetch_outline(&real, is_outline);
            // Offline, only a file that is read has to be there.
            if may_fetch {
                fetched?;
            }
        }
        Ok(tree)
    }

    /// `label` comes before each path in messages.
    pub(super) fn memory(members: MemoryFiles, label: String, byte_limit: u64) -> Self {
        Self { store: Arc::new(memory::Memory { members, label, byte_limit }), base: "".into() }
    }

    /// Files that were read before. `label` comes before each path in messages.
    pub fn of_files(files: Files, label: String) -> Self {
        Self::memory(
            files.into_iter().map(|(path, blob)| (path, MemoryFile::File(blob))).collect(),
            label,
            limits::ARCHIVE_BYTES,
        )
    }

    /// Whether git ignores what `path` leads to, or that is hidden from the folder `from`.
    pub fn is_private(&self, path: &str, from: &str) -> bool {
        let real = |path| self.locate(path).ok().flatten().map(|(real, _)| real);
        let (Some(path), Some(from)) = (real(path), real(from)) else { return false };
        let shared = path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
        path.split('/').skip(shared).any(|name| name.starts_with('.'))
            || self.store.is_ignored(&path)
    }

    /// Announces files and folders that are about to be read, so that one request gets those that
    /// are not here yet. A failure shows when one of them is read.
    pub fn prefetch(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) {
        let real = |path: &str| Some(self.locate(path).ok()??.0);
        self.store.prefetch(&mut paths.into_iter().filter_map(|path| real(path.as_ref())));
    }

    /// For a folder on disk, the paths that would have to change for it to answer differently.
    pub fn consulted(&self) -> Option<Vec<PathBuf>> {
        self.store.consulted()
    }

    /// Fails if a file was read that could not be fetched, whatever its reader made of that.
    pub fn check_fetched(&self) -> Result<(), Failure> {
        self.store.missed().cloned().map_or(Ok(()), Err)
    }

    pub fn kind(&self, path: &str) -> anyhow::Result<Option<EntryKind>> {
        Ok(self.locate(path)?.map(|(_, kind)| kind))
    }

    /// `None` where there is nothing, or a folder.
    pub fn file(&self, path: &str) -> anyhow::Result<Option<Blob>> {
        match self.locate(path)? {
            Some((real, EntryKind::File)) => self.read(&real).map(Some),
            _ => Ok(None),
        }
    }

    pub fn text(&self, path: &str) -> anyhow::Result<Option<String>> {
        let text = self.file(path)?.map(|blob| blob.text());
        text.transpose().with_context(|| self.describe(path))
    }

    /// The files and folders in `dir`, sorted; none if it is absent. What cannot be read, such as
    /// a submodule or a link that leads nowhere or outside, is left out.
    pub fn list(&self, dir: &str) -> anyhow::Result<Vec<(String, EntryKind)>> {
        let Some((real, EntryKind::Dir)) = self.locate(dir)? else { return Ok(Vec::new()) };
        let mut entries = Vec::new();
        for (name, node) in self.store.children(&real)? {
            if let Resolved::At(_, kind) = self.follow(&real, &name, node)? {
                entries.push((name, kind));
            }
        }
        entries.sort_unstable();
        Ok(entries)
    }

    /// Every file below `dir`, by its path from there; none if it is absent.
    pub fn files(&self, dir: &str) -> anyhow::Result<Files> {
        match self.locate(dir)? {
            Some((real, EntryKind::Dir)) => collect::files(self, &real),
            Some((_, EntryKind::File)) => Err(self.not_a_folder(dir).into()),
            None => Ok(Files::new()),
        }
    }

    /// The tree below `dir`, whose links may still reach anywhere in the original root.
    pub fn subtree(&self, dir: &str) -> anyhow::Result<Self> {
        match self.locate(dir)? {
            Some((real, EntryKind::Dir)) => Ok(Self { base: real.into(), ..self.clone() }),
            _ => Err(self.not_a_folder(dir).into()),
        }
    }

    /// Names a path for a message.
    pub fn describe(&self, path: &str) -> String {
        self.store.describe(&join(&self.base, path.trim_start_matches("./")))
    }

    fn not_a_folder(&self, path: &str) -> Failure {
        Failure::environment(format!("there is no folder {}", self.describe(path)))
            .hint("check the name; in a git source it must be committed in the version being read")
    }

    fn read(&self, real: &str) -> anyhow::Result<Blob> {
        let blob = self.store.read(real)?;
        if is_lfs_pointer(&blob)? {
            return Err(PathRefusal::LfsPointer.at(&self.store.describe(real)).into());
        }
        Ok(blob)
    }

    fn locate(&self, path: &str) -> anyhow::Result<Option<(String, EntryKind)>> {
        if path.starts_with('/') {
            return Err(PathRefusal::Outside.at(path).into());
        }
        match self.resolve(&self.base, path)? {
            Resolved::At(real, kind) => Ok(Some((real, kind))),
            Resolved::Nothing => Ok(None),
            Resolved::Refused(refusal) => Err(refusal.at(&self.describe(path)).into()),
        }
    }

    /// Where an entry of a listing leads; only a link needs another look at the store.
    fn follow(&self, dir: &str, name: &str, node: TreeNode) -> anyhow::Result<Resolved> {
        Ok(match node {
            TreeNode::File => Resolved::At(join(dir, name), EntryKind::File),
            TreeNode::Dir => Resolved::At(join(dir, name), EntryKind::Dir),
            TreeNode::Link => self.resolve(dir, name)?,
            TreeNode::Refused(refusal) => Resolved::Refused(refusal),
        })
    }

    /// Walks one name at a time, so that no link is followed unseen.
    fn resolve(&self, dir: &str, path: &str) -> anyhow::Result<Resolved> {
        let (mut real, mut kind) = (dir.to_owned(), EntryKind::Dir);
        let mut pending: Vec<String> = path.rsplit('/').map(str::to_owned).collect();
        let mut hops = 0;
        while let Some(name) = pending.pop() {
            match name.as_str() {
                _ if kind == EntryKind::File => return Ok(Resolved::Nothing),
                "" | "." => continue,
                ".." if real.is_empty() => return Ok(Resolved::Refused(PathRefusal::Outside)),
                ".." => {
                    real.truncate(real.rfind('/').unwrap_or(0));
                    continue;
                }
                name if !is_safe_name(name) => return Ok(Resolved::Refused(PathRefusal::Name)),
                _ => {}
            }
            let next = join(&real, &name);
            match self.store.node(&next)? {
                None => return Ok(Resolved::Nothing),
                Some(TreeNode::Link) if hops == limits::LINK_HOPS => {
                    return Ok(Resolved::Refused(PathRefusal::Loop));
                }
                Some(TreeNode::Link) => {
                    let Some(target) = self.store.target(&next)? else {
                        return Ok(Resolved::Refused(PathRefusal::Outside));
                    };
                    if target.starts_with('/') {
                        real.clear();
                    }
                    pending.extend(target.rsplit('/').map(str::to_owned));
                    hops += 1;
                }
                Some(node) => match self.follow(&real, &name, node)? {
                    Resolved::At(path, found) => (real, kind) = (path, found),
                    refused => return Ok(refused),
                },
            }
        }
        Ok(Resolved::At(real, kind))
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tree").field(&self.describe("")).finish()
    }
}

impl PathRefusal {
    fn at(self, place: &str) -> Failure {
        let real_files = "put the files themselves in the source";
        let (problem, hint) = match self {
            Self::Outside => ("leads outside its source", real_files),
            Self::Loop => ("is a link that leads back to itself", "remove the link"),
            Self::Dangling => ("is a link to nothing", "remove the link, or add its target"),
            Self::Ignored => ("is a link to a file that git ignores", real_files),
            Self::Submodule => ("is in a git submodule, which is not fetched", real_files),
            Self::Special => ("is not a regular file", "remove it from the source"),
            Self::LfsPointer => (
                "is a Git LFS pointer, not the file",
                "commit it without LFS, or install from a clone with --worktree",
            ),
            Self::Name => ("has a name that is not safe to install", "rename it in the source"),
            Self::CaseClash => {
                ("differs only by case from another name", "rename one of them in the source")
            }
        };
        Failure::environment(format!("{place} {problem}")).hint(hint)
    }
}

fn is_lfs_pointer(blob: &Blob) -> std::io::Result<bool> {
    Ok(blob.size() < LFS_POINTER_BYTES && blob.bytes()?.starts_with(LFS_POINTER))
}

/// Whether a name stays one ordinary name wherever it is written.
fn is_safe_name(name: &str) -> bool {
    // Windows drops trailing dots and spaces, and macOS ignores these joiners and marks.
    let is_ignored = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
    let stem = name.trim_end_matches(['.', ' ']);
    let spells = |word: &str| {
        stem.chars().filter(|c| !is_ignored(c)).map(|c| c.to_ascii_lowercase()).eq(word.chars())
    };
    let is_forbidden = |c: char| {
        c.is_control() || matches!(c, '/' | '\\') || (!platform::IS_UNIX && ":*?\"<>|".contains(c))
    };
    !(stem.is_empty() || spells(".git") || spells("git~1") || name.contains(is_forbidden))
}

fn join(dir: &str, name: &str) -> String {
    let separator = if dir.is_empty() || name.is_empty() { "" } else { "/" };
    [dir, separator, name].concat()
}
