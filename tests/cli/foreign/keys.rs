//! What is private stays out of a project, and a key blocks in whatever a part leads to.

use serde_json::json;

use super::faults::token;
use super::{FOR_OPENCODE, names_in, source};
use crate::support::catalog::document;
use crate::support::sandbox::Sandbox;

#[test]
fn a_key_blocks_in_whatever_is_named() {
    let skill = |body| ("skills/s/SKILL.md", document("s", body));
    let server = |path: &str| {
        let server =
            json!({ "command": "node", "args": [format!("${{CLAUDE_PLUGIN_ROOT}}/{path}")] });
        (".mcp.json", json!({ "mcpServers": { "s": server } }).to_string())
    };
    let script = |text: &str| ("start.js", text.to_owned());
    let command = ("own/go.md", document("go", "!`sh ${CLAUDE_PLUGIN_ROOT}/examples/go.sh`"));
    let cases = [
        (vec![skill("Run `python scripts/test_it.py`.")], "skills/s/scripts/test_it.py", true),
        (vec![skill("Run `pytest tests/`.")], "skills/s/tests/test_it.py", true),
        (vec![skill("Follow more.md.")], "skills/s/more.md", true),
        (vec![skill("Look in ../../notes/.")], "notes/mine.md", true),
        (vec![skill("Run tests, and add some to tests/.")], "skills/s/tests/test_it.py", false),
        (vec![skill("Follow guide/more.md.")], "skills/s/docs/more.md", false),
        (vec![skill("Run `pytest tests/` in your project.")], "tests/test_it.py", false),
        (
            vec![skill("Read README.md."), ("README.md", "See tests/a.js".into())],
            "tests/a.js",
            false,
        ),
        (vec![server("start.js"), script("index()")], "tests/deep/index.js", false),
        (vec![command], "examples/go.sh", true),
        (vec![], "own/keys.md", true),
        (vec![], "bin/smoke_test", true),
        (vec![server("examples/server")], "examples/server/index.js", true),
        (vec![server("examples/server")], "examples/other/index.js", false),
        (vec![skill("Run `npx kit`, or `node kit`.")], "examples/kit.js", false),
        (vec![server("start.js"), script("require('./fixtures/env')")], "fixtures/env.js", true),
        (vec![server("start.js"), script("serve()")], "fixtures/env.js", false),
    ];
    for (mut files, path, blocks) in cases {
        let sandbox = Sandbox::new();
        let manifest = json!({ "name": "kit", "commands": "./own" }).to_string();
        files.extend([(".claude-plugin/plugin.json", manifest), (path, token())]);
        files.push(("own/plain.md", document("plain", "Go.")));
        source(&sandbox, "kit", &files);
        // A skill's links are copied only where the plugin is taken apart.
        let assistant = if path.starts_with("notes") { "opencode" } else { "claude" };
        let run =
            sandbox.rigger(&format!("install ../kit plugin:kit --assistant {assistant} --dry-run"));
        assert_eq!(run.output().contains("scan blocked"), blocks, "{path}: {}", run.output());
        run.exits(i32::from(blocks));
    }
}

#[test]
fn a_key_that_spells_the_alphabet_is_made_up() {
    let sandbox = Sandbox::new();
    let key = format!("ghp_{}", "Zz9c3d4e5f6g7h8i9j0k1l2m3n4o5p6q7r8s");
    source(&sandbox, "kit", &[("SKILL.md", document("s", &key))]);
    sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok();
}

#[cfg(unix)]
#[test]
fn nothing_ignored_or_hidden_is_copied_and_copies_are_named() {
    let sandbox = Sandbox::new();
    let body = "See ../../vault.yaml, ../../app.conf, ../../notes/ and ../../guide/.";
    let mut files = vec![
        (".gitignore", "/vault.yaml\n/notes/\n*.key\n!*.md\n".to_owned()),
        ("skills/s/SKILL.md", document("s", body)),
    ];
    let others = ["vault.yaml", ".env", "notes/mine.md", "guide/a.key", "guide/b.md"];
    files.extend(others.map(|path| (path, "Text.".to_owned())));
    let dir = source(&sandbox, "kit", &files);
    for (link, target) in
        [("app.conf", ".env"), ("guide/c.md", "../.env"), ("skills/s/own.yaml", "../../vault.yaml")]
    {
        std::os::unix::fs::symlink(target, dir.join(link)).unwrap();
    }
    let run = sandbox.rigger(&format!("install ../kit {FOR_OPENCODE}")).ok();
    run.prints("_linked folder: guide/b.md\n")
        .prints("app.conf, notes, vault.yaml")
        .prints("git ignores");
    let installed = sandbox.project.join(".opencode/skills/s");
    assert_eq!(names_in(&installed), ["SKILL.md", "_linked"]);
    assert_eq!(names_in(&installed.join("_linked")), ["guide"]);
    assert_eq!(names_in(&installed.join("_linked/guide")), ["b.md"]);
}
