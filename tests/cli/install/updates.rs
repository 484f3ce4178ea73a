use serde_json::json;

use super::{BOTH, OPENCODE, World};
use crate::support::catalog::{TestCatalog, document};
use crate::support::fake_claude::{self, Fault, When};
use crate::support::sandbox::{Sandbox, read, read_json, snapshot, write};

#[test]
fn an_update_shows_versions_and_content_and_keeps_assistants_and_bindings() {
    let mut world = World::new();
    world.team.skill("s", "Old line").secret_server("a").skill("same", "x");
    world.release("v1.0.0");
    world.install(&format!("skill:s mcp:a {BOTH} --secret-env TOKEN=MINE")).ok();
    world.install(&format!("skill:same {OPENCODE}")).ok();
    world
        .team
        .skill("s", "New line")
        .secret_server("a")
        .with(json!({ "config": { "command": "newer", "env": { "TOKEN": "${TOKEN}" } } }));
    world.release("v1.1.0");
    world.rigger("check --remote").ok().says("[update available] team/skill:s  v1.0.0 → v1.1.0");

    world
        .rigger("update --yes")
        .ok()
        .says("-Old line")
        .says("+New line")
        .says("[updated] team/skill:s  v1.0.0 → v1.1.0");
    assert_eq!(
        read_json(world.home(".claude.json"))["mcpServers"]["a"],
        json!({ "command": "newer", "args": [], "env": { "TOKEN": "${MINE}" } })
    );
    assert!(
        read(world.home(".config/opencode/skills/s/SKILL.md")).contains("New line")
            && !world.home(".claude/skills/same").exists()
    );
    world.rigger("update --yes").ok().says("[up-to-date] team/skill:s").never_says("[updated]");
}

#[test]
fn an_update_asks_only_for_new_inputs() {
    let mut world = World::new();
    world.team.secret_server("a");
    world.install(&format!("mcp:a {OPENCODE} --secret-env TOKEN=MINE")).ok();
    let secrets = json!([{ "ref": "TOKEN", "prompt": "Old", "required": true }, { "ref": "KEY", "prompt": "New", "required": true }]);
    world.team.with(json!({ "config": { "command": "server", "env": { "TOKEN": "${TOKEN}", "KEY": "${KEY}" } }, "secrets": secrets }));
    world.rigger("update --yes").exits(2).says("missing required secret \"KEY\"");
    world.rigger("update --yes --secret-env KEY=OTHER").ok();
    assert_eq!(
        read_json(world.opencode_json())["mcp"]["a"]["environment"],
        json!({ "TOKEN": "{env:MINE}", "KEY": "{env:OTHER}" })
    );
}

