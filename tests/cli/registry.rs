//! `server.json`, the registry, and `search`. The registry is always a mock on loopback.

mod adding;
mod files;
mod search;

use serde_json::{Value, json};

use crate::support::http_server::HttpServer;
use crate::support::registry::{MockRegistry, npm_server};
use crate::support::sandbox::*;
use crate::support::terminal::{DOWN, ENTER, Terminal};

const HERE: &str = "--assistant cursor --scope project";

/// The server as Cursor has it in the project.
fn written(sandbox: &Sandbox, name: &str) -> Value {
    read_json(sandbox.project.join(".cursor/mcp.json"))["mcpServers"][name].clone()
}

fn command_line(sandbox: &Sandbox) -> String {
    let server = written(sandbox, "weather");
    let words = [&server["command"]].into_iter().chain(server["args"].as_array().unwrap());
    words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn weather(packages: Value, remotes: Value) -> Value {
    let name = "io.github.acme/weather-mcp";
    json!({ "name": name, "version": "1.2.0", "packages": packages, "remotes": remotes })
}

fn package(kind: &str, identifier: &str, more: Value) -> Value {
    let mut package = json!({ "registryType": kind, "identifier": identifier, "version": "1.2.0" });
    package.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    package
}

/// A machine on which only these launchers are on `PATH`.
fn with_programs(programs: &[&str]) -> Sandbox {
    let mut sandbox = Sandbox::new();
    for program in programs {
        write_executable(sandbox.bin.join(program), "#!/bin/sh\n");
    }
    for tool in ["git", "stty"] {
        std::os::unix::fs::symlink(which::which(tool).unwrap(), sandbox.bin.join(tool)).unwrap();
    }
    sandbox.set("PATH", sandbox.bin.clone());
    sandbox
}
