//! Codex, Gemini CLI and Copilot CLI load what rigger installs, once.

use serde_json::json;

use crate::clients::model::Conversation;
use crate::clients::{self, Servers, claude, codex, copilot, gemini};
use crate::support::catalog::TestCatalog;
use crate::support::everything::{self, for_all, remote_server, secret_server, settings};
use crate::support::mcp_server::{Remote, StdioServer};
use crate::support::sandbox::{RIGGER, Sandbox, files_containing, read, write};

const SECRET: &str = "canary-7f3a91";

struct Client {
    id: &'static str,
    servers: fn(&Sandbox) -> Servers,
    skills: fn(&Sandbox) -> Vec<String>,
    prompt: fn(&Sandbox) -> Conversation,
}

const CODEX: Client =
    Client { id: "codex", servers: codex::servers, skills: codex::skills, prompt: codex::prompt };
const GEMINI: Client = Client {
    id: "gemini",
    servers: gemini::servers,
    skills: gemini::skills,
    prompt: gemini::prompt,
};
const COPILOT: Client = Client {
    id: "copilot",
    servers: copilot::servers,
    skills: copilot::skills,
    prompt: copilot::prompt,
};
const CLIENTS: [Client; 3] = [CODEX, GEMINI, COPILOT];

fn setup() -> (Sandbox, TestCatalog) {
    let sandbox = clients::sandbox();
    sandbox.git(&sandbox.project, "init -q");
    codex::trust_project(&sandbox);
    let catalog = everything::catalog(&sandbox);
    (sandbox, catalog)
}

fn install(sandbox: &Sandbox, what: &str, assistants: &str, scope: &str) {
    sandbox.rigger(&format!("install {what} --assistant {assistants} --scope {scope} --yes")).ok();
}

fn connects_with_a_renamed_secret(client: &Client) {
    for scope in ["user", "project"] {
        let (mut sandbox, mut catalog) = setup();
        sandbox.set("MY_PAT", SECRET);
        let local = StdioServer::new(&sandbox, "--report GITHUB_TOKEN");
        let remote =
            Remote::default().demanding("Authorization", &format!("Bearer {SECRET}")).start();
        let env = json!({ "GITHUB_TOKEN": "${TOKEN}" });

        let stdio = json!({ "command": local.command, "args": local.args, "env": env });

        secret_server(&mut catalog, "local", stdio);
        remote_server(&mut catalog, "remote", &remote.url("/mcp"), "Bearer ");
        install(&sandbox, "mcp:local mcp:remote --secret-env TOKEN=MY_PAT", client.id, scope);

        (client.servers)(&sandbox).assert_connected(&["local", "remote"]);
        assert_eq!(local.received("GITHUB_TOKEN").as_deref(), Some(SECRET));
        for dir in [&sandbox.home, &sandbox.project] {
            let mut holders = files_containing(dir, SECRET);
            // Codex saves the whole environment of each session, whatever is installed.
            holders.retain(|file| !file.starts_with(sandbox.home.join(".codex/shell_snapshots")));
            assert!(holders.is_empty(), "{holders:?}");
        }
    }
}

#[test]
fn codex_connects_with_a_renamed_secret() {
    connects_with_a_renamed_secret(&CODEX);
}

#[test]
fn gemini_connects_with_a_renamed_secret() {
    connects_with_a_renamed_secret(&GEMINI);
}

#[test]
fn copilot_connects_with_a_renamed_secret() {
    connects_with_a_renamed_secret(&COPILOT);
}

#[test]
fn text_stays_text_and_an_unset_option_is_empty() {
    for client in CLIENTS {
        let (sandbox, mut catalog) = setup();
        let server = StdioServer::new(&sandbox, "--report A --report B --report KEY '^$HOME$'");
        let env = json!({ "A": "${A}", "B": "${B}", "KEY": "${OPTION}" });
        let option = json!([{ "ref": "OPTION", "prompt": "Key", "required": false }]);
        catalog.server("s", json!({ "command": server.command, "args": server.args, "env": env }));
        catalog.with(for_all()).with(json!({ "secrets": option }));
        catalog.with(settings(&[("A", "a$HOME $"), ("B", "HOME")]));
        install(&sandbox, "mcp:s", client.id, "user");

        (client.servers)(&sandbox).assert_connected(&["s"]);
        let received = ["A", "B", "KEY"].map(|name| server.received(name).unwrap_or_default());
        assert_eq!(received, ["a$HOME $", "HOME", ""], "{}", client.id);
        assert_eq!(server.starts()[0].args.last().unwrap(), "^$HOME$", "{}", client.id);
    }
}

#[test]
fn codex_sends_a_header_of_another_scheme() {
    let (mut sandbox, mut catalog) = setup();
    let secret = r#"a"b\c$d"#;
    sandbox.set("MY_PAT", secret);
    let remote = Remote::default().demanding("Authorization", &format!("Token {secret}")).start();
    remote_server(&mut catalog, "remote", &remote.url("/mcp"), "Token ");
    install(&sandbox, "mcp:remote --secret-env TOKEN=MY_PAT", "codex", "user");
    codex::servers(&sandbox).assert_connected(&["remote"]);
}

