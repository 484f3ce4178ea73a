//! rigger's own files: configuration, state, consent, history and the project's lock.

pub mod config;
pub mod consent;
pub mod coverage;
pub mod history;
pub mod lockfile;
pub mod manifest;
pub mod originals;
pub mod record;
pub mod relocation;
pub mod state;

use std::path::Path;

use crate::model::error::Failure;

#[derive(serde::Deserialize)]
struct Versioned {
    version: u32,
}

/// The version of a JSON file, whatever the shape of the rest.
pub fn version_of(text: &str) -> Option<u32> {
    serde_json::from_str(text).ok().map(|file: Versioned| file.version)
}

fn ensure_known_version(path: &Path, version: u32, newest: u32) -> Result<(), Failure> {
    if version <= newest {
        return Ok(());
    }
    let message = format!("{} has version {version}, which a newer rigger wrote", path.display());
    Err(Failure::request(message).hint("upgrade rigger"))
}
