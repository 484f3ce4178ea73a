//! The journal of a running transaction, and the finished ones that `undo` can reverse.
//!
//! Each is a private folder: `log.jsonl`, and under its index whatever a change displaced.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{Record, RecordKey};
use crate::blob;
use crate::digest::Digest;
use crate::formats::document::Scaffold;
use crate::formats::patch::Patch;
use crate::machine::Machine;
use crate::names::Site;
use crate::resource::{Address, Fingerprint};

/// How many finished transactions are kept.
pub const KEPT: usize = 20;
const LOG: &str = "log.jsonl";

/// The log's first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub serial: u64,
    pub at: String,
    pub command: String,
    pub site: Site,
    /// One line for each entry, such as `+ team/mcp:github`.
    pub entries: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
}

/// The log's second line: enough to reverse the transaction, however far it got.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Steps {
    pub changes: Vec<LoggedChange>,
    pub documents: Vec<LoggedDocument>,
    /// The folders that it makes.
    pub folders: Vec<PathBuf>,
    /// The records that it replaces or drops, as they were.
    pub former: Vec<Arc<Record>>,
    /// The records that it adds or replaces.
    pub written: Vec<RecordKey>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LoggedChange {
    pub address: Address,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Fingerprint>,
    /// What a key, member or block held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Fingerprint>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegated: bool,
}

/// Gives back a shared file's exact bytes, as long as nobody has touched it since.
#[derive(Debug, Serialize, Deserialize)]
pub struct LoggedDocument {
    pub file: PathBuf,
    /// `None` where the transaction deletes the file.
    pub after: Option<Digest>,
    /// From the new text to the old; `None` where there was no file.
    pub back: Option<Patch>,
    pub scaffold_before: Scaffold,
    pub scaffold_after: Scaffold,
}

#[derive(Debug, Clone)]
pub struct Transaction {
    pub dir: PathBuf,
    pub summary: Summary,
}

pub fn journal_dir(machine: &Machine) -> PathBuf {
    machine.own_dir().join("journal")
}

pub fn history_dir(machine: &Machine) -> PathBuf {
    machine.own_dir().join("history")
}

pub fn finished_dir(machine: &Machine, serial: u64) -> PathBuf {
    history_dir(machine).join(format!("{serial:08}"))
}

pub fn log_path(dir: &Path) -> PathBuf {
    dir.join(LOG)
}

/// Where the change with this index puts what it displaces.
pub fn backup_path(dir: &Path, index: usize, displaced: &Path) -> PathBuf {
    dir.join(format!("{index}-{}", displaced.file_name().unwrap_or_default().to_string_lossy()))
}

pub fn encode(summary: &Summary, steps: &Steps) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec(summary)?, serde_json::to_vec(steps)?, Vec::new()].join(&b'\n'))
}

/// The folders in the history, oldest first.
pub fn finished_dirs(machine: &Machine) -> Result<Vec<PathBuf>> {
    let mut dirs = match fs_err::read_dir(history_dir(machine)) {
        Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?,
        Err(error) if blob::is_absent(&error) => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    dirs.sort();
    Ok(dirs)
}

/// The finished transactions, newest first. A folder whose name has an extension is none: it holds
/// what a rollback could not put back.
pub fn list(machine: &Machine) -> Result<Vec<Transaction>> {
    finished_dirs(machine)?
        .iter()
        .rev()
        .filter(|dir| dir.extension().is_none())
        .filter_map(|dir| Transaction::open(dir).transpose())
        .collect()
}

impl Transaction {
    /// `None` where the folder has no log.
    pub fn open(dir: &Path) -> Result<Option<Self>> {
        Ok(read_line(dir, 0)?.map(|summary| Self { dir: dir.to_owned(), summary }))
    }

    pub fn steps(&self) -> Result<Steps> {
        read_line(&self.dir, 1)?
            .with_context(|| format!("{} is incomplete", log_path(&self.dir).display()))
    }
}

fn read_line<T: serde::de::DeserializeOwned>(dir: &Path, index: usize) -> Result<Option<T>> {
    let path = log_path(dir);
    let line = match fs_err::File::open(&path) {
        Ok(file) => BufReader::new(file).lines().nth(index).transpose()?,
        Err(error) if blob::is_absent(&error) => None,
        Err(error) => return Err(error.into()),
    };
    line.map(|line| serde_json::from_str(&line))
        .transpose()
        .with_context(|| format!("{} is damaged", path.display()))
}
