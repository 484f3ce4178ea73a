//! The commands around the pipeline: resource verbs, `init`, `config`, `info`, and the manuals.

mod config;
mod info;
mod init;
mod manual;
mod output;
mod resources;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Sandbox, read, read_json, write};

const APPLY: &str = "--assistant opencode --yes";

fn config_file(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".config/agent-rigger/config.json")
}

/// The sorted ids that a command lists.
fn listed(sandbox: &Sandbox, command: &str) -> Vec<String> {
    let listing = sandbox.rigger(&format!("{command} --json")).ok().json();
    let id = |entry: &Value| entry["id"].as_str().unwrap().to_owned();
    let mut ids: Vec<_> = listing["entries"].as_array().unwrap().iter().map(id).collect();
    ids.sort();
    ids
}
