//! A guardrail that is written once, and `guardrails test`.

use serde_json::{Value, json};

use crate::support::catalog::TestCatalog;
use crate::support::sandbox::{Run, Sandbox, read, read_json, snapshot, write};
use crate::support::world::set_key;

const SIX: &str = "--assistant claude,opencode,codex,gemini,copilot,cursor";

fn catalog(sandbox: &Sandbox, rules: Value) -> TestCatalog {
    let mut catalog = TestCatalog::new(sandbox, "team");
    for (decision, list) in rules.as_object().unwrap() {
        let content = format!("\u{feff}// ours\r\n{}", json!({ decision: list }));
        catalog.file(&format!("common/guardrails/safe/{decision}.json"), content);
    }
    catalog.entry("guardrail:safe", json!({ "targets": ["*"] }));
    catalog
}

fn install(sandbox: &Sandbox, rules: Value, flags: &str) -> Run {
    sandbox.rigger(&format!("install {} {flags} --yes", catalog(sandbox, rules).path()))
}

/// Each of the six assistants' decision and who makes it.
fn decisions(sandbox: &Sandbox, call: &str) -> String {
    let tested = sandbox.rigger(&format!("guardrails test {call} {SIX} --json")).ok().json();
    let shown = |it: &Value| match (it["decision"].as_str(), it["by"].as_str()) {
        (Some(decision), Some(by)) => format!("{decision}/{by}"),
        _ => "-".to_owned(),
    };
    Vec::from_iter(tested["assistants"].as_array().unwrap().iter().map(shown)).join(" ")
}

fn everything() -> Value {
    json!({
        "deny": ["Bash(git push --force *)", "Read(.env)", "Write(/dist/**)", "WebFetch(domain:a.example)", "mcp__db__drop", "WebSearch"],
        "ask": ["Bash(npm publish:*)", "Edit(*.lock)"],
        "allow": ["Bash(git *)", "Bash(npm test)", "Bash(cargo *)"],
    })
}

#[test]
fn each_assistant_gets_its_own_rules_and_a_hook_for_the_rest() {
    let sandbox = Sandbox::new();
    install(&sandbox, everything(), SIX)
        .ok()
        .says("deny: Edit(/dist/**)")
        .says("not enforced in Codex: WebSearch")
        .says("Codex cannot ask, and so refuses: Edit(*.lock)")
        .says("not allowed in Codex, since what it allows runs outside its sandbox")
        .says("widens permissions: allows Bash(git *)");
    for (call, expected) in [
        (
            "'git push --force'",
            "deny/native deny/native deny/native deny/native deny/hook deny/hook",
        ),
        ("'A=1 git push --force'", "deny/native deny/hook deny/hook deny/hook deny/hook deny/hook"),
        (
            "'sh -c \"git push --force\"'",
            "deny/hook deny/hook deny/hook deny/hook deny/hook deny/hook",
        ),
        ("'source .env'", "deny/hook deny/hook deny/hook deny/hook deny/hook deny/hook"),
        ("'npm --prefix a publish'", "ask/hook deny/hook deny/hook deny/hook ask/hook ask/hook"),
        ("'npm publish'", "ask/native ask/native ask/native ask/native ask/hook ask/hook"),
        ("'A=1 npm publish'", "ask/native deny/hook deny/hook deny/hook ask/hook ask/hook"),
        ("'git status'", "allow/native - - allow/native - -"),
        ("'cargo test'", "allow/native - - allow/native - allow/native"),
        ("'git status; make'", "- - - - - -"),
        ("'npm test --all'", "- - - - - -"),
        ("'echo \"a'", "deny/hook deny/hook deny/hook deny/hook deny/hook deny/hook"),
        ("--read a/.env", "deny/native deny/native - deny/hook deny/hook deny/native"),
        ("--write a/b.lock", "ask/native ask/native deny/hook deny/hook ask/hook deny/hook"),
        (
            "--fetch https://a.example/x",
            "deny/native deny/hook - deny/hook deny/native deny/native",
        ),
        (
            "--tool mcp__db__drop",
            "deny/native deny/native deny/hook deny/native deny/hook deny/native",
        ),
    ] {
        assert_eq!(decisions(&sandbox, call), expected, "{call}");
    }
    assert_eq!(
        read(sandbox.home.join(".codex/rules/local-team-safe.rules")),
        "prefix_rule(pattern = [\"npm\",\"publish\"], decision = \"prompt\")\n\
         prefix_rule(pattern = [\"git\",\"push\",\"--force\"], decision = \"forbidden\")\n"
    );
    let claude = read_json(sandbox.home.join(".claude/settings.json"));
    assert_eq!(claude["permissions"]["deny"][2], "Edit(./dist/**)");
    sandbox
        .rigger("guardrails test 'git push --force' --assistant codex")
        .prints("[deny ] codex  git push --force (local-team/guardrail:safe, in ~/.codex/rules/");
    sandbox.rigger("check").ok();
}

