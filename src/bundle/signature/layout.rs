//! Where a bundle's zip ends and its signature block begins.
//!
//! The block is `MCPB_SIG_V1`, a length as a little-endian `u32`, that many bytes of DER, and
//! `MCPB_SIG_END`. It counts only at the end of the file, since an entry may hold the same words.
//! Strict readers refuse bytes after a zip, so the zip's comment length must cover the block.

use std::path::Path;

use anyhow::ensure;
use memchr::memmem;
use rawzip::{FileReader, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipArchive, ZipLocator};

use crate::model::error::Failure;

const OPENING: &[u8] = b"MCPB_SIG_V1";
const CLOSING: &[u8] = b"MCPB_SIG_END";
const END_RECORD: &[u8] = b"PK\x05\x06";
const COMMENT_LENGTH_OFFSET: usize = 20;
/// How much of the file's end is searched. A signature takes a few kilobytes.
const TAIL_BYTES: u64 = 256 * 1024;

pub struct BundleLayout {
    pub file_size: u64,
    /// Without any block, for `mcpb` adds another at each signing.
    zip_size: u64,
    /// The part of the zip that signing never changes.
    pub body_size: u64,
    /// The rest of the zip, as it was before any signing.
    pub ending: ZipEnding,
    pub block: SignatureBlock,
}

/// The last block in the file.
pub enum SignatureBlock {
    Absent,
    Damaged,
    /// The signature is over the body and one of `endings`: the one in the file, or the one from
    /// before the comment length covered the block, which is what newer versions of `mcpb` sign.
    Present {
        der: Vec<u8>,
        endings: Vec<ZipEnding>,
    },
}

/// The length of a zip's comment as a little-endian `u16`, and what follows it.
pub struct ZipEnding(pub Vec<u8>);

impl ZipEnding {
    fn comment_length(&self) -> usize {
        self.0.first_chunk().map_or(0, |bytes| u16::from_le_bytes(*bytes).into())
    }

    fn comment_size(&self) -> usize {
        self.0.len().saturating_sub(2)
    }

    fn declaring(&self, length: usize) -> Option<Self> {
        Some(Self([&u16::try_from(length).ok()?.to_le_bytes(), self.0.get(2..)?].concat()))
    }

    /// With a comment length that also covers a block of this size.
    pub fn covering(&self, block_size: usize) -> Result<Self, Failure> {
        self.declaring(self.comment_size() + block_size).ok_or_else(|| {
            Failure::environment("the signature and the zip's comment exceed 64 KiB together")
                .hint("give only the signer's chain of certificates, or pack the bundle again")
        })
    }
}

impl BundleLayout {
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

        let last = split_last_block(&tail);
        let mut zip = tail.as_slice();
        while let Some((before, _)) = split_last_block(zip) {
            zip = before;
        }
        let length_at = memmem::rfind(zip, END_RECORD).map(|at| at + COMMENT_LENGTH_OFFSET);
        let length_at = length_at.filter(|at| at + 2 <= zip.len());
        let body = length_at.unwrap_or(zip.len());
        let comment = zip.get(body + 2..).unwrap_or_default();
        let has_mark = [OPENING, CLOSING].iter().any(|mark| memmem::find(comment, mark).is_some());
        // `mcpb unsign` cuts a block off and leaves the comment length that covered it.
        let is_cut = ZipEnding(zip[body..].to_vec()).comment_length() > comment.len();
        let block = if let Some((signed, der)) = last {
            let stored = ZipEnding(signed[body..].to_vec());
            let own_length = stored.comment_length().checked_sub(tail.len() - signed.len());
            let former = length_at.and(own_length).and_then(|length| stored.declaring(length));
            SignatureBlock::Present {
                der: der.to_vec(),
                endings: former.into_iter().chain([stored]).collect(),
            }
        } else if has_mark || is_cut {
            let own_comment =
                memmem::find(comment, OPENING).unwrap_or(if has_mark { 0 } else { comment.len() });
            zip = &zip[..body + 2 + own_comment];
            SignatureBlock::Damaged
        } else {
            SignatureBlock::Absent
        };
        let ending = ZipEnding(zip[body..].to_vec());
        let unsigned = ending.declaring(ending.comment_length().min(ending.comment_size()));
        let (zip_size, body_size) = (start + zip.len() as u64, start + body as u64);
        let ending = unsigned.unwrap_or(ending);
        Ok((file, Self { file_size, zip_size, body_size, ending, block }))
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
    Ok([OPENING, &u32::try_from(der.len())?.to_le_bytes(), der, CLOSING].concat())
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
