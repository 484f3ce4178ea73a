//! Plugins and loose parts in the formats of other clients.

use serde_json::json;

use super::{FOR_ALL, FOR_OPENCODE, installed_skills, names_in, servers, skill, source};
use crate::support::catalog::document;
use crate::support::sandbox::{Sandbox, read, read_json, snapshot};

fn remote(name: &str, path: &str) -> String {
    json!({ "mcpServers": { name: { "url": format!("https://mcp.test/{path}") } } }).to_string()
}

#[test]
fn each_format_of_marketplace_gives_its_plugins_to_every_assistant() {
    let local = json!({ "source": "local", "path": "./box/kit" });
    for (marketplace, origin, manifest, server_file) in [
        (".agents/plugins/marketplace.json", local, ".codex-plugin/plugin.json", ".mcp.json"),
        (
            ".cursor-plugin/marketplace.json",
            json!("box/kit"),
            ".cursor-plugin/plugin.json",
            "mcp.json",
        ),
        (
            ".github/plugin/marketplace.json",
            json!("box/kit"),
            ".github/plugin/plugin.json",
            ".mcp.json",
        ),
        (".github/plugin/marketplace.json", json!("./box/kit"), "plugin.json", "mcp.json"),
    ] {
        let sandbox = Sandbox::new();
        let (manifest, server_file) =
            (format!("box/kit/{manifest}"), format!("box/kit/{server_file}"));
        let files = [
            (marketplace, json!({ "plugins": [{ "name": "kit", "source": origin }] }).to_string()),
            (&manifest, format!("\u{feff}{}", json!({ "name": "kit" }))),
            (&server_file, remote("tides", "a")),
            ("box/kit/skills/charts/SKILL.md", skill("charts")),
            ("box/kit/agents/pilot.md", document("pilot", "Steer.")),
            ("box/kit/hooks/hooks.json", "{}".to_owned()),
            (".agents/skills/release/SKILL.md", skill("release")),
        ];
        source(&sandbox, "src", &files);
        let before = snapshot(&sandbox.project);
        sandbox.rigger(&format!("install ../src {FOR_ALL}")).ok().says("the plugin's hooks");
        for folder in [".claude/skills", ".agents/skills"] {
            assert_eq!(names_in(&sandbox.project.join(folder)), ["charts"], "{manifest}");
        }
        assert_eq!(names_in(&sandbox.project.join(".claude/agents")), ["pilot.md"]);
        assert_eq!(servers(&sandbox)["tides"]["url"], "https://mcp.test/a");
        sandbox.rigger("check --scope project").ok();
        sandbox.rigger("remove plugin:kit --scope project --yes").ok();
        let mut after = snapshot(&sandbox.project);
        after.retain(|path, _| !path.starts_with("rigger."));
        assert_eq!(after, before);
    }
}

#[test]
fn a_client_gets_the_form_made_for_it_and_each_part_once() {
    let sandbox = Sandbox::new();
    let listing = |dir: &str| json!({ "plugins": [{ "name": "kit", "source": dir }] }).to_string();
    let gemini = json!({ "name": "kit", "mcpServers": { "tides": { "httpUrl": "https://mcp.test/gemini" } } });
    let files = [
        (".claude-plugin/marketplace.json", listing("./claude")),
        (".cursor-plugin/marketplace.json", listing("cursor")),
        ("gemini-extension.json", gemini.to_string()),
        ("claude/.mcp.json", remote("tides", "claude")),
        ("claude/skills/charts/SKILL.md", skill("charts")),
        ("claude/agents/pilot.md", document("pilot", "Steer.")),
        ("cursor/.cursor-plugin/plugin.json", json!({ "name": "kit" }).to_string()),
        ("cursor/mcp.json", remote("tides", "cursor")),
        ("cursor/skills/charts/SKILL.md", document("charts", "Another wording.")),
    ];
    source(&sandbox, "src", &files);
    sandbox.rigger("install ../src --assistant opencode,gemini,cursor --scope project --yes").ok();
    let config = |file: &str| read_json(sandbox.project.join(file))["mcpServers"].to_string();
    assert_eq!(servers(&sandbox)["tides"]["url"], "https://mcp.test/claude");
    assert!(config(".cursor/mcp.json").contains("mcp.test/cursor"));
    assert!(config(".gemini/settings.json").contains("mcp.test/gemini"));
    assert_eq!(read(sandbox.project.join(".agents/skills/charts/SKILL.md")), skill("charts"));
    assert_eq!(names_in(&sandbox.project.join(".cursor/agents")), ["pilot.md"]);
}

