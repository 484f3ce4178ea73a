//! Replaces a file so that no reader, and no power cut, ever finds half of it.

mod folder;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

pub use folder::add_to_folder;

use super::machine::real_path;
use super::{blob, platform};
use crate::model::error::Failure;
use crate::model::limits;
use folder::NewFolders;

/// Where the next content of `path` is put together. The name is fixed, so that the run after a
/// killed one can clear it away; the run lock keeps two writers apart.
pub fn staging(path: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), ".rigger-new".as_ref()]);
    path.with_file_name(name)
}

pub fn is_staging(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "rigger-new")
}

/// Refuses content that rigger could not read again.
pub fn ensure_readable(path: &Path, bytes: usize) -> Result<(), Failure> {
    if bytes as u64 <= limits::FILE_BYTES {
        return Ok(());
    }
    let (path, limit) = (path.display(), limits::FILE_BYTES >> 20);
    Err(Failure::request(format!("{path} would grow past the limit of {limit} MiB"))
        .hint("remove entries that you no longer need, then run the command again"))
}

/// For rigger's own files. Writes through a link, and keeps the file's mode and owner.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    ensure_readable(path, bytes.len())?;
    replace_if(&real_path(path), bytes, || Ok(()))
}

/// `is_unchanged` runs at the last moment before the new content takes the file's place.
pub fn replace_if(
    path: &Path,
    bytes: &[u8],
    is_unchanged: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let staged = staging(path);
    remove(&staged)?;
    let stage = || {
        let mut file = create_like(path, &staged)?;
        file.write_all(bytes)?;
        file.sync_all()
    };
    let written = stage().with_context(|| format!("cannot write {}", path.display()));
    let outcome =
        written.and_then(|()| is_unchanged()).and_then(|()| Ok(fs_err::rename(&staged, path)?));
    if outcome.is_err() {
        let _ = remove(&staged);
    }
    outcome.inspect(|()| sync_name(path))
}

/// The next content of a file, streamed beside it, for commands that run without the run lock.
/// Unless it is committed, it leaves no trace.
pub struct StagedFile {
    // Dropped first, so that the new folders are empty by their turn.
    staged: NamedTempFile,
    created: NewFolders,
    target: PathBuf,
}

impl StagedFile {
    /// An existing file keeps its mode and owner, and a link to it stays a link.
    pub fn of(path: &Path) -> Result<Self> {
        let target = dunce::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().context("the root folder cannot be written as a file")?;
        let created = NewFolders::create(folder)?;
        // With this ending, what a killed run leaves behind is never packed.
        let staged = (tempfile::Builder::new().prefix(".rigger-").suffix(".mcpb"))
            .make_in(folder, |staged| create_like(&target, staged))
            .with_context(|| format!("cannot write in {}", folder.display()))?;
        Ok(Self { staged, created, target })
    }

    pub fn file(&self) -> &File {
        self.staged.as_file()
    }

    pub fn commit(self) -> Result<()> {
        (self.staged.persist(&self.target).map_err(|failure| failure.error))
            .with_context(|| format!("cannot write {}", self.target.display()))?;
        self.created.keep();
        Ok(())
    }
}

/// Makes the coming or going of `path` survive a power cut.
pub fn sync_name(path: &Path) {
    // The change has been made by now, and some file systems cannot sync a folder at all.
    let _ = path.parent().map(platform::sync_dir);
}

/// Creates `staged` with the mode, owner and attributes of `path`, if that exists.
fn create_like(path: &Path, staged: &Path) -> std::io::Result<File> {
    let file = platform::new_file(false).open(staged)?;
    if let Ok(original) = std::fs::metadata(path) {
        // Only root may give a file away.
        let _ = platform::copy_attributes(path, staged);
        file.set_permissions(original.permissions())?;
    }
    Ok(file)
}

/// Removes a file, a link or a whole folder, if there is one.
pub fn remove(path: &Path) -> std::io::Result<()> {
    match blob::look_at(path)? {
        Some(found) if found.is_dir() => {
            fs_err::remove_dir_all(path).or_else(|_| remove_read_only(path))
        }
        Some(_) => fs_err::remove_file(path),
        None => Ok(()),
    }
}

/// Removes all that can be removed. Only its owner's permission lets a read-only folder be emptied.
fn remove_read_only(folder: &Path) -> std::io::Result<()> {
    let _ = platform::make_writable(folder);
    let entries = fs_err::read_dir(folder)?;
    let outcomes: Vec<_> = entries.map(|entry| remove(&entry?.path())).collect();
    outcomes.into_iter().collect::<std::io::Result<()>>()?;
    fs_err::remove_dir(folder)
}

/// Frees the name `path`, so that half of it can never be taken for the whole. What another user
/// left in it cannot be deleted, and stays under a name by which `doctor` knows it for a leftover.
pub fn discard(path: &Path) -> std::io::Result<()> {
    if path.symlink_metadata().is_err() {
        return Ok(());
    }
    let stamp = jiff::Timestamp::now().as_nanosecond().to_string();
    let doomed = staging(&path.with_file_name(stamp));
    fs_err::rename(path, &doomed)?;
    let _ = remove(&doomed);
    Ok(())
}

/// Removes `path`, or at least frees its name.
pub fn clear(path: &Path) -> std::io::Result<()> {
    remove(path).or_else(|_| discard(path))
}
