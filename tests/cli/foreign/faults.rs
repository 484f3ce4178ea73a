//! What one entry's fault costs: an optional entry is left out, and an essential one ends the run.

use serde_json::{Value, json};

use super::{FOR_OPENCODE, installed_skills, skill, source};
use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Run, Sandbox, read, snapshot, write};

pub(super) fn token() -> String {
    format!("ghp_{}", "w3Kd8RvN6".repeat(4))
}

/// A marketplace at `../shop` in which each plugin has a skill of its own name.
pub(super) fn shop(sandbox: &Sandbox, plugins: &[&str], files: &[(&str, String)]) {
    let listed = plugins.iter().map(|name| json!({ "name": name, "source": format!("./{name}") }));
    let manifest = json!({ "name": "shop", "plugins": listed.collect::<Value>() });
    let dir = source(sandbox, "shop", &[(".claude-plugin/marketplace.json", manifest.to_string())]);
    for name in plugins {
        write(dir.join(format!("{name}/skills/{name}/SKILL.md")), skill(name));
    }
    source(sandbox, "shop", files);
}

pub(super) fn install(sandbox: &Sandbox, rest: &str) -> Run {
    sandbox.rigger(&format!("install ../shop {rest} {FOR_OPENCODE}"))
}

fn server_with(variable: &str) -> String {
    let server = json!({ "command": "serve", "env": { "KEY": format!("${{{variable}}}") } });
    json!({ "mcpServers": { variable.to_lowercase(): server } }).to_string()
}

/// The reason for each skipped entry, by its name.
fn reasons(run: Run) -> Value {
    let result = run.ok().json();
    let reason = |skip: &Value| {
        (
            skip["id"].as_str().unwrap().rsplit(':').next().unwrap().to_owned(),
            skip["reason"].clone(),
        )
    };
    result["skipped"].as_array().unwrap().iter().map(reason).collect()
}

#[test]
fn each_kind_of_fault_costs_only_its_entry_and_those_that_require_it() {
    let sandbox = Sandbox::new();
    let needs =
        |name: &str, other: &str| json!({ "name": name, "dependencies": [other] }).to_string();
    let files = [
        ("broken/.claude-plugin/plugin.json", "{".to_owned()),
        ("leaky/skills/leaky/run.sh", token()),
        ("locked/.mcp.json", server_with("LOCKED_TOKEN")),
        ("locked/.claude-plugin/plugin.json", needs("locked", "fine")),
        ("leaning/.claude-plugin/plugin.json", needs("leaning", "leaky")),
        ("hen/.claude-plugin/plugin.json", needs("hen", "egg")),
        ("egg/.claude-plugin/plugin.json", needs("egg", "hen")),
    ];
    shop(&sandbox, &["broken", "egg", "fine", "hen", "leaky", "leaning", "locked", "mine"], &files);
    let mine = sandbox.project.join(".opencode/skills/mine/SKILL.md");
    write(&mine, "My own.");
    let reasons = reasons(install(&sandbox, "--json").never_says(&token()));
    for (name, cause) in [
        ("broken", "plugin.json"),
        ("egg", "dependency cycle"),
        ("hen", "dependency cycle"),
        ("leaky", "run.sh:1: a GitHub token; --force=local-shop/plugin:leaky"),
        ("leaning", "requires local-shop/plugin:leaky"),
        ("locked", "missing required secret \"LOCKED_TOKEN\""),
        ("mine", "rigger did not install it"),
    ] {
        assert!(reasons[name].as_str().is_some_and(|it| it.contains(cause)), "{name}: {reasons:#}");
    }
    assert_eq!(installed_skills(&sandbox), ["fine", "mine"]);
    assert_eq!(read(&mine), "My own.");
    sandbox.rigger("check").ok();
    sandbox.rigger("sync --check").ok();
    install(&sandbox, "").ok().prints("[skipped] local-shop/plugin:broken").complains("left out");
    for (name, code) in [("broken", 1), ("leaky", 1), ("leaning", 1), ("locked", 2), ("mine", 2)] {
        install(&sandbox, &format!("plugin:{name} plugin:fine")).exits(code);
    }
}

#[test]
fn a_plugin_that_cannot_be_fetched_is_left_out() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &["near"], &[]);
    let url = url::Url::from_file_path(sandbox.root.join("absent.git")).unwrap().to_string();
    let far = json!({ "name": "far", "source": { "source": "url", "url": url } });
    let manifest =
        json!({ "name": "shop", "plugins": [far, { "name": "near", "source": "./near" }] });
    source(&sandbox, "shop", &[(".claude-plugin/marketplace.json", manifest.to_string())]);
    install(&sandbox, "").ok().prints("[skipped] local-shop/plugin:far").prints("absent.git");
    assert_eq!(installed_skills(&sandbox), ["near"]);
}