#[test]
fn a_gemini_extension_gives_servers_commands_and_context() {
    let sandbox = Sandbox::new();
    let server = json!({ "command": "node", "args": ["${extensionPath}${/}main.js", "$REGION"] });
    let manifest =
        json!({ "name": "kit", "contextFileName": "KIT.md", "mcpServers": { "tides": server } });
    let files = [
        ("gemini-extension.json", manifest.to_string()),
        ("main.js", String::new()),
        ("KIT.md", "Mind the tide.\n@./more.md\n".to_owned()),
        ("more.md", "And the wind.".to_owned()),
        (
            "commands/sea/log.toml",
            "description = 'Logs'\nprompt = 'Log {{args}} at !{date}'".to_owned(),
        ),
        ("commands/broken.toml", "prompt =".to_owned()),
        ("policies/safe.toml", String::new()),
    ];
    source(&sandbox, "src", &files);
    sandbox
        .rigger(&format!("install ../src {FOR_OPENCODE}"))
        .ok()
        .says("the plugin's policies")
        .says("commands/broken.toml");
    let command = &servers(&sandbox)["tides"]["command"];
    assert!(command[1].as_str().unwrap().ends_with("/main.js"), "{command}");
    assert_eq!(command[2], "{env:REGION}");
    let log = read(sandbox.project.join(".opencode/commands/sea-log.md"));
    assert!(log.contains("Log $ARGUMENTS at !`date`"), "{log}");
    assert!(read(sandbox.project.join("AGENTS.md")).contains("Mind the tide.\nAnd the wind."));
}

#[test]
fn a_codex_server_keeps_its_token_and_finds_its_files() {
    let sandbox = Sandbox::new();
    let table = json!({ "mcpServers": {
        "far": { "url": "https://mcp.test", "bearer_token_env_var": "FAR_TOKEN" },
        "near": { "command": "node", "args": ["./main.js", "--stdio"], "cwd": "." },
    } });
    let files = [
        (".codex-plugin/plugin.json", json!({ "name": "kit", "apps": "./.app.json" }).to_string()),
        (".mcp.json", table.to_string()),
        ("main.js", String::new()),
    ];
    source(&sandbox, "src", &files);
    let install = format!("install ../src --secret-env FAR_TOKEN=MINE {FOR_OPENCODE}");
    sandbox.rigger(&install).ok().says("ChatGPT apps");
    let servers = servers(&sandbox);
    assert_eq!(servers["far"]["headers"]["Authorization"], "Bearer {env:MINE}");
    assert!(servers["near"]["command"][1].as_str().unwrap().contains("/store/kit-"));
}

#[test]
fn an_apm_package_gives_its_parts_and_names_its_dependencies() {
    let sandbox = Sandbox::new();
    let manifest = "name: kit\nversion: 1.0.0\ndependencies:\n  apm: [acme/ropes]\n  mcp:\n    \
                    - {name: tides, registry: false, transport: http, url: 'https://mcp.test'}\n";
    let files = [
        ("apm.yml", manifest.to_owned()),
        (".apm/skills/charts/SKILL.md", skill("charts")),
        (".apm/agents/pilot.agent.md", document("The Pilot", "Steer.")),
        (".apm/prompts/log.prompt.md", "---\nmode: agent\ndescription: Logs\n---\nLog.".to_owned()),
    ];
    source(&sandbox, "src", &files);
    sandbox.rigger(&format!("install ../src {FOR_OPENCODE}")).ok().says("acme/ropes");
    assert_eq!(installed_skills(&sandbox), ["charts"]);
    assert_eq!(names_in(&sandbox.project.join(".opencode/agents")), ["pilot.md"]);
    assert_eq!(names_in(&sandbox.project.join(".opencode/commands")), ["log.md"]);
    assert_eq!(servers(&sandbox)["tides"]["url"], "https://mcp.test");
}

