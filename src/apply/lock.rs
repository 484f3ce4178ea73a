//! The lock that lets one run write at a time. The system releases it when the run ends.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::machine::Machine;
use crate::platform;

pub struct RunLock {
    _file: File,
}

fn path(machine: &Machine) -> PathBuf {
    machine.own_dir().join("run.lock")
}

impl RunLock {
    /// Until some run has made the file, none has written, and a plan needs no lock.
    pub fn was_ever_taken(machine: &Machine) -> bool {
        path(machine).exists()
    }

    pub fn acquire(machine: &Machine, on_wait: impl FnOnce()) -> Result<Self> {
        let (path, folder) = (path(machine), machine.own_dir());
        let open = || {
            folder.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            platform::create_private_dir(&folder)?;
            let file = File::options().create(true).append(true).open(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    on_wait();
                    file.lock()?;
                }
                outcome => outcome?,
            }
            std::io::Result::Ok(file)
        };
        Ok(Self { _file: open().with_context(|| format!("cannot lock {}", path.display()))? })
    }
}
