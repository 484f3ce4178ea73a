//! Skills, agents and commands.

use rigger::testing::frontmatter;
use serde_json::json;

use super::{BOTH, OPENCODE, World};
use crate::support::catalog::document;
use crate::support::sandbox::{read, snapshot, write};

#[test]
fn a_skill_is_copied_whole_into_a_folder_that_did_not_exist() {
    let mut world = World::new();
    world
        .team
        .skill("s", "Body")
        .script("common/skills/s/bin/run.sh", "#!/bin/sh\n")
        .file("common/skills/s/logo.bin", [0, 159, 13, 10]);
    world.release("v1.0.0");
    world.install(&format!("skill:s {BOTH}")).ok().says("[ok] Applied 6 file(s).");
    let source = snapshot(&world.team.dir.join("common/skills/s"));
    assert_eq!(snapshot(&world.home(".claude/skills/s")), source);
    assert_eq!(snapshot(&world.home(".config/opencode/skills/s")), source);
    world.remove("skill:s").ok();
    assert!(snapshot(&world.sandbox.home).is_empty());
}

#[cfg(unix)]
#[test]
fn links_inside_the_source_are_resolved_and_links_out_of_it_refused() {
    use std::os::unix::fs::symlink;
    let mut world = World::new();
    world.team.skill("inside", "x").skill("outside", "x").file("shared.md", "shared");
    write(world.sandbox.root.join("private"), "private");
    symlink("../../../shared.md", world.team.dir.join("common/skills/inside/shared.md")).unwrap();
    symlink("../../../../private", world.team.dir.join("common/skills/outside/leak")).unwrap();
    world.install("skill:outside").exits(1).says("leak");
    world.install("skill:inside").ok();
    assert_eq!(snapshot(&world.home(".claude/skills/inside"))["shared.md"], "shared");
}

#[test]
fn a_hand_made_skill_or_agent_of_that_name_is_a_conflict() {
    let mut world = World::new();
    world.team.skill("review", "theirs").agent("review", "theirs");
    write(world.home(".claude/skills/review/SKILL.md"), "mine");
    write(world.home(".claude/skills/review/notes.md"), "mine too");
    write(world.home(".claude/agents/review.md"), "mine");
    let before = snapshot(&world.sandbox.home);
    let run = world.install("skill:review agent:review").exits(2).says("2 conflicts");
    run.says("team/skill:review (claude): ~/.claude/skills/review already exists")
        .says("team/agent:review");
    assert_eq!(snapshot(&world.sandbox.home), before);

    world.install("skill:review agent:review --overwrite").ok().says("[backup]");
    assert_eq!(
        snapshot(&world.home(".claude/skills/review")).into_values().collect::<Vec<_>>(),
        [document("review", "theirs")]
    );
}

#[test]
fn one_name_from_two_catalogs_is_refused_naming_both_and_scopes_stay_apart() {
    let mut world = World::new();
    world.team.skill("review", "team's");
    world.second_catalog("other").skill("review", "other's");
    world.install("team/skill:review other/skill:review").exits(2).says("is also wanted by");
    world.install("team/skill:review").ok();
    world
        .install("other/skill:review")
        .exits(2)
        .says("other/skill:review")
        .says("belongs to team/skill:review");
    world.install("other/skill:review --scope project").ok();
    assert!(read(world.home(".claude/skills/review/SKILL.md")).contains("team's"));

    world.install("other/skill:review --overwrite --scope user").ok();
    world.rigger("check").ok().never_says("team/skill:review");
}

#[test]
fn projects_have_records_of_their_own() {
    let mut world = World::new();
    world.team.skill("s", "x");
    std::fs::create_dir(world.sandbox.root.join("second")).unwrap();
    world.install("skill:s --scope project").ok();
    world.install("skill:s --project ../second").ok();
    world.remove("skill:s --scope project").ok();
    world.rigger("check --project ../second").ok().says("[ ok  ] team/skill:s");
    world.remove("skill:s --project ../second").ok();
    assert!(snapshot(&world.sandbox.root.join("second")).is_empty());
}

#[test]
fn check_finds_an_edited_a_thinned_and_a_deleted_skill() {
    let mut world = World::new();
    world
        .team
        .skill("a", "Original")
        .skill("b", "x")
        .file("common/skills/b/more.md", "x")
        .skill("c", "x")
        .skill("d", "x");
    world.install("a b c d").ok();
    write(world.home(".claude/skills/a/SKILL.md"), document("a", "Edited"));
    std::fs::remove_file(world.home(".claude/skills/b/more.md")).unwrap();
    std::fs::remove_dir_all(world.home(".claude/skills/c")).unwrap();
    write(world.home(".claude/skills/d/notes.md"), "added");
    let run = world
        .rigger("check --diff")
        .exits(3)
        .says("[drift] team/skill:a")
        .says("-Edited")
        .says("+Original");
    run.says("[miss ] team/skill:b")
        .says("lacks more.md")
        .says("[miss ] team/skill:c")
        .says("[ ok  ] team/skill:d");
    world.install("b c").ok();
    world.rigger("check b c").ok();
}

