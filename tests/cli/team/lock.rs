//! `rigger.lock` as a file in git.

use super::{FLAGS, GENERATED, Team, pull};
use crate::support::sandbox::{read, snapshot, write};

#[test]
fn it_holds_no_place_time_or_secret_and_does_not_depend_on_the_order_of_installs() {
    let team = Team::new();
    let (commit, url) = (team.author.git(&team.catalog.dir, "rev-parse HEAD"), team.url());
    for id in ["skill:review", "mcp:api"] {
        team.author.rigger(&format!("install {url} {id} {FLAGS}")).ok();
    }
    let block = |id: &str| {
        format!(
            "\n[[entry]]\nid = \"127-0-0-1-team/{id}\"\nassistants = [\"claude\", \"opencode\"]\n"
        )
    };
    let source = format!(
        "\n[[source]]\nname = \"127-0-0-1-team\"\nurl = \"{url}\"\nversion = \"v1.0.0\"\ncommit = \"{commit}\"\n"
    );
    let lock = team.lock();
    let (hashes, body): (Vec<_>, Vec<_>) =
        lock.split_inclusive('\n').skip(1).partition(|line| line.starts_with("hash = "));
    let entries = [block("mcp:api"), "secrets.TOKEN = \"TOKEN\"\n".into(), block("skill:review")];
    assert_eq!(body.concat(), format!("version = 2\n{source}{}", entries.concat()));
    assert_eq!(hashes.len(), 2);
}

#[test]
fn branches_that_change_different_entries_merge() {
    let mut team = Team::new();
    let install = format!("install {} {FLAGS}", team.url());
    write(team.author.project.join(".gitignore"), GENERATED);
    team.author.rigger(&format!("{install} command:explain context:rules")).ok();
    team.commit();
    let mate = team.teammate();
    team.release(2, "v1.1.0");
    team.author.rigger(&format!("{install} agent:helper command:explain")).ok();
    team.commit();
    mate.rigger(&format!("{install} context:rules skill:review")).ok();
    mate.commit(&mate.project);
    pull(&mate);
    mate.rigger("sync -y").ok();
    assert_eq!(read(mate.project.join("rigger.lock")).matches("v1.1.0").count(), 4);
    assert!(mate.project.join(".claude/agents/helper.md").exists());
    assert_eq!(mate.git(&mate.project, "status --porcelain"), "");
}

#[test]
fn a_bent_lock_is_refused_with_its_cause() {
    let team = Team::at_work("");
    let (lock, path) = (team.lock(), team.author.project.join("rigger.lock"));
    for (from, to, cause) in [
        ("version = 2\n", "version = 3\nnew = 1\n", "a newer rigger"),
        ("commit =", "comit =", "no commit or sha256"),
        ("commit =", "# commit =", "no commit or sha256"),
        ("commit = \"", "commit = \"--x", "not a full commit id"),
        ("\"claude\"", "\"Claude Code\"", "line 12"),
        ("[\"claude\", \"opencode\"]\nhash", "[]\nhash", "names no assistant"),
        ("= \"TOKEN\"", "= \"a value\"", "must name a variable"),
        ("127-0-0-1-team/agent:helper", "../agent:helper", "is not an id"),
        ("agent:helper", "agent:other", "does not have"),
    ] {
        write(&path, lock.replace(from, to));
        let before = snapshot(&team.author.project);
        let run = team.author.rigger("sync -y").says(cause);
        assert_ne!(run.code, Some(0));
        assert_eq!(snapshot(&team.author.project), before);
    }
}

#[test]
fn what_only_the_author_had_before_does_not_make_a_teammate_change_it() {
    let team = Team::new();
    write(team.author.project.join(".gitignore"), GENERATED);
    let settings = team.author.project.join(".claude/settings.json");
    write(settings, r#"{"permissions": {"deny": ["Bash(shred:*)"]}}"#);
    team.author.rigger(&format!("install {} guardrail:careful {FLAGS}", team.url())).ok();
    team.commit();
    let mate = team.teammate();
    mate.rigger("sync -y").ok();
    assert!(read(mate.project.join(".claude/settings.json")).contains("shred"));
    assert_eq!(mate.git(&mate.project, "status --porcelain"), "");
}