#[test]
fn a_projects_guard_holds_no_path_of_this_machine_and_goes_without_a_trace() {
    let sandbox = Sandbox::new();
    let before = snapshot(&sandbox.project);
    install(&sandbox, everything(), &format!("{SIX} --scope project"))
        .ok()
        .says("`rigger` on PATH");
    for (file, content) in
        snapshot(&sandbox.project).iter().filter(|it| !it.0.starts_with("rigger."))
    {
        assert!(!content.contains(sandbox.root.to_str().unwrap()), "{file}");
    }
    let expected = "deny/native deny/native deny/native deny/hook deny/hook deny/hook";
    assert_eq!(decisions(&sandbox, "'git push --force'"), expected);
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("remove --all --scope project --yes").ok();
    assert_eq!(snapshot(&sandbox.project), before);
}

#[test]
fn the_hook_blocks_what_is_denied_and_whatever_it_cannot_check() {
    let sandbox = Sandbox::new();
    install(&sandbox, everything(), "--assistant codex --scope project").ok();
    let rules = ".agent-rigger/guards/codex/local-team/safe.json";
    let reply = |tool: &str, command: &str| {
        let payload = json!({ "tool_name": tool, "tool_input": { "command": command }, "cwd": sandbox.project });
        write(sandbox.root.join("payload"), payload.to_string());
        let mut hook = sandbox
            .rigger_command(&format!("hook run --for codex --event PreToolUse --guard {rules}"));
        Run::of(hook.stdin(std::fs::File::open(sandbox.root.join("payload")).unwrap()))
    };
    reply("Bash", "git status").ok().never_says("allow").never_says("deny");
    reply("Bash", "cat .env").says("denied by the guardrail rule Read(.env)");
    reply("Bash", "echo 'a").says("cannot be parsed");
    reply("apply_patch", "*** Begin Patch\n*** Update File: a\n*** Move to: dist/a\n*** End Patch")
        .says("denied by the guardrail rule Edit(/dist/**)");
    write(sandbox.project.join(rules), "{");
    reply("Bash", "git status").says("rigger blocked this");
    sandbox
        .rigger("guardrails test ls --assistant codex")
        .prints("[deny ] codex  cannot be checked");
    write(sandbox.project.join(".codex/hooks.json"), "{}");
    sandbox
        .rigger("guardrails test 'cat .env' --assistant codex")
        .prints("no rule")
        .prints("is damaged");
}

