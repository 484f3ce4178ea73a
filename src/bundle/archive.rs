//! A packed bundle, opened for reading.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use rawzip::{FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive};

use super::entry::{self, ZipEntry, ZipKind};
use super::signature::{self, Authorities, BundleLayout, Signature};
use super::{BundleManifest, MANIFEST_FILE};
use crate::model::error::Failure;
use crate::model::limits;

/// Opening one checks every name and declared size, and reads no content.
pub struct Archive {
    pub(super) path: PathBuf,
    pub(super) zip: ZipArchive<FileReader>,
    pub(super) layout: BundleLayout,
    /// Sorted by name.
    pub(super) entries: Vec<ZipEntry>,
}

impl Archive {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Self::read(BundleLayout::open(path)?, path)
    }

    /// `name` stands for the file in messages.
    pub fn from_file(file: std::fs::File, name: &Path) -> anyhow::Result<Self> {
        Self::read(BundleLayout::of(file)?, name)
    }

    fn read((file, layout): (FileReader, BundleLayout), path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let zip = layout.locate_zip(file)?;
            let archive = Self { path: path.to_owned(), entries: entries(&zip)?, zip, layout };
            archive.check_tree()?;
            anyhow::Ok(archive)
        };
        read().with_context(|| path.display().to_string())
    }

    /// The bundle file's size, a signature included.
    pub fn size(&self) -> u64 {
        self.layout.file_size
    }

    pub fn unpacked_size(&self) -> u64 {
        self.files().map(ZipEntry::size).sum()
    }

    pub fn file_count(&self) -> usize {
        self.files().count()
    }

    pub fn manifest_text(&self) -> anyhow::Result<String> {
        let read = || {
            let entry = self.entry(MANIFEST_FILE).ok_or_else(|| self.lacks_manifest())?;
            let limit = limits::FILE_BYTES;
            ensure!(entry.size() <= limit, "{MANIFEST_FILE} is over {} MiB", limit >> 20);
            io::read_to_string(self.reader(entry)?).context(MANIFEST_FILE)
        };
        read().with_context(|| self.path.display().to_string())
    }

    pub fn manifest(&self) -> anyhow::Result<BundleManifest> {
        BundleManifest::parse(&self.manifest_text()?)
            .with_context(|| format!("{MANIFEST_FILE} in {}", self.path.display()))
    }

    /// Checks the very file that [`unpack`](Self::unpack) reads, even if its path is reused.
    pub fn signature(&self, authorities: &Authorities) -> anyhow::Result<Signature> {
        signature::examine(self.zip.get_ref(), &self.layout, authorities)
    }

    /// Where a link points, which is inside the bundle.
    pub(super) fn link_target(&self, link: &ZipEntry) -> anyhow::Result<String> {
        ensure!(link.size() <= entry::NAME_BYTES as u64, "this link's target is too long");
        let target = io::read_to_string(self.reader(link)?)?;
        ensure!(
            entry::link_stays_inside(&link.name, &target),
            "this link to `{target}` may lead outside the bundle"
        );
        Ok(target)
    }

    /// Whether there is a file or folder of this [normal name](entry::normal_name).
    pub(super) fn contains(&self, name: &str) -> bool {
        name.is_empty() || self.index(name).is_some() || self.has_entries_below(name)
    }

    pub(super) fn entry(&self, name: &str) -> Option<&ZipEntry> {
        self.entries.get(self.index(name)?).filter(|entry| entry.kind != ZipKind::Folder)
    }

    /// Everything but folders.
    pub(super) fn files(&self) -> impl Iterator<Item = &ZipEntry> {
        self.entries.iter().filter(|entry| entry.kind != ZipKind::Folder)
    }

    /// Every folder, listed or implied, each before those inside it.
    pub(super) fn folders(&self) -> anyhow::Result<BTreeSet<&str>> {
        let mut folders = BTreeSet::new();
        for entry in &self.entries {
            let own = Some(entry.name.as_str()).filter(|_| entry.kind == ZipKind::Folder);
            for folder in own.into_iter().chain(entry::parents(&entry.name)) {
                if !folders.insert(folder) {
                    break;
                }
            }
            let limit = limits::TREE_FILES;
            ensure!(
                folders.len() <= limit,
                "the bundle has more folders than the limit of {limit}"
            );
        }
        Ok(folders)
    }

    /// The content, which fails at its end unless size and checksum are as declared.
    pub(super) fn reader(&self, entry: &ZipEntry) -> anyhow::Result<impl Read + '_> {
        let stored = self.zip.get_entry(entry.location)?;
        let content: Box<dyn Read> = if entry.is_deflated {
            Box::new(DeflateDecoder::new(stored.reader()))
        } else {
            Box::new(stored.reader())
        };
        Ok(CheckedReader { content: CrcReader::new(content), left: entry.size(), crc: entry.crc })
    }

    fn index(&self, name: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.name.as_str().cmp(name)).ok()
    }

    fn has_entries_below(&self, name: &str) -> bool {
        let folder = format!("{name}/");
        let first = self.entries.partition_point(|entry| entry.name < folder);
        self.entries.get(first).is_some_and(|entry| entry.name.starts_with(&folder))
    }

    /// With two entries for one path, what is shown could differ from what is unpacked.
    fn check_tree(&self) -> anyhow::Result<()> {
        if let Some([entry, _]) = self.entries.array_windows().find(|[a, b]| a.name == b.name) {
            bail!("the bundle has two entries named `{}`", entry.name);
        }
        match self.files().find(|file| self.has_entries_below(&file.name)) {
            Some(file) => bail!("`{}` is both a file and a folder", file.name),
            None => Ok(()),
        }
    }

    fn lacks_manifest(&self) -> Failure {
        let failure = Failure::environment(format!("there is no {MANIFEST_FILE} at its top"));
        let is_nested = |entry: &&ZipEntry| entry.name.split('/').skip(1).eq([MANIFEST_FILE]);
        match self.entries.iter().find(is_nested) {
            Some(nested) => failure
                .details([format!("found {}", nested.name)])
                .hint("zip what is in the folder, not the folder; `rigger bundle pack` does"),
            None => failure,
        }
    }
}

