//! Files that cannot be installed matter only if a part uses them.

use serde_json::json;

use super::faults::{install, shop};
use super::{FOR_OPENCODE, installed_skills, names_in, skill, source};
use crate::support::catalog::document;
use crate::support::fake_claude;
use crate::support::sandbox::Sandbox;

fn lfs_pointer() -> String {
    format!("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 9\n", "0".repeat(64))
}

#[test]
fn a_submodule_and_an_lfs_pointer_are_named_and_passed_over() {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    shop(&sandbox, &["kit"], &[("kit/media/tour.mp4", lfs_pointer())]);
    let dir = sandbox.root.join("shop");
    let commit = sandbox.commit(&dir);
    sandbox.git(&dir, &format!("update-index --add --cacheinfo 160000,{commit},kit/vendor"));
    sandbox.git(&dir, "commit -qm submodule");
    let run = sandbox.rigger("install ../shop plugin:kit --assistant claude --yes").ok();
    run.prints("tour.mp4 is a Git LFS pointer").prints("vendor is in a git submodule");
    sandbox.rigger("check").ok();
}

#[test]
fn a_file_that_a_skill_or_a_server_names_is_needed() {
    let server = json!({ "mcpServers": { "a": { "command": "${CLAUDE_PLUGIN_ROOT}/bin/serve" } } });
    let sandbox = Sandbox::new();
    let files = [
        ("a/.mcp.json", server.to_string()),
        ("a/bin/serve", lfs_pointer()),
        ("b/skills/b/SKILL.md", document("b", "Fill in `forms/blank.pdf`.")),
        ("b/skills/b/forms/blank.pdf", lfs_pointer()),
    ];
    shop(&sandbox, &["a", "b", "c"], &files);
    install(&sandbox, "plugin:a").exits(1).complains(".mcp.json uses it");
    install(&sandbox, "").ok().prints("SKILL.md uses it");
    assert_eq!(installed_skills(&sandbox), ["c"]);
}

#[cfg(unix)]
#[test]
fn links_that_lead_nowhere_or_outside_are_not_installed() {
    let sandbox = Sandbox::new();
    let dir = source(&sandbox, "kit", &[("skills/it/SKILL.md", skill("it"))]).join("skills/it");
    source(&sandbox, "private", &[("notes.txt", "Mine.".to_owned())]);
    let outside = sandbox.root.join("private/notes.txt");
    for (name, target) in
        [("it", "absent".as_ref()), ("out", outside.as_path()), ("round", ".".as_ref())]
    {
        std::os::unix::fs::symlink(target, dir.join(name)).unwrap();
    }
    sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok().prints("is a link to nothing");
    assert_eq!(names_in(&sandbox.project.join(".opencode/skills/it")), ["SKILL.md"]);
}

#[test]
fn a_script_that_a_prompt_or_a_hook_runs_is_needed() {
    let line = document("go", "!`sh ${CLAUDE_PLUGIN_ROOT}/hooks/go.sh`");
    for (user, text) in [
        ("commands/go.md", line.as_str()),
        ("skills/go/SKILL.md", &line),
        ("hooks/start.sh", ". \"$(dirname \"$0\")/go.sh\""),
    ] {
        let sandbox = Sandbox::new();
        let files = [("a/hooks/go.sh", lfs_pointer()), (&format!("a/{user}"), text.to_owned())];
        shop(&sandbox, &["a"], &files);
        let run = sandbox.rigger("install ../shop plugin:a --assistant claude --dry-run");
        run.exits(1).complains(&format!("{user} uses it"));
    }
}

#[test]
fn a_second_file_of_servers_is_named() {
    let sandbox = Sandbox::new();
    let file = |name: &str| json!({ "mcpServers": { name: { "command": "serve" } } }).to_string();
    let files = [
        (".mcp.json", file("a")),
        (".vscode/mcp.json", file("b")),
        (".cursor/mcp.json", file("a")),
    ];
    source(&sandbox, "kit", &files);
    let run = sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok();
    run.complains(".vscode/mcp.json").complains("add //.vscode").never_says(".cursor");
    sandbox.rigger(&format!("install ../kit//.vscode {FOR_OPENCODE}")).ok().prints("mcp:b");
}
