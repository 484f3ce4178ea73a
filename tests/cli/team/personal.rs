//! `--scope local`: one person's entries in one project, out of git and of the team's way.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::catalog::TestCatalog;
use crate::support::everything::{self, for_all};
use crate::support::fake_claude;
use crate::support::sandbox::{Run, Sandbox, files_containing, read, read_json, snapshot, write};
use crate::support::world;

const ALL: &str = "claude,opencode,codex,gemini,copilot,cursor";
const EVERYTHING: &str = "mcp:x skill:x agent:x command:x context:x guardrail:x hook:x";
const CODEX: &str = ".codex/config.toml";

/// A repository with one commit, and a catalog that also has a server `y` and a skill `y`.
fn setup() -> (Sandbox, TestCatalog) {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    let mut catalog = everything::catalog(&sandbox);
    catalog.server("y", json!({ "command": "sh" })).with(for_all());
    catalog.skill("y", "Another skill").with(for_all());
    write(sandbox.project.join("README"), "");
    sandbox.commit(&sandbox.project);
    (sandbox, catalog)
}

fn install(sandbox: &Sandbox, what: &str, assistants: &str, scope: &str) -> Run {
    sandbox.rigger(&format!("install {what} --assistant {assistants} --scope {scope} -y"))
}

fn status(sandbox: &Sandbox) -> String {
    sandbox.git(&sandbox.project, "status --porcelain -uall")
}

fn exclude(sandbox: &Sandbox) -> String {
    read(sandbox.project.join(".git/info/exclude"))
}

fn local_servers(sandbox: &Sandbox, root: &Path) -> serde_json::Value {
    let root = rigger::testing::slashed(root);
    world::value_at(&sandbox.home.join(".claude.json"), &["projects", &root, "mcpServers"])
}

/// Runs `work` as a teammate, in a clone and a home of their own, and pulls their commit.
fn pull_from_teammate(sandbox: &mut Sandbox, work: impl FnOnce(&Sandbox)) {
    let (clone, home) = (sandbox.root.join("clone"), sandbox.root.join("their home"));
    sandbox.git(&sandbox.root, "clone -q 'my app' clone");
    let config = ".config/agent-rigger/config.json";
    write(home.join(config), read(sandbox.home.join(config)));
    let own = std::mem::replace(&mut sandbox.project, clone.clone());
    sandbox.set("RIGGER_HOME", home);
    work(sandbox);
    sandbox.commit(&clone);
    sandbox.project = own;
    sandbox.set("RIGGER_HOME", sandbox.home.clone());
    sandbox.git(&sandbox.project, "pull -q ../clone main");
}

#[test]
fn everything_stays_out_of_git_and_leaves_no_trace() {
    for own in [Some("# mine\r\n*.log"), Some("*.log\n"), None] {
        let (sandbox, _catalog) = setup();
        let file = sandbox.project.join(".git/info/exclude");
        own.map_or_else(
            || fs::remove_dir_all(file.parent().unwrap()).unwrap(),
            |it| write(&file, it),
        );
        let before = snapshot(&sandbox.project);
        install(&sandbox, EVERYTHING, ALL, "local").ok();
        assert_eq!(status(&sandbox), "");
        assert!(!sandbox.project.join("rigger.lock").exists());
        assert_eq!(exclude(&sandbox).matches("# BEGIN rigger:local").count(), 1);
        sandbox.rigger("check").ok().prints("· local");
        sandbox.rigger("ls --installed").ok().prints("(local)");
        install(&sandbox, EVERYTHING, ALL, "local").ok().says("Already up to date");

        sandbox.rigger("remove --all --scope local -y").ok();
        assert_eq!(fs::read_to_string(&file).ok().as_deref(), own);
        sandbox.rigger("undo -y").ok();
        assert_eq!(status(&sandbox), "");
        sandbox.rigger("check").ok().prints("· local");
        sandbox.rigger("undo -y").ok();
        assert_eq!(fs::read_to_string(&file).ok().as_deref(), own);
        assert_eq!(snapshot(&sandbox.project), before);
    }
}

#[test]
fn the_teams_files_are_skipped_whether_committed_or_not() {
    for (is_committed, reason) in [(false, "the project's team/mcp:y uses"), (true, "git tracks")] {
        let (sandbox, _catalog) = setup();
        install(&sandbox, "mcp:y", ALL, "project").ok();
        if is_committed {
            sandbox.commit(&sandbox.project);
        }
        let (before, teams) = (status(&sandbox), read(sandbox.project.join(CODEX)));
        let run = install(&sandbox, "mcp:x --json", ALL, "local").ok().prints(reason);
        assert_eq!(run.stdout.matches(reason).count(), 4, "{}", run.stdout);
        install(&sandbox, "mcp:x", "codex", "local").exits(2).complains(reason);
        assert!(local_servers(&sandbox, &sandbox.project)["x"].is_object());
        assert!(
            read_json(sandbox.project.join(".opencode/opencode.jsonc"))["mcp"]["x"].is_object()
        );
        assert_eq!((status(&sandbox), read(sandbox.project.join(CODEX))), (before, teams));
        sandbox.rigger("sync --check").ok();
    }
}

