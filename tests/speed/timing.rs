//! Runs commands in turn, so that the machine's moods fall on all of them alike.

use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::support::sandbox::{Run, Sandbox};

/// A row stops early once it has used this much time.
const BUDGET: Duration = Duration::from_secs(6);
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 15;

/// ext4 is slow to reuse the inodes of files just deleted, so nothing is deleted until the end.
static FINISHED: Mutex<Vec<Trial>> = Mutex::new(Vec::new());

pub fn clean_up() {
    FINISHED.lock().unwrap().clear();
}

/// Commands that are timed together, in lanes that run at once, on a machine prepared for them.
pub struct Trial {
    sandbox: Sandbox,
    lanes: Vec<Vec<Command>>,
}

pub type Contender<'a> = &'a dyn Fn() -> Trial;

impl Trial {
    pub fn of(sandbox: Sandbox, lanes: impl FnOnce(&Sandbox) -> Vec<Vec<Command>>) -> Self {
        Self { lanes: lanes(&sandbox), sandbox }
    }

    pub fn single(sandbox: Sandbox, command: impl FnOnce(&Sandbox) -> Command) -> Self {
        Self::of(sandbox, |sandbox| vec![vec![command(sandbox)]])
    }

    pub fn rigger(sandbox: Sandbox, line: &str) -> Self {
        Self::single(sandbox, |sandbox| sandbox.rigger_command(line))
    }

    fn time(&mut self) -> Duration {
        // Otherwise the first fsync would pay for writing the preparation to disk.
        Command::new("sync").status().unwrap();
        let run_lane = |lane: &mut Vec<Command>| {
            for command in lane {
                let output = command.stdout(Stdio::null()).output().unwrap();
                assert!(
                    output.status.success(),
                    "{command:?}\n{}",
                    String::from_utf8_lossy(&output.stderr)
                );
            }
        };
        let (first, others) = self.lanes.split_first_mut().unwrap();
        let started = Instant::now();
        std::thread::scope(|scope| {
            for lane in others {
                scope.spawn(|| run_lane(lane));
            }
            run_lane(first);
        });
        started.elapsed()
    }

    /// The peak resident memory of its one command, in MiB, as GNU time reports it.
    pub fn peak_memory(self) -> f64 {
        let command = &self.lanes[0][0];
        let mut measured = self.sandbox.command("/usr/bin/time");
        measured.args(["-f", "%M"]).arg(command.get_program()).args(command.get_args());
        let report = Run::of(&mut measured).ok().stderr;
        FINISHED.lock().unwrap().push(self);
        report.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

/// The median time of each contender, in milliseconds.
pub fn medians(contenders: &[Contender<'_>]) -> Vec<f64> {
    let started = Instant::now();
    let mut times = vec![Vec::new(); contenders.len()];
    while times[0].len() < FEWEST_RUNS || (times[0].len() < MOST_RUNS && started.elapsed() < BUDGET)
    {
        for (contender, times) in contenders.iter().zip(&mut times) {
            let mut trial = contender();
            times.push(trial.time());
            FINISHED.lock().unwrap().push(trial);
        }
    }
    let median = |mut times: Vec<Duration>| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1000.0
    };
    times.into_iter().map(median).collect()
}

pub fn milliseconds(time: f64) -> String {
    if time < 100.0 { format!("{time:.1}") } else { format!("{time:.0}") }
}
