//! A person's manifest over the team's, and nested projects under a root.

use serde_json::json;

use super::Project;
use crate::support::catalog::TestCatalog;
use crate::support::everything::for_all;
use crate::support::fake_claude;
use crate::support::sandbox::{Sandbox, read, snapshot, write};
use crate::support::world::value_at;

fn committed(lines: &str) -> Project {
    let project = Project::declaring(lines);
    project.sandbox.commit(&project.sandbox.project);
    project
}

#[track_caller]
fn assert_nothing_shows(project: &Project) {
    assert_eq!(project.sandbox.git(&project.sandbox.project, "status --porcelain"), "");
    project.run("sync --check").ok();
    project.run("sync --check --scope local").ok();
}

#[test]
fn a_personal_entry_uses_the_teams_sources_and_leaves_no_trace() {
    let project = committed("\"team/skill:a\" = {}\n");
    let before = snapshot(&project.sandbox.project);
    project.run("install team/skill:b --scope local -y").ok();
    assert!(
        project.text("rigger.local.toml").ends_with("`.\n\n[entries]\n\"team/skill:b\" = {}\n")
    );
    assert_eq!(project.skills(), "a b");
    assert_nothing_shows(&project);
    project.run("remove b --scope local -y").ok();
    assert_eq!(snapshot(&project.sandbox.project), before);
}

#[test]
fn a_personal_assistant_gets_the_teams_entries_at_the_teams_versions() {
    let mut project =
        committed("\"team/pack:base\" = {}\n\"team/skill:c\" = { assistants = [\"opencode\"] }\n");
    project.catalog.skill("a", "Two");
    project.release("v1.1.0");
    write(project.path("rigger.local.toml"), "assistants = [\"claude\"]\n");
    let mine = || project.text(".claude/skills/a/SKILL.md");
    for line in ["sync -y", "update --scope local -y"] {
        project.run(line).ok();
        assert!(mine().contains("One") && !project.path(".claude/skills/c").exists(), "{line}");
        assert_nothing_shows(&project);
    }
    project.change("update");
    project.sandbox.commit(&project.sandbox.project);
    project.run("sync --check --scope local").exits(3);
    assert!(project.run("sync -y --json").ok().json()["local"]["entries"].is_array());
    assert!(mine().contains("Two"));
    project.run("remove pack:base --scope local -y").ok();
    project.run("sync -y").ok();
    assert!(!project.path(".claude/skills").exists());
    assert_nothing_shows(&project);
}

#[test]
fn a_personal_variable_overrides_the_teams() {
    let server = "\n[servers.docs]\ncommand = \"docs\"\nenv = { API_KEY = \"${DOCS_KEY}\" }\n";
    let project = Project::new();
    fake_claude::install(&project.sandbox);
    project.declare(&format!("\"team/mcp:api\" = {{}}\n{server}"));
    project.edit("rigger.toml", "opencode", "claude");
    project.change("sync");
    project.sandbox.commit(&project.sandbox.project);
    let own = "[entries]\n\"team/mcp:api\" = { secrets.TOKEN = \"MINE\" }\n[servers.docs]\nsecrets.DOCS_KEY = \"MY_KEY\"\n";
    write(project.path("rigger.local.toml"), own);
    project.run("sync -y").ok();
    let config = read(project.sandbox.home.join(".claude.json"));
    assert!(config.contains("${MINE}") && config.contains("${MY_KEY}"), "{config}");
    assert_eq!(project.text("rigger.local.toml"), own);
    assert_nothing_shows(&project);
}

#[test]
fn nested_projects_inherit_and_are_synced_together() {
    let project = Project::new();
    TestCatalog::at(&project.path("kit")).skill("inside", "Ours");
    project.declare("\"team/skill:a\" = {}\n");
    project.edit("rigger.toml", "[sources]\n", "[sources]\nkit = { url = \"./kit\" }\n");
    write(
        project.path("apps/web/rigger.toml"),
        "[entries]\n\"kit/*\" = {}\n\"team/skill:b\" = {}\n",
    );
    write(project.path(".gitignore"), "build\n");
    write(project.path("build/rigger.toml"), "not a manifest");
    project.sandbox.commit(&project.sandbox.project);
    project.run("sync --recursive --check").exits(3).says("apps/web");
    project.run("sync --recursive -y").ok();
    assert!(project.path("apps/web/.opencode/skills/inside").exists());
    assert!(project.text("apps/web/rigger.lock").contains("url = \"../../kit\""));
    let report = project.run("sync --recursive --check --json").ok().json();
    assert_eq!(report["projects"][1]["inSync"], true);

    project.run("install team/skill:c --project apps/web -y").ok();
    assert!(!project.text("apps/web/rigger.toml").contains("[sources]"));
    project.change("remove a");
    project.run("sync --recursive --check").ok();
    project.edit("rigger.toml", "\"opencode\"", "\"claude\"");
    project.run("sync --recursive --check").exits(3);
}