#[test]
fn a_collection_shares_its_parts_between_plugins_and_offers_the_rest() {
    let sandbox = Sandbox::new();
    let manifest = |name: &str| {
        let parts = json!({ "agents": ["./agents/pilot.md"], "skills": ["./skills/charts/"] });
        let schema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json";
        json!({ "$schema": schema, "name": name, "extensions": { "test.harbour": parts } })
            .to_string()
    };
    let pilot = "---\nname: The Pilot\ndescription: Steers\nmodel: Other 4\n\
                 tools: ['read', 'web/fetch', 'tides/*']\n---\nSteer.";
    let files = [
        ("plugins/one/plugin.json", manifest("one")),
        ("plugins/two/plugin.json", manifest("two")),
        ("agents/pilot.agent.md", pilot.to_owned()),
        ("agents/cook.agent.md", document("Cook", "Cook.")),
        ("skills/charts/SKILL.md", skill("charts")),
        ("hooks/bell/hooks.json", "{}".to_owned()),
    ];
    source(&sandbox, "src", &files);
    sandbox
        .rigger("install ../src --assistant claude,copilot --scope project --yes")
        .ok()
        .says("hooks/bell/hooks.json");
    assert_eq!(read(sandbox.project.join(".github/agents/pilot.agent.md")), pilot);
    let claude = sandbox.project.join(".claude");
    assert_eq!(names_in(&claude.join("skills")), ["charts"]);
    assert_eq!(names_in(&claude.join("agents")), ["cook.md", "pilot.md"]);
    let pilot = read(claude.join("agents/pilot.md"));
    for wanted in ["name: pilot", "Read", "WebFetch", "mcp__tides"] {
        assert!(pilot.contains(wanted), "{pilot}");
    }
    assert!(!pilot.contains("Other 4") && !pilot.contains("Bash"), "{pilot}");
}

#[test]
fn loose_agents_and_commands_are_known_by_folder_or_by_text() {
    let sandbox = Sandbox::new();
    let files = [
        ("crew/pilot.md", document("pilot", "Steer.")),
        ("chores/log.md", "Log $ARGUMENTS.".to_owned()),
        ("chores/notes.md", "Just notes.".to_owned()),
        ("examples/usage.md", "Write $ARGUMENTS.".to_owned()),
        ("README.md", "Commands take $ARGUMENTS.".to_owned()),
    ];
    source(&sandbox, "commands", &files);
    source(&sandbox, "plain", &[("commands/sea/moor.md", "Moor.".to_owned())]);
    source(&sandbox, "alone", &[("agents/cook.md", document("cook", "Cook."))]);
    sandbox
        .rigger(&format!("install ../commands ../plain ../alone/agents/cook.md {FOR_OPENCODE}"))
        .ok();
    assert_eq!(names_in(&sandbox.project.join(".opencode/agents")), ["cook.md", "pilot.md"]);
    assert_eq!(names_in(&sandbox.project.join(".opencode/commands")), ["log.md", "sea-moor.md"]);
}

