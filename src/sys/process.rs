//! Runs another program to its end, or to a deadline.

use std::io::{self, Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use wait_timeout::ChildExt;

use super::platform;

/// Gives the program no input. At the deadline it is ended with all that it started.
pub fn run(command: &mut Command, timeout: Duration) -> Result<ExitStatus> {
    let mut child = platform::in_own_group(command.stdin(Stdio::null())).spawn()?;
    let Some(status) = child.wait_timeout(timeout)? else {
        platform::kill_group(&mut child);
        bail!("it did not finish within {} s", timeout.as_secs())
    };
    Ok(status)
}

/// What the program prints, on either stream, if it succeeds in time.
pub fn answer(command: &mut Command, timeout: Duration) -> Option<String> {
    let mut file = tempfile::tempfile().ok()?;
    command.stdout(file.try_clone().ok()?).stderr(file.try_clone().ok()?);
    run(command, timeout).ok().filter(ExitStatus::success)?;
    file.rewind().ok()?;
    io::read_to_string(file.take(64 * 1024)).ok()
}
