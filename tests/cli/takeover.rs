//! A machine that agent-rigger set up, in rigger's hands.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;

use crate::support::agent_rigger::{Former, RULES, edit};
use crate::support::sandbox::{files_containing, read, read_json, snapshot, write};

/// The home, the project and agent-rigger's store, less the files that `claude` keeps for itself.
fn installed(former: &Former) -> BTreeMap<String, String> {
    let mut all = snapshot(&former.sandbox.root);
    let is_claudes = |path: &str| {
        [".claude.json", ".claude/plugins", ".claude/backups"].iter().any(|own| path.contains(own))
    };
    all.retain(|path, _| path.starts_with("my ") && !is_claudes(path) && path != "my app");
    let bookkeeping = ["state.json", "config.json", "run.lock", "history", "projects", "takeover"];
    let store = fs::read_dir(former.own("")).unwrap().map(|entry| entry.unwrap().path());
    for path in store.filter(|path| !bookkeeping.iter().any(|name| path.ends_with(name))) {
        let content = if path.is_dir() { format!("{:?}", snapshot(&path)) } else { read(&path) };
        all.insert(path.display().to_string(), content);
    }
    all
}

fn release_next(former: &mut Former) {
    former.catalog.skill("triage", "Sort them faster.").context("house", "New rules.");
    former.catalog.release(&former.sandbox, "v1.1.0");
}

#[test]
fn reports_and_dry_runs_read_the_old_state_and_leave_it_alone() {
    let mut former = Former::new();
    former.everything().in_project().everything();
    let before = (snapshot(&former.own("")), installed(&former));
    let report = former.rigger("check --json").ok().json();
    // Sixteen at each scope, but Claude Code's plugin is the user's at both.
    assert_eq!(report["entries"].as_array().unwrap().len(), 31);
    former.rigger("ls").ok().says("[installed]");
    former.rigger("remove acme/* --dry-run").ok();
    former.rigger("update --dry-run").ok();
    assert_eq!((snapshot(&former.own("")), installed(&former)), before);
}

#[test]
fn the_first_write_migrates_the_state_and_keeps_the_old_file_private() {
    let mut former = Former::new();
    former.everything();
    let old = read(former.own("state.json"));
    former.rigger("remove acme/agent:scout --yes").ok();
    assert_eq!(read_json(former.own("state.json"))["version"], 3);
    let backup = fs::read_dir(former.own("takeover")).unwrap().next().unwrap().unwrap();
    assert_eq!(read(backup.path()), old);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&backup.metadata().unwrap()) & 0o077, 0);
    former.rigger("check").ok().says("14 entries checked");
}

#[test]
fn removing_everything_leaves_nothing_and_undo_brings_it_all_back() {
    let mut former = Former::new();
    former.everything().in_project().everything();
    let before = installed(&former);
    former.rigger("remove acme/* --yes --scope project").ok();
    assert_eq!(snapshot(&former.sandbox.project), BTreeMap::new());
    former.rigger("check").ok();
    former.rigger("remove acme/* --yes").ok().never_says("no hash");
    assert_eq!(installed(&former), BTreeMap::new());
    assert_eq!(read_json(former.sandbox.home.join(".claude.json"))["mcpServers"], json!({}));
    former.rigger("undo --yes").ok();
    former.rigger("undo --yes").ok();
    assert_eq!(installed(&former), before);
    former.rigger("check").ok();
}

#[test]
fn removal_keeps_what_the_user_had_in_the_same_files() {
    let mut former = Former::new();
    let (home, project) = (former.sandbox.home.clone(), former.sandbox.project.clone());
    let own_hook =
        json!({ "matcher": "Edit", "hooks": [{ "type": "command", "command": "lint" }] });
    edit(&home.join(".claude/settings.json"), |settings| {
        *settings = json!({ "permissions": { "deny": ["Read(x)"] }, "hooks": { "PreToolUse": [own_hook] } });
    });
    edit(&home.join(".config/opencode/opencode.json"), |config| config["theme"] = "dark".into());
    write(home.join(".claude/CLAUDE.md"), "Answer briefly.\n");
    write(project.join("AGENTS.md"), "Ours,\r\nby hand");
    let before = installed(&former);
    former.everything().in_project().everything();
    former.rigger("remove acme/* --yes").ok();
    former.rigger("remove acme/* --yes --scope project").ok();
    assert_eq!(installed(&former), before);
}

