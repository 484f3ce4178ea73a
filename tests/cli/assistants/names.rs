//! Names in any script, and names that the user chooses.

use std::path::PathBuf;

use rigger::testing::frontmatter;

use super::install;
use super::meaning::{body, plugin, source};
use crate::support::catalog::document;
use crate::support::sandbox::{read, read_json, write};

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
fn a_renamed_agent_has_the_new_name_in_its_frontmatter() {
    let mut package = rigger::testing::Package::default();
    package.add("old", rigger::testing::Payload::Agent(document("old", "Go.")));
    for refused in ["../x", "a b", "NUL", ""] {
        assert!(package.rename(rigger::testing::Nature::Agent, refused).is_err(), "{refused}");
    }
    assert!(package.rename(rigger::testing::Nature::Lib, "new").is_err());
    package.rename(rigger::testing::Nature::Agent, "new").unwrap();
    let rigger::testing::Payload::Agent(text) = &package.parts[0].payload else { panic!() };
    assert_eq!(package.parts[0].name, "new");
    assert_eq!(text, "---\nname: new\ndescription: About old\n---\nGo.\n");
}
