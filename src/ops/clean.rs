//! `clean`: deletes what rigger keeps beside what is installed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::apply::lock::RunLock;
use crate::engine::session::Session;
use crate::engine::transaction::Ending;
use crate::store::history;
use crate::sys::machine::Machine;
use crate::sys::{atomic, blob};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredKind {
    Cache,
    /// A change that displaced only what rigger had installed.
    History,
    /// A folder of the history that may hold the only copy of the user's work.
    Backup,
}

#[derive(Debug, Serialize)]
pub struct StoredItem {
    pub kind: StoredKind,
    pub path: PathBuf,
    pub bytes: u64,
}

#[derive(Debug, Serialize)]
pub struct Cleaning {
    pub deleted: Vec<StoredItem>,
    pub kept: Vec<StoredItem>,
}

/// Oldest first, so that an interrupted run leaves no gap in the history.
fn stored(machine: &Machine) -> Result<Vec<StoredItem>> {
    let cached = match fs_err::read_dir(machine.cache_dir()) {
        Err(error) if blob::is_absent(&error) => Vec::new(),
        entries => {
            entries?.map(|entry| Ok((StoredKind::Cache, entry?.path()))).collect::<Result<_>>()?
        }
    };
    let past = history::finished_dirs(machine)?.into_iter().map(|dir| {
        (if history::holds_work(&dir) { StoredKind::Backup } else { StoredKind::History }, dir)
    });
    let measure =
        |(kind, path): (StoredKind, PathBuf)| StoredItem { kind, bytes: size(&path), path };
    Ok(cached.into_iter().chain(past).map(measure).collect())
}

fn size(path: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| file.metadata().ok()).map(|metadata| metadata.len()).sum()
}

pub fn clean(
    session: &Session<'_>,
    kinds: &[StoredKind],
    show: impl FnOnce(&Cleaning),
) -> Result<(Cleaning, Ending)> {
    session.ensure_confirmable()?;
    let machine = &session.machine;
    let _lock = if RunLock::was_ever_taken(machine) { session.lock_if_writing()? } else { None };
    let (deleted, kept) = stored(machine)?.into_iter().partition(|it| kinds.contains(&it.kind));
    let cleaning = Cleaning { deleted, kept };
    show(&cleaning);
    // `undo` must not skip over what is deleted, so the backups that stay leave its reach too.
    let backups = cleaning.kept.iter().filter(|it| it.kind == StoredKind::Backup);
    let mut retired = backups.filter(|_| kinds.contains(&StoredKind::History));
    let ending = if session.options.dry_run {
        Ending::DryRun
    } else if cleaning.deleted.is_empty() {
        Ending::NothingToDo
    } else if session.options.yes || session.dialog.confirm("Delete these?")? {
        retired.try_for_each(|backup| history::retire(&backup.path))?;
        cleaning.deleted.iter().try_for_each(|it| delete(&it.path))?;
        Ending::Applied
    } else {
        Ending::Declined
    };
    Ok((cleaning, ending))
}

/// Under the other name, half of it can never be taken for the whole.
fn delete(path: &Path) -> Result<()> {
    let doomed = if atomic::is_staging(path) { path.to_owned() } else { atomic::staging(path) };
    if doomed != path {
        atomic::remove(&doomed)?;
        fs_err::rename(path, &doomed)?;
    }
    Ok(atomic::remove(&doomed)?)
}