#[test]
fn an_update_gives_what_a_fresh_install_would_and_can_be_undone() {
    let mut former = Former::new();
    former.everything().in_project().everything();
    former.sandbox.set("MY_PAT", "set");
    release_next(&mut former);
    let before = installed(&former);
    former.rigger("update --yes --scope project").ok();
    former
        .rigger("update --yes --scope user")
        .ok()
        .says("[updated] acme/skill:triage")
        .never_says("[skipped]");
    former.rigger("check").ok();
    let after = installed(&former);
    assert!(after["my home/.claude/skills/triage/SKILL.md"].contains("faster"));
    assert!(after["my app/AGENTS.md"].starts_with("<!-- BEGIN rigger:acme/context:house"));
    assert!(after["my app/.mcp.json"].contains("${MY_PAT}"));
    assert!(!after.values().any(|text| text.contains("link to") || text.contains("House rules")));
    let settings = read_json(former.sandbox.home.join(".claude/settings.json"));
    let marketplace = &settings["extraKnownMarketplaces"]["market"]["source"]["path"];
    assert_eq!(*marketplace, json!(former.own("marketplaces").join("market")));
    for scope in ["user", "project"] {
        former.rigger(&format!("update --yes --scope {scope}")).ok().never_says("[updated]");
    }
    former.rigger("undo --yes").ok();
    former.rigger("undo --yes").ok();
    assert_eq!(installed(&former), before);

    for command in ["update", "remove acme/*"] {
        former.rigger(&format!("{command} --yes --scope user")).ok();
        former.rigger(&format!("{command} --yes --scope project")).ok();
    }
    assert_eq!(installed(&former), BTreeMap::new());
}

#[test]
fn an_update_at_one_scope_leaves_the_other_scopes_links_and_libs_as_they_are() {
    let mut former = Former::new();
    former.skill().scripts().in_project().skill().scripts();
    former.catalog.file("common/libs/kit/index.mjs", "export const version = 2;\n");
    release_next(&mut former);
    former.rigger("update --yes").exits(1).says("update that project first");
    assert!(read(former.sandbox.home.join(".claude/skills/triage/SKILL.md")).contains("faster"));
    assert!(
        read(former.sandbox.project.join(".claude/skills/triage/SKILL.md")).contains("reports")
    );
    assert!(read(former.own("libs/kit/index.mjs")).contains("= 1"));
    former.rigger("check").ok();
    former.rigger("update --yes --scope project").ok();
    former.rigger("update --yes --scope user").ok();
    assert!(read(former.own("libs/kit/index.mjs")).contains("= 2"));
    assert!(!former.own("skills").exists());
}

#[test]
fn an_edit_from_before_the_takeover_is_found_by_the_recorded_commit() {
    let mut former = Former::new();
    former.skill().scripts().in_project().skill();
    write(former.own("skills/triage/SKILL.md"), "my way");
    write(former.own("hooks/audit.ts"), "// my audit");
    release_next(&mut former);
    former.rigger("check").exits(3).says("was edited: SKILL.md").says("audit.ts was edited");
    former.rigger("update skill:triage --yes").exits(1).says("[skipped] acme/skill:triage");
    former.rigger("remove skill:triage --yes --scope project").ok();
    former.rigger("remove skill:triage --yes").exits(2).says("was edited");
    assert_eq!(read(former.sandbox.home.join(".claude/skills/triage/SKILL.md")), "my way");
    former.rigger("update skill:triage --yes --overwrite").ok().says("[backup]");
    assert_eq!(files_containing(&former.own("history"), "my way").len(), 1);
}

#[test]
fn content_that_cannot_be_compared_is_kept_and_pointed_out() {
    let mut former = Former::new();
    former.skill();
    write(former.own("skills/triage/SKILL.md"), "my way");
    fs::remove_file(former.own("config.json")).unwrap();
    former.rigger("update --yes").exits(1).says("rigger catalog add acme");
    former.rigger("remove skill:triage --yes").ok().says("kept no hash").says("[backup]");
    assert_eq!(files_containing(&former.own("history"), "my way").len(), 1);
}