#[test]
fn a_personal_entry_outlives_the_teams_manifest() {
    let project = committed("\"team/skill:a\" = {}\n");
    project.run("install team/skill:b --scope local -y").ok();
    project.run("remove a -y").ok();
    std::fs::remove_file(project.path("rigger.toml")).unwrap();
    project.run("sync -y").ok();
    assert_eq!(project.skills(), "b");
    project.run("remove b --scope local -y").ok();
}

#[test]
fn a_person_can_have_what_the_team_has_disabled() {
    let (install, disable) = (
        "install team/skill:a --scope local --assistant claude",
        "disable skill:a --scope project",
    );
    for lines in
        [&[disable, install][..], &[install, disable, "sync", "enable skill:a --scope local"]]
    {
        let sandbox = Sandbox::new();
        TestCatalog::new(&sandbox, "team").skill("a", "Body.").register(&sandbox, "team");
        sandbox.rigger("install team/skill:a --scope project --assistant opencode -y").ok();
        for line in lines.iter().chain(&["sync"]) {
            sandbox.rigger(&format!("{line} -y")).ok();
        }
        assert!(sandbox.project.join(".claude/skills/a").exists(), "{lines:?}");
        assert!(!sandbox.project.join(".opencode/skills/a").exists(), "{lines:?}");
        sandbox.rigger("disable skill:a --scope local -y").ok();
        sandbox.rigger("sync -y").ok();
        assert!(!sandbox.project.join(".claude/skills/a").exists(), "{lines:?}");
    }
}

#[test]
fn a_personal_entry_does_not_spread_to_an_assistant_that_comes_later() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.skill("a", "Body.").skill("b", "Body.").skill("c", "Body.").register(&sandbox, "team");
    for (name, assistant) in [("a", "claude"), ("b", "claude"), ("c", "opencode")] {
        sandbox.rigger(&format!("install {name} --scope local --assistant {assistant} -y")).ok();
    }
    sandbox.rigger("sync --scope local -y").ok();
    let has = |name| sandbox.project.join(".opencode/skills").join(name).exists();
    assert_eq!(["a", "b", "c"].map(has), [false, false, true]);
}

/// A team with these lines, of a catalog whose `skill:any` and `mcp:any` suit every assistant.
fn with_any(lines: &str) -> Project {
    let mut project = Project::new();
    project.catalog.secret_server("any").with(for_all()).skill("any", "One").with(for_all());
    project.release("v1.1.0");
    project.declare(lines);
    project.run("sync -y").ok();
    project.sandbox.commit(&project.sandbox.project);
    project
}

fn with_server(keys: &str) -> Project {
    with_any(&format!("\"team/mcp:any\" = {{ {keys} }}\n"))
}

/// Installs an entry of the team's for oneself. Returns the personal line, which a sync must keep.
#[track_caller]
fn personal_line(project: &Project, install: &str) -> String {
    project.run(&format!("install {install} --scope local -y")).ok();
    project.run("sync --check --scope local").ok();
    project.text("rigger.local.toml").lines().last().unwrap().split_once(" = ").unwrap().1.into()
}

