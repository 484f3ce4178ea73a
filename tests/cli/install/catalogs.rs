//! Naming what to install: sources, ids, assistants and scopes.

use serde_json::json;

use super::{BOTH, OPENCODE, World};
use crate::support::catalog::{TestCatalog, starter};
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Sandbox, read, read_json, snapshot, write};

#[test]
fn relative_home_and_plain_folders_in_the_flat_layout_all_install() {
    let sandbox = Sandbox::new();
    for (dir, typed) in [
        (sandbox.project.join("one"), "./one"),
        (sandbox.home.join("two"), "~/two"),
        (sandbox.project.join("three"), "three"),
    ] {
        let name = dir.file_name().unwrap().to_str().unwrap();
        let mut catalog = TestCatalog::at(&dir);
        catalog
            .file(&format!("skills/{name}/SKILL.md"), "text")
            .entry(&format!("skill:{name}"), json!({}));
        catalog
            .file(&format!("guardrails/{name}/deny.json"), r#"{"deny": ["Read(x)"]}"#)
            .entry(&format!("guardrail:{name}"), json!({ "targets": ["claude"] }));
        sandbox
            .rigger(&format!("install {typed} --yes"))
            .ok()
            .says(&format!("+ local-{name}/skill:{name}"));
        assert_eq!(read(sandbox.home.join(".claude/skills").join(name).join("SKILL.md")), "text");
    }
}

#[test]
fn a_repository_is_read_at_head_unless_the_working_tree_is_asked_for() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    sandbox.commit(&catalog.skill("s", "committed").dir);
    catalog.skill("s", "draft");
    let skill = || read(sandbox.home.join(".claude/skills/s/SKILL.md"));
    sandbox
        .rigger(&format!("install {} --yes", catalog.path()))
        .ok()
        .says("SKILL.md")
        .says("--worktree");
    assert!(skill().contains("committed"));
    sandbox.rigger(&format!("install {} --yes --worktree", catalog.path())).ok();
    assert!(skill().contains("draft"));
}

#[test]
fn a_served_catalog_gives_its_highest_stable_tag_and_works_offline_afterwards() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::at(&sandbox.root.join("served/team"));
    for tag in ["v1.9.0", "v1.10.0", "v2.0.0-rc.1"] {
        catalog.skill("s", tag).release(&sandbox, tag);
    }
    let server = GitServer::start(&sandbox.root.join("served"));
    sandbox.rigger(&format!("catalog add team {}", server.url("team"))).ok().says("v1.10.0");
    drop(server);
    sandbox.rigger("install team/skill:s --yes").exits(1);
    sandbox.rigger("ls").ok().says("[unreachable]");
    sandbox.rigger("install team/skill:s --yes --offline").ok();
    assert!(read(sandbox.home.join(".claude/skills/s/SKILL.md")).contains("v1.10.0"));
    sandbox.rigger("check").ok().never_says("[warning]");
}

#[test]
fn every_invalid_entry_is_reported_with_its_line_and_column() {
    let world = World::new();
    let entries = [
        r#"{"kind": "artifact", "id": "skill:../x", "nature": "skill", "targets": ["claude"], "scopes": ["user"]}"#,
        r#"{"kind": "artifact", "id": "skill:ok", "nature": "skill", "targets": ["claude"], "scopes": ["user"]}"#,
        r#"{"kind": "artifact", "id": "hook:h", "nature": "hook", "event": "PreTooluse", "targets": ["claude"], "scopes": []}"#,
        r#"{"kind": "pack", "id": "pack:p", "members": ["x"], "targets": ["clade"], "scopes": ["user"]}"#,
    ];
    write(
        world.team.dir.join("catalog.json"),
        format!(
            "\u{feff}{{\"meta\": {{\"name\": \"t\"}}, \"entries\": [\r\n{}]}}",
            entries.join(",\r\n")
        ),
    );
    let run = world
        .install("skill:ok")
        .exits(1)
        .says("index 0: id")
        .says("catalog.json:2:28")
        .never_says("index 1");
    // An unknown target may be an assistant of a later release.
    run.says("index 2: scopes").says("did you mean \"PreToolUse\"?").never_says("index 3");
}

#[test]
fn an_id_may_be_unqualified_where_it_is_unambiguous() {
    let mut world = World::new();
    world.team.skill("review", "x").skill("deploy", "x");
    world.second_catalog("other").skill("review", "y");
    world.install("deploy").ok().says("+ team/skill:deploy");
    world
        .install("skill:review")
        .exits(2)
        .says("[error] unqualified id")
        .says("other/skill:review, team/skill:review");
    world.install("team/skill:reveiw").exits(2).says("did you mean team/skill:review?");
    world.install("taem/skill:review").exits(2).says("did you mean \"team\"?");
}

#[test]
fn misuse_exits_2_with_the_lines_that_scripts_match() {
    let sandbox = Sandbox::new();
    sandbox.rigger("install --x").exits(2).says("[error] unknown flag \"--x\"");
    sandbox.rigger("x").exits(2).says("Unknown command: \"x\"");
    sandbox.rigger("install team/skill:a").exits(2).says("[error] non-interactive session");
    sandbox
        .rigger("--yes --scope user install team/skill:a")
        .exits(2)
        .says("no catalog configured");
    sandbox.rigger("check --yes").ok().says("no catalog configured");
    write(
        sandbox.home.join(".config/agent-rigger/config.json"),
        r#"{"catalogUrl": "https://a.test/c.git"}"#,
    );
    sandbox.rigger("ls").exits(2).says("legacy");
}

