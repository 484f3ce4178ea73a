//! Locks that no longer agree with their source's history, or with another branch's.

use std::fs;

use super::{FLAGS, Team, assert_same_project};
use crate::support::sandbox::{Run, files_containing, read, write};
use crate::support::world;

impl Team {
    /// Replaces the catalog's whole history with what its folder holds.
    fn rewrite_history(&self) {
        fs::remove_dir_all(self.catalog.dir.join(".git")).unwrap();
        self.catalog.release(&self.author, "v1.0.0");
    }

    fn with(ids: &str) -> Self {
        let team = Self::new();
        team.author.rigger(&format!("install {} {ids} {FLAGS}", team.url())).ok();
        team.commit();
        team
    }
}

#[test]
fn a_rewritten_history_blocks_neither_update_nor_remove_in_a_fresh_clone() {
    let mut team = Team::with("agent:helper mcp:api context:rules command:explain");
    let [updater, remover] = [(); 2].map(|()| team.teammate());
    world::publish(&mut team.catalog, 2);
    team.catalog.without("command:explain");
    team.rewrite_history();
    for line in ["check", "sync -y"] {
        updater.rigger(line).exits(1).says("`rigger update`").says("--scope project");
    }
    write(updater.project.join(".claude/agents/helper.md"), "an edit of mine");
    updater.rigger("update --scope project -y").ok().says("no longer has the locked v1.0.0");
    assert!(!files_containing(&updater.home, "an edit of mine").is_empty());
    team.author.rigger("update -y").ok();
    assert_same_project(&team.author, &updater, "after the update");
    updater.rigger("sync --check").exits(1).says("command:explain").says("`rigger remove <id>");
    let removal = updater.rigger("remove command:explain --scope project -y").ok();
    removal.prints("they stay for you to delete").never_says("already absent");
    updater.rigger("sync --check").ok();

    remover.rigger("remove agent:helper --scope project -y").ok();
    assert!(!remover.project.join(".claude/agents/helper.md").exists());
    remover.rigger("check").exits(1).says("has no commit");
    remover.rigger("remove --all --scope project -y").ok();
    for file in ["rigger.lock", ".mcp.json"] {
        assert!(!remover.project.join(file).exists(), "{file}");
    }
}

#[test]
fn the_gate_reports_a_commit_that_its_version_does_not_name() {
    for pin in ["#v1.0.0", "#main", "#HEAD"] {
        let team = Team::new();
        let git = |line: &str| team.author.git(&team.catalog.dir, line);
        team.author.rigger(&format!("install {}{pin} agent:helper {FLAGS}", team.url())).ok();
        team.commit();
        let locked = git("rev-parse HEAD");
        git("checkout -q -b unreviewed");
        let other = team.author.commit(&team.catalog.dir);
        git("checkout -q main");
        for subject in ["later", "latest"] {
            git(&format!("commit -q --allow-empty -m {subject}"));
        }
        let runner = team.teammate();
        runner.rigger("sync --check").ok();

        let bent = team.lock().replace(&locked, &other);
        for lock in [bent.replace("version = \"", "# \"").replace("ref = ", "# "), bent] {
            write(runner.project.join("rigger.lock"), lock);
            runner.rigger("sync --check").exits(3).says(&other).never_says("`rigger sync`");
        }
        runner.rigger("sync --check --offline").ok().says("not compared");
        runner.rigger("update --scope project -y").ok();
        runner.rigger("sync --check").ok();
    }
}

