//! Puts files and folders in place. Each is built beside its place and renamed into it, and what
//! it displaces is moved to the backup folder whole.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::{Stale, faults, interrupt};
use crate::blob::{self, Blob, Files};
use crate::plan::change::Change;
use crate::plan::work::Work;
use crate::resource::{Address, Content};
use crate::store::history;
use crate::{atomic, platform, progress};

/// The folders that the work needs and that do not exist, outer ones first.
pub fn missing_folders(work: &Work) -> Vec<PathBuf> {
    let written = work.changes.iter().filter(|change| change.after.is_some());
    let parents: BTreeSet<_> =
        written.filter_map(|change| change.address.file().parent()).collect();
    let missing = parents
        .into_iter()
        .flat_map(|parent| parent.ancestors().take_while(|folder| !folder.exists()));
    missing.map(Path::to_owned).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Removes the chosen ones among `folders` that are empty, inner ones first, and forgets them.
pub fn prune(folders: &mut BTreeSet<PathBuf>, is_chosen: impl Fn(&Path) -> bool) -> Result<()> {
    let chosen: Vec<_> = folders.iter().rev().filter(|folder| is_chosen(folder)).cloned().collect();
    for folder in chosen {
        faults::point("prune")?;
        // It fails where the folder still holds something, and then it should stay.
        if std::fs::remove_dir(&folder).is_ok() || !folder.exists() {
            folders.remove(&folder);
        }
    }
    Ok(())
}

pub fn swap_all(changes: &[Change], backups: &Path) -> Result<()> {
    let swaps: Vec<_> = changes
        .iter()
        .enumerate()
        .filter(|(_, change)| matches!(change.address, Address::Path(_)))
        .collect();
    let progress = progress::bar(swaps.len() as u64, "Writing files");
    let swap_one = |(index, change): &(usize, &Change)| {
        let path = change.address.file();
        interrupt::check()?;
        swap(change, path, &history::backup_path(backups, *index, path))
            .with_context(|| format!("cannot write {}", path.display()))?;
        progress.inc(1);
        Ok(())
    };
    if swaps.len() < 8 {
        swaps.iter().try_for_each(swap_one)
    } else {
        swaps.par_iter().try_for_each(swap_one)
    }
}

fn swap(change: &Change, path: &Path, backup: &Path) -> Result<()> {
    let staged = atomic::staging(path);
    if let Some(after) = &change.after {
        faults::point("stage")?;
        // Only a run that lost its journal leaves something here, so that is not looked for first.
        if let Err(error) = build(&after.content, &staged) {
            anyhow::ensure!(error.kind() == io::ErrorKind::AlreadyExists, error);
            atomic::remove(&staged)?;
            build(&after.content, &staged)?;
        }
        for name in change.keep.iter().filter(|_| staged.is_dir()) {
            carry_over(&path.join(name), &staged.join(name))?;
        }
    }
    match (&change.before, path.symlink_metadata().is_ok()) {
        (Some(_), true) => {
            faults::point("displace")?;
            move_away(path, backup)?;
        }
        (None, true) => return Err(Stale(path.to_owned()).into()),
        (_, false) => {}
    }
    if change.after.is_some() {
        faults::point("place")?;
        fs_err::rename(&staged, path)?;
    }
    Ok(())
}

fn build(content: &Content, at: &Path) -> io::Result<()> {
    match content {
        Content::File(blob) => write_file(blob, at),
        Content::Tree(files) => write_tree(files, at),
        Content::Saved(saved) => copy_faithfully(saved, at),
        Content::Value(_) => Err(io::Error::other("a value has no file of its own")),
    }
}

fn write_file(blob: &Blob, at: &Path) -> io::Result<()> {
    blob.write_to(&mut platform::new_file(blob.executable).open(at)?)
}

fn write_tree(files: &Files, at: &Path) -> io::Result<()> {
    std::fs::create_dir(at)?;
    let folders: BTreeSet<_> = files
        .keys()
        .flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]))
        .collect();
    folders.into_iter().try_for_each(|folder| std::fs::create_dir(at.join(folder)))?;
    let write = |(name, blob): (&String, &Blob)| write_file(blob, &at.join(name));
    if files.len() < 64 {
        files.iter().try_for_each(write)
    } else {
        files.par_iter().try_for_each(write)
    }
}

/// Takes a file that the user added into the folder's replacement.
fn carry_over(from: &Path, to: &Path) -> io::Result<()> {
    atomic::remove(to)?;
    to.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    copy_faithfully(from, to)
}

/// Copies links as links, and keeps modes and empty folders.
fn copy_faithfully(from: &Path, to: &Path) -> io::Result<()> {
    let metadata = fs_err::symlink_metadata(from)?;
    if metadata.is_symlink() {
        platform::symlink(&fs_err::read_link(from)?, to)
    } else if metadata.is_dir() {
        fs_err::create_dir(to)?;
        for entry in fs_err::read_dir(from)? {
            let name = entry?.file_name();
            copy_faithfully(&from.join(&name), &to.join(&name))?;
        }
        fs_err::set_permissions(to, metadata.permissions())
    } else if metadata.is_file() {
        let mut copy = platform::new_file(false).open(to)?;
        copy.set_permissions(metadata.permissions())?;
        io::copy(&mut std::fs::File::open(from)?, &mut copy).map(drop)
    } else {
        // A socket or a pipe holds nothing.
        Ok(())
    }
}

/// Where a folder waits to be deleted once its copy has reached another file system.
fn leaving(path: &Path) -> PathBuf {
    atomic::staging(path).with_extension("rigger-old")
}

/// At every moment, `path` is whole or gone, and `backup` is whole or absent.
fn move_away(path: &Path, backup: &Path) -> io::Result<()> {
    match fs_err::rename(path, backup) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            let partial = atomic::staging(backup);
            copy_faithfully(path, &partial)?;
            fs_err::rename(&partial, backup)?;
            fs_err::rename(path, leaving(path))?;
            atomic::remove(&leaving(path))
        }
        Err(error) if blob::is_absent(&error) && path.symlink_metadata().is_err() => Ok(()),
        moved => moved,
    }
}

/// Clears what an interrupted change of `path` may have left beside it.
pub fn clear_leftovers(path: &Path) -> io::Result<()> {
    atomic::remove(&atomic::staging(path)).and_then(|()| atomic::remove(&leaving(path)))
}
