//! Names in any script, and names that the user chooses.

use std::path::PathBuf;

use rigger::testing::frontmatter;

use super::install;
use super::meaning::{body, plugin, source};
use crate::support::catalog::document;
use crate::support::sandbox::{read, read_json, snapshot, write};

fn names_in(dir: PathBuf) -> Vec<String> {
    let name = |entry: std::io::Result<std::fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<_> = std::fs::read_dir(dir).unwrap().flat_map(name).collect();
    names.sort();
    names
}

#[test]
fn skills_keep_their_script_and_get_distinct_ascii_names_where_a_client_needs_those() {
    // Two of them sound alike, and one has its accent as a character of its own.
    let written = ["写作", "协作", "обзор", "हिन्दी", "cafe", "re\u{301}sume\u{301}", "🚀", "🎉"];
    let sandbox = source(&[]);
    for name in written {
        write(sandbox.root.join("kit/skills").join(name).join("SKILL.md"), document(name, name));
    }
    install(&sandbox, "../kit", "claude,opencode,copilot", "project").ok();
    let own = names_in(sandbox.project.join(".claude/skills"));
    for name in ["写作", "协作", "обзор", "हिन्दी", "cafe", "résumé"] {
        assert!(own.iter().any(|it| it == name), "{name} is not in {own:?}");
    }
    let shared = names_in(sandbox.project.join(".agents/skills"));
    assert_eq!((own.len(), shared.len()), (written.len(), written.len()));
    for name in &shared {
        let text = read(sandbox.project.join(".agents/skills").join(name).join("SKILL.md"));
        assert_eq!(frontmatter::parse(&text).fields["name"], **name);
        assert!(name.is_ascii() && !name.contains("unnamed"), "{name}");
    }
    // Projects hold this name, so it must never change.
    assert_eq!(body(sandbox.project.join(".agents/skills/xie-zuo-0f9cb7/SKILL.md")), "写作");
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("remove 写作 --scope project --yes").ok();
    assert_eq!(names_in(sandbox.project.join(".agents/skills")).len(), written.len() - 1);
}

#[test]
fn a_plugins_agents_commands_and_servers_stay_apart() {
    let servers = r#"{"mcpServers": {"поиск": {"command": "a"}, "почта": {"command": "b"}}}"#;
    let sandbox = plugin(&[
        ("agents/a.md", &document("审查", "Go.")),
        ("agents/b.md", &document("测试", "Go.")),
        ("commands/提交.md", "先用 kit:审查。"),
        ("commands/推送.md", "Go."),
        (".mcp.json", servers),
    ]);
    install(&sandbox, "../kit", "opencode,gemini", "project").ok();
    assert_eq!(names_in(sandbox.project.join(".opencode/agents")), ["审查.md", "测试.md"]);
    assert_eq!(body(sandbox.project.join(".opencode/commands/提交.md")), "先用 审查。");
    let servers = read_json(sandbox.project.join(".gemini/settings.json"))["mcpServers"].take();
    for names in [
        names_in(sandbox.project.join(".gemini/agents")),
        names_in(sandbox.project.join(".gemini/commands")),
        servers.as_object().unwrap().keys().cloned().collect(),
    ] {
        assert!(names.len() == 2 && names.iter().all(|name| name.is_ascii()), "{names:?}");
    }
}

#[test]
fn a_name_holds_no_path_and_no_hidden_character() {
    let sandbox = source(&[("s/SKILL.md", &document("../a\u{200d}\u{3164}/é", "Go."))]);
    install(&sandbox, "../kit --force", "claude", "project").ok();
    assert_eq!(names_in(sandbox.project.join(".claude/skills")), ["a-é"]);
}

#[test]
fn an_id_from_which_the_first_release_dropped_letters_still_syncs() {
    let mut sandbox = source(&[("skills/a/SKILL.md", &document("pdf", "Go."))]);
    install(&sandbox, "../kit", "claude,codex", "project").ok();
    // The lock has skill:pdf, and the files are what that release wrote for this source.
    let text = document("pdf", "Go.").replacen("pdf", "pdf-转换", 1);
    write(sandbox.root.join("kit/skills/a/SKILL.md"), &text);
    write(sandbox.project.join(".claude/skills/pdf/SKILL.md"), &text);
    sandbox.set("RIGGER_HOME", sandbox.root.join("teammate"));
    sandbox.rigger("update --scope project --yes").ok();
    sandbox.rigger("check").ok().says("skill:pdf");
    assert_eq!(names_in(sandbox.project.join(".agents/skills")), ["pdf"]);
}

