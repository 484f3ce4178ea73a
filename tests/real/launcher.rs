//! Secrets from a command, in the real assistants.

use serde_json::json;

use crate::clients::{self, claude, opencode};
use crate::support::catalog::TestCatalog;
use crate::support::mcp_server::{Remote, StdioServer};
use crate::support::sandbox::{RIGGER, Sandbox, files_containing, read_json, write};

const BIND: &str = "--secret-cmd 'TOKEN=printf open-%s sesame'";
const SECRET: &str = "open-sesame";

fn setup(config: serde_json::Value, prefix: &str) -> Sandbox {
    let sandbox = clients::sandbox();
    rigger::testing::platform::symlink(RIGGER.as_ref(), &sandbox.bin.join("rigger")).unwrap();
    let secret = json!({"ref": "TOKEN", "prompt": "Token", "required": true, "prefix": prefix});
    TestCatalog::new(&sandbox, "team").server("vaulted", config).with(json!({"secrets": [secret]}));
    sandbox
}

#[test]
fn a_stdio_server_gets_its_secret_through_the_launcher() {
    for scope in ["user", "project"] {
        let records = Sandbox::new();
        let server = StdioServer::new(&records, "--report API_KEY");
        let env = json!({"API_KEY": "${TOKEN}"});
        let sandbox =
            setup(json!({"command": server.command, "args": server.args, "env": env}), "");
        let install = "install ../team --assistant claude,opencode --yes --test";
        sandbox.rigger(&format!("{install} --scope {scope} {BIND}")).ok().says("2 passed");
        for servers in [claude::servers, opencode::servers] {
            let before = server.starts().len();
            servers(&sandbox).assert_connected(&["vaulted"]);
            assert_eq!(server.starts()[before].env["API_KEY"], SECRET);
        }
        assert!(files_containing(&sandbox.root, SECRET).is_empty());
    }
}

#[test]
fn claude_code_gets_a_header_from_the_launcher() {
    for scope in ["user", "project"] {
        let remote =
            Remote::default().demanding("Authorization", &format!("Bearer {SECRET}")).start();
        let headers = json!({"Authorization": "${TOKEN}"});
        let config = json!({"type": "http", "url": remote.url("/mcp"), "headers": headers});
        let sandbox = setup(config, "Bearer ");
        let install = "install ../team --assistant claude --yes --test";
        sandbox.rigger(&format!("{install} --scope {scope} {BIND}")).ok().says("1 passed");
        // A project's helper runs only once its user has trusted the folder.
        let state = sandbox.home.join(".claude.json");
        let mut trusted = if state.exists() { read_json(&state) } else { json!({}) };
        trusted["projects"][sandbox.project.to_str().unwrap()] =
            json!({"hasTrustDialogAccepted": true});
        write(state, trusted.to_string());
        claude::servers(&sandbox).assert_connected(&["vaulted"]);
        assert!(files_containing(&sandbox.root, SECRET).is_empty());
    }
}

#[test]
fn doctor_puts_back_the_reference_that_gemini_spells_out() {
    let headers = json!({"Authorization": "${TOKEN}"});
    let config = json!({"type": "http", "url": "http://127.0.0.1:9/mcp", "headers": headers});
    let mut sandbox = clients::sandbox();
    let entry = json!({"targets": ["gemini"], "secrets": [{"ref": "TOKEN", "required": true}]});
    TestCatalog::new(&sandbox, "team").server("remote", config).with(entry);
    sandbox.set("TOKEN", SECRET);
    sandbox.rigger("install ../team --assistant gemini --yes").ok();
    clients::run(&sandbox, "gemini mcp add -s user other echo").ok();
    assert_eq!(files_containing(&sandbox.home, SECRET).len(), 1);
    sandbox.rigger("doctor --fix --yes --assistant gemini").ok().never_says(SECRET);
    assert!(files_containing(&sandbox.home, SECRET).is_empty());
    sandbox.rigger("check").ok();
}
