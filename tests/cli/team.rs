//! Two people, two homes and one project, with the catalog on a git server.

mod history;
mod lock;
mod merges;
mod personal;
mod sources;
mod together;

use std::fs;
use std::path::Path;

use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::git_server::GitServer;
use crate::support::sandbox::{Sandbox, read, snapshot, write};
use crate::support::world::{self, assert_same};

const FLAGS: &str = "--scope project --assistant claude,opencode -y";
/// All but what the team writes by hand.
const GENERATED: &str = "/*\n!/.gitignore\n!/rigger.*\n!/README.md\n";

struct Team {
    author: Sandbox,
    catalog: TestCatalog,
    server: GitServer,
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned()
}

fn person() -> Sandbox {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    sandbox
}

/// A new person, with a clone of `author`'s project, no catalog and no secret.
fn clone_of(author: &Sandbox, options: &str) -> Sandbox {
    let mate = person();
    mate.git(&mate.project, &format!("clone -q {options} {} .", quoted(&author.project)));
    mate
}

fn pull(mate: &Sandbox) {
    mate.git(&mate.project, "pull -q --no-rebase");
}

#[track_caller]
fn assert_same_project(one: &Sandbox, other: &Sandbox, when: &str) {
    assert_same(&snapshot(&one.project), &snapshot(&other.project), when);
}

impl Team {
    fn new() -> Self {
        let mut author = person();
        author.set("TOKEN", "the-authors-secret");
        let catalog = TestCatalog::at(&author.root.join("served/team"));
        let server = GitServer::start(&author.root.join("served"));
        write(author.project.join("README.md"), "Ours\n");
        let mut team = Self { author, catalog, server };
        team.release(1, "v1.0.0");
        team
    }

    /// The author has installed everything and committed, ignoring `ignored`.
    fn at_work(ignored: &str) -> Self {
        let team = Self::new();
        write(team.author.project.join(".gitignore"), ignored);
        team.author.rigger(&format!("install {} {FLAGS}", team.url())).ok();
        team.commit();
        team
    }

    fn url(&self) -> String {
        self.server.url("team/.git")
    }

    fn release(&mut self, version: usize, tag: &str) -> String {
        world::publish(&mut self.catalog, version);
        self.catalog.release(&self.author, tag)
    }

    fn commit(&self) {
        self.author.commit(&self.author.project);
    }

    fn teammate(&self) -> Sandbox {
        clone_of(&self.author, "")
    }

    fn lock(&self) -> String {
        read(self.author.project.join("rigger.lock"))
    }
}

#[test]
fn sync_writes_what_claude_would_without_calling_it() {
    let mut team = Team::at_work(GENERATED);
    let mate = team.teammate();
    let mut calls = 0;
    for line in ["check", "update -y", "remove mcp:api --scope project -y"] {
        team.author.rigger(line).ok();
        let earlier = std::mem::replace(&mut calls, fake_claude::calls(&team.author).len());
        assert!(calls > earlier, "{line}");
        team.commit();
        pull(&mate);
        mate.rigger("sync -y").ok();
        assert_same_project(&team.author, &mate, line);
        if line == "check" {
            team.release(2, "v1.1.0");
        }
    }
    mate.rigger("undo -y").ok();
    assert!(mate.project.join(".mcp.json").exists());
    assert!(fake_claude::calls(&mate).is_empty());
}

fn a_week_of_work(ignored: &str) {
    let mut team = Team::at_work(ignored);
    let (mate, first) = (team.teammate(), snapshot(&team.author.project));
    mate.rigger("sync -y").ok().says("TOKEN");
    assert_same_project(&team.author, &mate, "after the first sync");

    team.release(2, "v1.1.0");
    team.author.rigger("outdated").ok().says("v1.1.0");
    team.author.rigger("update -y").ok();
    team.author.rigger("remove agent:helper --scope project -y").ok();
    team.commit();
    pull(&mate);
    mate.rigger("sync -y").ok();
    assert_same_project(&team.author, &mate, "after the update");
    for line in ["check", "sync --check"] {
        mate.rigger(line).ok();
    }

    for _ in 0..2 {
        team.author.rigger("undo -y").ok();
    }
    assert_same(&first, &snapshot(&team.author.project), "after the author's undo");
    team.commit();
    pull(&mate);
    mate.rigger("sync -y").ok();
    assert_same_project(&team.author, &mate, "after the undo was pulled");

    mate.rigger("remove skill:review mcp:api --scope project -y").ok();
    mate.rigger("undo -y").ok();
    assert_same_project(&team.author, &mate, "after the teammate's undo");
    assert_eq!(mate.git(&mate.project, "status --porcelain"), "");

    team.author.rigger("remove --all --scope project -y").ok();
    team.commit();
    pull(&mate);
    mate.rigger("sync -y").ok();
    let left = world::picture(&mate).into_keys().collect::<Vec<_>>();
    assert_eq!(left, ["my app/.git/info/exclude", "my app/.gitignore", "my app/README.md"]);
}

#[test]
fn projects_stay_identical_with_generated_files_committed() {
    a_week_of_work("");
}

#[test]
fn projects_stay_identical_with_generated_files_ignored() {
    a_week_of_work(GENERATED);
}

