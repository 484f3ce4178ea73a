//! The assistants and helper programs on this machine, with their versions.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::Serialize;

use crate::machine::{FOLDER_VARIABLES, Machine};
use crate::names::AssistantId;
use crate::ops::child;
use crate::{assistants, blob};

const TIMEOUT: Duration = Duration::from_secs(10);
const HELPERS: [(&str, &str); 4] =
    [("git", "--version"), ("glab", "--version"), ("gitleaks", "version"), ("trivy", "--version")];

#[derive(Debug, Clone, Serialize)]
pub struct Program {
    pub name: &'static str,
    /// `None` where it is not on `PATH`.
    pub path: Option<PathBuf>,
    pub version: Option<String>,
}

/// The detected assistants, and every helper program.
pub fn survey(machine: &Machine) -> (Vec<Program>, Vec<Program>) {
    let detected = assistants::detected(machine);
    let of_assistant = |id: &AssistantId| {
        let assistant = assistants::get(*id);
        let path = assistant.programs().iter().find_map(|name| machine.program(name));
        (id.as_str(), path, assistant.version_flag())
    };
    let helpers = HELPERS.map(|(name, flag)| (name, machine.program(name), Some(flag)));
    let wanted: Vec<_> = detected.iter().map(of_assistant).chain(helpers).collect();
    let mut found = child::side_by_side(&wanted, |(name, path, flag)| Program {
        name,
        version: path.as_deref().zip(*flag).and_then(|(path, flag)| version(path, flag)),
        path: path.clone(),
    });
    let helpers = found.split_off(detected.len());
    (found, helpers)
}

/// Some clients make their folders even for this, so each is given a home that is thrown away.
fn version(program: &Path, flag: &str) -> Option<String> {
    let home = tempfile::tempdir().ok()?;
    let answer = home.path().join("answer");
    let mut command = Command::new(program);
    command.arg(flag).current_dir(home.path()).stderr(Stdio::null());
    command.stdout(std::fs::File::create(&answer).ok()?);
    command.envs(["HOME", "USERPROFILE"].map(|name| (name, home.path())));
    command.envs(FOLDER_VARIABLES.iter().map(|name| (name, home.path())));
    child::run(&mut command, TIMEOUT).ok().filter(|status| status.success())?;
    number_in(&blob::read_text(&answer).ok()??)
}

fn number_in(answer: &str) -> Option<String> {
    let words = answer.split_whitespace().map(|word| word.trim_matches(['v', '.', ',']));
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    numbers.find(|word| word.contains('.')).map(str::to_owned)
}