#[test]
fn a_catalog_that_is_registered_later_serves_updates() {
    let mut former = Former::new();
    former.skill().agent();
    write(former.own("skills/triage/SKILL.md"), "my way");
    fs::remove_file(former.own("config.json")).unwrap();
    former.rigger("remove agent:scout --yes").ok();
    former.catalog.register(&former.sandbox, "acme");
    former.rigger("update --yes").exits(1).says("was edited");
    former.rigger("update --yes --overwrite").ok().says("[updated]");
}

#[test]
fn a_file_added_to_a_linked_skill_stays_and_is_pointed_out() {
    let mut former = Former::new();
    former.skill();
    write(former.own("skills/triage/notes.md"), "mine");
    former.rigger("update --yes").ok().says("the files that you added stay in");
    assert_eq!(read(former.own("skills/triage/notes.md")), "mine");
}

#[test]
fn a_copy_made_in_place_of_a_link_is_checked_and_removed() {
    let mut former = Former::new();
    former.skill();
    let copy = former.sandbox.home.join(".claude/skills/triage");
    rigger::testing::remove(&copy).unwrap();
    former.copy("common/skills/triage", &copy);
    former.rigger("check").ok();
    former.rigger("remove skill:triage --yes").ok();
    assert_eq!(installed(&former), BTreeMap::new());
}

#[test]
fn deleted_skills_and_scripts_are_reported_as_missing() {
    let mut former = Former::new();
    former.skill().scripts();
    fs::remove_dir_all(former.own("skills")).unwrap();
    fs::remove_file(former.own("hooks/audit.ts")).unwrap();
    former
        .rigger("check")
        .exits(3)
        .says("[miss ] acme/skill:triage")
        .says("[miss ] acme/hook:audit");
    former.rigger("update --yes").ok();
    former.rigger("check").ok();
}

#[test]
fn mirrored_scripts_go_with_the_last_hook_and_a_lib_with_its_last_user() {
    let mut former = Former::new();
    former.scripts();
    former.rigger("remove hook:gate --yes").ok();
    let settings = read(former.sandbox.home.join(".claude/settings.json"));
    assert!(settings.contains("audit.ts") && !settings.contains("gate.ts"));
    assert!(former.own("hooks/shared/log.ts").exists());
    former.rigger("remove hook:audit --yes").ok();
    assert!(!former.own("hooks").exists() && former.own("libs/kit").exists());
    former.rigger("remove plugin:bell --yes").ok();
    assert_eq!(installed(&former), BTreeMap::new());
}

#[test]
fn text_added_to_a_context_survives_update_and_removal_beside_what_was_replaced() {
    let mut former = Former::new();
    let file = former.sandbox.project.join("AGENTS.md");
    write(&file, "Before.\n");
    former.in_project().context();
    write(&file, format!("{RULES}Since.\n"));
    former.rigger("check").ok();
    release_next(&mut former);
    former.rigger("update --yes --scope project").ok();
    assert!(read(&file).starts_with("Before.\nSince.\n") && read(&file).contains("New rules."));
    former.rigger("remove context:house --yes --scope project").ok();
    assert_eq!(read(&file), "Before.\nSince.\n");
}

#[test]
fn an_edit_inside_a_context_is_a_conflict_and_outlives_overwriting() {
    let mut former = Former::new();
    let file = former.sandbox.project.join("AGENTS.md");
    write(&file, "Before.\n");
    former.agent().in_project().context();
    former.rigger("remove agent:scout --yes").ok();
    let edited = RULES.replace("Test first.", "Mine.\nTest first.");
    write(&file, &edited);
    former.rigger("remove context:house --yes --scope project").exits(2).says("was edited");
    former.rigger("remove context:house --yes --scope project --overwrite").ok();
    assert_eq!(read(&file), "Before.\nMine.\n");
    former.rigger("undo --yes").ok();
    assert_eq!(read(&file), edited);
}

#[test]
fn a_rewritten_context_stays_and_the_replaced_text_is_pointed_to() {
    let mut former = Former::new();
    let file = former.sandbox.project.join("AGENTS.md");
    write(&file, "Before.\n");
    former.in_project().context();
    write(&file, "All mine now.\n");
    former.rigger("remove context:house --yes --scope project").ok().says("takeover");
    assert_eq!(read(&file), "All mine now.\n");
    assert_eq!(files_containing(&former.own("takeover"), "Before.").len(), 1);
}