#[test]
fn sync_gives_the_locked_commit_though_its_tag_has_moved_and_then_needs_no_network() {
    let mut team = Team::at_work(GENERATED);
    team.release(2, "v1.0.0");
    let mate = team.teammate();
    mate.rigger("sync -y").ok();
    assert_same_project(&team.author, &mate, "with a moved tag");
    fs::remove_dir_all(mate.project.join(".claude/skills")).unwrap();
    mate.rigger("sync --check").exits(3).says("skill:review").says("the tag v1.0.0 is commit");
    team.server.take_requests();
    mate.rigger("sync -y").ok();
    mate.rigger("check").ok();
    assert_same_project(&team.author, &mate, "from the cache");
    assert_eq!(team.server.take_requests(), [] as [String; 0]);
}

#[test]
fn a_renamed_project_keeps_working_and_leaves_nothing_under_its_old_name() {
    let mut team = Team::at_work("");
    let (before, old) = (snapshot(&team.author.project), team.author.project.clone());
    team.author.project = team.author.root.join("renamed");
    fs::rename(&old, &team.author.project).unwrap();
    team.author.rigger("check").ok();
    team.author.rigger("sync -y").ok();
    assert_same(&before, &snapshot(&team.author.project), "after the move");
    team.release(2, "v1.1.0");
    team.author.rigger("update -y").ok();
    let settings = read(team.author.project.join(".claude/settings.json"));
    assert_eq!(settings.matches("guard.sh").count(), 1);
    team.author.rigger("remove --all --scope project -y").ok();
    assert_eq!(
        Vec::from_iter(snapshot(&team.author.project).into_keys()),
        [".gitignore", "README.md"]
    );
    assert!(!world::own_dir(&team.author).join("marketplaces").exists());
    assert!(!read(world::own_dir(&team.author).join("state.json")).contains("my app"));
}

#[test]
fn undo_leaves_what_a_renamed_project_still_needs() {
    let mut team = Team::at_work("");
    let renamed = team.author.root.join("renamed");
    fs::rename(&team.author.project, &renamed).unwrap();
    team.author.project = renamed;
    team.author.rigger("update -y").ok();
    team.author.rigger("undo -y").ok().says("is gone");
    team.author.rigger("check").ok().says("plugin:kit");
}

#[test]
fn a_new_project_in_an_old_ones_place_inherits_nothing() {
    let team = Team::new();
    let install = format!("install {} {FLAGS}", team.url());
    team.author.rigger(&format!("{install} skill:review")).ok();
    fs::remove_dir_all(&team.author.project).unwrap();
    fs::create_dir(&team.author.project).unwrap();
    team.author.rigger(&format!("{install} agent:helper")).ok();
    assert!(!team.lock().contains("skill:review"));
    team.author.rigger("check").ok();
}

#[test]
fn check_update_and_remove_work_in_a_fresh_clone() {
    let mut team = Team::at_work("");
    let [checker, updater, remover] = [(); 3].map(|()| team.teammate());
    checker.rigger("check").ok().says("skill:review");
    write(checker.project.join(".claude/agents/helper.md"), "edited");
    checker.rigger("check").exits(3).says("helper.md");

    team.release(2, "v1.1.0");
    team.author.rigger("update -y").ok();
    updater.rigger("update -y").ok();
    assert_same_project(&team.author, &updater, "updated by each");

    remover.rigger("remove --all --scope project -y").ok();
    assert_eq!(Vec::from_iter(snapshot(&remover.project).into_keys()), [".gitignore", "README.md"]);
}

#[test]
fn a_pulled_update_is_not_drift_even_before_a_sync() {
    let mut team = Team::at_work("");
    let mate = team.teammate();
    team.author.rigger("remove plugin:kit --scope project -y").ok();
    team.commit();
    pull(&mate);
    mate.rigger("sync -y").ok();
    team.release(2, "v1.1.0");
    team.author.rigger("update -y").ok();
    team.author.rigger("remove agent:helper --scope project -y").ok();
    team.commit();
    pull(&mate);
    mate.rigger("check").ok().never_says("agent:helper");
}

#[test]
fn the_gate_needs_no_secret_or_assistant_writes_nothing_and_accepts_converted_line_ends() {
    let team = Team::at_work("");
    let runner = clone_of(&team.author, "-c core.autocrlf=true");
    fs::remove_dir_all(&runner.bin).unwrap();
    assert!(read(runner.project.join("rigger.lock")).contains("\r\n"));
    let before = snapshot(&runner.project);
    runner.rigger("sync --check").ok();
    runner.rigger("check").ok();
    assert_same(&before, &snapshot(&runner.project), "after the check");

    for (file, from, to) in [
        (".claude/skills/review/SKILL.md", "Version", "Edited"),
        ("AGENTS.md", "Version", "Edited"),
        (".mcp.json", "Version", "Edited"),
        (".claude/settings.json", "shred", "other"),
    ] {
        let path = runner.project.join(file);
        let text = read(&path);
        write(&path, text.replace(from, to));
        assert_eq!(runner.rigger("sync --check --json").exits(3).json()["inSync"], false);
        write(&path, text);
    }
    assert!(!world::own_dir(&runner).exists());
    assert!(snapshot(&runner.home).is_empty());
}