#[test]
fn a_dead_remote_is_asked_no_more_often_for_more_assistants() {
    let sandbox = Sandbox::new();
    let server = GitServer::start(&sandbox.root);
    let far = json!({ "source": "url", "url": server.url("absent"), "sha": "1".repeat(40) });
    let manifest = json!({ "name": "shop", "plugins": [{ "name": "far", "source": far }] });
    source(&sandbox, "shop", &[(".claude-plugin/marketplace.json", manifest.to_string())]);
    let [one, three] = ["codex", "codex,gemini,cursor"].map(|assistants| {
        sandbox.rigger(&format!("install ../shop --assistant {assistants} --yes")).exits(1);
        server.take_requests().len()
    });
    assert!(one > 0 && three == one, "{one} requests, then {three}");
}

#[test]
fn a_source_of_which_nothing_lands_fails_with_every_reason() {
    let sandbox = Sandbox::new();
    let files = [("a/.mcp.json", server_with("A_TOKEN")), ("b/skills/b/run.sh", token())];
    shop(&sandbox, &["a", "b"], &files);
    install(&sandbox, "")
        .exits(2)
        .complains("[error] missing required secret")
        .complains("run.sh:1");
    assert!(snapshot(&sandbox.project).is_empty());
}

#[test]
fn all_missing_secrets_are_listed_with_their_entries() {
    let sandbox = Sandbox::new();
    let files = [("a/.mcp.json", server_with("A_TOKEN")), ("b/.mcp.json", server_with("B_TOKEN"))];
    shop(&sandbox, &["a", "b"], &files);
    install(&sandbox, "plugin:a plugin:b")
        .exits(2)
        .complains("export A_TOKEN directly; needed by local-shop/plugin:a\n")
        .complains("export B_TOKEN directly; needed by local-shop/plugin:b\n");
}

#[test]
fn a_plugin_that_claude_code_would_refuse_never_reaches_it() {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    let files = [
        ("odd/.claude-plugin/plugin.json", json!({ "name": "odd", "keywords": 7 }).to_string()),
        ("claude-aid/.claude-plugin/plugin.json", json!({ "name": "claude-aid" }).to_string()),
        ("claude-aid/hooks/hooks.json", json!({ "Stop": [] }).to_string()),
    ];
    shop(&sandbox, &["claude-aid", "odd"], &files);
    let run = |rest| sandbox.rigger(&format!("install ../shop {rest} --assistant claude"));
    run("plugin:odd --dry-run").exits(1).complains("plugin.json, at keywords");
    run("--yes")
        .ok()
        .prints("+ local-shop/plugin:claude-aid")
        .prints("plugin:odd for claude: Claude Code refuses the plugin")
        .complains("loads none of these hooks");
    assert!(!read(sandbox.home.join(".claude/settings.json")).contains("odd@"));
}

#[test]
fn force_may_cover_one_entry() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &["a", "b"], &[("a/skills/a/run.sh", token()), ("b/skills/b/run.sh", token())]);
    install(&sandbox, "--force=").exits(2);
    install(&sandbox, "plugin:a plugin:b --force=plugin:a")
        .exits(1)
        .complains("; --force=local-shop/plugin:b installs");
    install(&sandbox, "--force=plugin:a").ok().complains("despite the scan");
    assert_eq!(installed_skills(&sandbox), ["a"]);
    install(&sandbox, "--force plugin:b").ok();
}

#[test]
fn a_key_blocks_a_plugin_only_in_what_will_run() {
    let hook =
        json!({ "mcpServers": { "a": { "command": "${CLAUDE_PLUGIN_ROOT}/tests/serve.sh" } } });
    for (path, blocks) in [
        ("README.md", false),
        ("tests/mask.js", false),
        ("src/mask.test.js", false),
        (".env.example", false),
        ("skills/examples/references/keys.md", false),
        ("skills/examples/examples/call.py", false),
        ("skills/examples/SKILL.md", true),
        ("skills/examples/call.py", true),
        ("commands/docs/write.md", true),
        ("scripts/deploy.sh", true),
        ("tests/serve.sh", true),
    ] {
        let sandbox = Sandbox::new();
        fake_claude::install(&sandbox);
        let path = format!("examples/{path}");
        shop(
            &sandbox,
            &["examples"],
            &[(&path, token()), ("examples/.mcp.json", hook.to_string())],
        );
        let run = sandbox.rigger("install ../shop plugin:examples --assistant claude --dry-run");
        run.says(&path).never_says(&token()).exits(i32::from(blocks));
    }
}

