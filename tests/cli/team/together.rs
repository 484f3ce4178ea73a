//! What one person does must leave a lock that everyone else can sync.

use std::fs;

use serde_json::json;

use super::{GENERATED, assert_same_project, clone_of, person, pull};
use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Sandbox, read, snapshot, write};

/// An author with the catalog `team`, which holds a skill and a server.
fn author() -> (Sandbox, TestCatalog) {
    let author = person();
    let mut catalog = TestCatalog::new(&author, "team");
    let everywhere = json!({ "targets": ["*"] });
    catalog.secret_server("s").with(everywhere.clone()).skill("a", "Old").with(everywhere);
    catalog.release(&author, "v1.0.0");
    catalog.register(&author, "team");
    write(author.project.join(".gitignore"), GENERATED);
    (author, catalog)
}

fn install(author: &Sandbox, rest: &str) {
    author.rigger(&format!("install {rest} --scope project --yes")).ok();
    author.commit(&author.project);
}

fn rename(person: &mut Sandbox) {
    let renamed = person.root.join("new name");
    fs::rename(&person.project, &renamed).unwrap();
    person.project = renamed;
}

#[test]
fn assistants_that_share_a_file_move_to_a_new_version_or_variable_together() {
    let (author, mut catalog) = author();
    install(&author, "skill:a --assistant codex,opencode");
    install(&author, "mcp:s --assistant copilot --secret-env TOKEN=MINE");
    catalog.skill("a", "New").with(json!({ "targets": ["*"] })).release(&author, "v1.1.0");
    install(&author, "skill:a --assistant gemini");
    install(&author, "mcp:s --assistant claude --secret-env TOKEN=OTHER");
    assert!(
        read(author.project.join(".opencode/skills/a/SKILL.md")).contains("Old"),
        "it shares nothing"
    );
    catalog.skill("a", "Newest").with(json!({ "targets": ["*"] })).release(&author, "v1.2.0");
    author.rigger("update skill:a --scope project --assistant codex --yes").ok();
    author.commit(&author.project);

    author.rigger("sync --check").ok();
    let mate = clone_of(&author, "");
    mate.rigger("sync --yes").ok();
    assert_same_project(&author, &mate, "after the teammate's sync");
}

#[test]
fn a_renamed_folder_follows_a_pull_that_removes_and_updates() {
    let (author, mut catalog) = author();
    install(&author, "skill:a mcp:s --assistant claude,opencode --secret-env TOKEN=MINE");
    let mut mate = clone_of(&author, "");
    mate.rigger("sync --yes").ok();
    catalog.skill("a", "New").release(&author, "v1.1.0");
    author.rigger("remove mcp:s --scope project --yes").ok();
    install(&author, "skill:a --assistant claude,opencode");

    rename(&mut mate);
    pull(&mate);
    mate.rigger("sync --yes").ok().says("- team/mcp:s");
    assert_same_project(&author, &mate, "after the rename");
}

#[test]
fn a_renamed_folder_keeps_its_secret_command() {
    let (mut author, _catalog) = author();
    install(&author, "mcp:s --assistant opencode --secret-cmd 'TOKEN=echo mine'");
    rename(&mut author);
    author.rigger("sync --yes").ok().says("with: echo mine");
}

#[test]
fn a_teammates_own_answers_never_rewrite_the_lock() {
    let (author, _catalog) = author();
    install(&author, "mcp:s --assistant opencode --secret-env TOKEN=MINE");
    let mate = clone_of(&author, "");
    let before = snapshot(&mate.project);
    for flag in ["--secret-env TOKEN=BOBS", "--secret-cmd 'TOKEN=echo x'"] {
        mate.rigger(&format!("sync --yes {flag}")).exits(2).says("export MINE");
        assert_eq!(snapshot(&mate.project), before);
    }
    mate.rigger("sync --yes --secret-env TOKEN=MINE").ok();
}

#[test]
fn a_command_on_everything_says_that_it_passes_the_project_over() {
    let (author, _catalog) = author();
    install(&author, "skill:a");
    author.rigger("install skill:a --yes --scope user").ok();
    author.rigger("update --yes").ok().says("add --scope user");
    fs::remove_file(author.project.join("rigger.toml")).unwrap();
    for command in ["update --yes", "remove --all --yes"] {
        author.rigger(command).ok().says("add --scope project");
    }
}

#[test]
fn a_repacked_bundle_in_the_project_is_a_difference() {
    let author = person();
    let server = json!({ "type": "binary", "entry_point": "run", "mcp_config": { "command": "${__dirname}/run" } });
    let manifest = json!({ "manifest_version": "0.3", "name": "b", "version": "1.0.0", "description": "d", "author": { "name": "n" }, "server": server });
    write(author.root.join("b/manifest.json"), manifest.to_string());
    let pack = |code: &str| {
        write(author.root.join("b/run"), code);
        author.rigger("bundle pack ../b b.mcpb").ok();
    };
    pack("one");
    install(&author, "./b.mcpb --assistant opencode");
    pack("two");
    author.rigger("sync --check").exits(3).says("is not the locked bundle");
}
