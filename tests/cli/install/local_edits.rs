//! A user's edits to installed text, across updates.

use std::fs;
use std::path::PathBuf;

use super::{BOTH, World};
use crate::support::catalog::document;
use crate::support::sandbox::{read, snapshot, write};

const SKILL: &str = ".claude/skills/x/SKILL.md";

fn body(version: usize) -> String {
    format!("First\n\nSecond\n\nVersion {version}")
}

fn publish(world: &mut World, version: usize) {
    let text = body(version);
    world.team.skill("x", &text).agent("x", &text).command("x", &text).context("x", &text);
    world.team.file("common/skills/x/notes/more.txt", format!("{text}\n"));
}

fn edit(path: &PathBuf, from: &str, to: &str) {
    assert!(read(path).contains(from), "{} lacks {from:?}", path.display());
    write(path, read(path).replacen(from, to, 1));
}

fn edits_survive_updates(is_versioned: bool) {
    let mut world = World::new();
    let release = |world: &mut World, version| {
        publish(world, version);
        if is_versioned {
            world.release(&format!("v{version}.0.0"));
        }
    };
    release(&mut world, 1);
    world.install(&format!("skill:x agent:x command:x context:x {BOTH}")).ok();
    let files =
        snapshot(&world.sandbox.home).into_iter().filter(|(_, text)| text.contains("First"));
    let files: Vec<_> = files.map(|(name, _)| world.home(&name)).collect();
    assert!(files.len() >= 8, "{files:?}");
    files.iter().for_each(|file| edit(file, "First", "Mine"));

    for version in [2, 3] {
        release(&mut world, version);
        let before = snapshot(&world.sandbox.home);
        world.rigger("update --dry-run").ok().says("merges your edits to SKILL.md, notes/more.txt");
        world.rigger("update -y").ok();
        world.rigger("undo -y").ok();
        assert_eq!(snapshot(&world.sandbox.home), before);
        world.rigger("update -y").ok();
        for file in &files {
            assert!(read(file).contains(&body(version).replace("First", "Mine")), "{}", read(file));
        }
    }
    let merged = snapshot(&world.sandbox.home);
    world.rigger("update -y").ok().says("up to date");
    world.rigger("check").exits(3).says("was edited");
    world.remove("skill:x").exits(2).says("was edited");
    assert_eq!(snapshot(&world.sandbox.home), merged);
    world.rigger("update -y --overwrite").ok();
    world.rigger("check").ok();
}

#[test]
fn edits_survive_updates_from_a_repository() {
    edits_survive_updates(true);
}

#[test]
fn edits_survive_updates_from_a_plain_folder() {
    edits_survive_updates(false);
}

/// `skill:x` at version 1, with version 2 waiting.
fn before_an_update() -> World {
    let mut world = World::new();
    publish(&mut world, 1);
    world
        .team
        .script("common/skills/x/run", "#!/bin/sh\n\ntrue\n")
        .file("common/skills/x/a.py", "a\n");
    world.install("skill:x --assistant claude").ok();
    publish(&mut world, 2);
    world
}

#[test]
fn a_file_keeps_its_bom_and_line_ends() {
    let world = before_an_update();
    let saved = |version| {
        let text = document("x", &body(version)).replace("About x", "Mine");
        format!("\u{feff}{}", text.replace('\n', "\r\n"))
    };
    write(world.home(SKILL), saved(1));
    world.rigger("update -y").ok();
    assert_eq!(read(world.home(SKILL)), saved(2));
}

#[test]
fn an_overlap_and_whatever_runs_or_permits_are_not_merged() {
    let world = before_an_update();
    for (name, from, to) in [
        ("SKILL.md", "Version 1", "Version mine"),
        ("SKILL.md", "name: x\n", "name: x\nallowed-tools: Bash\n"),
        ("SKILL.md", "name: x\n", "name: x\nhooks:\n  Stop: []\n"),
        ("SKILL.md", "First", "!`date`"),
        ("SKILL.md", "First", "```!\ndate\n```"),
        ("SKILL.md", "First", "<<<<<<< a\nFirst\n=======\nMine\n>>>>>>> b"),
        ("run", "true", "false"),
        ("a.py", "a", "b"),
    ] {
        let file = world.home(".claude/skills/x").join(name);
        let installed = read(&file);
        edit(&file, from, to);
        let before = snapshot(&world.sandbox.home);
        world.rigger("update -y").exits(1).says("was edited").says(name);
        assert_eq!(snapshot(&world.sandbox.home), before, "{to}");
        write(&file, installed);
    }
}

