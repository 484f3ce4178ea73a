//! Tells a damaged mirror from a whole one, before anything is read from it.
//!
//! git's own hashes would show damage only halfway through a run, and checking them all takes a
//! hundred times as long as a CRC. Object files never change, so each is listed once.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use crate::source::cache;
use crate::sys::machine::slashed;

const LIST: &str = "checksums.json";

/// By path in the mirror.
type Checksums = BTreeMap<String, u32>;

pub fn verify(mirror: &Path) -> bool {
    let matches =
        |(name, sum): (&String, &u32)| crc(&mirror.join(name)).is_ok_and(|now| now == *sum);
    read(mirror).is_ok_and(|list| list.iter().all(matches))
}

/// Lists the object files that are new.
pub fn extend(mirror: &Path) -> anyhow::Result<()> {
    let mut list = read(mirror)?;
    for file in walkdir::WalkDir::new(mirror.join("objects")).into_iter().flatten() {
        let name = slashed(file.path().strip_prefix(mirror)?);
        let is_loose = file.file_name().to_str().is_some_and(|name| hex::decode(name).is_ok());
        let is_object = is_loose || name.ends_with(".pack") || name.ends_with(".idx");
        if is_object && file.file_type().is_file() && !list.contains_key(&name) {
            list.insert(name, crc(file.path())?);
        }
    }
    cache::write(&mirror.join(LIST), &serde_json::to_vec(&list)?)
}

fn read(mirror: &Path) -> io::Result<Checksums> {
    match std::fs::read(mirror.join(LIST)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Checksums::new()),
        list => Ok(serde_json::from_slice(&list?)?),
    }
}

fn crc(path: &Path) -> io::Result<u32> {
    let mut sum = flate2::CrcWriter::new(io::sink());
    io::copy(&mut BufReader::with_capacity(128 * 1024, File::open(path)?), &mut sum)?;
    Ok(sum.crc().sum())
}
