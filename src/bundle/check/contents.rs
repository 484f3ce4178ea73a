//! The files that a manifest is checked against: those of a folder, or of a packed bundle.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::bundle::exclusions::Exclusions;
use crate::bundle::{Archive, entry};
use crate::sys::blob::Blob;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FilePresence {
    Present,
    Missing,
    /// In the folder, but not in a bundle packed from it.
    Excluded,
    Outside,
}

impl FilePresence {
    /// Ends a sentence that begins with the file's name.
    pub(super) fn complaint(self) -> Option<&'static str> {
        match self {
            Self::Present => None,
            Self::Missing => Some("does not exist"),
            Self::Excluded => Some("is left out by .mcpbignore or a default exclusion"),
            Self::Outside => Some("is outside the bundle"),
        }
    }
}

/// Paths are as a manifest writes them.
pub trait BundleContents {
    /// Of a file or a folder.
    fn presence(&self, path: &str) -> FilePresence;

    /// The first `length` bytes of a file that can be read.
    fn head(&self, path: &str, length: u64) -> Option<Vec<u8>>;
}

/// The folder that a bundle is packed from.
pub struct BundleFolder {
    pub(in crate::bundle) root: PathBuf,
    pub(in crate::bundle) exclusions: Exclusions,
}

impl BundleFolder {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        Ok(Self { root: root.to_owned(), exclusions: Exclusions::of(root)? })
    }
}

impl BundleContents for BundleFolder {
    fn presence(&self, path: &str) -> FilePresence {
        let Ok(name) = entry::normal_name(path) else { return FilePresence::Outside };
        match self.root.join(&name).metadata() {
            Err(_) => FilePresence::Missing,
            Ok(found) if self.exclusions.covers(&name, found.is_dir()) => FilePresence::Excluded,
            Ok(_) => FilePresence::Present,
        }
    }

    fn head(&self, path: &str, length: u64) -> Option<Vec<u8>> {
        head(Blob::open(&self.root.join(path)).ok()?.reader().ok()?, length)
    }
}

impl BundleContents for Archive {
    fn presence(&self, path: &str) -> FilePresence {
        match entry::normal_name(path) {
            Ok(name) if self.contains(&name) => FilePresence::Present,
            Ok(_) => FilePresence::Missing,
            Err(_) => FilePresence::Outside,
        }
    }

    fn head(&self, path: &str, length: u64) -> Option<Vec<u8>> {
        head(self.reader(self.entry(&entry::normal_name(path).ok()?)?).ok()?, length)
    }
}

fn head(reader: impl Read, length: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(length).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
