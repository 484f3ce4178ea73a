//! `disable` and `enable`.

use serde_json::json;

use super::Project;
use crate::support::sandbox::snapshot;

#[test]
fn off_takes_an_entry_out_without_its_source_and_on_restores_the_same_bytes() {
    let project = Project::new();
    project.change("install team/pack:base team/mcp:api --secret-cmd 'TOKEN=vault read it' --scope project --assistant opencode");
    let before = snapshot(&project.sandbox.project);
    let away = project.sandbox.root.join("away");
    std::fs::rename(&project.catalog.dir, &away).unwrap();
    project.run("disable api 'team/skill:b*' -y").ok();
    std::fs::rename(&away, &project.catalog.dir).unwrap();
    assert_eq!(project.skills(), "a");
    assert!(!project.path("opencode.json").exists());
    assert!(project.entries().contains("\"team/skill:b\" = { enabled = false }"));
    project.run("check").ok().says("is disabled");
    project.run("ls --installed").ok().says("disabled");
    for line in ["sync", "update", "install team/pack:base"] {
        project.change(line);
        assert_eq!(project.skills(), "a", "{line}");
    }
    project.change("enable 'team/*' --offline");
    assert_eq!(snapshot(&project.sandbox.project), before);
    project.run("info api").ok().says("vault read it");
}

#[test]
fn a_pack_is_switched_on_its_line_and_by_hand() {
    let project = Project::declaring("\"team/pack:base\" = {}\n");
    project.change("disable pack:base");
    assert_eq!(
        (project.entries(), project.skills()),
        ("\"team/pack:base\" = { enabled = false }\n".into(), "".into())
    );
    project.change("enable a");
    assert_eq!(project.skills(), "a");
    project.declare("\"team/pack:base\" = {}\n\"team/skill:a\" = { enabled = false }\n");
    project.change("sync");
    assert_eq!(project.skills(), "b");
}

#[test]
fn what_an_entry_requires_stays_on_and_comes_back_with_it() {
    let mut project = Project::new();
    project.catalog.skill("top", "One").with(json!({ "requires": ["skill:a"] }));
    project.release("v1.1.0");
    project.change("install team/skill:top --scope project --assistant opencode");
    project.run("disable a -y").exits(2).says("required by team/skill:top");
    project.change("disable top");
    assert_eq!((project.skills(), project.entries().lines().count()), (String::new(), 1));
    project.change("enable top");
    assert_eq!(project.skills(), "a top");
}

#[test]
fn switching_changes_nothing_but_the_switch() {
    let held = "\"team/pack:base\" = { ref = \"v1.0.0\" }\n\"team/skill:c\" = {} # mine\n";
    let project = Project::declaring(&format!("{held}\"team/mcp:db\".enabled = false\n"));
    for line in ["disable a c", "enable a c db"] {
        project.change(line);
    }
    assert_eq!(project.entries(), format!("{held}\"team/mcp:db\" = {{}}\n"));
    project.edit(
        "rigger.toml",
        "db\" = {}",
        "db\" = { ref = \"^1\", settings = { host = \"new\" } }",
    );
    project.run("disable db -y").ok();
    assert!(
        project.entries().contains("ref = \"^1\", settings = { host = \"new\" }, enabled = false")
    );
}

#[test]
fn disabling_what_was_deleted_by_hand_leaves_no_folder() {
    let project = Project::declaring("\"team/skill:a\" = {}\n");
    std::fs::remove_dir_all(project.path(".opencode/skills/a")).unwrap();
    project.change("disable a");
    assert!(!project.path(".opencode").exists());
}
