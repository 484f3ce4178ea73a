//! A tree that is held in memory.

use std::collections::BTreeMap;

use anyhow::bail;

use super::{Store, TreeNode, join};
use crate::model::error::Failure;
use crate::sys::blob::Blob;

/// By path. Folders are implied.
pub type MemoryFiles = BTreeMap<String, MemoryFile>;

pub enum MemoryFile {
    File(Blob),
    Link(String),
    /// A file that is listed, and fails when it is read.
    Unreadable(Failure),
}

pub struct Memory {
    pub members: MemoryFiles,
    pub label: String,
    pub byte_limit: u64,
}

impl Memory {
    /// The paths below `dir`, from there.
    fn below(&self, dir: &str) -> impl Iterator<Item = &str> {
        let start = if dir.is_empty() { String::new() } else { format!("{dir}/") };
        self.members.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
    }
}

impl Store for Memory {
    fn node(&self, path: &str) -> anyhow::Result<Option<TreeNode>> {
        Ok(match self.members.get(path) {
            Some(MemoryFile::Link(_)) => Some(TreeNode::Link),
            Some(_) => Some(TreeNode::File),
            None => self.below(path).next().map(|_| TreeNode::Dir),
        })
    }

    fn children(&self, dir: &str) -> anyhow::Result<Vec<(String, TreeNode)>> {
        let mut children = BTreeMap::new();
        for name in self.below(dir).filter_map(|path| path.split('/').next()) {
            children.extend(self.node(&join(dir, name))?.map(|node| node.named(name.as_bytes())));
        }
        Ok(children.into_iter().collect())
    }

    fn target(&self, link: &str) -> anyhow::Result<Option<String>> {
        Ok(match self.members.get(link) {
            Some(MemoryFile::Link(target)) => Some(target.clone()),
            _ => None,
        })
    }

    fn read(&self, file: &str) -> anyhow::Result<Blob> {
        match self.members.get(file) {
            Some(MemoryFile::File(blob)) => Ok(blob.clone()),
            Some(MemoryFile::Unreadable(failure)) => Err(failure.clone().into()),
            _ => bail!("{} is not a file", self.describe(file)),
        }
    }

    fn byte_limit(&self) -> u64 {
        self.byte_limit
    }

    fn describe(&self, path: &str) -> String {
        format!("{}{path}", self.label)
    }
}
