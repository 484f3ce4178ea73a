//! Where a bundle's zip ends and its signature block begins.
//!
//! The block is `MCPB_SIG_V1`, a length as a little-endian `u32`, that many bytes of DER, and
//! `MCPB_SIG_END`. It counts only at the end of the file, since an entry may hold the same words.

use std::path::Path;

use anyhow::ensure;
use memchr::memmem;
use rawzip::{FileReader, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipArchive, ZipLocator};

use crate::error::Failure;

const OPENING: &[u8] = b"MCPB_SIG_V1";
const CLOSING: &[u8] = b"MCPB_SIG_END";
/// How much of the file's end is searched. A signature takes a few kilobytes.
const TAIL_BYTES: u64 = 256 * 1024;

pub struct Layout {
    pub file_size: u64,
    /// Without any block, for `mcpb` adds another at each signing.
    pub zip_size: u64,
    pub block: Block,
}

/// The last block in the file.
pub enum Block {
    Absent,
    Damaged,
    Present { der: Vec<u8>, signed_size: u64 },
}

impl Layout {
    pub fn open(path: &Path) -> anyhow::Result<(FileReader, Self)> {
        // Checked before opening, because opening a named pipe blocks.
        ensure!(fs_err::metadata(path)?.is_file(), "{} is not a bundle file", path.display());
        Self::of(fs_err::File::open(path)?.into_file())
    }

    pub fn of(file: std::fs::File) -> anyhow::Result<(FileReader, Self)> {
        let file_size = file.metadata()?.len();
        let file = FileReader::from(file);
        let start = file_size.saturating_sub(TAIL_BYTES);
        let mut tail = vec![0; (file_size - start) as usize];
        file.read_exact_at(&mut tail, start)?;

        let mut layout = Self { file_size, zip_size: file_size, block: Block::Absent };
        let mut rest = tail.as_slice();
        while let Some((before, der)) = split_last_block(rest) {
            (rest, layout.zip_size) = (before, start + before.len() as u64);
            if let Block::Absent = layout.block {
                layout.block = Block::Present { der: der.to_vec(), signed_size: layout.zip_size };
            }
        }
        if let Block::Absent = layout.block
            && let Ok(zip) = layout.locate_zip(&file)
            && let Some(after) = tail.get(zip.end_offset().saturating_sub(start) as usize..)
            && [OPENING, CLOSING].iter().any(|mark| memmem::find(after, mark).is_some())
        {
            (layout.zip_size, layout.block) = (zip.end_offset(), Block::Damaged);
        }
        Ok((file, layout))
    }

    pub fn locate_zip<R: ReaderAt>(&self, file: R) -> Result<ZipArchive<R>, Failure> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let locator = ZipLocator::new().max_search_space(TAIL_BYTES);
        locator.locate_in_reader(file, &mut buffer, self.zip_size).map_err(|_| {
            Failure::environment("not a zip file, or one that is cut short")
                .hint("download or pack the bundle again")
        })
    }
}

/// What precedes the block that `bytes` ends with, and the DER in that block.
fn split_last_block(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let body = bytes.strip_suffix(CLOSING)?;
    memmem::rfind_iter(body, OPENING).find_map(|start| {
        let (length, der) = body[start + OPENING.len()..].split_first_chunk()?;
        (u32::from_le_bytes(*length) as usize == der.len()).then_some((&body[..start], der))
    })
}

pub fn block(der: &[u8]) -> anyhow::Result<Vec<u8>> {
    let block = [OPENING, &u32::try_from(der.len())?.to_le_bytes(), der, CLOSING].concat();
    ensure!(
        block.len() as u64 <= TAIL_BYTES,
        "too many certificates; give only the signer's chain"
    );
    Ok(block)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_found_even_where_it_holds_its_own_marks() {
        let der = [OPENING, b"....", CLOSING].concat();
        let file = [b"zip".as_slice(), &block(&der).unwrap()].concat();
        assert_eq!(split_last_block(&file), Some((b"zip".as_slice(), der.as_slice())));
        assert_eq!(split_last_block(&file[..file.len() - 1]), None);
    }
}