#[test]
fn a_chosen_name_reaches_every_place_and_outlives_update_and_sync() {
    let (mut sandbox, _catalog) = super::setup();
    for nature in ["skill", "agent", "command", "mcp"] {
        install(&sandbox, &format!("{nature}:x --as my-{nature}"), "opencode,codex", "project")
            .ok();
    }
    let at = |path: &str| sandbox.project.join(path);
    assert_eq!(names_in(at(".agents/skills")), ["my-skill"]);
    assert!(read(at(".opencode/skills/my-skill/SKILL.md")).contains("name: my-skill\n"));
    assert!(read(at(".codex/agents/my-agent.toml")).contains("name = \"my-agent\""));
    assert_eq!(names_in(at(".opencode/commands")), ["my-command.md"]);
    assert!(read_json(at("opencode.json"))["mcp"]["my-mcp"].is_object());
    for file in ["rigger.toml", "rigger.lock"] {
        assert!(read(at(file)).contains("as = \"my-skill\""), "{file}");
    }
    sandbox.rigger("ls --installed").ok().says("as my-agent");

    let before = snapshot(&sandbox.project);
    install(&sandbox, "skill:x", "codex", "project").ok();
    sandbox.rigger("update --scope project --yes").ok();
    sandbox.set("RIGGER_HOME", sandbox.root.join("teammate"));
    for line in [
        "check",
        "sync --check",
        "sync --yes",
        "disable my-mcp -y --scope project",
        "enable my-mcp -y --scope project",
    ] {
        sandbox.rigger(line).ok();
    }
    assert_eq!(snapshot(&sandbox.project), before);
    sandbox.rigger("remove my-skill agent:my-agent my-command mcp:x --scope project --yes").ok();
    assert!(snapshot(&sandbox.project).is_empty());
}

#[test]
fn a_new_name_moves_the_entry_for_all_its_assistants() {
    let text = document("one", "[a](../../a.md) ${CLAUDE_SKILL_DIR}/SKILL.md");
    let sandbox = source(&[("skills/one/SKILL.md", &text), ("a.md", "A.")]);
    let folders =
        || [".claude", ".agents"].map(|it| names_in(sandbox.project.join(it).join("skills")));
    install(&sandbox, "../kit", "claude,codex", "project").ok();
    install(&sandbox, "../kit --as two", "codex", "project").ok();
    assert_eq!(folders(), [["two"], ["two"]]);
    let installed = body(sandbox.project.join(".agents/skills/two/SKILL.md"));
    assert_eq!(installed, "[a](_linked/a.md) .agents/skills/two/SKILL.md");

    let manifest = sandbox.project.join("rigger.toml");
    write(&manifest, read(&manifest).replace("\"two\"", "\"three\""));
    sandbox.rigger("sync --check").exits(3);
    sandbox.rigger("sync --yes").ok();
    assert_eq!(folders(), [["three"], ["three"]]);
    install(&sandbox, "../kit --as one", "codex", "project").ok();
    assert_eq!(folders(), [["one"], ["one"]]);
    assert!(!read(&manifest).contains("as ="));
}

#[test]
fn a_name_that_cannot_be_given_is_refused_also_from_a_lock() {
    let (mut sandbox, _catalog) = super::setup();
    for (arguments, reason) in [
        ("skill:x agent:x --as y", "renames one entry"),
        ("context:x --as y", "cannot be renamed"),
        ("skill:x --as ../y", "cannot be the name"),
        ("skill:x --as NUL", "cannot be the name"),
    ] {
        install(&sandbox, arguments, "codex", "project").exits(2).says(reason);
    }
    install(&sandbox, "skill:x --as y", "claude", "project").ok();
    sandbox.set("RIGGER_HOME", sandbox.root.join("teammate"));
    for file in ["rigger.toml", "rigger.lock"].map(|file| sandbox.project.join(file)) {
        write(&file, read(&file).replace("\"y\"", "\"../../y\""));
        sandbox.rigger("sync --yes").exits(2).says("cannot be the name");
        std::fs::remove_file(file).unwrap();
    }
    assert!(!sandbox.project.join("y").exists());
}
