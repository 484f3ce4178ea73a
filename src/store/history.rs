//! The journal of a running transaction, and the finished ones that `undo` can reverse.
//!
//! Each is a private folder: `log.jsonl`, and under its index whatever a change displaced. A folder
//! that holds the user's own work outlives its log's use, and is then only a backup.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::record::{Record, RecordKey};
use super::relocation::Move;
use super::state::State;
use crate::formats::document::Scaffold;
use crate::formats::patch::Patch;
use crate::model::names::Site;
use crate::resource::{Address, Fingerprint};
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;
use crate::sys::{atomic, blob, platform};

/// How many finished transactions are kept.
pub const KEPT: usize = 20;
const LOG: &str = "log.jsonl";
/// The log of a backup. It can no longer be undone, but holds the former values.
const RETIRED_LOG: &str = "backup.jsonl";

#[derive(Debug, thiserror::Error)]
#[error("{} is damaged", .0.display())]
pub struct Damaged(PathBuf);

/// The log's first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RunSummary {
    pub serial: u64,
    pub at: String,
    pub command: String,
    pub site: Site,
    /// One line for each entry, such as `+ team/mcp:github`.
    pub entries: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
    /// The home that the paths refer to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub home: Option<PathBuf>,
    /// Whether it displaced the user's own work; `None` where the log does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<bool>,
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
    /// It resolves a merge or undoes that, so its changes do not start from the old text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_whole: bool,
}

#[derive(Debug, Clone)]
pub struct Transaction {
    pub dir: PathBuf,
    pub summary: RunSummary,
    moved: Option<Move>,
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

pub fn encode(summary: &RunSummary, steps: &Steps) -> Result<Vec<u8>> {
    Ok([serde_json::to_vec(summary)?, serde_json::to_vec(steps)?, Vec::new()].join(&b'\n'))
}

/// The folders in the history, oldest first.
pub fn finished_dirs(machine: &Machine) -> Result<Vec<PathBuf>> {
    let mut dirs = match fs_err::read_dir(history_dir(machine)) {
        Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?,
        Err(error) if blob::is_absent(&error) => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    dirs.retain(|dir| dir.is_dir());
    dirs.sort();
    Ok(dirs)
}

fn number(dir: &Path) -> Option<u64> {
    dir.file_name()?.to_str()?.parse().ok()
}

/// `None` for a folder that is only a backup.
pub fn serial_of(dir: &Path) -> Option<u64> {
    number(dir).filter(|_| log_path(dir).exists())
}

/// The number for the transaction after `last`. Any later ones belong to a `state.json` that was
/// moved away or replaced, so they are retired.
pub fn next_serial(machine: &Machine, last: u64) -> Result<u64> {
    let dirs = finished_dirs(machine)?;
    for dir in dirs.iter().filter(|dir| number(dir) > Some(last)) {
        retire(dir)?;
    }
    Ok(dirs.iter().filter_map(|dir| number(dir)).fold(last, u64::max).saturating_add(1))
}

/// Whether `dir` may hold the only copy of something of the user's. In doubt, it does.
pub fn holds_work(dir: &Path) -> bool {
    let displaced_nothing = || {
        let steps = read_line::<Steps>(dir, 1).ok().flatten();
        steps.is_some_and(|steps| steps.changes.iter().all(|change| change.before.is_none()))
    };
    match (number(dir), read_line::<RunSummary>(dir, 0)) {
        (Some(_), Ok(Some(summary))) => summary.backup.unwrap_or_else(|| !displaced_nothing()),
        _ => !atomic::is_staging(dir),
    }
}

/// Takes a transaction out of the reach of `undo`, and deletes it unless it holds the user's work.
pub fn retire(dir: &Path) -> Result<()> {
    if !holds_work(dir) {
        atomic::discard(dir)?;
    } else if log_path(dir).exists() {
        fs_err::rename(log_path(dir), dir.join(RETIRED_LOG))?;
    }
    Ok(())
}

/// Moves `dir` into the history as a backup, and returns its new place.
pub fn set_aside(machine: &Machine, dir: &Path) -> Result<PathBuf> {
    let saved =
        history_dir(machine).join(format!("kept-{}", jiff::Timestamp::now().as_microsecond()));
    platform::create_private_dir(&history_dir(machine))?;
    fs_err::rename(dir, &saved)?;
    Ok(saved)
}

/// The transactions that led to `state`, newest first, each as far as it can be read.
pub fn list(machine: &Machine, state: &State) -> Result<Vec<Result<Transaction>>> {
    let dirs = finished_dirs(machine)?.into_iter().rev();
    Ok(dirs
        .filter(|dir| serial_of(dir).is_some_and(|serial| serial <= state.serial))
        .filter_map(|dir| Transaction::open(machine, &dir, state.first_home.as_deref()).transpose())
        .collect())
}

impl Transaction {
    /// `None` where the folder has no log. `usual_home` is the home of a log that names none.
    pub fn open(machine: &Machine, dir: &Path, usual_home: Option<&Path>) -> Result<Option<Self>> {
        let Some(mut summary) = read_line::<RunSummary>(dir, 0)? else { return Ok(None) };
        let home = summary.home.as_deref().or(usual_home);
        let moved = home.and_then(|home| Move::since(machine, home));
        moved.iter().for_each(|moved| moved.site(&mut summary.site));
        Ok(Some(Self { dir: dir.to_owned(), summary, moved }))
    }

    pub fn steps(&self) -> Result<Steps> {
        let mut steps = read_line(&self.dir, 1)?.ok_or_else(|| Damaged(log_path(&self.dir)))?;
        self.moved.iter().for_each(|moved| moved.steps(&mut steps));
        Ok(steps)
    }
}

fn read_line<T: serde::de::DeserializeOwned>(dir: &Path, index: usize) -> Result<Option<T>> {
    let path = log_path(dir);
    let line = match fs_err::File::open(&path) {
        Ok(file) => BufReader::new(file).split(b'\n').nth(index).transpose()?,
        Err(error) if blob::is_absent(&error) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    serde_json::from_slice(&line.unwrap_or_default()).map(Some).context(Damaged(path))
}
