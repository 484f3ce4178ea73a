//! `rigger hook run`, with the payloads that the clients send.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::sandbox::{Run, Sandbox, read, write};

/// `options` come before the script, which is `script` after a line that notes its input.
fn fire(sandbox: &Sandbox, options: &str, script: &str, payload: impl ToString) -> Run {
    write(sandbox.project.join("x.sh"), format!("cat >> seen\n{script}"));
    feed(sandbox, &format!("hook run {options} -- sh x.sh"), payload.to_string().as_bytes())
}

fn feed(sandbox: &Sandbox, line: &str, payload: &[u8]) -> Run {
    let file = sandbox.root.join("payload");
    write(&file, payload);
    Run::of(sandbox.rigger_command(line).stdin(File::open(file).unwrap()))
}

fn seen(sandbox: &Sandbox) -> Vec<Value> {
    let file = sandbox.project.join("seen");
    let text = if file.exists() { read(&file) } else { String::new() };
    let _ = std::fs::remove_file(file);
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn call(tool: &str, input: Value) -> Value {
    json!({ "tool_name": tool, "tool_input": input })
}

fn shell() -> Value {
    call("Bash", json!({ "command": "ls" }))
}

#[track_caller]
fn assert_blocks(run: &Run, why: &str) {
    let reply = run.clone().ok().json();
    assert_eq!(reply["decision"], "block");
    assert_eq!(reply["hookSpecificOutput"]["permissionDecision"], "deny");
    assert!(reply["reason"].as_str().unwrap().contains(why), "{reply}");
}

#[test]
fn a_script_sees_claude_codes_tools_and_arguments() {
    let sandbox = Sandbox::new();
    let patch = "*** Begin Patch\r\n*** Add File: a\r\n+*** Add File: no\r\n  *** Update File: b \n\
                 *** Move to: c\n@@\n-x\n+y\n*** Delete File: /d\n*** End Patch";
    let mcp = json!({
        "hook_event_name": "beforeMCPExecution", "mcp_server_name": "db", "tool_name": "drop",
        "tool_input": "{\"table\":\"t\"}",
    });
    let fetch = json!({ "prompt": "compare https://a.example and http://b.example/x" });
    for (client, payload, key, expected) in [
        (
            "codex",
            call("apply_patch", json!({ "command": patch })),
            "file_path",
            "Write ./a, Edit ./b, Write ./c, Edit /d",
        ),
        (
            "copilot",
            call("Edit", patch.into()),
            "file_path",
            "Write ./a, Edit ./b, Write ./c, Edit /d",
        ),
        ("copilot", call("Write", json!({ "path": "a", "file_text": "t" })), "content", "Write t"),
        ("copilot", call("Grep", json!({ "paths": ["a", "/b"] })), "path", "Grep ./a, Grep /b"),
        (
            "gemini",
            call("web_fetch", fetch),
            "url",
            "WebFetch https://a.example, WebFetch http://b.example/x",
        ),
        // Each version ignores the other's argument, so neither may hide the real path.
        (
            "opencode",
            call("read", json!({ "filePath": "a", "path": "b" })),
            "file_path",
            "Read ./a, Read ./b",
        ),
        (
            "opencode",
            call("edit", json!({ "path": "a", "newString": "n" })),
            "new_string",
            "Edit n",
        ),
        (
            "cursor",
            json!({ "hook_event_name": "beforeShellExecution", "command": "ls" }),
            "command",
            "Bash ls",
        ),
        ("cursor", json!({ "hook_event_name": "preToolUse", "tool_name": "Shell" }), "command", ""),
        ("cursor", mcp, "table", "mcp__db__drop t"),
    ] {
        fire(&sandbox, &format!("--for {client} --event PreToolUse"), "", &payload).ok();
        let show = |it: &Value| format!("{} {}", it["tool_name"], it["tool_input"][key]);
        let shown = seen(&sandbox).iter().map(show).collect::<Vec<_>>().join(", ");
        let shown = shown.replace('"', "").replace(sandbox.project.to_str().unwrap(), ".");
        assert_eq!(shown, expected, "{client} {payload}");
    }
}

#[test]
fn only_the_shell_tools_own_argument_moves_a_command() {
    let sandbox = Sandbox::new();
    for (input, folder) in [(json!({ "workdir": "sub" }), "sub"), (json!({ "dir_path": "/" }), "")]
    {
        fire(&sandbox, "--for opencode --event PreToolUse", "", call("bash", input)).ok();
        let cwd = std::path::PathBuf::from(seen(&sandbox)[0]["cwd"].as_str().unwrap());
        assert_eq!(cwd, sandbox.project.join(folder));
    }
}

#[test]
fn a_matcher_finds_a_servers_tool_however_its_name_splits() {
    let sandbox = Sandbox::new();
    for (client, tool, matcher, name) in [
        ("opencode", "my_db_drop_table", "mcp__my_db__.*", Some("mcp__my_db__drop_table")),
        ("gemini", "mcp_my_db_drop", "mcp__my_db__drop", Some("mcp__my_db__drop")),
        ("copilot", "my-db-drop", "^mcp__my-db__", Some("mcp__my-db__drop")),
        ("copilot", "other-drop", "mcp__my-db__.*", None),
        ("codex", "BashOutput", "Bash|Edit", None),
    ] {
        let options = format!("--for {client} --event PreToolUse --matcher '{matcher}'");
        fire(&sandbox, &options, "", call(tool, json!({}))).ok();
        assert_eq!(seen(&sandbox).first().and_then(|it| it["tool_name"].as_str()), name);
    }
}

#[test]
fn each_way_to_refuse_reaches_each_client_in_its_own_words() {
    let sandbox = Sandbox::new();
    for script in [
        "echo why >&2; exit 2",
        r#"echo '{"decision":"block","reason":"why"}'"#,
        r#"echo '{"continue":false,"stopReason":"why"}'"#,
        r#"printf '\357\273\277{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"why"}}\r\n'"#,
    ] {
        let run =
            |client| fire(&sandbox, &format!("--for {client} --event PreToolUse"), script, shell());
        assert_blocks(&run("gemini"), "why");
        assert_eq!(
            run("cursor").json(),
            json!({ "permission": "deny", "user_message": "why", "agent_message": "why" })
        );
        assert_eq!(run("droid").exits(2).stderr, "why\n");
    }
    assert_blocks(
        &fire(&sandbox, "--for codex --event PreToolUse", "exit 2", shell()),
        "no reason",
    );
}

#[test]
fn no_reply_widens_access() {
    let sandbox = Sandbox::new();
    let run = |client: &str, word: &str| {
        let reply =
            json!({ "hookSpecificOutput": { "permissionDecision": word, "updatedInput": {} } });
        fire(
            &sandbox,
            &format!("--for {client} --event PreToolUse"),
            &format!("echo '{reply}'"),
            shell(),
        )
    };
    assert_eq!(run("claude", "allow").ok().stdout, "");
    assert_eq!(run("cursor", "allow").json(), json!({}));
    assert_eq!(run("claude", "ask").json()["hookSpecificOutput"]["permissionDecision"], "ask");
    assert_eq!(run("cursor", "ask").json()["permission"], "ask");
    for client in ["codex", "gemini", "opencode"] {
        assert_blocks(&run(client, "ask"), "cannot ask");
    }
}

#[test]
fn what_a_hook_cannot_check_is_blocked() {
    let sandbox = Sandbox::new();
    let gate = "--for codex --event PreToolUse";
    let line = format!("hook run {gate} -- sh x.sh");
    assert_blocks(&feed(&sandbox, &line, shell().to_string().as_bytes()), "x.sh is missing");
    for (script, why) in [
        ("kill -9 $$", "signal"),
        ("no-such-program", "127"),
        (r#"echo '{"decision":"block","reason":"a "quote""}'"#, "not JSON"),
        (r#"echo '{"decision":"block"}'; echo 0"#, "not JSON"),
        (r#"echo '{"decision":"block"}'; echo '{}'"#, "not JSON"),
    ] {
        assert_blocks(&fire(&sandbox, gate, script, shell()), why);
    }
    assert_blocks(
        &fire(&sandbox, &format!("{gate} --timeout 0"), "sleep 60", shell()),
        "no answer",
    );
    let deep = "[".repeat(100_000);
    for (payload, why) in [
        (&b""[..], "not JSON"),
        (b"{\"tool_name\":", "not JSON"),
        (b"[]", "not a JSON object"),
        (b"{}", "names no tool"),
        (b"\xff", "cannot be read"),
        (deep.as_bytes(), "not JSON"),
        (&vec![b' '; (16 << 20) + 1], "over 16 MiB"),
    ] {
        assert_blocks(&feed(&sandbox, &line, payload), why);
    }
    let guard = format!("hook run {gate} --guard none.json");
    assert_blocks(&feed(&sandbox, &guard, shell().to_string().as_bytes()), "none.json");
    assert_eq!(
        fire(&sandbox, gate, "echo note >&2; exit 1", shell()).ok().complains("note").stdout,
        ""
    );
    // A block here would keep the assistant working for ever.
    assert_eq!(fire(&sandbox, "--for codex --event Stop", "kill -9 $$", "{}").exits(1).stdout, "");
}

#[test]
fn a_repository_inside_the_project_cannot_supply_the_script() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("clone/x.sh"), "exit 0");
    let mut payload = shell();
    payload["cwd"] = json!(sandbox.project.join("clone"));
    assert_blocks(&fire(&sandbox, "--for codex --event PreToolUse", "exit 2", payload), "objects");
}

#[test]
fn claude_codes_entry_stands_down_for_a_client_that_picks_it_up() {
    let sandbox = Sandbox::new();
    let mut payload = call("Shell", json!({ "command": "ls" }));
    (payload["cursor_version"], payload["hook_event_name"]) = ("3".into(), "preToolUse".into());
    assert_eq!(
        fire(&sandbox, "--for claude --event PreToolUse", "exit 2", &payload).json(),
        json!({})
    );
    // A hook of `claude/hooks` has no other entry, and this event cannot ask.
    let ask = r#"echo '{"decision":"ask"}'"#;
    assert_eq!(fire(&sandbox, "--event PreToolUse", ask, &payload).json()["permission"], "deny");
    assert_eq!(Vec::from_iter(seen(&sandbox).iter().map(|it| it["tool_name"].clone())), ["Bash"]);
}