#[test]
fn a_personal_install_starts_from_the_teams_line() {
    let project =
        with_server(r#"as = "ours", excludeTools = ["drop"], secrets = { TOKEN = "TEAMS" }"#);
    let line = personal_line(&project, "team/mcp:any --assistant codex");
    assert_eq!(line, r#"{ assistants = ["codex"] }"#);
    let server = value_at(&project.path(".codex/config.toml"), &["mcp_servers", "ours"]);
    assert_eq!(server["env_vars"], json!(["TEAMS"]));
    assert_eq!(server["disabled_tools"], json!(["drop"]));
}

#[test]
fn a_personal_install_takes_the_version_that_the_team_holds() {
    let mut project = committed("\"team/skill:a\" = { ref = \"v1.0.0\" }\n");
    project.catalog.skill("a", "Two");
    project.release("v2.0.0");
    let line = personal_line(&project, "team/skill:a --assistant claude");
    assert_eq!(line, r#"{ assistants = ["claude"] }"#);
    assert!(project.text(".claude/skills/a/SKILL.md").contains("One"));
    let line = personal_line(&project, "team/skill:a --assistant claude --ref v2.0.0");
    assert_eq!(line, r#"{ assistants = ["claude"], ref = "v2.0.0" }"#);
    assert!(project.text(".claude/skills/a/SKILL.md").contains("Two"));
}

#[test]
fn a_personal_line_says_a_default_where_the_team_says_otherwise() {
    for (team, install, own) in [
        (
            r#"secrets = { TOKEN = "TEAMS" }"#,
            "--secret-env TOKEN=TOKEN",
            r#"secrets = { TOKEN = "TOKEN" }"#,
        ),
        (r#"assistants = ["gemini"]"#, "--assistant opencode", r#"assistants = ["opencode"]"#),
        (r#"as = "ours""#, "--as any", r#"as = "any""#),
    ] {
        let project = with_server(team);
        assert_eq!(
            personal_line(&project, &format!("team/mcp:any {install}")),
            format!("{{ {own} }}")
        );
    }
}

#[test]
fn a_personal_entry_keeps_its_assistants_when_the_teams_default_is_gone() {
    let project = committed("\"team/skill:a\" = {}\n");
    project.run("install team/skill:b --scope local -y").ok();
    project.run("remove a -y").ok();
    std::fs::remove_file(project.path("rigger.toml")).unwrap();
    project.run("install team/skill:c --scope local --assistant claude -y").ok();
    project.run("sync --scope local -y").ok();
    assert!(!project.path(".claude/skills/b").exists());
}

/// A person whose layer adds `assistant` to the team's opencode.
fn with_own(assistant: &str, lines: &str) -> Project {
    let project = with_any(lines);
    write(project.path("rigger.local.toml"), format!("assistants = [\"{assistant}\"]\n"));
    project.run("sync -y").ok();
    project
}

#[test]
fn a_line_that_gains_an_assistant_still_reaches_a_persons_own() {
    let project = with_own("codex", "\"team/skill:any\" = {}\n");
    project
        .run("install team/skill:any --assistant claude -y")
        .ok()
        .says("at the next `rigger sync`");
    project.run("sync -y").ok();
    assert!(project.path(".agents/skills/any").exists());
}

#[test]
fn the_team_takes_over_a_persons_assistant_in_one_sync() {
    let project = with_own("claude", "\"team/skill:a\" = {}\n\"team/skill:b\" = {}\n");
    project.edit("rigger.toml", "\"opencode\"", "\"opencode\", \"claude\"");
    project.change("sync");
    project.run("sync --check --scope local").ok();
    let status = project.sandbox.git(&project.sandbox.project, "status --porcelain -uall");
    assert!(status.contains(".claude/skills/a/SKILL.md"), "{status}");
}

#[test]
fn an_entry_that_gave_its_place_to_the_team_does_not_lag_behind() {
    let mut project = with_any("\"team/skill:any\" = {}\n");
    project.edit("rigger.toml", "\"opencode\"", "\"opencode\", \"gemini\"");
    project.change("sync");
    project.sandbox.commit(&project.sandbox.project);
    write(project.path("rigger.local.toml"), "assistants = [\"codex\"]\n");
    for commit in ["HEAD~", "main"] {
        project.sandbox.git(&project.sandbox.project, &format!("checkout -q {commit}"));
        project.change("sync");
    }
    project.catalog.skill("any", "Two").with(for_all());
    project.release("v1.2.0");
    project.change("update");
    project.change("sync");
    assert!(project.text(".agents/skills/any/SKILL.md").contains("Two"));
    project.run("sync --check --scope local").ok();
}

#[test]
fn a_personal_lib_stays_importable() {
    let sandbox = Sandbox::new();
    let starter = crate::support::catalog::starter(&sandbox).path();
    sandbox.commit(&sandbox.project);
    sandbox
        .rigger(&format!("install {starter} hook:no-force-push --scope local -a claude -y"))
        .ok();
    sandbox.rigger("sync --check --scope local").ok();
}

#[test]
fn a_personal_entry_comes_once_it_has_a_place() {
    let project = with_server("");
    write(project.path(".cursor/mcp.json"), "{}");
    write(project.path("rigger.local.toml"), "assistants = [\"cursor\"]\n");
    project.run("sync -y").ok().says("have git ignore it first");
    write(project.path(".gitignore"), ".cursor\n");
    project.run("sync -y").ok();
    assert!(project.text(".cursor/mcp.json").contains("any"));
}
