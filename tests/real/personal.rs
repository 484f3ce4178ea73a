//! The real clients load what `--scope local` installs, although git ignores it.

use serde_json::json;

use crate::clients::model::Conversation;
use crate::clients::{self, Servers, claude, codex, copilot, gemini, opencode, opencode2};
use crate::support::catalog::TestCatalog;
use crate::support::everything::{self, for_all, secret_server, settings};
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::{Sandbox, read, write};

fn setup(sandbox: Sandbox) -> (Sandbox, TestCatalog) {
    sandbox.commit(&sandbox.project);
    codex::trust_project(&sandbox);
    let catalog = everything::catalog(&sandbox);
    (sandbox, catalog)
}

fn install(sandbox: &Sandbox, what: &str, assistants: &str, scope: &str) {
    sandbox.rigger(&format!("install {what} --assistant {assistants} --scope {scope} --yes")).ok();
}

#[track_caller]
fn assert_clean(sandbox: &Sandbox) {
    assert_eq!(sandbox.git(&sandbox.project, "status --porcelain"), "");
}

fn loads_server_skill_and_context(
    assistant: &str,
    servers: fn(&Sandbox) -> Servers,
    skills: fn(&Sandbox) -> Vec<String>,
    prompt: fn(&Sandbox) -> Conversation,
) -> Sandbox {
    let (sandbox, mut catalog) = setup(clients::sandbox());
    // Codex has no other file for a context.
    let has_teams_text = !["codex", "gemini"].contains(&assistant);
    if has_teams_text {
        write(sandbox.project.join("AGENTS.md"), "TEAM-MARK\n");
        sandbox.commit(&sandbox.project);
    }
    let server = StdioServer::new(&sandbox, "");
    catalog.server("s", json!({ "command": server.command, "args": server.args })).with(for_all());
    catalog.command("explain", "Explain").with(for_all());
    let others = if assistant == "copilot" { "" } else { "guardrail:x" };
    let others = if assistant == "gemini" { "" } else { others };
    let hook = if assistant == "opencode" { "" } else { "hook:x" };
    let what = format!("mcp:s skill:x context:x agent:x command:explain {hook} {others}");
    install(&sandbox, &what, assistant, "local");

    servers(&sandbox).assert_connected(&["s"]);
    assert!(skills(&sandbox).contains(&"x".to_owned()));
    let prompt = prompt(&sandbox);
    assert_eq!(prompt.mentions("CONTEXT-MARK"), 1);
    assert_eq!(prompt.mentions("TEAM-MARK"), usize::from(has_teams_text));
    assert_clean(&sandbox);
    sandbox.rigger("check").ok();
    sandbox
}

fn hook_runs(sandbox: &Sandbox) -> String {
    read(sandbox.home.join("hook-runs"))
}

#[test]
fn claude_loads_personal_entries() {
    let sandbox =
        loads_server_skill_and_context("claude", claude::servers, claude::skills, claude::prompt);
    let loaded = claude::loaded(&sandbox);
    assert!(loaded.agents.contains(&"x".into()) && loaded.commands.contains(&"explain".into()));
    assert!(claude::bash(&sandbox, "git push").text.contains("denied"));
    assert!(hook_runs(&sandbox).starts_with("claude\n"));
    sandbox.rigger("remove --all --scope local --yes").ok();
    assert!(claude::servers(&sandbox).names().is_empty());
}

#[test]
fn opencode_loads_personal_entries() {
    let (servers, skills) = (opencode::servers, opencode::skills);
    let sandbox = loads_server_skill_and_context("opencode", servers, skills, opencode::prompt);
    let config = opencode::config(&sandbox);
    assert!(config["agent"]["x"].is_object() && config["command"]["explain"].is_object());
    opencode::bash(&sandbox, "git push").exits(1);
}

#[test]
fn codex_loads_personal_entries() {
    let sandbox =
        loads_server_skill_and_context("codex", codex::servers, codex::skills, codex::prompt);
    let listed = codex::AppServer::start(&sandbox)
        .request("hooks/list", json!({ "cwds": [sandbox.project] }));
    assert_eq!(listed["data"][0]["hooks"].as_array().unwrap().len(), 1);
}

#[test]
fn gemini_loads_personal_entries() {
    let sandbox =
        loads_server_skill_and_context("gemini", gemini::servers, gemini::skills, gemini::prompt);
    assert!(hook_runs(&sandbox).starts_with("gemini\n"));
}

#[test]
fn copilot_loads_personal_entries() {
    let (servers, skills) = (copilot::servers, copilot::skills);
    let sandbox = loads_server_skill_and_context("copilot", servers, skills, copilot::prompt);
    assert!(hook_runs(&sandbox).starts_with("claude\n"));

    let mut catalog = TestCatalog::new(&sandbox, "own");
    catalog.context("y", "OWN-MARK").with(json!({ "targets": ["copilot"] }));
    install(&sandbox, &catalog.path(), "copilot", "local");
    assert_eq!(copilot::prompt(&sandbox).mentions("OWN-MARK"), 1);
}

#[test]
fn claude_loads_a_personal_plugin_hook_and_server_from_a_linked_worktree() {
    let (mut sandbox, mut catalog) = setup(clients::sandbox());
    catalog.claude_plugin("kit", "Kit text");
    install(&sandbox, "hook:x", "claude", "local");
    sandbox.git(&sandbox.project, "worktree add -q ../linked");
    sandbox.project = sandbox.root.join("linked");
    install(&sandbox, "mcp:x plugin:kit", "claude", "local");
    let loaded = claude::loaded(&sandbox);
    assert_eq!(loaded.servers.names(), ["x"]);
    assert!(loaded.plugins.contains(&"kit".to_owned()), "{loaded:?}");
    assert_eq!(hook_runs(&sandbox), "claude\n");
    assert_clean(&sandbox);
    sandbox.rigger("check").ok();
    sandbox.rigger("remove --all --scope local --yes").ok();
    let loaded = claude::loaded(&sandbox);
    assert!(loaded.servers.names().is_empty() && !loaded.plugins.contains(&"kit".to_owned()));
}

fn overrides_the_teams_server(sandbox: Sandbox, assistant: &str, servers: fn(&Sandbox) -> Servers) {
    let (mut sandbox, mut catalog) = setup(sandbox);
    sandbox.set("TOKEN", "the-teams");
    sandbox.set("MY_PAT", "my-own");
    let server = StdioServer::new(&sandbox, "--report KEY --report REGION");
    let env = json!({ "KEY": "${TOKEN}", "REGION": "${region}" });
    let config = json!({ "command": server.command, "args": server.args, "env": env });
    secret_server(&mut catalog, "api", config);
    catalog.with(settings(&[("region", "north")]));
    install(&sandbox, "mcp:api", assistant, "project");
    sandbox.commit(&sandbox.project);
    install(&sandbox, "mcp:api --secret-env TOKEN=MY_PAT --set region=south", assistant, "local");

    servers(&sandbox).assert_connected(&["api"]);
    assert_eq!(["KEY", "REGION"].map(|name| server.received(name).unwrap()), ["my-own", "south"]);
    assert_clean(&sandbox);
    sandbox.rigger("sync --check").ok();
}

#[test]
fn a_personal_server_overrides_the_teams() {
    overrides_the_teams_server(clients::sandbox(), "claude", claude::servers);
    overrides_the_teams_server(clients::sandbox(), "opencode", opencode::servers);
    let in_version_2 = |sandbox: &Sandbox| opencode2::Service::start(sandbox).servers();
    overrides_the_teams_server(opencode2::sandbox(), "opencode", in_version_2);
}
