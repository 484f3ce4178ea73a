//! A short cut to loose blobs, which is what a catalog holds on its author's machine.
//!
//! libgit2 opens and inflates each one twice, for its size and for its content.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::{Decompress, FlushDecompress, Status};
use git2::Oid;

use crate::sys::blob::Blob;

/// Larger blobs are rare, and go the long way, which checks their size first.
const OBJECT_BYTES: usize = 256 * 1024;

thread_local! {
    /// Setting these up costs more than inflating a small file.
    static SCRATCH: RefCell<Scratch> = RefCell::new(Scratch {
        inflater: Decompress::new(true),
        deflated: Vec::with_capacity(OBJECT_BYTES),
        inflated: vec![0; OBJECT_BYTES].into(),
    });
}

pub struct LooseObjects {
    dir: PathBuf,
    /// Knowing them spares a packed repository one failed `open` per file.
    folders: HashSet<OsString>,
}

impl LooseObjects {
    pub fn of(git_dir: &Path) -> Self {
        let dir = git_dir.join("objects");
        let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
        Self { folders: entries.map(|entry| entry.file_name()).collect(), dir }
    }

    /// `None` for anything but a small, whole, loose blob.
    pub fn blob(&self, id: Oid, limit: u64) -> Option<Blob> {
        let name = hex::encode(id.as_bytes());
        let (folder, file) = name.split_at(2);
        let folder = self.folders.get(std::ffi::OsStr::new(folder))?;
        let file = File::open(self.dir.join(folder).join(file)).ok()?;
        SCRATCH.with_borrow_mut(|scratch| {
            let object = scratch.inflate(file)?;
            let (header, content) = object.split_at(memchr::memchr(0, object)? + 1);
            let is_blob = header == format!("blob {}\0", content.len()).as_bytes();
            (is_blob && content.len() as u64 <= limit).then(|| Blob::new(content, false))
        })
    }
}

struct Scratch {
    inflater: Decompress,
    deflated: Vec<u8>,
    inflated: Box<[u8]>,
}

impl Scratch {
    fn inflate(&mut self, file: File) -> Option<&[u8]> {
        self.deflated.clear();
        file.take(OBJECT_BYTES as u64).read_to_end(&mut self.deflated).ok()?;
        self.inflater.reset(true);
        let status =
            self.inflater.decompress(&self.deflated, &mut self.inflated, FlushDecompress::Finish);
        let length = usize::try_from(self.inflater.total_out()).ok()?;
        self.inflated.get(..length).filter(|_| matches!(status, Ok(Status::StreamEnd)))
    }
}
