//! Runs that are killed, or fail, at each of their writes.

// A release build has no way to inject a fault.
#![cfg(debug_assertions)]

mod claude;
mod merges;

use std::fs;

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::sandbox::{Run, Sandbox, files_containing, read, write};
use crate::support::world::{self, Picture, assert_same};

const KILLED: Option<i32> = Some(137);
const SKILL: &str = ".claude/skills/review";

/// A command, and the machine just before it.
struct Scene {
    sandbox: Sandbox,
    command: String,
    /// The files that `claude` rewrites, and that a killed run thus leaves in its style.
    restyled: &'static [&'static str],
}

impl Scene {
    /// In a project and without `claude`, where every byte is rigger's doing.
    fn in_project(verb: &str) -> Self {
        let ids = "skill:review mcp:api context:rules guardrail:careful";
        Self::new(Sandbox::new(), verb, ids, "--scope project", &[])
    }

    /// At local scope in a repository, so that its list of exclusions takes part.
    fn personal(verb: &str) -> Self {
        let sandbox = Sandbox::new();
        fake_claude::install(&sandbox);
        sandbox.git(&sandbox.project, "init -q");
        Self::new(sandbox, verb, "skill:review mcp:api guardrail:careful", "--scope local", &[])
    }

    fn with_claude(verb: &str, scope: &str) -> Self {
        let sandbox = Sandbox::new();
        fake_claude::install(&sandbox);
        let restyled = &[".claude/settings.json", "/.mcp.json"];
        Self::new(sandbox, verb, "mcp:api plugin:kit", &format!("--scope {scope}"), restyled)
    }

    fn new(
        mut sandbox: Sandbox,
        verb: &str,
        ids: &str,
        scope: &str,
        restyled: &'static [&'static str],
    ) -> Self {
        sandbox.set("TOKEN", "unused");
        world::move_in(&sandbox);
        let mut catalog = TestCatalog::new(&sandbox, "team");
        world::publish(&mut catalog, 1);
        let install = format!("install {} {ids} {scope} --assistant claude -y", catalog.path());
        if verb != "install" {
            sandbox.rigger(&install).ok();
            world::publish(&mut catalog, 2);
        }
        if verb != "install" && sandbox.project.join(SKILL).exists() {
            write(sandbox.project.join(SKILL).join("notes/mine.md"), "mine");
        }
        if verb == "undo" {
            sandbox.rigger(&format!("update {scope} -y")).ok();
        }
        if verb == "sync" {
            let file = sandbox.project.join("rigger.toml");
            let line = "\n[servers.by-hand]\ncommand = \"server\"\n";
            write(&file, read(&file).replace("[entries]\n", "[entries] # ours\n") + line);
        }
        let command = match verb {
            "disable" => "disable * -y".to_owned(),
            "install" => install,
            "remove" => format!("remove --all {scope} -y"),
            "update" => format!("update {scope} -y"),
            _ => format!("{verb} -y"),
        };
        Self::saved(sandbox, command, restyled)
    }

    fn saved(sandbox: Sandbox, command: String, restyled: &'static [&'static str]) -> Self {
        for dir in [&sandbox.home, &sandbox.project] {
            let _ = fs::remove_dir_all(dir.with_extension("saved"));
            world::copy_tree(dir, &dir.with_extension("saved"));
        }
        Self { sandbox, command, restyled }
    }

    fn reset(&self) {
        for dir in [&self.sandbox.home, &self.sandbox.project] {
            fs::remove_dir_all(dir).unwrap();
            world::copy_tree(&dir.with_extension("saved"), dir);
        }
    }

    fn run(&self, line: &str, fault: &str) -> Run {
        Run::of(self.sandbox.rigger_command(line).env("RIGGER_FAULT", fault))
    }

    /// Any command settles what an earlier one left.
    fn recover(&self) -> Run {
        self.sandbox.rigger("history").ok().never_says("cannot")
    }

    fn picture(&self) -> Picture {
        let mut picture = world::picture(&self.sandbox);
        let state = fs::read_to_string(world::own_dir(&self.sandbox).join("state.json"));
        picture.extend(state.map(|state| ("state".to_owned(), state)));
        world::by_meaning(picture, self.restyled)
    }

    /// The machine before and after the command.
    fn outcomes(&self) -> (Picture, Picture) {
        let old = self.picture();
        self.sandbox.rigger(&self.command).ok();
        let new = self.picture();
        assert_ne!(old, new);
        self.reset();
        (old, new)
    }

    /// Returns the last point at which the run had not committed.
    fn survives_every_fault(&self) -> usize {
        let (old, new) = self.outcomes();
        let mut last_uncommitted = 0;
        for point in 1.. {
            for what in ["kill", "denied", "full"] {
                let fault = format!("{what}:{point}");
                let run = self.run(&self.command, &fault);
                if what == "kill" && run.code != KILLED {
                    assert_same(&new, &self.picture(), &run.ok().output());
                    assert!(last_uncommitted > 2);
                    return last_uncommitted;
                }
                let when = format!("{fault} in `{}`:\n{}", self.command, run.output());
                if what == "denied" && run.code != Some(0) {
                    run.clone().exits(1).says("injected fault").says("everything was rolled back");
                } else {
                    self.recover();
                }
                let found = self.picture();
                if run.code == Some(0) || (run.code == KILLED && found == new) {
                    assert_same(&new, &found, &when);
                    self.reset();
                } else {
                    assert_same(&old, &found, &when);
                    last_uncommitted = point;
                }
            }
        }
        unreachable!()
    }

    /// `edit` runs between the kill and the recovery.
    fn survives_faults_in_recovery(&self, point: usize, edit: impl Fn(&Sandbox)) {
        self.reset();
        edit(&self.sandbox);
        let expected = self.picture();
        for again in 1.. {
            self.reset();
            assert_eq!(self.run(&self.command, &format!("kill:{point}")).code, KILLED);
            edit(&self.sandbox);
            let was_killed = self.run("history", &format!("kill:{again}")).code == KILLED;
            self.run("history", &format!("full:{}", again % 3 + 1));
            self.recover();
            assert_same(&expected, &self.picture(), &format!("recovery killed at {again}"));
            if !was_killed {
                return assert!(again > 2);
            }
        }
    }
}

