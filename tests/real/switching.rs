//! What is disabled, the real clients do not load.

use serde_json::json;

use crate::clients::{self, claude, codex, copilot, gemini, opencode};
use crate::support::everything::{self, for_all};
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::read;

#[test]
fn no_client_loads_a_disabled_server_or_skill() {
    let sandbox = clients::sandbox();
    let (mut catalog, server) = (everything::catalog(&sandbox), StdioServer::new(&sandbox, ""));
    catalog.server("s", json!({ "command": server.command, "args": server.args })).with(for_all());
    sandbox
        .rigger("install mcp:s skill:x --assistant claude,opencode,codex,gemini,copilot -y")
        .ok();
    for (command, is_on) in [("disable", false), ("enable", true)] {
        sandbox.rigger(&format!("{command} 'team/*' --offline -y")).ok();
        for (name, servers, skills) in [
            ("claude", claude::servers(&sandbox), claude::skills(&sandbox)),
            ("opencode", opencode::servers(&sandbox), opencode::skills(&sandbox)),
            ("codex", codex::servers(&sandbox), codex::skills(&sandbox)),
            ("gemini", gemini::servers(&sandbox), gemini::skills(&sandbox)),
            ("copilot", copilot::servers(&sandbox), copilot::skills(&sandbox)),
        ] {
            assert_eq!(servers.names().contains(&"s"), is_on, "{name} after {command}");
            assert_eq!(skills.contains(&"x".to_owned()), is_on, "{name} after {command}");
        }
    }
}

#[test]
fn a_disabled_plugin_is_not_loaded_and_not_uninstalled() {
    let sandbox = clients::sandbox();
    everything::catalog(&sandbox).claude_plugin("kit", "Text");
    sandbox.rigger("install plugin:kit --assistant claude -y").ok();
    let is_loaded = || claude::loaded(&sandbox).plugins.contains(&"kit".to_owned());
    assert!(is_loaded());
    let known = || read(sandbox.home.join(".claude/plugins/known_marketplaces.json"));
    let before = known();
    // Uninstalling would delete the plugin's saved options and data.
    assert_eq!(sandbox.rigger("disable kit -y --json").ok().json()["calls"], json!([]));
    assert_eq!(known(), before);
    assert!(!is_loaded());
    sandbox.rigger("enable kit -y").ok();
    assert!(is_loaded());
}
