//! Replaces a file so that no reader, and no power cut, ever finds half of it.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::machine::real_path;
use super::{blob, platform};
use crate::model::error::Failure;
use crate::model::limits;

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
    let written =
        stage(path, &staged, bytes).with_context(|| format!("cannot write {}", path.display()));
    let outcome =
        written.and_then(|()| is_unchanged()).and_then(|()| Ok(fs_err::rename(&staged, path)?));
    if outcome.is_err() {
        let _ = remove(&staged);
    }
    outcome.inspect(|()| sync_name(path))
}

/// Makes the coming or going of `path` survive a power cut.
pub fn sync_name(path: &Path) {
    // The change has been made by now, and some file systems cannot sync a folder at all.
    let _ = path.parent().map(platform::sync_dir);
}

fn stage(path: &Path, staged: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut file = platform::new_file(false).open(staged)?;
    if let Ok(original) = std::fs::metadata(path) {
        let _ = platform::copy_attributes(path, staged);
        file.set_permissions(original.permissions())?;
    }
    file.write_all(bytes)?;
    file.sync_all()
}

/// Removes a file, a link or a whole folder, if there is one.
pub fn remove(path: &Path) -> std::io::Result<()> {
    match fs_err::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => {
            fs_err::remove_dir_all(path).or_else(|_| remove_read_only(path))
        }
        Ok(_) => fs_err::remove_file(path),
        Err(error) if blob::is_absent(&error) => Ok(()),
        Err(error) => Err(error),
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
