use serde_json::json;

use super::{BOTH, OPENCODE, World};
use crate::support::sandbox::{read, read_json, snapshot, write};

#[test]
fn contexts_compose_around_hand_written_text_through_update_and_removal() {
    let mut world = World::new();
    world.team.context("a", "First").context("b", "Second").context("c", "Third");
    let agents = world.project("AGENTS.md");
    write(&agents, "# Ours\r\n");
    world.install(&format!("context:a context:c {BOTH} --scope project")).ok();
    world.install(&format!("context:b {BOTH} --scope project")).ok();
    write(&agents, read(&agents) + "Added later\r\n");
    world.team.context("b", "Changed");
    world.rigger("update --yes --scope project").ok();
    let prose = |text: String| {
        text.lines()
            .filter(|line| !line.is_empty() && !line.starts_with("<!--"))
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    assert_eq!(prose(read(&agents)), ["# Ours", "First", "Changed", "Third", "Added later"]);
    world.rigger("check").ok();

    world.remove(&format!("--all {OPENCODE} --scope project")).ok();
    assert!(read(&agents).contains("First"), "Claude Code still reads it");
    world.remove("--all --scope project").ok();
    assert_eq!(
        snapshot(&world.sandbox.project).into_values().collect::<Vec<_>>(),
        ["# Ours\r\n\r\nAdded later\r\n"]
    );
}

#[test]
fn a_doubled_or_unpaired_marker_stops_the_run() {
    let mut world = World::new();
    world.team.context("a", "Text");
    world.install(&format!("context:a {OPENCODE}")).ok();
    let agents = world.home(".config/opencode/AGENTS.md");
    let installed = read(&agents);
    for damaged in [installed.repeat(2), installed.replace("<!-- END", "END")] {
        write(&agents, &damaged);
        world.remove("context:a").exits(2).says("AGENTS.md is invalid at line");
        assert_eq!(read(&agents), damaged);
    }
}

#[test]
fn a_project_with_a_claude_md_gets_no_agents_md_to_hide_it() {
    let mut world = World::new();
    world.team.context("a", "Text");
    write(world.project("CLAUDE.md"), "Ours");
    world.install(&format!("context:a {BOTH} --scope project")).ok();
    let files: Vec<_> = snapshot(&world.sandbox.project).into_keys().collect();
    assert_eq!(
        files,
        [
            ".claude/rules/team/a.md",
            ".opencode/context/team/a.md",
            "CLAUDE.md",
            "opencode.json",
            "rigger.lock",
            "rigger.toml"
        ]
    );
    assert_eq!(
        read_json(world.project("opencode.json"))["instructions"],
        json!([".opencode/context/team/a.md"])
    );
}

#[test]
fn the_users_claude_md_stays_in_opencodes_sight() {
    let mut world = World::new();
    world.team.context("a", "Text");
    write(world.home(".claude/CLAUDE.md"), "Mine");
    world.install(&format!("context:a {BOTH}")).ok();
    assert!(!world.home(".config/opencode/AGENTS.md").exists());
    assert_eq!(
        read_json(world.opencode_json())["instructions"],
        json!(["~/.config/opencode/context/team/a.md"])
    );
    assert_eq!(read(world.home(".claude/CLAUDE.md")), "Mine");
}

#[test]
fn each_client_gets_only_its_own_variant() {
    let mut world = World::new();
    world.team.context("a", "Common").file("claude/contexts/a/AGENTS.md", "For Claude");
    world.install(&format!("context:a {BOTH} --scope project")).ok();
    assert_eq!(read(world.project(".claude/rules/team/a.md")), "For Claude");
    assert_eq!(read(world.project(".opencode/context/team/a.md")), "Common\n");
    assert!(!world.project("AGENTS.md").exists());
}