#[test]
fn of_two_contexts_in_one_file_the_lost_one_is_missing_and_the_users_text_comes_back() {
    let mut former = Former::new();
    let file = former.sandbox.project.join("AGENTS.md");
    write(&file, "Before.\n");
    former.in_project().claude_context("house", RULES).claude_context("style", "Use tabs.\n");
    former
        .rigger("check")
        .exits(3)
        .says("[miss ] acme/context:house")
        .says("[ ok  ] acme/context:style");
    former.rigger("remove acme/* --yes --scope project").ok();
    assert_eq!(read(&file), "Before.\n");
}

#[test]
fn a_project_server_is_placed_once_its_project_is_seen() {
    let mut former = Former::new();
    former.agent().in_project().claude_server("MY_PAT");
    let mut elsewhere = former.sandbox.rigger_command("remove agent:scout --yes");
    crate::support::sandbox::Run::of(elsewhere.current_dir(&former.sandbox.home)).ok();
    former.rigger("check").ok().says("acme/mcp:tickets");
    former.rigger("remove mcp:tickets --yes --scope project").ok();
    assert_eq!(installed(&former), BTreeMap::new());
}

#[test]
fn a_marketplace_that_serves_a_plugin_of_the_users_stays() {
    let mut former = Former::new();
    former.plugin();
    let file = former.sandbox.home.join(".claude/settings.json");
    edit(&file, |settings| settings["enabledPlugins"]["own@market"] = true.into());
    former.rigger("remove plugin:pal --yes").ok();
    assert_eq!(read_json(&file)["enabledPlugins"], json!({ "own@market": true }));
    assert!(read_json(&file)["extraKnownMarketplaces"]["market"].is_object());
}

#[test]
fn a_users_own_action_for_a_rule_stays() {
    let mut former = Former::new();
    former.guardrail();
    let file = former.sandbox.home.join(".config/opencode/opencode.json");
    edit(&file, |config| config["permission"]["bash"] = "deny".into());
    former.rigger("remove guardrail:safe --yes").ok();
    assert_eq!(read_json(&file), json!({ "permission": { "bash": "deny" } }));
}

#[test]
fn a_linked_settings_file_stays_when_it_is_emptied() {
    let mut former = Former::new();
    let (real, link) = (
        former.sandbox.root.join("dotfiles.json"),
        former.sandbox.home.join(".claude/settings.json"),
    );
    write(&real, "{}\n");
    fs::create_dir(link.parent().unwrap()).unwrap();
    rigger::testing::platform::symlink(&real, &link).unwrap();
    former.guardrail().rigger("remove guardrail:safe --yes").ok();
    assert_eq!(read_json(&link), json!({}));
}

#[test]
fn credentials_in_the_old_files_do_not_reach_the_new_state() {
    let mut former = Former::new();
    let token = format!("ghp_{}", "k3Vd8QwZ1".repeat(4));
    former.name_catalog("https://ci:open-sesame@127.0.0.1:9/catalog.git");
    former.agent().claude_server(&token);
    former.rigger("remove agent:scout --yes --offline").ok().never_says("sesame");
    let state = read(former.own("state.json"));
    assert!(state.contains("https://127.0.0.1:9/catalog.git"));
    assert!(!state.contains("sesame") && !state.contains(&token));
}

#[test]
fn a_running_agent_rigger_stops_writers_and_a_dead_one_does_not() {
    let mut former = Former::new();
    former.agent();
    let lock =
        |pid: u32| json!({ "pid": pid, "startedAt": "2026-05-04T10:00:00.000Z" }).to_string();
    write(former.own("state.json.lock"), lock(std::process::id()));
    former.rigger("remove agent:scout --yes").exits(1).says("agent-rigger is running");
    former.rigger("check").ok();
    write(former.own("state.json.lock"), lock(2_000_000_000));
    former.rigger("remove agent:scout --yes").ok();
}

#[test]
fn a_damaged_old_state_is_refused_with_its_place() {
    let mut former = Former::new();
    former.agent().artifacts[0]["scope"] = "global".into();
    let before = read(former.save().own("state.json"));
    former.rigger("remove agent:scout --yes").exits(2).says("state.json is invalid at line");
    assert_eq!(read(former.own("state.json")), before);
}
