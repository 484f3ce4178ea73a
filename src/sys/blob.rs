//! The content of one file, in memory, or left on disk or in an archive.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::digest::Digest;
use super::{parallel, platform};
use crate::model::limits;

/// Files up to this size are read at once; larger ones are streamed, so memory stays bounded.
const HELD_BYTES: u64 = 32 * 1024;

/// The files below a folder, by relative path with `/` between names.
pub type Files = BTreeMap<String, Blob>;

#[derive(Debug, Clone)]
pub struct Blob {
    data: Data,
    len: u64,
    pub executable: bool,
}

#[derive(Debug, Clone)]
enum Data {
    /// With its hash, which is worked out once for all its clones.
    Held(Arc<[u8]>, Arc<OnceLock<Digest>>),
    OnDisk(PathBuf),
    /// With its hash too.
    Packed(Arc<dyn PackedFile>, Arc<OnceLock<Digest>>),
}

/// A file that stays in its archive, and is expanded whenever it is read.
pub trait PackedFile: Send + Sync {
    fn reader(&self) -> io::Result<Box<dyn Read + '_>>;

    /// Whether it was published in an archive, and not just put away for this run.
    fn is_archived(&self) -> bool {
        true
    }
}

impl std::fmt::Debug for dyn PackedFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Packed")
    }
}

impl Blob {
    pub fn new(bytes: impl Into<Arc<[u8]>>, executable: bool) -> Self {
        let bytes = bytes.into();
        Self { len: bytes.len() as u64, data: Data::Held(bytes, Arc::default()), executable }
    }

    pub fn from_text(text: &str) -> Self {
        Self::new(text.as_bytes(), false)
    }

    pub fn packed(member: Arc<dyn PackedFile>, len: u64, executable: bool) -> Self {
        Self { data: Data::Packed(member, Arc::default()), len, executable }
    }

    pub fn is_archived(&self) -> bool {
        matches!(&self.data, Data::Packed(member, _) if member.is_archived())
    }

    pub fn digest_slot(&self) -> Option<&OnceLock<Digest>> {
        match &self.data {
            Data::Held(_, digest) | Data::Packed(_, digest) => Some(digest),
            Data::OnDisk(_) => None,
        }
    }

    /// The content as an open file; where it has none, one without a name is made.
    pub fn to_file(&self) -> io::Result<std::fs::File> {
        if let Data::OnDisk(path) = &self.data {
            return Ok(fs_err::File::open(path)?.into_file());
        }
        let mut file = tempfile::tempfile()?;
        self.write_to(&mut file).map(|()| file)
    }

    /// The regular file at `path`, following links.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Checked before opening, because opening a named pipe blocks.
        let metadata = fs_err::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other(format!("{} is not a regular file", path.display())));
        }
        let (len, executable) = (metadata.len(), platform::is_executable(&metadata));
        if len > HELD_BYTES {
            return Ok(Self { data: Data::OnDisk(path.to_owned()), len, executable });
        }
        // The size is known, so one read does; `fs::read` would take three more calls.
        let mut bytes = vec![0; len as usize];
        fs_err::File::open(path)?.read_exact(&mut bytes)?;
        Ok(Self::new(bytes, executable))
    }

    pub fn size(&self) -> u64 {
        self.len
    }

    /// The whole content, refused past [`limits::FILE_BYTES`].
    pub fn bytes(&self) -> io::Result<Cow<'_, [u8]>> {
        let subject = match &self.data {
            Data::Held(bytes, _) => return Ok(Cow::Borrowed(bytes)),
            Data::OnDisk(path) => path.to_string_lossy(),
            Data::Packed(..) => "a packed file".into(),
        };
        if self.len > limits::FILE_BYTES {
            let limit = limits::FILE_BYTES >> 20;
            return Err(io::Error::other(format!("{subject} is over the limit of {limit} MiB")));
        }
        let mut bytes = Vec::with_capacity(self.len as usize);
        self.reader()?.read_to_end(&mut bytes).map(|_| bytes.into())
    }

    pub fn text(&self) -> io::Result<String> {
        String::from_utf8(self.bytes()?.into_owned()).map_err(|_| {
            io::Error::new(io::ErrorKind::InvalidData, "not UTF-8 text; save it as UTF-8")
        })
    }

    pub fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(match &self.data {
            Data::Held(bytes, _) => Box::new(&bytes[..]),
            Data::OnDisk(path) => Box::new(fs_err::File::open(path)?),
            Data::Packed(member, _) => member.reader()?,
        })
    }

    /// Writes a file that must not exist yet.
    pub fn create_at(&self, path: &Path) -> io::Result<()> {
        self.write_to(&mut platform::new_file(self.executable).open(path)?)
    }

    pub fn write_to(&self, sink: &mut impl Write) -> io::Result<()> {
        match &self.data {
            Data::Held(bytes, _) => sink.write_all(bytes),
            Data::OnDisk(path) => io::copy(fs_err::File::open(path)?.file_mut(), sink).map(drop),
            Data::Packed(member, _) => {
                let capacity = self.len.clamp(1, 256 * 1024) as usize;
                io::copy(&mut io::BufReader::with_capacity(capacity, member.reader()?), sink)
                    .map(drop)
            }
        }
    }
}

/// Writes `files` in `dir`, which is empty.
pub fn create_all(files: &Files, dir: &Path) -> io::Result<()> {
    let folders: BTreeSet<_> = files
        .keys()
        .flat_map(|name| name.match_indices('/').map(|(end, _)| &name[..end]))
        .collect();
    folders.into_iter().try_for_each(|folder| fs_err::create_dir(dir.join(folder)))?;
    parallel::map(&Vec::from_iter(files), 64, |(name, blob)| {
        let named = |error: io::Error| io::Error::new(error.kind(), format!("{name}: {error}"));
        blob.create_at(&dir.join(name)).map_err(named)
    })
}

/// The text of a file, or `None` where there is no such file.
pub fn read_text(path: &Path) -> anyhow::Result<Option<String>> {
    match Blob::open(path) {
        Ok(blob) => {
            anyhow::Context::with_context(blob.text().map(Some), || path.display().to_string())
        }
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// As [`read_text`], for a file that people edit. Many editors save by emptying the file and then
/// writing it, so one that has only just become empty is given time to fill.
pub fn read_saved_text(path: &Path) -> anyhow::Result<Option<String>> {
    const SAVE: Duration = Duration::from_secs(2);
    let is_fresh = || {
        let modified = std::fs::metadata(path).and_then(|metadata| metadata.modified());
        modified.is_ok_and(|at| at.elapsed().unwrap_or_else(|ahead| ahead.duration()) < SAVE)
    };
    let started = Instant::now();
    loop {
        let text = read_text(path)?;
        if text.as_deref() != Some("") || started.elapsed() > SAVE || !is_fresh() {
            return Ok(text);
        }
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// What is at `path` itself, a link not being followed.
pub fn look_at(path: &Path) -> io::Result<Option<std::fs::Metadata>> {
    match fs_err::symlink_metadata(path) {
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some),
    }
}

pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
