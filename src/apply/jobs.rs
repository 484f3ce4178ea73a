//! Runs a client's own commands.

use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use super::faults;
use crate::assistants::quirks::Job;
use crate::model::error::Failure;
use crate::security::credentials;
use crate::sys::process::{self, Deadline};
use crate::sys::{interrupt, parallel, platform, progress};

/// Installing a plugin may fetch it; anything slower than this is stuck.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const TIMEOUT_VARIABLE: &str = "RIGGER_CLAUDE_TIMEOUT";
const MOST_AT_ONCE: usize = 4;
const POLL: Duration = Duration::from_millis(25);
/// How long a call may still run after Ctrl+C.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);
/// How long a call that outlived its run is given to finish.
const ORPHAN_GRACE: Duration = Duration::from_secs(3);

/// How long one call of a client's program may take.
pub fn call_timeout() -> Result<Duration, Failure> {
    let Some(value) = std::env::var_os(TIMEOUT_VARIABLE).filter(|value| !value.is_empty()) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let seconds = value.to_string_lossy().trim().parse().ok().filter(|seconds| *seconds > 0);
    seconds.map(Duration::from_secs).ok_or_else(|| {
        Failure::request(format!("{TIMEOUT_VARIABLE} must be a whole number of seconds above 0"))
    })
}

/// Holds a file for each running call, named after its process. The call has it as its standard
/// input, locked, so the lock lasts as long as the call does, even if rigger is killed.
fn calls_dir(journal: &Path) -> PathBuf {
    journal.join("calls")
}

/// Makes sure that no call of a killed run writes after its rollback.
pub fn end_orphans(journal: &Path) {
    let deadline = Instant::now() + ORPHAN_GRACE;
    for entry in std::fs::read_dir(calls_dir(journal)).into_iter().flatten().flatten() {
        let Ok(marker) = File::open(entry.path()) else { continue };
        let ends_by = |deadline| loop {
            match marker.try_lock() {
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => break false,
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
                _ => break true,
            }
        };
        if !ends_by(deadline)
            && let Ok(leader) = entry.file_name().to_string_lossy().parse()
        {
            platform::kill_orphaned_group(leader);
            ends_by(Instant::now() + ORPHAN_GRACE);
        }
        let _ = std::fs::remove_file(entry.path());
    }
}

pub fn run_all(jobs: &[Job], journal: &Path) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    fs_err::create_dir_all(calls_dir(journal))?;
    let progress = progress::bar(jobs.len() as u64, "Calling the assistant");
    let at_once = parallel::cores().min(MOST_AT_ONCE);
    for batch in jobs.chunk_by(|a, b| a.stage == b.stage && a.concurrent && b.concurrent) {
        parallel::try_on_threads(batch, at_once, |job| {
            job.calls.iter().try_for_each(|args| call(job, args, journal))?;
            progress.inc(1);
            anyhow::Ok(())
        })?;
    }
    Ok(())
}

fn call(job: &Job, args: &[String], journal: &Path) -> Result<()> {
    interrupt::check()?;
    faults::point("call")?;
    let output = tempfile::tempfile_in(journal)?;
    let timeout = call_timeout()?;
    let (mut child, _marker) = spawn(job, args, &output, journal)?;
    let name = job.program.file_stem().unwrap_or_default().to_string_lossy();
    let shown = format!("{name} {}", args[..args.len().min(3)].join(" "));
    let status = match Deadline::after(timeout).with_grace(INTERRUPT_GRACE).wait(&mut child) {
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            interrupt::check()?;
            return Err(Failure::environment(format!("`{shown}` gave {error}"))
                .hint(format!("see whether `{name} --version` works, or raise {TIMEOUT_VARIABLE}"))
                .into());
        }
        outcome => outcome?,
    };
    if status.success() {
        return Ok(());
    }
    let said = process::read_back(output, 16 * 1024)?;
    let lines = said
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(10)
        .map(|line| credentials::mask_assignments(line).into_owned());
    Err(Failure::environment(format!("`{shown}` failed ({status})")).details(lines).into())
}

/// Starts the call, and gives its file in [`calls_dir`].
fn spawn(job: &Job, args: &[String], output: &File, journal: &Path) -> Result<(Child, TempPath)> {
    let (mut input, marker) = NamedTempFile::new_in(calls_dir(journal))?.into_parts();
    input.write_all(job.input.as_bytes())?;
    input.rewind()?;
    let _ = input.try_lock_shared();
    let mut command = Command::new(&job.program);
    command
        .args(args)
        .current_dir(&job.cwd)
        .stdin(input)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    for (variable, value) in &job.env {
        match value {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    // Ctrl+C must not reach it halfway through a write; it is rigger that decides when it ends.
    let child = platform::in_own_group(&mut command)
        .spawn()
        .with_context(|| format!("cannot run {}", job.program.display()))?;
    let named = marker.with_file_name(child.id().to_string());
    // The call runs by now, so it is waited for whether or not it can be found again.
    let renamed = std::fs::rename(&marker, &named).and_then(|()| TempPath::try_from_path(named));
    Ok((child, renamed.unwrap_or(marker)))
}
