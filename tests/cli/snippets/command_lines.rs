use serde_json::json;

use super::{TO_PROJECT, piped, tables, token, toml};
use crate::support::catalog::TestCatalog;
use crate::support::fake_claude;
use crate::support::mcp_server::StdioServer;
use crate::support::sandbox::{Sandbox, files_containing, read, read_json, snapshot, write};

#[test]
fn the_lines_of_claude_and_codex_give_the_same_table() {
    let local = json!({"command": "npx", "args": ["-y", "pkg"], "env": {"A": "1", "B": "x=y"}});
    let headers = json!({"Authorization": "Bearer ${T}"});
    let remote = json!({"type": "http", "url": "https://a.test/mcp", "headers": headers});
    let oauth = json!({"clientId": "1.2", "callbackPort": 3118});
    for (line, expected) in [
        ("add s -e A=1 -e B=x=y -- npx -y pkg", &local),
        ("add --env A=1 B=x=y --transport stdio s -- npx -y pkg", &local),
        ("add s --env=A=1 npx -y pkg -e B=x=y", &local),
        ("add s npx -e A=1 B=x=y -- -y pkg", &local),
        (r#"add-json s '{"command":"npx","args":["-y","pkg"],"env":{"A":1,"B":"x=y"}}'"#, &local),
        ("add -t http s https://a.test/mcp -H 'Authorization: Bearer ${T}'", &remote),
        ("add --header 'Authorization: Bearer ${T}' s https://a.test/mcp", &remote),
        ("add s --url https://a.test/mcp --bearer-token-env-var T", &remote),
        ("add s https://a.test/sse", &json!({"type": "sse", "url": "https://a.test/sse"})),
        ("add s uvx pkg", &json!({"command": "uvx", "args": ["pkg"]})),
        (
            "add s docker run -e A=1 -i img",
            &json!({"command": "docker", "args": ["run", "-e", "A=1", "-i", "img"]}),
        ),
        (
            "add s https://a.test --client-id 1.2 --callback-port 3118",
            &json!({"type": "http", "url": "https://a.test", "oauth": oauth}),
        ),
    ] {
        let sandbox = Sandbox::new();
        let (verb, rest) = line.split_once(' ').unwrap();
        sandbox.rigger(&format!("--yes mcp {verb} -s project --assistant opencode {rest}")).ok();
        assert_eq!(tables(&sandbox)["s"], *expected, "{line}");
        sandbox.rigger("sync --check").ok();
    }
}

#[test]
fn a_launchers_yes_confirms_nothing() {
    let sandbox = Sandbox::new();
    sandbox.rigger("mcp add s npx -y pkg").exits(2).complains("pass --yes");
    sandbox.rigger("mcp add s npx -y pkg --dry-run --assistant opencode").ok().prints("npx -y pkg");
    assert!(snapshot(&sandbox.home).is_empty());
}

#[test]
fn ids_keep_their_meaning_though_a_program_has_the_name() {
    let sandbox = Sandbox::new();
    let mut catalog = TestCatalog::new(&sandbox, "team");
    for name in ["one", "git", "docker"] {
        catalog.server(name, json!({"command": "x"}));
    }
    catalog.release(&sandbox, "v1.0.0");
    catalog.register(&sandbox, "team");
    for ids in ["one git", "one docker git", "team/one team/git", "-- one git"] {
        let run = sandbox.rigger(&format!("mcp add --dry-run --assistant opencode {ids}"));
        run.ok().prints("team/mcp:one").prints("team/mcp:git").never_says("servers/");
    }
    sandbox.rigger("mcp add --dry-run one absent").exits(2);
}

#[test]
fn an_added_server_is_an_entry_like_any_other() {
    let mut sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    sandbox.set("DOCS_KEY", "canary");
    let server = StdioServer::new(&sandbox, "--report API_KEY");
    let command = format!("{} {}", server.command, server.args.join(" "));
    let add = |flags: &str| sandbox.rigger(&format!("mcp add docs -y {flags} -- {command}")).ok();
    let config = sandbox.home.join(".config/opencode/opencode.json");
    let level = || read_json(&config)["mcp"]["docs"]["environment"]["LEVEL"].take();

    add("--assistant claude,opencode -e 'API_KEY=${DOCS_KEY}' -e LEVEL=info")
        .prints("+ servers/mcp:docs");
    sandbox.rigger("check").ok();
    sandbox.rigger("mcp test").ok().says("2 passed");
    assert_eq!(server.received("API_KEY").as_deref(), Some("canary"));

    // The table is shared, so opencode follows though only Claude Code is named.
    add("--assistant claude -e LEVEL=debug").prints("~ servers/mcp:docs");
    assert_eq!(level(), "debug");
    sandbox.rigger("sync --check --scope user").ok();
    sandbox.rigger("undo -y").ok();
    assert_eq!(level(), "info");

    let manifest = sandbox.home.join(".config/agent-rigger/rigger.toml");
    write(&manifest, read(&manifest).replace("info", "warn"));
    sandbox.rigger("update -y").ok();
    assert_eq!(level(), "warn");
    sandbox.rigger("disable docs -y").ok();
    assert!(files_containing(&sandbox.home.join(".config/opencode"), "LEVEL").is_empty());
    sandbox.rigger("enable docs -y").ok();
    assert_eq!(level(), "warn");
    sandbox.rigger("mcp remove docs -y").ok();
    assert!(!manifest.exists() && !config.exists());
}

#[test]
fn a_manifest_holds_no_path_of_this_machine() {
    let sandbox = Sandbox::new();
    write(sandbox.project.join("tools/server.js"), "");
    let (home, project) = (sandbox.home.display(), sandbox.project.display());
    let words = format!("node '{project}/tools/server.js' '--data={home}/data' '~/notes' .");
    sandbox.rigger(&format!("mcp add s {TO_PROJECT} -- {words}")).ok();
    let expected =
        ["${workspaceFolder}/tools/server.js", "--data=${HOME}/data", "${HOME}/notes", "."];
    assert_eq!(tables(&sandbox)["s"]["args"], json!(expected));

    write(sandbox.home.join("own/server.js"), "");
    let mut add =
        sandbox.rigger_command("mcp add s -y -s user --assistant opencode node server.js");
    crate::support::sandbox::Run::of(add.current_dir(sandbox.home.join("own"))).ok();
    let manifest = toml(sandbox.home.join(".config/agent-rigger/rigger.toml"));
    assert_eq!(manifest["servers"]["s"]["args"], json!(["${HOME}/own/server.js"]));
}

#[test]
fn a_token_is_refused_unseen_wherever_it_is_typed() {
    let (sandbox, token) = (Sandbox::new(), token());
    for (line, hint) in [
        ("add s -e API_KEY=TOKEN -- x", "--secret-env API_KEY="),
        ("add s -- x --api-key TOKEN", "--secret-env S_API_KEY="),
        ("add s -- docker run -e MY_SECRET=TOKEN img", "--secret-env MY_SECRET="),
        ("add s https://a.test -H 'Authorization: Bearer TOKEN'", "--secret-env S_AUTHORIZATION="),
        ("add s --url https://a.test/mcp?key=TOKEN", "--secret-env S_KEY="),
        ("add s --url https://a.test/TOKEN/mcp", "--secret-env S_SECRET="),
        ("add s -- x postgres://ann:TOKEN@db/x", "--secret-env S_SECRET="),
        (r#"add-json s '{"command":"x","env":{"PASSWORD":"TOKEN"}}'"#, "--secret-env PASSWORD="),
        (r#"add-json s '{"command":"x","env":{"PASSWORD":TOKEN}}'"#, "not valid JSON"),
        ("add-json s {} TOKEN", "takes a name"),
        ("add s -e TOKEN -- x", "KEY=value"),
        ("add s --url https://a.test -H TOKEN", "Name: value"),
        ("add s --url https://a.test --bearer-token-env-var TOKEN", "not its value"),
        ("add s --url https://a.test --oauth-client-secret TOKEN", "no client secret"),
        ("add s --url https://a.test --callback-port TOKEN", "--callback-port"),
        ("add s --url https://a.test -t TOKEN", "must be stdio"),
        ("add s --url https://a.test TOKEN", "either a command or one URL"),
        ("add s --api-key=TOKEN -- x", "unknown flag"),
        ("add TOKEN -- x", "looks like a token"),
    ] {
        let (verb, rest) = line.split_once(' ').unwrap();
        let line = format!("mcp {verb} {TO_PROJECT} {}", rest.replace("TOKEN", &token));
        sandbox.rigger(&line).exits(2).complains(hint).never_says(&token);
    }
    assert!(files_containing(&sandbox.root, &token).is_empty());

    let followed =
        format!("mcp add s {TO_PROJECT} --secret-env API_KEY=MINE -e API_KEY={token} -- x");
    sandbox.rigger(&followed).ok().never_says(&token);
    assert!(read(sandbox.project.join("opencode.json")).contains("{env:MINE}"));
    assert!(files_containing(&sandbox.root, &token).is_empty());
}

#[test]
fn an_oauth_client_id_reaches_each_client_under_its_own_key() {
    let sandbox = Sandbox::new();
    fake_claude::install(&sandbox);
    let json = r#"{"url": "https://a.test", "auth": {"CLIENT_ID": "1.2", "scopes": ["a", "b"]}}"#;
    let all = "claude,opencode,codex,gemini,cursor,copilot";
    piped(&sandbox, &format!("mcp add-json s - -y --assistant {all}"), json).ok();
    let entry = |file: &str| read_json(sandbox.home.join(file))["mcpServers"]["s"].take();
    assert_eq!(entry(".claude.json")["oauth"], json!({"clientId": "1.2", "scopes": "a b"}));
    assert_eq!(
        entry(".cursor/mcp.json")["auth"],
        json!({"CLIENT_ID": "1.2", "scopes": ["a", "b"]})
    );
    assert_eq!(entry(".gemini/settings.json")["oauth"]["clientId"], "1.2");
    assert_eq!(entry(".copilot/mcp-config.json")["oauthClientId"], "1.2");
    let codex = toml(sandbox.home.join(".codex/config.toml"));
    assert_eq!(codex["mcp_servers"]["s"]["oauth"]["client_id"], "1.2");
    let opencode = read_json(sandbox.home.join(".config/opencode/opencode.json"));
    assert_eq!(opencode["mcp"]["s"]["oauth"], json!({"clientId": "1.2", "scope": "a b"}));
    sandbox.rigger("check").ok();
}

#[test]
fn a_servers_own_flags_and_a_forges_api_are_not_misread() {
    let sandbox = Sandbox::new();
    sandbox.rigger(&format!("mcp add a npx docs-mcp --timeout 5 {TO_PROJECT}")).ok();
    sandbox.rigger(&format!("mcp add b https://gitlab.com/api/v4/mcp --offline {TO_PROJECT}")).ok();
    assert_eq!(tables(&sandbox)["a"]["args"], json!(["docs-mcp", "--timeout", "5"]));
    assert_eq!(tables(&sandbox)["b"]["url"], "https://gitlab.com/api/v4/mcp");
    sandbox.rigger("mcp add c -- npx docs-mcp --yes").exits(2).complains("put --yes before");
}
