//! Cached copies of the texts that were installed from a plain folder, which keeps no former
//! version. They are the base from which a later update merges the user's edits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;

use crate::model::text;
use crate::sys::blob::Blob;
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;
use crate::sys::platform;

/// Larger files are data, which people do not edit by hand.
pub const LARGEST_BYTES: u64 = 256 * 1024;

fn dir(machine: &Machine) -> PathBuf {
    machine.cache_dir().join("originals")
}

/// One file holds all of a transaction's texts, so that an install pays for one write.
pub fn save(machine: &Machine, files: &BTreeMap<Digest, Blob>) -> Result<()> {
    let texts = files.iter().filter_map(|(digest, blob)| Some((digest, blob.text().ok()?)));
    let texts: BTreeMap<_, _> = texts.collect();
    if !texts.is_empty() {
        let name = format!("{}.json", Digest::of(text::join(texts.keys(), "")));
        platform::create_private_dir(&dir(machine))?;
        fs_err::write(dir(machine).join(name), serde_json::to_vec(&texts)?)?;
    }
    Ok(())
}

/// The texts that were saved under these hashes. A damaged file counts as none.
pub fn find(machine: &Machine, wanted: &HashSet<Digest>) -> HashMap<Digest, String> {
    let mut found = HashMap::new();
    for entry in std::fs::read_dir(dir(machine)).into_iter().flatten().flatten() {
        let bytes = std::fs::read(entry.path()).unwrap_or_default();
        let texts: HashMap<Digest, String> = serde_json::from_slice(&bytes).unwrap_or_default();
        found.extend(texts.into_iter().filter(|(digest, text)| {
            let is_block = || Digest::of_value(&text.as_str().into()) == *digest;
            wanted.contains(digest)
                && (Digest::of(text.replace("\r\n", "\n")) == *digest || is_block())
        }));
    }
    found
}