#[test]
fn an_edited_file_that_the_new_version_drops_is_a_conflict() {
    let world = before_an_update();
    let notes = world.home(".claude/skills/x/notes/more.txt");
    edit(&notes, "First", "Mine");
    fs::remove_file(world.team.dir.join("common/skills/x/notes/more.txt")).unwrap();
    world.rigger("update -y").exits(1).says("notes/more.txt");
    assert!(read(notes).contains("Mine"));
}

#[test]
fn without_the_former_text_only_files_that_upstream_left_alone_keep_their_edits() {
    let mut world = before_an_update();
    world.rigger("clean -y").ok();
    edit(&world.home(SKILL), "First", "Mine");
    world.rigger("update -y").exits(1).says("was edited");
    world.team.skill("x", &body(1));
    world.rigger("update -y").ok().says("merges your edits to SKILL.md");
    assert!(read(world.home(SKILL)).contains("Mine"));
    assert!(read(world.home(".claude/skills/x/notes/more.txt")).contains("Version 2"));
}

#[test]
fn install_and_sync_merge_only_what_moves_or_was_merged_before() {
    let mut world = World::new();
    let install = "skill:x --scope project --assistant claude";
    publish(&mut world, 1);
    world.release("v1.0.0");
    world.install(install).ok();
    let (skill, lock) = (world.project(SKILL), world.project("rigger.lock"));
    let first = read(&lock);
    edit(&skill, "First", "Mine");
    world.install(install).exits(2).says("was edited");
    world.rigger("sync -y").exits(2).says("was edited");

    publish(&mut world, 2);
    world.release("v2.0.0");
    world.install(install).ok().says("merges your edits");
    world.rigger("sync -y").ok();
    world.rigger("sync --check").exits(3);
    write(&lock, first);
    world.rigger("sync -y").ok().says("merges your edits");
    assert_eq!(read(&skill), document("x", &body(1)).replace("First", "Mine"));
}

#[test]
fn a_key_that_both_sides_add_is_a_conflict() {
    for (name, base, key) in [
        ("SKILL.md", "---\nname: x\n@description: d\nlicense: MIT\n#---\nBody\n", "hint: V\n"),
        ("a.yaml", "---\na: 1\n@b: 2\nc: 3\n#d: 4\n", "hint: V\n"),
        ("a.json", "{\"in\": {\n@\"b\": 2,\n\"c\": 3,\n#\"d\": 4}}\n", "\"hint\": \"V\",\n"),
        ("a.toml", "a = 1\n@b = 2\nc = 3\n#d = 4\n", "hint = 'V'\n"),
    ] {
        let text = |mine: &str, theirs: &str| base.replace('@', mine).replace('#', theirs);
        let (mut world, path) = (World::new(), format!("common/skills/x/{name}"));
        world.team.skill("x", "Body").file(&path, text("", ""));
        world.install("skill:x --assistant claude").ok();
        let (file, mine) = (world.home(".claude/skills/x").join(name), key.replace('V', "mine"));
        write(&file, text(&mine, ""));
        world.team.file(&path, text("", key));
        world.rigger("update -y").exits(1).says("was edited").says(name);
        assert_eq!(read(&file), text(&mine, ""));

        let other = key.replace("hint", "other");
        world.team.file(&path, text("", &other));
        world.rigger("update -y").ok();
        assert_eq!(read(&file), text(&mine, &other));
    }
}

#[test]
fn the_plan_names_a_deleted_file_that_comes_back() {
    let world = before_an_update();
    let notes = world.home(".claude/skills/x/notes/more.txt");
    fs::remove_file(&notes).unwrap();
    edit(&world.home(SKILL), "First", "Mine");
    world.rigger("update -y").ok().says("puts back what was deleted: notes/more.txt");
    assert!(read(notes).contains("Version 2") && read(world.home(SKILL)).contains("Mine"));
}
