//! The assistants and helper programs on this machine, with their versions.

use std::path::PathBuf;

use serde::Serialize;

use crate::assistants::{self, version};
use crate::model::names::AssistantId;
use crate::sys::machine::Machine;
use crate::sys::parallel;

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
        let path = assistant.product.programs.iter().find_map(|name| machine.program(name));
        (id.as_str(), path, assistant.version_flag)
    };
    let helpers = HELPERS.map(|(name, flag)| (name, machine.program(name), Some(flag)));
    let wanted: Vec<_> = detected.iter().map(of_assistant).chain(helpers).collect();
    let mut found = parallel::on_threads(&wanted, wanted.len(), |(name, path, flag)| Program {
        name,
        version: path
            .as_deref()
            .zip(*flag)
            .and_then(|(path, flag)| version::of(machine, path, flag)),
        path: path.clone(),
    });
    let helpers = found.split_off(detected.len());
    (found, helpers)
}