#[cfg(unix)]
#[test]
fn codex_gets_secrets_from_a_command() {
    for scope in ["user", "project"] {
        let (sandbox, mut catalog) = setup();
        std::os::unix::fs::symlink(RIGGER, sandbox.bin.join("rigger")).unwrap();
        write(sandbox.root.join("vault"), SECRET);
        let local = StdioServer::new(&sandbox, "--report TOKEN");
        let remote =
            Remote::default().demanding("Authorization", &format!("Bearer {SECRET}")).start();
        let env = json!({ "TOKEN": "${TOKEN}" });
        let stdio = json!({ "command": local.command, "args": local.args, "env": env });

        secret_server(&mut catalog, "local", stdio);
        remote_server(&mut catalog, "remote", &remote.url("/mcp"), "Bearer ");
        let fetch = format!("--secret-cmd 'TOKEN=cat {}/vault'", sandbox.root.display());
        install(&sandbox, &format!("mcp:local mcp:remote {fetch}"), "codex", scope);
        codex::servers(&sandbox).assert_connected(&["local", "remote"]);
        assert_eq!(local.received("TOKEN").as_deref(), Some(SECRET));
    }
}

/// Installs for Claude Code as well, whose files Copilot also reads.
fn loads_everything_once(scope: &str) {
    let (sandbox, mut catalog) = setup();
    write(sandbox.project.join("CLAUDE.md"), "Mine\n");
    catalog.command("explain", "Explain $ARGUMENTS").with(for_all());
    let agent = "---\ndescription: AGENT-MARK\ntools: Read, mcp__db\ncolor: blue\n---\nReview.\n";
    catalog.agent("reviewer", "").with(for_all()).file("common/agents/reviewer.md", agent);
    let what = "skill:x context:x command:explain agent:reviewer";
    install(&sandbox, what, "claude,codex,gemini,copilot", scope);
    for client in CLIENTS {
        let skills = (client.skills)(&sandbox);
        let count = |name: &str| skills.iter().filter(|skill| *skill == name).count();
        let expected = (1, usize::from(client.id != "gemini"));
        assert_eq!((count("x"), count("explain")), expected, "{}: {skills:?}", client.id);
        let prompt = (client.prompt)(&sandbox);
        assert_eq!(prompt.mentions("CONTEXT-MARK"), 1, "{}", client.id);
        assert_eq!(prompt.mentions("About explain"), 0, "{}", client.id);
        // Codex prints its prompt without its tools, and Gemini CLI holds a project's agents back.
        if client.id == "copilot" || (client.id, scope) == ("gemini", "user") {
            assert_eq!(prompt.mentions("AGENT-MARK"), 1, "{}", client.id);
        }
    }
    assert_eq!(claude::prompt(&sandbox).mentions("CONTEXT-MARK"), 1);
}

#[test]
fn a_users_skill_command_agent_and_context_are_loaded_once() {
    loads_everything_once("user");
}

#[test]
fn a_projects_skill_command_agent_and_context_are_loaded_once() {
    loads_everything_once("project");
}

#[test]
fn each_hook_runs_once() {
    for (scope, natives_only, expected) in [
        ("user", false, "gemini\ncopilot\n"),
        ("project", false, "gemini\nclaude\n"),
        ("project", true, "gemini\ncopilot\n"),
    ] {
        let (sandbox, mut catalog) = setup();
        if natives_only {
            everything::native_hooks_only(&mut catalog);
        }
        install(&sandbox, "hook:x", "claude,codex,gemini,copilot", scope);
        gemini::prompt(&sandbox);
        copilot::prompt(&sandbox);
        assert_eq!(read(sandbox.home.join("hook-runs")), expected, "{scope}");
        let listed = codex::AppServer::start(&sandbox)
            .request("hooks/list", json!({ "cwds": [sandbox.project] }));
        let hooks = listed["data"][0]["hooks"].as_array().unwrap();
        assert_eq!(Vec::from_iter(hooks.iter().map(|hook| &hook["trustStatus"])), ["untrusted"]);
    }
}

#[test]
fn native_guardrails_take_effect() {
    let (sandbox, _catalog) = setup();
    let offers_glob = || {
        let requests = gemini::prompt(&sandbox).requests;
        requests.iter().any(|request| request["tools"].to_string().contains("\"glob\""))
    };
    assert!(offers_glob());
    install(&sandbox, "guardrail:x", "codex,gemini", "user");
    assert!(!offers_glob());
    let rules = sandbox.home.join(".codex/rules/team-x-git.rules");
    let check = format!("codex execpolicy check --rules '{}' git push", rules.display());
    assert_eq!(clients::run(&sandbox, &check).ok().json()["decision"], "forbidden");
}
