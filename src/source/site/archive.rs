//! Reads a skill's `.tar.gz` or `.zip` into memory. No name in it ever reaches the file system.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::{DeflateDecoder, MultiGzDecoder};
use rawzip::{CompressionMethod, ZipArchive};
use tar::EntryType;

use super::index::inner_path;
use crate::formats::paths;
use crate::model::limits;
use crate::source::tree::{MemoryFile, MemoryFiles};
use crate::sys::blob::Blob;

/// The files of one skill, within the limits.
#[derive(Default)]
pub struct SkillFolder {
    pub members: MemoryFiles,
    pub bytes: u64,
    files: usize,
}

impl SkillFolder {
    /// The first bytes tell the format more reliably than a server's `Content-Type`.
    pub fn add_archive(&mut self, bytes: &[u8]) -> Result<()> {
        match bytes {
            [0x1f, 0x8b, ..] => self.add_tar(bytes),
            [b'P', b'K', ..] => self.add_zip(bytes),
            _ => bail!("the archive is neither a .tar.gz nor a .zip"),
        }
    }

    pub fn add_file(&mut self, path: &str, content: impl Read, mode: u32) -> Result<()> {
        let bytes = self.read(content)?;
        self.add(path, MemoryFile::File(Blob::new(bytes, mode & 0o111 != 0)))
    }

    fn add_link(&mut self, path: &str, target: impl Read) -> Result<()> {
        let target = String::from_utf8(self.read(target)?)?;
        let depth = paths::names(path).count().saturating_sub(1);
        let is_inside = !paths::escapes(&target, depth);
        ensure!(is_inside && !target.starts_with('/'), "{path} leads outside the skill's folder");
        // That name may be a link itself, and `..` then climbs from its target.
        let turns_back =
            paths::names(&target).skip_while(|name| *name == "..").any(|name| name == "..");
        ensure!(
            !turns_back,
            "{path} has .. after a name in its target, which may lead outside the skill's folder"
        );
        self.add(path, MemoryFile::Link(target))
    }

    fn read(&mut self, content: impl Read) -> Result<Vec<u8>> {
        let (limit, mut bytes) = (limits::SITE_SKILL_BYTES, Vec::new());
        self.bytes += content.take(limit + 1 - self.bytes).read_to_end(&mut bytes)? as u64;
        ensure!(self.bytes <= limit, "the skill is over the limit of {} MiB", limit >> 20);
        Ok(bytes)
    }

    fn add(&mut self, path: &str, member: MemoryFile) -> Result<()> {
        let limit = limits::SITE_FILES;
        self.files += 1;
        ensure!(self.files <= limit, "the skill has more than the limit of {limit} files");
        let path = inner_path(path)?;
        ensure!(!path.is_empty(), "a file of the skill has no name");
        let folder = format!("{path}/");
        let is_folder =
            self.members.range(folder.clone()..).next().is_some_and(|it| it.0.starts_with(&folder));
        let mut above = path.match_indices('/').map(|(at, _)| &path[..at]);
        if let Some(both) =
            above.find(|it| self.members.contains_key(*it)).or(is_folder.then_some(&path))
        {
            bail!("{both} is both a file and a folder");
        }
        self.members.insert(path, member);
        Ok(())
    }

    fn add_tar(&mut self, bytes: &[u8]) -> Result<()> {
        // Headers and long names count too.
        let stream = MultiGzDecoder::new(bytes).take(2 * limits::SITE_SKILL_BYTES);
        for entry in tar::Archive::new(stream).entries()? {
            let entry = entry?;
            let path = String::from_utf8(entry.path_bytes().into_owned())?;
            let target = entry.link_name_bytes().unwrap_or_default().into_owned();
            let mode = entry.header().mode()?;
            match entry.header().entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => {}
                EntryType::Regular => self.add_file(&path, entry, mode)?,
                EntryType::Symlink => self.add_link(&path, &target[..])?,
                // A hard link's target starts at the top.
                EntryType::Link => {
                    let up = "../".repeat(paths::names(&path).count().saturating_sub(1));
                    let target = up + &inner_path(str::from_utf8(&target)?)?;
                    self.add_link(&path, target.as_bytes())?;
                }
                _ => bail!("{path} is not a regular file"),
            }
        }
        Ok(())
    }

    fn add_zip(&mut self, bytes: &[u8]) -> Result<()> {
        let zip = ZipArchive::from_slice(bytes)?;
        for record in zip.entries() {
            let record = record?;
            let path = str::from_utf8(record.file_path().as_bytes())?;
            let stored = zip.get_entry(record.wayfinder())?;
            let content: Box<dyn Read> = match record.compression_method() {
                _ if path.ends_with(['/', '\\']) => continue,
                _ if record.flags().is_encrypted() => bail!("{path} is encrypted"),
                CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored.data())),
                CompressionMethod::STORE => Box::new(stored.data()),
                other => bail!("{path} is compressed with method {other}, not deflate"),
            };
            let content = stored.verifying_reader(content);
            match record.mode().is_symlink() {
                true => self.add_link(path, content),
                false => self.add_file(path, content, record.mode().permissions()),
            }
            .context("cannot read the zip")?;
        }
        Ok(())
    }
}