#[test]
fn another_tools_file_with_a_familiar_name_spoils_nothing() {
    for (file, text) in [
        ("catalog.json", r#"{"books":[]}"#),
        ("catalog.json", "[1]"),
        ("plugin.json", r#"{"id":"panel","name":"Panel","type":"panel"}"#),
        ("plugin.json", "not JSON"),
        (".cursor-plugin/marketplace.json", "{"),
        ("mcp.json", "[1"),
    ] {
        let sandbox = Sandbox::new();
        let files =
            [(file, text.to_owned()), ("tools/sea/skills/charts/SKILL.md", skill("charts"))];
        source(&sandbox, "src", &files);
        sandbox.rigger(&format!("install ../src {FOR_OPENCODE}")).ok().says("skill:charts");
        assert_eq!(installed_skills(&sandbox), ["charts"], "{file}");
    }
}

#[test]
fn a_marketplace_that_names_its_own_repository_is_read_from_the_clone() {
    let sandbox = Sandbox::new();
    let address = format!("file://{}/gone.git", sandbox.root.display());
    let listed = json!({ "name": "kit", "source": { "source": "url", "url": address } });
    let files = [
        (".claude-plugin/marketplace.json", json!({ "plugins": [listed] }).to_string()),
        (".claude-plugin/plugin.json", json!({ "name": "kit" }).to_string()),
        ("skills/charts/SKILL.md", skill("charts")),
    ];
    source(&sandbox, "src", &files);
    sandbox.rigger(&format!("install ../src plugin:kit {FOR_OPENCODE}")).ok();
    assert_eq!(installed_skills(&sandbox), ["charts"]);
}

#[test]
fn a_server_file_may_have_vs_codes_key() {
    let sandbox = Sandbox::new();
    let file = json!({ "inputs": [], "servers": { "tides": { "type": "http", "url": "https://mcp.test" } } });
    source(&sandbox, "src", &[("mcp.json", file.to_string())]);
    sandbox.rigger(&format!("install ../src/mcp.json {FOR_OPENCODE}")).ok();
    assert_eq!(servers(&sandbox)["tides"]["url"], "https://mcp.test");
}

#[test]
fn a_plugins_manifest_means_that_plugin_beside_any_marketplace() {
    let sandbox = Sandbox::new();
    let listed = json!({ "plugins": [{ "name": "other", "source": "./other" }] });
    let files = [
        (".claude-plugin/marketplace.json", listed.to_string()),
        (".claude-plugin/plugin.json", json!({ "name": "kit" }).to_string()),
        ("skills/charts/SKILL.md", skill("charts")),
        ("other/skills/ropes/SKILL.md", skill("ropes")),
    ];
    source(&sandbox, "src", &files);
    sandbox.rigger(&format!("install ../src/.claude-plugin/plugin.json {FOR_OPENCODE}")).ok();
    assert_eq!(installed_skills(&sandbox), ["charts"]);
}

#[test]
fn a_server_whose_program_is_not_in_the_source_is_named_and_left_out() {
    let sandbox = Sandbox::new();
    let server = json!({ "command": "node", "args": ["${extensionPath}/dist/main.js"] });
    let files = [
        (
            "gemini-extension.json",
            json!({ "name": "kit", "mcpServers": { "tides": server } }).to_string(),
        ),
        ("skills/charts/SKILL.md", skill("charts")),
    ];
    source(&sandbox, "src", &files);
    sandbox.rigger(&format!("install ../src {FOR_OPENCODE}")).ok().says("dist/main.js");
    assert!(!sandbox.project.join("opencode.json").exists());
}

#[test]
fn a_cursor_server_keeps_its_oauth_client_for_cursor() {
    let sandbox = Sandbox::new();
    let auth = json!({ "CLIENT_ID": "harbour", "scopes": ["read"] });
    let table = json!({ "mcpServers": { "tides": { "url": "https://mcp.test", "auth": auth } } });
    let files = [
        (".cursor-plugin/plugin.json", json!({ "name": "kit" }).to_string()),
        ("mcp.json", table.to_string()),
    ];
    source(&sandbox, "src", &files);
    sandbox.rigger("install ../src --assistant cursor --scope project --yes").ok();
    let config = read_json(sandbox.project.join(".cursor/mcp.json"));
    assert_eq!(config["mcpServers"]["tides"]["auth"], auth);
}
