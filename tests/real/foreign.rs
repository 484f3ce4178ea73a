//! Plugins and marketplaces, as the real assistants load them.

use serde_json::json;

use crate::clients::{self, claude, opencode};
use crate::support::catalog::document;
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::{Sandbox, read, write};

/// A plugin in `dir` whose server starts only if its folder was filled in.
fn plugin(sandbox: &Sandbox, dir: &str) -> StdioServer {
    let server = StdioServer::new(sandbox, "--report KEY");
    let words = [&server.command].into_iter().chain(&server.args).map(String::as_str);
    let config = json!({
        "command": "sh",
        "args": ["${CLAUDE_PLUGIN_ROOT}/start.sh"],
        "env": { "KEY": "${KIT_TOKEN}" },
    });
    for (path, content) in [
        (".claude-plugin/plugin.json", json!({ "name": "kit" }).to_string()),
        (".mcp.json", json!({ "db": config }).to_string()),
        ("start.sh", format!("exec {}", shlex::try_join(words).unwrap())),
        ("skills/query/SKILL.md", document("query", "Query.")),
        (
            "agents/analyst.md",
            "---\nname: analyst\ndescription: Reads\ntools: Read, Grep\ncolor: blue\n---\nRead."
                .into(),
        ),
        ("commands/reset.md", document("reset", "Reset.")),
    ] {
        write(sandbox.root.join(dir).join(path), content);
    }
    server
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name)
}

#[test]
fn opencode_loads_every_part_of_a_translated_plugin() {
    let mut sandbox = clients::sandbox();
    sandbox.set("KIT_TOKEN", "the-value");
    let server = plugin(&sandbox, "kit");
    sandbox.rigger("install ../kit --assistant opencode --scope project --yes").ok();
    let config = opencode::config(&sandbox);
    assert_eq!(config["agent"]["analyst"]["description"], "Reads");
    assert_eq!(config["command"]["reset"]["description"], "About reset");
    assert!(has(&opencode::skills(&sandbox), "query"));
    opencode::servers(&sandbox).assert_connected(&["db"]);
    assert_eq!(server.received("KEY").as_deref(), Some("the-value"));
}

#[test]
fn claude_loads_a_lone_plugin_and_its_update() {
    let mut sandbox = clients::sandbox();
    sandbox.set("KIT_TOKEN", "the-value");
    plugin(&sandbox, "anthropic-official");
    sandbox.rigger("install ../anthropic-official --assistant claude --yes").ok();
    write(sandbox.root.join("anthropic-official/skills/new/SKILL.md"), document("new", "New."));
    sandbox.rigger("update --yes").ok();
    let loaded = claude::loaded(&sandbox);
    assert!(has(&loaded.skills, "kit:query") && has(&loaded.skills, "kit:new"), "{loaded:?}");
    assert!(has(&loaded.agents, "kit:analyst"), "{loaded:?}");
    loaded.servers.assert_connected(&["plugin:kit:db"]);
}

#[test]
fn claude_runs_a_plugin_with_its_options_and_dependencies_from_the_first_session() {
    for scope in ["user", "project"] {
        let mut sandbox = clients::sandbox();
        sandbox.set("MY_KEY", "the-value");
        let (server, dir) = (plugin(&sandbox, "shop/kit"), sandbox.root.join("shop"));
        let plugins =
            ["kit", "base"].map(|name| json!({ "name": name, "source": format!("./{name}") }));
        let marketplace = json!({ "name": "shop", "plugins": plugins });
        write(dir.join(".claude-plugin/marketplace.json"), marketplace.to_string());
        write(dir.join("base/skills/core/SKILL.md"), document("core", "Do it."));
        let config = read(dir.join("kit/.mcp.json")).replace("KIT_TOKEN", "user_config.key");
        write(dir.join("kit/.mcp.json"), config);
        let publish = |version: u8| {
            let option = |kind, is_secret| json!({ "type": kind, "title": "T", "description": "D", "required": true, "sensitive": is_secret });
            let command = format!("echo version {version} on port $CLAUDE_PLUGIN_OPTION_PORT");
            let manifest = json!({
                "name": "kit",
                "version": "1.0.0",
                "dependencies": ["base@shop"],
                "userConfig": { "port": option("number", false), "key": option("string", true) },
                "hooks": { "SessionStart": [{ "hooks": [{ "type": "command", "command": command }] }] },
            });
            write(dir.join("kit/.claude-plugin/plugin.json"), manifest.to_string());
        };
        let run = |line: &str| sandbox.rigger(&format!("{line} --scope {scope} --yes")).ok();

        publish(1);
        run("install ../shop kit --assistant claude --set port=81 --secret-env key=MY_KEY");
        assert!(!sandbox.home.join(".claude.json").exists());
        let first = claude::prompt(&sandbox);
        assert_eq!(first.mentions("version 1 on port 81"), 1);
        assert_eq!(server.received("KEY").as_deref(), Some("the-value"));
        let loaded = claude::loaded(&sandbox);
        assert!(has(&loaded.skills, "kit:query") && has(&loaded.skills, "base:core"), "{loaded:?}");
        assert!(!has(&opencode::skills(&sandbox), "query"));

        // This leaves a copy in Claude Code's cache, under a version that does not change.
        clients::run(&sandbox, &format!("claude plugin install kit@rigger-local-shop -s {scope}"))
            .ok();
        publish(2);
        run("update");
        assert_eq!(claude::prompt(&sandbox).mentions("version 2 on port 81"), 1);
        sandbox.rigger("check").ok();

        run("remove kit");
        clients::run(&sandbox, "claude plugin list --json").ok().never_says("kit@");
        // The dependency goes with the plugin that needed it.
        clients::run(&sandbox, "claude plugin marketplace list").ok().never_says("rigger-local");
        sandbox.rigger("undo --yes").ok();
        assert!(has(&claude::skills(&sandbox), "base:core"));
    }
}

#[test]
fn claude_loads_part_of_a_marketplace_with_a_reserved_name() {
    let sandbox = clients::sandbox();
    let dir = sandbox.root.join("claude-plugins-official");
    let plugins = json!([
        { "name": "docs", "source": "./", "strict": false, "skills": ["./skills/pdf"], "dependencies": ["base"] },
        { "name": "base", "source": "./plugins/base" },
        { "name": "other", "source": "./", "strict": false, "skills": ["./skills/art"] },
    ]);
    let owner = json!({ "name": "Test" });
    let manifest = json!({ "name": "claude-plugins-official", "owner": owner, "plugins": plugins });
    write(dir.join(".claude-plugin/marketplace.json"), manifest.to_string());
    for (folder, name) in [("skills", "pdf"), ("skills", "art"), ("plugins/base/skills", "core")] {
        write(dir.join(folder).join(name).join("SKILL.md"), document(name, "Do it."));
    }
    sandbox.rigger("install ../claude-plugins-official docs --assistant claude --yes").ok();
    let mut skills = claude::skills(&sandbox);
    skills.retain(|skill| skill.contains(':'));
    skills.sort();
    assert_eq!(skills, ["base:core", "docs:pdf"]);
    clients::run(&sandbox, "claude plugin list --json").ok().never_says("errors");
    sandbox.rigger("remove docs base --yes").ok();
    clients::run(&sandbox, "claude plugin list --json").ok().never_says("@rigger-");
}
