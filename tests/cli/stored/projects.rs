//! Each project's records are in a file of their own, which a command reads only if it needs them.

use std::fs;
use std::path::PathBuf;

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Sandbox, files_containing, read, read_json, snapshot, write};
use crate::support::world::{copy_tree, own_dir};

/// The folders `a`, `b` and `c` in the home, with `ids` installed in each in that order.
fn three_projects(ids: &str) -> (Sandbox, TestCatalog) {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    let mut catalog = TestCatalog::new(&sandbox, "team");
    catalog.skill("review", "One").context("rules", "Rules").claude_plugin("kit", "One");
    for name in ["a", "b", "c"] {
        fs::create_dir(sandbox.home.join(name)).unwrap();
        let source = catalog.path();
        sandbox
            .rigger(&format!("install {source} {ids} --assistant claude -y --project ~/{name}"))
            .ok();
    }
    (sandbox, catalog)
}

fn project_files(sandbox: &Sandbox) -> Vec<PathBuf> {
    files_containing(&own_dir(sandbox).join("projects"), "records")
}

#[test]
fn a_damaged_file_stops_only_its_own_project_and_can_be_moved_away() {
    let (sandbox, _) = three_projects("skill:review");
    let files = project_files(&sandbox);
    let of_a = files.iter().find(|file| read(file).contains("/a/")).unwrap();
    write(of_a, "{");
    for line in ["check --project ~/b", "remove --all -y --project ~/b", "undo -y", "check"] {
        sandbox.rigger(line).ok();
    }
    sandbox.rigger("doctor").says("is invalid");
    sandbox.rigger("check --project ~/a").exits(2).says("is invalid").says("move it away");
    fs::remove_file(of_a).unwrap();
    sandbox.rigger("remove --all -y --project ~/a").ok();
    assert!(snapshot(&sandbox.home.join("a")).is_empty());
}

#[test]
fn what_was_made_for_a_project_goes_with_it_and_no_file_piles_up() {
    let (sandbox, catalog) = three_projects("skill:review context:rules");
    assert_eq!(project_files(&sandbox).len(), 2);
    for name in ["a", "b", "c"] {
        sandbox.rigger(&format!("remove --all -y --project ~/{name}")).ok();
        assert!(snapshot(&sandbox.home.join(name)).is_empty());
    }
    sandbox.rigger(&format!("install {} skill:review --assistant claude -y", catalog.path())).ok();
    assert!(project_files(&sandbox).is_empty());
}

#[test]
fn a_marketplace_follows_an_update_and_stays_until_the_last_project_gives_it_up() {
    let (sandbox, mut catalog) = three_projects("plugin:kit");
    catalog.claude_plugin("kit", "Two");
    sandbox.rigger("update -y --project ~/c").ok().says("also changes it");
    sandbox.rigger("check --project ~/a").ok();
    sandbox.rigger("undo -y").ok();
    for name in ["c", "a", "b"] {
        assert!(own_dir(&sandbox).join("marketplaces").exists());
        sandbox.rigger(&format!("check --project ~/{name}")).ok();
        sandbox.rigger(&format!("remove --all -y --project ~/{name}")).ok();
    }
    assert!(!own_dir(&sandbox).join("marketplaces").exists());
}

#[test]
fn a_user_folder_that_links_into_a_project_shares_its_files() {
    let (sandbox, catalog) = three_projects("skill:review");
    let claude = sandbox.home.join("a/.claude");
    std::os::unix::fs::symlink(&claude, sandbox.home.join(".claude")).unwrap();
    sandbox.rigger(&format!("install {} skill:review --assistant claude -y", catalog.path())).ok();
    sandbox.rigger("remove --all -y --project ~/a").ok().says("still needs");
    sandbox.rigger("remove --all -y").ok();
    assert!(!claude.join("skills/review").exists());
}

#[test]
fn doctor_forgets_a_deleted_project_and_a_renamed_one_keeps_its_records() {
    let (sandbox, _) = three_projects("skill:review");
    fs::rename(sandbox.home.join("a"), sandbox.home.join("renamed")).unwrap();
    sandbox.rigger("sync -y --project ~/renamed").ok();
    fs::remove_dir_all(sandbox.home.join("b")).unwrap();
    sandbox.rigger("doctor").exits(3).says("/b no longer exists").never_says("/a no longer");
    sandbox.rigger("doctor --fix -y").ok();
    sandbox.rigger("doctor").ok();
}

#[test]
fn very_many_projects_share_files_and_lose_no_record() {
    let (sandbox, _) = three_projects("skill:review");
    let path = own_dir(&sandbox).join("state.json");
    let mut state = read_json(&path);
    let record = state["records"][0].to_string();
    for index in 0..600 {
        let copy = record.replace("home/c", &format!("home/p{index}"));
        state["records"].as_array_mut().unwrap().push(serde_json::from_str(&copy).unwrap());
    }
    write(&path, state.to_string());
    sandbox.rigger("remove --all -y --project ~/a").ok();
    assert!(project_files(&sandbox).len() < 256);
    sandbox.rigger("remove --all -y --project ~/c").ok();
    assert_eq!(sandbox.rigger("doctor").output().matches("no longer exists").count(), 600);
}

#[test]
fn a_copied_home_takes_every_project_along() {
    let (mut sandbox, _) = three_projects("skill:review");
    let (old, copy) = (sandbox.home.clone(), sandbox.root.join("copy"));
    copy_tree(&old, &copy);
    let before = snapshot(&old);
    sandbox.set("RIGGER_HOME", &copy);
    for name in ["c", "b", "a"] {
        sandbox.rigger("undo -y").ok();
        assert!(snapshot(&copy.join(name)).is_empty());
    }
    assert_eq!(snapshot(&old), before);
}
