//! rigger on a pseudo-terminal, with a record of everything that the terminal was sent.

use std::time::{Duration, Instant};

use rexpect::session::PtySession;

use super::sandbox::{RIGGER, Run, Sandbox};

pub const ENTER: &str = "\r";
pub const DOWN: &str = "\x1b[B";
pub const ESCAPE: &str = "\x1b";
pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";

const TIMEOUT: Duration = Duration::from_secs(60);

/// rexpect turns echo off, which would hide a leak. The shell outlives a Ctrl+C to report.
const WRAPPER: &str = r#"trap : INT; stty echo rows "$1" cols "$2"; shift 2; before=$(stty -g)
"$@"; code=$?; [ "$before" = "$(stty -g)" ] && echo "restored, exit $code" || echo spoilt"#;

pub struct Terminal {
    session: PtySession,
    seen: String,
}

impl Terminal {
    pub fn start(sandbox: &Sandbox, line: &str) -> Self {
        Self::sized(sandbox, line, 24, 80)
    }

    pub fn sized(sandbox: &Sandbox, line: &str, rows: u16, columns: u16) -> Self {
        Self::running(sandbox, &[RIGGER], line, rows, columns)
    }

    /// With `file` on stdin.
    pub fn piped(sandbox: &Sandbox, file: &str, line: &str) -> Self {
        Self::running(sandbox, &["sh", "-c", r#"cat "$0" | "$@""#, file, RIGGER], line, 24, 80)
    }

    fn running(sandbox: &Sandbox, program: &[&str], line: &str, rows: u16, columns: u16) -> Self {
        let mut command = sandbox.command("/bin/sh");
        command.args(["-c", WRAPPER, "sh", &rows.to_string(), &columns.to_string()]).args(program);
        command.args(shlex::split(line).unwrap()).stdin(std::process::Stdio::inherit());
        let session =
            rexpect::session::spawn_command(command, Some(TIMEOUT.as_millis() as u64)).unwrap();
        Self { session, seen: String::new() }
    }

    /// Waits for ASCII text that comes after whatever was last waited for.
    #[track_caller]
    pub fn sees(mut self, text: &str) -> Self {
        // rexpect's own wait sleeps a tenth of a second at a time, which is most of a test.
        let (start, started) = (self.seen.len(), Instant::now());
        while !self.seen[start..].ends_with(text) {
            match self.session.try_read() {
                Some(c) => self.seen.push(c),
                None if started.elapsed() < TIMEOUT => std::thread::sleep(Duration::from_millis(2)),
                None => panic!("{text:?} never came after:\n{}", self.seen),
            }
        }
        self
    }

    /// Sends the keys at once, as a paste does.
    pub fn types(mut self, keys: &str) -> Self {
        self.session.send(keys).and_then(|_| self.session.flush()).unwrap();
        self
    }

    /// Waits for the first frame after `question`, then answers it.
    #[track_caller]
    pub fn answers(self, question: &str, keys: &str) -> Self {
        self.sees(question).drawn().types(keys)
    }

    /// Waits until a frame is complete.
    #[track_caller]
    pub fn drawn(self) -> Self {
        self.sees("\x1b[?25h")
    }

    /// Waits for the end, and checks that the terminal's modes and its cursor are as they were.
    #[track_caller]
    pub fn end(mut self) -> Run {
        let rest = self.session.exp_eof().unwrap_or_else(|error| panic!("{error}\n{}", self.seen));
        let seen = self.seen + &rest;
        assert!(seen.rfind("\x1b[?25l") <= seen.rfind("\x1b[?25h"), "hidden cursor:\n{seen}");
        let (_, code) = seen.rsplit_once("restored, exit ").expect(&seen);
        Run { code: code.trim().parse().ok(), stdout: seen, stderr: String::new() }
    }
}
