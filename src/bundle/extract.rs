//! Writes a bundle's entries into a new folder, in parallel.

use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use libdeflater::Decompressor;
use rayon::prelude::*;

use super::archive::{Archive, damaged};
use super::entry::{self, ZipEntry, ZipKind};
use crate::sys::progress::{self, Progress};
use crate::sys::{interrupt, platform};

/// Files up to this size are expanded in one step, which is faster; larger ones are streamed.
const WHOLE_BYTES: usize = 512 * 1024;

/// Without a `root`, everything is read and checked but nothing is written.
pub fn extract(archive: &Archive, root: Option<&Path>) -> anyhow::Result<()> {
    let progress = progress::bytes(Some(archive.unpacked_size()), "Unpacking");
    if let Some(root) = root {
        create_folders(archive, root)?;
    }
    let worker = || Worker {
        archive,
        progress: &progress,
        decompressor: Decompressor::new(),
        packed: Vec::new(),
        content: Vec::new(),
    };
    archive.entries.par_iter().try_for_each_init(worker, |worker, entry| {
        let ZipKind::File { executable } = entry.kind else { return Ok(()) };
        let written = match root {
            Some(root) => (platform::new_file(executable).open(root.join(&entry.name)))
                .map_err(anyhow::Error::from)
                .and_then(|file| worker.copy(entry, file)),
            None => worker.copy(entry, io::sink()),
        };
        written.with_context(|| entry.name.clone())
    })?;
    // Links come last, so that nothing is ever written through one.
    for link in archive.files().filter(|entry| entry.kind == ZipKind::Link) {
        create_link(archive, link, root).with_context(|| link.name.clone())?;
    }
    Ok(())
}

fn create_folders(archive: &Archive, root: &Path) -> anyhow::Result<()> {
    let depth = |folder: &str| entry::parents(folder).count();
    let mut folders = Vec::from_iter(archive.folders()?);
    folders.sort_by_cached_key(|folder| depth(folder));
    for level in folders.chunk_by(|a, b| depth(a) == depth(b)) {
        // Two names may be one folder where the file system ignores case.
        level.par_iter().try_for_each(|folder| fs_err::create_dir_all(root.join(folder)))?;
    }
    Ok(())
}

fn create_link(archive: &Archive, link: &ZipEntry, root: Option<&Path>) -> anyhow::Result<()> {
    let target = archive.link_target(link)?;
    let Some(path) = root.map(|root| root.join(&link.name)) else { return Ok(()) };
    if platform::IS_UNIX {
        platform::symlink(Path::new(&target), &path)?;
    } else {
        // Links need a privilege on Windows; git and `mcpb` write the target as text too.
        platform::new_file(false).open(path)?.write_all(target.as_bytes())?;
    }
    Ok(())
}

/// What a thread reuses from file to file.
struct Worker<'a> {
    archive: &'a Archive,
    progress: &'a Progress,
    decompressor: Decompressor,
    packed: Vec<u8>,
    content: Vec<u8>,
}

impl Worker<'_> {
    fn copy(&mut self, entry: &ZipEntry, mut sink: impl Write) -> anyhow::Result<()> {
        if entry.is_deflated
            && (1..=WHOLE_BYTES as u64).contains(&entry.size().max(entry.packed_size()))
        {
            self.expand(entry)?;
            return self.emit(&mut sink);
        }
        let mut reader = self.archive.reader(entry)?;
        loop {
            self.content.clear();
            if reader.by_ref().take(WHOLE_BYTES as u64).read_to_end(&mut self.content)? == 0 {
                return Ok(());
            }
            self.emit(&mut sink)?;
        }
    }

    fn expand(&mut self, entry: &ZipEntry) -> anyhow::Result<()> {
        self.packed.resize(entry.packed_size() as usize, 0);
        self.content.resize(entry.size() as usize, 0);
        self.archive.zip.get_entry(entry.location)?.reader().read_exact(&mut self.packed)?;
        let size = self.decompressor.deflate_decompress(&self.packed, &mut self.content).ok();
        ensure!(
            size == Some(self.content.len()) && crc32fast::hash(&self.content) == entry.crc,
            damaged()
        );
        Ok(())
    }

    fn emit(&self, sink: &mut impl Write) -> anyhow::Result<()> {
        interrupt::check()?;
        self.progress.inc(self.content.len() as u64);
        Ok(sink.write_all(&self.content)?)
    }
}
