//! The files that a manifest is checked against: those of a folder, or of a packed bundle.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::bundle::exclusions::Exclusions;
use crate::bundle::{Archive, entry};
use crate::sys::blob::Blob;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Present,
    Missing,
    /// In the folder, but not in a bundle packed from it.
    Excluded,
    Outside,
}

impl Presence {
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
pub trait Contents {
    /// Of a file or a folder.
    fn presence(&self, path: &str) -> Presence;

    /// The first `length` bytes of a file that can be read.
    fn head(&self, path: &str, length: u64) -> Option<Vec<u8>>;
}

/// The folder that a bundle is packed from.
pub struct Folder {
    pub(in crate::bundle) root: PathBuf,
    pub(in crate::bundle) exclusions: Exclusions,
}

impl Folder {
    pub fn open(root: &Path) -> anyhow::Result<Self> {
        Ok(Self { root: root.to_owned(), exclusions: Exclusions::of(root)? })
    }
}

impl Contents for Folder {
    fn presence(&self, path: &str) -> Presence {
        let Ok(name) = entry::normal_name(path) else { return Presence::Outside };
        match self.root.join(&name).metadata() {
            Err(_) => Presence::Missing,
            Ok(found) if self.exclusions.covers(&name, found.is_dir()) => Presence::Excluded,
            Ok(_) => Presence::Present,
        }
    }

    fn head(&self, path: &str, length: u64) -> Option<Vec<u8>> {
        head(Blob::open(&self.root.join(path)).ok()?.reader().ok()?, length)
    }
}

impl Contents for Archive {
    fn presence(&self, path: &str) -> Presence {
        match entry::normal_name(path) {
            Ok(name) if self.contains(&name) => Presence::Present,
            Ok(_) => Presence::Missing,
            Err(_) => Presence::Outside,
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
