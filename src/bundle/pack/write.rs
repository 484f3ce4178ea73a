//! Compresses files on every core while one thread writes them in order.

use std::io::{self, BufWriter, Write};
use std::iter;
use std::path::Path;
use std::sync::mpsc::{self, SyncSender};

use anyhow::Context;
use rawzip::path::EntryPath;
use rawzip::time::UtcDateTime;
use rawzip::{CompressionMethod, DataDescriptorOutput, ZipArchiveWriter};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::chunk::{Chunk, Compressed};
use super::{FileToPack, PackedSecret};
use crate::sys::{interrupt, progress};

/// One batch is compressed while the one before it is written, which bounds the memory.
const BATCH_BYTES: u64 = 16 * 1024 * 1024;
const BATCH_CHUNKS: usize = 1024;
/// Every entry's time: 1980-02-01, which is within the zip format's range in every time zone.
const FIXED_TIME: i64 = 318_211_200;

pub struct WrittenArchive {
    pub size: u64,
    pub sha256: String,
    pub secrets: Vec<PackedSecret>,
}

type Batch = anyhow::Result<Vec<Compressed>>;

pub fn zip(root: &Path, files: &[FileToPack], sink: impl Write) -> anyhow::Result<WrittenArchive> {
    let (sender, batches) = mpsc::sync_channel(0);
    std::thread::scope(|scope| {
        scope.spawn(move || compress(root, files, &sender));
        let chunks = batches.into_iter().flat_map(|batch: Batch| match batch {
            Ok(chunks) => chunks.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        assemble(files, chunks, sink)
    })
}

/// Stops when the writer hangs up, as it does at the first error.
fn compress(root: &Path, files: &[FileToPack], sender: &SyncSender<Batch>) {
    let progress = progress::bytes(Some(files.iter().map(|file| file.size).sum()), "Packing");
    let mut chunks = files.iter().flat_map(Chunk::all_of).peekable();
    while chunks.peek().is_some() {
        let mut size = 0;
        let mut has_room = |chunk: &Chunk| {
            size += chunk.size();
            size <= BATCH_BYTES
        };
        let batch: Vec<_> =
            iter::from_fn(|| chunks.next_if(&mut has_room)).take(BATCH_CHUNKS).collect();
        // Chunks differ too much in size to be handed out in runs.
        let compressed = batch.par_iter().with_max_len(1).map(|chunk| {
            interrupt::check()?;
            chunk.compress(root).inspect(|_| progress.inc(chunk.size()))
        });
        if sender.send(compressed.collect()).is_err() {
            return;
        }
    }
}

fn assemble(
    files: &[FileToPack],
    mut chunks: impl Iterator<Item = anyhow::Result<Compressed>>,
    sink: impl Write,
) -> anyhow::Result<WrittenArchive> {
    let mut sink =
        BufWriter::with_capacity(256 * 1024, Tally { sink, size: 0, hash: Sha256::new() });
    let mut zip = ZipArchiveWriter::builder().with_capacity(files.len()).build(&mut sink);
    let mut secrets = Vec::new();
    for file in files {
        let (mut entry, _) = zip
            .new_file(EntryPath::conformant(file.name.as_str()))
            .compression_method(CompressionMethod::DEFLATE)
            .last_modified(UtcDateTime::from_unix(FIXED_TIME))
            .unix_permissions(if file.executable { 0o100_755 } else { 0o100_644 })
            .start()?;
        let (mut checksum, mut lines) = (crc32fast::Hasher::new(), 0);
        for _ in Chunk::all_of(file) {
            let chunk = chunks.next().context("compression stopped early")??;
            entry.write_all(&chunk.bytes).context("cannot write the bundle")?;
            checksum.combine(&chunk.checksum);
            secrets.extend(
                chunk.secrets.into_iter().map(|it| PackedSecret { line: it.line + lines, ..it }),
            );
            lines += chunk.line_breaks;
        }
        entry.finish(DataDescriptorOutput::new(checksum.finalize(), file.size))?;
    }
    zip.finish().context("cannot write the bundle")?;
    let Tally { size, hash, .. } = sink.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(WrittenArchive { size, sha256: hex::encode(hash.finalize()), secrets })
}

/// Counts and hashes what passes through.
struct Tally<W> {
    sink: W,
    size: u64,
    hash: Sha256,
}

impl<W: Write> Write for Tally<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.sink.write(bytes)?;
        self.hash.update(&bytes[..count]);
        self.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}
