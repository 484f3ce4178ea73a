//! Content that is too much to hold in memory, in one temporary file without a name.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use crate::sys::blob::{Blob, PackedFile};
use crate::sys::parallel::locked;

#[derive(Default)]
pub struct Spill {
    file: Option<Arc<Mutex<File>>>,
    pub len: u64,
}

impl Spill {
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<Blob> {
        let shared = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(Mutex::new(tempfile::tempfile()?))),
        };
        let (start, len) = (self.len, bytes.len() as u64);
        let part = SpilledFile { file: shared.clone(), start, len };
        let mut file = locked(shared);
        file.seek(SeekFrom::Start(start))?;
        file.write_all(bytes)?;
        self.len += len;
        Ok(Blob::packed(Arc::new(part), len, false))
    }
}

#[derive(Clone)]
struct SpilledFile {
    file: Arc<Mutex<File>>,
    start: u64,
    len: u64,
}

impl PackedFile for SpilledFile {
    fn reader(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.clone().take(self.len)))
    }

    fn is_archived(&self) -> bool {
        false
    }
}

impl Read for SpilledFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = locked(&self.file);
        file.seek(SeekFrom::Start(self.start))?;
        file.read(buffer).inspect(|length| self.start += *length as u64)
    }
}
