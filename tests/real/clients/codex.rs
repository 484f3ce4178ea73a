//! Codex CLI.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::model::Conversation;
use super::process::Running;
use super::{Servers, command, json_lines, names, run};
use crate::support::sandbox::{Run, Sandbox, write};

/// Does what a person does when asked; until then Codex ignores the project's config.
pub fn trust_project(sandbox: &Sandbox) {
    let path = sandbox.home.join(".codex/config.toml");
    let before = std::fs::read_to_string(&path).unwrap_or_default();
    let project = json!(sandbox.project);
    write(path, format!("{before}\n[projects.{project}]\ntrust_level = \"trusted\"\n"));
}

pub fn servers(sandbox: &Sandbox) -> Servers {
    let mut app = AppServer::start(sandbox);
    // Only a thread has a working folder, and so the project's servers.
    let started = app.request("thread/start", json!({"cwd": sandbox.project}));
    let result = app.request("mcpServerStatus/list", json!({"threadId": started["thread"]["id"]}));
    Servers::from_json(&result["data"], |server| {
        server["serverInfo"].is_object() && server["toolsError"].is_null()
    })
}

pub fn skills(sandbox: &Sandbox) -> Vec<String> {
    let result =
        AppServer::start(sandbox).request("skills/list", json!({"cwds": [sandbox.project]}));
    names(&result["data"][0]["skills"])
}

/// Codex can print its prompt, so no model takes part.
pub fn prompt(sandbox: &Sandbox) -> Conversation {
    let run = run(sandbox, "codex debug prompt-input").ok();
    Conversation { requests: vec![run.json()], run }
}

/// A running `codex app-server`.
pub struct AppServer {
    process: Running,
    last_id: u64,
}

impl AppServer {
    pub fn start(sandbox: &Sandbox) -> Self {
        let process = Running::start(command(sandbox, "codex app-server").stdin(Stdio::piped()));
        let mut app = Self { process, last_id: 0 };
        app.request("initialize", json!({"clientInfo": {"name": "test", "version": "1"}}));
        app.send(json!({"method": "initialized"}));
        app
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let id = self.last_id;
        self.send(json!({"id": id, "method": method, "params": params}));
        let reply = |run: &Run| json_lines(&run.stdout).find(|message| message["id"] == id);
        let run = self.process.wait_for(|run| reply(run).is_some());
        let result = reply(&run).and_then(|reply| reply.get("result").cloned());
        result.unwrap_or_else(|| panic!("{method} failed:\n{}", run.output()))
    }

    fn send(&mut self, message: Value) {
        // If it has exited, its output says why.
        let _ = writeln!(self.process.child.stdin.as_mut().unwrap(), "{message}");
    }
}
