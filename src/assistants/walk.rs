//! The files in a client's folder. Links are followed, in a project only within it.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::formats::paths::LITTER;
use crate::model::limits;
use crate::model::names::Site;
use crate::resource::disk::Disk;
use crate::sys::blob;

#[derive(Default)]
pub struct FolderFiles {
    pub files: Vec<PathBuf>,
    /// What cannot be reached, and why.
    pub faults: Vec<(PathBuf, String)>,
}

const OUTSIDE: &str = "the link leads outside the project's files";
pub const DANGLING: &str = "the link leads to nothing";

/// The regular files below `dir`, or `dir` itself if it is one.
pub fn files(
    disk: &Disk<'_>,
    site: &Site,
    dir: &Path,
    depth: usize,
    with_hidden: bool,
) -> FolderFiles {
    let is_outside = |path: &Path| disk.confine(path, site).is_err();
    if site.project().is_some()
        && is_outside(dir.parent().filter(|_| !dir.is_symlink()).unwrap_or(dir))
    {
        let faults = Vec::from_iter(dir.exists().then(|| (dir.to_owned(), OUTSIDE.to_owned())));
        return FolderFiles { files: Vec::new(), faults };
    }
    let walk = |follows_links| {
        let walk = WalkDir::new(dir).follow_links(follows_links).max_depth(depth);
        let is_wanted = move |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0
                || !LITTER.contains(&&*name) && (with_hidden || !name.starts_with('.'))
        };
        walk.sort_by_file_name().into_iter().filter_entry(is_wanted)
    };
    // Guarding against loops opens every folder above, so that waits for the first link.
    let (mut entries, mut found) = (walk(dir.is_symlink()), FolderFiles::default());
    for _ in 0..limits::TREE_FILES {
        let (path, reason) = match entries.next() {
            None => return found,
            Some(Ok(entry)) if entry.file_type().is_symlink() => {
                (entries, found) = (walk(true), FolderFiles::default());
                continue;
            }
            Some(Ok(entry)) if entry.path_is_symlink() && is_outside(entry.path()) => {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                (entry.into_path(), OUTSIDE)
            }
            Some(Ok(entry)) => {
                if entry.file_type().is_file() {
                    found.files.push(entry.into_path());
                }
                continue;
            }
            Some(Err(error)) => {
                let reason = match error.io_error().map(blob::is_absent) {
                    Some(true) if error.depth() == 0 => continue,
                    Some(true) => DANGLING,
                    Some(false) => "the path cannot be read",
                    None => "the link leads back to itself",
                };
                (error.path().unwrap_or(dir).to_owned(), reason)
            }
        };
        found.faults.push((path, reason.to_owned()));
    }
    let reason = format!("the folder holds more than the limit of {} files", limits::TREE_FILES);
    found.faults.push((dir.to_owned(), reason));
    FolderFiles { files: Vec::new(), ..found }
}

/// As [`Disk::real`], at one call for each of a folder's many entries.
pub fn real(disk: &Disk<'_>, path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_symlink() => disk.real(folder).join(name),
        _ => disk.real(path),
    }
}

/// The outermost folders below `dir` that have a `SKILL.md` among `files`.
pub fn skill_folders(dir: &Path, files: Vec<PathBuf>) -> Vec<PathBuf> {
    let mut folders: Vec<_> = (files.into_iter())
        .filter(|file| file.ends_with("SKILL.md"))
        .filter_map(|file| Some(file.parent()?.to_owned()))
        .filter(|folder| folder != dir)
        .collect();
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    folders
}
