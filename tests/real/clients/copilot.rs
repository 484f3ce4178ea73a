//! Copilot CLI.

use super::model::Conversation;
use super::{Servers, command, event, names, process, run};
use crate::support::sandbox::Sandbox;

pub fn servers(sandbox: &Sandbox) -> Servers {
    let loaded = event(&prompt(sandbox).run, "type", "session.mcp_servers_loaded");
    Servers::from_json(&loaded["data"]["servers"], |server| server["status"] == "connected")
}

pub fn skills(sandbox: &Sandbox) -> Vec<String> {
    names(&run(sandbox, "copilot skill list --json").ok().json())
}

/// The paths of its instruction files; those of the project are relative.
pub fn instructions(sandbox: &Sandbox) -> Vec<String> {
    let files = run(sandbox, "copilot instruction list --json").ok().json();
    let paths = files.as_array().unwrap().iter().map(|file| file["sourcePath"].as_str().unwrap());
    paths.map(str::to_owned).collect()
}

/// Trusts the project for this run. The run fails once the prompt is sent.
pub fn prompt(sandbox: &Sandbox) -> Conversation {
    Conversation::hold(None, |url| {
        let mut session = command(sandbox, "copilot -p hi --output-format json --trust-folder");
        session.envs([("COPILOT_OFFLINE", "true"), ("COPILOT_MODEL", "mock")]);
        process::run(session.env("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1")))
    })
}
