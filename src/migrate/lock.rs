//! agent-rigger's lock file, which names the process that is writing.

use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;

use crate::model::error::Failure;
use crate::sys::machine::Machine;
use crate::sys::{blob, platform};

#[derive(Deserialize)]
struct LegacyRunLock {
    pid: u32,
}

pub fn path(machine: &Machine) -> PathBuf {
    machine.own_dir().join("state.json.lock")
}

/// The process that the lock names, while it is running.
fn holder(machine: &Machine) -> Option<u32> {
    let LegacyRunLock { pid } =
        serde_json::from_str(&blob::read_text(&path(machine)).ok()??).ok()?;
    (pid != std::process::id() && platform::is_running(pid)).then_some(pid)
}

pub fn ensure_free(machine: &Machine) -> Result<()> {
    let Some(pid) = holder(machine) else { return Ok(()) };
    let hint = format!(
        "wait for it to end; if that process is another program, delete {}",
        path(machine).display()
    );
    Err(Failure::environment(format!("agent-rigger is running, as process {pid}"))
        .hint(hint)
        .into())
}