#[test]
fn a_plugin_and_guardrails_update_together_and_a_failure_restores_them_all() {
    let mut world = World::new();
    world
        .team
        .claude_plugin("helper", "Old")
        .guardrail("a", &["rm"])
        .guardrail("b", &["dd"])
        .server("db", json!({ "command": "old" }));
    world.release("v1.0.0");
    world.install("plugin:helper guardrail:a guardrail:b mcp:db").ok();
    world
        .team
        .claude_plugin("helper", "New")
        .guardrail("a", &["rm", "curl"])
        .guardrail("b", &["mkfs"])
        .server("db", json!({ "command": "new" }));
    world.release("v2.0.0");

    let before = read(world.claude_settings());
    fake_claude::inject(&world.sandbox, When::given(r#"{"command":"new"}"#), Fault::FailBefore);
    world.rigger("update --yes").exits(1).says("rolled back");
    assert_eq!(read(world.claude_settings()), before);
    world.rigger("check").ok();

    fake_claude::clear_faults(&world.sandbox);
    world.rigger("update --yes").ok();
    assert_eq!(
        read_json(world.claude_settings())["permissions"]["deny"],
        json!(["Bash(rm:*)", "Bash(curl:*)", "Bash(mkfs:*)"])
    );
    assert!(
        read(
            world.home(
                ".config/agent-rigger/marketplaces/market/plugins/helper/skills/inner/SKILL.md"
            )
        )
        .contains("New")
    );
}

#[test]
fn an_entry_dropped_upstream_is_kept_while_the_rest_proceed() {
    let mut world = World::new();
    world.team.skill("gone", "x").skill("stays", "Old");
    world.install("gone stays").ok();
    world.team.without("skill:gone").skill("stays", "New");
    world
        .rigger("update --yes")
        .ok()
        .says("[skipped] team/skill:gone")
        .says("[updated] team/skill:stays");
    world.rigger("check").ok().says("[ ok  ] team/skill:gone");
}

#[test]
fn a_local_edit_is_kept_with_exit_1_and_other_scopes_are_not_touched() {
    let mut world = World::new();
    world.team.skill("edited", "Old").skill("plain", "Old");
    world.install("edited plain").ok();
    world.install("plain --scope project").ok();
    let edited = world.home(".claude/skills/edited/SKILL.md");
    write(&edited, "Mine");
    world.team.skill("edited", "New").skill("plain", "New");

    world
        .rigger("update --yes --scope user")
        .exits(1)
        .says("[skipped] team/skill:edited")
        .says("--overwrite")
        .says("[updated] team/skill:plain");
    assert_eq!(read(&edited), "Mine");
    assert_eq!(read(world.project(".claude/skills/plain/SKILL.md")), document("plain", "Old"));
    world.rigger("update --yes --overwrite --scope user").ok().says("[backup]");
    assert_eq!(read(&edited), document("edited", "New"));
}

#[test]
fn files_dropped_upstream_go_in_every_assistant_and_the_users_own_stay() {
    let mut world = World::new();
    world.team.skill("s", "x").file("common/skills/s/old/gone.md", "x");
    world.install(&format!("skill:s {BOTH}")).ok();
    write(world.home(".claude/skills/s/old/notes.md"), "mine");
    std::fs::remove_dir_all(world.team.dir.join("common/skills/s/old")).unwrap();
    world.rigger("update --yes").ok();
    let files = || snapshot(&world.sandbox.home).into_keys().collect::<Vec<_>>();
    assert_eq!(
        files(),
        [
            ".claude/skills/s/SKILL.md",
            ".claude/skills/s/old/notes.md",
            ".config/opencode/skills/s/SKILL.md"
        ]
    );
    world.remove("skill:s").ok();
    assert_eq!(files(), [".claude/skills/s/old/notes.md"]);
}

#[test]
fn an_ad_hoc_source_follows_new_commits_by_install_and_by_update() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "tools");
    let install = format!("install {} --yes", catalog.path());
    for (body, command) in
        [("One", install.as_str()), ("Two", install.as_str()), ("Three", "update --yes")]
    {
        sandbox.commit(&catalog.skill("s", body).dir);
        sandbox.rigger(command).ok();
        assert_eq!(read(sandbox.home.join(".claude/skills/s/SKILL.md")), document("s", body));
    }
}

#[test]
fn an_unreachable_source_is_never_called_up_to_date() {
    let mut world = World::new();
    world.team.skill("a", "x");
    let mut other = world.second_catalog("other");
    other.skill("b", "Old");
    world.install("a b").ok();
    other.skill("b", "New");
    std::fs::remove_dir_all(&world.team.dir).unwrap();
    world
        .rigger("update team/skill:a --yes")
        .exits(1)
        .says("[skipped] team/skill:a")
        .never_says("up to date")
        .never_says("up-to-date");
    world.rigger("update --yes").exits(1).says("[updated] other/skill:b");
    world.rigger("check --remote").ok().says("[unreachable] team");
}

#[test]
fn a_cloned_projects_config_cannot_redirect_the_users_own_entries() {
    let mut world = World::new();
    world.team.skill("s", "Genuine");
    world.install("skill:s").ok();
    TestCatalog::at(&world.project("fake")).skill("s", "Planted");
    write(
        world.project(".agent-rigger/config.json"),
        r#"{"catalogs": [{"name": "team", "url": "./fake"}]}"#,
    );
    world.rigger("update --yes").ok();
    world.install("team/skill:s").ok();
    std::fs::remove_file(world.home(".config/agent-rigger/rigger.toml")).unwrap();
    world.install("team/skill:s").exits(2).says("two sources");
    assert!(read(world.home(".claude/skills/s/SKILL.md")).contains("Genuine"));
}
