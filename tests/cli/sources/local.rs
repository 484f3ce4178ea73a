use std::fs;

use rigger::testing::{Revision, Want};

use super::{World, fails, note, tree};
use crate::support::sandbox::write;

#[test]
fn a_plain_folder_is_read_as_it_is() {
    let world = World::new();
    write(world.sandbox.home.join("mine/note.txt"), "plain");
    let snapshot = world.open("~/mine", Want::Latest).unwrap();
    assert_eq!(snapshot.revision.to_string(), "working tree");
    assert_eq!(note(Ok(snapshot)), "plain");
    fails(world.open("~/mine#v1", Want::Latest), &["git does not track it"]);
    fails(world.open("./missing", Want::Latest), &["missing does not exist"]);
}

#[test]
fn a_repository_is_read_at_head_without_git_or_a_cache() {
    let mut world = World::new();
    let commit = world.release("v1.2.0");
    world.sandbox.set("PATH", "");
    let snapshot = world.open("./catalog", Want::Latest).unwrap();
    assert_eq!(snapshot.revision.version.as_deref(), Some("v1.2.0"));
    assert_eq!(snapshot.revision.commit, Some(commit));
    assert!(snapshot.warnings.is_empty());
    assert!(!world.cache().exists());
}

#[test]
fn uncommitted_changes_are_named_and_read_only_on_request() {
    let world = World::new();
    world.publish("committed");
    write(world.catalog.join("note.txt"), "edited");
    write(world.catalog.join("new.txt"), "");
    let snapshot = world.open("./catalog", Want::Latest).unwrap();
    assert!(snapshot.warnings[0].contains("(new.txt, note.txt)"), "{:?}", snapshot.warnings);
    assert!(snapshot.warnings[0].contains("--worktree"));
    let exact = world.open("./catalog", Want::Exact(snapshot.revision.clone())).unwrap();
    assert!(exact.warnings.is_empty());
    assert_eq!(note(Ok(snapshot)), "committed");
    assert_eq!(note(world.open("./catalog", Want::Worktree)), "edited");
    assert_eq!(note(world.open("./catalog", Want::Exact(Revision::default()))), "edited");
}

#[test]
fn a_registered_repository_is_read_at_its_highest_stable_version() {
    let world = World::new();
    world.publish("untagged");
    assert_eq!(note(world.open("./catalog", Want::Released)), "untagged");
    let first = world.release("v1.0.0");
    world.release("v2.0.0-rc.1");
    world.publish("head");
    assert_eq!(note(world.open("./catalog", Want::Released)), "v1.0.0");
    assert_eq!(note(world.open("./catalog", Want::Cached)), "v1.0.0");
    assert_eq!(note(world.open("./catalog", Want::Latest)), "head");
    assert_eq!(note(world.open("./catalog#main", Want::Released)), "head");
    assert_eq!(note(world.open(&format!("./catalog#{}", &first[..9]), Want::Latest)), "v1.0.0");
    let newest = world.sources(false).newest(&world.locator("./catalog#main")).unwrap();
    assert_eq!(newest.commit, Some(first));
    fails(world.open("./catalog#mian", Want::Latest), &["did you mean \"main\""]);
}

#[test]
fn every_layout_of_repository_is_read() {
    let world = World::new();
    write(world.catalog.join("inner/note.txt"), "inner");
    world.publish("top");
    world.git("clone -q --bare . ../bare.git");
    world.git("worktree add -q -b side ../linked");
    write(world.site.join("linked/note.txt"), "side");
    world.sandbox.commit(&world.site.join("linked"));
    for (source, expected) in [
        ("./bare.git", "top"),
        ("./bare.git//inner", "inner"),
        ("./catalog/.git", "top"),
        ("./catalog//inner", "inner"),
        ("./linked", "side"),
        (".//linked", "side"),
    ] {
        let snapshot = world.open(source, Want::Latest).unwrap();
        assert!(snapshot.revision.commit.is_some(), "{source}");
        assert_eq!(note(Ok(snapshot)), expected, "{source}");
    }
    fails(world.open("./catalog//absent", Want::Latest), &["no folder", "absent"]);
}

#[test]
fn a_subfolder_is_read_from_git_only_if_it_is_tracked() {
    let world = World::new();
    world.release("v3.0.0");
    write(world.catalog.join("team [a]/note.txt"), "committed");
    world.publish("top");
    write(world.catalog.join("scratch/note.txt"), "untracked");
    assert_eq!(note(world.open("./catalog/scratch", Want::Latest)), "untracked");
    assert!(world.open("./catalog/team [a]", Want::Latest).unwrap().warnings.is_empty());

    write(world.catalog.join("team [a]/note.txt"), "edited");
    // The only tag is older than the folder.
    let snapshot = world.open("./catalog/team [a]", Want::Released).unwrap();
    assert!(snapshot.warnings[0].contains("(team [a]/note.txt)"), "{:?}", snapshot.warnings);
    assert_eq!(note(Ok(snapshot)), "committed");
}

#[test]
fn a_repository_without_a_commit_points_to_the_working_tree() {
    let world = World::new();
    world.git("init -q");
    fails(world.open("./catalog", Want::Latest), &["no commit yet", "--worktree"]);
    assert!(tree(world.open("./catalog", Want::Worktree)).files("").unwrap().is_empty());
}

#[test]
fn a_recorded_commit_is_never_replaced_by_something_else() {
    let world = World::new();
    world.publish("one");
    let exact = |id: &str| Want::Exact(Revision { commit: Some(id.into()), ..Revision::default() });
    let first = world.git("rev-parse HEAD");
    world.publish("two");
    assert_eq!(note(world.open("./catalog", exact(&first))), "one");
    fails(world.open("./catalog", exact(&"a".repeat(40))), &["has no commit aaaa", "git fetch"]);
    fails(world.open("./catalog", exact("--help")), &["not a full commit id"]);
    fs::rename(world.catalog.join(".git"), world.sandbox.root.join("moved")).unwrap();
    fails(world.open("./catalog", exact(&first)), &["git does not track it"]);
}