#[cfg(unix)]
#[test]
fn a_check_that_hangs_blocks_the_call() {
    let sandbox = Sandbox::new();
    // Nothing writes to it, so reading the rules never ends.
    let mut pipe = std::process::Command::new("mkfifo");
    assert!(pipe.arg(sandbox.project.join("rules.json")).status().unwrap().success());
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" } });
    write(sandbox.root.join("payload"), payload.to_string());
    let mut hook = sandbox
        .rigger_command("hook run --for codex --event PreToolUse --timeout 1 --guard rules.json");
    let run = Run::of(hook.stdin(std::fs::File::open(sandbox.root.join("payload")).unwrap()));
    let reply = run.ok().says("no answer within 1 s").json();
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn a_native_file_wins_and_the_users_own_rules_are_tried_too() {
    let sandbox = Sandbox::new();
    let mut catalog = catalog(&sandbox, json!({ "deny": ["Bash(make *)"] }));
    let own = r#"{"permission": {"bash": {"rm *": "deny", "rm -i *": "allow"}}}"#;
    catalog.file("opencode/guardrails/safe/permission.json", own);
    write(
        sandbox.project.join(".claude/settings.local.json"),
        r#"{"permissions": {"ask": ["Bash(rm:*)"]}}"#,
    );
    let policy = "[[rule]]\ntoolName = 'run_shell_command'\ncommandRegex = 'r.'\ndecision = 'deny'\npriority = 1";
    write(sandbox.home.join(".gemini/policies/mine.toml"), policy);
    sandbox.rigger(&format!("install {} {SIX} --yes", catalog.path())).ok();
    assert_eq!(
        decisions(&sandbox, "make"),
        "deny/native - deny/native deny/native deny/hook deny/native"
    );
    assert_eq!(decisions(&sandbox, "'rm a'"), "ask/native deny/native - - - -");
    assert_eq!(decisions(&sandbox, "'rm -i a'"), "ask/native allow/native - - - -");
    sandbox.rigger("guardrails test 'rm a'").prints("not tried: run_shell_command r.");
}

#[test]
fn nothing_is_written_that_would_lift_a_stricter_rule() {
    let sandbox = Sandbox::new();
    let policy = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'npm'\ndecision = 'deny'\npriority = 1";
    write(sandbox.home.join(".gemini/policies/mine.toml"), policy);
    let rules = json!({
        "deny": ["Bash(git push * --force)", "Read(.env)"],
        "ask": ["Bash(npm publish *)"],
        "allow": ["Bash(git *)", "Bash(cat *)", "Bash(git status *)"],
    });
    install(&sandbox, rules, "--assistant gemini")
        .ok()
        .says("only the hook would hold a stricter rule: Bash(git *), Bash(cat *)")
        .says("cannot ask, and so refuses: Bash(npm publish *)");
    assert_eq!(
        read(sandbox.home.join(".gemini/policies/local-team-safe.toml")),
        "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"git status\"\n\
         decision = \"allow\"\npriority = 0\n"
    );
}

#[test]
fn in_opencode_an_ask_is_no_exception_to_a_deny() {
    let theirs = r#"{"permission": {"bash": {"npm *": "deny", "git push * -f": "deny", "rm -r *": "deny"}}}"#;
    let rules = json!({
        "deny": ["Bash(make * clean)"],
        "ask": ["Bash(npm publish *)", "Bash(git push origin *)", "Bash(rm *)", "Bash(make all *)"],
    });
    for scope in ["user", "project"] {
        let sandbox = Sandbox::new();
        let dir = if scope == "user" {
            sandbox.home.join(".config/opencode")
        } else {
            sandbox.project.clone()
        };
        write(dir.join("opencode.json"), theirs);
        install(&sandbox, rules.clone(), &format!("--assistant opencode --scope {scope}"))
            .ok()
            .says("so refuses: Bash(npm publish *), Bash(git push origin *)");
        for (line, expected) in [
            ("npm publish", "deny/native"),
            ("git push origin -f", "deny/native"),
            ("rm -r a", "deny/native"),
            ("rm a", "ask/native"),
            ("make all", "ask/native"),
            ("make all clean", "deny/native"),
        ] {
            assert_eq!(
                decisions(&sandbox, &format!("'{line}'")),
                format!("- {expected} - - - -"),
                "{line}"
            );
        }
        sandbox.rigger(&format!("sync --check --scope {scope}")).ok();
    }
}

#[test]
fn in_opencode_an_ask_that_repeats_a_deny_of_yours_stays_out_at_each_sync() {
    let sandbox = Sandbox::new();
    let theirs = r#"{"permission": {"bash": {"npm publish *": "deny"}}}"#;
    write(sandbox.home.join(".config/opencode/opencode.json"), theirs);
    install(&sandbox, json!({ "ask": ["Bash(npm publish *)"] }), "--assistant opencode").ok();
    sandbox.rigger("sync --check --scope user").ok();
    assert_eq!(decisions(&sandbox, "'npm publish'"), "- deny/native - - - -");
}

#[test]
fn in_opencode_a_kept_tool_does_not_escape_an_ask() {
    let sandbox = Sandbox::new();
    let mut catalog = catalog(&sandbox, json!({ "ask": ["mcp__db__q*"] }));
    let server = json!({ "targets": ["*"], "config": { "command": "sh" }, "tools": ["query"] });
    catalog.entry("mcp:db", server);
    sandbox.rigger(&format!("install {} --assistant opencode --yes", catalog.path())).ok();
    assert_eq!(decisions(&sandbox, "--tool mcp__db__query"), "- deny/hook - - - -");
    sandbox.rigger("sync --check --scope user").ok();
}

#[test]
fn in_opencode_a_guardrails_deny_outlasts_any_ask() {
    for (scope, by) in [("user", "native"), ("project", "hook")] {
        let sandbox = Sandbox::new();
        install(&sandbox, json!({ "deny": ["Bash(npm *)"] }), "--assistant opencode").ok();
        let mut other = TestCatalog::new(&sandbox, "other");
        other.file("common/guardrails/asks/ask.json", r#"{"ask": ["Bash(npm publish *)"]}"#);
        other.entry("guardrail:asks", json!({ "targets": ["*"] }));
        let flags = format!("--assistant opencode --scope {scope} --yes");
        sandbox.rigger(&format!("install {} {flags}", other.path())).ok();
        assert_eq!(decisions(&sandbox, "'npm publish'"), format!("- deny/{by} - - - -"));
    }
}

#[test]
fn an_allow_is_left_out_where_it_would_reach_further() {
    let sandbox = Sandbox::new();
    let allow = ["Edit(/README.md)", "Edit(/docs/**)", "WebFetch(domain:docs.*)"];
    install(&sandbox, json!({ "allow": allow }), "--assistant claude,cursor")
        .ok()
        .says("of the project's root alone: Edit(/README.md)")
        .says("allows just that: WebFetch(domain:docs.*)");
    let claude = read_json(sandbox.home.join(".claude/settings.json"));
    assert_eq!(claude["permissions"]["allow"], json!(["Edit(./docs/**)", allow[2]]));
}

#[test]
fn every_assistant_with_a_hook_takes_it_at_once_and_denies() {
    let ids = rigger::testing::AssistantId::ALL.iter().map(|id| id.as_str());
    let all = format!("--assistant {}", Vec::from_iter(ids).join(","));
    // Of the 14, OpenHands has no hooks at user scope, and Kimi Code has them only there.
    for scope in ["user", "project", "local"] {
        let sandbox = Sandbox::new();
        sandbox.git(&sandbox.project, "init -q");
        install(&sandbox, everything(), &format!("{all} --scope {scope} --verbose"))
            .ok()
            .says("the tools that Devin has for: Read(.env), Edit(/dist/**), Edit(*.lock)")
            .says("the tools that Droid has for: mcp__db__drop");
        let tested = sandbox.rigger(&format!("guardrails test 'cat .env' {all} --json")).json();
        let tested = tested["assistants"].as_array().unwrap();
        assert_eq!(tested.iter().filter(|it| it["decision"] == "deny").count(), 13, "{scope}");
        sandbox.rigger("check").ok();
    }
}

#[test]
fn an_assistant_that_can_enforce_nothing_is_skipped_with_the_reason() {
    let sandbox = Sandbox::new();
    install(&sandbox, json!({ "deny": ["Bash(make *)"] }), "--assistant claude,zed")
        .ok()
        .says("Zed has no known hook that can check a tool call");
}

#[test]
fn validate_names_the_file_and_the_rule() {
    for (rules, cause) in [
        (json!({ "deny": ["bash(rm *)"] }), "deny.json: the rule \"bash(rm *)\": unknown tool"),
        (json!({ "ask": "Bash" }), "ask.json must be"),
        (json!({ "denied": ["Bash"] }), "unknown file \"denied.json\""),
        (json!({ "deny": [] }), "there is no rule"),
    ] {
        let sandbox = Sandbox::new();
        let run = sandbox.rigger(&format!("validate {}", catalog(&sandbox, rules).path()));
        let run = run.says("common/guardrails/safe").says(cause);
        assert_eq!(run.output().matches(cause).count(), 1);
    }
}

#[test]
fn a_path_that_would_guard_nothing_is_refused() {
    for (rule, way) in [("Read($HOME/.ssh/**)", "write ~/"), ("Read(/etc/hosts)", "write //etc")] {
        let run = install(&Sandbox::new(), json!({ "deny": [rule] }), "-a claude");
        assert_ne!(run.complains(way).code, Some(0));
    }
}

#[test]
fn a_guardrail_is_not_intact_while_its_clients_hooks_are_off() {
    for (assistant, file, format, keys) in [
        ("codex", ".codex/config.toml", "", ["features", "hooks"]),
        ("gemini", ".gemini/settings.json", "{}", ["hooksConfig", "enabled"]),
    ] {
        let sandbox = Sandbox::new();
        let files = [&sandbox.home, &sandbox.project].map(|dir| dir.join(file));
        files.iter().for_each(|file| write(file, format));
        let flags = format!("-a {assistant} --scope project");
        install(&sandbox, json!({ "deny": ["Read(.env)"] }), &flags).ok();
        set_key(&files[0], &keys, false.into());
        sandbox.rigger("check").exits(3).says("switches every hook off");
        sandbox.rigger("sync --check").ok();
        set_key(&files[1], &keys, true.into());
        sandbox.rigger("check").ok();
        set_key(&files[1], &keys, false.into());
        sandbox.rigger("sync --check").exits(3).says("switches every hook off");
    }
}