#[test]
fn a_source_that_is_not_the_projects_catalog_is_named() {
    let team = Team::new();
    team.author.rigger(&format!("catalog add ours {} --scope project", team.url())).ok();
    team.author.rigger(&format!("install ours/agent:helper {FLAGS}")).ok().says(&team.url());
    team.commit();
    team.author.git(&team.catalog.dir, "clone -q . ../fork");
    let (mate, fork) = (team.teammate(), team.server.url("fork/.git"));
    write(mate.project.join("rigger.lock"), team.lock().replace(&team.url(), &fork));
    let planned = mate.rigger("sync --dry-run --json").ok().json();
    assert_eq!(planned["entries"][0]["source"], team.url());
    mate.rigger("sync --check").exits(3).says("ours/agent:helper as rigger.toml asks");
    fs::remove_file(mate.project.join("rigger.toml")).unwrap();
    mate.rigger("sync --check").exits(3).says(&fork).says("`rigger update ours/agent:helper");
    mate.rigger("update ours/agent:helper --scope project -y").ok();
    mate.rigger("sync --check").ok();
}

#[test]
fn a_catalogs_name_means_nothing_in_another_project() {
    let mut team = Team::new();
    team.author.rigger(&format!("catalog add ours {} --scope project", team.url())).ok();
    team.author.rigger(&format!("install ours/agent:helper {FLAGS}")).ok();
    team.author.project = team.author.root.join("other");
    fs::create_dir(&team.author.project).unwrap();
    for flags in [FLAGS, "-y"] {
        team.author
            .rigger(&format!("install ours/skill:review {flags}"))
            .exits(2)
            .says("no catalog");
    }
}

#[test]
fn an_entry_that_came_with_a_merge_can_be_removed() {
    let team = Team::with("agent:helper");
    let (install, mate) = (format!("install {} {FLAGS}", team.url()), team.teammate());
    for (person, id) in [(&team.author, "skill:review"), (&mate, "command:explain")] {
        person.rigger(&format!("{install} {id}")).ok();
        person.commit(&person.project);
    }
    let pull = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "pull", "--no-rebase"];
    Run::of(mate.command("git").args(pull)).says("CONFLICT");
    mate.rigger("sync -y").ok();
    let lock = read(mate.project.join("rigger.lock"));
    assert!(lock.contains("skill:review") && !lock.contains("preexisting"), "{lock}");
    mate.commit(&mate.project);
    mate.rigger("remove skill:review --scope project -y").ok();
    assert!(!mate.project.join(".claude/skills").exists());
}

#[test]
fn the_hint_for_changing_an_answer_works_in_a_fresh_clone() {
    let team = Team::with("mcp:api");
    let mut mate = team.teammate();
    mate.set("MINE", "another-secret");
    let flags = "--secret-env TOKEN=MINE -y";
    let refusal = mate.rigger(&format!("sync {flags}")).exits(2).stderr;
    let advice = refusal.split('`').nth(1).unwrap().strip_prefix("rigger ").unwrap();
    mate.rigger(&format!("{advice} {flags}")).ok();
    assert!(read(mate.project.join("rigger.lock")).contains("\"MINE\""));
}

#[test]
fn an_entry_that_is_pinned_to_a_lost_commit_can_be_removed() {
    let mut team = Team::new();
    let commit = team.author.git(&team.catalog.dir, "rev-parse HEAD");
    team.author.rigger(&format!("install {}#{commit} {FLAGS}", team.url())).ok();
    team.commit();
    world::publish(&mut team.catalog, 2);
    team.rewrite_history();
    let mate = team.teammate();
    mate.rigger("update -y").says("to follow another ref");
    assert_eq!(read(mate.project.join("rigger.lock")), team.lock());
    mate.rigger("remove --all --scope project -y").ok();
    assert!(!mate.project.join("rigger.lock").exists());

    let mate = team.teammate();
    fs::remove_file(mate.project.join("rigger.toml")).unwrap();
    let warnings = mate.rigger("update -y").exits(1).stderr;
    let advice = warnings.split('`').find_map(|part| part.strip_prefix("rigger install")).unwrap();
    mate.rigger(&format!("install {} --secret-env TOKEN=HOME -y", advice.replace("<ref>", "main")))
        .ok();
    assert!(!read(mate.project.join("rigger.lock")).contains(&commit));
    mate.rigger("sync --check").ok();
}

