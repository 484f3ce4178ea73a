//! Skills, agents and commands whose frontmatter a client would refuse.

use rigger::testing::frontmatter;
use serde_json::json;

use super::{install, setup};
use crate::support::catalog::document;
use crate::support::everything::for_all;
use crate::support::sandbox::{read, write};

const SHARING: &str = "codex,gemini,copilot,cursor";

#[test]
fn a_refused_header_is_adapted_once_for_all_and_claude_code_keeps_the_original() {
    let (sandbox, mut catalog) = setup();
    let whole = "Reviews code. ".repeat(80) + "Last words.";
    let text = format!("---\nname: s\ndescription: {whole}\nargument-hint: [file]\n---\nGo.\n");
    catalog.skill("s", "").with(for_all()).file("common/skills/s/SKILL.md", &text);
    sandbox.rigger("validate ../team").ok().says("unportable-skill").says("1024").says("hint");
    install(&sandbox, "skill:s", &format!("claude,opencode,{SHARING}"), "project")
        .ok()
        .says("adapted: description must be at most 1024 characters");

    assert_eq!(read(sandbox.project.join(".claude/skills/s/SKILL.md")), text);
    let shared = read(sandbox.project.join(".agents/skills/s/SKILL.md"));
    let skill = frontmatter::parse(&shared);
    assert!(skill.fields["description"].as_str().unwrap().chars().count() <= 1024);
    assert_eq!(skill.fields["argument-hint"], "[file]");
    assert_eq!(skill.body, format!("{whole}\n\nGo.\n"));
    sandbox.rigger("sync --check").ok();
}

#[test]
fn a_commands_long_description_is_adapted_where_it_becomes_a_skill() {
    let (sandbox, mut catalog) = setup();
    let text = format!("---\ndescription: {}\n---\nGo.\n", "a".repeat(1025));
    catalog.command("c", "").with(for_all()).file("common/commands/c.md", text);
    install(&sandbox, "command:c", "copilot", "user").ok();
    let skill = read(sandbox.home.join(".copilot/skills/c/SKILL.md"));
    assert_eq!(frontmatter::parse(&skill).fields["description"], "a".repeat(1023) + "…");
}

#[test]
fn a_manual_skill_stays_manual_in_codex_beside_the_authors_settings() {
    let (sandbox, mut catalog) = setup();
    let text = "---\nname: s\ndescription: Deploys.\ndisable-model-invocation: true\n---\nGo.\n";
    catalog.skill("s", "").with(for_all()).file("common/skills/s/SKILL.md", text);
    catalog.file("common/skills/s/agents/openai.yaml", "interface:\n  display_name: Deploy\n");
    install(&sandbox, "skill:s", SHARING, "user").ok().says("only you start it");
    assert_eq!(
        read(sandbox.home.join(".agents/skills/s/agents/openai.yaml")),
        "interface:\n  display_name: Deploy\npolicy:\n  allow_implicit_invocation: false\n"
    );
}

#[test]
fn a_plugins_command_does_not_hide_its_skill() {
    let (sandbox, _) = setup();
    let plugin = sandbox.root.join("kit");
    write(plugin.join(".claude-plugin/plugin.json"), json!({ "name": "kit" }).to_string());
    write(plugin.join("skills/twin/SKILL.md"), document("twin", "The method."));
    write(plugin.join("commands/twin.md"), document("twin", "Use the skill."));
    install(&sandbox, "../kit", "codex,copilot", "project").ok().says("would hide the skill twin");
    assert!(sandbox.project.join(".agents/skills/twin").is_dir());
    assert!(!sandbox.project.join(".github/skills/twin").exists());
}

#[test]
fn an_agent_with_a_name_that_claude_code_refuses_takes_the_entrys() {
    let (sandbox, mut catalog) = setup();
    catalog.agent("a", "").file("common/agents/a.md", "---\nname: t:a\ndescription: D\n---\nGo.\n");
    sandbox.rigger("validate ../team").ok().says("invalid-name");
    install(&sandbox, "agent:a", "claude", "user").ok().says("named a");
    let installed = read(sandbox.home.join(".claude/agents/a.md"));
    assert_eq!(installed, "---\nname: a\ndescription: D\n---\nGo.\n");
}

#[test]
fn a_clone_with_the_unadapted_skill_is_intact_and_sync_adapts_it() {
    let (mut sandbox, mut catalog) = setup();
    let text = "---\nname: s\ndescription: D\nargument-hint: [file]\n---\nGo.\n";
    catalog.skill("s", "").with(for_all()).file("common/skills/s/SKILL.md", text);
    install(&sandbox, "skill:s", SHARING, "project").ok();
    let file = sandbox.project.join(".agents/skills/s/SKILL.md");
    let adapted = read(&file);
    write(&file, text);
    sandbox.set("RIGGER_HOME", sandbox.root.join("teammate"));

    sandbox.rigger("check").ok();
    sandbox.rigger("sync --yes").ok();
    assert_eq!(read(&file), adapted);
}