#[test]
fn a_personal_server_overrides_the_teams_and_the_team_keeps_its_own_file() {
    let (mut sandbox, mut catalog) = setup();
    sandbox.set("TOKEN", "value");
    sandbox.set("MINE", "value");
    let config = json!({ "command": "sh", "env": { "KEY": "${TOKEN}" } });
    everything::secret_server(&mut catalog, "api", config);
    install(&sandbox, "mcp:api", "claude,opencode", "project").ok();
    sandbox.commit(&sandbox.project);
    install(&sandbox, "mcp:api --secret-env TOKEN=MINE", "claude,opencode", "local").ok();
    assert_eq!(local_servers(&sandbox, &sandbox.project)["api"]["env"]["KEY"], "${MINE}");
    assert_eq!(status(&sandbox), "");
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("check").ok();

    install(&sandbox, "mcp:y guardrail:x", "opencode", "project").ok();
    assert!(read_json(sandbox.project.join("opencode.json"))["mcp"]["y"].is_object());
    let personal = read_json(sandbox.project.join(".opencode/opencode.jsonc"));
    assert_eq!(personal["mcp"]["api"]["environment"]["KEY"], "{env:MINE}");
    assert!(personal["mcp"]["y"].is_null() && personal["permission"].is_null());

    catalog.guardrail("lax", &["x"]).with(for_all());
    catalog.file("opencode/guardrails/lax/permission.json", r#"{"permission":{"bash":"ask"}}"#);
    install(&sandbox, "guardrail:lax", "opencode", "local").exits(2).complains("project's rule");
}

#[test]
fn a_personal_plugin_does_not_move_the_teams_copy_in_the_home() {
    let (sandbox, mut catalog) = setup();
    catalog.claude_plugin("kit", "First");
    install(&sandbox, "plugin:kit", "claude", "project").ok();
    install(&sandbox, "plugin:kit", "claude", "local").ok();
    catalog.claude_plugin("kit", "Second");
    sandbox.rigger("update --scope local -y").ok().says("has other content at");
    assert!(files_containing(&world::own_dir(&sandbox), "Second").is_empty());
}

#[test]
fn the_team_is_refused_a_personal_file_until_the_hint_is_followed() {
    let (sandbox, _catalog) = setup();
    install(&sandbox, "mcp:x", "codex", "local").ok();
    let remove = "remove team/mcp:x --scope local --assistant codex";
    install(&sandbox, "mcp:y", "codex", "project").exits(2).complains(remove);
    assert_eq!(status(&sandbox), "");
    sandbox.rigger(&format!("{remove} -y")).ok();
    install(&sandbox, "mcp:y", "codex", "project").ok();
    assert!(status(&sandbox).contains(CODEX));
}

#[test]
fn a_pull_gives_the_place_to_the_teams_entry() {
    let (mut sandbox, mut catalog) = setup();
    catalog.file("common/skills/x/private.md", "mine");
    install(&sandbox, "mcp:x skill:x skill:y", "codex", "local").ok();
    fs::remove_file(catalog.dir.join("common/skills/x/private.md")).unwrap();
    pull_from_teammate(&mut sandbox, |them| {
        drop(install(them, "mcp:y skill:x", "codex", "project").ok())
    });
    sandbox.rigger("check --scope local").exits(3).prints("is tracked by git now");

    sandbox.rigger("sync -y").ok().says("your personal entry goes");
    assert_eq!(status(&sandbox), "");
    assert!(!sandbox.project.join(".agents/skills/x/private.md").exists());
    assert!(
        exclude(&sandbox)
            .ends_with("local\n/.agents/skills/y\n/rigger.local.toml\n# END rigger:local\n")
    );
    sandbox.rigger("sync --check").ok();
    sandbox.rigger("check").ok();
}

#[test]
fn what_the_team_committed_does_not_go_with_an_equal_personal_entry() {
    for command in ["remove --all --scope local -y", "undo -y"] {
        let (mut sandbox, _catalog) = setup();
        let what = "mcp:x skill:x agent:x";
        install(&sandbox, what, "codex", "local").ok();
        pull_from_teammate(&mut sandbox, |them| drop(install(them, what, "codex", "project").ok()));
        sandbox.rigger("sync --check").ok();
        sandbox.rigger(command).ok();
        assert_eq!(status(&sandbox), "", "{command}");
        assert!(!exclude(&sandbox).contains("rigger"));
    }
}

#[test]
fn a_personal_entry_that_was_staged_by_force_is_reported_and_can_be_removed() {
    let (sandbox, _catalog) = setup();
    write(sandbox.project.join(CODEX), "model = 'ours'\n");
    write(sandbox.project.join(".gitignore"), CODEX);
    install(&sandbox, "mcp:x", "codex", "local").ok();
    sandbox.git(&sandbox.project, &format!("add -f {CODEX}"));
    sandbox.rigger("doctor").says("rigger remove team/mcp:x --scope local --assistant codex");
    sandbox.rigger("remove mcp:x --scope local -y").ok();
    assert_eq!(read(sandbox.project.join(CODEX)), "model = 'ours'\n");
}

#[test]
fn worktrees_share_the_list_and_claude_codes_servers() {
    let (mut sandbox, _catalog) = setup();
    let (main, linked) = (sandbox.project.clone(), sandbox.root.join("linked"));
    sandbox.git(&main, "worktree add -q ../linked");
    install(&sandbox, "skill:x skill:y", "claude", "local").ok();
    sandbox.project = linked.clone();
    install(&sandbox, "skill:x mcp:x", "claude", "local").ok().says("every folder and worktree");
    assert!(local_servers(&sandbox, &main)["x"].is_object());
    install(&sandbox, "skill:y", "claude", "project").exits(2).complains("another personal entry");

    sandbox.project = main.clone();
    sandbox.rigger("remove --all --scope local -y").ok();
    sandbox.project = linked;
    assert_eq!(status(&sandbox), "");
    sandbox.rigger("check").ok().prints("skill:x");
    sandbox.rigger("remove --all --scope local -y").ok();
    assert!(!read(main.join(".git/info/exclude")).contains("skills"));
    assert!(local_servers(&sandbox, &main)["x"].is_null());
}

#[cfg(unix)]
#[test]
fn a_subfolder_with_glob_characters_hides_nothing_else() {
    let (sandbox, _catalog) = setup();
    for folder in ["[ab] *?\\", "a xy"] {
        write(sandbox.project.join(folder).join("README"), "");
    }
    sandbox.commit(&sandbox.project);
    install(&sandbox, &format!("{EVERYTHING} --project '[ab] *?\\'"), ALL, "local").ok();
    write(sandbox.project.join("a xy/.mcp.json"), "{}");
    write(sandbox.project.join(".mcp.json"), "{}");
    assert_eq!(status(&sandbox), "?? .mcp.json\n?? \"a xy/.mcp.json\"");
}

#[test]
fn a_gitignore_that_takes_a_file_back_in_is_a_reason_to_skip() {
    let (sandbox, _catalog) = setup();
    write(sandbox.project.join(".gitignore"), ".claude/*\n!.claude/agents/\n!*.md\n");
    sandbox.commit(&sandbox.project);
    install(&sandbox, "agent:x", "claude", "local").exits(2).complains("line in .gitignore");
    // The first lies in an ignored folder, and the second is a folder itself.
    install(&sandbox, "command:x skill:x", "claude,codex", "local").ok().never_says("[skipped]");
    assert_eq!(status(&sandbox), "");
}

#[test]
fn without_git_it_works_and_a_later_repository_is_noticed() {
    let (sandbox, _catalog) = setup();
    fs::rename(sandbox.project.join(".git"), sandbox.root.join("elsewhere")).unwrap();
    install(&sandbox, "mcp:x skill:x", "opencode", "local").ok();
    sandbox.rigger("check").ok();
    install(&sandbox, "mcp:y", "opencode", "project").ok();
    assert!(read_json(sandbox.project.join("opencode.json"))["mcp"]["y"].is_object());
    assert!(!sandbox.project.join(".git").exists());

    sandbox.git(&sandbox.project, "init -q");
    sandbox.rigger("check").exits(3).prints("`rigger update --scope local`");
    sandbox.rigger("update --scope local -y").ok();
    sandbox.rigger("check").ok();
    let visible = status(&sandbox);
    assert!(!visible.contains(".opencode") && !visible.contains(".agent-rigger"), "{visible}");
}

#[test]
fn a_renamed_project_keeps_its_personal_entries() {
    let (mut sandbox, _catalog) = setup();
    let before = snapshot(&sandbox.project);
    install(&sandbox, "mcp:x skill:x hook:x", "claude,codex", "local").ok();
    let renamed = sandbox.root.join("renamed");
    fs::rename(&sandbox.project, &renamed).unwrap();
    sandbox.project = renamed;
    sandbox.rigger("check skill:x hook:x").ok();
    // Claude Code knows the project by its path.
    sandbox.rigger("check mcp:x").exits(3).prints("is missing");
    sandbox.rigger("update --scope local -y").ok();
    assert!(local_servers(&sandbox, &sandbox.project)["x"].is_object());
    sandbox.rigger("remove --all --scope local -y").ok();
    assert_eq!(snapshot(&sandbox.project), before);
    assert!(!exclude(&sandbox).contains("rigger"));
}

#[test]
fn a_deleted_project_can_be_forgotten() {
    let (mut sandbox, _catalog) = setup();
    install(&sandbox, "mcp:x skill:x", "claude", "local").ok();
    let gone = std::mem::replace(&mut sandbox.project, sandbox.bin.clone());
    fs::remove_dir_all(&gone).unwrap();
    sandbox.rigger("doctor").says("no longer exists");
    sandbox.rigger("undo -y").ok();
    sandbox.rigger("doctor").never_says("no longer exists");
    assert!(!gone.exists());
}

#[cfg(unix)]
#[test]
fn the_launcher_and_mcp_test_serve_a_personal_server() {
    let (sandbox, mut catalog) = setup();
    let server = crate::support::mcp_server::StdioServer::new(&sandbox, "--report TOKEN");
    let env = json!({ "TOKEN": "${TOKEN}" });
    let config = json!({ "command": server.command, "args": server.args, "env": env });
    everything::secret_server(&mut catalog, "api", config);
    write(sandbox.root.join("vault"), "from-the-vault");
    let fetch = format!("--secret-cmd 'TOKEN=cat {}/vault'", sandbox.root.display());
    install(&sandbox, &format!("mcp:api {fetch}"), "claude", "local").ok();
    sandbox.rigger("mcp test api").ok();
    assert_eq!(server.received("TOKEN").as_deref(), Some("from-the-vault"));

    let entry = local_servers(&sandbox, &sandbox.project)["api"].take();
    let args: Vec<String> = serde_json::from_value(entry["args"].clone()).unwrap();
    let mut elsewhere = sandbox.command(entry["command"].as_str().unwrap());
    Run::of(elsewhere.args(args).current_dir(&sandbox.bin)).complains("you have not confirmed");
}

#[test]
fn a_personal_manifest_is_kept_out_of_git() {
    let (sandbox, _catalog) = setup();
    write(sandbox.project.join("rigger.local.toml"), "");
    install(&sandbox, "mcp:x", "claude", "local").ok();
    assert_eq!(status(&sandbox), "");
}

#[test]
fn import_leaves_out_personal_entries() {
    let (sandbox, _catalog) = setup();
    install(&sandbox, "mcp:x skill:x guardrail:x", ALL, "local").ok();
    for scope in ["project", "local"] {
        let import = format!("import ../imported --scope {scope}");
        sandbox.rigger(&import).exits(2).complains("found nothing to import");
    }
}

#[test]
fn an_untracked_file_of_the_users_is_not_hidden() {
    for (name, text, what, assistant) in [
        ("AGENTS.md", "My draft\n", "context:x", "codex"),
        ("GEMINI.md", "My draft\n", "context:x", "gemini"),
        (".mcp.json", "{}\n", "mcp:x", "copilot"),
        (".claude/skills/x/notes.md", "My notes\n", "skill:x", "claude"),
    ] {
        let (sandbox, _catalog) = setup();
        write(sandbox.project.join(name), text);
        install(&sandbox, what, assistant, "local").exits(2).complains("is yours and untracked");
        install(&sandbox, EVERYTHING, ALL, "local").ok().says("is yours and untracked");
        assert_eq!(status(&sandbox), format!("?? {name}"));
        assert_eq!(read(sandbox.project.join(name)), text);

        let ignored = name.trim_end_matches("/notes.md");
        write(
            sandbox.project.join(".git/info/exclude"),
            format!("{}{ignored}\n", exclude(&sandbox)),
        );
        install(&sandbox, what, assistant, "local").ok();
        assert_eq!(status(&sandbox), "");
    }
}

#[test]
fn a_later_repository_still_sees_the_users_file() {
    let (sandbox, _catalog) = setup();
    fs::rename(sandbox.project.join(".git"), sandbox.root.join("elsewhere")).unwrap();
    write(sandbox.project.join("AGENTS.md"), "My draft\n");
    install(&sandbox, "context:x mcp:x", "codex", "local").ok();
    sandbox.git(&sandbox.project, "init -q");
    sandbox.rigger("update --scope local -y").ok().says("AGENTS.md is yours and untracked");
    let visible = status(&sandbox);
    assert!(visible.contains("AGENTS.md") && !visible.contains(CODEX), "{visible}");
}