#[test]
fn the_gate_reports_a_version_outside_the_pin() {
    let team = Team::new();
    let git = |line: &str| team.author.git(&team.catalog.dir, line);
    team.author.rigger(&format!("install {}#^1 agent:helper {FLAGS}", team.url())).ok();
    team.commit();
    let locked = git("rev-parse HEAD");
    git("checkout -q -b wip");
    let other = team.catalog.release(&team.author, "v2.0.0");
    git("branch v1.5.0");
    let runner = team.teammate();
    for version in ["wip", "v2.0.0", "v1.5.0"] {
        let lock = team.lock().replace(&locked, &other).replace("v1.0.0", version);
        write(runner.project.join("rigger.lock"), lock);
        runner.rigger("sync --check").exits(3).prints(version);
    }
    runner.rigger("update --scope project -y").ok();
    runner.rigger("sync --check").ok();
}

#[test]
fn the_gate_names_offline_if_the_remote_is_out_of_reach() {
    let team = Team::with("agent:helper");
    fs::remove_dir_all(&team.catalog.dir).unwrap();
    team.author.rigger("sync --check").exits(1).complains("--offline");
    team.author.rigger("sync --check --offline").ok();
}

#[test]
fn the_hint_for_a_deleted_branch_works() {
    for is_registered in [false, true] {
        let team = Team::new();
        let (author, url) = (&team.author, team.url());
        author.git(&team.catalog.dir, "branch wip");
        if is_registered {
            author.rigger(&format!("catalog add ours {url} --ref wip")).ok();
            author.rigger(&format!("install ours/agent:helper {FLAGS}")).ok();
        } else {
            author.rigger(&format!("install {url}#wip agent:helper {FLAGS}")).ok();
        }
        team.commit();
        author.git(&team.catalog.dir, "branch -D wip");
        let mate = team.teammate();
        mate.rigger("update -y").exits(1).complains("set the ref").complains("rigger.toml");
        let manifest = mate.project.join("rigger.toml");
        write(&manifest, read(&manifest).replace("wip", "main"));
        mate.rigger("update -y").ok();
        mate.rigger("sync --check").ok();

        let mate = team.teammate();
        fs::remove_file(mate.project.join("rigger.toml")).unwrap();
        mate.rigger("update --scope project -y").exits(1).complains("to follow another ref");
        for command in mate.rigger("sync --check").exits(3).stdout.split('`').skip(1).step_by(2) {
            let command = command.strip_prefix("rigger ").unwrap().replace("<ref>", "main");
            mate.rigger(&format!("{command} -y")).ok();
        }
        mate.rigger("sync --check").ok();
    }
}

#[test]
fn the_gate_names_an_added_key_and_the_flag_that_takes_it_out() {
    let team = Team::with("mcp:api");
    let file = team.author.project.join(".mcp.json");
    write(&file, read(&file).replace("\"command\":", "\"cwd\": \"x\", \"command\":"));
    let gate = team.author.rigger("sync --check").exits(3);
    gate.prints("has added keys: cwd").prints("`rigger sync --overwrite` fixes it");
    team.author.rigger("sync --overwrite -y").ok();
    team.author.rigger("sync --check").ok();
}

#[test]
fn an_entry_that_its_commit_lacks_blocks_no_other() {
    let team = Team::with("agent:helper skill:review");
    let mate = team.teammate();
    let lock = mate.project.join("rigger.lock");
    for file in [&lock, &mate.project.join("rigger.toml")] {
        write(file, read(file).replace("skill:review", "theme:review"));
    }
    mate.rigger("remove agent:helper --scope project -y").ok();
    assert!(read(&lock).contains("theme:review") && !read(&lock).contains("agent:helper"));
    for line in ["check", "sync --check"] {
        mate.rigger(line).exits(1).complains("theme:review").complains("`rigger remove <id>");
    }
    mate.rigger("remove theme:review --scope project -y").ok().never_says("already absent");
    assert!(!lock.exists());
}
