//! The stdio transport: a child process, and everything that it starts.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::link::{self, Incoming, Message, Outgoing, Wire, wait_until};
use super::problem::{ProbeProblem, ProblemKind};
use crate::sys::parallel::locked;
use crate::sys::platform;

/// How long a server may take to leave after its input has ended.
const AFTER_END_OF_INPUT: Duration = Duration::from_millis(500);
/// How long it may take after it is asked to stop. `docker run` uses this to stop its container.
const AFTER_REQUEST: Duration = Duration::from_secs(2);
const STDERR_KEPT: usize = 64 * 1024;

pub struct Process {
    child: Child,
    stderr: Arc<Mutex<Tail>>,
    stderr_reader: JoinHandle<()>,
}

impl Process {
    pub fn start(
        program: &str,
        args: &[String],
        env: &[(String, String)],
        cwd: &Path,
        wire: Wire,
    ) -> Result<Self, ProbeProblem> {
        let cannot_start = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => {
                ProbeProblem::new(format!("the interpreter of {program} was not found"))
                    .hint("check the script's #! line, and that its lines do not end in CRLF")
            }
            _ => ProbeProblem::new(format!("cannot start {program}: {error}")),
        };
        let cwd = std::path::absolute(cwd).map_err(cannot_start)?;
        let mut command = Command::new(locate(program, env, &cwd)?);
        command.args(args).env_clear().envs(env.iter().cloned()).current_dir(cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = platform::in_own_group(&mut command).spawn().map_err(cannot_start)?;

        let (stdin, stdout, errors) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let stderr = Arc::new(Mutex::new(Tail::default()));
        let tail = Arc::clone(&stderr);
        thread::spawn(move || stdin.map(|pipe| write_messages(pipe, wire.to_send)));
        thread::spawn(move || stdout.map(|pipe| read_messages(pipe, wire.received)));
        let stderr_reader =
            thread::spawn(move || errors.into_iter().for_each(|pipe| keep_tail(pipe, &tail)));
        Ok(Self { child, stderr, stderr_reader })
    }

    pub fn exit_status(&mut self, wait: Duration) -> Option<ExitStatus> {
        wait_until(wait, || !matches!(self.child.try_wait(), Ok(None)));
        self.child.try_wait().ok().flatten()
    }

    /// Ends the whole group, politely first, and returns the end of its stderr.
    pub fn stop(mut self) -> String {
        self.exit_status(AFTER_END_OF_INPUT);
        platform::ask_group_to_stop(&self.child);
        if !wait_until(AFTER_REQUEST, || platform::group_has_ended(&mut self.child)) {
            platform::kill_group(&mut self.child);
        }
        wait_until(AFTER_END_OF_INPUT, || self.stderr_reader.is_finished());
        locked(&self.stderr).text()
    }
}

/// Searches the server's own `PATH`, with the extensions that Windows implies (`npx.cmd`).
fn locate(program: &str, env: &[(String, String)], cwd: &Path) -> Result<PathBuf, ProbeProblem> {
    if !cwd.is_dir() {
        return Err(ProbeProblem::new(format!("the working folder {} is missing", cwd.display())));
    }
    let is_path =
        |name: &str| name == "PATH" || !platform::IS_UNIX && name.eq_ignore_ascii_case("PATH");
    let own = env.iter().rfind(|(name, _)| is_path(name)).map(|(_, value)| OsString::from(value));
    which::which_in(program, own.or_else(|| std::env::var_os("PATH")), cwd).map_err(|_| {
        if program.contains(std::path::is_separator) && cwd.join(program).is_file() {
            return ProbeProblem::new(format!("{program} is not executable"))
                .hint("check its permissions");
        }
        ProbeProblem::new(format!("command not found: {program}"))
            .hint("install it, or add its folder to PATH")
    })
}

fn write_messages(mut stdin: impl Write, messages: Receiver<Outgoing>) -> io::Result<()> {
    messages.iter().try_for_each(|sent| stdin.write_all(format!("{}\n", sent.body).as_bytes()))
}

fn read_messages(stdout: impl Read, received: SyncSender<Incoming>) {
    let mut stdout = BufReader::new(stdout);
    loop {
        let incoming = match link::read_line(&mut stdout) {
            Ok(line) if line.trim_ascii().is_empty() => continue,
            Ok(line) => Message::parse(&line).ok_or_else(|| {
                ProbeProblem::of(
                    ProblemKind::Noise,
                    format!("noise on stdout: {}", String::from_utf8_lossy(&line)),
                )
            }),
            Err(problem) => Err(problem),
        };
        let is_last = incoming.as_ref().is_err_and(|problem| problem.kind != ProblemKind::Noise);
        if received.send(incoming).is_err() || is_last {
            break;
        }
    }
    // Closing the pipe now would add a broken-pipe error to what the server has to say.
    let _ = io::copy(&mut stdout, &mut io::sink());
}

fn keep_tail(mut stderr: impl Read, tail: &Mutex<Tail>) {
    let mut chunk = [0; 8192];
    while let Ok(length @ 1..) = stderr.read(&mut chunk) {
        locked(tail).push(&chunk[..length]);
    }
}

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl Tail {
    fn push(&mut self, chunk: &[u8]) {
        self.bytes.extend(chunk);
        let excess = self.bytes.len().saturating_sub(STDERR_KEPT);
        self.bytes.drain(..excess);
        self.is_cut |= excess > 0;
    }

    /// Leaves out a line that lost its start: half a secret would not be recognised.
    fn text(&mut self) -> String {
        let text = String::from_utf8_lossy(self.bytes.make_contiguous());
        if self.is_cut { text.split_once('\n').unwrap_or_default().1.into() } else { text.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_lost_its_start_is_left_out() {
        let mut tail = Tail::default();
        tail.push(&[b'x'; STDERR_KEPT]);
        tail.push(b"\nlast\n");
        assert_eq!(tail.text(), "last\n");
    }
}
