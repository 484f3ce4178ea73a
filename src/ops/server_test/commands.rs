//! Runs secret commands and header helpers under the test's timeout, and leaves none running.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use crate::engine::secrets::{self, Printed};
use crate::sys::memo::Memo;
use crate::sys::platform;
use crate::sys::process::Deadline;

type CommandOutput = Result<Printed, String>;

pub struct SecretCommands {
    timeout: Duration,
    /// By script, folder and `PATH`, so that a password manager asks once for all assistants.
    secrets: Memo<(String, PathBuf, Option<String>), Arc<OnceLock<CommandOutput>>>,
}

impl SecretCommands {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, secrets: Memo::default() }
    }

    pub fn run_once(
        &self,
        script: &str,
        variables: &BTreeMap<String, String>,
        cwd: &Path,
    ) -> io::Result<Printed> {
        let path = variables.get("PATH").cloned();
        let slot = self.secrets.get((script.to_owned(), cwd.to_owned(), path), Arc::default);
        let outcome =
            slot.get_or_init(|| self.run(script, variables, cwd).map_err(|it| it.to_string()));
        outcome.clone().map_err(io::Error::other)
    }

    pub fn run(
        &self,
        script: &str,
        variables: &BTreeMap<String, String>,
        cwd: &Path,
    ) -> io::Result<Printed> {
        let mut command = secrets::shell(script);
        command.env_clear().envs(variables).current_dir(cwd);
        let mut child = platform::in_own_group(&mut command).spawn()?;
        let stdout = child.stdout.take();
        let reader = thread::spawn(move || secrets::read_output(stdout));
        let mut deadline = Deadline::after(self.timeout);
        let status = deadline.wait(&mut child)?;
        // A program that the command left running may hold the pipe open.
        while !reader.is_finished() {
            deadline.enforce(&mut child)?;
            thread::sleep(Duration::from_millis(2));
        }
        let bytes = reader.join().map_err(|_| io::Error::other("the output was lost"))??;
        Ok(Printed { status, bytes })
    }
}