#[test]
fn a_hook_whose_script_is_not_shipped_is_reported_and_refused() {
    let (sandbox, mut catalog) = setup();
    let hooks = |command: &str| {
        json!({ "hooks": { "BeforeTool": [{ "hooks": [{ "command": command }] }] } }).to_string()
    };
    for command in [
        "sh '${HOOK_DIR}/gone.sh'; true",
        "${HOOK_DIR}/gone.sh",
        "${HOOK_DIR}/gone",
        "node ${HOOK_DIR}/gone",
    ] {
        catalog.file("gemini/hooks/x.json", hooks(command));
        sandbox.rigger("validate ../team").exits(1).says("install-fails").says("/gone");
        install(&sandbox, "hook:x", "gemini", "user").exits(1).says("add gemini/hooks/gone");
    }
    catalog.file("gemini/hooks/main.js", "");
    for command in [
        "sh ${HOOK_DIR}/x.sh >> ${HOOK_DIR}/x.log",
        "bash -c 'sh ${HOOK_DIR}/x.sh a >> ${HOOK_DIR}/x.log'",
        "[ ! -f ${HOOK_DIR}/local.sh ] || sh ${HOOK_DIR}/local.sh",
        "node ${HOOK_DIR}/main",
    ] {
        catalog.file("gemini/hooks/x.json", hooks(command));
        install(&sandbox, "hook:x", "gemini", "user").ok();
    }
}

#[test]
fn what_the_first_release_locked_still_syncs_although_install_refuses_it() {
    let (mut sandbox, mut catalog) = setup();
    let before = catalog.release(&sandbox, "v1.0.0");
    install(&sandbox, "hook:x mcp:x", "gemini", "project").ok();
    let handler = json!({ "command": "sh ${HOOK_DIR}/gone.sh" });
    let hooks = json!({ "hooks": { "BeforeTool": [{ "hooks": [handler] }] } });
    catalog.file("gemini/hooks/x.json", hooks.to_string());
    let server = json!({ "url": "https://a.example", "headers": { "X": "${workspaceFolder}" } });
    catalog.without("mcp:x").server("x", server).with(for_all());
    let after = catalog.release(&sandbox, "v2.0.0");
    let lock = read(sandbox.project.join("rigger.lock"));
    assert!(lock.contains(&before));
    sandbox.project = sandbox.root.join("clone");
    write(sandbox.project.join("rigger.lock"), lock.replace(&before, &after).replace("v1.", "v2."));

    let synced = sandbox.rigger("sync --yes --project ../clone").ok();
    synced.says("as locked, although the hook runs").says("as locked, although header X names");
    let settings = read(sandbox.project.join(".gemini/settings.json"));
    assert!(settings.contains("/gone.sh") && settings.contains("${workspaceFolder}"), "{settings}");
    sandbox.rigger("sync --check --project ../clone").ok();
}

#[test]
fn a_plugins_hook_whose_script_is_not_shipped_is_reported() {
    let (sandbox, _) = setup();
    let plugin = sandbox.root.join("kit");
    write(plugin.join(".claude-plugin/plugin.json"), json!({ "name": "kit" }).to_string());
    let handler = json!({ "type": "command", "command": "sh \"${CLAUDE_PLUGIN_ROOT}/guard.sh\"" });
    let hooks = json!({ "hooks": { "PreToolUse": [{ "hooks": [handler] }] } });
    write(plugin.join("hooks/hooks.json"), hooks.to_string());
    sandbox.rigger("validate ../kit").ok().says("the plugin has no `guard.sh`");
    write(plugin.join("guard.sh"), "exit 0\n");
    sandbox.rigger("validate ../kit").ok().never_says("missing-program");
}

#[test]
fn a_catalogs_command_is_installed_beside_its_skill_of_the_same_name() {
    let (sandbox, _) = setup();
    install(&sandbox, "skill:x command:x", "copilot", "project").ok().says("skill x-command");
    assert!(read(sandbox.project.join(".github/skills/x-command/SKILL.md")).contains("Explain"));
    assert!(!sandbox.project.join(".github/skills/x").exists());
}

#[test]
fn a_clone_owns_the_file_that_keeps_a_skill_manual() {
    let (mut sandbox, mut catalog) = setup();
    let text = "---\nname: s\ndescription: D\ndisable-model-invocation: true\n---\nGo.\n";
    catalog.skill("s", "").with(for_all()).file("common/skills/s/SKILL.md", text);
    install(&sandbox, "skill:s", "codex", "project").ok();
    sandbox.set("RIGGER_HOME", sandbox.root.join("teammate"));
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("remove skill:s --scope project --yes").ok();
    assert!(!sandbox.project.join(".agents/skills/s").exists());
}
