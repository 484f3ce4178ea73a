//! Writing that leaves no trace unless it succeeds.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

use crate::sys::platform;

/// The next content of a file, streamed beside it until it is complete.
pub struct Replacement {
    // Dropped first, so that the scaffold finds its folders empty.
    temporary: NamedTempFile,
    scaffold: FolderScaffold,
    target: PathBuf,
}

impl Replacement {
    /// An existing file keeps its mode and owner, and a link to it stays a link.
    pub fn of(path: &Path) -> anyhow::Result<Self> {
        let target = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().context("the root folder cannot be written as a file")?;
        let scaffold = FolderScaffold::create(folder)?;
        // With this ending, what a killed run leaves behind is never packed.
        let temporary = (tempfile::Builder::new().prefix(".rigger-").suffix(".mcpb"))
            .make_in(folder, |path| platform::new_file(false).open(path))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        if let Ok(original) = target.metadata() {
            temporary.as_file().set_permissions(original.permissions())?;
            // Only root may give a file away.
            let _ = platform::copy_attributes(path, temporary.path());
        }
        Ok(Self { temporary, scaffold, target })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    pub fn commit(self) -> anyhow::Result<()> {
        (self.temporary.persist(&self.target).map_err(|failure| failure.error))
            .with_context(|| format!("cannot write {}", self.target.display()))?;
        self.scaffold.keep();
        Ok(())
    }
}

/// Folders that were created on the way, and that go again unless they are kept.
pub struct FolderScaffold(Vec<PathBuf>);

impl FolderScaffold {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let missing = folder.ancestors().take_while(|path| !path.exists());
        let scaffold = Self(missing.map(Path::to_owned).collect());
        fs_err::create_dir_all(folder)?;
        Ok(scaffold)
    }

    pub fn keep(mut self) {
        self.0.clear();
    }
}

impl Drop for FolderScaffold {
    fn drop(&mut self) {
        for folder in &self.0 {
            // This fails where someone else has put something there, which is right.
            let _ = std::fs::remove_dir(folder);
        }
    }
}
