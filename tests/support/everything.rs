//! A catalog with one entry of each nature, named `x`, for every assistant.

use serde_json::{Value, json};

use super::catalog::{TestCatalog, document};
use super::sandbox::Sandbox;

pub const NATURES: [&str; 7] = ["mcp", "skill", "agent", "command", "context", "guardrail", "hook"];

pub fn for_all() -> Value {
    json!({ "targets": ["*"] })
}

/// Registered as `team`. Each hook runs when a session starts, and adds a line to `~/hook-runs`
/// that names the assistant it was written for.
pub fn catalog(sandbox: &Sandbox) -> TestCatalog {
    let mut catalog = TestCatalog::new(sandbox, "team");
    catalog.server("x", json!({ "command": "sh", "args": ["-c", "true"] })).with(for_all());
    catalog.skill("x", "Skill text").with(for_all());
    catalog.agent("x", "Agent text").with(for_all());
    catalog.command("x", "Explain $ARGUMENTS").with(for_all());
    catalog.context("x", "CONTEXT-MARK").with(for_all());
    catalog.guardrail("x", &["git push"]).with(for_all());
    catalog
        .file(
            "codex/guardrails/x/git.rules",
            "prefix_rule(pattern = [\"git\", \"push\"], decision = \"forbidden\")\n",
        )
        .file(
            "gemini/guardrails/x/tools.toml",
            "[[rule]]\ntoolName = \"glob\"\ndecision = \"deny\"\npriority = 500\n",
        )
        .file("cursor/guardrails/x/cli.json", r#"{"permissions": {"deny": ["Shell(git)"]}}"#);
    let run = "sh \"${HOOK_DIR}/x.sh\"";
    let grouped = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": run }] }] });
    for (assistant, hooks) in [
        ("codex", grouped.clone()),
        ("gemini", grouped),
        ("copilot", json!({ "sessionStart": [{ "bash": run }] })),
        ("cursor", json!({ "sessionStart": [{ "command": run }] })),
    ] {
        catalog.file(&format!("{assistant}/hooks/x.json"), json!({ "hooks": hooks }).to_string());
        catalog.file(&format!("{assistant}/hooks/x.sh"), hook_script(assistant));
    }
    catalog.hook("x.sh", &hook_script("claude"));
    catalog.with(json!({ "targets": ["*"], "event": "SessionStart", "matcher": "" }));
    catalog.register(sandbox, "team");
    catalog
}

/// Gives `agent:x` these lines of frontmatter.
pub fn restrict_agent(catalog: &mut TestCatalog, lines: &str) {
    let text = document("x", "Agent text").replacen("---\n", &format!("---\n{lines}\n"), 1);
    catalog.file("common/agents/x.md", text);
}

/// Takes Claude Code out of the hook's targets, so that every client gets its native file.
pub fn native_hooks_only(catalog: &mut TestCatalog) {
    catalog.entry("hook:x", json!({ "targets": ["codex", "gemini", "copilot", "cursor"] }));
}

/// Adds a server that needs the secret `TOKEN`.
pub fn secret_server(catalog: &mut TestCatalog, name: &str, config: Value) {
    let secrets = json!([{ "ref": "TOKEN", "prompt": "API token", "required": true }]);
    catalog.server(name, config).with(json!({ "targets": ["*"], "secrets": secrets }));
}

/// Adds a remote server that gets `TOKEN`, after `prefix`, as its `Authorization`.
pub fn remote_server(catalog: &mut TestCatalog, name: &str, url: &str, prefix: &str) {
    let headers = json!({ "Authorization": "${TOKEN}" });
    secret_server(catalog, name, json!({ "type": "http", "url": url, "headers": headers }));
    catalog.entries.last_mut().unwrap()["secrets"][0]["prefix"] = prefix.into();
    catalog.save();
}

/// The fields that declare these settings, each with its default.
pub fn settings(defaults: &[(&str, &str)]) -> Value {
    let declare =
        |(name, text): &(&str, &str)| json!({ "ref": name, "prompt": name, "default": text });
    json!({ "settings": Vec::from_iter(defaults.iter().map(declare)) })
}

fn hook_script(assistant: &str) -> String {
    format!("#!/bin/sh\necho {assistant} >> \"$HOME/hook-runs\"\n")
}
