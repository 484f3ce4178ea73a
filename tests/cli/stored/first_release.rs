//! A whole home as the first release left it: two projects, and an update in the second.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::sandbox::{Sandbox, read, read_json, snapshot, write};
use crate::support::world::{copy_tree, own_dir};

const SKILL: &str = ".opencode/skills/review/SKILL.md";

fn home() -> Sandbox {
    let sandbox = Sandbox::new();
    let files: BTreeMap<String, String> =
        serde_json::from_str(include_str!("home-2.json")).unwrap();
    for (name, text) in files {
        write(sandbox.home.join(name), text.replace("/home/you", sandbox.home.to_str().unwrap()));
    }
    sandbox
}

fn undo_everything(sandbox: &Sandbox, home: &Path) {
    sandbox.rigger("undo -y").ok();
    assert!(read(home.join("site").join(SKILL)).contains("One"));
    for project in ["site", "app"] {
        sandbox.rigger("undo -y").ok();
        assert!(snapshot(&home.join(project)).is_empty());
    }
}

#[cfg(debug_assertions)]
#[test]
fn the_state_and_the_history_outlive_a_first_write_that_is_killed_at_any_point() {
    for point in 1.. {
        let sandbox = home();
        let mut install = sandbox.rigger_command("install ~/kit skill:notes --assistant codex -y");
        install.env("RIGGER_FAULT", format!("kill:{point}"));
        let was_killed = crate::support::sandbox::Run::of(&mut install).code == Some(137);
        for project in ["app", "site"] {
            sandbox.rigger(&format!("check --project ~/{project}")).ok().says("2 entries checked");
        }
        let state = read_json(own_dir(&sandbox).join("state.json"));
        if sandbox.home.join(".agents").exists() {
            assert_eq!(state["version"], 3);
            assert_eq!(state["records"].as_array().unwrap().len(), 1);
            sandbox.rigger("undo -y").ok();
        } else {
            assert_eq!(state["version"], 2);
        }
        undo_everything(&sandbox, &sandbox.home);
        if !was_killed {
            assert!(point > 5);
            break;
        }
    }
}

#[test]
fn a_copy_with_only_projects_acts_on_itself() {
    for keeps_history in [true, false] {
        let mut sandbox = home();
        let (old, copy) = (sandbox.home.clone(), sandbox.root.join("copy"));
        copy_tree(&old, &copy);
        if !keeps_history {
            std::fs::remove_dir_all(own_dir(&sandbox).join("history")).unwrap();
        }
        let before = snapshot(&old);
        sandbox.set("RIGGER_HOME", &copy);
        undo_everything(&sandbox, &copy);
        assert_eq!(snapshot(&old), before);
    }
}

#[test]
fn a_copy_without_the_projects_leaves_them_alone() {
    let mut sandbox = home();
    let (old, copy) = (sandbox.home.clone(), sandbox.root.join("copy"));
    copy_tree(&old.join(".config"), &copy.join(".config"));
    let before = snapshot(&old);
    sandbox.set("RIGGER_HOME", &copy);
    sandbox.rigger("undo -y").ok().says("is gone");
    assert_eq!(snapshot(&old), before);
}

#[test]
fn a_sandbox_keeps_its_projects_in_another_home() {
    let mut sandbox = home();
    let (outer, inner) = (sandbox.home.clone(), sandbox.root.join("sandbox"));
    std::fs::create_dir(&inner).unwrap();
    std::fs::rename(outer.join(".config"), inner.join(".config")).unwrap();
    sandbox.rigger("install ~/kit skill:notes --assistant codex -y").ok();
    sandbox.set("RIGGER_HOME", &inner);
    undo_everything(&sandbox, &outer);
}
