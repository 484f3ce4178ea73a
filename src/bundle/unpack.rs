//! Puts a bundle's files in a folder, all of them or none.

use std::io;
use std::path::Path;

use anyhow::Context;
use rayon::prelude::*;

use super::archive::Archive;
use super::entry::{ZipEntry, ZipKind};
use super::extract::extract;
use crate::model::error::Failure;
use crate::model::text;
use crate::sys::atomic;
use crate::sys::blob::{Blob, look_at};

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
        atomic::add_to_folder(destination, |staged| {
            extract(self, Some(staged)).with_context(|| self.path.display().to_string())
        })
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
        let files = self.entries.par_iter().filter(|entry| entry.kind != ZipKind::Folder);
        let conflict = |entry: &ZipEntry| {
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

fn is_same(entry: &ZipEntry, path: &Path, is_link: bool) -> io::Result<bool> {
    let blob = if is_link {
        Blob::from_text(&fs_err::read_link(path)?.to_string_lossy())
    } else {
        Blob::open(path)?
    };
    if is_link != (entry.kind == ZipKind::Link) || blob.size() != entry.size() {
        return Ok(false);
    }
    let mut checksum = flate2::CrcWriter::new(io::sink());
    blob.write_to(&mut checksum)?;
    Ok(checksum.crc().sum() == entry.crc)
}
