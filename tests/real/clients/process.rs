//! Runs a client so that neither it nor anything it starts can outlast the test.

use std::fs;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rigger::testing::platform;
use tempfile::NamedTempFile;

use crate::support::sandbox::Run;

const TIMEOUT: Duration = Duration::from_secs(180);

/// Dropping it kills its process group.
pub struct Running {
    pub child: Child,
    /// Files, as a pipe stays open for as long as any descendant lives.
    streams: [NamedTempFile; 2],
    title: String,
}

pub fn run(command: &mut Command) -> Run {
    Running::start(command).wait_for(|_| false)
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let streams = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(streams[0].reopen().unwrap()).stderr(streams[1].reopen().unwrap());
        let title = format!("{:?} {:?}", command.get_program(), command.get_args());
        let child = platform::in_own_group(command).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("{title}: {error}")), streams, title }
    }

    /// Waits until the process has exited or its output so far is enough.
    pub fn wait_for(&mut self, is_enough: impl Fn(&Run) -> bool) -> Run {
        let started = Instant::now();
        loop {
            let status = self.child.try_wait().unwrap();
            let [stdout, stderr] = self.streams.each_ref().map(|file| {
                console::strip_ansi_codes(&String::from_utf8_lossy(&fs::read(file).unwrap()))
                    .into_owned()
            });
            let run = Run { code: status.and_then(|status| status.code()), stdout, stderr };
            if status.is_some() || is_enough(&run) {
                return run;
            }
            assert!(started.elapsed() < TIMEOUT, "{} timed out:\n{}", self.title, run.output());
            std::thread::sleep(Duration::from_millis(25));
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        platform::kill_group(&mut self.child);
    }
}
