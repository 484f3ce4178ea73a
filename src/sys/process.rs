//! Runs another program to its end, or to a deadline.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use super::{interrupt, platform};

const POLL: Duration = Duration::from_millis(25);

/// Ends a program, with its process group, once its time is up or after a deferred Ctrl+C.
pub struct Deadline {
    timeout: Duration,
    started: Instant,
    grace: Duration,
    interrupted_at: Option<Instant>,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { timeout, started: Instant::now(), grace: Duration::ZERO, interrupted_at: None }
    }

    /// Gives the program this long to finish after Ctrl+C.
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    pub fn wait(&mut self, child: &mut Child) -> io::Result<ExitStatus> {
        self.wait_with_progress(child, || Ok(0))
    }

    /// The time starts again whenever `progress` gives a new number.
    pub fn wait_with_progress(
        &mut self,
        child: &mut Child,
        progress: impl Fn() -> io::Result<u64>,
    ) -> io::Result<ExitStatus> {
        let mut seen = 0;
        loop {
            if let Some(status) = child.wait_timeout(POLL)? {
                return Ok(status);
            }
            let now = progress()?;
            if now != seen {
                (seen, self.started) = (now, Instant::now());
            }
            self.enforce(child)?;
        }
    }

    /// Fails with `TimedOut` if it had to end the program.
    pub fn enforce(&mut self, child: &mut Child) -> io::Result<()> {
        let is_interrupted = interrupt::check().is_err()
            && self.interrupted_at.get_or_insert_with(Instant::now).elapsed() >= self.grace;
        if !is_interrupted && self.started.elapsed() < self.timeout {
            return Ok(());
        }
        platform::kill_group(child);
        let message = format!("no answer within {} s", self.timeout.as_secs_f32());
        Err(io::Error::new(io::ErrorKind::TimedOut, message))
    }
}

/// Gives the program no input. At the deadline it is ended with all that it started.
pub fn run(command: &mut Command, timeout: Duration) -> io::Result<ExitStatus> {
    let mut child = platform::in_own_group(command.stdin(Stdio::null())).spawn()?;
    Deadline::after(timeout).wait(&mut child)
}

/// What the program prints, on either stream, if it succeeds in time.
pub fn answer(command: &mut Command, timeout: Duration) -> Option<String> {
    let file = tempfile::tempfile().ok()?;
    command.stdout(file.try_clone().ok()?).stderr(file.try_clone().ok()?);
    run(command, timeout).ok().filter(ExitStatus::success)?;
    read_back(file, 64 * 1024).ok()
}

/// The first `limit` bytes that a program wrote to `file`.
pub fn read_back(mut file: File, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
