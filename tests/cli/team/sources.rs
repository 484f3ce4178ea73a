//! Pins, a project's own list of catalogs, and a catalog inside the project.

use super::{FLAGS, Team, assert_same_project, clone_of, person, pull, quoted};
use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Sandbox, read};

fn installed_text(sandbox: &Sandbox) -> String {
    read(sandbox.project.join(".claude/agents/helper.md"))
}

#[test]
fn update_stays_within_each_kind_of_pin_and_outdated_looks_beyond_it() {
    let mut team = Team::new();
    let commit = team.author.git(&team.catalog.dir, "rev-parse HEAD");
    let pins = [("v1.0.0", 1), (commit.as_str(), 1), ("^1", 2), ("main", 3)];
    let people = pins.map(|(pin, _)| {
        let person = person();
        person.rigger(&format!("install '{}#{pin}' agent:helper {FLAGS}", team.url())).ok();
        assert!(read(person.project.join("rigger.lock")).contains(&format!("ref = \"{pin}\"")));
        person
    });
    team.release(2, "v1.1.0");
    team.release(3, "v2.0.0");
    for (person, (pin, version)) in people.iter().zip(pins) {
        person.rigger("update -y").ok();
        assert!(installed_text(person).contains(&format!("Version {version}")), "{pin}");
        let outdated = person.rigger("outdated").ok().never_says("update available");
        outdated.says(if version == 3 { "Nothing has a newer" } else { "v2.0.0 is out" });
    }
}

#[test]
fn a_projects_catalog_and_its_pin_reach_teammates() {
    let mut team = Team::new();
    team.author.rigger(&format!("catalog add ours {} --ref '^1' --scope project", team.url())).ok();
    team.author.rigger(&format!("install ours/skill:review {FLAGS}")).ok();
    team.commit();
    team.release(2, "v1.1.0");
    team.release(3, "v2.0.0");
    let mate = team.teammate();
    mate.rigger(&format!("install ours/agent:helper {FLAGS}")).ok();
    assert!(installed_text(&mate).contains("Version 2"));
    mate.rigger("update -y").ok();
    assert_eq!(read(mate.project.join("rigger.lock")).matches("v1.").count(), 1);
    assert!(read(mate.project.join("rigger.lock")).contains("v1.1.0"));
}

#[test]
fn a_catalog_in_the_project_follows_the_projects_own_commits() {
    for source in ["./catalog", "ours/agent:helper"] {
        let author = person();
        let mut catalog = TestCatalog::at(&author.project.join("catalog"));
        catalog.agent("helper", "First");
        author.commit(&author.project);
        author.rigger("catalog add ours ./catalog --scope project").ok();
        author.rigger(&format!("install {source} {FLAGS}")).ok().never_says("this machine only");
        let lock = read(author.project.join("rigger.lock"));
        assert!(lock.contains("url = \"./catalog\""), "{lock}");
        author.commit(&author.project);
        author.commit(&author.project);
        author.rigger("outdated").ok().says("Nothing has a newer");
        author.rigger("update -y").ok();
        assert_eq!(author.git(&author.project, "status --porcelain"), "");

        let mate = person();
        let origin = quoted(&author.project);
        mate.git(&mate.project, &format!("clone -q --no-local --depth 1 {origin} ."));
        mate.rigger("sync --check").ok();
        mate.rigger("sync -y").ok();

        catalog.agent("helper", "Second");
        author.rigger("sync --check").exits(3);
        author.rigger("sync -y").ok();
        author.commit(&author.project);
        pull(&mate);
        assert_same_project(&author, &mate, source);
        mate.rigger("check").ok();
        mate.rigger("remove --all --scope project -y").ok();
    }
}

#[test]
fn a_source_elsewhere_on_the_authors_disk_is_pointed_out() {
    let author = person();
    TestCatalog::at(&author.home.join("catalog")).agent("helper", "Text");
    author.rigger(&format!("install '~/catalog' {FLAGS}")).ok().says("on this machine only");
    assert!(read(author.project.join("rigger.lock")).contains("url = \"~/catalog\""));
    author.commit(&author.project);
    clone_of(&author, "").rigger("sync -y").exits(1).says("catalog does not exist");
}