#[test]
fn source_code_counts_only_if_the_plugin_starts_something_from_its_folder() {
    for (args, blocks) in [
        ("published-server", false),
        ("${CLAUDE_PLUGIN_ROOT}/main.js", true),
        ("src/main.js", true),
    ] {
        let sandbox = Sandbox::new();
        let manifest =
            json!({ "name": "a", "mcpServers": { "a": { "command": "npx", "args": [args] } } });
        let files =
            [("a/src/api.ts", token()), ("a/.claude-plugin/plugin.json", manifest.to_string())];
        shop(&sandbox, &["a"], &files);
        write(
            sandbox.root.join("shop/a/release.json"),
            json!({ "bump": "src/version.ts" }).to_string(),
        );
        let run = sandbox.rigger("install ../shop plugin:a --assistant claude --dry-run");
        run.says("src/api.ts").exits(i32::from(blocks));
    }
}

#[test]
fn force_with_an_id_removes_only_that_entry_from_under_others() {
    let sandbox = Sandbox::new();
    let top = json!({ "name": "top", "dependencies": ["a", "b"] }).to_string();
    shop(&sandbox, &["a", "b", "top"], &[("top/.claude-plugin/plugin.json", top)]);
    install(&sandbox, "--force=plugin:tpo").ok().complains("--force=plugin:tpo names no entry");
    let remove =
        |ids| sandbox.rigger(&format!("remove {ids} --force=plugin:a --scope project --yes"));
    remove("plugin:a plugin:b").exits(2).complains("plugin:b is still required");
    remove("plugin:a").ok();
    assert_eq!(installed_skills(&sandbox), ["b", "top"]);
}

#[test]
fn hidden_text_blocks_in_a_document_too() {
    let sandbox = Sandbox::new();
    shop(&sandbox, &["a"], &[("a/skills/a/references/more.md", "Hi\u{e0041}".to_owned())]);
    install(&sandbox, "").exits(1).complains("hidden text");
}

/// `pack:base` is required; the others are recommended.
fn team(sandbox: &Sandbox) -> TestCatalog {
    let mut catalog = TestCatalog::new(sandbox, "team");
    catalog.skill("rules", "One.").skill("extra", "One.").lib("kit", "// kit\n");
    catalog.secret_server("api").with(json!({ "requires": ["lib:kit"] }));
    catalog.entry("pack:base", json!({ "members": ["skill:rules"] }));
    catalog
}

fn publish(catalog: &TestCatalog) {
    catalog.save();
    let file = catalog.dir.join("catalog.json");
    let mut json: Value = serde_json::from_str(&read(&file)).unwrap();
    json["meta"]["required"] = json!(["pack:base"]);
    json["meta"]["recommended"] = json!(["skill:extra", "mcp:api"]);
    write(file, json.to_string());
}

#[test]
fn a_first_run_goes_on_past_optional_entries_but_not_past_required_ones() {
    for (mine, code) in [("extra", 0), ("rules", 2)] {
        let sandbox = Sandbox::new();
        let catalog = team(&sandbox);
        publish(&catalog);
        write(sandbox.project.join(format!(".opencode/skills/{mine}/SKILL.md")), "My own.");
        let run = sandbox.rigger(&format!("init {} {FOR_OPENCODE}", catalog.path())).exits(code);
        if code == 0 {
            run.prints("[skipped] principal/mcp:api").never_says("+ principal/lib:kit");
            assert_eq!(installed_skills(&sandbox), ["extra", "rules"]);
        }
    }
}

#[test]
fn a_whole_catalog_still_fails_on_a_missing_secret() {
    let sandbox = Sandbox::new();
    let line = format!("install {} {FOR_OPENCODE}", team(&sandbox).path());
    sandbox.rigger(&line).exits(2).complains("[error] missing required secret");
}

#[test]
fn an_update_keeps_an_optional_entry_that_lacks_a_secret_and_moves_the_rest() {
    let sandbox = Sandbox::new();
    let mut catalog = team(&sandbox);
    catalog.server("api", json!({ "command": "serve" }));
    publish(&catalog);
    sandbox.rigger(&format!("init {} {FOR_OPENCODE}", catalog.path())).ok();
    catalog.skill("rules", "Two.").secret_server("api");
    publish(&catalog);
    sandbox.rigger("update mcp:api skill:rules --yes").exits(2);
    sandbox.rigger("update --yes").exits(1).prints("mcp:api: kept: missing required secret");
    assert!(read(sandbox.project.join(".opencode/skills/rules/SKILL.md")).contains("Two."));
    sandbox.rigger("update --yes").exits(2).complains("[error] missing required secret");
}
