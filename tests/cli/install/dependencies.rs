//! Packs, `requires`, libs, tools and `meta.required`.

use serde_json::json;

use super::{BOTH, World};
use crate::support::sandbox::{read_json, snapshot};

fn installed(world: &World) -> Vec<String> {
    let listing = world.rigger("ls --installed --json").ok().json();
    listing["entries"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn nested_packs_and_transitive_requirements_are_expanded() {
    let mut world = World::new();
    world
        .team
        .skill("a", "x")
        .with(json!({ "requires": ["skill:b"] }))
        .skill("b", "x")
        .with(json!({ "requires": ["skill:c"] }))
        .skill("c", "x");
    world.team.skill("d", "x").skill("unrelated", "x").lib("base", "");
    world.team.entry("pack:inner", json!({ "members": ["skill:a"] }));
    world.team.entry(
        "pack:outer",
        json!({ "members": ["pack:inner", "skill:d"], "requires": ["lib:base"] }),
    );
    world.install("pack:outer").ok();
    assert_eq!(
        installed(&world),
        ["team/lib:base", "team/skill:a", "team/skill:b", "team/skill:c", "team/skill:d"]
    );

    world.rigger("update --yes").ok().never_says("[removed]");
    world.remove("pack:inner").exits(2).says("has no line for that pack");
    world.remove("skill:c").exits(2).says("team/skill:c is still required by team/skill:b");
    world.remove("skill:c --force").ok();
    world.remove("skill:a skill:b").ok();
    assert_eq!(installed(&world), ["team/lib:base", "team/skill:d"]);
}

#[test]
fn a_cycle_or_a_dangling_reference_is_refused() {
    let mut world = World::new();
    world
        .team
        .skill("a", "x")
        .with(json!({ "requires": ["skill:b"] }))
        .skill("b", "x")
        .with(json!({ "requires": ["skill:a"] }));
    world.team.skill("c", "x").with(json!({ "requires": ["skill:gone"] }));
    world.install("skill:a").exits(2).says("cycle: team/skill:a → team/skill:b → team/skill:a");
    world.install("skill:c").exits(2).says("skill:gone");
}

#[test]
fn another_catalogs_entry_must_be_installed_or_named_too() {
    let mut world = World::new();
    world.team.skill("base", "x");
    world
        .second_catalog("other")
        .skill("top", "x")
        .with(json!({ "requires": ["team/skill:base"] }));
    world
        .install("other/skill:top")
        .exits(2)
        .says("requires team/skill:base, which is not installed");
    world.install("team/skill:base other/skill:top").ok();
    world.install(&format!("other/skill:top {BOTH}")).exits(2);
    world.remove("team/skill:base").exits(2).says("still required by other/skill:top");
}

#[test]
fn a_lib_comes_only_with_what_requires_it_and_goes_with_the_last() {
    let mut world = World::new();
    let needs_lib = json!({ "requires": ["lib:util"] });
    world
        .team
        .lib("util", "export {}")
        .hook("a.js", "")
        .with(needs_lib.clone())
        .hook("b.js", "")
        .with(needs_lib);
    world.install("lib:util").exits(2).says("is a lib");
    world.install("hook:a hook:b --scope project").ok();
    assert_eq!(
        read_json(world.project(".agent-rigger/package.json")),
        json!({ "imports": { "#libs/*": "./libs/*" } })
    );
    world.remove("hook:a --scope project").ok();
    assert!(world.project(".agent-rigger/libs/util/index.mjs").is_file());
    world.remove("hook:b --scope project").ok().says("- team/lib:util");
    assert!(snapshot(&world.sandbox.project).is_empty());
}

#[cfg(unix)]
#[test]
fn a_tool_check_runs_only_with_consent_and_a_missing_tool_gets_its_install_command() {
    let mut world = World::new();
    let tool = json!({ "check": "touch ran; false", "level": "required", "install": { "npm": "@acme/cli", "brew": "acme" } });
    world.team.entry("tool:acme", tool).skill("s", "x").with(json!({ "requires": ["tool:acme"] }));
    world
        .rigger("install skill:s --dry-run")
        .ok()
        .says("looks for it by running: touch ran; false");
    assert!(!world.home("ran").exists());

    world
        .install("skill:s")
        .ok()
        .says("the required tool acme is missing")
        .says("npm install -g @acme/cli")
        .says("brew install acme");
    assert!(world.home("ran").exists());
    assert_eq!(
        read_json(world.home(".config/agent-rigger/consent.json"))["entries"][0]["id"],
        "team/tool:acme"
    );
    assert_eq!(installed(&world), ["team/skill:s"]);
    world.rigger("install skill:s --dry-run").ok().never_says("looks for it");
    world.team.entry("tool:acme", json!({ "check": "true" }));
    world.rigger("install skill:s --dry-run").ok().says("looks for it by running: true");
}

#[test]
fn check_finds_a_required_entry_that_is_not_installed() {
    let mut world = World::new();
    world.team.meta["required"] = json!(["pack:base"]);
    world
        .team
        .guardrail("rules", &["rm"])
        .skill("elsewhere", "x")
        .with(json!({ "targets": ["opencode"] }));
    world.team.entry("pack:base", json!({ "members": ["guardrail:rules", "skill:elsewhere"] }));
    world
        .rigger("check")
        .exits(3)
        .says("[miss ] team/guardrail:rules")
        .says("[lacks] team/skill:elsewhere");
    world.install("guardrail:rules").ok();
    world.rigger("check").ok();
}

#[test]
fn a_tool_does_not_count_as_the_part_of_a_pack_that_lands() {
    let mut world = World::new();
    world.team.entry("tool:acme", json!({ "check": "true" }));
    world.team.skill("s", "x").with(json!({ "targets": ["opencode"] }));
    world.team.entry("pack:mixed", json!({ "members": ["tool:acme", "skill:s"] }));
    world.team.entry("pack:tools", json!({ "members": ["tool:acme"] }));
    for what in ["pack:mixed".to_owned(), world.team.path()] {
        let run = world.rigger(&format!("install {what} --assistant claude -y"));
        run.exits(2).complains("cannot be installed for claude").complains("skill:s");
    }
    world.rigger("install pack:tools tool:acme --assistant claude -y").ok();
}
