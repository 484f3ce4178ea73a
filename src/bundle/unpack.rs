//! Puts a bundle's files in a folder, all of them or none.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rayon::prelude::*;

use super::archive::Archive;
use super::entry::{Entry, EntryKind};
use super::extract::extract;
use super::replacement::FolderScaffold;
use crate::model::error::Failure;
use crate::model::text;
use crate::sys::blob::{self, Blob};

/// What to do where the destination already has a different file under an entry's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Overwrite,
}

const LISTED_CONFLICTS: usize = 10;

impl Archive {
    /// Other files in `destination` stay. On failure it is left as it was.
    pub fn unpack(&self, destination: &Path, existing: Existing) -> anyhow::Result<()> {
        let destination = &std::path::absolute(destination)?;
        self.check_destination(destination, existing)?;
        // Staged on the destination's own file system, so that moving is renaming.
        let is_new = !destination.exists();
        let home = destination.parent().filter(|_| is_new).unwrap_or(destination);
        let scaffold = FolderScaffold::create(home)?;
        let staging = tempfile::Builder::new().prefix(".rigger-unpack-").tempdir_in(home)?;
        let staged = staging.path().join("new");
        fs_err::create_dir(&staged)?;
        extract(self, Some(&staged)).with_context(|| self.path.display().to_string())?;
        let mut moves = Moves { aside: staging.path(), done: Vec::new() };
        let moved = match is_new {
            true => moves.rename(&staged, destination),
            false => moves.merge(&staged, destination),
        };
        if let Err(error) = moved {
            return Err(match moves.undo() {
                Ok(()) => error.into(),
                Err(_) => anyhow::Error::from(error)
                    .context(format!("the files that were replaced are in {:?}", staging.keep())),
            });
        }
        scaffold.keep();
        Ok(())
    }

    /// Fails wherever [`unpack`](Self::unpack) would refuse, and writes nothing.
    pub fn rehearse_unpack(&self, destination: &Path, existing: Existing) -> anyhow::Result<()> {
        self.check_destination(destination, existing)?;
        self.check_content()
    }

    /// Reads every entry and compares it with its checksum.
    pub fn check_content(&self) -> anyhow::Result<()> {
        extract(self, None).with_context(|| self.path.display().to_string())
    }

    fn check_destination(&self, destination: &Path, existing: Existing) -> anyhow::Result<()> {
        if look_at(destination)?.is_none() {
            return Ok(());
        }
        anyhow::ensure!(destination.is_dir(), "{} is not a folder", destination.display());
        let in_the_way = |name: &str, what: &str| {
            let message = format!("{} is in the way of {what}", destination.join(name).display());
            Failure::environment(message).hint("move it, or unpack into another folder")
        };
        for folder in self.folders()? {
            // A link to a folder counts too: writing through it would leave the destination.
            if look_at(&destination.join(folder))?.is_some_and(|found| !found.is_dir()) {
                return Err(in_the_way(folder, "a folder of the bundle").into());
            }
        }
        let files = self.entries.par_iter().filter(|entry| entry.kind != EntryKind::Folder);
        let conflict = |entry: &Entry| {
            let path = destination.join(&entry.name);
            Ok(match look_at(&path)? {
                Some(found) if found.is_dir() => Err(in_the_way(&entry.name, "a file"))?,
                Some(found) if existing == Existing::Refuse => {
                    (!is_same(entry, &path, found.is_symlink())?).then(|| entry.name.clone())
                }
                _ => None,
            })
        };
        let conflicts: Vec<_> =
            files.filter_map(|entry| conflict(entry).transpose()).collect::<anyhow::Result<_>>()?;
        if conflicts.is_empty() {
            return Ok(());
        }
        let count = text::count(conflicts.len(), "file");
        let message = format!("{count} in {} would be overwritten", destination.display());
        Err(Failure::environment(message)
            .details(conflicts.into_iter().take(LISTED_CONFLICTS))
            .hint("unpack into another folder, or pass --overwrite")
            .into())
    }
}

/// What is at `path` itself, a link not being followed.
fn look_at(path: &Path) -> io::Result<Option<std::fs::Metadata>> {
    match fs_err::symlink_metadata(path) {
        Err(error) if blob::is_absent(&error) => Ok(None),
        other => other.map(Some),
    }
}

fn is_same(entry: &Entry, path: &Path, is_link: bool) -> io::Result<bool> {
    let blob = match is_link {
        true => Blob::from_text(&fs_err::read_link(path)?.to_string_lossy()),
        false => Blob::open(path)?,
    };
    if is_link != (entry.kind == EntryKind::Link) || blob.size() != entry.size() {
        return Ok(false);
    }
    let mut checksum = flate2::CrcWriter::new(io::sink());
    blob.write_to(&mut checksum)?;
    Ok(checksum.crc().sum() == entry.crc)
}

/// Renames that can be taken back.
struct Moves<'a> {
    /// Where replaced files wait until everything is in place.
    aside: &'a Path,
    done: Vec<(PathBuf, PathBuf)>,
}

impl Moves<'_> {
    fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        fs_err::rename(from, to)?;
        self.done.push((from.to_owned(), to.to_owned()));
        Ok(())
    }

    fn merge(&mut self, staged: &Path, folder: &Path) -> io::Result<()> {
        for item in fs_err::read_dir(staged)?.collect::<io::Result<Vec<_>>>()? {
            let (from, to) = (item.path(), folder.join(item.file_name()));
            match look_at(&to)? {
                Some(found) if found.is_dir() => self.merge(&from, &to)?,
                Some(_) => {
                    self.rename(&to, &self.aside.join(self.done.len().to_string()))?;
                    self.rename(&from, &to)?;
                }
                None => self.rename(&from, &to)?,
            }
        }
        Ok(())
    }

    fn undo(self) -> io::Result<()> {
        self.done.iter().rev().try_for_each(|(from, to)| fs_err::rename(to, from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_can_be_taken_back() {
        let dir = tempfile::tempdir().unwrap();
        let at = |name: &str| dir.path().join(name);
        for name in ["staged/lib/old", "staged/new/file", "there/lib/old"] {
            fs_err::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs_err::write(at(name), name).unwrap();
        }
        let state =
            || (fs_err::read_to_string(at("there/lib/old")).unwrap(), at("there/new").exists());
        let mut moves = Moves { aside: dir.path(), done: Vec::new() };
        moves.merge(&at("staged"), &at("there")).unwrap();
        assert_eq!(state(), ("staged/lib/old".into(), true));
        moves.undo().unwrap();
        assert_eq!(state(), ("there/lib/old".into(), false));
    }
}
