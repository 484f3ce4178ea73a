//! Runs that merge: two branches, or a user's edit with a new version.

use super::{SKILL, Scene, edit_shared_file};
use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Run, Sandbox, read, write};
use crate::support::world;

/// git has just left conflicts in the lock and in the shared files.
fn after_a_merge() -> Scene {
    let sandbox = Sandbox::new();
    world::move_in(&sandbox);
    let mut catalog = TestCatalog::new(&sandbox, "team");
    sandbox.commit(&sandbox.project);
    sandbox.git(&sandbox.project, "branch other");
    for branch in ["other", "main"] {
        catalog.server(branch, serde_json::json!({ "command": branch })).context(branch, branch);
        sandbox.git(&sandbox.project, &format!("checkout -q {branch}"));
        let flags = "--scope project --assistant claude -y";
        sandbox
            .rigger(&format!("install {} mcp:{branch} context:{branch} {flags}", catalog.path()))
            .ok();
        sandbox.commit(&sandbox.project);
    }
    let merge = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "merge", "other"];
    Run::of(sandbox.command("git").args(merge)).says("conflict in AGENTS.md");
    Scene::saved(sandbox, "sync -y".to_owned(), &[])
}

#[test]
fn resolving_a_merge_is_all_or_nothing() {
    let scene = after_a_merge();
    let last = scene.survives_every_fault();
    scene.survives_faults_in_recovery(last, |_| {});

    // A file that was edited after the kill keeps that edit, and the next sync completes it.
    scene.reset();
    scene.run(&scene.command, &format!("kill:{last}"));
    edit_shared_file(&scene.sandbox);
    scene.sandbox.rigger("sync -y").ok().says("rolled back");
    scene.sandbox.rigger("sync --check").ok();
    assert!(read(scene.sandbox.project.join("AGENTS.md")).starts_with("Meanwhile"));
}

#[test]
fn undoing_a_resolved_merge_is_all_or_nothing() {
    let Scene { sandbox, command, .. } = after_a_merge();
    sandbox.rigger(&command).ok();
    Scene::saved(sandbox, "undo -y".to_owned(), &[]).survives_every_fault();
}

#[test]
fn merging_an_edit_is_all_or_nothing() {
    let Scene { sandbox, command, .. } = Scene::in_project("update");
    let skill = sandbox.project.join(SKILL).join("SKILL.md");
    write(&skill, read(&skill).replace("name: review\n", "name: review\nmodel: mine\n"));
    Scene::saved(sandbox, command, &[]).survives_every_fault();
}
