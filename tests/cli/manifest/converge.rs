//! A catalog moves on, and `update` follows.

use serde_json::json;

use super::Project;

#[test]
fn a_release_that_changes_one_entry_shows_as_that() {
    let mut project = Project::declaring("\"team/skill:*\" = {}\n");
    let before = project.text("rigger.lock");
    project.catalog.skill("b", "Two");
    project.release("v1.1.0");
    project.run("outdated").ok().says("team/skill:b").never_says("team/skill:a");
    project.change("update");
    let after = project.text("rigger.lock");
    let changed = before.lines().zip(after.lines()).filter(|(old, new)| old != new);
    let keys: Vec<_> = changed.map(|(old, _)| old.split(' ').next().unwrap()).collect();
    assert_eq!(keys, ["version", "commit", "hash"]);
}

#[test]
fn the_gate_refuses_a_lock_that_hides_a_change() {
    let project = Project::declaring("\"team/pack:base\" = {}\n");
    let lock = project.text("rigger.lock");
    let hash = lock.lines().find(|line| line.starts_with("hash")).unwrap();
    let last = &lock[lock.rfind("\n[[entry]]").unwrap()..];
    for (from, to) in [(hash, &*format!("hash = \"{}\"", "0".repeat(32))), (last, "")] {
        project.edit("rigger.lock", from, to);
        project.run("sync --check").exits(3);
        project.change("sync");
        assert_eq!(project.text("rigger.lock"), lock);
    }
}

#[test]
fn update_brings_new_members_and_required_entries_and_drops_the_rest() {
    let mut project = Project::declaring("\"team/pack:base\" = {}\n");
    project.catalog.entry("pack:base", json!({ "members": ["skill:a", "skill:c"] }));
    project.catalog.meta["required"] = json!(["guardrail:safe"]);
    project.catalog.guardrail("safe", &["sudo"]);
    project.release("v1.1.0");
    project.change("sync");
    assert_eq!(project.skills(), "a b");
    project.run("check").exits(3).says("team/guardrail:safe").says("opencode");
    project.change("update");
    assert_eq!(project.skills(), "a c");
    assert!(project.text("opencode.json").contains("sudo"));
    assert_eq!(project.entries(), "\"team/guardrail:safe\" = {}\n\"team/pack:base\" = {}\n");
    project.run("check").ok();
}

#[test]
fn an_entry_arrives_once_an_assistant_can_have_it() {
    let mut project = Project::new();
    project.catalog.meta["required"] = json!(["guardrail:safe"]);
    project.catalog.guardrail("safe", &["sudo"]).with(json!({ "targets": ["*"] }));
    project.release("v1.1.0");
    project.change(
        "install team/guardrail:safe team/skill:a --scope project --assistant opencode,codex",
    );
    project.run("check").ok().says("codex cannot have it");
    let rule = "prefix_rule(pattern=[\"sudo\"], decision=\"forbidden\")\n";
    project.catalog.file("codex/guardrails/safe/safe.rules", rule);
    project.release("v1.2.0");
    project.change("sync");
    project.run("check").exits(3).says("codex");
    project.change("update");
    assert!(project.path(".codex/rules").exists());
    project.run("check").ok().never_says("cannot");
}

#[test]
fn a_held_entry_stays_while_its_pack_moves() {
    let mut project = Project::declaring("\"team/pack:base\" = {}\n");
    project.catalog.skill("a", "Two").skill("b", "Two");
    project.release("v1.1.0");
    project.change("update");
    project.change("install team/skill:a --ref v1.0.0");
    assert_eq!(
        project.entries(),
        "\"team/pack:base\" = {}\n\"team/skill:a\" = { ref = \"v1.0.0\" }\n"
    );
    project.catalog.skill("a", "Three").skill("b", "Three");
    project.release("v1.2.0");
    for line in ["update", "install team/pack:base", "install team/skill:a"] {
        project.change(line);
        assert!(
            project.skill("a").contains("One") && project.skill("b").contains("Three"),
            "{line}"
        );
    }
    project.declare("\"team/pack:base\" = {}\n");
    project.change("sync");
    assert!(project.skill("a").contains("Three"));
}

#[test]
fn update_follows_a_replacement_and_keeps_the_answers() {
    let mut project = Project::declaring(
        "\"team/mcp:api\" = { secrets = { TOKEN = \"PAT\" } }\n\"team/pack:base\" = {}\n",
    );
    project.catalog.secret_server("next");
    project
        .catalog
        .secret_server("api")
        .with(json!({ "deprecated": "slow", "replacedBy": "mcp:next" }));
    project.catalog.skill("b", "One").with(json!({ "replacedBy": "skill:c" }));
    project.release("v1.1.0");
    project.run("outdated").ok().says("[deprecated] team/mcp:api").says("slow").says("mcp:next");
    project.change("update");
    assert_eq!(project.skills(), "a c");
    assert!(
        project.entries().starts_with("\"team/mcp:next\" = { secrets = { TOKEN = \"PAT\" } }\n")
    );
    assert!(!project.text("opencode.json").contains("\"api\""));
    project.run("install team/mcp:api --dry-run").ok().says("deprecated: slow");
}

