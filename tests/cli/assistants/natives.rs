//! Guardrails and hooks from each client's own files.

use serde_json::json;

use super::{install, setup};
use crate::support::everything::native_hooks_only;
use crate::support::sandbox::{read_json, snapshot};

#[test]
fn the_plan_shows_every_rule_and_marks_those_that_allow() {
    let (sandbox, mut catalog) = setup();
    catalog.file("codex/guardrails/x/more.rules", "prefix_rule(pattern = [\"ls\"])");
    install(&sandbox, "guardrail:x", "codex,gemini,cursor", "user")
        .ok()
        .says("deny: git push")
        .says("widens permissions: allows ls")
        .says("deny: toolName = \"glob\"")
        .says("deny: Shell(git)");
    let permissions = &read_json(sandbox.home.join(".cursor/cli-config.json"))["permissions"];
    assert_eq!(permissions["deny"], json!(["Shell(git)"]));
    assert!(permissions["allow"].is_array());
}

#[test]
fn a_bad_native_file_is_refused_before_anything_is_written() {
    let policy = "[[rule]]\ntoolName = \"t\"\ndecision = \"allow\"\npriority = 1\n";
    for (file, text, cause) in [
        ("codex/guardrails/x/git.rules", "\nprefix_rule(pattern = [\"a\"", "line 2"),
        (
            "gemini/guardrails/x/tools.toml",
            &format!("{policy}comandPrefix = \"a\""),
            "comandPrefix",
        ),
        ("gemini/guardrails/x/tools.toml", &policy.replace('1', "1000"), "0 to 999"),
        ("cursor/guardrails/x/cli.json", r#"{"permissions":{"deny":["Bash(rm)"]}}"#, "Shell("),
        ("codex/hooks/x.json", r#"{"hooks":{"PreToolUs":[]}}"#, "did you mean \"PreToolUse\""),
        ("codex/hooks/x.json", r#"{"hooks":{"Stop":[{"command":"a"}]}}"#, "needs \"hooks\""),
        ("gemini/hooks/x.json", r#"{"hooks":{"AfterTool":[{"hooks":[{}]}]}}"#, "no command"),
        ("copilot/hooks/x.json", r#"{"hooks":{"agentStop":[{"bash":1}]}}"#, "must be a command"),
        ("cursor/hooks/x.json", r#"{"hooks":{"stop":[{"command":"a"},{"command":"a"}]}}"#, "twice"),
        ("cursor/hooks/x.json", r#"{"hooks":{}}"#, "holds no hook"),
    ] {
        let (sandbox, mut catalog) = setup();
        native_hooks_only(catalog.file(file, text));
        let id = if file.contains("/hooks/") { "hook:x" } else { "guardrail:x" };
        let (assistant, name) = (file.split('/').next().unwrap(), file.rsplit('/').next().unwrap());
        install(&sandbox, id, assistant, "user").exits(1).says(name).says(cause);
        assert_eq!(snapshot(&sandbox.home).len(), 0);
    }
}

#[test]
fn a_client_that_runs_claudes_hook_gets_no_second_one() {
    let (sandbox, _catalog) = setup();
    install(&sandbox, "hook:x", "claude,copilot,cursor", "project").ok();
    sandbox.rigger("remove hook:x --assistant claude --scope project -y").ok();
    let settings = read_json(sandbox.project.join(".claude/settings.json"));
    assert_eq!(settings["hooks"]["SessionStart"].as_array().unwrap().len(), 1);
    assert!(!sandbox.project.join(".github").exists() && !sandbox.project.join(".cursor").exists());

    install(&sandbox, "hook:x", "copilot", "user").ok();
    assert!(sandbox.home.join(".copilot/hooks/team-x.json").exists());
}

#[test]
fn a_cursor_hook_has_the_documented_shape() {
    let (sandbox, mut catalog) = setup();
    native_hooks_only(&mut catalog);
    install(&sandbox, "hook:x", "cursor", "project").ok().says("on sessionStart, runs: sh ");
    let file = read_json(sandbox.project.join(".cursor/hooks.json"));
    assert_eq!(file["version"], 1);
    let command = file["hooks"]["sessionStart"][0]["command"].as_str().unwrap();
    assert_eq!(shlex::split(command).unwrap(), ["sh", "./.agent-rigger/cursor-hooks/team/x/x.sh"]);
}

#[cfg(unix)]
#[test]
fn a_codex_hook_runs_from_a_subfolder_of_a_moved_project() {
    use crate::support::sandbox::{Run, read};

    let (sandbox, _catalog) = setup();
    install(&sandbox, "hook:x", "codex", "project").ok();
    let moved = sandbox.root.join("my other app");
    std::fs::rename(&sandbox.project, &moved).unwrap();
    std::fs::create_dir_all(moved.join("a/b")).unwrap();
    let file = read_json(moved.join(".codex/hooks.json"));
    let command = file["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    Run::of(sandbox.command("sh").args(["-c", command]).current_dir(moved.join("a/b"))).ok();
    assert_eq!(read(sandbox.home.join("hook-runs")), "codex\n");
}
