//! Hooks that are written once: their entries, their gaps, and their removal.

use serde_json::json;

use super::World;
use crate::support::sandbox::{RIGGER, Run, files_containing, read, read_json, snapshot, write};

const ALL: &str = "--assistant claude,opencode,codex,gemini,copilot,vscode,cursor --scope project";

fn world() -> World {
    let mut world = World::new();
    world.team.common_hook("gate", "PreToolUse Bash|Read", "exit 2");
    world
}

#[test]
fn one_script_serves_every_client_portably_and_leaves_nothing_behind() {
    let world = world();
    let run = world.install(&format!("hook:gate {ALL}")).ok();
    run.says("on PreToolUse (Bash|Read), runs: bash .agent-rigger/common-hooks/team/gate/gate.sh")
        .says("teammates need `rigger` on PATH")
        .says("a hook in Codex does not see Read")
        .says("where the hook asks and Gemini CLI cannot, the call is refused");
    let project = &world.sandbox.project;
    assert_eq!(files_containing(project, "--for").len(), 6);
    assert!(files_containing(project, RIGGER).is_empty());
    let gemini = read_json(world.project(".gemini/settings.json"));
    assert_eq!(gemini["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"], 65_000);
    let cursor = read_json(world.project(".cursor/hooks.json"));
    assert_eq!(cursor["hooks"]["beforeShellExecution"][0]["failClosed"], true);
    world.rigger("sync --check").ok();
    world.remove(&format!("hook:gate {ALL}")).ok();
    assert!(snapshot(project).keys().all(|file| file.starts_with("rigger.")));
}

