//! `undo` and `history`.

mod backups;
#[cfg(unix)]
mod folders;
mod homes;

use std::fs;

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Sandbox, read, write, write_executable};
use crate::support::world::{self, assert_same, picture};

fn setting() -> (Sandbox, TestCatalog) {
    let mut sandbox = Sandbox::new();
    sandbox.set("TOKEN", "unused");
    fake_claude::install(&sandbox);
    world::move_in(&sandbox);
    let mut catalog = TestCatalog::new(&sandbox, "team");
    world::publish(&mut catalog, 1);
    (sandbox, catalog)
}

#[test]
fn each_undo_goes_one_step_further_back_without_the_source() {
    let (sandbox, mut catalog) = setting();
    let install = format!("install {} --assistant claude,opencode -y", catalog.path());
    let mut past = Vec::new();
    for line in [&install, &format!("{install} --scope project"), "update -y", "remove --all -y"] {
        past.push(picture(&sandbox));
        world::publish(&mut catalog, past.len());
        sandbox.rigger(line).ok();
    }
    fs::remove_dir_all(&catalog.dir).unwrap();
    while let Some(earlier) = past.pop() {
        sandbox.rigger("undo -y --offline").ok();
        assert_same(&earlier, &picture(&sandbox), &format!("back to step {}", past.len()));
        sandbox.rigger("check").ok();
    }
    sandbox.rigger("undo -y").exits(2).says("there is nothing to undo");
}

#[test]
fn an_edit_since_is_a_conflict_and_other_edits_stay() {
    let (sandbox, catalog) = setting();
    sandbox
        .rigger(&format!("install {} --scope project --assistant claude -y", catalog.path()))
        .ok();
    let [agent, shared] =
        [".claude/agents/helper.md", "AGENTS.md"].map(|f| sandbox.project.join(f));
    write(&agent, "mine");
    write(&shared, format!("New\r\n{}", read(&shared)));
    let before = picture(&sandbox);
    sandbox.rigger("undo -y").exits(2).says("helper.md was edited");
    sandbox.rigger("undo --dry-run --overwrite").ok();
    assert_same(&before, &picture(&sandbox), "refused");
    let backup = sandbox.rigger("undo -y --overwrite --json").ok().json()["backup"].clone();
    let saved = fs::read_dir(backup.as_str().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(saved.filter(|path| fs::read(path).is_ok_and(|text| text == b"mine")).count(), 1);
    assert!(!agent.exists());
    assert_eq!(read(&shared), "New\r\n# Mine\r\n\r\nmine\r\n");
}

#[test]
fn what_was_overwritten_comes_back_byte_for_byte() {
    let (sandbox, catalog) = setting();
    let at = |name: &str| sandbox.project.join(name);
    write(at(".claude/skills/review/SKILL.md"), "mine\r\n");
    write_executable(at(".claude/skills/review/tools/run"), [0xff, 0, b'\r']);
    fs::create_dir(at(".claude/skills/review/empty")).unwrap();
    write(at(".claude/agents/helper.md/inside"), "a folder in a file's place");
    write(
        at("opencode.json"),
        "{\"mcp\":{ /* why */ \"api\" : {\"type\":\"local\", /* so */ \"command\":[\"mine\"]}}}",
    );
    write(
        at(".mcp.json"),
        "{\"mcpServers\":\t{\"api\": {\"command\":\"mine\"}, \"z\": {\"command\":\"z\"}}}",
    );
    let before = picture(&sandbox);
    let install =
        format!("install {} --scope project --assistant claude,opencode -y", catalog.path());
    sandbox.rigger(&install).exits(2);
    sandbox.rigger(&format!("{install} --overwrite")).ok().says("[backup]");
    sandbox.rigger("undo -y").ok();
    assert_same(&before, &picture(&sandbox), "undone");
}

#[cfg(unix)]
#[test]
fn an_update_of_a_mode_alone_is_undone() {
    let (sandbox, mut catalog) = setting();
    catalog.file("common/skills/review/run", "text");
    sandbox.rigger(&format!("install {} skill:review --assistant claude -y", catalog.path())).ok();
    let before = picture(&sandbox);
    catalog.script("common/skills/review/run", "text");
    sandbox.rigger("update -y").ok();
    assert_ne!(picture(&sandbox), before);
    sandbox.rigger("undo -y").ok();
    assert_same(&before, &picture(&sandbox), "undone");
}

#[test]
fn a_users_file_where_the_new_version_has_a_folder_is_a_conflict() {
    let (sandbox, mut catalog) = setting();
    sandbox.rigger(&format!("install {} skill:review --assistant claude -y", catalog.path())).ok();
    let notes = sandbox.home.join(".claude/skills/review/notes");
    write(&notes, "mine");
    catalog.file("common/skills/review/notes/one.md", "theirs");
    sandbox.rigger("update -y").exits(1).says("--overwrite");
    sandbox.rigger("update -y --overwrite").ok();
    assert_eq!(read(notes.join("one.md")), "theirs");
    sandbox.rigger("undo -y").ok();
    assert_eq!(read(&notes), "mine");
}

#[test]
fn a_deleted_project_does_not_come_back() {
    let (sandbox, catalog) = setting();
    let other = sandbox.root.join("other");
    fs::create_dir(&other).unwrap();
    let flags = "--project ../other --assistant claude -y";
    sandbox.rigger(&format!("install {} skill:review {flags}", catalog.path())).ok();
    sandbox.rigger(&format!("remove --all {flags}")).ok();
    fs::remove_dir_all(&other).unwrap();
    sandbox.rigger("undo -y").ok().says("is gone");
    assert!(!other.exists());
}

#[test]
fn the_last_twenty_changes_are_kept_and_each_can_be_undone() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    for version in 1..=22 {
        catalog.agent("helper", &format!("Version {version}."));
        sandbox.rigger(&format!("install {} --assistant claude -y", catalog.path())).ok();
    }
    let history = world::own_dir(&sandbox).join("history");
    assert_eq!(fs::read_dir(&history).unwrap().count(), 20);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&history.metadata().unwrap()) & 0o077, 0);
    for _ in 0..20 {
        sandbox.rigger("undo -y").ok();
    }
    assert!(read(sandbox.home.join(".claude/agents/helper.md")).contains("Version 2."));
    sandbox.rigger("undo -y").exits(2);
    let listed = sandbox.rigger("history --json").ok().stdout;
    assert_eq!(listed.matches("\"undone\": true").count(), 20);
}