fn add_to_skill(sandbox: &Sandbox) {
    write(sandbox.project.join(SKILL).join("meanwhile.md"), "mine too");
}

fn edit_shared_file(sandbox: &Sandbox) {
    let file = sandbox.project.join("AGENTS.md");
    write(&file, format!("Meanwhile\r\n{}", read(&file)));
}

#[test]
fn install_is_all_or_nothing() {
    let scene = Scene::in_project("install");
    scene.survives_faults_in_recovery(scene.survives_every_fault(), edit_shared_file);
}

#[test]
fn update_is_all_or_nothing() {
    let scene = Scene::in_project("update");
    scene.survives_faults_in_recovery(scene.survives_every_fault(), add_to_skill);
}

#[test]
fn remove_is_all_or_nothing() {
    let scene = Scene::in_project("remove");
    scene.survives_faults_in_recovery(scene.survives_every_fault(), edit_shared_file);
}

#[test]
fn sync_is_all_or_nothing() {
    Scene::in_project("sync").survives_every_fault();
}

#[test]
fn disable_is_all_or_nothing() {
    Scene::in_project("disable").survives_every_fault();
}

#[test]
fn personal_changes_are_all_or_nothing() {
    let scene = Scene::personal("install");
    scene.survives_faults_in_recovery(scene.survives_every_fault(), |_| {});
    for verb in ["update", "remove", "undo"] {
        Scene::personal(verb).survives_every_fault();
    }
}

#[test]
fn undo_is_all_or_nothing() {
    Scene::in_project("undo").survives_every_fault();
}

#[test]
fn an_edit_to_what_the_killed_run_wrote_is_kept_beside_what_it_displaced() {
    let scene = Scene::in_project("update");
    let skill = scene.sandbox.project.join(SKILL).join("SKILL.md");
    for point in 1.. {
        scene.reset();
        assert_eq!(scene.run(&scene.command, &format!("kill:{point}")).code, KILLED);
        if fs::read_to_string(&skill).is_ok_and(|text| text.contains("Version 2")) {
            break;
        }
    }
    write(&skill, "rewritten");
    scene.recover().says("rolled back an interrupted `update`").says("was edited meanwhile");
    assert_eq!(read(&skill), "rewritten");
    let history = world::own_dir(&scene.sandbox).join("history");
    assert!(files_containing(&history, "Version 1").iter().any(|file| file.ends_with("SKILL.md")));
    // The rolled-back run is not one that can be undone.
    scene.sandbox.rigger("remove mcp:api --scope project -y").ok();
    scene.recover().never_says("update");
}

#[test]
fn sync_does_not_follow_the_lock_of_a_killed_run() {
    let scene = Scene::in_project("install");
    for point in 1.. {
        scene.reset();
        assert_eq!(scene.run(&scene.command, &format!("kill:{point}")).code, KILLED);
        if scene.sandbox.project.join("rigger.lock").exists() {
            break;
        }
    }
    scene.sandbox.rigger("sync -y").exits(2).says("there is no rigger.lock");
    assert!(!scene.sandbox.project.join(SKILL).exists());
}
