//! Runs a client's own commands.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::{faults, interrupt};
use crate::assistants::quirks::Job;
use crate::error::Failure;
use crate::{credentials, platform, progress};

/// Installing a plugin may fetch it; anything slower than this is stuck.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const TIMEOUT_VARIABLE: &str = "RIGGER_CLAUDE_TIMEOUT";
const MOST_AT_ONCE: usize = 4;
const POLL: Duration = Duration::from_millis(25);

/// Every call holds a lock on this file, which it gets as its standard input, for as long as it
/// lives. A run that recovers a killed one can thus wait for a call that outlived it.
fn marker(journal: &Path) -> PathBuf {
    journal.join("calls")
}

pub fn wait_for_orphans(journal: &Path) {
    let Ok(marker) = File::open(marker(journal)) else { return };
    let deadline = Instant::now() + Duration::from_secs(5);
    while marker.try_lock().is_err() && Instant::now() < deadline {
        std::thread::sleep(POLL);
    }
}

pub fn run_all(jobs: &[Job], journal: &Path) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let marker = File::options().read(true).append(true).create(true).open(marker(journal))?;
    let _ = marker.try_lock_shared();
    let progress = progress::bar(jobs.len() as u64, "Calling the assistant");
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    for batch in jobs.chunk_by(|a, b| a.stage == b.stage && a.concurrent && b.concurrent) {
        let next = AtomicUsize::new(0);
        let work = || {
            while let Some(job) = batch.get(next.fetch_add(1, Ordering::Relaxed)) {
                let outcome =
                    job.calls.iter().try_for_each(|args| call(job, args, &marker, journal));
                outcome.inspect_err(|_| next.store(batch.len(), Ordering::Relaxed))?;
                progress.inc(1);
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let helpers: Vec<_> =
                (1..batch.len().min(cores).min(MOST_AT_ONCE)).map(|_| scope.spawn(work)).collect();
            let own: Result<()> = work();
            helpers.into_iter().filter_map(|helper| helper.join().ok()).fold(own, Result::and)
        })?;
    }
    Ok(())
}

fn call(job: &Job, args: &[String], marker: &File, journal: &Path) -> Result<()> {
    interrupt::check()?;
    faults::point("call")?;
    let name = job.program.file_stem().unwrap_or_default().to_string_lossy();
    let shown = format!("{name} {}", args[..args.len().min(3)].join(" "));
    let mut output = tempfile::tempfile_in(journal)?;
    let mut command = Command::new(&job.program);
    command
        .args(args)
        .current_dir(&job.cwd)
        .stdin(marker.try_clone()?)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?);
    for (variable, value) in &job.env {
        match value {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    // Ctrl+C must not reach it halfway through a write; it is rigger that decides when it ends.
    let mut child = platform::in_own_group(&mut command)
        .spawn()
        .with_context(|| format!("cannot run `{shown}`"))?;
    let timeout = std::env::var(TIMEOUT_VARIABLE)
        .ok()
        .and_then(|seconds| seconds.parse().ok())
        .map_or(DEFAULT_TIMEOUT, Duration::from_secs);
    let (started, mut interrupted_at) = (Instant::now(), None);
    let status = loop {
        if let Some(status) = wait_timeout::ChildExt::wait_timeout(&mut child, POLL)? {
            break status;
        }
        let has_had_its_moment = interrupt::check().is_err()
            && interrupted_at.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1);
        if has_had_its_moment || started.elapsed() > timeout {
            platform::kill_group(&mut child);
            interrupt::check()?;
            let failure = Failure::environment(format!(
                "`{shown}` gave no answer within {} s",
                timeout.as_secs()
            ));
            return Err(failure
                .hint(format!("see whether `{name} --version` works, or raise {TIMEOUT_VARIABLE}"))
                .into());
        }
    };
    if status.success() {
        return Ok(());
    }
    let mut said = Vec::new();
    output.rewind()?;
    output.take(16 * 1024).read_to_end(&mut said)?;
    let said = String::from_utf8_lossy(&said);
    let lines = said
        .lines()
        .filter(|line| !line.trim().is_empty())
        .take(10)
        .map(|line| credentials::mask_assignments(line).into_owned());
    Err(Failure::environment(format!("`{shown}` failed ({status})")).details(lines).into())
}
