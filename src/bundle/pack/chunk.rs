//! The unit of parallel work: a small file, or a slice of a large one. Slices keep a file of any
//! size within bounded memory, and spread it over every core.

use std::cell::RefCell;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::ensure;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use libdeflater::{CompressionLvl, Compressor};

use super::{FileToPack, PackedSecret};
use crate::security::credentials;

/// Changing this changes the bytes of every bundle that holds a larger file.
const CHUNK_BYTES: u64 = 2 * 1024 * 1024;
/// How far the scan looks into the chunks on either side, so that no credential is cut in two.
const MARGIN: u64 = 16 * 1024;
/// More findings in one chunk tell the author nothing new, and would cost memory.
const SECRETS: usize = 20;

thread_local! {
    static COMPRESSOR: RefCell<Compressor> = Compressor::new(CompressionLvl::default()).into();
}

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    pub file: &'a FileToPack,
    offset: u64,
}

pub struct Compressed {
    /// The chunks of a file, one after the other, are one deflate stream.
    pub bytes: Vec<u8>,
    pub checksum: crc32fast::Hasher,
    pub line_breaks: usize,
    /// With lines counted from the start of the chunk.
    pub secrets: Vec<PackedSecret>,
}

impl<'a> Chunk<'a> {
    pub fn all_of(file: &'a FileToPack) -> impl Iterator<Item = Self> {
        (0..file.size.max(1)).step_by(CHUNK_BYTES as usize).map(move |offset| Self { file, offset })
    }

    pub fn size(self) -> u64 {
        CHUNK_BYTES.min(self.file.size - self.offset)
    }

    fn is_last(self) -> bool {
        self.offset + self.size() == self.file.size
    }

    pub fn compress(self, root: &Path) -> anyhow::Result<Compressed> {
        let before = self.offset.min(MARGIN);
        let window = self.read(root, before)?;
        let own = before as usize..(before + self.size()) as usize;
        let content = &window[own.clone()];
        let line_breaks = |bytes| memchr::memchr_iter(b'\n', bytes).count();
        let found =
            credentials::find(&window).into_iter().filter(|it| own.contains(&it.span.start));
        let secret = |found: credentials::Credential| PackedSecret {
            file: self.file.name.clone(),
            line: line_breaks(&window[own.start..found.span.start]) + 1,
            kind: found.kind,
            in_dependency: self.file.in_dependency,
        };
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(content);
        Ok(Compressed {
            secrets: found.take(SECRETS).map(secret).collect(),
            line_breaks: if self.is_last() { 0 } else { line_breaks(content) },
            bytes: if self.is_last() { deflate_last(content)? } else { deflate_open(content)? },
            checksum,
        })
    }

    /// The chunk with its margins.
    fn read(self, root: &Path, before: u64) -> anyhow::Result<Vec<u8>> {
        let mut file = fs_err::File::open(root.join(&self.file.name))?;
        let start = self.offset - before;
        if start > 0 {
            file.seek(SeekFrom::Start(start))?;
        }
        let asked = before + self.size() + MARGIN;
        let expected = asked.min(self.file.size - start) as usize;
        let mut window = Vec::with_capacity(expected + 1);
        file.take(asked).read_to_end(&mut window)?;
        ensure!(window.len() == expected, "{} changed while it was being packed", self.file.name);
        Ok(window)
    }
}

/// libdeflate is the faster of the two, but it always ends the stream.
fn deflate_last(content: &[u8]) -> anyhow::Result<Vec<u8>> {
    COMPRESSOR.with_borrow_mut(|compressor| {
        let mut bytes = vec![0; compressor.deflate_compress_bound(content.len())];
        let size = compressor.deflate_compress(content, &mut bytes)?;
        bytes.truncate(size);
        Ok(bytes)
    })
}

/// Flushing stops on a byte boundary and leaves the stream open for the next chunk.
fn deflate_open(content: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut encoder =
        DeflateEncoder::new(Vec::with_capacity(content.len()), Compression::default());
    encoder.write_all(content)?;
    Ok(encoder.flush_finish()?)
}