#[test]
fn without_rigger_a_call_is_blocked_and_doctor_says_why() {
    let world = world();
    world.install(&format!("hook:gate {ALL}")).ok().says("put `rigger` on PATH");
    let codex = read_json(world.project(".codex/hooks.json"));
    let command = codex["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    Run::of(world.sandbox.command("sh").args(["-c", command])).exits(2);
    let missing = |run: Run| run.stdout.matches("`rigger` is not found").count();
    assert_eq!(missing(world.rigger("doctor --json").exits(3)), 7);
    std::os::unix::fs::symlink(RIGGER, world.sandbox.bin.join("rigger")).unwrap();
    assert_eq!(missing(world.rigger("doctor --json")), 0);
}

#[test]
fn a_native_file_wins() {
    let mut world = world();
    let native = json!({ "hooks": { "Stop": [{ "hooks": [{ "command": "echo native" }] }] } });
    world.team.file("codex/hooks/gate.json", native.to_string()).file("claude/hooks/gate.py", "");
    world.install("hook:gate --assistant claude,codex,gemini").ok();
    assert!(!read(world.home(".codex/hooks.json")).contains("hook run"));
    assert!(read(world.claude_settings()).contains("gate.py"));
    assert!(read(world.home(".gemini/settings.json")).contains("hook run --for gemini"));
}

#[test]
fn what_a_client_cannot_do_is_skipped_with_the_reason() {
    let mut world = world();
    world.team.common_hook("stop", "Stop", "").common_hook("reads", "PreToolUse Read", "");
    world.team.common_hook("rare", "CwdChanged", "");
    for (hook, assistant, reason) in [
        ("stop", "opencode", "opencode is not known to have a hook on Stop"),
        ("reads", "codex", "a hook in Codex does not see Read"),
        ("rare", "gemini", "is not known to have a hook on CwdChanged"),
        ("gate", "zed", "rigger knows no way to run a hook in Zed"),
    ] {
        world.install(&format!("hook:{hook} --assistant claude,{assistant}")).ok().says(reason);
    }
}

#[test]
fn validate_checks_the_common_script() {
    let mut world = world();
    let line = format!("validate {}", world.team.path());
    world.rigger(&line).ok().never_says("gate");
    world.team.with(json!({ "matcher": "(Bash" }));
    world.rigger(&line).exits(1).says("the matcher \"(Bash\" cannot be read");
}

#[test]
fn a_plugins_hooks_travel_and_those_that_cannot_are_named() {
    let mut world = World::new();
    let handlers = json!([
        { "type": "command", "command": "sh '${CLAUDE_PLUGIN_ROOT}/say.sh'", "timeout": 3 },
        { "type": "prompt", "prompt": "Is it safe?" },
    ]);
    let hooks = json!({ "SessionStart": [{ "hooks": handlers }], "CwdChanged": [{ "hooks": [handlers[0]] }] });
    world.team.claude_plugin("kit", "Text").with(json!({ "targets": ["*"] }));
    world.team.file("plugins/kit/hooks/hooks.json", json!({ "hooks": hooks }).to_string());
    world.team.file("plugins/kit/say.sh", "test -d \"$CLAUDE_PLUGIN_DATA\" && echo hello");
    (world.install("plugin:kit --assistant gemini --scope project").ok())
        .says("on SessionStart, runs: sh '${CLAUDE_PLUGIN_ROOT}/say.sh'")
        .says("a hook on SessionStart, which runs no command")
        .says("is not known to have a hook on CwdChanged");
    assert!(files_containing(&world.sandbox.project, "my home").is_empty());
    let settings = read_json(world.project(".gemini/settings.json"));
    let command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    std::os::unix::fs::symlink(RIGGER, world.sandbox.bin.join("rigger")).unwrap();
    let reply =
        Run::of(world.sandbox.command("sh").args(["-c", &format!("echo {{}} | {command}")]));
    assert_eq!(reply.ok().json()["hookSpecificOutput"]["additionalContext"], "hello");
}

#[test]
fn a_clone_with_an_earlier_releases_entry_gets_the_new_one_in_its_place() {
    let mut world = World::new();
    world.team.hook("old.sh", "").with(json!({ "targets": ["*"], "matcher": "Edit" }));
    world.install("hook:old --assistant claude,copilot --scope project").ok();
    let file = world.project(".claude/settings.json");
    let current = read_json(&file);
    let mut earlier = current.clone();
    earlier["hooks"]["PreToolUse"][0]["hooks"][0]["command"] =
        r#"bash "$CLAUDE_PROJECT_DIR"/.agent-rigger/hooks/team/old/old.sh"#.into();
    assert_ne!(earlier, current);
    write(&file, format!("{earlier:#}\n"));
    std::fs::remove_file(world.home(".config/agent-rigger/state.json")).unwrap();
    world.rigger("sync --yes").ok();
    assert_eq!(read_json(&file), current);
}

#[test]
fn a_file_that_would_hide_the_entry_stops_the_install() {
    let world = world();
    write(world.home(".factory/hooks.json"), "{}");
    world.install("hook:gate --assistant droid").exits(2).says("would hide the hook from Droid");
}

/// Whichever write a run dies at, no entry is left that points at nothing.
#[cfg(debug_assertions)]
#[test]
fn an_entry_never_outlives_its_script() {
    let flags = "hook:gate --assistant gemini,copilot --scope project --yes";
    for verb in ["install", "remove"] {
        for nth in 1.. {
            let world = world();
            if verb == "remove" {
                world.rigger(&format!("install {flags}")).ok();
            }
            let mut command = world.sandbox.rigger_command(&format!("{verb} {flags}"));
            let run = Run::of(command.env("RIGGER_FAULT", format!("kill:{nth}")));
            let entries = [".gemini/settings.json", ".github/hooks/team-gate.json"];
            let has_entry = entries.iter().any(|file| world.project(file).exists());
            let script = world.project(".agent-rigger/common-hooks/team/gate/gate.sh");
            assert!(!has_entry || script.exists(), "{verb}, at write {nth}");
            if run.code == Some(0) {
                break;
            }
        }
    }
}

#[test]
fn a_matcher_that_would_never_fire_is_refused() {
    for (matcher, way) in
        [("Bash(git:*)", "write Bash,"), ("bash", "write Bash,"), ("mcp__db", "mcp__db__.*")]
    {
        let mut world = world();
        world.team.common_hook("odd", &format!("PreToolUse {matcher}"), "exit 2");
        assert_ne!(world.install("hook:odd -a claude").complains(way).code, Some(0));
    }
}

#[test]
fn a_denial_counts_at_the_top_level_and_after_other_output() {
    let World { sandbox, .. } = world();
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } });
    write(sandbox.root.join("payload"), payload.to_string());
    for before in ["", "echo checking"] {
        let reply = json!({ "permissionDecision": "deny", "reason": "not today" });
        write(sandbox.project.join("hook.sh"), format!("{before}\necho '{reply}'\n"));
        let mut hook =
            sandbox.rigger_command("hook run --for codex --event PreToolUse -- sh hook.sh");
        Run::of(hook.stdin(std::fs::File::open(sandbox.root.join("payload")).unwrap()))
            .says("not today");
    }
}
