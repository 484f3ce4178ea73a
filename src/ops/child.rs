//! Runs another program to its end, or to a deadline.

use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};
use wait_timeout::ChildExt;

use crate::platform;

/// Gives the program no input. At the deadline it is ended with all that it started.
pub fn run(command: &mut Command, timeout: Duration) -> Result<ExitStatus> {
    let mut child = platform::in_own_group(command.stdin(Stdio::null())).spawn()?;
    let Some(status) = child.wait_timeout(timeout)? else {
        platform::kill_group(&mut child);
        bail!("it did not finish within {} s", timeout.as_secs())
    };
    Ok(status)
}

/// Maps each item on a thread of its own, for work that waits on other programs.
pub fn side_by_side<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.iter().map(|item| scope.spawn(|| work(item))).collect();
        let join = |thread: std::thread::ScopedJoinHandle<'_, U>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    })
}
