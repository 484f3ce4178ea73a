//! What a repository holds around its parts: READMEs, its own set-up, and paths of its author's.

use serde_json::json;

use super::{FOR_OPENCODE, installed_skills, names_in, skill, source};
use crate::support::catalog::document;
use crate::support::sandbox::{Sandbox, read};

#[test]
fn a_readme_brings_no_repository_along() {
    for (body, expected) in [("Do it.", None), ("See README.md.", Some(["README.md"]))] {
        let sandbox = Sandbox::new();
        let files = [
            ("skills/s/SKILL.md", document("s", body)),
            ("skills/s/README.md", "[Project](../../README.md)".to_owned()),
            ("README.md", "[Tests](tests/)".to_owned()),
            ("tests/a.js", String::new()),
        ];
        source(&sandbox, "kit", &files);
        sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok();
        let copies = sandbox.project.join(".opencode/skills/s/_linked");
        let expected = expected.map(|names| names.map(String::from).to_vec());
        assert_eq!(copies.exists().then(|| names_in(&copies)), expected);
    }
}

#[test]
fn a_skill_finds_its_own_files_wherever_it_is_installed() {
    let (codex, user) = ("-a codex --scope project", "-a codex --scope user");
    for (flags, written, expected) in [
        (codex, "Run .claude/skills/s/run.py.", "Run .agents/skills/s/run.py."),
        (codex, "`~/.cursor/skills/s/run.py`", "`.agents/skills/s/run.py`"),
        ("s --as t -a codex --scope project", ".claude/skills/s/run.py", ".agents/skills/t/run.py"),
        (user, "sh .claude/skills/s/run.py", "sh ~/.agents/skills/s/run.py"),
        (user, "sh \".claude/skills/s/run.py\"", "sh \"$HOME/.agents/skills/s/run.py\""),
        (user, "${HOME}/.claude/skills/s/run.py", "${HOME}/.agents/skills/s/run.py"),
        (codex, "~/.claude/skills/s/notes.txt, src/skills/s/run.py, .claude/skills/t/run.py", ""),
        (codex, "Either .cursor/skills/s/run.py or .agents/skills/s/run.py", ""),
        (codex, "Add to ~/.claude/settings.json: ~/.claude/skills/s/run.py", ""),
    ] {
        let sandbox = Sandbox::new();
        let files = [("s/SKILL.md", document("s", written)), ("s/run.py", String::new())];
        source(&sandbox, "kit", &files);
        sandbox.rigger(&format!("install ../kit {flags} --yes")).ok();
        let top = if flags == user { &sandbox.home } else { &sandbox.project };
        let skills = top.join(".agents/skills");
        let text = read(skills.join(&names_in(&skills)[0]).join("SKILL.md"));
        assert!(text.contains(if expected.is_empty() { written } else { expected }), "{text}");
    }
}

#[test]
fn what_a_skill_runs_and_allows_follows_its_files_together() {
    let sandbox = Sandbox::new();
    let text = |top: &str| {
        let line = format!("sh {top}.claude/skills/s/run.sh");
        format!("---\nname: s\ndescription: S.\nallowed-tools: Bash({line}*)\n---\n!`{line}`\n")
    };
    source(&sandbox, "kit", &[("s/SKILL.md", text("")), ("s/run.sh", String::new())]);
    sandbox
        .rigger("install ../kit -a claude --yes")
        .ok()
        .prints("runs: sh ~/.claude/skills/s/run.sh");
    assert_eq!(read(sandbox.home.join(".claude/skills/s/SKILL.md")), text("~/"));
}

#[test]
fn a_published_rule_keeps_its_name_beside_the_maintainers_own() {
    let sandbox = Sandbox::new();
    let rule = |text| format!("---\nalwaysApply: true\n---\n{text}\n");
    let files =
        [("all/python.mdc", rule("Published.")), (".cursor/rules/python.mdc", rule("Ours."))];
    source(&sandbox, "kit", &files);
    sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok();
    assert!(read(sandbox.project.join("AGENTS.md")).contains("Published."));
}

#[test]
fn namesakes_are_listed_once_each() {
    let sandbox = Sandbox::new();
    let files = [("a-b/SKILL.md", skill("a-b")), ("a_b/SKILL.md", document("A B", "Another."))];
    source(&sandbox, "kit", &files);
    let listing = sandbox.rigger("ls ../kit --json").ok().json();
    assert_eq!(listing["entries"].as_array().unwrap().len(), 2, "{listing:#}");
    sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok();
    assert_eq!(installed_skills(&sandbox).len(), 2);
    assert!(installed_skills(&sandbox).iter().all(|name| name.len() <= "a-b-2".len()));
}

#[test]
fn a_server_in_a_subfolder_is_named() {
    let sandbox = Sandbox::new();
    let remote = json!({ "type": "streamable-http", "url": "https://a.test/mcp" });
    let server = json!({ "name": "test.a/db", "version": "1.0.0", "remotes": [remote] });
    let files =
        [("skills/s/SKILL.md", skill("s")), ("packages/db/server.json", server.to_string())];
    source(&sandbox, "kit", &files);
    sandbox.rigger("ls ../kit").ok().complains("add //packages/db to the source");
    sandbox.rigger("ls ../kit//packages/db").ok().prints("mcp:db");
}