fn entries(zip: &ZipArchive<FileReader>) -> anyhow::Result<Vec<ZipEntry>> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let mut records = zip.entries(&mut buffer);
    let (mut entries, mut size) = (Vec::new(), 0u64);
    while let Some(record) = records.next_entry().context("the list of entries is damaged")? {
        let entry = ZipEntry::of(&record)?;
        size = size.saturating_add(entry.size());
        let (most, largest) = (limits::TREE_FILES, limits::ARCHIVE_BYTES);
        ensure!(entries.len() < most, "the bundle has more entries than the limit of {most}");
        ensure!(size <= largest, "the bundle expands past the limit of {} MiB", largest >> 20);
        entries.push(entry);
    }
    // Entries that share their bytes are how a small zip is made to cost a lot.
    entries.sort_unstable_by_key(|entry| entry.offset);
    let ends = entries.iter().skip(1).map(|next| next.offset).chain([zip.directory_offset()]);
    for (entry, end) in entries.iter().zip(ends) {
        let fits = entry.offset.saturating_add(entry.packed_size()) < end;
        ensure!(fits, "the entry `{}` overlaps what follows it", entry.name);
    }
    entries.retain(|entry| !entry.name.is_empty());
    entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    entries.dedup_by(|a, b| a.name == b.name && [a.kind, b.kind] == [ZipKind::Folder; 2]);
    Ok(entries)
}

struct CheckedReader<R> {
    content: CrcReader<R>,
    left: u64,
    crc: u32,
}

impl<R: Read> Read for CheckedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read(buffer)?;
        self.left = self.left.checked_sub(count as u64).ok_or_else(damaged)?;
        let is_end = count == 0 && !buffer.is_empty();
        if is_end && (self.left > 0 || self.content.crc().sum() != self.crc) {
            return Err(damaged());
        }
        Ok(count)
    }
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "damaged: its size or checksum is not as declared")
}
