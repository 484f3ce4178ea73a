//! Content that is too much to hold in memory, in one temporary file without a name.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::sys::blob::{Blob, Packed};
use crate::sys::digest::Digest;

#[derive(Default)]
pub struct Spill {
    file: Option<Arc<Mutex<File>>>,
    pub len: u64,
}

impl Spill {
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<Blob> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile()?))),
        };
        let (start, len) = (self.len, bytes.len() as u64);
        at(file, start, |file| file.write_all(bytes))?;
        self.len += len;
        let part = Part { file: file.clone(), start, len, digest: OnceLock::new() };
        Ok(Blob::packed(Arc::new(part), len, false))
    }
}

fn at<T>(
    file: &Mutex<File>,
    offset: u64,
    work: impl FnOnce(&mut File) -> io::Result<T>,
) -> io::Result<T> {
    let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(SeekFrom::Start(offset))?;
    work(&mut file)
}

struct Part {
    file: Arc<Mutex<File>>,
    start: u64,
    len: u64,
    digest: OnceLock<Digest>,
}

impl Packed for Part {
    fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(Reader { file: &self.file, offset: self.start }.take(self.len)))
    }

    fn digest(&self) -> &OnceLock<Digest> {
        &self.digest
    }

    fn is_archived(&self) -> bool {
        false
    }
}

struct Reader<'a> {
    file: &'a Mutex<File>,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = at(self.file, self.offset, |file| file.read(buffer))?;
        self.offset += length as u64;
        Ok(length)
    }
}