#[test]
fn a_skill_without_a_name_gets_one_for_opencode() {
    let mut world = World::new();
    world.team.skill("s", "x").file(
        "common/skills/s/SKILL.md",
        "\u{feff}---\r\ndescription: Use when: asked\r\n---\r\nBody",
    );
    world.install(&format!("skill:s {OPENCODE}")).ok();
    let text = read(world.home(".config/opencode/skills/s/SKILL.md"));
    let parsed = frontmatter::parse(&text);
    assert!(parsed.strict_error.is_none());
    assert_eq!(json!(parsed.fields), json!({ "name": "s", "description": "Use when: asked" }));
}

#[test]
fn an_agent_is_translated_for_opencode_and_any_widening_is_said() {
    let mut world = World::new();
    let source = "---\nname: a\ndescription: Reviews\ntools: Read, Grep, Write, Bash(git log:*), mcp__db__query\ndisallowedTools: [WebFetch]\ncolor: blue\nmodel: sonnet\n---\nBody\n";
    world.team.agent("a", "x").file("common/agents/a.md", source);
    let run = world.install(&format!("agent:a {BOTH}")).ok();
    run.says("[warning] widens permissions: opencode's `edit`")
        .says("color")
        .says("Bash(git log:*), so it stays denied")
        .says("model \"sonnet\"");
    assert_eq!(read(world.home(".claude/agents/a.md")), source);
    let text = read(world.home(".config/opencode/agents/a.md"));
    let translated = frontmatter::parse(&text);
    assert_eq!(Vec::from_iter(translated.fields.keys()), ["description", "mode", "permission"]);
    let permission = translated.fields["permission"].as_object().unwrap();
    for listed in ["read", "grep", "edit"] {
        assert_eq!(permission.get(listed), None, "{listed} keeps the user's own rules");
    }
    for banned in ["bash", "webfetch", "glob", "task", "*_*"] {
        assert_eq!(permission[banned], "deny");
    }
    assert_eq!(permission.iter().next_back(), Some((&"db_query".to_owned(), &json!("allow"))));
    assert_eq!(translated.body, "Body\n");
}

#[test]
fn an_agent_that_claude_would_pass_over_is_not_reported_as_installed() {
    let mut world = World::new();
    world.team.agent("a", "x").file("common/agents/a.md", "No frontmatter");
    world.install("agent:a").exits(2).says("no description");
    world.team.file("common/agents/a.md", "\n---\ndescription: Unread\ntools: Read\n---\nBody");
    world.install(&format!("agent:a {OPENCODE}")).exits(2).says("no description");
}

#[test]
fn a_command_lands_where_each_client_looks() {
    let mut world = World::new();
    world.team.command("ship", "Ship $ARGUMENTS");
    world.install(&format!("command:ship {BOTH} --scope project")).ok();
    for file in [".claude/commands/ship.md", ".opencode/commands/ship.md"] {
        assert!(read(world.project(file)).ends_with("Ship $ARGUMENTS\n"));
    }
}

#[test]
fn an_agents_rules_in_opencodes_own_terms_are_kept() {
    let mut world = World::new();
    let source = "---\ndescription: d\ntools: {bash: false, read: true}\npermission: {edit: deny, webfetch: allow}\n---\n";
    world.team.agent("a", "x").file("common/agents/a.md", source);
    world
        .install(&format!("agent:a {OPENCODE}"))
        .ok()
        .says("its own rule for webfetch overrides yours");
    let text = read(world.home(".config/opencode/agents/a.md"));
    assert_eq!(
        frontmatter::parse(&text).fields["permission"],
        json!({ "bash": "deny", "edit": "deny", "webfetch": "allow" })
    );
}

#[test]
fn something_that_a_client_knows_by_the_same_name_is_a_conflict_wherever_it_lies() {
    for (own, assistant, id) in [
        (".config/opencode/agent/x.md", "opencode", "agent:x"),
        (".config/opencode/skill/x/SKILL.md", "opencode", "skill:x"),
        (".config/opencode/skills/group/other/SKILL.md", "opencode", "skill:x"),
        (".claude/agents/other.md", "claude", "agent:x"),
    ] {
        let mut world = World::new();
        world.team.agent("x", "theirs").skill("x", "theirs");
        write(world.home(own), document("x", "mine"));
        let install = format!("{id} --assistant {assistant}");
        world.install(&install).exits(2).says(own.trim_end_matches("/SKILL.md"));
        world.install(&format!("{install} --overwrite")).ok();
        assert_eq!(snapshot(&world.sandbox.home).into_keys().collect::<Vec<_>>(), [own]);
        world.install(&install).ok().says("Already up to date");
    }
}

#[test]
fn undo_takes_away_a_deleted_skill_that_an_install_put_back() {
    let mut world = World::new();
    world.team.skill("review", "Look.");
    world.install("team/skill:review --assistant claude").ok();
    let skill = world.home(".claude/skills/review");
    std::fs::remove_dir_all(&skill).unwrap();
    world.install("team/skill:review --assistant claude,opencode").ok();
    assert!(skill.exists());
    world.rigger("undo --yes").ok();
    assert!(!skill.exists());
}
