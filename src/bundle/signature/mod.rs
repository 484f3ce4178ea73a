//! Bundle signatures: a detached PKCS#7 signature over the zip, in a block after it.

mod algorithm;
mod certificate;
mod envelope;
mod identity;
mod layout;
mod trust;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use rawzip::{FileReader, RangeReader};
use ring::digest;

use super::Archive;
use crate::sys::atomic::StagedFile;
use crate::sys::{interrupt, progress};
use algorithm::Hash;
pub use certificate::Signer;
use envelope::Envelope;
pub use identity::SigningIdentity;
pub(super) use layout::BundleLayout;
use layout::{SignatureBlock, ZipEnding};
pub use trust::Authorities;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[serde(tag = "status", rename_all = "kebab-case")]
pub enum Signature {
    Unsigned,
    /// The bundle was changed after signing, or the signature cannot be read.
    Broken {
        reason: String,
    },
    /// Intact, but nobody vouches for the signer's name.
    SelfSigned {
        signer: Signer,
    },
    /// Intact, but the certificate does not lead to a trusted authority.
    Untrusted {
        signer: Signer,
        reason: String,
    },
    Trusted {
        signer: Signer,
    },
}

impl Signature {
    pub fn signer(&self) -> Option<&Signer> {
        match self {
            Self::Unsigned | Self::Broken { .. } => None,
            Self::SelfSigned { signer }
            | Self::Untrusted { signer, .. }
            | Self::Trusted { signer } => Some(signer),
        }
    }
}

/// Unlike [`Archive::signature`], this also judges a signed file whose zip was damaged.
pub fn verify(path: &Path, authorities: &Authorities) -> anyhow::Result<Signature> {
    let (file, layout) = BundleLayout::open(path)?;
    if let SignatureBlock::Absent = layout.block {
        layout.locate_zip(&file).with_context(|| path.display().to_string())?;
    }
    examine(&file, &layout, authorities)
}

pub(super) fn examine(
    file: &FileReader,
    layout: &BundleLayout,
    authorities: &Authorities,
) -> anyhow::Result<Signature> {
    let broken = |reason: &str| Ok(Signature::Broken { reason: reason.into() });
    let (der, endings) = match &layout.block {
        SignatureBlock::Absent => return Ok(Signature::Unsigned),
        SignatureBlock::Damaged => {
            return broken("the signature is cut short, damaged, or followed by data");
        }
        SignatureBlock::Present { der, endings } => (der, endings),
    };
    let envelope = match Envelope::open(der) {
        Ok(envelope) => envelope,
        Err(error) => return broken(&format!("{error:#}")),
    };
    let body = copy_start(file, layout.body_size, envelope.hash, io::sink())?;
    if !endings.iter().any(|ending| finish(&body, ending).as_ref() == envelope.digest) {
        return broken("the bundle was changed after it was signed");
    }
    Ok(authorities.judge(&envelope.signer, &envelope.others))
}

/// Signs in place, replacing any earlier signature.
pub fn sign(path: &Path, identity: &SigningIdentity, dry_run: bool) -> anyhow::Result<()> {
    let archive = Archive::open(path)?;
    rewrite(path, dry_run, move |mut sink| {
        let (file, layout) = (archive.zip.get_ref(), &archive.layout);
        let body = copy_start(file, layout.body_size, identity.hash(), &mut sink)?;
        // The signed bytes hold the block's size, and an ECDSA signature's varies by a few bytes.
        let mut size = 0;
        loop {
            let ending = layout.ending.covering(size)?;
            let block = layout::block(&envelope::seal(identity, finish(&body, &ending).as_ref())?)?;
            if block.len() == size {
                return Ok(sink.write_all(&[ending.0, block].concat())?);
            }
            size = block.len();
        }
    })
}

/// Gives back the bytes from before the first signing. Returns whether there was a signature.
pub fn unsign(path: &Path, dry_run: bool) -> anyhow::Result<bool> {
    let (file, layout) = BundleLayout::open(path)?;
    if let SignatureBlock::Absent = layout.block {
        return Ok(false);
    }
    rewrite(path, dry_run, move |sink| {
        copy_start(&file, layout.body_size, Hash::SHA256, &mut *sink)?;
        Ok(sink.write_all(&layout.ending.0)?)
    })?;
    Ok(true)
}

/// `write` must own the open original: Windows does not replace a file that is still open.
fn rewrite(
    path: &Path,
    dry_run: bool,
    write: impl FnOnce(&mut dyn Write) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    if dry_run {
        return write(&mut io::sink());
    }
    let replacement = StagedFile::of(path)?;
    write(&mut replacement.file())?;
    // This may be the only copy, so it is on disk before the original goes.
    replacement.file().sync_all()?;
    replacement.commit()
}

/// Copies the first `size` bytes of `file`, and starts a digest with them.
fn copy_start(
    file: &FileReader,
    size: u64,
    hash: Hash,
    mut sink: impl Write,
) -> anyhow::Result<digest::Context> {
    let progress = progress::bytes(Some(size), "Reading");
    let (mut reader, mut buffer) = (RangeReader::new(file, 0..size), vec![0; 256 * 1024]);
    let mut context = digest::Context::new(hash.algorithm);
    while let count @ 1.. = io::Read::read(&mut reader, &mut buffer)? {
        interrupt::check()?;
        context.update(&buffer[..count]);
        sink.write_all(&buffer[..count])?;
        progress.inc(count as u64);
    }
    anyhow::ensure!(reader.remaining() == 0, "the bundle changed while it was being read");
    Ok(context)
}

fn finish(body: &digest::Context, ending: &ZipEnding) -> digest::Digest {
    let mut context = body.clone();
    context.update(&ending.0);
    context.finish()
}