#[test]
fn a_revocation_reaches_past_the_pin() {
    let mut project = Project::new();
    project.declare("\"team/pack:base\" = {}\n\"team/skill:c\" = {}\n\"team/mcp:db\" = {}\n");
    project.edit("rigger.toml", "\"~/catalog\"", "\"~/catalog\", ref = \"v1.0.0\"");
    project.change("sync");
    project.catalog.meta["revoked"] = json!(["skill:a", { "id": "skill:c", "versions": "<2", "reason": "leaks" }, "mcp:db@v0.9.0"]);
    project.catalog.save();
    project.release("v2.0.0");
    for line in ["outdated", "check --remote"] {
        project
            .run(line)
            .exits(3)
            .says("[revoked] team/skill:a")
            .says("leaks")
            .never_says("[revoked] team/mcp:db");
    }
    project.change("update").says("leaks");
    assert_eq!(project.skills(), "b");
    project.run("outdated").ok();
    project.run("install team/skill:c -y").exits(2).says("revoked");
    project.change("install team/skill:c --ref v2.0.0");
}

#[test]
fn an_entry_that_vanished_is_reported_and_kept() {
    let mut project = Project::declaring("\"team/skill:c\" = {}\n");
    project.catalog.without("skill:c");
    project.release("v1.1.0");
    project.run("outdated").ok().says("[vanished] team/skill:c");
    project.change("update").says("no longer has it");
    assert_eq!(project.skills(), "c");
}

#[test]
fn an_edited_member_that_left_its_pack_stays() {
    let mut project = Project::declaring("\"team/pack:base\" = {}\n");
    project.edit(".opencode/skills/b/SKILL.md", "One", "Mine");
    project.catalog.skill("a", "Two").entry("pack:base", json!({ "members": ["skill:a"] }));
    project.release("v1.1.0");
    project.run("update -y").exits(1).says("team/skill:b");
    assert!(project.skill("a").contains("Two") && project.skill("b").contains("Mine"));
}

#[test]
fn a_members_own_line_stays_within_its_packs_hold() {
    let mut project = Project::new();
    project.catalog.skill("a", "Two").skill("c", "Two");
    project.release("v1.1.0");
    project.declare("\"team/pack:base\" = { ref = \"v1.0.0\" }\n\"team/skill:c\" = {}\n");
    let lines = [
        "sync",
        "install team/skill:a --assistant claude",
        "remove a --assistant claude",
        "update",
    ];
    for line in lines {
        project.change(line);
        assert!(project.skill("a").contains("One") && project.skill("c").contains("Two"), "{line}");
        assert_eq!(project.entries().matches("ref").count(), 1, "{line}");
    }
}

#[test]
fn holding_a_pattern_leaves_an_overlapping_pack_alone() {
    let mut project = Project::new();
    project
        .catalog
        .skill("a", "Two")
        .entry("pack:base", json!({ "members": ["skill:a", "mcp:db"] }));
    project.release("v1.1.0");
    project.change("install team/pack:base --scope project --assistant opencode");
    project.change("install 'team/skill:*' --ref v1.0.0");
    assert_eq!(
        project.entries(),
        "\"team/pack:base\" = {}\n\"team/skill:*\" = { ref = \"v1.0.0\" }\n"
    );
    project.change("update");
    assert!(project.skill("a").contains("One"));
}

#[test]
fn a_new_assistant_gets_each_entry_at_its_locked_version() {
    let mut project = Project::declaring("\"team/skill:*\" = {}\n");
    project.catalog.skill("a", "Two").skill("b", "Two");
    project.release("v1.1.0");
    project.change("update b");
    project.edit("rigger.toml", "[\"opencode\"]", "[\"opencode\", \"claude\"]");
    project.change("sync");
    for (name, text) in [("a", "One"), ("b", "Two")] {
        assert!(project.text(&format!(".claude/skills/{name}/SKILL.md")).contains(text));
    }
}

#[test]
fn a_replacement_waits_for_an_update_of_all_assistants() {
    let mut project =
        Project::declaring("\"team/skill:a\" = { assistants = [\"opencode\", \"claude\"] }\n");
    project.catalog.skill("a", "One").with(json!({ "replacedBy": "skill:c" }));
    project.release("v1.1.0");
    project.change("update --assistant claude");
    assert!(project.path(".claude/skills/a").exists() && project.entries().contains("skill:a"));
}

#[test]
fn except_covers_an_inner_pack_and_a_successor_and_keeps_the_packs_answers() {
    let mut project = Project::new();
    project
        .catalog
        .entry("pack:all", json!({ "members": ["pack:base", "skill:c", "mcp:db", "mcp:api"] }));
    project.release("v1.1.0");
    project.declare("\"team/pack:all\" = { except = [\"pack:base\", \"apii\"], settings = { host = \"mine\" } }\n");
    project.change("sync").says("did you mean mcp:api?");
    assert_eq!(project.skills(), "c");
    project.change("remove db");
    project.catalog.server("next", json!({ "command": "next" }));
    project
        .catalog
        .server("db", json!({ "command": "db" }))
        .with(json!({ "replacedBy": "mcp:next" }));
    project.release("v1.2.0");
    project.change("update");
    assert!(!project.text("opencode.json").contains("next") && project.entries().contains("mine"));
}

#[test]
fn an_update_keeps_the_answer_for_a_member_that_no_assistant_could_take() {
    let sandbox = crate::support::sandbox::Sandbox::new();
    let starter = crate::support::catalog::starter(&sandbox).path();
    let line = format!("install {starter} -a zed --secret-env GITHUB_PAT=MY_PAT -y");
    sandbox.rigger(&line).ok().says("cannot fill in GITHUB_PAT");
    sandbox.rigger("update -y").ok();
    sandbox.rigger("ls --installed").ok().never_says("mcp:github");
    sandbox.rigger("sync --check --scope user").ok();
}
