//! An assistant that is opened in a subfolder gives a server the project's root.

use serde_json::json;

use crate::clients::{self, Servers, claude, codex, copilot, gemini, opencode, opencode2};
use crate::support::catalog::TestCatalog;
use crate::support::everything::for_all;
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::{RIGGER, Sandbox};

fn gets_the_root(assistant: &str, servers: fn(&Sandbox) -> Servers, scopes: &[&str]) {
    for scope in scopes {
        let mut sandbox = clients::sandbox();
        rigger::testing::platform::symlink(RIGGER.as_ref(), &sandbox.bin.join("rigger")).unwrap();
        let root = sandbox.project.clone();
        sandbox.git(&root, "init -q");
        codex::trust_project(&sandbox);
        let server = StdioServer::new(&sandbox, "--report DATA '${workspaceFolder}'");
        let env = json!({ "DATA": "${DATA}" });
        let setting = json!({ "ref": "DATA", "type": "directory", "default": "data" });
        TestCatalog::new(&sandbox, "team")
            .server("rooted", json!({ "command": server.command, "args": server.args, "env": env }))
            .with(for_all())
            .with(json!({ "settings": [setting] }));
        let install = format!("install ../team --assistant {assistant} --scope {scope} --yes");
        sandbox.rigger(&format!("{install} --test")).ok().says("1 passed");

        sandbox.project = root.join("src/deep");
        std::fs::create_dir_all(&sandbox.project).unwrap();
        servers(&sandbox).assert_connected(&["rooted"]);
        let call = server.starts().pop().unwrap();
        assert_eq!(call.cwd, sandbox.project);
        assert_eq!(call.args.last().unwrap(), root.to_str().unwrap());
        assert_eq!(call.env["DATA"], root.join("data").to_str().unwrap());
    }
}

const BOTH: &[&str] = &["user", "project"];

#[test]
fn claude_code() {
    gets_the_root("claude", claude::servers, BOTH);
}

#[test]
fn opencode() {
    gets_the_root("opencode", opencode::servers, BOTH);
}

#[test]
fn opencode_2() {
    gets_the_root("opencode", |sandbox| opencode2::Service::start(sandbox).servers(), BOTH);
}

#[test]
fn codex() {
    gets_the_root("codex", codex::servers, BOTH);
}

/// It reads a project's settings only in the root.
#[test]
fn gemini_cli() {
    gets_the_root("gemini", gemini::servers, &["user"]);
}

/// A session starts a project's servers only in the root.
#[test]
fn copilot() {
    gets_the_root("copilot", copilot::servers, &["user"]);
}
