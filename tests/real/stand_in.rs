//! The stand-in for `claude` must leave the same files and exit codes as the real program.

use std::fs;

use serde_json::{Value, json};

use crate::clients;
use crate::support::fake_claude;
use crate::support::sandbox::{Sandbox, read_json, write};

const CALLS: &[&str] = &[
    "--version",
    r#"mcp add-json a '{"env":{"A":"${B}"},"command":"x","cwd":"/","timeout":5000}' -s user"#,
    r#"mcp add-json a '{"command":"x"}' -s user"#,
    r#"mcp add-json -s user -- -b '{"url":"u","type":"streamable-http","env":{},"oauth":{"clientId":"c","clientSecret":"s"}}'"#,
    r#"mcp add-json c '{"url":"u"}' -s user"#,
    r#"mcp add-json c '{"command":"x","env":{"A":1}}' -s user"#,
    r#"mcp add-json c.d '{"command":"x"}' -s user"#,
    r#"mcp add-json workspace '{"command":"x"}' -s user"#,
    r#"mcp add-json a '{"headers":{"A":"b"},"type":"sse","url":"u"}' -s project"#,
    "mcp remove a -s user",
    "mcp remove a -s user",
    "mcp remove a -s project",
    "plugin install tool@market",
    "plugin marketplace add ../market",
    "plugin marketplace add ../market --scope project",
    "plugin install tool@market",
    "plugin install tool@market -s project",
    "plugin install other@market",
    "plugin marketplace update market",
    "plugin update tool@market",
    "plugin uninstall tool@market",
    "plugin uninstall tool@market",
    "plugin marketplace remove market --scope user",
    "plugin marketplace remove market",
    "plugin marketplace remove market",
];

fn add_marketplace(sandbox: &Sandbox) {
    let plugins = json!([{"name": "tool", "source": "./tool"}]);
    let market = json!({"name": "market", "owner": {"name": "o"}, "plugins": plugins});
    write(sandbox.root.join("market/.claude-plugin/marketplace.json"), market.to_string());
    let plugin = json!({"name": "tool", "version": "1.2.0"});
    write(sandbox.root.join("market/tool/.claude-plugin/plugin.json"), plugin.to_string());
}

fn after(sandbox: &Sandbox, line: &str) -> Value {
    let run = clients::process::run(sandbox.command("claude").args(shlex::split(line).unwrap()));
    let load = |path: std::path::PathBuf| if path.exists() { read_json(path) } else { Value::Null };
    let installed = load(sandbox.home.join(".claude/plugins/installed_plugins.json"));
    let records = installed["plugins"]["tool@market"].as_array().into_iter().flatten();
    let essentials =
        |r: &Value| json!([r["scope"], r["projectPath"], r["installPath"], r["version"]]);
    let mut records: Vec<_> = records.map(essentials).collect();
    records.sort_by_key(Value::to_string);
    let known = load(sandbox.home.join(".claude/plugins/known_marketplaces.json"));
    let state = json!({
        "code": run.code,
        "user servers": load(sandbox.home.join(".claude.json"))["mcpServers"].to_string(),
        "project servers": fs::read_to_string(sandbox.project.join(".mcp.json")).ok(),
        "user settings": load(sandbox.home.join(".claude/settings.json")),
        "project settings": load(sandbox.project.join(".claude/settings.json")),
        "marketplace": known["market"]["source"],
        "installed": records,
    });
    serde_json::from_str(&state.to_string().replace(sandbox.root.to_str().unwrap(), "")).unwrap()
}

#[test]
fn the_stand_in_for_claude_behaves_like_the_real_one() {
    let (real, fake) = (clients::sandbox(), Sandbox::new());
    fake_claude::install(&fake);
    add_marketplace(&real);
    add_marketplace(&fake);
    for line in CALLS {
        assert_eq!(after(&fake, line), after(&real, line), "after claude {line}");
    }
    assert_eq!(fake_claude::calls(&fake).len(), CALLS.len());
}
