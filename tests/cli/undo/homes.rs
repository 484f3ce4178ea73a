//! A state and its history, copied to another home.

use std::fs;

use serde_json::Value;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Sandbox, read, snapshot, write};
use crate::support::world;

/// Takes the key `home` out of the first line, as in the files of the first release.
fn drop_home(file: &std::path::Path) {
    let text = read(file);
    let (first, rest) = text.split_once('\n').unwrap();
    let mut first: Value = serde_json::from_str(first).unwrap();
    first.as_object_mut().unwrap().shift_remove("home").unwrap();
    if let Some(version) = first.get_mut("version") {
        *version = 2.into();
    }
    write(file, format!("{first}\n{rest}"));
}

#[test]
fn a_copy_is_judged_against_its_own_home_and_leaves_the_old_one_alone() {
    for names_its_home in [true, false] {
        let mut sandbox = Sandbox::new();
        let mut catalog = TestCatalog::new(&sandbox, "team");
        catalog.skill("review", "One").context("rules", "Rules");
        fs::create_dir(sandbox.home.join("app")).unwrap();
        let install = format!("install {} --assistant claude -y", catalog.path());
        sandbox.rigger(&install).ok();
        sandbox.rigger(&format!("{install} --project ~/app")).ok();
        let own = world::own_dir(&sandbox);
        for file in ["state.json", "history/00000001/log.jsonl", "history/00000002/log.jsonl"] {
            if !names_its_home {
                drop_home(&own.join(file));
            }
        }
        let (old, before) = (sandbox.home.clone(), snapshot(&sandbox.home));
        let [bare, whole] = ["bare", "whole"].map(|name| sandbox.root.join(name));
        world::copy_tree(&old.join(".config"), &bare.join(".config"));
        world::copy_tree(&old, &whole);

        sandbox.set("RIGGER_HOME", &bare);
        sandbox.rigger("check").exits(3).says("is missing");
        for line in ["remove --all -y", "undo -y", "undo -y", "undo -y"] {
            sandbox.rigger(line).ok();
        }
        sandbox.set("RIGGER_HOME", &whole);
        sandbox.rigger("check").ok().says("2 entries");
        sandbox.rigger("undo -y").ok();
        sandbox.rigger("undo -y").ok();
        assert_eq!(Vec::from_iter(snapshot(&whole).keys()), ["app"]);
        assert_eq!(snapshot(&old), before);
    }
}

#[cfg(unix)]
#[test]
fn another_name_for_the_same_home_is_no_move() {
    let mut sandbox = Sandbox::new();
    let source = TestCatalog::new(&sandbox, "team").skill("review", "One").path();
    sandbox.rigger(&format!("install {source} --assistant claude -y")).ok();
    let link = sandbox.root.join("link");
    std::os::unix::fs::symlink(&sandbox.home, &link).unwrap();
    sandbox.set("RIGGER_HOME", link);
    sandbox.rigger("remove --all -y").ok();
    assert!(snapshot(&sandbox.home).is_empty());
    assert!(!read(world::own_dir(&sandbox).join("state.json")).contains("first_home"));
}
