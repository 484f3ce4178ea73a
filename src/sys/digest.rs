//! Content hashes: a `Digest`, to which a change of line ends or of key order is no change, and
//! the plain SHA-256 that other programs can check.

use std::fmt;
use std::io::{self, Read};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest as _, Sha256};

use super::blob::Blob;

const CHUNK_BYTES: usize = 64 * 1024;

/// In lower-case hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// As [`sha256`], of all that `reader` gives. `each` sees every chunk on the way.
pub fn sha256_of_stream(
    mut reader: impl Read,
    mut each: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut chunk = vec![0; CHUNK_BYTES];
    loop {
        match reader.read(&mut chunk) {
            Ok(0) => return Ok(hex::encode(hasher.finalize())),
            Ok(length) => {
                hasher.update(&chunk[..length]);
                each(&chunk[..length])?;
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// The first 128 bits of a SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 16]);

impl Digest {
    fn finish(hasher: Sha256) -> Self {
        let hash = hasher.finalize();
        Self(std::array::from_fn(|index| hash[index]))
    }

    /// Of exactly these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::finish(Sha256::new_with_prefix(bytes))
    }

    /// Of a file, reading CRLF as LF, because git converts line ends on checkout.
    pub fn of_blob(blob: &Blob) -> io::Result<Self> {
        let slot = blob.digest_slot();
        if let Some(known) = slot.and_then(std::sync::OnceLock::get) {
            return Ok(*known);
        }
        let digest = Self::of_lines(blob)?;
        Ok(slot.map_or(digest, |slot| *slot.get_or_init(|| digest)))
    }

    fn of_lines(blob: &Blob) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        let mut reader = blob.reader()?;
        let mut buffer = vec![0; blob.size().clamp(1, CHUNK_BYTES as u64) as usize];
        let mut held_return = false;
        loop {
            let length = reader.read(&mut buffer)?;
            let chunk = &buffer[..length];
            if held_return && chunk.first() != Some(&b'\n') {
                hasher.update(b"\r");
            }
            if chunk.is_empty() {
                return Ok(Self::finish(hasher));
            }
            held_return = chunk.ends_with(b"\r");
            let chunk = chunk.strip_suffix(b"\r").unwrap_or(chunk);
            let mut start = 0;
            for at in
                memchr::memchr_iter(b'\r', chunk).filter(|at| chunk.get(at + 1) == Some(&b'\n'))
            {
                hasher.update(&chunk[start..at]);
                start = at + 1;
            }
            hasher.update(&chunk[start..]);
        }
    }

    pub fn of_value(value: &Value) -> Self {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        Self::of(sorted.to_string())
    }

    /// Enough to tell versions apart in a folder's name.
    pub fn short(self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl std::str::FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crlf_is_lf_even_across_a_buffer_boundary_but_a_lone_return_counts() {
        let digest = |text: &str| Digest::of_blob(&Blob::from_text(text)).unwrap();
        let filler = "x".repeat(64 * 1024 - 1);
        assert_eq!(digest(&format!("{filler}\r\na\r\n")), Digest::of(format!("{filler}\na\n")));
        assert_eq!(digest(&format!("{filler}\ra\r")), Digest::of(format!("{filler}\ra\r")));
    }
}