#[test]
fn the_assistant_comes_from_the_flag_the_config_the_only_folder_or_the_entries() {
    let chosen = |prepare: &dyn Fn(&mut World), flags: &str| {
        let mut world = World::new();
        world.team.skill("s", "x");
        prepare(&mut world);
        let plan = world.rigger(&format!("install skill:s --dry-run --json {flags}")).ok().json();
        plan["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["assistant"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    let configure = |world: &mut World| {
        write(world.project(".agent-rigger/config.json"), r#"{"assistants": ["opencode"]}"#)
    };
    assert_eq!(chosen(&|_| {}, ""), ["claude"]);
    assert_eq!(chosen(&configure, ""), ["opencode"]);
    assert_eq!(
        chosen(&configure, "--assistant claude --assistant=opencode"),
        ["claude", "opencode"]
    );
    assert_eq!(chosen(&|world| write(world.opencode_json(), "{}"), ""), ["opencode"]);
    assert_eq!(
        chosen(&|world| world.team.with(json!({ "targets": ["opencode"] })).save(), ""),
        ["opencode"]
    );
}

#[test]
fn a_named_entry_that_lands_nowhere_fails_and_a_whole_source_skips_it() {
    let mut world = World::new();
    world
        .team
        .skill("anywhere", "x")
        .skill("personal", "x")
        .with(json!({ "scopes": ["user"], "targets": ["claude"] }));
    world.install("skill:personal --scope project").exits(2).says("user scope only");
    world
        .install(&format!("skill:personal skill:anywhere {OPENCODE}"))
        .exits(2)
        .says("the entry targets claude");
    assert!(
        snapshot(&world.sandbox.project).is_empty() && snapshot(&world.sandbox.home).is_empty()
    );
    world
        .install(&format!("{} --scope project", world.team.path()))
        .ok()
        .says("+ local-team/skill:anywhere")
        .says("[skipped] local-team/skill:personal for claude");
}

#[test]
fn two_sources_of_one_name_do_not_replace_each_other() {
    let sandbox = Sandbox::new();
    let [first, second] = ["a", "b"].map(|parent| {
        let mut catalog = TestCatalog::at(&sandbox.root.join(parent).join("tools"));
        catalog.skill("s", parent);
        format!("install {} --yes", catalog.path())
    });
    sandbox.rigger(&first).ok();
    sandbox.rigger(&second).exits(2).says("would stand for two sources");
}

#[test]
fn catalogs_are_added_to_the_config_of_the_chosen_scope_keeping_its_comments() {
    let sandbox = Sandbox::new();
    let (user_config, own) = (
        sandbox.home.join(".config/agent-rigger/config.json"),
        "// mine\n{\n  \"catalogs\": []\n}\n",
    );
    write(&user_config, own);
    let catalog = TestCatalog::at(&sandbox.project.join("tools"));
    sandbox.rigger("catalog add team ./tools --scope project").ok();
    assert_eq!(read(&user_config), own);
    assert_eq!(
        read_json(sandbox.project.join(".agent-rigger/config.json")),
        json!({ "catalogs": [{ "name": "team", "url": "./tools" }] })
    );

    catalog.register(&sandbox, "mine");
    sandbox.rigger("catalog add mine ./tools").exits(2).says("already exists");
    sandbox.rigger("catalog ls --scope user").ok().says("mine");
    sandbox.rigger("catalog remove mine").ok();
    assert!(read(&user_config).starts_with("// mine\n") && !read(&user_config).contains("tools"));
    sandbox.rigger("catalog remove mine").exits(2);
}

#[test]
fn ls_shows_descriptions_versions_and_what_is_installed() {
    let mut world = World::new();
    world
        .team
        .skill("review", "x")
        .server("db", json!({ "command": "run" }))
        .with(json!({ "description": "Queries the warehouse" }));
    world.release("v1.0.0");
    world.install("skill:review").ok();
    world.team.skill("review", "y");
    world.release("v1.1.0");
    world
        .rigger("ls")
        .ok()
        .says("[installed] team/skill:review  v1.0.0 · claude  [update available] v1.1.0")
        .says("About review")
        .says("[available] team/mcp:db");
    world.rigger("ls WAREHOUSE").ok().says("team/mcp:db").never_says("review");
}

#[test]
fn the_whole_starter_catalog_comes_and_goes_without_a_trace() {
    let world = World::new();
    let mut catalog = starter(&world.sandbox);
    for root in [&world.sandbox.home, &world.sandbox.project] {
        write(
            root.join(".claude/settings.json"),
            "{\n\t\"permissions\": {\"deny\": [\"Read(./.env)\"]}\n}",
        );
        write(root.join(".claude/skills/mine/SKILL.md"), "mine");
    }
    write(world.opencode_json(), "// mine\r\n{\"permission\": {\"bash\": \"ask\",},}");
    write(world.home(".config/opencode/AGENTS.md"), "My notes");
    write(world.project("AGENTS.md"), "Our notes\n");
    let traces = || {
        let mut files = snapshot(&world.sandbox.root);
        files.retain(|path, _| {
            path.starts_with("my ")
                && !path.contains(".claude.json")
                && !path.contains(".claude/plugins")
        });
        files
    };
    let before = traces();
    for scope in ["user", "project"] {
        world.install(&format!("{} {BOTH} --scope {scope}", catalog.path())).ok();
    }
    catalog
        .context("working-agreements", "Newer")
        .skill("commit-message", "Newer")
        .guardrail("secrets", &["env"]);
    for command in ["update --yes", "check", "remove --all --yes"] {
        for scope in ["user", "project"] {
            world.rigger(&format!("{command} --scope {scope}")).ok();
        }
    }
    assert_eq!(traces(), before);
}
