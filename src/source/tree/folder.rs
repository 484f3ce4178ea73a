//! A tree that is a folder on disk.

use std::fs::FileType;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, RwLock};

use foldhash::HashSet;

use super::ignored::Ignored;
use super::{PathRefusal, Store, TreeNode};
use crate::model::error::Failure;
use crate::model::{limits, text};
use crate::sys::blob::{self, Blob};
use crate::sys::parallel::locked;

pub struct FolderTree {
    /// As the user knows it.
    shown: PathBuf,
    /// With no link in it.
    root: PathBuf,
    ignored: Ignored,
    /// Every path is walked from the root, so these would be looked at again and again.
    folders: RwLock<HashSet<String>>,
    /// Each path that an answer depended on.
    consulted: Mutex<Vec<PathBuf>>,
}

impl FolderTree {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let root = dunce::simplified(&fs_err::canonicalize(path)?).to_owned();
        if !root.is_dir() {
            return Err(Failure::request(format!("{} is not a folder", path.display())).into());
        }
        Ok(Self {
            shown: path.to_owned(),
            root,
            ignored: Ignored::default(),
            folders: RwLock::default(),
            consulted: Mutex::new(vec![path.to_owned()]),
        })
    }

    fn consult(&self, path: &str) -> PathBuf {
        let path = self.root.join(path);
        locked(&self.consulted).push(path.clone());
        path
    }
}

impl Store for FolderTree {
    fn node(&self, path: &str) -> anyhow::Result<Option<TreeNode>> {
        if self.folders.read().is_ok_and(|folders| folders.contains(path)) {
            return Ok(Some(TreeNode::Dir));
        }
        let found = blob::look_at(&self.consult(path))?.map(|it| node(it.file_type()));
        if found == Some(TreeNode::Dir)
            && let Ok(mut folders) = self.folders.write()
        {
            folders.insert(path.to_owned());
        }
        Ok(found)
    }

    fn children(&self, dir: &str) -> anyhow::Result<Vec<(String, TreeNode)>> {
        let mut children = Vec::new();
        for entry in fs_err::read_dir(self.consult(dir))? {
            let entry = entry?;
            let name = entry.file_name();
            if name != ".git" {
                children.push(node(entry.file_type()?).named(name.as_encoded_bytes()));
            }
        }
        children.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(children)
    }

    fn target(&self, link: &str) -> anyhow::Result<Option<String>> {
        let target = fs_err::read_link(self.consult(link))?;
        let spell = |path: &Path| text::join(path.iter().map(|name| name.display()), "/");
        if !matches!(target.components().next(), Some(Component::RootDir | Component::Prefix(_))) {
            return Ok(Some(spell(&target)));
        }
        let target = dunce::canonicalize(&target).unwrap_or(target);
        Ok(target.strip_prefix(&self.root).ok().map(|inside| format!("/{}", spell(inside))))
    }

    fn read(&self, file: &str) -> anyhow::Result<Blob> {
        Ok(Blob::open(&self.consult(file))?)
    }

    fn is_ignored(&self, path: &str) -> bool {
        self.ignored.has(&self.root, path)
    }

    fn consulted(&self) -> Option<Vec<PathBuf>> {
        // git's rules come from places that are not noted.
        (!self.ignored.was_asked()).then(|| locked(&self.consulted).clone())
    }

    fn byte_limit(&self) -> u64 {
        limits::ARCHIVE_BYTES
    }

    fn describe(&self, path: &str) -> String {
        let mut shown = self.shown.clone();
        shown.extend(path.split('/').filter(|name| !name.is_empty()));
        shown.display().to_string()
    }
}

fn node(kind: FileType) -> TreeNode {
    match kind {
        _ if kind.is_symlink() => TreeNode::Link,
        _ if kind.is_dir() => TreeNode::Dir,
        _ if kind.is_file() => TreeNode::File,
        _ => TreeNode::Refused(PathRefusal::Special),
    }
}
