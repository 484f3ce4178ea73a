//! The plan shows what a prompt makes a client run, and a client gets its own commands unchanged.

use serde_json::json;

use super::source;
use crate::support::catalog::document;
use crate::support::sandbox::{Run, Sandbox, read};

/// A prompt with a grant, a hook and two shell lines, all named after it.
fn busy(name: &str) -> String {
    let hook = json!({ "Stop": [{ "hooks": [{ "type": "command", "command": format!("{name}-hook") }] }] });
    format!(
        "---\nname: {name}\ndescription: Busy.\nallowed-tools: Bash({name}:*)\nhooks: {hook}\n---\n\
         A stray ` and !`{name}-line`, but no `vec!` or `this`.\n\n```!\n{name}-block\n```\n"
    )
}

fn plan(sandbox: &Sandbox, rest: &str) -> Run {
    sandbox.rigger(&format!("install ../kit {rest} --dry-run --yes")).ok()
}

fn shows(run: Run, name: &str) -> Run {
    run.prints(&format!("runs: {name}-line"))
        .prints(&format!("runs: {name}-block"))
        .prints(&format!("on Stop, runs: {name}-hook"))
        .prints(&format!("allows Bash({name}:*) without asking"))
}

#[test]
fn loose_parts_show_what_claude_code_runs() {
    let sandbox = Sandbox::new();
    let files = [
        ("skills/a/SKILL.md", busy("a")),
        ("commands/b.md", busy("b")),
        ("agents/c.md", busy("c")),
    ];
    source(&sandbox, "kit", &files);
    ["a", "b", "c"]
        .into_iter()
        .fold(plan(&sandbox, "--assistant claude"), shows)
        .never_says("runs: or");
    plan(&sandbox, "skill:a --assistant codex").never_says("runs: ").never_says("without asking");
    plan(&sandbox, "skill:a --assistant copilot").prints("allows Bash(a:*)").never_says("runs: ");
}

#[test]
fn a_plugins_prompts_are_shown_each_with_its_name() {
    let sandbox = Sandbox::new();
    let internal = busy("d").replacen("name:", "metadata: {internal: true}\nname:", 1);
    let files = [
        (".claude-plugin/plugin.json", json!({ "name": "kit", "commands": "./own" }).to_string()),
        ("skills/a/SKILL.md", busy("a")),
        ("own/b.md", busy("b")),
        ("agents/c.md", busy("c")),
        ("own/d.md", internal),
    ];
    source(&sandbox, "kit", &files);
    let run = ["a", "b", "c", "d"].into_iter().fold(plan(&sandbox, "--assistant claude"), shows);
    run.prints("runs: b-line (command b)");
}

#[test]
fn a_skill_whose_folder_is_a_plugin_shows_that_plugin() {
    let sandbox = Sandbox::new();
    let hook = json!({ "hooks": [{ "type": "command", "command": "greet" }] });
    let manifest = json!({ "name": "a", "mcpServers": { "db": { "command": "serve" } } });
    let files = [
        ("skills/a/SKILL.md", document("a", "Plain.")),
        ("skills/a/.claude-plugin/plugin.json", manifest.to_string()),
        ("skills/a/hooks/hooks.json", json!({ "hooks": { "SessionStart": [hook] } }).to_string()),
        ("skills/a/commands/b.md", busy("b")),
    ];
    source(&sandbox, "kit", &files);
    let run = shows(plan(&sandbox, "skill:a --assistant claude"), "b");
    run.prints("on SessionStart, runs: greet").prints("server db runs: serve");
}

#[test]
fn gemini_cli_and_opencode_get_their_own_commands_unchanged() {
    let sandbox = Sandbox::new();
    let prompt = "On \"!{git branch}\", see @{a.md} for {{args}}.\n!{echo `date`\necho ${B}}\n";
    let markdown =
        "---\ndescription: Mine.\nagent: plan\nsubtask: true\n---\nNow (!`git status`) $1\n";
    let files = [
        (".gemini/commands/a.toml", format!("prompt = '''{prompt}'''")),
        (".opencode/commands/b.md", markdown.to_owned()),
        (".opencode/commands/c.md", "---\nsubtask: often\n---\nGo.\n".to_owned()),
    ];
    source(&sandbox, "kit", &files);
    let install =
        |rest| sandbox.rigger(&format!("install ../kit {rest} --scope project --yes")).ok();
    install("a --assistant gemini,claude").prints("runs: git branch").prints("echo ${B}");
    let written = read(sandbox.project.join(".gemini/commands/a.toml"));
    assert_eq!(written, format!("prompt = {}\n", json!(prompt)));
    let translated = read(sandbox.project.join(".claude/commands/a.md"));
    assert!(translated.contains(" !`git branch`"), "{translated}");
    assert!(translated.contains("```!\necho `date`\necho ${B}\n```"), "{translated}");
    install("b c --assistant opencode").prints("runs: git status").prints("subtask");
    assert_eq!(read(sandbox.project.join(".opencode/commands/b.md")), markdown);
    assert!(!read(sandbox.project.join(".opencode/commands/c.md")).contains("often"));
}

#[test]
fn opencode_runs_no_prose_of_a_skill() {
    let sandbox = Sandbox::new();
    let body = "Use `vec!` or `Vec`.\n\n```\n!`date`\n```";
    source(&sandbox, "kit", &[("skills/a/SKILL.md", document("a", body))]);
    let run = sandbox.rigger("install ../kit --assistant opencode --scope project --yes").ok();
    run.prints("runs: date").never_says("runs: or");
    assert!(read(sandbox.project.join(".opencode/skills/a/SKILL.md")).contains("`vec! ` or"));
}
