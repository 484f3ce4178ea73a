//! A cloned project is untrusted: its links lead no read or write out of it.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Sandbox, read, snapshot, write};
use crate::support::world;

const PRIVATE: &str = "private-words";

/// The command that installs all but the plugin, with a private file outside the project.
fn setting() -> (Sandbox, String) {
    let mut sandbox = Sandbox::new();
    sandbox.set("TOKEN", "unused");
    let mut catalog = TestCatalog::new(&sandbox, "team");
    world::publish(&mut catalog, 1);
    catalog.without("plugin:kit");
    write(sandbox.root.join("outside/file"), format!("{{\"defaultScope\": \"{PRIVATE}\"}}"));
    write(sandbox.project.join("sub/.git/config"), "");
    let flags = "--scope project --assistant claude,opencode -y --overwrite --diff";
    let install = format!("install {} {flags}", catalog.path());
    (sandbox, install)
}

fn link(sandbox: &Sandbox, name: &str, target: &str) {
    let path = sandbox.project.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(sandbox.root.join(target), path).unwrap();
}

#[test]
fn a_link_on_the_way_out_of_the_project_is_refused() {
    for (name, target) in [
        (".claude", "outside"),
        (".claude/skills", "outside/absent"),
        (".claude/settings.json", "outside/file"),
        (".agent-rigger", "outside"),
        (".agent-rigger/config.json", "outside/file"),
        (".mcp.json", "outside/absent"),
        ("opencode.json", "outside/file"),
        ("AGENTS.md", "outside/file"),
        ("AGENTS.md", "my app/sub/.git/config"),
        ("rigger.lock", "outside/file"),
    ] {
        let (sandbox, install) = setting();
        link(&sandbox, name, target);
        let before = snapshot(&sandbox.root);
        sandbox.rigger(&install).exits(2).says("leads outside").never_says(PRIVATE);
        assert_eq!(snapshot(&sandbox.root), before, "{name}");
    }
}

#[test]
fn a_link_in_place_of_an_entry_or_of_a_temporary_file_is_replaced_not_followed() {
    let (sandbox, install) = setting();
    link(&sandbox, ".claude/skills/review", "outside");
    link(&sandbox, ".claude/agents/helper.md", "outside/file");
    link(&sandbox, ".claude/skills/.review.rigger-new", "outside");
    link(&sandbox, ".AGENTS.md.rigger-new", "outside/file");
    let outside = snapshot(&sandbox.root.join("outside"));
    sandbox.rigger(&install).ok().never_says(PRIVATE);
    assert!(read(sandbox.project.join(".claude/agents/helper.md")).contains("Version 1"));
    sandbox.rigger("undo -y --diff").ok().never_says(PRIVATE);
    assert!(sandbox.project.join(".claude/skills/review").is_symlink());
    assert_eq!(snapshot(&sandbox.root.join("outside")), outside);
}

#[test]
fn a_link_that_comes_with_a_pull_leads_no_later_command_out() {
    let (sandbox, install) = setting();
    sandbox.rigger(&install).ok();
    fs::rename(sandbox.project.join(".claude"), sandbox.root.join("outside/claude")).unwrap();
    link(&sandbox, ".claude", "outside/claude");
    let before = snapshot(&sandbox.root);
    for line in ["remove --all --scope project -y", "undo -y", "sync -y", "check"] {
        sandbox.rigger(line).exits(2).says("leads outside");
    }
    assert_eq!(snapshot(&sandbox.root), before);
}
